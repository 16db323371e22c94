//! What one view says of a place, and of a whole box of places. `grid_view.cuh` is the same for a GPU.
//!
//! The test of a place uses only operations that every device rounds alike. The verdict on a box errs towards
//! [`Verdict::Unsure`] by more than that rounding, so boxes and devices never change the answer.

use bytemuck::{Pod, Zeroable};
use tiepoint_geometry::Projection;
use tiepoint_geometry::camera::GpuLens;
use tiepoint_mesh::marching_cubes::{SIDE, set_bits};
use tiepoint_scene::MAX_VIEWS;

use super::grid::Grid;
use super::silhouette::TILE;

/// More than the relative error of any of the short sums and products here.
const ROUNDING: f32 = 1e-6;
/// The same for all steps from a ray to a pixel, as a share of the frame.
const FRAME_ROUNDING: f32 = 2e-5;

/// A view of a grid. Mirrors `GridView` in `grid_view.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct GridView {
    /// From a place to its ray; without a lens, straight to its pixel.
    rows: [[f32; 4]; 3],
    /// More than each row's rounding.
    slack: [f32; 3],
    pub has_lens: u32,
    size: [f32; 2],
    /// Where its tiles and its sums start among those of all views.
    pub first_tile: u32,
    pub first_sum: u32,
    /// Across and down. The sums have one more of each.
    pub tiles: [u32; 2],
    /// K: two focal lengths, the centre and the skew.
    focal: [f32; 2],
    centre: [f32; 2],
    skew: f32,
    lens: GpuLens,
    /// Those of the lens's field of view.
    reach: f32,
    stretch: f32,
    padding: [u32; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    KeepsAll,
    RemovesAll,
    Unsure,
}

/// Stands for the pixel of a place that a view does not see.
pub(super) const UNSEEN: u32 = u32::MAX;

impl GridView {
    /// Of views whose tiles and sums are kept one after another.
    pub fn all(projections: &[Projection], grid: &Grid) -> Vec<Self> {
        let (mut first_tile, mut first_sum) = (0, 0);
        let grid_view = |projection: &Projection| {
            let (k, rays) = (
                projection.calibration.cast::<f32>(),
                projection.camera_from_world * grid.world_from_place(),
            );
            let rows = if projection.field_of_view.is_some() { rays } else { projection.calibration * rays };
            let rows: [[f32; 4]; 3] = (rows / rays.row(2).amax()).cast::<f32>().transpose().into();
            let field = projection.field_of_view.unwrap_or_default();
            let far = (grid.bricks() * SIDE) as f32;
            let grid_view = Self {
                rows,
                slack: rows.map(|row| ROUNDING * (far * breadth(row) + row[3].abs())),
                has_lens: projection.field_of_view.is_some().into(),
                size: projection.size.map(|side| side as f32),
                first_tile,
                first_sum,
                tiles: projection.size.map(|side| side.div_ceil(TILE) as u32),
                focal: [k.m11, k.m22],
                centre: [k.m13, k.m23],
                skew: k.m12,
                lens: GpuLens::new(&projection.lens),
                reach: field.reach as f32,
                stretch: field.stretch as f32,
                padding: [0; 2],
            };
            first_tile += grid_view.tiles[0] * grid_view.tiles[1];
            first_sum += grid_view.sum_count() as u32;
            grid_view
        };
        projections.iter().map(grid_view).collect()
    }

    pub fn sum_count(&self) -> usize {
        (self.tiles[0] as usize + 1) * (self.tiles[1] as usize + 1)
    }

    #[inline(always)]
    fn ray(&self, [x, y, z]: [f32; 3]) -> [f32; 3] {
        let along = |row: &[f32; 4]| row[0] * x + (row[1] * y + (row[2] * z + row[3]));
        [along(&self.rows[0]), along(&self.rows[1]), along(&self.rows[2])]
    }

    #[inline(always)]
    fn through_lens(&self, ray: [f32; 2]) -> [f32; 2] {
        let [x, y] = self.lens.distort_polynomial(ray);
        [self.focal[0] * x + self.skew * y + self.centre[0], self.focal[1] * y + self.centre[1]]
    }

    /// The bit of a place's pixel among the view's tiles, or [`UNSEEN`]. `LENS` must say whether it has one.
    #[inline(always)]
    pub fn pixel<const LENS: bool>(&self, place: [f32; 3]) -> u32 {
        let [x, y, depth] = self.ray(place);
        let inverse = 1.0 / depth;
        let (x, y) = (x * inverse, y * inverse);
        let within = (depth > 0.0) & (!LENS | (x * x + y * y <= self.reach * self.reach));
        let [x, y] = if LENS { self.through_lens([x, y]) } else { [x, y] };
        let seen = within & (x >= 0.0) & (x < self.size[0]) & (y >= 0.0) & (y < self.size[1]);
        let (x, y) = if seen { (x, y) } else { (0.0, 0.0) };
        // SAFETY: both lie from zero up to a side of the frame. The saturating cast would not be vectorised.
        let (x, y) = unsafe { (x.to_int_unchecked::<i32>() as u32, y.to_int_unchecked::<i32>() as u32) };
        if seen { ((y >> 2) * self.tiles[0] + (x >> 2)) << 4 | (y & 3) << 2 | x & 3 } else { UNSEEN }
    }

    #[inline(always)]
    pub fn any_pixel(&self, place: [f32; 3]) -> u32 {
        if self.has_lens == 0 { self.pixel::<false>(place) } else { self.pixel::<true>(place) }
    }

    /// Whether a pixel is background, in the `tiles` of all views.
    #[inline(always)]
    pub fn is_background(&self, tiles: &[u16], pixel: u32) -> bool {
        pixel != UNSEEN && tiles[(self.first_tile + (pixel >> 4)) as usize] >> (pixel & 15) & 1 == 0
    }

    /// Of the places up to `half` from `centre` along each axis.
    pub fn judge(&self, sums: &[u32], centre: [f32; 3], half: f32) -> Verdict {
        let [x, y, depth] = self.ray(centre);
        let deep = half * breadth(self.rows[2]) + self.slack[2];
        if depth <= deep {
            return if depth < -deep { Verdict::KeepsAll } else { Verdict::Unsure };
        }
        let mut middle = [x / depth, y / depth];
        let mut radius = [0, 1].map(|axis| {
            let jacobian = std::array::from_fn(|at| self.rows[axis][at] - middle[axis] * self.rows[2][at]);
            (half * breadth(jacobian) + self.slack[axis] + middle[axis].abs() * self.slack[2])
                / (depth - deep)
                * 1.001
        });
        let mut all_seen = true;
        if self.has_lens != 0 {
            let (out, around) = (length(middle), length(radius));
            if out >= self.reach {
                return if out - around > self.reach * 1.001 { Verdict::KeepsAll } else { Verdict::Unsure };
            }
            all_seen = out + around < self.reach * 0.999;
            middle = self.through_lens(middle);
            radius = self.focal.map(|focal| (focal.abs() + self.skew.abs()) * self.stretch * around);
        }
        let margin = |axis: usize| radius[axis] + FRAME_ROUNDING * (self.size[axis] + middle[axis].abs());
        let (low, high) =
            ([0, 1].map(|axis| middle[axis] - margin(axis)), [0, 1].map(|axis| middle[axis] + margin(axis)));
        self.judge_window(sums, low, high, all_seen)
    }

    fn judge_window(&self, sums: &[u32], low: [f32; 2], high: [f32; 2], all_seen: bool) -> Verdict {
        if (0..2).any(|axis| high[axis] < 0.0 || low[axis] >= self.size[axis]) {
            return Verdict::KeepsAll;
        }
        let start = [0, 1].map(|axis| low[axis].max(0.0) as usize / TILE);
        let end = [0, 1].map(|axis| high[axis].min(self.size[axis] - 1.0) as usize / TILE + 1);
        let sum = |x: usize, y: usize| sums[self.first_sum as usize + y * (self.tiles[0] as usize + 1) + x];
        let object =
            (sum(end[0], end[1]) - sum(start[0], end[1])) - (sum(end[0], start[1]) - sum(start[0], start[1]));
        let pixels = |axis: usize| (end[axis] * TILE).min(self.size[axis] as usize) - start[axis] * TILE;
        if object as usize == pixels(0) * pixels(1) {
            Verdict::KeepsAll
        } else if object == 0
            && all_seen
            && (0..2).all(|axis| low[axis] >= 0.0 && high[axis] < self.size[axis])
        {
            Verdict::RemovesAll
        } else {
            Verdict::Unsure
        }
    }
}

fn breadth(row: [f32; 4]) -> f32 {
    row[0].abs() + row[1].abs() + row[2].abs()
}

fn length([x, y]: [f32; 2]) -> f32 {
    (x * x + y * y).sqrt()
}

/// The silhouettes of a frame, on the host.
#[derive(Clone, Copy)]
pub(super) struct Views<'a> {
    pub grid_views: &'a [GridView],
    pub tiles: &'a [u16],
    /// For each view, the object's pixels above and to the left of each corner of a tile.
    pub sums: &'a [u32],
    pub tolerance: usize,
}

/// The views that are unsure of a box.
#[derive(Clone, Copy)]
pub(super) struct Doubts {
    bits: [u64; MAX_VIEWS / 64],
    words: usize,
    pub count: usize,
    /// How many of them may remove a place that stays.
    pub tolerance: usize,
}

impl Doubts {
    #[inline(always)]
    pub fn views(&self) -> impl Iterator<Item = usize> {
        (0..self.words).flat_map(|word| set_bits(self.bits[word]).map(move |bit| word * 64 + bit))
    }
}

impl Views<'_> {
    /// Of a brick and the places next to its far sides; `None` if they are all removed.
    pub fn brick_doubts(&self, corner: [usize; 3]) -> Option<Doubts> {
        let half = (SIDE / 2) as f32;
        self.doubts(0..self.grid_views.len(), self.tolerance, corner.map(|start| start as f32 + half), half)
    }

    /// Asks `views` of a box; `None` if more than `tolerance` remove it all.
    pub fn doubts(
        &self,
        views: impl Iterator<Item = usize>,
        tolerance: usize,
        centre: [f32; 3],
        half: f32,
    ) -> Option<Doubts> {
        let mut doubts =
            Doubts { bits: [0; _], words: self.grid_views.len().div_ceil(64), count: 0, tolerance };
        for view in views {
            match self.grid_views[view].judge(self.sums, centre, half) {
                Verdict::KeepsAll => {}
                Verdict::RemovesAll => doubts.tolerance = doubts.tolerance.checked_sub(1)?,
                Verdict::Unsure => {
                    doubts.bits[view / 64] |= 1 << (view % 64);
                    doubts.count += 1;
                }
            }
        }
        Some(doubts)
    }
}
