//! Gathers the rays of some slices from the tilts.

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_image::tiling::Rect;

use super::TiltSeries;
use super::geometry::{Geometry, LANES, Lanes};
use super::levels::{Levels, read_values};

/// Rays that are read together where the axis is oblique, so that their window stays small.
const OBLIQUE_RUN: usize = 512;

/// The tilts, rotated about their middle so that the axis runs along y.
#[derive(Clone, Copy)]
pub(super) struct Upright {
    /// Rays across the axis, and slices along it.
    pub size: [usize; 2],
    stored: [usize; 2],
    sin: f64,
    cos: f64,
}

impl Upright {
    pub fn new(stored: [usize; 2], degrees: f64) -> Self {
        let (sin, cos) = degrees.to_radians().sin_cos();
        let (sin, cos) = if degrees % 90.0 == 0.0 { (sin.round(), cos.round()) } else { (sin, cos) };
        Self { size: if sin.abs() > cos.abs() { [stored[1], stored[0]] } else { stored }, stored, sin, cos }
    }

    fn is_oblique(&self) -> bool {
        self.sin * self.cos != 0.0
    }

    /// Where a ray lies in the stored tilt.
    #[inline]
    fn place(&self, ray: usize, slice: usize) -> [f64; 2] {
        let middle = |count: usize| (count - 1) as f64 / 2.0;
        let (across, along) = (ray as f64 - middle(self.size[0]), slice as f64 - middle(self.size[1]));
        [
            middle(self.stored[0]) + across * self.cos - along * self.sin,
            middle(self.stored[1]) + across * self.sin + along * self.cos,
        ]
    }

    /// The stored pixels that these rays need; the nearest if they need none.
    fn window(&self, rays: &Range<usize>, slices: &Range<usize>) -> Rect {
        let corners = [rays.start, rays.end - 1]
            .map(|ray| [slices.start, slices.end - 1].map(|slice| self.place(ray, slice)));
        let along = |axis: usize| corners.as_flattened().iter().map(move |corner| corner[axis]);
        let pixel = |axis: usize, at: f64| (at as usize).min(self.stored[axis] - 1);
        Rect {
            start: [0, 1].map(|axis| pixel(axis, along(axis).fold(f64::MAX, f64::min))),
            end: [0, 1].map(|axis| pixel(axis, along(axis).fold(f64::MIN, f64::max).ceil()) + 1),
        }
    }
}

/// The value at `place` of the `values` in `window`; NaN outside.
#[inline]
fn between(values: &[f32], window: Rect, place: [f64; 2]) -> f32 {
    let ([width, height], [x, y]) =
        (window.size(), [0, 1].map(|axis| place[axis] - window.start[axis] as f64));
    if x < 0.0 || y < 0.0 || x > (width - 1) as f64 || y > (height - 1) as f64 {
        return f32::NAN;
    }
    let (right, down) = ((x - (x as usize) as f64) as f32, (y - (y as usize) as f64) as f32);
    let in_row = |at: usize| {
        if right == 0.0 { values[at] } else { values[at] + right * (values[at + 1] - values[at]) }
    };
    let at = y as usize * width + x as usize;
    if down == 0.0 { in_row(at) } else { in_row(at) + down * (in_row(at + width) - in_row(at)) }
}

/// Of the rays that have data.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    pub count: f64,
    pub sum: f64,
    pub squares: f64,
}

impl Moments {
    fn of(rays: &[Lanes]) -> Self {
        let values = rays.iter().flat_map(|ray| ray.0).filter(|value| !value.is_nan()).map(f64::from);
        values.fold(Self::default(), |all, value| {
            all.and(Self { count: 1.0, sum: value, squares: value * value })
        })
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }
}

/// The rays of `slices`, by tilt, then group, then ray, with NaN where there is no data; and each group's moments.
pub(super) fn gather(
    series: &TiltSeries,
    upright: Upright,
    levels: &Levels,
    geometry: &Geometry,
    slices: Range<usize>,
) -> Result<(Vec<Lanes>, Vec<Moments>)> {
    let (groups, pitch, width) = (slices.len().div_ceil(LANES), geometry.pitch(), geometry.width);
    let mut rays = vec![Lanes::zeroed(); geometry.order.len() * groups * pitch];
    let run = if upright.is_oblique() { OBLIQUE_RUN } else { width };
    let fill = |(rows, &index): (&mut [Lanes], &usize)| {
        for start in (0..width).step_by(run) {
            let part = start..width.min(start + run);
            let window = upright.window(&part, &slices);
            let mut values = read_values(&*series.tilts[index], window)?;
            levels.apply(index, &mut values);
            for (row, first) in rows.chunks_mut(pitch).zip(slices.clone().step_by(LANES)) {
                for ray in part.clone() {
                    row[ray + 1].0 = std::array::from_fn(|lane| match first + lane < slices.end {
                        true => between(&values, window, upright.place(ray, first + lane)),
                        false => f32::NAN,
                    });
                }
            }
        }
        Ok(rows.chunks(pitch).map(|row| Moments::of(&row[1..=width])).collect())
    };
    let by_tilt: Vec<Vec<_>> =
        rays.par_chunks_mut(groups * pitch).zip(&geometry.order).map(fill).collect::<Result<_>>()?;
    let total = |group: usize| by_tilt.iter().fold(Moments::default(), |all, tilt| all.and(tilt[group]));
    Ok((rays, (0..groups).map(total).collect()))
}
