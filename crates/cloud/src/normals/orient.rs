//! Normals that agree with their neighbours, where no viewpoint says which side was seen.
//!
//! A side is passed along the spanning tree of the least doubtful steps (Hoppe and others, 1992). That is serial,
//! so it runs on a thinned copy, and each point then takes the side of the nearest point of the copy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use nalgebra::{Isometry3, Vector3};
use rayon::prelude::*;
use tiepoint_core::{Buffer, Result};

use super::{Normal, fit};
use crate::curve::{Curve, Lattice};
use crate::index::{Index, Reach};
use crate::{NeighbourIndex, Point, thin};

/// The copy has at most this many points.
const POINTS: usize = 60_000;
const NEIGHBOURS: usize = 12;
/// A surface is level if its mean normal rises or falls by this much.
const LEVEL: f32 = 0.3;
/// In that mean, a place of this roughness counts half as much as a plane.
const SMOOTH: f32 = 0.01;

pub fn agree(indexed: &NeighbourIndex, normals: Buffer<Normal>) -> Result<Buffer<Normal>> {
    let (context, lattice) =
        (indexed.context, Lattice::for_points(indexed.index.len(), 1.5 * indexed.extent.radius));
    let curve = Curve::new(context, &indexed.points, lattice.askew())?;
    let level = curve.voxel_counts(context)?.partition_point(|&count| count > POINTS);
    let points = thin::means(context, &curve, level)?;
    let (copy, points) = (Index::new(context, &points)?, points.into_vec()?);
    let mut sides = fit(context, &copy, Reach::Nearest(NEIGHBOURS), Vector3::zeros())?.into_vec()?;

    let (near, lengths) = copy.lists(context, &copy, Reach::Nearest(NEIGHBOURS))?;
    let (mut links, mut near) = (vec![Vec::new(); points.len()], near.iter());
    for (own, length) in lengths.into_iter().enumerate() {
        for other in
            near.by_ref().take(length as usize).map(|near| near.position()).filter(|&other| other != own)
        {
            links[own].push(other);
            links[other].push(own);
        }
    }
    let mut seen = vec![false; points.len()];
    for start in 0..points.len() {
        let surface = spread_from(start, &points, &links, &mut sides, &mut seen);
        // Smooth parts decide, so that the ground is not outvoted by the foliage above it.
        let weight = |own: usize| (sides[own].roughness + SMOOTH).recip();
        let total: f32 = surface.iter().map(|&own| weight(own)).sum();
        let up: f32 = surface.iter().map(|&own| weight(own) * sides[own].direction.z).sum();
        let out: f32 = surface.iter().map(|&own| sides[own].direction.dot(&points[own].at)).sum();
        let sign = 1f32.copysign(if up.abs() > LEVEL * total { up } else { out });
        surface.iter().for_each(|&own| sides[own].direction *= sign);
    }

    let nearest = copy.nearest(context, &indexed.index, &[Isometry3::identity().into()], f32::INFINITY)?;
    let mut normals = normals.into_vec()?;
    normals.par_iter_mut().zip(nearest).with_min_len(1 << 14).for_each(|(normal, nearest)| {
        normal.direction *= sides
            .get(nearest as usize)
            .map_or(1.0, |side| 1f32.copysign(side.direction.dot(&normal.direction)));
    });
    context.adopt(normals)
}

/// Flips the unseen points that `start` is linked to, by Prim's method, and returns them.
fn spread_from(
    start: usize,
    points: &[Point],
    links: &[Vec<usize>],
    sides: &mut [Normal],
    seen: &mut [bool],
) -> Vec<usize> {
    let (mut surface, mut steps) = (Vec::new(), BinaryHeap::from([Reverse((0, start, false))]));
    while let Some(Reverse((_, own, flipped))) = steps.pop() {
        if std::mem::replace(&mut seen[own], true) {
            continue;
        }
        surface.push(own);
        sides[own].direction *= if flipped { -1.0 } else { 1.0 };
        for &other in links[own].iter().filter(|&&other| !seen[other]) {
            // On a circle through both, the normal is mirrored in the plane between them (Xie and others, 2003).
            // That also holds across a thin wall, though such a step is trusted less.
            let along = (points[other].at - points[own].at).try_normalize(0.0).unwrap_or_default();
            let rise = sides[own].direction.dot(&along);
            let likeness = (sides[own].direction - along * (2.0 * rise)).dot(&sides[other].direction);
            let doubt = 1.0 - likeness.abs() + rise * rise + sides[other].roughness;
            steps.push(Reverse((doubt.max(0.0).to_bits(), other, likeness < 0.0)));
        }
    }
    surface
}
