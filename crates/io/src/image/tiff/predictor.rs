//! TIFF's predictors, which store each sample as its difference from the pixel to its left.
//!
//! The floating-point one first sorts a row's bytes by significance, the highest first, and then takes
//! differences of bytes (Adobe's TIFF Technical Note 3).

use std::num::Wrapping;
use std::ops::{Add, Sub};

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use tiff::tags::Predictor;

use crate::image::numbers::to_native_order;

/// How the samples of a row are stored.
#[derive(Clone, Copy)]
pub struct Coding {
    pub predictor: Predictor,
    pub big_endian: bool,
    /// In one sample: 1, 2, 4 or 8.
    pub bytes: usize,
    /// Samples in a pixel.
    pub bands: usize,
}

impl Coding {
    /// Turns a stored row into samples in this machine's byte order.
    pub fn undo(self, row: &mut [u8]) {
        if self.predictor == Predictor::FloatingPoint {
            accumulate::<Wrapping<u8>>(row, self.bands);
            for (rank, plane) in row.to_vec().chunks_exact(row.len() / self.bytes).enumerate() {
                let targets = row[self.place_of(rank)..].iter_mut().step_by(self.bytes);
                targets.zip(plane).for_each(|(target, &byte)| *target = byte);
            }
            return;
        }
        to_native_order(row, self.bytes, self.big_endian);
        match (self.predictor, self.bytes) {
            (Predictor::Horizontal, 1) => accumulate::<Wrapping<u8>>(row, self.bands),
            (Predictor::Horizontal, 2) => accumulate::<Wrapping<u16>>(row, self.bands),
            (Predictor::Horizontal, 4) => accumulate::<Wrapping<u32>>(row, self.bands),
            (Predictor::Horizontal, _) => accumulate::<Wrapping<u64>>(row, self.bands),
            _ => {}
        }
    }

    /// Fills `stored` from a row of samples, for a file in this machine's byte order.
    pub fn apply(self, row: &[u8], stored: &mut [u8]) {
        match (self.predictor, self.bytes) {
            (Predictor::FloatingPoint, _) => {
                let mut planes = Vec::with_capacity(row.len());
                (0..self.bytes)
                    .for_each(|rank| planes.extend(row[self.place_of(rank)..].iter().step_by(self.bytes)));
                subtract::<Wrapping<u8>>(&planes, stored, self.bands);
            }
            (Predictor::Horizontal, 1) => subtract::<Wrapping<u8>>(row, stored, self.bands),
            (Predictor::Horizontal, 2) => subtract::<Wrapping<u16>>(row, stored, self.bands),
            (Predictor::Horizontal, 4) => subtract::<Wrapping<u32>>(row, stored, self.bands),
            (Predictor::Horizontal, _) => subtract::<Wrapping<u64>>(row, stored, self.bands),
            _ => stored.copy_from_slice(row),
        }
    }

    /// Where a sample has the byte that comes `rank` after its most significant one.
    fn place_of(self, rank: usize) -> usize {
        if cfg!(target_endian = "big") { rank } else { self.bytes - 1 - rank }
    }
}

fn accumulate<T: Pod + Add<Output = T>>(row: &mut [u8], bands: usize) {
    let size = size_of::<T>();
    for band in 0..bands {
        let mut sum = T::zeroed();
        for pixel in row.chunks_exact_mut(bands * size) {
            let sample = &mut pixel[band * size..][..size];
            sum = sum + pod_read_unaligned(sample);
            sample.copy_from_slice(bytes_of(&sum));
        }
    }
}

fn subtract<T: Pod + Sub<Output = T>>(row: &[u8], stored: &mut [u8], bands: usize) {
    let (size, pixel) = (size_of::<T>(), bands * size_of::<T>());
    stored[..pixel].copy_from_slice(&row[..pixel]);
    let pairs = row[pixel..].chunks_exact(size).zip(row.chunks_exact(size));
    for (target, (sample, left)) in stored[pixel..].chunks_exact_mut(size).zip(pairs) {
        target.copy_from_slice(bytes_of(&(pod_read_unaligned::<T>(sample) - pod_read_unaligned(left))));
    }
}
