//! Notices where a result lies over itself. No scheme prevents that among long, thin triangles.

use nalgebra::Vector3;
use rayon::prelude::*;

use super::{Scheme, SubdivideOptions};
use crate::Mesh;
use crate::areas::area_normal;

/// About this many families are looked at, however many there are.
const SAMPLED: usize = 1 << 14;

/// How many of the input's triangles are seen to have a fold among their `growth` children in `fine`.
pub fn folded(fine: &Mesh, growth: usize, options: &SubdivideOptions) -> usize {
    let family = if options.scheme == Scheme::Sqrt3 { 3 } else { 4 };
    let normal = |triangle: usize| {
        let [a, b, c] =
            fine.triangles[triangle].map(|vertex| Vector3::from(fine.vertices.at(vertex as usize)));
        let across = area_normal([a, b, c]);
        // What is left of no area is rounding.
        if across.norm() > 1e-3 * (b - a).norm_squared().max((c - a).norm_squared()) {
            across.normalize()
        } else {
            Vector3::zeros()
        }
    };
    // The last of a family touches all the others.
    let is_folded = |first: usize| {
        let last = normal(first + family - 1);
        (first..first + family - 1).any(|other| normal(other).dot(&last) < -0.9)
    };
    let (families, mut parents) = (fine.triangles.len() / family, Vec::new());
    if growth > 1 {
        // The stride shares no factor with a family's size, so every place in a parent is met.
        let firsts =
            (0..families).into_par_iter().step_by(families / SAMPLED / 6 * 6 + 1).map(|index| index * family);
        parents = firsts
            .with_min_len(1 << 10)
            .filter(|&first| is_folded(first))
            .map(|first| first / growth)
            .collect();
    }
    parents.dedup();
    parents.len()
}
