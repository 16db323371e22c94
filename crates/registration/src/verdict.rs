//! Which of a pair's candidates to trust, and the reason if none.

use nalgebra::Vector3;

use crate::candidate::{Candidate, Flaw};
use crate::contact::{Contact, Grip, Slack};
use crate::rigid;
use crate::sketch::Sketch;

/// A rival is at least this many voxels away.
const DISTINCT: f64 = 3.0;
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
    Unfit(String),
}

pub fn judge(sketches: [&Sketch; 2], candidates: &[Candidate], levelled: bool) -> Judgement {
    let with = |flaw: Option<Flaw>| candidates.iter().filter(move |candidate| candidate.flaw == flaw);
    let by_merit = |a: &&Candidate, b: &&Candidate| a.merit().total_cmp(&b.merit());
    let sliding = with(Some(Flaw::Free)).max_by_key(|candidate| candidate.support);
    let outshone = |own: &Candidate| with(None).any(|other| other.outshines(own) && other.compares_with(own));
    let Some(best) = with(None).filter(|own| !outshone(own)).max_by(by_merit) else {
        let own = sketches
            .into_iter()
            .zip(["source", "target"])
            .find_map(|(sketch, name)| plainness(sketch, levelled).map(|slack| free(&slack, name)));
        return own
            .or(sliding.map(|candidate| free(&candidate.slack, "target")))
            .map_or_else(|| Judgement::Unfit(unfit(sketches, candidates)), Judgement::Free);
    };
    let is_other = |other: &&Candidate| {
        rigid::distance(&other.pose, &best.pose, sketches[0].scan.radius) > DISTINCT * sketches[0].voxel
    };
    let rivals = candidates.iter().filter(is_other).filter(|other| other.rivals(best));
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
        Some(Flaw::Bare) => "only large planes agree, as those of any two rooms would".into(),
        _ => format!("only {} features match, as chance would give", best.support.unwrap_or(0)),
    };
    format!(
        "no pose fits: at the best one, {cause}; check the units, give a rough pose with --init, or add a station between the scans"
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
