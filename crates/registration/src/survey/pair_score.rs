//! Which pairs to try first: those whose few keypoints already give a good pose.

use std::cmp::Reverse;

use tiepoint_core::Result;

use super::sites::{Site, Sites};
use crate::hypotheses::Matches;

/// Of each scan.
pub const KEYPOINTS: usize = 384;

/// The `pairs`, from the most promising.
pub fn ranked(sites: &Sites, pairs: &[[usize; 2]]) -> Result<Vec<[usize; 2]>> {
    let rate = |Site { context, coarse_scans, .. }: &Site, &[own, other]: &[usize; 2]| {
        // Keypoints seldom fall on the same spot twice, so they are sought among all features.
        let matches = Matches::new(
            context,
            [&coarse_scans[own].salient, &coarse_scans[other].features],
            coarse_scans[own].voxel,
            KEYPOINTS,
        )?;
        Ok((Reverse(matches.pair_score(context)?.to_bits()), [own, other]))
    };
    let mut rated = sites.each("promise", pairs, usize::MAX, rate)?;
    rated.sort_unstable();
    Ok(rated.into_iter().map(|(_, pair)| pair).collect())
}
