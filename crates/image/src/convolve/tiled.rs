//! The convolution of an image of any size and type, band by band and tile by tile.

use std::borrow::Cow;
use std::sync::OnceLock;

use rayon::prelude::*;
use tiepoint_core::{Context, Result};

use super::border::{Line, Padded};
use super::reach::Footprint;
use super::{Convolver, Way};
use crate::planar::{floats, hide_transparent, is_complete, is_missing, join_floats};
use crate::source::Mosaic;
use crate::tiled::{Needs, TileFilter, borrow_window};
use crate::tiling::Rect;
use crate::{BandLabel, Header, Image, Sample, Samples, Source, with_samples};

/// For each sample: as a float on the way in, on the way out, and among the other bands.
const SAMPLE_BYTES: usize = 12;
/// For each pixel: a band with its gaps filled, or the blocks of its FFT.
const SCRATCH_BYTES: usize = 12;

pub(super) struct Convolved<'a> {
    convolver: &'a Convolver<'a>,
    source: &'a dyn Source,
    header: Header,
    way: Way,
    footprint: OnceLock<Footprint>,
}

impl<'a> Convolved<'a> {
    pub fn new(convolver: &'a Convolver<'a>, source: &'a dyn Source) -> Self {
        let header = source.header();
        Self { way: convolver.way(header.size), convolver, source, header, footprint: OnceLock::new() }
    }

    fn lines(&self, core: Rect) -> [Line; 2] {
        self.convolver.lines(self.way, self.header.size, core)
    }

    /// The runs of pixels that `lines` hold, side by side. A wrapped border has them on both ends of the image.
    fn gather<T: Sample>(&self, _type: &[T], [columns, rows]: &[Line; 2]) -> Result<Image> {
        let mosaic =
            Mosaic::<T>::new(&self.header, Rect { start: [0, 0], end: [columns.held(), rows.held()] });
        let mut top = 0;
        for down in &rows.runs {
            let mut left = 0;
            for across in &columns.runs {
                let pixels = self
                    .source
                    .read(Rect { start: [across.start, down.start], end: [across.end, down.end] })?;
                let place = Rect { start: [left, top], end: [left + across.len(), top + down.len()] };
                mosaic.paste(place, &pixels, place);
                left += across.len();
            }
            top += down.len();
        }
        mosaic.finish()
    }

    fn band(&self, context: &Context, padded: Padded, size: [usize; 2]) -> Result<Vec<f32>> {
        let plan = self.convolver.plan(context, self.way)?;
        if is_complete(padded.values) {
            return plan.run(context, padded, size);
        }
        let filled: Vec<f32> =
            padded.values.par_iter().map(|&value| if is_missing(value) { 0.0 } else { value }).collect();
        let mut output = plan.run(context, Padded { values: &filled, ..padded }, size)?;
        let footprint = self.footprint.get_or_init(|| Footprint::of(&self.convolver.kernel.taps));
        footprint.spoil(padded, &mut output, size[0]);
        Ok(output)
    }

    /// The opacity as it was, and 0 where the `first` band has no value.
    fn opacity(&self, padded: Padded, first: &[f32], width: usize) -> Vec<f32> {
        let ([left, top], mut opacity) =
            (self.convolver.kernel.size().map(|taps| (taps - 1) / 2), first.to_vec());
        opacity.par_chunks_mut(width).zip(first.par_chunks(width)).enumerate().for_each(
            |(y, (row, first))| {
                padded.read(left, top + y, row);
                row.iter_mut()
                    .zip(first)
                    .filter(|(_, value)| value.is_nan())
                    .for_each(|(opacity, _)| *opacity = 0.0);
            },
        );
        opacity
    }
}

impl TileFilter for Convolved<'_> {
    const STAGE: &'static str = "convolve";

    fn header(&self) -> Header {
        // The offset is convolved along with the values.
        let gain: f64 = self.convolver.kernel.taps.values.iter().map(|&weight| f64::from(weight)).sum();
        let label = |own: &BandLabel| BandLabel { offset: own.offset * gain, ..own.clone() };
        let mut header = self.header.clone().of_new_floats();
        header.labels = self.header.labels.iter().map(label).collect();
        // Transparent pixels become NaN too, and GDAL takes no band of floats for their mask.
        header.nodata = header.nodata.or((header.value_bands() < header.bands).then_some(f64::NAN));
        header
    }

    fn needs(&self) -> Needs {
        let [width, height] = self.convolver.kernel.size();
        Needs {
            grain: if let Way::Fft(blocks) = self.way { blocks.pair() } else { [1, 1] },
            halo: width.max(height) / 2,
            pixel_bytes: self.header.pixel_bytes() + self.header.bands * SAMPLE_BYTES + SCRATCH_BYTES,
        }
    }

    fn input(&self, _: &Context, core: Rect) -> Result<Cow<'_, Image>> {
        let lines = self.lines(core);
        if let ([across], [down]) = (&lines[0].runs[..], &lines[1].runs[..]) {
            return borrow_window(
                self.source,
                Rect { start: [across.start, down.start], end: [across.end, down.end] },
            );
        }
        with_samples!(Samples::empty(self.header.sample_type), none => self.gather(&none, &lines).map(Cow::Owned))
    }

    fn apply(&self, context: &Context, input: &Image, core: Rect) -> Result<Image> {
        let (lines, size, mut values) = (self.lines(core), core.size(), floats(input));
        hide_transparent(&mut values, input);
        let mut bands =
            values.chunks(input.width() * input.height()).map(|values| Padded { values, lines: &lines });
        let convolved = bands.by_ref().take(input.value_bands()).map(|band| self.band(context, band, size));
        let mut planes = convolved.collect::<Result<Vec<_>>>()?;
        planes.extend(bands.next().map(|opacity| self.opacity(opacity, &planes[0], size[0])));
        Image::new(size[0], size[1], input.bands(), join_floats(planes))
    }
}
