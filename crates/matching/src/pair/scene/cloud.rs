//! Drifting cloud and its shadows, found by the ground's texture beside their edges.
//!
//! A cloud's edge has more contrast than the ground, so it captures every patch that touches it: cumulus on a fifth
//! of a scene may hold all of its links. But the faint texture on the dark side of that edge is the ground's, and
//! so is the texture inside a shadow. If it moves otherwise than the link, the link is not on the ground. Offsets
//! are counted from each link's own motion, so relief and deformation do not enter.

use nalgebra::Vector2;
use rayon::prelude::*;
use tiepoint_core::{Error, Result, quantile};
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Band, Header, Image, SampleType, Source};

use super::texture::{Directions, Voters, Votes};
use super::view::Level;
use crate::correlation::PATCH_RADIUS;
use crate::pair::link::Link;

/// The texture within this many pixels of a link votes,
const SURROUNDINGS: usize = 16;
/// first for offsets up to this many pixels,
const NEAR: usize = 1;
/// and then, from every other row and column, up to this many.
const FAR: usize = 48;
/// The texture plainly moves with the links if their motion has this mean vote.
const PLAINLY: f32 = 0.3;
/// Below this mean vote nothing confirms their motion, and the search is repeated on pixels that are
/// `REDUCTION` times as large.
const UNCONFIRMED: f32 = 0.15;
const REDUCTION: usize = 4;
/// An offset counts if its excess of votes is this many standard deviations of all offsets' excess,
const SIGNIFICANT: f32 = 7.0;
/// and this share of the most votes for any offset.
const SUBSTANTIAL: f32 = 0.4;
/// Two layers of cloud and their shadows have this many offsets from the ground.
const MOST_OFFSETS: usize = 4;
/// Offsets within this many pixels of each other are one peak.
const PEAK_RADIUS: i32 = 2;
/// The votes around one link count if their sum is this many times the root of their number.
const CONVINCING: f32 = 2.0;
/// So many links must each be contradicted by their own surroundings.
const LEAST_WITNESSES: usize = 12;
/// A link is compared with this many of them.
const NEAREST_WITNESSES: usize = 6;
/// At most this share of a clear patch is as bright as cloud.
const CLEAR: f32 = 0.01;

pub struct Cloud {
    /// From a link on cloud or shadow to the ground's motion there, in pixels of A at the level of the search.
    offsets: Vec<Vector2<f64>>,
    /// The ground's texture in each image. Where there is only shadow or haze, it may have any value.
    ground: [Voters; 2],
    /// Links on cloud or shadow, and each again with the ground's motion.
    pub witnesses: Vec<[Link; 2]>,
}

/// A link at a strong edge, and the votes of the dark side.
struct Poll {
    link: Link,
    voters: [Voters; 2],
    votes: Votes,
}

impl Cloud {
    /// `edges` are the links with the most contrast around them.
    pub fn find(level: &Level, edges: &[Link]) -> Result<Option<Self>> {
        let near = total(&poll(level, edges, NEAR, 1)?, NEAR);
        let mean = near.centre() / near.voters.max(1) as f32;
        if mean > PLAINLY && near.offsets().all(|offset| near.excess(offset) < SUBSTANTIAL * near.centre()) {
            return Ok(None);
        }
        match Self::search(level, edges, 1)? {
            None if mean < UNCONFIRMED => Self::search(level, edges, REDUCTION),
            found => Ok(found),
        }
    }

    fn search(level: &Level, edges: &[Link], reduction: usize) -> Result<Option<Self>> {
        let level = &Level { views: level.views.map(|view| view.reduced(reduction)), ..*level };
        let polls = poll(level, edges, FAR, 2)?;
        let offsets = peaks(&total(&polls, FAR));
        let (mut witnesses, mut voters, mut opaque) = (Vec::new(), Vec::new(), Vec::new());
        for Poll { link, voters: own, votes } in &polls {
            let best = offsets.iter().max_by(|one, other| votes.at(**one).total_cmp(&votes.at(**other)));
            let least = votes.centre().max(convincing(votes) / 2.0);
            let Some(offset) = best.filter(|&&offset| votes.at(offset) > least).map(|offset| offset.cast())
            else {
                continue;
            };
            witnesses.push([*link, level.moved(link, offset)]);
            voters.push(*own);
            let bright = Surroundings::of(level, link, SURROUNDINGS, own.map(Voters::brighter))?;
            let on_ground = bright.votes(offset)?;
            if on_ground.centre() < bright.votes(Vector2::zeros())?.centre().max(convincing(&on_ground)) {
                opaque.push(*own);
            }
        }
        if witnesses.len() < LEAST_WITNESSES {
            return Ok(None);
        }
        let median = |of: &[[Voters; 2]], value: &dyn Fn(&[Voters; 2]) -> f32| {
            quantile(of.iter().map(|voters| value(voters).into()), 0.5).unwrap_or(0.0) as f32
        };
        let is_opaque = 2 * opaque.len() > witnesses.len();
        let ground = [0, 1].map(|side| {
            let brightest =
                if is_opaque { median(&opaque, &|own| own[side].values[1]) } else { f32::INFINITY };
            Voters {
                values: [f32::NEG_INFINITY, brightest],
                steepest: median(&voters, &|own| own[side].steepest),
            }
        });
        let offsets = offsets.iter().map(|offset| offset.cast() * reduction as f64).collect();
        Ok(Some(Self { offsets, ground, witnesses }))
    }

    /// Those of `links` that move as their faint texture does, and not as the cloud nearby. If they were found
    /// without a mask, their patches must also be clear.
    pub fn on_ground(&self, level: &Level, links: &[Link], were_masked: bool) -> Result<Vec<Link>> {
        let is_clear = |link| {
            Ok::<_, Error>(level.chip(0, link, PATCH_RADIUS)?.share_above(self.ground[0].values[1]) <= CLEAR)
        };
        let judge = |link| {
            if self.drifts_like(level, link) || !(were_masked || is_clear(link)?) {
                return Ok(None);
            }
            let around = Surroundings::of(level, link, PATCH_RADIUS, self.ground)?;
            let own = around.votes(Vector2::zeros())?;
            let mut holds = own.centre() > convincing(&own);
            for &offset in &self.offsets {
                holds = holds && around.votes(offset)?.centre() < own.centre();
            }
            Ok(holds.then_some(*link))
        };
        let judged: Vec<Result<Option<Link>>> = links.par_iter().map(judge).collect();
        judged.into_iter().filter_map(Result::transpose).collect()
    }

    /// Whether `link` is nearer to the motion of several witnesses around it than the ground is.
    fn drifts_like(&self, level: &Level, link: &Link) -> bool {
        let miss = |link: &Link| link.b.cast() - level.field.in_pixels(link.a.cast());
        let mut witnesses: Vec<&[Link; 2]> = self.witnesses.iter().collect();
        witnesses.sort_by_cached_key(|[drifting, _]| (drifting.a - link.a).norm_squared().to_bits());
        let is_like = |[drifting, still]: &&[Link; 2]| {
            (miss(link) - miss(drifting)).norm() < f64::from((still.b - drifting.b).norm()) / 2.0
        };
        witnesses.into_iter().take(NEAREST_WITNESSES).filter(is_like).count() > 1
    }

    /// The mask of the cloud in one of the `bands`, unless the ground shows through.
    pub fn mask<'a>(&self, bands: [Band<'a>; 2], side: usize) -> Option<CloudMask<'a>> {
        let brightest = self.ground[side].values[1];
        brightest.is_finite().then_some(CloudMask { band: bands[side], brightest })
    }
}

fn convincing(votes: &Votes) -> f32 {
    CONVINCING * (votes.voters.max(PATCH_RADIUS) as f32).sqrt()
}

fn poll(level: &Level, links: &[Link], radius: usize, stride: usize) -> Result<Vec<Poll>> {
    let around = |&link: &Link| {
        let chips =
            [level.chip(0, &link, SURROUNDINGS + 1)?, level.chip(1, &link, SURROUNDINGS + radius + 1)?];
        let voters = chips.each_ref().map(|chip| chip.dark_side(SURROUNDINGS));
        let [a, b] = [0, 1].map(|side| chips[side].directions(voters[side]));
        Ok(Poll { link, voters, votes: a.votes(&b, stride) })
    };
    // The first error in the links' order, so that the message does not depend on timing.
    links.par_iter().map(around).collect::<Vec<_>>().into_iter().collect()
}

fn total(polls: &[Poll], radius: usize) -> Votes {
    polls.iter().fold(Votes::none(radius), |total, poll| total.plus(&poll.votes))
}

/// The offsets that the texture votes for, the strongest first.
fn peaks(votes: &Votes) -> Vec<Vector2<i32>> {
    /// The median magnitude of a normal variable, in standard deviations.
    const MEDIAN_MAGNITUDE: f32 = 0.6745;
    let differences = votes.offsets().map(|offset| f64::from(votes.at(offset) - votes.at(-offset)).abs());
    let deviation = quantile(differences, 0.5).unwrap_or(0.0) as f32 / MEDIAN_MAGNITUDE;
    let most = votes.sums.iter().copied().fold(0.0, f32::max);
    let least = (SIGNIFICANT * deviation).max(SUBSTANTIAL * most);
    let mut strong: Vec<Vector2<i32>> =
        votes.offsets().filter(|&offset| votes.excess(offset) > least).collect();
    strong.sort_by(|one, other| votes.excess(*other).total_cmp(&votes.excess(*one)));
    let mut peaks: Vec<Vector2<i32>> = Vec::new();
    for offset in strong {
        if peaks.len() < MOST_OFFSETS && peaks.iter().all(|peak| (peak - offset).abs().max() > PEAK_RADIUS) {
            peaks.push(offset);
        }
    }
    peaks
}

/// The texture around a link in A, to be compared with B at a few offsets.
struct Surroundings<'a> {
    level: &'a Level<'a>,
    link: &'a Link,
    radius: usize,
    in_a: Directions,
    voters_in_b: Voters,
}

impl<'a> Surroundings<'a> {
    fn of(level: &'a Level<'a>, link: &'a Link, radius: usize, voters: [Voters; 2]) -> Result<Self> {
        let in_a = level.chip(0, link, radius + 1)?.directions(voters[0]);
        Ok(Self { level, link, radius, in_a, voters_in_b: voters[1] })
    }

    fn votes(&self, offset: Vector2<f64>) -> Result<Votes> {
        let in_b = self.level.chip(1, &self.level.moved(self.link, offset), self.radius + 1)?;
        Ok(self.in_a.votes(&in_b.directions(self.voters_in_b), 1))
    }
}

/// 1 on and beside the pixels of a band that are as bright as cloud, and where the band has no data or is masked.
pub struct CloudMask<'a> {
    band: Band<'a>,
    brightest: f32,
}

impl Source for CloudMask<'_> {
    fn header(&self) -> Header {
        Header::new(self.band.size(1), 1, SampleType::U8)
    }

    fn read(&self, window: Rect) -> Result<Image> {
        let extent = window.grown(1, self.band.size(1));
        let (values, [width, height]) = (self.band.values(extent, 1)?, extent.size());
        let beside = |at: usize, length: usize| at.saturating_sub(1)..(at + 2).min(length);
        let is_masked = |x: usize, y: usize| {
            let mut around = beside(y, height).flat_map(|row| &values[row * width..][beside(x, width)]);
            values[y * width + x].is_nan() || around.any(|&value| value > self.brightest)
        };
        let span =
            |axis: usize| window.start[axis] - extent.start[axis]..window.end[axis] - extent.start[axis];
        let flags = span(1).flat_map(|y| span(0).map(move |x| u8::from(is_masked(x, y))));
        Image::new(window.size()[0], window.size()[1], 1, flags.collect())
    }
}
