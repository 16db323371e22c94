//! Drifting cloud and its shadows, found by the ground's texture beside their edges.
//!
//! A cloud's edge has more contrast than the ground, so it captures every patch that touches it: cumulus on a fifth
//! of a scene may hold all of its correspondences. But the faint texture on the dark side of that edge is the ground's, and
//! so is the texture inside a shadow. If it moves otherwise than the correspondence, the correspondence is not on the ground. Offsets
//! are counted from each correspondence's own motion, so relief and deformation do not enter.

use nalgebra::Vector2;
use rayon::prelude::*;
use tiepoint_core::{Error, Result, quantile};
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Band, Header, Image, SampleType, Source};

use super::background::Background;
use super::texture::{Chip, Directions, SUBSTANTIAL, Voters, Votes};
use super::view::Level;
use crate::correlation::PATCH_RADIUS;
use crate::geometry::median;
use crate::pair::correspondence::Correspondence;

/// The texture within this many pixels of a correspondence votes,
const SURROUNDINGS: usize = 16;
/// first for offsets up to this many pixels,
const NEAR: usize = 1;
/// and then, from every other row and column, up to this many.
const FAR: usize = 48;
/// The texture plainly moves with the correspondences if their motion has this mean vote,
const PLAINLY: f32 = 0.3;
/// and its fainter half if it has this.
const FAINTLY: f32 = 0.2;
/// The edges of shadows alone do not give this much.
const CERTAINLY: f32 = 0.7;
/// The votes around one correspondence count if their sum is this many times the root of their number.
const CONVINCING: f32 = 2.0;
/// So many correspondences must each be contradicted by their own surroundings.
const LEAST_WITNESSES: usize = 12;
/// A correspondence is compared with this many of them.
const NEAREST_WITNESSES: usize = 6;
/// At most this share of a clear patch is as bright as cloud.
const CLEAR: f32 = 0.01;

pub struct Cloud {
    /// From a correspondence on cloud or shadow to the ground's motion there, in pixels of A at the level of the search.
    offsets: Vec<Vector2<f64>>,
    /// The ground's texture in each image. Where there is only shadow or haze, it may have any value.
    ground: [Voters; 2],
    /// Correspondences on cloud or shadow, and each again with the ground's motion.
    pub witnesses: Vec<[Correspondence; 2]>,
}

/// A correspondence at a strong edge, and the votes of the dark side.
struct Poll {
    correspondence: Correspondence,
    voters: [Voters; 2],
    votes: Votes,
}

/// A correspondence beside texture that moves by `offset` more than it does.
struct Witness {
    correspondence: Correspondence,
    offset: Vector2<f64>,
    voters: [Voters; 2],
}

impl Cloud {
    /// `edges` are the correspondences with the most contrast around them. `otherwise` is asked if the texture right
    /// beside them neither reveals cloud nor rules it out.
    pub fn find(
        level: &Level,
        edges: &[Correspondence],
        otherwise: impl FnOnce() -> Result<Option<Self>>,
    ) -> Result<Option<Self>> {
        let near = total(&poll(level, edges, NEAR, 1, Chip::directions)?, NEAR);
        let is_centred = near.offsets().all(|offset| near.excess(offset) < SUBSTANTIAL * near.centre());
        let agreement = if is_centred { near.centre_mean() } else { 0.0 };
        if agreement > CERTAINLY {
            return Ok(None);
        }
        if agreement <= PLAINLY
            && let Some(cloud) = Self::beside(level, edges)?
        {
            return Ok(Some(cloud));
        }
        // The fainter half of the texture has no edges of shadows, which drift with their cloud.
        let fainter = total(&poll(level, edges, 0, 1, Chip::fainter_directions)?, 0);
        if fainter.centre_mean() > FAINTLY { Ok(None) } else { otherwise() }
    }

    fn beside(level: &Level, edges: &[Correspondence]) -> Result<Option<Self>> {
        let polls = poll(level, edges, FAR, 2, Chip::directions)?;
        let offsets = total(&polls, FAR).peaks();
        let witness = |&Poll { correspondence, voters, ref votes }: &Poll| {
            let &best = offsets.iter().max_by(|one, other| votes.at(**one).total_cmp(&votes.at(**other)))?;
            let least = votes.centre().max(convincing(votes) / 2.0);
            (votes.at(best) > least).then(|| Witness { correspondence, offset: best.cast(), voters })
        };
        let witnesses = Vec::from_iter(polls.iter().filter_map(witness));
        Self::of(level, &witnesses, offsets.iter().map(|offset| offset.cast()).collect())
    }

    /// The cloud that those of `edges` lie on which do not move with the `background`.
    pub fn before(level: &Level, edges: &[Correspondence], background: &Background) -> Result<Option<Self>> {
        let voters = background.voters;
        let all = edges.iter().map(|&correspondence| Witness {
            correspondence,
            offset: background.offset_from(&correspondence),
            voters,
        });
        let witnesses = Vec::from_iter(all.filter(|witness| witness.offset.norm() > NEAR as f64));
        Self::of(level, &witnesses, vec![median(witnesses.iter().map(|witness| witness.offset))])
    }

    /// None if the `witnesses` are too few.
    fn of(level: &Level, witnesses: &[Witness], offsets: Vec<Vector2<f64>>) -> Result<Option<Self>> {
        if witnesses.len() < LEAST_WITNESSES {
            return Ok(None);
        }
        let mut opaque = Vec::new();
        for Witness { correspondence, offset, voters } in witnesses {
            let bright = Surroundings::of(level, correspondence, SURROUNDINGS, voters.map(Voters::brighter))?;
            let on_ground = bright.votes(*offset)?;
            if on_ground.centre() < bright.votes(Vector2::zeros())?.centre().max(convincing(&on_ground)) {
                opaque.push(*voters);
            }
        }
        let middle =
            |values: Vec<f32>| quantile(values.into_iter().map(f64::from), 0.5).unwrap_or(0.0) as f32;
        let ground = [0, 1].map(|side| {
            let brightest = if 2 * opaque.len() > witnesses.len() {
                middle(opaque.iter().map(|voters| voters[side].values[1]).collect())
            } else {
                f32::INFINITY
            };
            let steepest = middle(witnesses.iter().map(|witness| witness.voters[side].steepest).collect());
            Voters { values: [f32::NEG_INFINITY, brightest], steepest }
        });
        let both = |Witness { correspondence, offset, .. }: &Witness| {
            [*correspondence, level.moved(correspondence, *offset)]
        };
        Ok(Some(Self { offsets, ground, witnesses: witnesses.iter().map(both).collect() }))
    }

    /// Those of `correspondences` that move as their faint texture does, and not as the cloud nearby. If they were found
    /// without a mask, their patches must also be clear.
    pub fn on_ground(
        &self,
        level: &Level,
        correspondences: &[Correspondence],
        were_masked: bool,
    ) -> Result<Vec<Correspondence>> {
        let is_clear = |correspondence| {
            Ok::<_, Error>(
                level.chip(0, correspondence, PATCH_RADIUS)?.share_above(self.ground[0].values[1]) <= CLEAR,
            )
        };
        let judge = |correspondence| {
            if self.drifts_like(level, correspondence) || !(were_masked || is_clear(correspondence)?) {
                return Ok(None);
            }
            let around = Surroundings::of(level, correspondence, PATCH_RADIUS, self.ground)?;
            let own = around.votes(Vector2::zeros())?;
            let mut holds = own.centre() > convincing(&own);
            for &offset in &self.offsets {
                holds = holds && around.votes(offset)?.centre() < own.centre();
            }
            Ok(holds.then_some(*correspondence))
        };
        let judged: Vec<Result<Option<Correspondence>>> = correspondences.par_iter().map(judge).collect();
        judged.into_iter().filter_map(Result::transpose).collect()
    }

    /// Whether `correspondence` is nearer to the motion of several witnesses around it than the ground is.
    fn drifts_like(&self, level: &Level, correspondence: &Correspondence) -> bool {
        let miss = |correspondence: &Correspondence| {
            correspondence.b.cast() - level.field.in_pixels(correspondence.a.cast())
        };
        let mut witnesses: Vec<&[Correspondence; 2]> = self.witnesses.iter().collect();
        witnesses
            .sort_by_cached_key(|[drifting, _]| (drifting.a - correspondence.a).norm_squared().to_bits());
        let is_like = |[drifting, still]: &&[Correspondence; 2]| {
            (miss(correspondence) - miss(drifting)).norm() < f64::from((still.b - drifting.b).norm()) / 2.0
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

fn poll(
    level: &Level,
    correspondences: &[Correspondence],
    radius: usize,
    stride: usize,
    directions: fn(&Chip, Voters) -> Directions,
) -> Result<Vec<Poll>> {
    let around = |&correspondence: &Correspondence| {
        let chips = [
            level.chip(0, &correspondence, SURROUNDINGS + 1)?,
            level.chip(1, &correspondence, SURROUNDINGS + radius + 1)?,
        ];
        let voters = chips.each_ref().map(|chip| chip.dark_side(SURROUNDINGS));
        let [a, b] = [0, 1].map(|side| directions(&chips[side], voters[side]));
        Ok(Poll { correspondence, voters, votes: a.votes(&b, stride) })
    };
    // The first error in the correspondences' order, so that the message does not depend on timing.
    correspondences.par_iter().map(around).collect::<Vec<_>>().into_iter().collect()
}

fn total(polls: &[Poll], radius: usize) -> Votes {
    polls.iter().fold(Votes::none(radius), |total, poll| total.plus(&poll.votes))
}

/// The texture around a correspondence in A, to be compared with B at a few offsets.
struct Surroundings<'a> {
    level: &'a Level<'a>,
    correspondence: &'a Correspondence,
    radius: usize,
    in_a: Directions,
    voters_in_b: Voters,
}

impl<'a> Surroundings<'a> {
    fn of(
        level: &'a Level<'a>,
        correspondence: &'a Correspondence,
        radius: usize,
        voters: [Voters; 2],
    ) -> Result<Self> {
        let in_a = level.chip(0, correspondence, radius + 1)?.directions(voters[0]);
        Ok(Self { level, correspondence, radius, in_a, voters_in_b: voters[1] })
    }

    fn votes(&self, offset: Vector2<f64>) -> Result<Votes> {
        let in_b = self.level.chip(1, &self.level.moved(self.correspondence, offset), self.radius + 1)?;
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
