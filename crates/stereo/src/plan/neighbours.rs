//! Chooses each view's sources, one after the other, for the points that those before serve least.

use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_core::quantile;

use super::coverage::Sample;
use super::{Coverage, MAX_FUSION_SOURCES};
use crate::View;

/// So many views with the nearest cameras are candidates, and as many with the nearest points.
const CANDIDATES: usize = 64;
/// Two rays measure no depth below this angle, in degrees. They serve best from the second angle to the third, and
/// not at all from the fourth on.
const MIN_ANGLE: f64 = 0.7;
const GOOD_ANGLE: f64 = 10.0;
const WIDE_ANGLE: f64 = 20.0;
const MAX_ANGLE: f64 = 75.0;
/// A source whose pixels are up to this many times as wide serves fully. One with finer pixels does up to its square.
const MAX_FULL_SCALE: f64 = 1.4;
/// A point that a source serves fully keeps this share of its claim on the next.
const REMAINING_CLAIM: f64 = 0.6;
/// A source must serve this share as well as the best one.
const MIN_MERIT: f64 = 0.03;
/// The range of depths reaches by this factor beyond all but this share of the points, to either side.
const DEPTH_MARGIN: f64 = 1.4;
const OUTERMOST_POINTS: f64 = 0.01;

#[derive(Default)]
pub(super) struct Neighbours {
    /// The best come first. Each has its [scale](super::Task::scales).
    pub sources: Vec<(usize, f64)>,
    pub inverse_depths: [f64; 2],
}

/// For each of the `views`. One that is known to see nothing has no sources, and is none.
pub(super) fn choose(views: &[View], coverage: &[Coverage]) -> Vec<Neighbours> {
    let mean = |samples: &[Sample]| {
        samples.iter().map(|sample| sample.position).sum::<Vector3<f64>>() / samples.len() as f64
    };
    let places: [Vec<_>; 2] =
        [views.iter().map(View::centre).collect(), coverage.iter().map(|own| mean(&own.samples)).collect()];
    let of_view = |view: &View| {
        let is_eligible =
            |other: &usize| views[*other].photo != view.photo && !coverage[*other].samples.is_empty();
        let nearest = |places: &Vec<Vector3<f64>>| {
            let distance = |other: usize| ((places[other] - places[view.index]).norm_squared(), other);
            let mut others: Vec<_> = (0..views.len()).filter(is_eligible).map(distance).collect();
            if others.len() > CANDIDATES {
                others.select_nth_unstable_by(CANDIDATES, |a, b| a.0.total_cmp(&b.0));
            }
            others.into_iter().take(CANDIDATES).map(|(_, other)| other)
        };
        let mut candidates: Vec<usize> = places.iter().flat_map(nearest).collect();
        candidates.sort_unstable();
        candidates.dedup();
        choose_among(view, &coverage[view.index].samples, candidates.iter().map(|&other| &views[other]))
    };
    views.par_iter().map(of_view).collect()
}

fn choose_among<'a>(
    view: &View,
    samples: &[Sample],
    candidates: impl Iterator<Item = &'a View>,
) -> Neighbours {
    let mut candidates: Vec<_> = candidates.map(|source| (source, merits(view, source, samples))).collect();
    let total = |merits: &[f64]| merits.iter().sum::<f64>();
    let best = candidates.iter().map(|(_, merits)| total(merits)).fold(0.0, f64::max);
    candidates.retain(|(_, merits)| total(merits) > MIN_MERIT * best);
    let (mut claims, mut sources) = (vec![1.0; samples.len()], Vec::new());
    while sources.len() < MAX_FUSION_SOURCES {
        let gains =
            candidates.iter().map(|(_, merits)| merits.iter().zip(&claims).map(|(a, b)| a * b).sum::<f64>());
        let Some((place, _)) = gains.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        let (source, merits) = candidates.remove(place);
        claims.iter_mut().zip(merits).for_each(|(claim, merit)| *claim *= REMAINING_CLAIM.powf(merit));
        let scale =
            |sample: &Sample| Some(view.footprint(&sample.position)? / source.footprint(&sample.position)?);
        sources.push((source.index, quantile(samples.iter().filter_map(scale), 0.5).unwrap_or(1.0)));
    }
    let depths =
        samples.iter().map(|sample| view.camera_from_world.transform_point(&sample.position.into()).z);
    let [far, near] = [1.0 - OUTERMOST_POINTS, OUTERMOST_POINTS]
        .map(|share| quantile(depths.clone(), share).unwrap_or(1.0));
    Neighbours { sources, inverse_depths: [1.0 / (far * DEPTH_MARGIN), DEPTH_MARGIN / near] }
}

/// How well the `source` serves to measure each of the `samples` of a `view`, from 0 to 1.
fn merits(view: &View, source: &View, samples: &[Sample]) -> Vec<f64> {
    let centres = [view.centre(), source.centre()];
    let merit = |Sample { position, normal }: &Sample| {
        let coarseness = source.footprint(position)? / view.footprint(position)?;
        let [own, other] = centres.map(|centre| centre - position);
        let angle = own.angle(&other).to_degrees();
        let rising = (angle - MIN_ANGLE) / (GOOD_ANGLE - MIN_ANGLE);
        let falling = ((MAX_ANGLE - angle) / (MAX_ANGLE - WIDE_ANGLE)).max(0.0).powi(2);
        let by_scale = (MAX_FULL_SCALE / coarseness).powi(2).min(coarseness * MAX_FULL_SCALE.powi(2));
        (normal.dot(&other) > 0.0).then(|| rising.min(falling).clamp(0.0, 1.0) * by_scale.min(1.0))
    };
    samples.iter().map(|sample| merit(sample).unwrap_or(0.0)).collect()
}
