//! Two scans to the pose between them, or to the reason why none can be trusted.

use std::borrow::Cow;

use tiepoint_cloud::{Cloud, CommonFrame, Conversion};
use tiepoint_core::{Context, Error, Refusal, RefusalKind, Result};

use crate::coarse_scan::CoarseScan;
use crate::search::Search;
use crate::verdict::Judgement;
use crate::{Alignment, RegisterOptions, Registration, Scan, refine, rigid};

/// Scans whose sizes differ by this factor cannot be matched.
const MAX_SIZE_RATIO: f64 = 40.0;
/// In this range, the factor may be 1,000.
const ABOUT_A_THOUSAND: std::ops::Range<f64> = 200.0..5000.0;
const LEAST_POINTS: usize = 200;

/// Finds the rigid motion that lays `source` on `target`, with no starting guess.
///
/// A source in another coordinate system is first converted to the target's; see [`Alignment::coordinate_system`].
pub fn register(
    context: &Context,
    source: &Cloud,
    target: &Cloud,
    options: &RegisterOptions,
) -> Result<Registration> {
    let frame = CommonFrame::of(target)?;
    let [mut source, mut target] = [source, target].map(Cow::Borrowed);
    let conversion = context.install(|| frame.enter(&mut target).and(frame.enter(&mut source)))?;
    let prepare = |cloud| Scan::prepare(context, cloud);
    let (source, target) =
        context.stage("prepare", || Ok(rayon::join(|| prepare(&source), || prepare(&target))))?;
    let found = register_scans(context, &source?, &target?, &options.in_frame(&frame, &conversion))?;
    Ok(found.out_of_frame(&frame, &conversion))
}

impl RegisterOptions {
    /// With `init` as it acts in `frame`, on a source that came by `conversion`.
    #[doc(hidden)]
    pub fn in_frame(&self, frame: &CommonFrame, conversion: &Conversion) -> Self {
        Self { init: self.init.map(|pose| frame.working_pose(&pose, conversion)), ..self.clone() }
    }
}

impl Registration {
    /// The promised view of a refusal.
    #[doc(hidden)]
    pub fn refused(Refusal { kind, reason, .. }: Refusal) -> Self {
        match kind {
            RefusalKind::Ambiguous | RefusalKind::Degenerate => Self::Ambiguous(reason),
            _ => Self::Failed(reason),
        }
    }

    /// What was found in `frame`, as it is reported.
    #[doc(hidden)]
    pub fn out_of_frame(mut self, frame: &CommonFrame, conversion: &Conversion) -> Self {
        if let Self::Aligned(found) = &mut self {
            found.target_from_source = frame.report_pose(&found.target_from_source, conversion);
            found.coordinate_system = frame.system_of_poses().cloned();
        }
        self
    }
}

/// As [`register`], for clouds that are prepared already, and are in one coordinate system.
pub fn register_scans(
    context: &Context,
    source: &Scan,
    target: &Scan,
    options: &RegisterOptions,
) -> Result<Registration> {
    match register_scans_with_kind(context, source, target, options) {
        Ok(alignment) => Ok(Registration::Aligned(Box::new(alignment))),
        Err(error) => error.into_refusal().map(Registration::refused),
    }
}

/// As [`register_scans`], with a refusal as an error that has its kind.
pub fn register_scans_with_kind(
    context: &Context,
    source: &Scan,
    target: &Scan,
    options: &RegisterOptions,
) -> Result<Alignment> {
    Error::require(options.fixed.is_empty(), "fixed", "given", "left out for a pair")?;
    let (scans, origins) = ([source, target], [source.origin, target.origin]);
    let init = options.init.map(|rows| rigid::from_rows(&rows, origins)).transpose()?;
    if let Some(reason) = too_small(source, "the source").or(too_small(target, "the target")) {
        return Err(RefusalKind::TooFewFeatures.error(reason));
    }
    let mismatch =
        unlike(source.voxel / target.voxel, ["the source", "the target"]).filter(|_| init.is_none());
    if let Some(reason) = mismatch {
        return Err(RefusalKind::WrongScale.error(reason));
    }
    let voxel = CoarseScan::common_voxel(scans);
    let coarse_scans = CoarseScan::both(context, scans, voxel)?;
    let search = Search { context, coarse_scans: coarse_scans.each_ref(), levelled: options.levelled };
    let (judgement, from_start) = search.thoroughly(init)?;
    let warning = from_start
        .map(|moved| format!("nothing fits near the given start; the pose that was found instead {moved}"));
    let best = match judgement {
        Judgement::Sound(best) => best,
        Judgement::Rivalled(reason) => return Err(RefusalKind::Ambiguous.error(reason)),
        Judgement::Free(reason) => return Err(RefusalKind::Degenerate.error(reason)),
        Judgement::Unfit(refusal) => return Err(Error::Refused(refusal)),
    };
    let fit = context.stage("refine", || refine::finish(context, scans, voxel, best.pose, options))?;
    Ok(Alignment {
        target_from_source: rigid::rows(&rigid::in_files(&fit.pose, origins)),
        rmse: fit.equations.rmse,
        overlap: best.contact.overlaps(coarse_scans.each_ref())[0],
        information: (fit.equations.hessian / fit.equations.noise.max(1e-6 * voxel).powi(2)).into(),
        pivot: target.origin.into(),
        voxel,
        coordinate_system: None,
        warnings: warning.into_iter().collect(),
    })
}

/// Why `scan` cannot be registered, if it has too few points.
pub fn too_small(scan: &Scan, name: &str) -> Option<String> {
    let count = scan.fine.len();
    (count < LEAST_POINTS).then(|| {
        format!("{name} has too few distinct points: {count}, where registration needs {LEAST_POINTS}")
    })
}

/// Why two scans cannot be matched, if the first is `ratio` times the size of the second.
pub fn unlike(ratio: f64, names: [&str; 2]) -> Option<String> {
    let (ratio, [larger, smaller]) =
        if ratio < 1.0 { (ratio.recip(), [names[1], names[0]]) } else { (ratio, names) };
    let cure = if ABOUT_A_THOUSAND.contains(&ratio) {
        "their units seem to differ by a factor of 1,000, as millimetres and metres do; convert one"
    } else {
        "check their units, or crop the larger to the smaller's surroundings"
    };
    (ratio > MAX_SIZE_RATIO)
        .then(|| format!("{larger} is about {ratio:.0} times the size of {smaller}: {cure}"))
}
