//! Which voxels each ray meets. All slices share it.
//!
//! A ray takes one step for each line of voxels that it crosses, rows or columns, whichever it crosses more
//! steeply, and reads between two voxels there (Joseph 1982). With m = max(|cos|, |sin|), a voxel that falls at `p`
//! so has the weight max(0, 1 − |u − p| / m) / m in ray `u`. The backprojector uses that very weight.
//!
//! Slices and rows of rays are stored with a border of zeros, one before and two after. Places are counted in that
//! frame and clamped to it, so no loop asks whether it is inside.

use std::f64::consts::PI;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

/// Slices that are stored side by side.
pub(super) const LANES: usize = 32;
pub(super) const BORDER: usize = 3;

/// One voxel or ray in each slice of a group.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Lanes(pub [f32; LANES]);

/// Mirrors `Tilt` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tilt {
    /// Voxel (x, z) falls at `origin + x per_x + z per_z`.
    pub origin: f32,
    pub per_x: f32,
    pub per_z: f32,
    /// Of a ray's step: 1 / m.
    pub length: f32,
    /// A ray crosses a line at `start + ray per_ray + line per_line`, clamped to 0 and `end`.
    pub start: f32,
    pub per_ray: f32,
    pub per_line: f32,
    pub end: f32,
    pub lines: u32,
    /// Voxels in memory from line to line, and along a line.
    pub line_stride: u32,
    pub stride: u32,
    /// The radians that it stands for in a backprojection.
    pub share: f32,
}

impl Tilt {
    fn new(degrees: f64, share: f64, [width, thickness]: [usize; 2], shift: f64) -> Self {
        let (sin, cos) = degrees.to_radians().sin_cos();
        let middle = |count: usize| (count - 1) as f64 / 2.0;
        let origin = middle(width) + shift - middle(width) * cos - middle(thickness) * sin;
        let (along, between, count, lines, [line_stride, stride]) = match cos.abs() >= sin.abs() {
            true => (cos, sin, width, thickness, [width + BORDER, 1]),
            false => (sin, cos, thickness, width, [1, width + BORDER]),
        };
        Self {
            origin: (origin + 1.0) as f32,
            per_x: cos as f32,
            per_z: sin as f32,
            length: along.abs().recip() as f32,
            start: (1.0 - origin / along) as f32,
            per_ray: along.recip() as f32,
            per_line: (-between / along) as f32,
            end: (count + 1) as f32,
            lines: lines as u32,
            line_stride: line_stride as u32,
            stride: stride as u32,
            share: share as f32,
        }
    }

    /// Where `ray` crosses `line`, unclamped.
    #[inline(always)]
    pub fn crossing(&self, ray: f32, line: f32) -> f32 {
        self.start + ray * self.per_ray + line * self.per_line
    }

    /// Where a voxel falls, unclamped.
    #[inline(always)]
    pub fn shadow(&self, x: f32, z: f32) -> f32 {
        self.origin + x * self.per_x + z * self.per_z
    }

    /// The weights of the two rays about a voxel that falls `fraction` past the first, as shares of `length`.
    #[inline(always)]
    pub fn weights(&self, fraction: f32) -> [f32; 2] {
        [(1.0 - fraction * self.length).max(0.0), (1.0 - (1.0 - fraction) * self.length).max(0.0)]
    }
}

/// The measures of a slice, and the tilts by rising angle.
pub(super) struct Geometry {
    /// Voxels along x, and rays in a tilt.
    pub width: usize,
    pub thickness: usize,
    pub tilts: Vec<Tilt>,
    /// The place of each in the series.
    pub order: Vec<usize>,
}

impl Geometry {
    pub fn new(angles: &[f64], width: usize, thickness: usize, shift: f64) -> Self {
        let mut order: Vec<_> = (0..angles.len()).collect();
        order.sort_by(|&a, &b| angles[a].total_cmp(&angles[b]));
        let shares = shares(angles);
        let tilts =
            order.iter().map(|&at| Tilt::new(angles[at], shares[at], [width, thickness], shift)).collect();
        Self { width, thickness, tilts, order }
    }

    /// Of a row of rays or voxels, with its border.
    pub fn pitch(&self) -> usize {
        self.width + BORDER
    }

    /// Of a slice, with its border.
    pub fn area(&self) -> usize {
        self.pitch() * (self.thickness + BORDER)
    }

    /// For each ray, what turns its misfit into the value that is spread back: `length` over the sum of its weights.
    pub fn ray_weights(&self) -> Vec<f32> {
        let weight = |tilt: &Tilt, ray: usize| {
            let crossings = (0..tilt.lines).map(|line| tilt.crossing(ray as f32, line as f32));
            inverse(crossings.map(|at| at.min(tilt.end - at).clamp(0.0, 1.0)).sum())
        };
        self.tilts.par_iter().flat_map_iter(|tilt| (0..self.width).map(|ray| weight(tilt, ray))).collect()
    }

    /// For each voxel, `relaxation` over the sum of its weights.
    pub fn voxel_weights(&self, relaxation: f32) -> Vec<f32> {
        let (mut sums, end) = (vec![0.0; self.width * self.thickness], self.width as i32 + 1);
        sums.par_chunks_mut(self.width).enumerate().for_each(|(z, row)| {
            for tilt in &self.tilts {
                for (x, sum) in (0..).zip(row.iter_mut()) {
                    let at = tilt.shadow(x as f32, z as f32).clamp(0.0, end as f32);
                    let (ray, counts) = (at as i32, |ray: i32| f32::from(ray > 0 && ray < end));
                    let [first, second] = tilt.weights(at - ray as f32);
                    *sum += tilt.length * (first * counts(ray) + second * counts(ray + 1));
                }
            }
            row.iter_mut().for_each(|sum| *sum = relaxation * inverse(*sum));
        });
        sums
    }

    /// For each distance, the ramp filter's weight (Ramachandran and Lakshminarayanan 1971), and the sum of its
    /// weights farther out.
    pub fn ramp(&self) -> Vec<[f32; 2]> {
        let mut beyond = -0.125;
        let pair = |distance: usize| {
            let weight = if distance % 2 == 1 { -(PI * distance as f64).powi(-2) } else { 0.0 };
            beyond -= weight;
            [weight as f32, beyond as f32]
        };
        (0..self.width).map(pair).collect()
    }
}

/// Zero for a sum that is only rounding.
fn inverse(sum: f32) -> f32 {
    if sum > 0.01 { sum.recip() } else { 0.0 }
}

/// The radians that each angle stands for: half of the gap on either side. The widest gap is the missing wedge, and
/// counts as the next widest.
fn shares(angles: &[f64]) -> Vec<f64> {
    let mut by_angle: Vec<_> = angles.iter().map(|angle| angle.rem_euclid(180.0)).zip(0..).collect();
    by_angle.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = by_angle.len();
    let next = |at: usize| by_angle.get(at + 1).map_or(by_angle[0].0 + 180.0, |tilt| tilt.0);
    let gaps: Vec<_> = (0..count).map(|at| next(at) - by_angle[at].0).collect();
    let mut sorted = gaps.clone();
    sorted.sort_by(f64::total_cmp);
    let (widest, mut shares) = (sorted[count.saturating_sub(2)], vec![0.0; count]);
    for (at, &(_, index)) in by_angle.iter().enumerate() {
        shares[index] =
            gaps[at].min(widest).midpoint(gaps[(at + count - 1) % count].min(widest)).to_radians();
    }
    shares
}
