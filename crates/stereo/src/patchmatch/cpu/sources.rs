//! What a plane gains in each source. The sources are the lanes of vectors, so a plane is projected into all at once.

use fearless_simd::{f32x8, prelude::*};
use nalgebra::Vector2;
use tiepoint_scene::DepthPixel;

use super::window::{Source, Window};
use crate::patchmatch::plane::Plane;
use crate::patchmatch::settings::Costs;
use crate::patchmatch::stage::Inputs;
use crate::plan::MAX_SOURCES;
use crate::transfer::Transfer;

/// A window may look this many times larger or smaller in a source, by area.
const MAX_AREA_RATIO: f32 = 10.0;

/// One number for each source.
type Lanes = [f32; MAX_SOURCES];

pub(super) struct Sources<'a> {
    images: Vec<Source<'a>>,
    /// The three columns of the homographies, and the epipoles.
    columns: [[Lanes; 3]; 4],
    /// The last pixel along x and y.
    last: [Lanes; 2],
    coarse: Vec<(&'a Transfer, &'a [DepthPixel])>,
}

/// The places of the bits that are set in `views`.
#[inline(always)]
fn each(mut views: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let source = (views != 0).then(|| views.trailing_zeros() as usize);
        views &= views.wrapping_sub(1);
        source
    })
}

impl<'a> Sources<'a> {
    pub fn new(inputs: &'a Inputs) -> Self {
        let transfers = &inputs.stage.transfers;
        let column = |own: &Transfer, column: usize| {
            if column < 3 { own.homography.column(column).into() } else { own.epipole }
        };
        Self {
            images: inputs.sources.iter().map(|(pyramid, level)| Source::new(pyramid.host(*level))).collect(),
            columns: std::array::from_fn(|index| {
                [0, 1, 2].map(|row| transfers.map(|own| column(&own, index)[row]))
            }),
            last: [0, 1].map(|axis| transfers.map(|own| (own.source.size[axis] - 1) as f32)),
            coarse: inputs.coarse.iter().map(|(transfer, map)| (transfer, map.pixels.host())).collect(),
        }
    }

    /// For each of the `views`, by how much a `plane` stays under the cost at which a source is taken not to see it.
    #[inline(always)]
    pub fn gains<S: Simd>(
        &self,
        simd: S,
        costs: &Costs,
        window: &Window<S>,
        at: Vector2<f32>,
        plane: &Plane,
        views: u8,
    ) -> f32x8<S> {
        let zero = f32x8::splat(simd, 0.0);
        // The homogeneous pixel, and its changes for a step of the window along x and along y.
        let (mut point, mut across, mut down) = ([zero; 3], [zero; 3], [zero; 3]);
        for row in 0..3 {
            let [by_x, by_y, constant, epipole] = &self.columns;
            let (by_x, by_y) =
                (f32x8::load_array_ref(simd, &by_x[row]), f32x8::load_array_ref(simd, &by_y[row]));
            let (constant, epipole) =
                (f32x8::load_array_ref(simd, &constant[row]), f32x8::load_array_ref(simd, &epipole[row]));
            point[row] =
                epipole.mul_add(plane.inverse_depth, by_y.mul_add(at.y, by_x.mul_add(at.x, constant)));
            (across[row], down[row]) =
                (epipole.mul_add(plane.gradient.x, by_x), epipole.mul_add(plane.gradient.y, by_y));
        }
        let (depth_ratio, mut is_seen) = (point[2].recip(), point[2].simd_gt(0.0));
        let mut affine = [[zero; 3]; 2];
        for axis in 0..2 {
            let pixel = point[axis] * depth_ratio;
            is_seen &= pixel.simd_ge(0.0) & pixel.simd_le(f32x8::load_array_ref(simd, &self.last[axis]));
            affine[axis] = [
                (across[axis] - pixel * across[2]) * depth_ratio,
                (down[axis] - pixel * down[2]) * depth_ratio,
                pixel,
            ];
        }
        let area = affine[0][0] * affine[1][1] - affine[0][1] * affine[1][0];
        let views = views
            & (is_seen & area.simd_ge(1.0 / MAX_AREA_RATIO) & area.simd_lt(MAX_AREA_RATIO)).to_bitmask()
                as u8;
        let mut sums = [[0.0; MAX_SOURCES]; 3];
        for source in each(views) {
            let row =
                |axis: usize| [affine[axis][0][source], affine[axis][1][source], affine[axis][2][source]];
            [sums[0][source], sums[1][source], sums[2][source]] =
                window.sums(simd, &self.images[source], [row(0), row(1)]);
        }
        let mut gains = window.correlations(simd, costs, &sums) + (costs.max_cost - 1.0);
        if !self.coarse.is_empty() {
            each(views).for_each(|source| gains[source] -= self.inconsistency(costs, source, at, plane));
        }
        gains.max(0.0)
    }

    /// What a `plane` costs for missing the coarse depth map of a `source`.
    #[inline(always)]
    fn inconsistency(&self, costs: &Costs, source: usize, at: Vector2<f32>, plane: &Plane) -> f32 {
        let (transfer, map) = self.coarse[source];
        let disparity = transfer.land(at, plane.inverse_depth).map_or(f32::INFINITY, |landing| {
            let other = map[transfer.source.index(landing.nearest())].inverse_depth;
            (other / landing.depth_ratio - plane.inverse_depth).abs() * transfer.parallax(&landing)
        });
        costs.consistency.at(disparity)
    }
}
