//! Which pairs to try first: those whose few keypoints already give a good pose.

use std::cmp::Reverse;

use rayon::prelude::*;
use tiepoint_core::{Context, Result};

use crate::hypotheses::Matches;
use crate::sketch::Sketch;

/// Of each scan.
pub const KEYPOINTS: usize = 384;

/// All pairs, each with its later scan first, from the most promising.
pub fn ranked(context: &Context, sketches: &[Sketch]) -> Result<Vec<[usize; 2]>> {
    let pairs: Vec<[usize; 2]> =
        (0..sketches.len()).flat_map(|own| (0..own).map(move |other| [own, other])).collect();
    let rate = |&[own, other]: &[usize; 2]| {
        // Keypoints seldom fall on the same spot twice, so they are sought among all features.
        let matches = Matches::new(
            context,
            [&sketches[own].salient, &sketches[other].features],
            sketches[own].voxel,
            KEYPOINTS,
        )?;
        Ok((Reverse(matches.promise(context)?.to_bits()), [own, other]))
    };
    let mut rated: Vec<_> = pairs.par_iter().map(rate).collect::<Result<_>>()?;
    rated.sort_unstable();
    Ok(rated.into_iter().map(|(_, pair)| pair).collect())
}
