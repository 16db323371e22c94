//! The swarms' objective: the mutual information of two images under many motions.
//!
//! Both images are cut into 8 classes of equal population. A motion takes each sample of the first to the
//! nearest pixel of the second. With the joint counts nᵢⱼ of
//! the n samples that land on data, n·I = Σ nᵢⱼ ln nᵢⱼ − Σ nᵢ ln nᵢ − Σ nⱼ ln nⱼ + n ln n. The value is
//! −n·I over the number of all samples: evidence grows with the overlap, so a sliver cannot win by luck.
//!
//! The samples are sorted by class. One row of the joint histogram is then counted at a time, and it fits in a
//! register: each sample adds 1 shifted by the class that it lands on. No histogram is kept in memory, and there
//! are no atomics. Positions, counts and logarithms are integers, so all devices get the same sums.

use tiepoint_image::Layer;

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use bytemuck::{Pod, Zeroable};
use tiepoint_core::{Backend, Buffer, Context, Result};
use tiepoint_image::Image;
use tiepoint_swarm::random::uniform;

pub use self::cuda::KERNELS;
use super::pose::motion;

// These mirror `kernel.cu`.
/// Of grey levels.
pub(super) const CLASSES: usize = 8;
/// The class of what holds no data.
const OUTSIDE: u8 = CLASSES as u8;
/// The binary places of a motion's matrix, whose entries are below 4.
const PLACES: u32 = 13;
/// The bits in which a lane counts one class.
const COUNTER_BITS: u8 = 4;
/// n ln n is counted in steps of the reciprocal of this.
const LOG_UNIT: f64 = 1024.0;
/// Each class has a multiple of this many samples.
const RUN: usize = 32;
/// n ln n still fits 31 bits.
const MAX_SAMPLES: usize = 1 << 16;
/// The side of either raster. Coordinates then fit 16 bits, and their images 31.
pub(super) const MAX_SIDE: usize = 1 << 14;

/// The bytes after the last pixel, since the CPU gathers words.
const SLACK: usize = 3;

/// x and y from the centre of the sampled raster.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(4))]
struct Point(i16, i16);

/// Two rasters as classes, on the host.
pub struct Classes {
    /// As many of each class, class after class, and within a class in the order of the raster.
    samples: Vec<Point>,
    /// The pixels of the second raster, with one more column and one more row of `OUTSIDE`.
    lookup: Vec<u8>,
    /// Of the second raster.
    size: [usize; 2],
}

impl Classes {
    /// With `count` samples of `sampled`, a multiple of `CLASSES × RUN`. `None` if a raster holds no data.
    ///
    /// The centre of a raster is the pixel at half its size, rounded down.
    pub(super) fn new(sampled: &Layer<f32>, looked_up: &Layer<f32>, count: usize, key: u64) -> Option<Self> {
        assert!(count.is_multiple_of(CLASSES * RUN) && (1..=MAX_SAMPLES).contains(&count));
        assert!(sampled.size.iter().chain(&looked_up.size).all(|&side| side <= MAX_SIDE));
        let mut sorted: Vec<f32> = looked_up.pixels.iter().copied().filter(|value| !value.is_nan()).collect();
        sorted.sort_unstable_by(f32::total_cmp);
        let edges: Vec<f32> = (1..CLASSES)
            .map(|class| sorted.get((class * sorted.len() / CLASSES).saturating_sub(1)).copied())
            .collect::<Option<_>>()?;
        let class = |value: f32| {
            if value.is_nan() { OUTSIDE } else { edges.partition_point(|&edge| edge < value) as u8 }
        };
        let [width, height] = looked_up.size;
        let lookup =
            (0..=height).flat_map(|y| (0..=width).map(move |x| class(looked_up.pixel(x, y)))).collect();
        Some(Self { samples: samples(sampled, count, key)?, lookup, size: looked_up.size })
    }

    /// With `count` samples of the first image, at the images' own size. `None` if one holds no data.
    pub fn of_images([sampled, looked_up]: [&Image; 2], count: usize) -> Option<Self> {
        Self::new(&Layer::of(sampled), &Layer::of(looked_up), count, 0)
    }

    /// The objective in plain f64, against which the fast paths are tested and timed.
    pub fn reference(&self, parameters: &[f64]) -> f64 {
        let (matrix, [width, height]) = (motion(parameters), self.size);
        let mut joint = [[0.0f64; CLASSES]; CLASSES];
        for (row, samples) in joint.iter_mut().zip(self.samples.chunks(self.samples.len() / CLASSES)) {
            for &Point(x, y) in samples {
                let (x, y) = (f64::from(x), f64::from(y));
                // From the raster's corner, so that cutting off the fraction gives the nearest pixel.
                let across = matrix.m11 * x + matrix.m12 * y + matrix.m13 + (width / 2) as f64 + 0.5;
                let down = matrix.m21 * x + matrix.m22 * y + matrix.m23 + (height / 2) as f64 + 0.5;
                if across >= 0.0 && down >= 0.0 && across < width as f64 && down < height as f64 {
                    let class = self.lookup[down as usize * (width + 1) + across as usize];
                    if class != OUTSIDE {
                        row[usize::from(class)] += 1.0;
                    }
                }
            }
        }
        let columns: [f64; CLASSES] = std::array::from_fn(|column| joint.iter().map(|row| row[column]).sum());
        let (total, mut evidence) = (columns.iter().sum::<f64>(), 0.0);
        for row in joint {
            for (count, column) in row.iter().zip(columns).filter(|(count, _)| **count > 0.0) {
                evidence += count * (count * total / (row.iter().sum::<f64>() * column)).ln();
            }
        }
        -evidence / self.samples.len() as f64
    }
}

/// One random pixel from each of `count` equal runs of those that hold data.
fn samples(raster: &Layer<f32>, count: usize, key: u64) -> Option<Vec<Point>> {
    let valid: Vec<usize> =
        (0..raster.pixels.len()).filter(|&index| !raster.pixels[index].is_nan()).collect();
    let draw = |run: usize| {
        let [place, lot] = uniform(key, run);
        valid
            .get(((run as f64 + place) * valid.len() as f64 / count as f64) as usize)
            .map(|&index| (index, lot))
    };
    let mut drawn: Vec<(usize, f64)> = (0..count).map(draw).collect::<Option<_>>()?;
    // Equal values are shared out by lot: by their order, a flat area would gain a pattern.
    drawn.sort_by(|a, b| raster.pixels[a.0].total_cmp(&raster.pixels[b.0]).then(a.1.total_cmp(&b.1)));
    drawn.chunks_mut(count / CLASSES).for_each(|class| class.sort_by_key(|&(index, _)| index));
    let [width, height] = raster.size;
    let point = |(index, _)| {
        Point((index % width) as i16 - (width / 2) as i16, (index / width) as i16 - (height / 2) as i16)
    };
    Some(drawn.into_iter().map(point).collect())
}

/// n ln n for each n up to `most`, in steps of 1 / [`LOG_UNIT`].
fn log_table(most: usize) -> Vec<i32> {
    (0..=most).map(|count| (LOG_UNIT * count as f64 * (count.max(1) as f64).ln()).round() as i32).collect()
}

/// [`Classes`] on the device.
pub struct Information {
    samples: Buffer<Point>,
    /// Each class times [`COUNTER_BITS`], in the device's order.
    shifts: Buffer<u8>,
    size: [u32; 2],
    logs: Buffer<i32>,
}

impl Information {
    /// Copies them there.
    pub fn upload(context: &Context, classes: &Classes) -> Result<Self> {
        assert_eq!(classes.lookup.len(), (classes.size[0] + 1) * (classes.size[1] + 1));
        let shifts: Vec<u8> = classes.lookup.iter().map(|class| class * COUNTER_BITS).collect();
        Ok(Self {
            samples: context.upload(&classes.samples)?,
            shifts: context.adopt(match context.backend() {
                Backend::Cpu(_) => [&shifts[..], &[0; SLACK]].concat(),
                Backend::Cuda(_) => cuda::in_strips(&shifts, classes.size[0] + 1),
            })?,
            size: classes.size.map(|side| side as u32),
            logs: context.adopt(log_table(classes.samples.len()))?,
        })
    }

    /// Fills `values` for as many motions, whose parameters lie one after the other. Shifts are in
    /// pixels, from centre to centre. Scales are below 3.
    pub fn evaluate(
        &self,
        context: &Context,
        parameters: &Buffer<f64>,
        values: &mut Buffer<f64>,
    ) -> Result<()> {
        assert!(parameters.len().is_multiple_of(values.len()));
        match context.backend() {
            Backend::Cpu(level) => {
                context.install(|| cpu::evaluate(*level, self, parameters.host(), values.host_mut()));
                Ok(())
            }
            Backend::Cuda(gpu) => cuda::evaluate(gpu, self, parameters, values),
        }
    }
}
