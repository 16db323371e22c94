//! The first similarity from a model to the map, which up to half of the positions may contradict.

use nalgebra::Vector3;
use tiepoint_geometry::Similarity;
use tiepoint_geometry::rigid::Correspondence;
use tiepoint_geometry::shape::{Spread, median, median_point, mirrored};
use tiepoint_solve::ransac::{self, Estimator, Score};

/// A position fits if it misses by less than this many times the median.
const INLIER_MEDIANS: f64 = 3.0;
const SAMPLES: usize = 100;
/// Points are on one line if they spread across it by less than this share of its length.
const MIN_WIDTH: f64 = 0.01;
/// A mirror image fits clearly better if it misses by this many times less.
const CLEARLY_BETTER: f64 = 5.0;
/// It fits about as well if it misses by no more than this many times as much.
const ABOUT_AS_WELL: f64 = 2.0;
/// Misses below this share of the points' spread tell nothing.
const NEGLIGIBLE: f64 = 0.002;
/// A model is upside down if the z of its upward direction is below this.
const UPSIDE_DOWN: f64 = -0.5;

/// A similarity by the least median of squares (Rousseeuw, 1984), which needs no tolerance.
pub struct Start {
    pub map_from_model: Similarity,
    /// About the median distance by which it misses.
    pub miss: f64,
    /// The root mean square distance from their centre of the model's points that fit, on the map.
    pub radius: f64,
}

impl Start {
    /// `None` unless there are two different points in each frame.
    pub fn fit(pairs: &[Correspondence]) -> Option<Self> {
        let options =
            ransac::Options { min_samples: SAMPLES, max_samples: SAMPLES, ..ransac::Options::default() };
        let estimator = LeastMedian(pairs);
        let sampled = ransac::estimate(&estimator, &options).and_then(|(best, _)| estimator.refit(&best));
        let map_from_model = sampled.or_else(|| fit(pairs))?;
        let radius = Spread::of(estimator.inliers(&map_from_model).map(|[from, _]| from)).radius();
        Some(Self {
            map_from_model,
            miss: estimator.median_miss(&map_from_model),
            radius: radius * map_from_model.scale,
        })
    }

    /// Whether the `pairs` of this fit have their x and y swapped on the map. Points in a level plane fit either way, but
    /// one of the two turns the model's `up` over.
    pub fn is_mirrored(&self, pairs: &[Correspondence], up: &Vector3<f64>) -> bool {
        // A line is its own mirror image.
        let Spread { deviations, .. } = Spread::of(pairs.iter().map(|pair| pair[1]));
        let is_wide =
            |mirror: &Self| deviations.y > f64::max(ABOUT_AS_WELL * mirror.miss, MIN_WIDTH * deviations.x);
        let Some(mirror) = Self::fit(&mirrored(pairs)).filter(is_wide) else { return false };
        let floor = NEGLIGIBLE * mirror.radius;
        let up_in = |start: &Self| (start.map_from_model.pose.rotation * up).z;
        let is_over = up_in(self) < UPSIDE_DOWN && up_in(&mirror) > -UPSIDE_DOWN;
        let is_better = self.miss > CLEARLY_BETTER * mirror.miss.max(floor) && up_in(&mirror) > UPSIDE_DOWN;
        is_better || is_over && mirror.miss < ABOUT_AS_WELL * self.miss.max(floor)
    }
}

/// Whether three of the `points` are not on one line.
pub fn spans_plane(points: impl Iterator<Item = Vector3<f64>> + Clone) -> bool {
    // One point that is far off must not make a line of the others.
    let middle = median_point(points.clone());
    let reach = median(points.clone().map(|point| (point - middle).norm()));
    reach.is_some_and(|reach| Spread::of(points).deviations.y > MIN_WIDTH * reach)
}

fn fit(pairs: &[Correspondence]) -> Option<Similarity> {
    (pairs.len() > 1)
        .then(|| Similarity::fit(pairs, None, false))
        .filter(|own| own.scale.is_normal() && own.scale > 0.0)
}

struct LeastMedian<'a>(&'a [Correspondence]);

impl LeastMedian<'_> {
    /// The median is taken among the pairs beyond a sample, which fits by construction.
    fn median_miss(&self, similarity: &Similarity) -> f64 {
        let mut misses: Vec<f64> = self.0.iter().map(|pair| similarity.residual(pair).norm()).collect();
        let rank = misses.len().div_ceil(2).min(misses.len() - 1);
        *misses.select_nth_unstable_by(rank, f64::total_cmp).1
    }

    fn inliers(&self, similarity: &Similarity) -> impl Iterator<Item = Correspondence> + Clone {
        let (similarity, limit) = (*similarity, INLIER_MEDIANS * self.median_miss(similarity));
        self.0.iter().copied().filter(move |pair| similarity.residual(pair).norm() <= limit)
    }
}

impl Estimator for LeastMedian<'_> {
    type Model = Similarity;

    fn population(&self) -> usize {
        self.0.len()
    }

    fn sample_size(&self) -> usize {
        3
    }

    fn solve(&self, sample: &[usize], models: &mut Vec<Similarity>) {
        models.extend(fit(&Vec::from_iter(sample.iter().map(|&index| self.0[index]))));
    }

    fn score(&self, model: &Similarity) -> Score {
        Score { cost: self.median_miss(model), inliers: self.inliers(model).count() }
    }

    fn refit(&self, model: &Similarity) -> Option<Similarity> {
        fit(&Vec::from_iter(self.inliers(model)))
    }
}
