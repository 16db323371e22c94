//! The bounds of what all viewing cones share.
//!
//! Each cone is widened to the window that holds its silhouette. A side of that window at the rim of the frame says
//! nothing, as the object may go on beyond it.

use nalgebra::{Vector3, Vector4};
use rayon::prelude::*;
use tiepoint_core::{RefusalKind, Result};
use tiepoint_geometry::Projection;

use super::{Camera, Silhouette};

/// The search starts in a box this many times as wide as the cameras stand.
const FIRST_REACH: f64 = 64.0;
/// Along each axis of the box, which shrinks to the cells that are left.
const CELLS: usize = 48;
const MOST_ROUNDS: usize = 24;
/// Places along a side of a window at which the lens is undone.
const SIDE_STEPS: usize = 8;

/// Planes whose positive sides hold the cone of a silhouette.
fn cone(projection: &Projection, silhouette: &Silhouette) -> Vec<Vector4<f64>> {
    let Some(window) = silhouette.extent() else { return vec![-Vector4::w()] };
    let row = |axis: usize| projection.camera_from_world.row(axis).transpose();
    let side = |axis: usize, end: usize| {
        if window[end][axis] == 0 || window[end][axis] >= projection.size[axis] {
            return None;
        }
        let (sign, [from, to]) =
            (if end == 0 { -1.0 } else { 1.0 }, window.map(|corner| corner[1 - axis] as f64));
        let mut outmost = f64::MIN;
        for step in 0..=SIDE_STEPS {
            let mut place = [from + (to - from) * step as f64 / SIDE_STEPS as f64; 2];
            place[axis] = window[end][axis] as f64 + sign;
            outmost = outmost.max(sign * projection.undistort(place)?[axis]);
        }
        Some(row(2) * outmost - row(axis) * sign)
    };
    [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().filter_map(|(axis, end)| side(axis, end)).collect()
}

/// A box cut into cells.
struct Cells {
    least: Vector3<f64>,
    step: Vector3<f64>,
}

impl Cells {
    fn all() -> impl ParallelIterator<Item = Vector3<f64>> {
        let index = |at: usize| Vector3::new(at % CELLS, at / CELLS % CELLS, at / (CELLS * CELLS)).cast();
        (0..CELLS.pow(3)).into_par_iter().map(index)
    }

    /// The views whose cones miss a cell.
    fn missed<'a>(
        &'a self,
        cones: &'a [Vec<Vector4<f64>>],
        cell: Vector3<f64>,
    ) -> impl Iterator<Item = usize> + 'a {
        let centre = (self.least + self.step.component_mul(&cell.add_scalar(0.5))).push(1.0);
        let outside =
            move |plane: &Vector4<f64>| plane.dot(&centre) + plane.xyz().abs().dot(&self.step) / 2.0 < 0.0;
        (0..cones.len()).filter(move |&view| cones[view].iter().any(outside))
    }
}

pub(super) fn find_bounds(
    cameras: &[Camera],
    projections: &[Projection],
    silhouettes: &[Silhouette],
    tolerance: usize,
) -> Result<[[f64; 3]; 2]> {
    let cones: Vec<_> = projections
        .par_iter()
        .zip(silhouettes)
        .map(|(projection, silhouette)| cone(projection, silhouette))
        .collect();
    let middle =
        projections.iter().map(|view| view.position).sum::<Vector3<f64>>() / projections.len() as f64;
    let reach =
        FIRST_REACH * projections.iter().map(|view| (view.position - middle).norm()).fold(0.0, f64::max);
    let mut cells =
        Cells { least: middle.add_scalar(-reach), step: Vector3::repeat(2.0 * reach / CELLS as f64) };
    for _ in 0..MOST_ROUNDS {
        let left = Cells::all().filter(|&cell| cells.missed(&cones, cell).nth(tolerance).is_none());
        let Some([first, last]) =
            left.map(|cell| [cell; 2]).reduce_with(|a, b| [a[0].inf(&b[0]), a[1].sup(&b[1])])
        else {
            let misses: Vec<_> = Cells::all().map(|cell| cells.missed(&cones, cell).collect()).collect();
            return Err(super::review::blame(cameras, silhouettes, &misses));
        };
        let kept = (last - first).add_scalar(1.0) / CELLS as f64;
        cells = Cells {
            least: cells.least + cells.step.component_mul(&first),
            step: cells.step.component_mul(&kept),
        };
        if kept.min() == 1.0 {
            break;
        }
    }
    let bounds = [cells.least, cells.least + cells.step * CELLS as f64];
    if bounds.iter().all(|corner| (corner - middle).amax() < 0.999 * reach) {
        return Ok(bounds.map(Into::into));
    }
    Err(match silhouettes.iter().position(Silhouette::looks_inverted) {
        Some(view) => RefusalKind::InconsistentInput.error(format!(
            "the viewing cones enclose no object, and the mask of {} looks inverted; the object must be white",
            cameras[view].name
)),
        None => {
            RefusalKind::Degenerate.error("the viewing cones enclose no finite space; add views from other sides, or give --bounds")
        }
})
}
