//! Images that lie in a file row after row, uncompressed, and are read a window at a time.

use std::io::{self, Read};
use std::path::PathBuf;

use bytemuck::Pod;
use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Header, Image, Source, with_samples};

use super::numbers::{Decode, Number, to_native_order};
use crate::problem::{Problem, Reading, check_claim};
use crate::shared_file::SharedFile;

/// The most images in a stack, and the most pixels along their sides.
pub const MAX_STACK_SIDE: usize = tiepoint_scene::MAX_TILT_SIDE;

#[derive(Clone)]
pub struct Raw {
    pub path: PathBuf,
    pub file: SharedFile,
    /// Of the first value.
    pub offset: u64,
    pub number: Number,
    pub big_endian: bool,
    pub header: Header,
}

impl Raw {
    /// This image and those like it that follow, `count` in all, in a file of `length` bytes.
    pub fn stack(self, count: usize, length: u64) -> Reading<Vec<Box<dyn Source>>> {
        let [width, height] = self.header.size;
        if ![width, height, count].iter().all(|side| (1..=MAX_STACK_SIDE).contains(side)) {
            return Err(Problem::Mistyped(format!(
                "claims {width} x {height} x {count} values, outside the limit of 1 to {MAX_STACK_SIDE} along each \
                 axis; bin or crop it"
            )));
        }
        let bytes = (width * height * self.header.bands * self.number.bytes()) as u64;
        check_claim(self.offset + bytes * count as u64, length, 1)?;
        let image = |index| Box::new(Self { offset: self.offset + index * bytes, ..self.clone() }) as _;
        Ok((0..count as u64).map(image).collect())
    }
}

impl Source for Raw {
    fn header(&self) -> Header {
        self.header.clone()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        self.header.check_window(window).map_err(|error| Problem::from(error).about(&self.path))?;
        let samples = self.number.decode((self, window), 0.0).map_err(|problem| problem.about(&self.path))?;
        let [width, height] = window.size();
        with_samples!(samples, values => Image::new(width, height, self.header.bands, values))
    }
}

impl Decode for (&Raw, Rect) {
    fn decode<T: Pod + Send + Sync>(self, _fill: T) -> Reading<Vec<T>> {
        let (array, Rect { start: [left, top], .. }) = self;
        let ([width, height], Header { size, bands, .. }) = (self.1.size(), &array.header);
        let mut values: Vec<T> = bytemuck::zeroed_vec(width * height * bands);
        // Whole rows follow each other in the file.
        let rows = if width == size[0] { height.div_ceil(rayon::current_num_threads()) } else { 1 };
        values.par_chunks_mut(rows * width * bands).enumerate().try_for_each(|(index, run)| {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(run);
            let first = ((top + index * rows) * size[0] + left) * bands * size_of::<T>();
            array.file.part(array.offset + first as u64, bytes.len() as u64).read_exact(bytes)?;
            to_native_order(bytes, size_of::<T>(), array.big_endian);
            io::Result::Ok(())
        })?;
        Ok(values)
    }
}
