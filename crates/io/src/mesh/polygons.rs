//! Cuts a polygon of n corners into n − 2 triangles that keep its winding and all of its sides.

use earcut::{Earcut, Refiner};
use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_mesh::areas::area_normal;

/// A triangle with less than this share of its polygon's mean area is taken for corners in a line.
const SLIVER: f64 = 1e-5;
/// Flipping edges takes quadratic time at worst, so a larger polygon keeps its thin triangles.
const MOST_REFINED: usize = 2048;

/// A face of more than three corners, stored as a fan.
#[derive(Clone, Copy)]
pub struct Polygon {
    /// Its first triangle.
    pub first: usize,
    pub corners: usize,
}

/// Better triangles for a polygon than its fan, as numbers of its corners.
pub struct Cut {
    polygon: Polygon,
    triangles: Vec<[u32; 3]>,
}

impl Polygon {
    /// What a list of fans has at one of its corners.
    fn at<T: Copy>(self, fans: &[[T; 3]], corner: usize) -> T {
        fans[self.first + corner.saturating_sub(2)][corner.min(2)]
    }
}

impl Cut {
    /// Replaces the polygon's fan in a list of what lies at the triangles' corners, unless that is empty.
    pub fn apply<T: Copy>(&self, list: &mut [[T; 3]]) {
        if !list.is_empty() {
            let ring: Vec<_> =
                (0..self.polygon.corners).map(|corner| self.polygon.at(list, corner)).collect();
            for (stored, triangle) in list[self.polygon.first..].iter_mut().zip(&self.triangles) {
                *stored = triangle.map(|corner| ring[corner as usize]);
            }
        }
    }
}

/// The cuts of those polygons whose fans fold over or have slivers.
pub fn cuts(polygons: &[Polygon], fans: &[[u32; 3]], positions: &[[f64; 3]]) -> Vec<Cut> {
    let cut = |&polygon: &Polygon| {
        let fan = &fans[polygon.first..][..polygon.corners - 2];
        let normals =
            fan.iter().map(|triangle| area_normal(triangle.map(|vertex| positions[vertex as usize])));
        let normal: Vector3<f64> = normals.clone().sum();
        let least = SLIVER * normal.norm_squared() / fan.len() as f64;
        if !least.is_normal() || normals.clone().all(|own| own.dot(&normal) > least) {
            return None;
        }
        let ring = (0..polygon.corners).map(|corner| positions[polygon.at(fans, corner) as usize].into());
        Some(Cut { polygon, triangles: triangulate(&flattened(ring.collect(), normal)) })
    };
    polygons.par_iter().with_min_len(1 << 10).filter_map(cut).collect()
}

/// The ring as seen along the axis that is nearest to `normal`, from the side where it runs anticlockwise.
fn flattened(ring: Vec<Vector3<f64>>, normal: Vector3<f64>) -> Vec<[f64; 2]> {
    let axis = normal.iamax();
    let steps = if normal[axis] > 0.0 { [1, 2] } else { [2, 1] };
    ring.iter().map(|corner| steps.map(|step| (corner - ring[0])[(axis + step) % 3])).collect()
}

/// Ear clipping leaves out corners that repeat or lie in a line, and parts of a ring that crosses itself. So only
/// its diagonals are taken, and the ring is split along them until nothing but triangles is left.
fn triangulate(ring: &[[f64; 2]]) -> Vec<[u32; 3]> {
    let mut ears = Vec::<u32>::new();
    Earcut::new().earcut(ring.iter().copied(), &[], &mut ears);
    let sides = ears.as_chunks().0.iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]);
    let mut diagonals: Vec<_> = sides.map(|(a, b)| (a.min(b), a.max(b))).collect();
    diagonals.sort_unstable();

    let (mut triangles, mut spans) = (Vec::new(), vec![(0, ring.len() as u32 - 1)]);
    while let Some((first, last)) = spans.pop() {
        if last - first > 1 {
            let shorter = diagonals[..diagonals.partition_point(|&other| other < (first, last))].last();
            let apex = shorter.filter(|&&(from, _)| from == first).map_or(first + 1, |&(_, to)| to);
            triangles.push([first, apex, last]);
            spans.extend([(apex, last), (first, apex)]);
        }
    }
    if ring.len() <= MOST_REFINED {
        Refiner::new().refine(triangles.as_flattened_mut(), ring);
    }
    triangles
}
