//! The one RANSAC loop: progressive sampling, truncated scoring and local optimisation.
//!
//! Data should come best first. Early samples are drawn from the front and the pool grows to the whole
//! set (after PROSAC: Chum and Matas, 2005). The best sample of a round, if it beats all earlier ones, is
//! refitted to its inliers while that helps (LO-RANSAC: Chum, Matas and Kittler, 2003). The loop is serial, so its
//! result depends on the seed alone.

use rand::Rng;

/// Refits of one promising sample, at the most.
const LOCAL_STEPS: usize = 6;
/// The least and the most samples of a round. Each round is as long as all before it.
const MIN_ROUND: usize = 16;
const MAX_ROUND: usize = 256;

/// How well a model fits all the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// The sum of truncated residuals; lower is better.
    pub cost: f64,
    /// The data within the threshold.
    pub inliers: usize,
}

/// A kind of model together with its data.
pub trait Estimator {
    /// The model.
    type Model;

    /// The number of data.
    fn population(&self) -> usize;
    /// The size of a minimal sample.
    fn sample_size(&self) -> usize;
    /// Appends the models through a minimal sample; none if it is degenerate.
    fn solve(&self, sample: &[usize], models: &mut Vec<Self::Model>);
    /// Scores a model on all the data.
    fn score(&self, model: &Self::Model) -> Score;
    /// Refits a model to its inliers.
    fn refit(&self, model: &Self::Model) -> Option<Self::Model>;
}

/// When the loop stops.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The wanted probability of having drawn one sample of inliers only.
    pub confidence: f64,
    /// Samples drawn whatever the confidence, since a sample of noisy inliers can still be a poor one.
    pub min_samples: usize,
    /// Samples drawn at the most.
    pub max_samples: usize,
    /// Seeds the sampling.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { confidence: 0.9999, min_samples: 32, max_samples: 20_000, seed: 0 }
    }
}

/// The best model found, or `None` if no sample gave one.
pub fn estimate<E: Estimator>(estimator: &E, options: &Options) -> Option<(E::Model, Score)> {
    let (population, size) = (estimator.population(), estimator.sample_size());
    if population < size {
        return None;
    }
    let mut rng = tiepoint_core::seeded_rng(options.seed);
    let (mut sample, mut models) = (Vec::with_capacity(size), Vec::new());
    let mut best: Option<(E::Model, Score)> = None;
    let (mut best_sample_cost, mut needed, mut drawn) = (f64::INFINITY, options.max_samples, 0);
    while drawn < needed {
        let mut leader = None;
        let end = needed.min(drawn + drawn.clamp(MIN_ROUND, MAX_ROUND));
        for index in drawn..end {
            // Every other sample is uniform, so that a misleading order costs a factor of two at the most.
            let pool = if index % 2 == 0 { population.min(3 * size + index / 4) } else { population };
            draw(&mut rng, pool, size, &mut sample);
            estimator.solve(&sample, &mut models);
            for model in models.drain(..) {
                let score = estimator.score(&model);
                if score.cost < best_sample_cost {
                    (best_sample_cost, leader) = (score.cost, Some((model, score)));
                }
            }
        }
        drawn = end;
        let Some((model, score)) = leader.map(|(model, score)| optimise(estimator, model, score)) else {
            continue;
        };
        if best.as_ref().is_none_or(|(_, old)| score.cost < old.cost) {
            needed = samples_needed(score.inliers as f64 / population as f64, size, options);
            best = Some((model, score));
        }
    }
    best
}

/// Refits `model` while that lowers its cost noticeably.
pub fn optimise<E: Estimator>(estimator: &E, mut model: E::Model, mut score: Score) -> (E::Model, Score) {
    for _ in 0..LOCAL_STEPS {
        let Some(refitted) = estimator.refit(&model) else { break };
        let new = estimator.score(&refitted);
        let settled = new.cost > 0.99 * score.cost && new.inliers * 100 <= score.inliers * 102;
        if new.cost < score.cost {
            (model, score) = (refitted, new);
        } else {
            break;
        }
        if settled {
            break;
        }
    }
    (model, score)
}

fn draw(rng: &mut impl Rng, pool: usize, size: usize, sample: &mut Vec<usize>) {
    sample.clear();
    while sample.len() < size {
        let index = rng.random_range(0..pool);
        if !sample.contains(&index) {
            sample.push(index);
        }
    }
}

/// The samples of `size` to draw if `inlier_share` of the data fit the model sought.
pub fn samples_needed(inlier_share: f64, size: usize, options: &Options) -> usize {
    let clean = inlier_share.powi(size as i32).max(f64::MIN_POSITIVE);
    let needed = (1.0 - options.confidence).ln() / (-clean).ln_1p();
    (needed.ceil() as usize).max(options.min_samples).min(options.max_samples)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Finds the value that most numbers lie within 1 of.
    struct Mode(Vec<f64>);

    impl Estimator for Mode {
        type Model = f64;

        fn population(&self) -> usize {
            self.0.len()
        }
        fn sample_size(&self) -> usize {
            1
        }
        fn solve(&self, sample: &[usize], models: &mut Vec<f64>) {
            models.push(self.0[sample[0]]);
        }
        fn score(&self, model: &f64) -> Score {
            let squares = self.0.iter().map(|value| (value - model).powi(2));
            Score {
                cost: squares.clone().map(|square| square.min(1.0)).sum(),
                inliers: squares.filter(|&square| square < 1.0).count(),
            }
        }
        fn refit(&self, model: &f64) -> Option<f64> {
            let near: Vec<f64> = self.0.iter().copied().filter(|value| (value - model).abs() < 1.0).collect();
            Some(near.iter().sum::<f64>() / near.len() as f64)
        }
    }

    #[test]
    fn finds_a_small_cluster_that_comes_last_and_refits_it() {
        let outliers = (0..200).map(|index| 100.0 + 5.0 * f64::from(index));
        let data = Mode(outliers.chain([6.7, 6.9, 7.1, 7.3]).collect());
        let (model, score) = estimate(&data, &Options::default()).unwrap();
        assert!((model - 7.0).abs() < 1e-12);
        assert_eq!(score.inliers, 4);
    }

    #[test]
    fn too_few_data_give_no_model() {
        assert!(estimate(&Mode(Vec::new()), &Options::default()).is_none());
    }

    #[test]
    fn the_sample_count_follows_the_textbook_formula() {
        let options = Options { confidence: 0.99, ..Options::default() };
        assert_eq!(samples_needed(0.5, 7, &options), 588);
        assert_eq!(samples_needed(1.0, 7, &options), options.min_samples);
        assert_eq!(samples_needed(0.0, 7, &options), options.max_samples);
    }
}
