//! The motion of the dark texture in wide windows, which shows the ground where no single gap in the cloud does.
//!
//! Under dense cloud that drifts far, only a few per cent of the ground are seen in both images. That is too little
//! around any one correspondence, but thousands of pixels in a wide window.

use nalgebra::Vector2;
use rayon::prelude::*;
use tiepoint_core::Result;

use super::texture::{Directions, Voters, Votes};
use super::view::Level;
use crate::geometry::Field;
use crate::pair::correspondence::Correspondence;

/// A window reaches this many pixels from its centre, and the search this many.
const WINDOW_RADIUS: usize = 255;
const SEARCH_RADIUS: usize = 190;
const MOST_WINDOWS: usize = 4;
/// The background's mean vote is this many times that for the correspondences' motion.
const OUTVOTING: f32 = 2.0;

/// Dark texture that moves otherwise than the correspondences.
pub struct Background<'a> {
    /// Its motion is `offset` from the map of this level.
    level: Level<'a>,
    offset: Vector2<f64>,
    /// Which pixels of each image it consists of.
    pub voters: [Voters; 2],
}

impl<'a> Background<'a> {
    /// The map of `level` follows the correspondences, among which are `edges`.
    ///
    /// Cloud at one height leaves the ground at one offset from that map, whatever the images' geometry. Cloud at
    /// several heights does not, so the ground is also sought at one offset from a `prior` that ignores the correspondences.
    pub fn find(level: &Level<'a>, prior: &'a Field, edges: &[Correspondence]) -> Result<Option<Self>> {
        let levels = [*level, Level { field: prior, ..*level }];
        let polls = Vec::from_par_iter(
            centres(level, edges).par_iter().map(|correspondence| Poll::new(&levels, correspondence)),
        );
        let polls = polls.into_iter().collect::<Result<Vec<_>>>()?;
        let totals = [0, 1].map(|map| {
            polls.iter().fold(Votes::none(SEARCH_RADIUS), |total, poll| total.plus(&poll.votes[map]))
        });
        // Gaps in the cloud all lie on each other at the cloud's motion, and only some do at the ground's.
        let mean_vote = |map: usize, offset: Vector2<i32>| {
            let pairs: usize = polls.iter().map(|poll| poll.in_a.pairs_at(&poll.in_b[map], offset)).sum();
            totals[map].at(offset) / pairs.max(1) as f32
        };
        let peaks = (0..2).filter_map(|map| Some((map, *totals[map].peaks().first()?)));
        let best = peaks.max_by(|one, other| totals[one.0].at(one.1).total_cmp(&totals[other.0].at(other.1)));
        Ok(best
            .filter(|&(map, offset)| mean_vote(map, offset) > OUTVOTING * mean_vote(0, Vector2::zeros()))
            .map(|(map, offset)| Self { level: levels[map], offset: offset.cast(), voters: polls[0].voters }))
    }

    /// From the motion of `correspondence` to that of the background there, in pixels of A's view.
    pub fn offset_from(&self, correspondence: &Correspondence) -> Vector2<f64> {
        self.offset + self.level.offset_to_map(correspondence)
    }
}

/// The first few of `edges` that do not lie in each other's windows.
fn centres(level: &Level, edges: &[Correspondence]) -> Vec<Correspondence> {
    let reach = (WINDOW_RADIUS * level.views[0].scale) as f32;
    let mut centres: Vec<Correspondence> = Vec::new();
    for correspondence in edges {
        if centres.len() < MOST_WINDOWS
            && centres.iter().all(|other| (other.a - correspondence.a).amax() > reach)
        {
            centres.push(*correspondence);
        }
    }
    centres
}

/// The dark texture of one window: in A, and in B as each of two maps lays it on A.
struct Poll {
    voters: [Voters; 2],
    in_a: Directions,
    in_b: [Directions; 2],
    votes: [Votes; 2],
}

impl Poll {
    fn new(levels: &[Level; 2], centre: &Correspondence) -> Result<Self> {
        let warped = |map: usize| levels[map].warped_chip(centre, WINDOW_RADIUS + 1);
        let (in_a, in_b) = (levels[0].chip(0, centre, WINDOW_RADIUS + 1)?, [warped(0)?, warped(1)?]);
        let voters = [&in_a, &in_b[0]].map(|chip| chip.dark_side(WINDOW_RADIUS));
        let (in_a, in_b) =
            (in_a.fainter_directions(voters[0]), in_b.map(|chip| chip.fainter_directions(voters[1])));
        let votes = in_a.votes_by_fft(&in_b, SEARCH_RADIUS);
        Ok(Self { voters, in_a, in_b, votes })
    }
}
