//! Whether to trust a pose, and the reason if not.

use nalgebra::Vector3;

use crate::contact::{Contact, Grip, Slack};
use crate::rigid::{self, Pose};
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
/// A pose with this share of the best one's merit is its rival, if it is this many voxels away.
const RIVAL: (f64, f64) = (0.4, 3.0);
/// A pose with this margin is not a near miss.
const FIRM: f64 = 150.0;
/// A scan alone is too plain if this share of its samples resists the weakest motion.
const PLAIN: f64 = 0.003;

/// What is wrong with a pose, from the worst to the least bad.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    LittleOverlap,
    Cutting,
    SeenThrough,
    FewMatches,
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
        let (slack, overlaps) = (contact.grip.slack(levelled), contact.overlaps(sketches));
        let over = |count: usize, share: f64| count as f64 > share * contact.common() as f64;
        let own = Self { pose, contact, slack, support, flaw: None };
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
            (Flaw::FewMatches, support.is_some_and(|support| support < LEAST_MATCHES)),
            (Flaw::Free, slack.resistance < LEAST_RESISTANCE),
        ];
        Self { flaw: flaws.into_iter().find_map(|(flaw, found)| found.then_some(flaw)), ..own }
    }

    fn is_outweighed(&self, count: usize, to_one: f64) -> bool {
        count as f64 > to_one * self.slack.resistance.max(LEAST_RESISTANCE)
    }

    /// Whether too much of a scan lies in the air, whatever else is wrong.
    pub fn is_seen_through(&self) -> bool {
        self.is_outweighed(self.contact.seen_through.saturating_sub(PASSERS_BY), SEEN_THROUGH_TO_ONE)
    }

    /// The resistance that the contradictions leave.
    fn margin(&self) -> f64 {
        let against = self.contact.floating as f64 / FLOATING_TO_ONE
            + self.contact.seen_through as f64 / SEEN_THROUGH_TO_ONE;
        self.slack.resistance.powi(2) / (self.slack.resistance + 2.0 * against).max(1.0)
    }

    /// Grows with the overlap, in proportion.
    pub fn merit(&self) -> f64 {
        (self.support.unwrap_or(LEAST_MATCHES) as f64 * self.margin()).sqrt()
    }

    /// Whether it is so firm that no pose beside it can be better.
    pub fn is_firm(&self) -> bool {
        self.flaw.is_none() && self.margin() > FIRM
    }
}

pub enum Judgement {
    /// The one pose to trust.
    Sound(Box<Candidate>),
    /// Two fit.
    Rivalled(String),
    /// The surfaces can slide.
    Free(String),
    /// None fits.
    Unfit(String),
}

pub fn judge(sketches: [&Sketch; 2], candidates: &[Candidate], levelled: bool) -> Judgement {
    let with = |flaw: Option<Flaw>| candidates.iter().filter(move |candidate| candidate.flaw == flaw);
    let by_merit = |a: &&Candidate, b: &&Candidate| a.merit().total_cmp(&b.merit());
    let sliding = with(Some(Flaw::Free)).max_by_key(|candidate| candidate.support);
    let Some(best) = with(None).max_by(by_merit) else {
        let own = sketches
            .into_iter()
            .zip(["source", "target"])
            .find_map(|(sketch, name)| plainness(sketch, levelled).map(|slack| free(&slack, name)));
        return own
            .or(sliding.map(|candidate| free(&candidate.slack, "target")))
            .map_or_else(|| Judgement::Unfit(unfit(sketches, candidates)), Judgement::Free);
    };
    let is_other = |other: &&Candidate| {
        rigid::distance(&other.pose, &best.pose, sketches[0].scan.radius) > RIVAL.1 * sketches[0].voxel
    };
    let rivals = with(None).chain(with(Some(Flaw::Free))).filter(is_other).filter(|other| {
        other.merit() > RIVAL.0 * best.merit() || other.support > best.support.map(|support| 2 * support)
    });
    match rivals.max_by(by_merit) {
        None => Judgement::Sound(Box::new(*best)),
        Some(other) => Judgement::Rivalled(format!(
            "a second pose fits nearly as well: it is turned by {:.0}° and moves the source's centre by {} from the first, as a \
             repeated or symmetric structure allows; give a rough pose with --init, or add a scan that shows what is unique",
            best.pose.rotation.angle_to(&other.pose.rotation).to_degrees(),
            vector(&(other.pose.translation.vector - best.pose.translation.vector), sketches[0].voxel),
        )),
    }
}

/// The motion that a scan would not notice even on a copy of itself, if there is one.
fn plainness(sketch: &Sketch, levelled: bool) -> Option<Slack> {
    let mut grip = Grip::default();
    sketch
        .samples
        .points
        .iter()
        .zip(sketch.samples.host_normals())
        .for_each(|(point, normal)| grip.add(point.at, [normal.direction; 2]));
    Some(grip.slack(levelled)).filter(|slack| slack.resistance < PLAIN * sketch.samples.len() as f64)
}

fn free(slack: &Slack, frame: &str) -> String {
    format!(
        "the surfaces can {} {} in the {frame}'s frame, as a plane, a corridor or a cylinder can; scan more of what lies across that motion",
        if slack.turns { "turn about" } else { "slide along" },
        vector(&slack.axis, 0.1),
    )
}

fn unfit(sketches: [&Sketch; 2], candidates: &[Candidate]) -> String {
    let Some(best) = candidates.iter().max_by_key(|candidate| (candidate.flaw, candidate.support)) else {
        return "the scans share no shape; check that they show the same place".into();
    };
    let ([source, target], Contact { loose, floating, crossing, seen_through, .. }) =
        (best.contact.overlaps(sketches), best.contact);
    let cause = match best.flaw {
        Some(Flaw::LittleOverlap) => {
            format!("only {:.0}% of a scan lies on the other", 100.0 * source.max(target))
        }
        Some(Flaw::Cutting) => {
            let off = (loose + floating + crossing) as f64;
            format!(
                "the surfaces part or cut through each other at {:.0}% of the places where they meet",
                100.0 * off / (off + best.contact.common() as f64)
            )
        }
        Some(Flaw::SeenThrough) => {
            format!("{seen_through} sampled places of one scan lie where the other saw only air")
        }
        _ => format!("only {} features match, as chance would give", best.support.unwrap_or(0)),
    };
    format!(
        "no pose fits: at the best one, {cause}; the scans may overlap too little, so add a station between them"
    )
}

/// With two digits of `unit`.
fn vector(vector: &Vector3<f64>, unit: f64) -> String {
    let decimals = (1.0 - unit.log10().floor()).max(0.0) as usize;
    let round = |value: f64| {
        format!(
            "{:.decimals$}",
            (value * 10f64.powi(decimals as i32)).round() / 10f64.powi(decimals as i32) + 0.0
        )
    };
    format!("({}, {}, {})", round(vector.x), round(vector.y), round(vector.z))
}
