//! Looks at a sample of the voxels for what may be wrong with a hull, and for the view that is to blame.

use rayon::prelude::*;
use tiepoint_core::{Error, RefusalKind};

use super::grid::Grid;
use super::grid_view::{GridView, UNSEEN};
use super::{Camera, Silhouette};

/// Along each axis.
const SAMPLES: usize = 40;
/// Of the views that remove a voxel, this many more than the tolerance are kept.
const WITNESSES: usize = 16;
/// With fewer, each view removes much by itself.
const ENOUGH_VIEWS: usize = 5;

fn most_frequent(views: usize, named: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = vec![0; views];
    named.for_each(|view| counts[view] += 1);
    counts.into_iter().enumerate().rev().max_by_key(|&(_, count)| count).expect("there are views")
}

/// Why a hull is empty, from the views that remove each of some places.
///
/// An inverted mask removes less of the box than a sound one, but all of what the others agree on. So the places that
/// the fewest views remove decide.
pub(super) fn blame(cameras: &[Camera], silhouettes: &[Silhouette], misses: &[Vec<usize>]) -> Error {
    let fewest = misses.iter().map(Vec::len).min().unwrap_or(0);
    let closest = || misses.iter().filter(|views| views.len() == fewest).flatten().copied();
    let inverted = silhouettes.iter().position(Silhouette::looks_inverted);
    let view = inverted.unwrap_or_else(|| most_frequent(cameras.len(), closest()).0);
    let cause = match (inverted, silhouettes[view].extent()) {
        (Some(_), _) => "its mask looks inverted: the object must be white",
        (_, None) => "its mask is all background",
        _ => {
            "see that its mask is not inverted, that its camera is right, and that any --bounds hold the object"
        }
    };
    RefusalKind::InconsistentInput.error(format!(
        "the hull is empty, and {} removed most of what the other views kept; {cause}",
        cameras[view].name
    ))
}

/// How many masks look inverted, and a message that names the first.
pub(super) fn inverted(cameras: &[Camera], silhouettes: &[Silhouette]) -> Option<(usize, String)> {
    let mut inverted = cameras.iter().zip(silhouettes).filter(|(_, silhouette)| silhouette.looks_inverted());
    let (camera, more) = (inverted.next()?.0, inverted.count());
    let others = if more > 0 { format!(", as do {more} more") } else { String::new() };
    Some((more + 1, format!("the mask of {} looks inverted{others}; the object must be white", camera.name)))
}

/// What the views say of voxels all over the grid.
pub(super) struct Review {
    /// For each, some of the views that remove it.
    pub misses: Vec<Vec<usize>>,
    /// For each that stays, how many views see it, and whether it touches the bounds.
    kept: Vec<(usize, bool)>,
    tolerance: usize,
}

impl Review {
    pub fn new(grid_views: &[GridView], tiles: &[u16], grid: &Grid, tolerance: usize) -> Self {
        let side = SAMPLES.min(grid.resolution);
        let look = |at: usize| {
            let steps = [at % side, at / side % side, at / (side * side)];
            let place = steps.map(|step| (1 + step * (grid.resolution - 1) / (side - 1).max(1)) as f32);
            let pixels = || grid_views.iter().map(|grid_view| grid_view.any_pixel(place));
            let missed =
                pixels().enumerate().filter(|&(view, pixel)| grid_views[view].is_background(tiles, pixel));
            let misses: Vec<_> = missed.map(|(view, _)| view).take(tolerance + WITNESSES).collect();
            let outermost = steps.iter().any(|&step| step == 0 || step == side - 1);
            let kept = (misses.len() <= tolerance)
                .then(|| (pixels().filter(|&pixel| pixel != UNSEEN).count(), outermost));
            (misses, kept)
        };
        let (misses, kept): (_, Vec<_>) = (0..side.pow(3)).into_par_iter().map(look).unzip();
        Self { misses, kept: kept.into_iter().flatten().collect(), tolerance }
    }

    /// Names a view that alone removes more than `ratio` times what is left.
    pub fn suspect(&self, cameras: &[Camera], ratio: f64) -> Option<String> {
        let just_lost = self.misses.iter().filter(|views| views.len() == self.tolerance + 1);
        let ((view, lost), kept) =
            (most_frequent(cameras.len(), just_lost.flatten().copied()), self.kept.len());
        (cameras.len() >= ENOUGH_VIEWS && lost as f64 > ratio * kept.max(1) as f64).then(|| {
            format!(
                "{} removes {}% of what the other views keep; check its mask and its camera, or use --tolerance {}",
                cameras[view].name,
                100 * lost / (lost + kept),
                self.tolerance + 1
            )
        })
    }

    pub fn is_cut(&self) -> bool {
        self.kept.iter().any(|&(_, outermost)| outermost)
    }

    pub fn warnings(&self) -> Vec<String> {
        let (mut warnings, kept) = (Vec::new(), self.kept.len());
        let unseen = self.kept.iter().filter(|(views, _)| *views < self.tolerance + 2).count();
        if 100 * unseen > kept {
            warnings.push(format!(
                "{}% of the hull is there only because too few views see it; give tighter --bounds",
                100 * unseen / kept
            ));
        }
        if self.is_cut() {
            warnings.push("the hull touches the bounds, and is cut flat there".into());
        }
        warnings
    }
}
