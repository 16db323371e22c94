//! Fits coordinates and intensities into the integers of LAS.

use rayon::prelude::*;
use tiepoint_cloud::{Cloud, LasLayout};

use crate::cloud::Contents;
use crate::cloud::contents::enclose;
use crate::cloud::parts::{intensity_range, is_finite};

/// The steps that fit on either side of the offset, less a margin for its rounding.
const REACH: f64 = 2e9;
/// Powers of ten: a step is 0.0001, or a 100,000th of a smaller cloud, and never under 10⁻⁹.
const USUAL_STEP: f64 = -4.0;
const STEPS_ACROSS: f64 = 5.0;
const FINEST_STEP: f64 = -9.0;

/// A coordinate is a whole number of steps from the offset.
pub struct Grid {
    pub steps: [f64; 3],
    pub offsets: [f64; 3],
}

/// An intensity is shifted, and then scaled.
#[derive(Clone, Copy)]
pub struct Levels {
    shift: f32,
    scale: f32,
}

impl Grid {
    /// The input's own grid, if the points still lie on it. Otherwise steps are as fine as the input's and as the
    /// cloud's size asks for: finer ones than a scan's noise would only make a LAZ file larger.
    pub fn around(contents: &Contents) -> Self {
        if let Some(layout) = contents.las.as_ref().filter(|_| contents.on_las_grid) {
            return Self { steps: layout.scales, offsets: layout.offsets };
        }
        let [least, most] = enclose(contents.bounds, contents.withheld_bounds.unwrap_or(contents.bounds));
        let sides = [0, 1, 2].map(|axis| most[axis] - least[axis]);
        let size = (0..3).map(|axis| contents.bounds[1][axis] - contents.bounds[0][axis]).fold(0.0, f64::max);
        let wanted = (size.log10().floor() - STEPS_ACROSS).clamp(FINEST_STEP, USUAL_STEP);
        // Steps of degrees say nothing of the lengths that those have become, so the height's step stands for all.
        let stored = contents.las.as_ref().map_or(0.0, |layout| layout.scales[2].abs().log10().round());
        let (wanted, in_degrees) = (wanted.min(stored).max(FINEST_STEP), contents.may_be_degrees());
        let steps = [0, 1, 2].map(|axis| {
            let wanted = if in_degrees && axis < 2 { FINEST_STEP } else { wanted };
            1.0 / 10f64.powi(-wanted.max((sides[axis] / 2.0 / REACH).log10().ceil()) as i32)
        });
        let offsets = [0, 1, 2].map(|axis| {
            let unit = (steps[axis] * 1e6).round().max(1.0);
            (least[axis].midpoint(most[axis]) / unit).round() * unit
        });
        Self { steps, offsets }
    }

    /// The steps from the offset, which fit 32 bits for a point within the bounds.
    pub fn count(&self, position: [f64; 3]) -> [i64; 3] {
        [0, 1, 2].map(|axis| {
            let steps = (position[axis] - self.offsets[axis]) / self.steps[axis];
            (steps + 0.5f64.copysign(steps)) as i64
        })
    }

    /// Where a reader will find a point, if it can be written.
    pub fn snap(&self, position: [f64; 3]) -> Option<[f64; 3]> {
        let counts = self.count(position);
        let snapped = [0, 1, 2].map(|axis| counts[axis] as f64 * self.steps[axis] + self.offsets[axis]);
        counts.iter().all(|&count| i32::try_from(count).is_ok()).then_some(snapped)
    }
}

/// Whether `layout` holds every point of `cloud` exactly, as it does until they are moved.
pub fn lies_on_grid(cloud: &Cloud, layout: &LasLayout) -> bool {
    let grid = Grid { steps: layout.scales, offsets: layout.offsets };
    let is_on_grid = |point: &[f64; 3]| !is_finite(point) || grid.snap(*point) == Some(*point);
    cloud.points.par_chunks(1 << 14).all(|points| points.iter().all(is_on_grid))
        && cloud.withheld.iter().all(|point| is_on_grid(&point.position))
}

impl Levels {
    /// Those for the intensities of `cloud`, and what they change.
    ///
    /// The usual ranges are mapped whole, so that the scans of one survey stay alike.
    pub fn of(cloud: &Cloud) -> (Self, Option<&'static str>) {
        let [least, most] = intensity_range(cloud);
        let within = |low, high| low <= least && most <= high;
        let stretch = |low: f32, high: f32| Self { shift: -low, scale: 65535.0 / (high - low) };
        let has_fractions =
            || cloud.intensities.iter().flatten().any(|&value| value > f32::from(value as u16));
        let came_from_las = || cloud.metadata.las.is_some() && !has_fractions();
        if within(0.0, 1.0) && most > 0.0 && !came_from_las() {
            (stretch(0.0, 1.0), Some("0..1 became 0..65535"))
        } else if within(0.0, 65535.0) {
            (stretch(0.0, 65535.0), has_fractions().then_some("they were rounded"))
        } else if within(-2048.0, 2047.0) {
            (stretch(-2048.0, 2047.0), Some("-2048..2047 became 0..65535"))
        } else {
            (stretch(least, most), Some("they were stretched to 0..65535"))
        }
    }

    pub fn apply(self, intensity: f32) -> u16 {
        ((intensity + self.shift) * self.scale + 0.5) as u16
    }
}
