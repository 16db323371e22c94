//! Writes clouds as LAS or LAZ, with their withheld points.

use std::borrow::Cow;
use std::io::{self, Seek, Write};

use laz::{LazItemRecordBuilder, LazVlr, ParLasZipCompressor};
use tiepoint_cloud::{Cloud, CoordinateSystem, LasRecord};
use tiepoint_core::Error;

use super::frame::{Frame, Totals};
use super::layout::{Layout, field};
use super::metadata::{LASZIP, record};
use super::scales::Levels;
use crate::cloud::contents::{enclose, withheld_bounds};
use crate::cloud::names::RETURN_NUMBER;
use crate::cloud::parts::{Parts, Point};
use crate::cloud::system::for_las;

/// The coarsest steps that are written at all, that lengths get without a warning, and that degrees do.
const COARSEST_STEP: f64 = 0.11;
const COARSE_LENGTH: f64 = 0.0011;
const COARSE_DEGREES: f64 = 1.1e-8;

struct Writer<'a, 'b, 'c> {
    parts: &'c mut Parts<'a, 'b>,
    layout: Layout,
    frame: Frame,
    totals: Totals,
}

pub fn write(
    writer: &mut (impl Write + Seek + Send + Sync),
    parts: &mut Parts,
    compress: bool,
) -> io::Result<()> {
    let system = parts.contents.coordinate_system.as_ref().and_then(for_las);
    let layout = Layout::new(parts, matches!(system, Some(CoordinateSystem::GeoKeys { .. })));
    check_steps(parts, &layout)?;
    let Some(first) = parts.next()? else { return Ok(()) };
    let (settings, compression) = compress.then(|| compression(&layout)).transpose()?.unzip();
    let mut frame = Frame::new(parts, &first, &layout, system, compression);
    frame.write_start(writer)?;
    let mut points = Writer { parts, layout, frame, totals: Totals::default() };
    match settings {
        Some(settings) => points.compress(first, writer, settings),
        None => points.write(first, |bytes| writer.write_all(bytes)),
    }?;
    points.frame.finish(writer, points.parts, &points.layout, &points.totals)
}

/// Refuses, or warns of, steps that had to be made coarse. The input's own steps lose nothing.
fn check_steps(parts: &mut Parts, layout: &Layout) -> io::Result<()> {
    if parts.contents.on_las_grid {
        return Ok(());
    }
    let [x, y, z] = layout.grid.steps;
    if x.max(y).max(z) > COARSEST_STEP {
        let problem = "LAS cannot hold a cloud this large; drop its far strays with `tiepoint clean`, or write .e57 or .ply";
        return Err(io::Error::other(Error::InvalidInput(problem.into())));
    }
    let across = if parts.contents.may_be_degrees() { COARSE_DEGREES } else { COARSE_LENGTH };
    if let Some(step) = [(x.max(y), across), (z, COARSE_LENGTH)].iter().find(|(step, limit)| step > limit) {
        parts.lose(format!("holds so large a cloud only in steps of {}; .e57 and .ply are exact", step.0));
    }
    Ok(())
}

fn compression(layout: &Layout) -> io::Result<(LazVlr, LasRecord)> {
    let extra = (layout.size - layout.format.bytes()) as u16;
    let items = LazItemRecordBuilder::default_for_point_format_id(layout.format.0, extra)
        .map_err(io::Error::other)?;
    let (settings, mut bytes) = (LazVlr::from_laz_items(items), Vec::new());
    settings.write_to(&mut bytes)?;
    Ok((settings, record(LASZIP, bytes)))
}

impl<'b> Writer<'_, 'b, '_> {
    fn compress(
        &mut self,
        first: Cow<'b, Cloud>,
        writer: &mut (impl Write + Seek + Send + Sync),
        settings: LazVlr,
    ) -> io::Result<()> {
        // Only whole chunks are compressed in parallel.
        let chunk = settings.chunk_size() as usize * settings.items_size() as usize;
        let batch = chunk * 2 * rayon::current_num_threads().min(32);
        let mut compressor = ParLasZipCompressor::new(writer, settings).map_err(io::Error::other)?;
        let mut waiting = Vec::new();
        self.write(first, |bytes| {
            waiting.extend_from_slice(bytes);
            if waiting.len() >= batch {
                compressor.compress_many(&waiting[..batch])?;
                waiting.drain(..batch);
            }
            Ok(())
        })?;
        compressor.compress_many(&waiting)?;
        compressor.done().map_err(io::Error::other)
    }

    /// Hands on the records of the `first` part and of all that follow it.
    fn write(
        &mut self,
        first: Cow<'b, Cloud>,
        mut write: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.write_part(&first, &mut write)?;
        drop(first);
        while let Some(cloud) = self.parts.next()? {
            self.write_part(&cloud, &mut write)?;
        }
        Ok(())
    }

    fn write_part(
        &mut self,
        cloud: &Cloud,
        write: &mut impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let Self { parts, layout, frame, totals } = self;
        let blank = layout.blank_record(frame.add(parts, layout, cloud));
        for corners in cloud.bounds().into_iter().chain(withheld_bounds(cloud)) {
            let [Some(least), Some(most)] = corners.map(|corner| layout.grid.snap(corner)) else {
                return Err(io::Error::other("a point lies far outside the bounds that were stated"));
            };
            totals.bounds = Some(enclose(totals.bounds.unwrap_or([least, most]), [least, most]));
        }
        let (levels, change) = Levels::of(cloud);
        if let Some(change) = change.filter(|_| parts.contents.fields.intensities) {
            parts.lose(format!("holds intensities as whole numbers, so {change}"));
        }
        let encode = |points: &[Point], bytes: &mut Vec<u8>| {
            for point in points {
                let start = bytes.len();
                bytes.extend_from_slice(&blank);
                layout.encode(point, levels, &mut bytes[start..]);
            }
        };
        let return_number = field(layout.format, RETURN_NUMBER);
        parts.encode(cloud, encode, |bytes| {
            for record in bytes.chunks_exact(layout.size) {
                totals.returns[usize::from(return_number.bits_in(record))] += 1;
            }
            write(bytes)
        })
    }
}
