//! Two scans to the pose between them, or to the reason why none can be trusted.

use std::fmt;

use tiepoint_cloud::Cloud;
use tiepoint_core::{Context, Result};

use crate::cliques::MAX_MATCHES;
use crate::contact::Contact;
use crate::hypotheses::Matches;
use crate::refine::{self, FROM_AFAR, FROM_NEARBY};
use crate::rigid::{self, Pose};
use crate::sketch::Sketch;
use crate::verdict::{self, Candidate, Judgement};
use crate::{RegisterOptions, Scan};

/// The voxel of the features over that of the pair, the matches, and the poses that are followed.
pub type Effort = (f64, usize, usize);
/// Each is made only if those before it found nothing.
pub const EFFORTS: [Effort; 3] = [(1.0, 3072, 12), (1.6, 2048, 16), (0.6, MAX_MATCHES, 24)];
/// The larger scan's voxel is at most this many times the pair's, which bounds its samples.
const FINEST: f64 = 2.2;
/// Scans whose sizes differ by this factor cannot be matched. Between the next two, the factor may be 1,000.
const UNLIKE: (f64, [f64; 2]) = (40.0, [200.0, 5000.0]);
const LEAST_POINTS: usize = 200;
/// A pose with this overlap is worth new starts beside it: along which of its weak motions, and by how many voxels.
const HOPEFUL: f64 = 0.1;
const SHAKES: [(usize, f64); 6] = [(0, 1.2), (0, -1.2), (0, 2.5), (0, -2.5), (1, 1.5), (1, -1.5)];

/// The outcome of registering one scan on another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Registration {
    /// One pose fits, and no other.
    Aligned(Box<Alignment>),
    /// Several poses fit. Holds the reason, which names the free direction or the rival pose.
    Ambiguous(String),
    /// No pose fits. Holds the reason.
    Failed(String),
}

/// A pose that can be trusted. Lengths are in the clouds' unit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// Takes the source's points to the target's frame.
    pub target_from_source: [[f64; 4]; 4],
    /// The RMS gap between the thinned surfaces where they overlap.
    pub rmse: f64,
    /// The share of the source's area that lies on the target.
    pub overlap: f64,
    /// The inverse covariance of a further small turn about `pivot` (x, y, z; radians) and shift (x, y, z).
    /// It takes the gaps for independent, so it shows which motions are weak better than how weak.
    pub information: [[f64; 6]; 6],
    /// The target's centre.
    pub pivot: [f64; 3],
    /// The scale at which the shapes were compared.
    pub voxel: f64,
}

impl Registration {
    /// `aligned`, `ambiguous` or `failed`.
    pub fn verdict(&self) -> &'static str {
        match self {
            Self::Aligned(_) => "aligned",
            Self::Ambiguous(_) => "ambiguous",
            Self::Failed(_) => "failed",
        }
    }

    /// Why the scans are not aligned.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Aligned(_) => None,
            Self::Ambiguous(reason) | Self::Failed(reason) => Some(reason),
        }
    }
}

impl fmt::Display for Registration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Aligned(found) => {
                let decimals = (1.0 - found.rmse.log10().floor()).clamp(0.0, 9.0) as usize;
                write!(
                    f,
                    "aligned: {:.0}% of the source lies on the target, RMSE {:.decimals$}",
                    100.0 * found.overlap,
                    found.rmse
                )
            }
            Self::Ambiguous(reason) | Self::Failed(reason) => write!(f, "{}: {reason}", self.verdict()),
        }
    }
}

/// Finds the rigid motion that lays `source` on `target`, with no starting guess.
pub fn register(
    context: &Context,
    source: &Cloud,
    target: &Cloud,
    options: &RegisterOptions,
) -> Result<Registration> {
    let prepare = |cloud| Scan::prepare(context, cloud);
    let (source, target) =
        context.stage("prepare", || Ok(rayon::join(|| prepare(source), || prepare(target))))?;
    register_scans(context, &source?, &target?, options)
}

/// As [`register`], for clouds that are prepared already.
pub fn register_scans(
    context: &Context,
    source: &Scan,
    target: &Scan,
    options: &RegisterOptions,
) -> Result<Registration> {
    let (scans, origins) = ([source, target], [source.origin, target.origin]);
    let init = options.init.map(|rows| rigid::from_rows(&rows, origins)).transpose()?;
    let unusable = too_small(source, "the source").or(too_small(target, "the target"));
    if let Some(reason) = unusable.or(init
        .is_none()
        .then(|| unlike(source.voxel / target.voxel, ["the source", "the target"]))
        .flatten())
    {
        return Ok(Registration::Failed(reason));
    }
    let voxel = (source.voxel * target.voxel).sqrt().max(source.voxel.max(target.voxel) / FINEST);
    let sketches = sketch_both(context, scans, voxel)?;
    let judgement = match init {
        None => search(context, sketches.each_ref(), &EFFORTS, options.levelled)?,
        Some(pose) => context.stage("icp", || {
            let pose = if options.levelled { rigid::levelled(&pose) } else { pose };
            let mut poses =
                refine::settle(context, sketches.each_ref(), vec![pose], FROM_AFAR, options.levelled)?;
            poses.extend(refine::settle(
                context,
                sketches.each_ref(),
                vec![pose],
                FROM_NEARBY,
                options.levelled,
            )?);
            let mut found = assess(context, sketches.each_ref(), &poses, None, options.levelled)?;
            found.extend(shake(context, sketches.each_ref(), &found, None, options.levelled)?);
            Ok(verdict::judge(sketches.each_ref(), &found, options.levelled))
        })?,
    };
    let best = match judgement {
        Judgement::Sound(best) => best,
        Judgement::Rivalled(reason) | Judgement::Free(reason) => return Ok(Registration::Ambiguous(reason)),
        Judgement::Unfit(reason) => return Ok(Registration::Failed(reason)),
    };
    let fit = context.stage("refine", || refine::finish(context, scans, voxel, best.pose, options))?;
    Ok(Registration::Aligned(Box::new(Alignment {
        target_from_source: rigid::rows(&rigid::in_files(&fit.pose, origins)),
        rmse: fit.equations.rmse,
        overlap: best.contact.overlaps(sketches.each_ref())[0],
        information: (fit.equations.hessian / fit.equations.noise.max(1e-6 * voxel).powi(2)).into(),
        pivot: target.origin.into(),
        voxel,
    })))
}

fn sketch_both<'a>(context: &Context, [a, b]: [&'a Scan; 2], voxel: f64) -> Result<[Sketch<'a>; 2]> {
    context.stage("features", || {
        let (a, b) = rayon::join(|| Sketch::new(context, a, voxel, 0), || Sketch::new(context, b, voxel, 0));
        Ok([a?, b?])
    })
}

/// Makes `efforts` in turn, until a pose is sound or has a rival. All are judged at the scale of `sketches`.
pub fn search(
    context: &Context,
    sketches: [&Sketch; 2],
    efforts: &[Effort],
    levelled: bool,
) -> Result<Judgement> {
    let mut candidates = Vec::new();
    for &(factor, matches, poses) in efforts {
        let voxel = factor * sketches[0].voxel;
        let other = (factor != 1.0)
            .then(|| sketch_both(context, sketches.map(|sketch| sketch.scan), voxel))
            .transpose()?;
        let features =
            other.as_ref().map_or(sketches, <[Sketch; 2]>::each_ref).map(|sketch| &sketch.features);
        let matches = context.stage("match", || Matches::new(context, features, voxel, matches))?;
        let poses = context.stage("coarse", || matches.poses(context, sketches, levelled, poses))?;
        let poses =
            context.stage("icp", || refine::settle(context, sketches, poses, FROM_NEARBY, levelled))?;
        let found =
            context.stage("verify", || assess(context, sketches, &poses, Some(&matches), levelled))?;
        candidates
            .extend(context.stage("icp", || shake(context, sketches, &found, Some(&matches), levelled))?);
        candidates.extend(found);
        if let found @ (Judgement::Sound(_) | Judgement::Rivalled(_)) =
            verdict::judge(sketches, &candidates, levelled)
        {
            return Ok(found);
        }
    }
    Ok(verdict::judge(sketches, &candidates, levelled))
}

/// Starts again beside the most promising of `found`, along its weakest motions. ICP can come to rest a voxel or
/// two from the truth, on the next step of a wall or the far side of a thin part.
fn shake(
    context: &Context,
    sketches: [&Sketch; 2],
    found: &[Candidate],
    matches: Option<&Matches>,
    levelled: bool,
) -> Result<Vec<Candidate>> {
    let hopeful =
        found.iter().filter(|own| own.contact.overlaps(sketches).iter().any(|&share| share > HOPEFUL));
    let best =
        hopeful.max_by(|a, b| a.flaw.is_none().cmp(&b.flaw.is_none()).then(a.merit().total_cmp(&b.merit())));
    let Some(best) = best.filter(|best| !best.is_firm()) else { return Ok(Vec::new()) };
    let beside = |(motion, voxels): (usize, f64)| {
        let pose = rigid::stepped(&best.pose, &(best.slack.steps[motion] * voxels * sketches[0].voxel));
        if levelled { rigid::levelled(&pose) } else { pose }
    };
    let poses = refine::settle(context, sketches, SHAKES.map(beside).into(), &FROM_NEARBY[1..], levelled)?;
    assess(context, sketches, &poses, matches, levelled)
}

pub fn assess(
    context: &Context,
    sketches: [&Sketch; 2],
    poses: &[Pose],
    matches: Option<&Matches>,
    levelled: bool,
) -> Result<Vec<Candidate>> {
    let candidate = |(&pose, contact)| {
        Candidate::new(sketches, pose, contact, matches.map(|matches| matches.support(&pose)), levelled)
    };
    Ok(poses.iter().zip(Contact::at(context, sketches, poses)?).map(candidate).collect())
}

/// Why `scan` cannot be registered, if it has too few points.
pub fn too_small(scan: &Scan, name: &str) -> Option<String> {
    let count = scan.fine.len();
    (count < LEAST_POINTS)
        .then(|| format!("{name} has only {count} distinct points, and registration needs {LEAST_POINTS}"))
}

/// Why two scans cannot be matched, if the first is `ratio` times the size of the second.
pub fn unlike(ratio: f64, names: [&str; 2]) -> Option<String> {
    let (ratio, [larger, smaller]) =
        if ratio < 1.0 { (ratio.recip(), [names[1], names[0]]) } else { (ratio, names) };
    let cure = if (UNLIKE.1[0]..UNLIKE.1[1]).contains(&ratio) {
        "their units seem to differ by a factor of 1,000, as millimetres and metres do; convert one"
    } else {
        "check their units, or crop the larger to the smaller's surroundings"
    };
    (ratio > UNLIKE.0).then(|| format!("{larger} is about {ratio:.0} times the size of {smaller}: {cure}"))
}
