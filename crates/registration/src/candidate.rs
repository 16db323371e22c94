//! A settled pose with its evidence: what is wrong with it, and how it compares with another.

use crate::contact::{Contact, Slack};
use crate::rigid::Pose;
use crate::sketch::Sketch;

/// Of one scan or the other.
const LEAST_OVERLAP: f64 = 0.15;
const LEAST_MATCHES: usize = 30;
/// In samples of both scans: what the weakest motion must meet.
const LEAST_RESISTANCE: f64 = 16.0;
/// As shares of the common samples: the most that may be loose, float, and cross.
const MOST_LOOSE: f64 = 0.5;
const MOST_FLOATING: f64 = 0.18;
const MOST_CROSSING: f64 = 0.18;
/// A floor agrees at many poses, so contradictions are also held against the resistance to the weakest motion:
/// this many floating samples, or this many in the air, outweigh one that resists.
const FLOATING_TO_ONE: f64 = 5.0;
const SEEN_THROUGH_TO_ONE: f64 = 1.0;
/// This many samples in the air may be people and noise.
const PASSERS_BY: usize = 25;
/// A pose that rests on its own matches may have this share of its common samples in the air, past those.
const MOST_SEEN_THROUGH: f64 = 0.04;
/// One pose is contradicted far more than another at this many times as often.
const FAR_MORE: f64 = 3.0;
/// Any two rooms have walls that fit. This many samples of detail must agree, if a scan has more than the second.
const DETAIL: (usize, usize) = (15, 50);
/// Another pose repeats the best with this share of its surface and its detail, and is plainer below the second.
const REPEATS: f64 = 0.6;
const PLAINER: f64 = 0.25;
/// A pose with this share of the best one's merit compares with it.
const RIVAL: f64 = 0.4;
/// A pose with this margin is not a near miss.
const FIRM: f64 = 150.0;

/// What is wrong with a pose, from the worst to the least bad.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    LittleOverlap,
    Cutting,
    SeenThrough,
    FewMatches,
    Bare,
    Free,
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub pose: Pose,
    pub contact: Contact,
    pub slack: Slack,
    /// The matches that fit it; `None` if it comes from elsewhere.
    pub support: Option<usize>,
    pub flaw: Option<Flaw>,
}

impl Candidate {
    pub fn new(
        sketches: [&Sketch; 2],
        pose: Pose,
        contact: Contact,
        support: Option<usize>,
        levelled: bool,
    ) -> Self {
        let (mut slack, overlaps) = (contact.grip.slack(levelled), contact.overlaps(sketches));
        if levelled {
            // Being level can fix a motion, but excuses no contradiction.
            slack.resistance =
                slack.resistance.min(contact.grip.slack(false).resistance + 2.0 * LEAST_RESISTANCE);
        }
        let details = sketches.map(|sketch| sketch.is_detail.iter().filter(|&&is_detail| is_detail).count());
        let over = |count: usize, share: f64| count as f64 > share * contact.common() as f64;
        let own = Self { pose, contact, slack, support, flaw: None };
        // Much that agrees, and nothing in either scanner's way, is proof enough without matches.
        let seen_clean = sketches.iter().all(|sketch| sketch.scan.sight.is_some())
            && own.is_clean()
            && own.margin() > FIRM;
        let flaws = [
            (Flaw::LittleOverlap, overlaps[0].max(overlaps[1]) < LEAST_OVERLAP),
            (
                Flaw::Cutting,
                over(contact.loose, MOST_LOOSE)
                    || over(contact.floating, MOST_FLOATING)
                    || over(contact.crossing, MOST_CROSSING)
                    || own.is_outweighed(contact.floating, FLOATING_TO_ONE),
            ),
            (Flaw::SeenThrough, own.is_seen_through()),
            (Flaw::FewMatches, support.is_some_and(|support| support < LEAST_MATCHES) && !seen_clean),
            (Flaw::Free, !own.is_held()),
            (
                Flaw::Bare,
                support.is_some() && contact.detail < DETAIL.0 && details[0].max(details[1]) > DETAIL.1,
            ),
        ];
        Self { flaw: flaws.into_iter().find_map(|(flaw, found)| found.then_some(flaw)), ..own }
    }

    fn is_outweighed(&self, count: usize, to_one: f64) -> bool {
        count as f64 > to_one * self.slack.resistance.max(LEAST_RESISTANCE)
    }

    /// Whether too much of a scan lies in the air, whatever else is wrong.
    pub fn is_seen_through(&self) -> bool {
        let count = self.contact.seen_through.saturating_sub(PASSERS_BY);
        // A pose that was given, or that follows from others, is trusted through more change.
        let unvouched =
            self.support.is_some() && count as f64 > MOST_SEEN_THROUGH * self.contact.common() as f64;
        unvouched || self.is_outweighed(count, SEEN_THROUGH_TO_ONE)
    }

    /// Whether the surfaces fix every motion.
    pub fn is_held(&self) -> bool {
        self.slack.resistance >= LEAST_RESISTANCE
    }

    /// Whether nothing lies in the air but what noise explains.
    pub fn is_clean(&self) -> bool {
        self.contact.seen_through <= PASSERS_BY
    }

    /// Whether `other` is contradicted far more often, for its overlap.
    pub fn outshines(&self, other: &Self) -> bool {
        let size = other.contact.common() as f64 / self.contact.common() as f64;
        let worse = |count: fn(&Contact) -> usize, noise: f64| {
            count(&other.contact) as f64 > FAR_MORE * size * count(&self.contact) as f64 + noise
        };
        let airier = self.contact.seen_through > other.contact.seen_through + PASSERS_BY;
        worse(|own| own.seen_through, PASSERS_BY as f64)
            || !airier && worse(|own| own.floating, 3.0 * PASSERS_BY as f64)
    }

    /// Whether it is nearly as likely as `best`. Twins have few matches, and are rivals all the same.
    pub fn rivals(&self, best: &Self) -> bool {
        let share =
            |count: fn(&Contact) -> usize| count(&self.contact) as f64 / count(&best.contact).max(1) as f64;
        // If even the best has something in the air, the air does not decide: the true pose may be yet another.
        let repeats = !best.is_clean()
            && self.is_held()
            && share(Contact::common).min(share(|own| own.detail)) > REPEATS;
        let compares = self.compares_with(best) || self.support > best.support.map(|support| 2 * support);
        let plainer = best.contact.detail > DETAIL.0 && share(|own| own.detail) < PLAINER;
        repeats
            || self.flaw.is_none_or(|flaw| flaw >= Flaw::FewMatches)
                && compares
                && !plainer
                && !best.outshines(self)
    }

    /// Whether it fits about as much as `best` does. Matches alone would favour scanners that stand on each other.
    pub fn compares_with(&self, best: &Self) -> bool {
        let by_surface =
            self.margin() > RIVAL * best.margin() && 2 * self.contact.common() > best.contact.common();
        by_surface || self.merit() > RIVAL * best.merit()
    }

    /// The resistance that the contradictions leave.
    fn margin(&self) -> f64 {
        let against = self.contact.floating as f64 / FLOATING_TO_ONE
            + self.contact.seen_through as f64 / SEEN_THROUGH_TO_ONE;
        self.slack.resistance.powi(2) / (self.slack.resistance + 2.0 * against).max(1.0)
    }

    /// Grows with the overlap, in proportion.
    pub fn merit(&self) -> f64 {
        (self.support.unwrap_or(0).max(LEAST_MATCHES) as f64 * self.margin()).sqrt()
    }

    /// Whether it is so firm that no pose beside it can be better.
    pub fn is_firm(&self) -> bool {
        self.flaw.is_none() && self.margin() > FIRM
    }
}
