//! How much of its masks a hull explains. The hull of sound masks and cameras fills every one of them.

use rayon::prelude::*;
use tiepoint_mesh::Mesh;

use super::{Camera, Projection, Silhouette};

const MOST_VIEWS: usize = 64;
/// Along each side of a silhouette's window.
const MOST_CELLS: usize = 40;
/// So many vertices for each cell leave none empty by chance.
const VERTICES_PER_CELL: usize = 24;
const ENOUGH: f64 = 0.85;

/// The share of a silhouette's cells on which one of `points` falls.
fn share(camera: &Camera, silhouette: &Silhouette, points: &[[f64; 3]]) -> Option<f64> {
    let (projection, [start, end]) = (Projection::new(camera, silhouette.size()).ok()?, silhouette.extent()?);
    let side = (points.len() / VERTICES_PER_CELL).isqrt().max(1);
    let step = [0, 1].map(|axis| (end[axis] - start[axis]) as f64 / side as f64);
    let mut hit = vec![false; side * side];
    for pixel in points.iter().filter_map(|&point| projection.pixel(point)) {
        let [x, y] = [0, 1]
            .map(|axis| (((pixel[axis] + 0.5 - start[axis] as f64) / step[axis]) as usize).min(side - 1));
        hit[y * side + x] = true;
    }
    let middle = |axis: usize, cell: usize| start[axis] + ((cell as f64 + 0.5) * step[axis]) as usize;
    let object = || {
        (0..side * side).filter(|cell| silhouette.contains(middle(0, cell % side), middle(1, cell / side)))
    };
    Some(object().filter(|&cell| hit[cell]).count() as f64 / object().count() as f64)
        .filter(|share| share.is_finite())
}

/// Masks that show much that the hull lacks.
pub(super) struct Shortfall {
    /// Names one of them.
    pub message: String,
    /// Whether they are at least half of all. Clutter in a few masks does no harm, as the others carve it away.
    pub is_widespread: bool,
}

/// `Some` if more than `tolerance` views show much that the hull lacks.
pub(super) fn shortfall(
    cameras: &[Camera],
    silhouettes: &[Silhouette],
    mesh: &Mesh,
    tolerance: usize,
) -> Option<Shortfall> {
    let (count, wanted) = (mesh.vertices.len(), MOST_CELLS * MOST_CELLS * VERTICES_PER_CELL);
    // Steps of the golden ratio do not fall in with the rows of voxels.
    let scattered = |step: usize| {
        if count <= wanted {
            step
        } else {
            ((step as f64 * 0.618_033_988_75).fract() * count as f64) as usize
        }
    };
    let points: Vec<_> = (0..count.min(wanted)).map(|step| mesh.vertices.at(scattered(step))).collect();
    let views = cameras.par_iter().zip(silhouettes).step_by(cameras.len().div_ceil(MOST_VIEWS));
    let mut shares: Vec<_> =
        views.filter_map(|(camera, mask)| Some((share(camera, mask, &points)?, &camera.name))).collect();
    shares.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (share, name) = shares.get(tolerance).filter(|(share, _)| *share < ENOUGH)?;
    let message = format!(
        "the hull fills only {:.0}% of the mask of {name}, so the views disagree: a mask lacks a part or holds clutter, is \
         scaled or flipped, or the cameras are wrong",
        100.0 * share
    );
    let short = shares.iter().filter(|(share, _)| *share < ENOUGH).count();
    Some(Shortfall { message, is_widespread: 2 * short >= shares.len() && short > 1 })
}
