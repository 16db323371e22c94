//! Which of a pair's candidates to trust, and the reason if none.

use nalgebra::Vector3;
use tiepoint_core::{Refusal, RefusalKind};

use crate::candidate::{Candidate, Flaw};
use crate::coarse_scan::CoarseScan;
use crate::constraints::{Constraints, WeakestMotion};
use crate::contact::Contact;
use crate::rigid::{self, Pose};

/// A rival is at least this many voxels away.
const DISTINCT: f64 = 2.0;
/// A pose with this share of another's evidence compares with it.
pub const COMPARABLE: f64 = 0.5;
/// Poses within this many voxels have much of their evidence in common, so there it takes a larger share.
const NEARBY: f64 = 5.0;
const COMPARABLE_NEARBY: f64 = 0.85;
/// A scan alone is too plain if this share of its samples resists the weakest motion.
const PLAIN: f64 = 0.003;

pub enum Judgement {
    /// The one pose to trust.
    Sound(Box<Candidate>),
    /// Two fit.
    Rivalled(String),
    /// The surfaces can slide.
    Free(String),
    /// None fits.
    Unfit(Refusal),
}

/// Among the poses that a search found.
pub fn judge(coarse_scans: [&CoarseScan; 2], candidates: &[Candidate], levelled: bool) -> Judgement {
    let Some(best) = winner(candidates) else { return refusal(coarse_scans, candidates, levelled) };
    let rivals = |other: &&Candidate| {
        let compares = match voxels_apart(coarse_scans, best, other) < NEARBY {
            true => other.evidence() > COMPARABLE_NEARBY * best.evidence(),
            // The true pose may have far less overlap than a look-alike, so less evidence does not rule it out.
            false => other.evidence() > other.chance.min(COMPARABLE * best.evidence()),
        };
        are_distinct(coarse_scans, best, other)
            && other.is_plausible()
            && (compares && !best.outshines(other) || other.outshines(best))
    };
    match strongest(candidates.iter().filter(rivals)) {
        None => Judgement::Sound(Box::new(*best)),
        Some(other) => Judgement::Rivalled(format!(
            "a second pose fits nearly as well: it {} from the first, as a repeated or symmetric structure allows; give a \
             rough pose with --init, or add a scan that shows what is unique",
            difference(&best.pose, &other.pose, coarse_scans[0].voxel),
        )),
    }
}

/// Among the poses that a given start led to. It chooses between look-alikes, but cannot excuse a pose that one of
/// the `found` ones beats.
pub fn judge_start(
    coarse_scans: [&CoarseScan; 2],
    started: &[Candidate],
    found: &[Candidate],
    levelled: bool,
) -> Judgement {
    let Some(best) = winner(started) else { return refusal(coarse_scans, started, levelled) };
    let beats = |other: &&Candidate| {
        let is_unproven = best.evidence() < best.chance || !best.is_clean();
        other.flaw.is_none()
            && are_distinct(coarse_scans, best, other)
            && (other.outshines(best) || is_unproven && best.evidence() < COMPARABLE * other.evidence())
    };
    match strongest(found.iter().filter(beats)) {
        None => {
            let same =
                found.iter().filter(|own| own.flaw.is_none() && !are_distinct(coarse_scans, best, own));
            Judgement::Sound(Box::new(*strongest(same.chain([best])).unwrap_or(best)))
        }
        Some(other) => Judgement::Rivalled(format!(
            "another pose fits far better than the one that the start leads to: it {} from that; check the start, or leave \
             out --init",
            difference(&best.pose, &other.pose, coarse_scans[0].voxel),
        )),
    }
}

/// The flawless pose with the most evidence, unless a comparable one is contradicted far less.
pub fn winner(candidates: &[Candidate]) -> Option<&Candidate> {
    let flawless = || candidates.iter().filter(|own| own.flaw.is_none());
    let is_outshone = |own: &Candidate| {
        flawless().any(|other| other.outshines(own) && other.evidence() > COMPARABLE * own.evidence())
    };
    strongest(flawless().filter(|own| !is_outshone(own)))
}

/// The winner, or else the pose that is likeliest to lie near the truth, where contradictions count less. A pose at which
/// the scans hardly touch is not contradicted at all, but promises nothing.
pub fn most_promising(candidates: &[Candidate]) -> Option<&Candidate> {
    let promise = |own: &Candidate| own.support().powi(2) / (2.0 * own.support() - own.evidence()).max(1.0);
    winner(candidates).or_else(|| candidates.iter().max_by(|a, b| promise(a).total_cmp(&promise(b))))
}

fn strongest<'a>(candidates: impl Iterator<Item = &'a Candidate>) -> Option<&'a Candidate> {
    candidates.max_by(|a, b| a.evidence().total_cmp(&b.evidence()))
}

pub fn are_distinct(coarse_scans: [&CoarseScan; 2], a: &Candidate, b: &Candidate) -> bool {
    voxels_apart(coarse_scans, a, b) > DISTINCT
}

/// Loose fits tell poses apart less finely, so their voxels count as larger.
fn voxels_apart([source, _]: [&CoarseScan; 2], a: &Candidate, b: &Candidate) -> f64 {
    rigid::distance(&a.pose, &b.pose, source.scan.radius) / (source.voxel * f64::from(a.contact.looseness()))
}

/// What takes the source from `from` to `to`, as a predicate.
pub fn difference(from: &Pose, to: &Pose, voxel: f64) -> String {
    format!(
        "is turned by {:.0}° and moves the source's centre by {}",
        from.rotation.angle_to(&to.rotation).to_degrees(),
        vector(&(to.translation.vector - from.translation.vector), voxel),
    )
}

/// Why none of `candidates` is flawless.
fn refusal(coarse_scans: [&CoarseScan; 2], candidates: &[Candidate], levelled: bool) -> Judgement {
    let mut sides = coarse_scans.into_iter().zip(["source", "target"]);
    let plain = sides.find_map(|(coarse_scan, name)| {
        plainness(coarse_scan, levelled).map(|weakest_motion| free(&weakest_motion, name))
    });
    let sliding =
        strongest(candidates.iter().filter(|own| own.flaw == Some(Flaw::Free) && own.evidence() > 0.0));
    plain.or(sliding.map(|candidate| free(&candidate.weakest_motion, "target"))).map_or_else(
        || Judgement::Unfit(RefusalKind::NoOverlap.because(unfit(coarse_scans, candidates))),
        Judgement::Free,
    )
}

/// The motion that a scan would not notice even on a copy of itself, if there is one.
fn plainness(coarse_scan: &CoarseScan, levelled: bool) -> Option<WeakestMotion> {
    let mut constraints = Constraints::default();
    coarse_scan
        .samples
        .points
        .iter()
        .zip(coarse_scan.samples.host_normals())
        .for_each(|(point, normal)| constraints.add(point.at, [normal.direction; 2]));
    Some(constraints.weakest_motion(levelled))
        .filter(|weakest_motion| weakest_motion.resistance < PLAIN * coarse_scan.samples.len() as f64)
}

fn free(weakest_motion: &WeakestMotion, frame: &str) -> String {
    format!(
        "the surfaces can {} {} in the {frame}'s frame, as a plane, a corridor or a cylinder can; scan more of what lies across that motion",
        if weakest_motion.rotates { "turn about" } else { "slide along" },
        vector(&weakest_motion.axis, 0.1),
    )
}

fn unfit(coarse_scans: [&CoarseScan; 2], candidates: &[Candidate]) -> String {
    let Some(best) = candidates.iter().max_by(|a, b| a.support().total_cmp(&b.support())) else {
        return "the scans share no shape; check that they show the same place".into();
    };
    let ([source, target], Contact { misses, seen_through, .. }) =
        (best.contact.overlaps(coarse_scans), best.contact);
    let cause = match best.flaw {
        Some(Flaw::Cutting) => format!(
            "the surfaces part or cut through each other at {:.0}% of the places where they meet",
            100.0 * misses as f64 / (misses + best.contact.common()) as f64
        ),
        Some(Flaw::SeenThrough) => {
            format!("{seen_through} sampled places of one scan lie where the other saw only air")
        }
        Some(Flaw::Bare) => "only large planes agree, as those of any two rooms would".into(),
        _ => format!(
            "{:.0}% of a scan lies on the other, with too little that is distinctive to rule out chance",
            100.0 * source.max(target)
        ),
    };
    format!(
        "no pose fits: at the best one, {cause}; give a rough pose with --init, or add a station between the scans"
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
