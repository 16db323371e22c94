//! Whether a sparse point continues a line or a plane of its neighbours, as points of wires, scan lines and walls do.

use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;
use tiepoint_core::{Context, Result};

use crate::Point;
use crate::index::{Index, Near, Reach};

/// The neighbours that are looked at.
const NEIGHBOURS: usize = 20;
/// The suspects whose lists of neighbours are in memory at one time.
const BATCH: usize = 1 << 16;

/// A line is tried towards each of this many nearest neighbours.
const LINES: usize = 3;
/// A neighbour is on the line if the sine of its angle to it is below this.
const LINE_SINE: f32 = 0.1;
/// A line needs this many neighbours.
const LEAST_ON_LINE: usize = 4;
/// No gap may take more than this share of the line's length. The way from a stray to a dense patch is nearly all gap.
const WIDEST_GAP: f32 = 0.5;

/// A plane is fitted to this many nearest neighbours, and then to all.
const NEAREST_ON_PLANE: usize = 8;
/// Fewer points than this lie on a plane by chance.
const LEAST_ON_PLANE: usize = 6;
/// The point and its neighbours may stray from the plane by this share of the neighbours' narrower spread in it.
const PLANE_THICKNESS: f32 = 0.15;
/// The point may lie this many of those spreads from the neighbours' centre.
const PLANE_REACH: f32 = 8.0;

/// Those of `suspects` that continue no line or plane. They are rising positions among the `points` of `index`.
pub fn unsupported(context: &Context, index: &Index, points: &[Point], suspects: &[u32]) -> Result<Vec<u32>> {
    let mut found = Vec::new();
    for batch in suspects.chunks(BATCH) {
        let queries = context.adopt(batch.iter().map(|&own| points[own as usize]).collect())?;
        let (near, lengths) =
            index.lists(context, &Index::new(context, &queries)?, Reach::Nearest(NEIGHBOURS + 1))?;
        let mut rest = &near[..];
        let lists: Vec<&[Near]> =
            lengths.iter().filter_map(|&length| rest.split_off(..length as usize)).collect();
        let lone = batch.par_iter().zip(lists).filter_map(|(&own, list)| {
            let offsets = distinct_offsets(points, own as usize, list);
            (!is_on_line(&offsets) && !is_on_plane(&offsets)).then_some(own)
        });
        context.install(|| found.par_extend(lone));
    }
    Ok(found)
}

/// From a point to its neighbours, nearest first, without repeated points.
fn distinct_offsets(points: &[Point], own: usize, list: &[Near]) -> Vec<Vector3<f32>> {
    let mut list = list.to_vec();
    list.sort_unstable();
    let mut offsets = Vec::new();
    for offset in list.iter().map(|near| points[near.position()].at - points[own].at) {
        if offset != Vector3::zeros() && !offsets.contains(&offset) {
            offsets.push(offset);
        }
    }
    offsets
}

fn is_on_line(offsets: &[Vector3<f32>]) -> bool {
    offsets.iter().take(LINES).map(Vector3::normalize).any(|direction| {
        let on_line =
            offsets.iter().filter(|offset| offset.cross(&direction).norm() < LINE_SINE * offset.norm());
        let mut along: Vec<f32> = on_line.map(|offset| offset.dot(&direction)).chain([0.0]).collect();
        along.sort_by(f32::total_cmp);
        let length = along[along.len() - 1] - along[0];
        along.len() > LEAST_ON_LINE && along.windows(2).all(|two| two[1] - two[0] < WIDEST_GAP * length)
    })
}

fn is_on_plane(offsets: &[Vector3<f32>]) -> bool {
    let fits = |some: &[Vector3<f32>]| {
        let centre = some.iter().sum::<Vector3<f32>>() / some.len() as f32;
        let scatter: Matrix3<f32> = some.iter().map(|own| (own - centre) * (own - centre).transpose()).sum();
        let axes = (scatter.cast::<f64>() / some.len() as f64).symmetric_eigen();
        let (across, least) = axes.eigenvalues.argmin();
        let narrower = (axes.eigenvalues.sum() - least - axes.eigenvalues.max()) as f32;
        let height = centre.dot(&axes.eigenvectors.column(across).into_owned().cast());
        least as f32 + height * height < PLANE_THICKNESS.powi(2) * narrower
            && centre.norm_squared() < PLANE_REACH.powi(2) * narrower
    };
    offsets.len() >= LEAST_ON_PLANE
        && (fits(&offsets[..offsets.len().min(NEAREST_ON_PLANE)]) || fits(offsets))
}
