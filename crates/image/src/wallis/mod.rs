//! The Wallis filter: brings every neighbourhood towards one mean and one contrast.
//!
//! With the mean m and the population deviation s of a square window, clipped at the image's edge, a
//! value g becomes
//!
//! (g − m) · c·std / (c·s + (1 − c)·std) + b·mean + (1 − b)·m.
//!
//! Window sums come from running column sums and a prefix sum along each row, so the cost hardly depends on
//! the window. They are integers, and are centred on g before anything is rounded: nothing drifts across a
//! large image and nothing cancels on a bright one. 8-bit data takes 32-bit sums. All else takes 64-bit
//! sums, over the values themselves if they have at most 20 bits, else over a grid of 20 to 24 bits.

mod bands;
mod cpu;
mod cuda;
mod survey;
#[cfg(test)]
mod tests;
mod tiled;

use bytemuck::{Pod, Zeroable};
use tiepoint_core::{Backend, Context, Error, Result};

pub use self::bands::wallis;
pub use self::cuda::KERNELS;
pub use self::tiled::filtered;
use crate::grey::FLOAT_LEVELS;
use crate::{GreyPlane, Plane};

/// 20-bit values still fit 64-bit sums of squares.
const MAX_WINDOW: usize = 4095;
/// 8-bit values still fit 32-bit sums of squares.
pub(crate) const MAX_BYTE_WINDOW: usize = 257;

/// Settings of the Wallis filter.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WallisOptions {
    /// The window's side in pixels: odd, from 3 to 4095.
    pub window: usize,
    /// The wanted mean. By default 127 for 8-bit data, else the middle of the band's typical range.
    pub mean: Option<f64>,
    /// The wanted deviation. By default 50 for 8-bit data, else 50/255 of the band's typical range.
    pub std: Option<f64>,
    /// c, from 0 to 1. The gain is at most c / (1 − c), which keeps noise in flat areas down.
    pub contrast: f64,
    /// b, from 0 to 1: how far the local mean is moved to the wanted one.
    pub brightness: f64,
}

impl Default for WallisOptions {
    fn default() -> Self {
        Self { window: 63, mean: None, std: None, contrast: 0.8, brightness: 1.0 }
    }
}

impl WallisOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let Self { window, contrast, brightness, .. } = *self;
        let (mean, std) = (self.mean.unwrap_or(0.0), self.std.unwrap_or(1.0));
        Error::require(
            window % 2 == 1 && (3..=MAX_WINDOW).contains(&window),
            "window",
            window,
            "odd, from 3 to 4095",
        )?;
        Error::require((mean as f32).is_finite(), "mean", mean, "a finite number")?;
        Error::require((std as f32).is_normal() && std > 0.0, "std", std, "above 0")?;
        Error::require((0.0..=1.0).contains(&contrast), "contrast", contrast, "from 0 to 1")?;
        Error::require((0.0..=1.0).contains(&brightness), "brightness", brightness, "from 0 to 1")
    }

    /// The most bits of a value for which the window's sum of squares fits 64 bits and a float holds it.
    fn grid_bits(&self) -> u32 {
        (32 - self.window.next_power_of_two().ilog2()).min(24)
    }
}

/// The filter as both devices take it. Mirrors `Filter` in `kernel.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Filter {
    radius: i32,
    /// A float value v enters the sums as round((v − `grid_origin`) · `grid_scale`).
    grid_origin: f32,
    grid_scale: f32,
    /// The gain is `gain_top` / (`gain_slope` · s + `gain_floor`), with s in grid units.
    gain_top: f32,
    gain_slope: f32,
    gain_floor: f32,
    /// The new mean is `mean_base` + `mean_slope` · m, with m in grid units.
    mean_base: f32,
    mean_slope: f32,
    /// What a NaN becomes.
    missing: f32,
}

impl Filter {
    /// For data whose typical range is `range`, summed on the grid `origin` + k · `step`.
    fn new(options: &WallisOptions, range: [f64; 2], origin: f64, step: f64) -> Self {
        let span = if range[1] > range[0] { range[1] - range[0] } else { 255.0 };
        let mean = options.mean.unwrap_or(range[0] + span * 127.0 / 255.0);
        let std = options.std.unwrap_or(span * 50.0 / 255.0);
        let (c, b) = (options.contrast, options.brightness);
        Self {
            radius: (options.window / 2) as i32,
            grid_origin: origin as f32,
            grid_scale: step.recip() as f32,
            gain_top: (c * std) as f32,
            gain_slope: c as f32,
            // With c = 1 a flat window would divide zero by zero.
            gain_floor: (((1.0 - c) * std / step) as f32).max(1e-12),
            mean_base: (b * mean + (1.0 - b) * origin) as f32,
            mean_slope: ((1.0 - b) * step) as f32,
            missing: f32::NAN,
        }
    }

    /// For grey levels summed as they are.
    fn for_bytes(options: &WallisOptions) -> Self {
        Self::new(options, [0.0, 255.0], 0.0, 1.0)
    }
}

/// Filters grey levels on the device. The window is at most 257 pixels.
pub fn filter_grey(context: &Context, grey: &GreyPlane, options: &WallisOptions) -> Result<GreyPlane> {
    filter_and_fill(context, grey, options, f32::NAN)
}

/// As [`filter_grey`], with the level `missing` in place of each NaN.
pub fn filter_and_fill(
    context: &Context,
    grey: &GreyPlane,
    options: &WallisOptions,
    missing: f32,
) -> Result<GreyPlane> {
    options.validate()?;
    Error::require(options.window <= MAX_BYTE_WINDOW, "window", options.window, "at most 257 for matching")?;
    match grey {
        GreyPlane::Bytes(plane) => {
            filter_bytes(context, plane, &Filter::for_bytes(options)).map(GreyPlane::Bytes)
        }
        GreyPlane::Floats(plane) => {
            let filter = Filter::new(options, [0.0, 255.0], FLOAT_LEVELS[0].into(), 1.0 / 256.0);
            filter_floats(context, plane, &Filter { missing, ..filter }).map(GreyPlane::Floats)
        }
    }
}

/// Filters one band that is on the host. The CPU reads it where it is, and a GPU gets a copy, which goes to `on_gpu`.
fn filter_band<T: cpu::Value + Pod>(
    context: &Context,
    [width, height]: [usize; 2],
    band: &[T],
    filter: &Filter,
    on_gpu: fn(&Context, &Plane<T>, &Filter) -> Result<Plane<T>>,
) -> Result<Vec<T>> {
    let Backend::Cpu(level) = context.backend() else {
        return on_gpu(context, &Plane::upload(context, width, height, band)?, filter)?.into_vec();
    };
    let mut output = context.allocate(band.len())?;
    context.install(|| cpu::run(*level, band, output.host_mut(), width, filter));
    output.into_vec()
}

fn filter_bytes(context: &Context, input: &Plane<u8>, filter: &Filter) -> Result<Plane<u8>> {
    let [width, height] = input.size();
    let mut output = Plane::allocate(context, width, height)?;
    match context.backend() {
        Backend::Cpu(level) => {
            context.install(|| cpu::run(*level, input.values().host(), output.host_mut(), width, filter))
        }
        Backend::Cuda(gpu) => cuda::bytes(gpu, input, &mut output, filter)?,
    }
    Ok(output)
}

/// NaN takes no part in any window.
fn filter_floats(context: &Context, input: &Plane<f32>, filter: &Filter) -> Result<Plane<f32>> {
    let [width, height] = input.size();
    let mut output = Plane::allocate(context, width, height)?;
    match context.backend() {
        Backend::Cpu(level) => {
            context.install(|| cpu::run(*level, input.values().host(), output.host_mut(), width, filter))
        }
        Backend::Cuda(gpu) => cuda::floats(gpu, input, &mut output, filter)?,
    }
    Ok(output)
}
