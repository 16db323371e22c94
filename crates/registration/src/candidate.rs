//! A settled pose and the evidence for it, against chance and against another pose.
//!
//! Evidence is counted in distinctive samples:
//!
//! `evidence = distinctive + RESISTANCE_WEIGHT · resistance − MISS_WEIGHT · misses − FREE_SPACE_WEIGHT · seen_through`
//!
//! The weights are rounded from a logistic regression between right poses and the most convincing wrong ones, on real scans
//! of rooms, facades, streets and small objects.

use crate::coarse_scan::CoarseScan;
use crate::constraints::WeakestMotion;
use crate::contact::Contact;
use crate::distinctive::PLANE_WEIGHT;
use crate::rigid::Pose;

/// A sample that resists the weakest motion adds this much, for up to so many samples.
const RESISTANCE_WEIGHT: f64 = 0.75;
const MAX_COUNTED_RESISTANCE: f64 = 200.0;
/// What a sample costs that misses the other's surface, and one in the other scanner's free space.
const MISS_WEIGHT: f64 = 0.75;
const FREE_SPACE_WEIGHT: f64 = 1.5;
/// The best of a search's wrong poses stays below this evidence, if one of the scans has at least so many samples.
const CHANCE: f64 = 140.0;
const USUAL_SAMPLES: f64 = 2500.0;
/// Fewer contradictions show without a scanner's position, so each that is unknown adds this much to that level.
const CHANCE_WITHOUT_SCANNER: f64 = 60.0;
/// A pose that is given, or that follows from others, is one try and not the best of many. It needs this share.
const GIVEN_SHARE: f64 = 0.5;
/// Any two corners fit. More must agree than their three planes and three edges, in both scans.
const CORNER: f64 = 14.0 * PLANE_WEIGHT as f64;
/// The weakest motion must meet this many samples of both scans.
const MIN_RESISTANCE: f64 = 8.0;
/// With less of both scans in contact, it says nothing that they can slide.
const MIN_SLIDING_OVERLAP: f64 = 0.15;
/// This many contradicting samples may be people and noise.
const PASSERS_BY: usize = 25;
/// A scene has not changed much if its samples in free space cost no more than this share of the support.
const UNCHANGED: f64 = 0.15;
/// One pose is contradicted far more than another at this many times as often.
const FAR_MORE: f64 = 3.0;
/// Scanners that see things from different sides miss each other's edges, by up to about this share of the support.
const USUAL_MISSES: f64 = 0.4;
/// No wrong pose nearby reaches this many times the level of chance.
const FIRM: f64 = 3.0;

/// What is wrong with a pose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// Much of a scan lies in the other's free space.
    SeenThrough,
    /// The surfaces miss each other.
    Cutting,
    /// They can slide.
    Free,
    /// Only a few large planes agree.
    Bare,
    /// Too little agrees to rule out chance.
    Weak,
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub pose: Pose,
    pub contact: Contact,
    pub weakest_motion: WeakestMotion,
    /// The evidence that chance can give to the best pose of a search between these scans.
    pub chance: f64,
    pub flaw: Option<Flaw>,
}

/// Where a pose comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// It is one of many that were tried.
    Search,
    /// A user, a file or other scans gave its start.
    Given,
}

impl Candidate {
    pub fn new(
        coarse_scans: [&CoarseScan; 2],
        pose: Pose,
        contact: Contact,
        source: Source,
        levelled: bool,
    ) -> Self {
        let mut weakest_motion = contact.constraints.weakest_motion(levelled);
        if levelled {
            // Being level can fix a motion, but excuses no contradiction.
            weakest_motion.resistance = weakest_motion
                .resistance
                .min(contact.constraints.weakest_motion(false).resistance + 4.0 * MIN_RESISTANCE);
        }
        let blind = coarse_scans.iter().filter(|coarse_scan| coarse_scan.scan.visibility.is_none()).count();
        let size = (coarse_scans[0].samples.len().max(coarse_scans[1].samples.len()) as f64 / USUAL_SAMPLES)
            .min(1.0)
            .sqrt();
        // At a wider tolerance, as many more samples agree by chance.
        let leeway = f64::from(contact.looseness() * contact.excess_gap());
        let chance = size * leeway * (CHANCE + CHANCE_WITHOUT_SCANNER * blind as f64);
        let own = Self { pose, contact, weakest_motion, chance, flaw: None };
        let is_weak = own.evidence() < chance * if source == Source::Given { GIVEN_SHARE } else { 1.0 };
        let beyond_noise = |count: usize| count.saturating_sub(PASSERS_BY) as f64;
        let can_slide = weakest_motion.resistance < MIN_RESISTANCE;
        let flaws = [
            (Flaw::SeenThrough, is_weak && beyond_noise(contact.seen_through) > 0.25 * own.support()),
            (Flaw::Cutting, is_weak && beyond_noise(contact.misses) > own.support()),
            (
                Flaw::Free,
                can_slide && contact.overlaps(coarse_scans).iter().any(|&share| share > MIN_SLIDING_OVERLAP),
            ),
            (Flaw::Weak, is_weak || can_slide || !contact.is_concentrated()),
            (Flaw::Bare, source == Source::Search && contact.distinctive < size * CORNER),
        ];
        Self { flaw: flaws.into_iter().find_map(|(flaw, found)| found.then_some(flaw)), ..own }
    }

    /// What speaks for it.
    pub fn support(&self) -> f64 {
        self.contact.distinctive
            + RESISTANCE_WEIGHT * self.weakest_motion.resistance.min(MAX_COUNTED_RESISTANCE)
    }

    /// What is left of that after the contradictions.
    pub fn evidence(&self) -> f64 {
        // Scans that are a little bent fit loosely where they agree, and miss each other over whole walls.
        let misses = self.contact.misses as f64 / f64::from(self.contact.looseness()).powi(2);
        self.support() - MISS_WEIGHT * misses - FREE_SPACE_WEIGHT * self.contact.seen_through as f64
    }

    /// The evidence as a multiple of what chance gives, which compares poses at different tolerances.
    pub fn significance(&self) -> f64 {
        self.evidence() / self.chance
    }

    /// The evidence, as a weight that is positive.
    pub fn merit(&self) -> f64 {
        self.evidence().max(1.0)
    }

    /// Whether it may be the true pose, even if it cannot prove that.
    pub fn is_plausible(&self) -> bool {
        self.evidence() > GIVEN_SHARE * self.chance
    }

    pub fn is_seen_through(&self) -> bool {
        self.flaw == Some(Flaw::SeenThrough)
    }

    /// Whether nothing lies in free space but what noise and small changes explain.
    pub fn is_clean(&self) -> bool {
        FREE_SPACE_WEIGHT * self.contact.seen_through.saturating_sub(PASSERS_BY) as f64
            <= UNCHANGED * self.support()
    }

    /// Whether nothing lies in free space but what noise explains.
    pub fn is_spotless(&self) -> bool {
        self.contact.seen_through <= PASSERS_BY
    }

    /// Whether it is so firm that no pose beside it can be better.
    pub fn is_firm(&self) -> bool {
        self.flaw.is_none() && self.evidence() > (FIRM * self.chance).max(0.5 * self.support())
    }

    /// Whether `other` is contradicted far more often, for its support.
    pub fn outshines(&self, other: &Self) -> bool {
        let size = other.support() / self.support().max(1.0);
        let worse = |count: fn(&Contact) -> usize, noise: f64| {
            count(&other.contact) as f64 > FAR_MORE * size * count(&self.contact) as f64 + noise
        };
        let more_in_free_space = self.contact.seen_through > other.contact.seen_through + PASSERS_BY;
        worse(|own| own.seen_through, PASSERS_BY as f64)
            || !more_in_free_space && worse(|own| own.misses, USUAL_MISSES * other.support())
    }
}
