//! Harris corners (Harris and Stephens, 1988), the best of each cell of a grid.
//!
//! Gradients are Sobel's, in grey levels a pixel. Their products are blurred by a Gaussian of σ = 1.5 to the
//! matrix M, and the response is det M − 0.04 (trace M)². A corner is a positive maximum among its eight
//! neighbours, placed by a parabola along each axis. All of it is one pass, which stores no image: each
//! maximum goes straight to its cell, as one integer that sorts by response and then by place.

mod cpu;
mod cuda;
mod scene;
#[cfg(test)]
mod tests;

use tiepoint_core::{Backend, Context, Result};
use tiepoint_image::GreyPlane;

pub use self::cuda::KERNELS;
pub use self::scene::{HarrisOptions, harris};

// These mirror `kernel.cu`.
/// The window, from its centre out.
const TAPS: [f32; 5] = [0.266_560, 0.213_445, 0.109_586, 0.036_075, 0.007_614];
const TRACE_WEIGHT: f32 = 0.04;
/// Rounding alone gives less.
const LEAST_RESPONSE: f32 = 1e-6;
/// A place in a cell is kept in 16 bits an axis, with this many steps to a pixel.
const STEPS: f32 = 64.0;
/// How far a corner looks: gradient, window and neighbours. None lies nearer to the edge, or to a NaN.
pub const REACH: usize = 6;
/// The longest side of a cell.
pub const MAX_CELL: usize = 1024;

/// A corner. The centre of the top-left pixel is (0, 0).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Corner {
    /// Pixels to the right.
    pub x: f64,
    /// Pixels down.
    pub y: f64,
    /// In the image's values a pixel, to the fourth power.
    pub response: f64,
}

/// Square cells over a part of a plane.
#[derive(Clone, Copy, Debug)]
pub struct Cells {
    /// The first cell's first pixel.
    pub origin: [usize; 2],
    /// Their side in pixels, at most [`MAX_CELL`].
    pub side: usize,
    /// How many there are across and down. They may reach past the plane.
    pub count: [usize; 2],
}

impl Cells {
    /// The columns or rows of a plane of `length` that may hold a corner.
    fn searched(&self, axis: usize, length: usize) -> std::ops::Range<usize> {
        self.origin[axis].max(REACH)
            ..(self.origin[axis] + self.count[axis] * self.side).min(length.saturating_sub(REACH))
    }
}

/// The best corner of each cell that has one, row after row.
pub fn corners(context: &Context, plane: &GreyPlane, cells: &Cells) -> Result<Vec<Corner>> {
    let keys = match context.backend() {
        Backend::Cpu(level) => context.install(|| cpu::keys(*level, plane, cells)),
        Backend::Cuda(gpu) => cuda::keys(gpu, plane, cells)?.download()?,
    };
    let corner = |(cell, key): (usize, u64)| {
        let at = |axis: usize, cell: usize, steps: u16| {
            (cells.origin[axis] + cell * cells.side) as f64 + f64::from(steps) / f64::from(STEPS) - 0.5
        };
        let response = f32::from_bits((key >> 32) as u32).into();
        Corner {
            x: at(0, cell % cells.count[0], key as u16),
            y: at(1, cell / cells.count[0], (key >> 16) as u16),
            response,
        }
    };
    Ok(keys.into_iter().enumerate().filter(|(_, key)| *key != 0).map(corner).collect())
}

/// The work of [`corners`] without its download, for the benchmark.
#[doc(hidden)]
pub fn leave_on_device(context: &Context, plane: &GreyPlane, cells: &Cells) -> Result<()> {
    match context.backend() {
        Backend::Cpu(_) => corners(context, plane, cells).map(drop),
        Backend::Cuda(gpu) => cuda::keys(gpu, plane, cells).map(drop),
    }
}
