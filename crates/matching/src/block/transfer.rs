//! Whether a third photo agrees with a pair's tie points.
//!
//! A facade that is matched one window too far along has the right rotation, and may even have the right epipolar
//! lines. But a third photo that sees it ties the two ends of each such tie point to two different features. The test
//! compares the indices of features alone, so it needs no camera.

use tiepoint_scene::{Evidence, SampledTie};

/// A pair is refuted if third photos reject at least this many of its sampled tie points, and this share of those that
/// they see. In right pairs they reject about one in twenty, where one corner has two features.
const MIN_REJECTED: usize = 4;
const MAX_REJECTED_SHARE: f64 = 0.4;
const DECISIVE_WEIGHT: i32 = 2;
const UNTIED: u32 = u32::MAX;

/// For each feature of a photo, its partner in the third photo.
pub struct Partners(Vec<u32>);

impl Partners {
    /// From a pair's `inliers`, in which the photo is on that `side` and has so many `features`.
    pub fn new(inliers: &[[u32; 2]], side: usize, features: usize) -> Self {
        let mut partners = vec![UNTIED; features];
        for tie in inliers.iter().filter(|tie| (tie[side] as usize) < features) {
            partners[tie[side] as usize] = tie[1 - side];
        }
        Self(partners)
    }

    fn of(&self, feature: u32) -> Option<u32> {
        self.0.get(feature as usize).copied().filter(|&partner| partner != UNTIED)
    }
}

/// What one third photo says, with a bit for each sampled tie point.
#[derive(Clone, Copy, Default)]
pub struct Votes {
    same_feature: u32,
    different_features: u32,
    /// Whether both of its pairs are more trusted than the one that it judges. A disagreement may be any pair's fault,
    /// so it otherwise takes two third photos to reject a tie point.
    is_decisive: bool,
}

const _: () = assert!(Evidence::SAMPLE_SIZE <= u32::BITS as usize);

impl Votes {
    pub fn new(sample: &[SampledTie], [of_a, of_b]: [&Partners; 2], is_decisive: bool) -> Self {
        let mut votes = Self { is_decisive, ..Self::default() };
        for (bit, tie) in sample.iter().take(Evidence::SAMPLE_SIZE).enumerate() {
            match of_a.of(tie.features[0]).zip(of_b.of(tie.features[1])) {
                Some((first, second)) if first == second => votes.same_feature |= 1 << bit,
                Some(_) => votes.different_features |= 1 << bit,
                None => {}
            }
        }
        votes
    }
}

/// How many sampled tie points the majority of third photos confirms, and how many it rejects.
pub struct Tally {
    pub confirmed: usize,
    pub rejected: usize,
}

impl Tally {
    pub fn of(votes: impl Iterator<Item = Votes>) -> Self {
        let mut balances = [0_i32; Evidence::SAMPLE_SIZE];
        for Votes { same_feature, different_features, is_decisive } in votes {
            let weight = if is_decisive { DECISIVE_WEIGHT } else { 1 };
            for (bit, balance) in balances.iter_mut().enumerate() {
                *balance +=
                    weight * (((same_feature >> bit) & 1) as i32 - ((different_features >> bit) & 1) as i32);
            }
        }
        Self {
            confirmed: balances.iter().filter(|&&balance| balance > 0).count(),
            rejected: balances.iter().filter(|&&balance| balance <= -DECISIVE_WEIGHT).count(),
        }
    }

    pub fn refutes(&self) -> bool {
        self.rejected >= MIN_REJECTED
            && self.rejected as f64 >= MAX_REJECTED_SHARE * (self.confirmed + self.rejected) as f64
    }

    /// Whether half of a sample of that size is confirmed, so that the pair cannot be mostly wrong.
    pub fn confirms(&self, sample_size: usize) -> bool {
        2 * self.confirmed >= sample_size
    }
}
