//! Checks a series against its geometry before it is reconstructed. A low residual does not vouch for that, since
//! the tilts of a limited range fit many volumes.
//!
//! | File | Does |
//! |---|---|
//! | `overview` | Bins the tilts to 64 pixels a side. All else works on those, on the host. |
//! | `neighbours` | Finds tilts that are not aligned, or not in the order of their angles |
//! | `specimen`, `moments` | Find the axis of a specimen that stands free, to a fraction of a degree and of a pixel |
//! | `opposite` | Notices a shifted axis in a series of half a turn or more |
//! | `focus` | Where the specimen fills the frame, notices a shifted axis, or a direction that is far off |
//! | `parallax` | There, measures the direction to a fraction of a degree |
//! | `tracks` | There, measures the shift, and finely if the specimen is thin |
//! | `pair`, `patches` | Measure how a whole tilt, or a patch of it, moves to another |

mod focus;
mod moments;
mod neighbours;
mod opposite;
mod overview;
mod pair;
mod parallax;
mod patches;
mod specimen;
#[cfg(test)]
mod tests;
mod tracks;

use tiepoint_core::{Context, RefusalKind, Result};

use self::focus::Focus;
use self::overview::{BINS, Overview};
use self::specimen::Specimen;
use super::geometry::{Geometry, LANES, Lanes};
use super::levels::Levels;
use super::slab::Projector;
use super::{Background, SirtOptions, TiltSeries};

/// Fewer tilts fit almost any geometry.
const LEAST_TILTS: usize = 5;
/// Along the longer side. Smaller tilts show too little.
const LEAST_BINS: usize = 16;
/// An axis that moves no part of the frame by this many pixels is the given one.
const LEAST_CORRECTION_PX: f64 = 1.0;
/// A free specimen may stray from its rotation by this share of the frame. Absorption alone gives up to 0.005.
const MOST_DRIFT: f64 = 0.015;
/// Tilts are filtered or normalised if their mean is less than this share of their deviation.
const ZERO_MEAN: f64 = 0.1;

const TRIAL_TILTS: usize = 32;
const TRIAL_ITERATIONS: usize = 60;
/// A trial reconstruction confirms an axis if it leaves less than this share of the given axis's residual.
const TRIAL_GAIN: f64 = 0.99;
/// Slices in quite another direction converge at another rate, so there it need only not be clearly worse.
const TRIAL_GAIN_ACROSS: f64 = 1.25;
/// With no other evidence, it must leave less than this share.
const FAR_BETTER: f64 = 0.5;
/// It confirms a drift if it leaves more than this residual.
const TRIAL_RESIDUAL: f64 = 0.08;

const OVERRIDE: &str = "--as-given skips this check";

/// A tilt axis, as [`SirtOptions`] states it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    pub degrees: f64,
    /// In pixels.
    pub shift: f64,
}

impl Axis {
    pub fn of(options: &SirtOptions) -> Self {
        Self { degrees: options.axis, shift: options.axis_shift }
    }

    /// The warning that this axis is used in place of the `given` one.
    pub fn correction_of(self, given: Self) -> Option<String> {
        let handedness = match !self.is_across(given) {
            true => String::new(),
            false => format!(
                "; tilts do not show handedness, and --axis {} gives the mirror image",
                self.degrees - 180_f64.copysign(self.degrees)
            ),
        };
        (self != given).then(|| {
            format!(
                "the tilts turn about an axis at {}° and {} px from the middle, which was used in place of {}° and {} px{handedness}",
                self.degrees, self.shift, given.degrees, given.shift
            )
        })
    }

    /// Of the two directions of the line at `degrees`, the one close to this axis, or else the one nearer to x and y
    /// than to −x and −y.
    fn direction_for(&self, degrees: f64) -> f64 {
        let around = |centre: f64| (degrees - centre + 90.0).rem_euclid(180.0) - 90.0 + centre;
        let near = around(self.degrees);
        if (near - self.degrees).abs() < 45.0 { near } else { around(45.0) }
    }

    /// Whether it runs rather across `other` than along it.
    fn is_across(self, other: Self) -> bool {
        (self.degrees - other.degrees).abs() >= 45.0
    }

    /// To a tenth, so that what is reported gives the same volume.
    fn rounded(self) -> Self {
        let [degrees, shift] = [self.degrees, self.shift].map(|value| (10.0 * value).round() / 10.0 + 0.0);
        Self { degrees, shift }
    }
}

/// What the tilts show.
pub struct Findings {
    /// The given one, unless they clearly speak for another.
    pub axis: Axis,
    /// The level around a bright specimen that stands free.
    pub background: Option<f64>,
}

fn refuse<T>(reason: String) -> Result<T> {
    Err(RefusalKind::InconsistentInput.error(format!("{reason}; {OVERRIDE}")))
}

/// Refuses tilts that contradict their geometry, if no other is certain.
pub fn inspect(
    context: &Context,
    series: &TiltSeries,
    levels: &Levels,
    options: &SirtOptions,
) -> Result<Findings> {
    let given = Axis::of(options);
    let unchanged = Findings { axis: given, background: None };
    if options.as_given {
        return Ok(unchanged);
    }
    series.radians_doubt().map_or(Ok(()), refuse)?;
    let overview = Overview::of(series, levels)?;
    if overview.tilts.len() < LEAST_TILTS || overview.grid.size.iter().all(|&bins| bins < LEAST_BINS) {
        return Ok(unchanged);
    }
    let (detail, specimen) = rayon::join(|| overview.detail(), || Specimen::find(&overview));
    require_sequence(&overview, &detail)?;
    if options.floor() == 0.0 && options.background == Background::Zero {
        require_positive(&overview, specimen.as_ref(), levels.background(), options)?;
    }
    let by_moments =
        specimen.as_ref().map(|specimen| axis_by_moments(context, specimen, given)).transpose()?;
    let axis = match by_moments.flatten() {
        Some(axis) => axis,
        None => {
            let across =
                focus::is_still(&detail).then(|| fits_across(context, &overview, given)).transpose()?;
            let found = across
                .flatten()
                .or_else(|| opposite::better_axis(&detail, given))
                .or_else(|| axis_in_filled_frame(&detail, given));
            found.map_or(Ok(given), |found| refuse_axis(given, found))?
        }
    };
    Ok(Findings {
        axis,
        background: specimen.filter(|specimen| !specimen.is_dark).map(|specimen| specimen.level),
    })
}

fn require_sequence(overview: &Overview, detail: &Overview) -> Result<()> {
    match rayon::join(|| neighbours::jitter(detail), || neighbours::out_of_order(overview)) {
        (Some(pixels), _) => refuse(format!(
            "the specimen jumps by about {pixels:.0} px from tilt to tilt, as no rotation about one axis makes it; align \
             the tilts first, as with IMOD or AreTomo, and see that the angles are in their order"
        )),
        (None, Some([first, second])) => refuse(format!(
            "the tilts at {first}° and {second}° are far less alike than others, so they are no neighbours in a rotation \
             about one axis; list the angles in the order of the stack, and see that the tilts are aligned"
        )),
        (None, None) => Ok(()),
    }
}

/// Fails if a volume without negative values cannot hold the specimen.
fn require_positive(
    overview: &Overview,
    specimen: Option<&Specimen>,
    background: f64,
    options: &SirtOptions,
) -> Result<()> {
    if specimen.is_some_and(|specimen| specimen.is_dark) {
        return refuse(match options.bright_field {
            true => "the specimen is brighter than its background; leave out --bright-field".into(),
            false => {
                "the specimen is darker than its background, and would come out as a hole; use --bright-field"
                    .into()
            }
        });
    }
    let has_zero_mean = || {
        let known = overview.tilts.iter().flatten().filter(|value| value.is_finite());
        let stored = known.map(|&value| f64::from(value) + background);
        let [count, sum, squares] = stored.fold([0.0; 3], |[count, sum, squares], value| {
            [count + 1.0, sum + value, squares + value * value]
        });
        sum.abs() < ZERO_MEAN * (squares * count).sqrt()
    };
    if specimen.is_none() && !options.bright_field && has_zero_mean() {
        let cause = "the tilts vary about a mean of zero, as filtered or normalised ones do";
        return refuse(format!("{cause}, and half of that would be lost; use --allow-negative"));
    }
    Ok(())
}

/// `None` if the moments do not apply, or a trial reconstruction does not bear them out.
fn axis_by_moments(context: &Context, specimen: &Specimen, given: Axis) -> Result<Option<Axis>> {
    let Some(moments::Estimate { axis, drift }) = moments::estimate(specimen, given) else { return Ok(None) };
    let side = specimen.matter.grid.side();
    let moved =
        (axis.shift - given.shift).abs() + (axis.degrees - given.degrees).to_radians().abs() * side / 2.0;
    let (is_given, drifts) = (moved < LEAST_CORRECTION_PX, drift > MOST_DRIFT * side);
    if is_given && !drifts {
        return Ok(Some(given));
    }
    let (matter, axis) = (specimen.matter.thinned(TRIAL_TILTS), axis.rounded());
    let residual = trial_residual(context, &matter, axis)?;
    if drifts && residual > TRIAL_RESIDUAL {
        return refuse(format!(
            "the specimen strays by about {drift:.1} px from the best rotation about one axis; align the tilts first, as \
             with IMOD or AreTomo, and see that the angles are theirs, in degrees and in their order"
        ));
    }
    let gain = if axis.is_across(given) { TRIAL_GAIN_ACROSS } else { TRIAL_GAIN };
    Ok((!drifts && residual < gain * trial_residual(context, &matter, given)?).then_some(axis))
}

/// The axis at right angles to the `given` one, if a trial reconstruction about it fits far better.
fn fits_across(context: &Context, overview: &Overview, given: Axis) -> Result<Option<Axis>> {
    let (tilts, across) =
        (overview.thinned(TRIAL_TILTS), Axis { degrees: given.direction_for(given.degrees + 90.0), ..given });
    let [own, other] = [given, across].map(|axis| trial_residual(context, &tilts, axis));
    Ok((other? < FAR_BETTER * own?).then_some(across))
}

/// A rough estimate of the axis, if the band-passed tilts clearly contradict the `given` one.
fn axis_in_filled_frame(detail: &Overview, given: Axis) -> Option<Axis> {
    let focus = Focus::new(detail);
    let (far, near) =
        rayon::join(|| focus.other_direction(given), || parallax::other_direction(detail, given.degrees));
    let other = far.map(|rough| parallax::refined(detail, rough)).or(near);
    let degrees = other.unwrap_or(given.degrees);
    let axis = Axis { degrees, ..given };
    let (tracked, sharpest) =
        rayon::join(|| tracks::Estimate::of(detail, degrees), || focus.other_shift(axis));
    let shift = match tracked {
        Some(tracked) if tracked.contradicts(given.shift) => Some(tracked.shift),
        // The rim of a large shell comes into focus at a wrong shift, but is tracked as its centre moves.
        _ => sharpest.filter(|&shift| !tracked.is_some_and(|own| own.contradicts(shift))),
    };
    (other.is_some() || shift.is_some()).then_some(Axis { degrees, shift: shift.unwrap_or(given.shift) })
}

/// For an axis that is `found` too roughly to reconstruct with.
fn refuse_axis(given: Axis, found: Axis) -> Result<Axis> {
    let (degrees, shift) = (found.rounded().degrees, found.shift.round() + 0.0);
    refuse(format!(
        "the tilt axis is not at {}° and {} px from the middle, but roughly at {degrees}° and {shift} px; give its exact \
         place with --axis (x is 90°) and --axis-shift, or align the tilts first, as with IMOD or AreTomo",
        given.degrees, given.shift
    ))
}

/// The residual of a small reconstruction about `axis`.
fn trial_residual(context: &Context, matter: &Overview, axis: Axis) -> Result<f64> {
    let sinograms = matter.sinograms(axis.degrees);
    let geometry = Geometry::new(&matter.angles, BINS, BINS, axis.shift / sinograms.ray_step);
    let mut rays = vec![Lanes([0.0; LANES]); matter.angles.len() * geometry.pitch()];
    for (row, measured) in rays.chunks_mut(geometry.pitch()).zip(sinograms.rays.chunks(BINS)) {
        row[1..=BINS].copy_from_slice(measured);
    }
    let projector =
        Projector::new(context.lead(), &geometry, &[geometry.ray_weights(), geometry.voxel_weights(1.0)])?;
    let mut slab = projector.slab(rays)?;
    let squares = projector.compare(&mut slab)?[0];
    let mut misfit = squares;
    for _ in 0..TRIAL_ITERATIONS {
        projector.correct(&mut slab, 0.0)?;
        misfit = projector.compare(&mut slab)?[0];
    }
    Ok((misfit / squares).sqrt())
}
