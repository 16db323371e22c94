//! The space that a scanner saw through. Nothing of another scan belongs in it.
//!
//! It is kept as the least range in each direction, on the six faces of a cube around the scanner.

use nalgebra::Vector3;
use tiepoint_cloud::{Cloud, Extent};

/// About this many points are looked at, and this many fall in a cell if they fill the sphere.
const POINTS: (usize, usize) = (1 << 20, 2);
/// Cells along a face's side.
const SIDE: [usize; 2] = [16, 192];
/// A point is clearly before or behind a surface by this share of its range.
const CLEARLY: f32 = 0.1;
/// From where it stood, a scanner has no more than this share of its points behind others.
const HIDDEN: f32 = 0.02;
/// The origin of a file is taken for a scanner only if the points fill this share of the sphere around it,
/// and the far tenth is this many times as far as the near tenth.
const PANORAMA: (f32, f32) = (0.15, 3.0);

pub struct Sight {
    /// The scanner, from the extent's centre.
    place: Vector3<f32>,
    side: usize,
    /// Around each cell, the least range; 0 where a cell nearby had no return.
    free: Vec<f32>,
}

impl Sight {
    /// From the cloud's viewpoint, or else its origin. `None` if the points cannot all have been seen from there.
    pub fn of(cloud: &Cloud, extent: &Extent) -> Option<Self> {
        let place = Vector3::from(cloud.viewpoint.unwrap_or_default());
        if cloud.viewpoint.is_none() && (place - extent.centre).norm() > extent.radius {
            return None;
        }
        let points = cloud
            .points
            .iter()
            .step_by((cloud.points.len() / POINTS.0) | 1)
            .filter(|point| extent.is_measured(point));
        let rays: Vec<Vector3<f32>> = points.map(|&point| (Vector3::from(point) - place).cast()).collect();
        let side = (rays.len() / POINTS.1 / 6).isqrt().clamp(SIDE[0], SIDE[1]);
        let mut squares = vec![f32::INFINITY; 6 * side * side];
        for ray in &rays {
            let least = &mut squares[cell(ray, side)];
            *least = least.min(ray.norm_squared());
        }
        let mut some: Vec<(f32, usize)> =
            rays.iter().step_by((rays.len() / 2000) | 1).map(|ray| (ray.norm(), cell(ray, side))).collect();
        let is_hidden = |&&(range, cell): &&(f32, usize)| {
            let behind = |square: f32| square < ((1.0 - CLEARLY) * range).powi(2);
            around(cell, side).filter(|&other| behind(squares[other])).count() >= 7
        };
        let single = some.iter().filter(is_hidden).count() as f32 <= HIDDEN * some.len() as f32;
        some.sort_by(|a, b| a.0.total_cmp(&b.0));
        let filled = squares.iter().filter(|square| square.is_finite()).count() as f32 / squares.len() as f32;
        let panorama =
            filled > PANORAMA.0 && some.get(some.len() * 9 / 10)?.0 > PANORAMA.1 * some[some.len() / 10].0;
        let free = |cell: usize| {
            let (count, least) = around(cell, side)
                .map(|other| squares[other])
                .filter(|square| square.is_finite())
                .fold((0, f32::INFINITY), |(count, least), square| (count + 1, least.min(square)));
            if count == 9 { (1.0 - CLEARLY) * least.sqrt() } else { 0.0 }
        };
        (single && (panorama || cloud.viewpoint.is_some())).then(|| Self {
            place: (place - extent.centre).cast(),
            side,
            free: (0..squares.len()).map(free).collect(),
        })
    }

    /// Whether the scanner saw well past `point`, by `margin` and more.
    pub fn passed_through(&self, point: Vector3<f32>, margin: f32) -> bool {
        let ray = point - self.place;
        ray.norm() + margin < self.free[cell(&ray, self.side)]
    }
}

fn cell(ray: &Vector3<f32>, side: usize) -> usize {
    let (axis, half) = (ray.iamax(), 0.5 * side as f32);
    let along = |other: usize| ((ray[(axis + other) % 3] / ray[axis] * half + half) as usize).min(side - 1);
    ((2 * axis + usize::from(ray[axis] < 0.0)) * side + along(1)) * side + along(2)
}

/// The cell and those of its eight neighbours that lie on its face.
fn around(cell: usize, side: usize) -> impl Iterator<Item = usize> {
    let (row, column, span) =
        (cell / side % side, cell % side, move |at: usize| at.saturating_sub(1)..side.min(at + 2));
    let face = cell - row * side - column;
    span(row).flat_map(move |row| span(column).map(move |column| face + row * side + column))
}
