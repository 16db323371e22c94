//! Which views each view is matched with, and where its surfaces are sought.
//!
//! The first choice rests on the model's points, or on the cameras alone if it has none. The second rests on what the
//! coarse depth maps show, so it is as good without points as with them.

mod coverage;
mod neighbours;
#[cfg(test)]
mod tests;

use nalgebra::Vector3;

use serde::{Deserialize, Serialize};
use tiepoint_core::{RefusalKind, Result};
use tiepoint_scene::SparseModel;

pub use self::coverage::Coverage;
use self::neighbours::Neighbours;
use crate::View;
use crate::transfer::Transfer;
use crate::view::views_of;

/// The most sources that a view is matched with.
pub(crate) const MAX_SOURCES: usize = 8;
/// The most that its depths are checked against.
pub(crate) const MAX_FUSION_SOURCES: usize = 16;
/// A photo agrees with the others if they confirm this share of one of its views.
const MIN_CONFIRMED_SHARE: f64 = 0.02;

/// One view with its neighbours. It holds all that a worker needs besides pictures and maps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// The reference, and then the sources. With no sources, every function gives an empty result of the right size.
    pub views: Vec<View>,
    /// For each of those, about how many of its pixels lie across one of the reference.
    pub scales: Vec<f64>,
    /// Surfaces are sought between these inverse depths, and followed beyond them.
    pub inverse_depths: [f64; 2],
    /// Some of the model's points that the reference has observed.
    pub ties: Vec<Vector3<f64>>,
}

impl Task {
    /// From a `level` of the reference to the coarse level of each source.
    pub(crate) fn to_coarse_levels(&self, level: usize) -> impl Iterator<Item = Transfer> {
        self.views[1..]
            .iter()
            .map(move |source| Transfer::new((&self.views[0], level), (source, source.coarse_level())))
    }
}

/// The views of a block, each with its neighbours.
pub struct Plan {
    views: Vec<View>,
    neighbours: Vec<Neighbours>,
    ties: Vec<Vec<Vector3<f64>>>,
}

impl Plan {
    /// No view has more than `max_side` pixels on a side. The model's cameras must have the sizes of the photos as stored.
    ///
    /// It refuses cameras with no baseline.
    pub fn new(model: &SparseModel, max_side: usize) -> Result<Self> {
        let mut views = views_of(model, max_side);
        sort_by_place(&mut views);
        views.iter_mut().enumerate().for_each(|(index, view)| view.index = index);
        let ties = coverage::ties(model, &views);
        let neighbours = neighbours::choose(&views, &Coverage::expected(model, &views, &ties));
        if neighbours.iter().all(|own| own.sources.is_empty()) {
            return Err(RefusalKind::Degenerate.error(
                "no two cameras look at the same thing from different places, so there is no baseline to measure \
                 depth by; take overlapping photos with a step between them",
            ));
        }
        Ok(Self { views, neighbours, ties })
    }

    /// In an order in which neighbours are close, so that a small cache serves. It never changes.
    pub fn views(&self) -> &[View] {
        &self.views
    }

    /// With at most 8 sources.
    pub fn task(&self, view: usize) -> Task {
        self.task_with(view, MAX_SOURCES)
    }

    /// With at most 16 sources.
    pub fn fusion_task(&self, view: usize) -> Task {
        self.task_with(view, MAX_FUSION_SOURCES)
    }

    fn task_with(&self, view: usize, most: usize) -> Task {
        let Neighbours { sources, inverse_depths } = &self.neighbours[view];
        let all = [(view, 1.0)].into_iter().chain(sources.iter().copied().take(most));
        let (views, scales) = all.map(|(view, scale)| (self.views[view], scale)).unzip();
        Task { views, scales, inverse_depths: *inverse_depths, ties: self.ties[view].clone() }
    }

    /// Chooses the neighbours anew, from the `coverage` of each view, or refuses cameras that do not fit the photos.
    ///
    /// It gives the photos that agree with no other. Their views have no sources from then on, and are no sources.
    pub fn revise(&mut self, coverage: &[Coverage]) -> Result<Vec<usize>> {
        let verdicts: Vec<bool> = coverage.iter().filter_map(|own| own.misses_ties).collect();
        if 2 * verdicts.iter().filter(|&&misses| misses).count() > verdicts.len() {
            return Err(RefusalKind::InconsistentInput.error(
        "the depths in the photos miss the model's own points, so the photos have been cropped or undistorted, or \
         its cameras changed; use the photos that it was made from, or make it again with sfm",
    ));
        }
        let photos = self.views.iter().map(|view| view.photo + 1).max().unwrap_or(0);
        let mut agrees = vec![false; photos];
        for (view, coverage) in self.views.iter().zip(coverage) {
            agrees[view.photo] |= coverage.share >= MIN_CONFIRMED_SHARE;
        }
        let mut was_tried = vec![false; photos];
        self.views
            .iter()
            .zip(&self.neighbours)
            .for_each(|(view, own)| was_tried[view.photo] |= !own.sources.is_empty());
        let [agreeing, tried] = [&agrees, &was_tried].map(|flags| flags.iter().filter(|&&flag| flag).count());
        let kept = |(view, own): (&View, &Coverage)| {
            if agrees[view.photo] { own.clone() } else { Coverage::default() }
        };
        self.neighbours =
            neighbours::choose(&self.views, &self.views.iter().zip(coverage).map(kept).collect::<Vec<_>>());
        // If most cameras are wrong, the others agree by chance.
        if 2 * agreeing <= tried || self.neighbours.iter().all(|own| own.sources.is_empty()) {
            return Err(RefusalKind::InconsistentInput.error(format!(
                "the cameras fit {agreeing} of the {photos} photos: the others are blank, lack a baseline, \
                 or belong to other cameras; check the model, or make it again with sfm"
            )));
        }
        Ok((0..photos).filter(|&photo| !agrees[photo]).collect())
    }
}

/// As the leaves of a k-d tree of their centres.
fn sort_by_place(views: &mut [View]) {
    let centres = views.iter().map(|view| (view.centre(), view.centre()));
    let Some((low, high)): Option<(Vector3<f64>, _)> = centres.reduce(|a, b| (a.0.inf(&b.0), a.1.sup(&b.1)))
    else {
        return;
    };
    let axis = (high - low).imax();
    views.sort_by(|a, b| a.centre()[axis].total_cmp(&b.centre()[axis]).then(a.photo.cmp(&b.photo)));
    if views.len() > MAX_SOURCES {
        let (first, second) = views.split_at_mut(views.len() / 2);
        sort_by_place(first);
        sort_by_place(second);
    }
}
