//! Writes a volume as MRC2014 of 32-bit floats, a slab of rows at a time.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use rayon::prelude::*;
use tiepoint_core::{Error, Result};
use tiepoint_scene::Volume;

use super::{HEADER_BYTES, field};
use crate::extension::choose;
use crate::{Output, Pending};

/// Fails unless `path` ends in `.mrc` or `.rec`.
pub fn check_mrc_name(path: &Path) -> Result<()> {
    choose(path, &[("mrc", ()), ("rec", ())])
}

/// Takes the slabs of a volume.
pub struct MrcWriter<'a> {
    file: &'a mut File,
    size: [usize; 3],
    /// For each y, so that the header does not depend on the slabs.
    statistics: Vec<Statistics>,
    failure: Option<io::Error>,
}

#[derive(Clone, Copy)]
struct Statistics {
    least: f32,
    greatest: f32,
    sum: f64,
    squares: f64,
}

impl Statistics {
    const NONE: Self = Self { least: f32::INFINITY, greatest: f32::NEG_INFINITY, sum: 0.0, squares: 0.0 };

    fn of(value: f32) -> Self {
        Self { least: value, greatest: value, sum: value.into(), squares: f64::from(value).powi(2) }
    }

    fn and(self, other: Self) -> Self {
        Self {
            least: if other.least < self.least { other.least } else { self.least },
            greatest: if other.greatest > self.greatest { other.greatest } else { self.greatest },
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }
}

impl MrcWriter<'_> {
    /// Writes the next rows: a slab as wide and as thick as the volume.
    pub fn add(&mut self, slab: &Volume) -> Result<()> {
        slab.validate()?;
        let ([width, height, thickness], rows, first) = (self.size, slab.size[1], self.statistics.len());
        if slab.size != [width, rows, thickness] || first + rows > height {
            return Err(Error::InvalidInput("the slab does not fit the volume".into()));
        }
        let of_row = |y| {
            (0..thickness)
                .flat_map(|z| slab.row(y, z))
                .map(|&value| Statistics::of(value))
                .fold(Statistics::NONE, Statistics::and)
        };
        self.statistics.par_extend((0..rows).into_par_iter().map(of_row));
        let written = slab.values.chunks(width * rows).enumerate().try_for_each(|(z, values)| {
            self.file
                .seek(SeekFrom::Start(HEADER_BYTES as u64 + 4 * ((z * height + first) * width) as u64))?;
            self.file.write_all(bytemuck::cast_slice(values))
        });
        self.failure = written.err();
        // `write_mrc` replaces this by the failure, with the file's name.
        if self.failure.is_some() { Err(Error::Cancelled) } else { Ok(()) }
    }

    fn header(&self, voxel_size: Option<f64>) -> [u8; HEADER_BYTES] {
        let all = self.statistics.iter().copied().fold(Statistics::NONE, Statistics::and);
        let count = self.size.iter().product::<usize>() as f64;
        let (mean, mut header) = (all.sum / count, [0; HEADER_BYTES]);
        let deviation = (all.squares / count - mean * mean).max(0.0).sqrt();
        let mut put = |at: usize, bytes: &[u8]| header[at..][..bytes.len()].copy_from_slice(bytes);
        let size = self.size.map(|side| side as u32);
        let words: [(usize, &[u32]); 7] = [
            (field::SIZE, &size),
            (field::MODE, &[2]),
            (field::SAMPLING, &size),
            (field::AXES, &[1, 2, 3]),
            (field::SPACE_GROUP, &[1]),
            (field::VERSION, &[20141]),
            (field::LABELS, &[1]),
        ];
        let floats: [(usize, &[f32]); 6] = [
            (field::CELL, &size.map(|side| (f64::from(side) * voxel_size.unwrap_or(0.0)) as f32)),
            (field::CELL_ANGLES, &[90.0; 3]),
            (field::LEAST, &[all.least]),
            (field::GREATEST, &[all.greatest]),
            (field::MEAN, &[mean as f32]),
            (field::DEVIATION, &[deviation as f32]),
        ];
        words.into_iter().for_each(|(at, words)| put(at, bytemuck::cast_slice(words)));
        floats.into_iter().for_each(|(at, floats)| put(at, bytemuck::cast_slice(floats)));
        put(field::MAP, b"MAP ");
        put(field::MACHINE, &[if cfg!(target_endian = "little") { 0x44 } else { 0x11 }; 2]);
        put(field::FIRST_LABEL, format!("{:80}", "tiepoint").as_bytes());
        header
    }
}

/// Writes a volume of `size` whose slabs `slabs` adds by rising y. `voxel_size` is in ångströms.
pub fn write_mrc<T>(
    output: &Output,
    size: [usize; 3],
    voxel_size: Option<f64>,
    slabs: impl FnOnce(&mut MrcWriter) -> Result<T>,
) -> Result<(Pending, T)> {
    check_mrc_name(output.path())?;
    let mut found = None;
    let pending = output.write(|file| {
        let mut writer = MrcWriter { file: file.get_mut(), size, statistics: Vec::new(), failure: None };
        found = Some(
            slabs(&mut writer).map_err(|error| writer.failure.take().unwrap_or(io::Error::other(error)))?,
        );
        if writer.statistics.len() != size[1] {
            return Err(io::Error::other(Error::InvalidInput("the slabs do not fill the volume".into())));
        }
        let header = writer.header(voxel_size);
        writer.file.rewind().and_then(|()| writer.file.write_all(&header))
    })?;
    Ok((pending, found.expect("the slabs were written")))
}
