//! Survey control: the motion from a survey's frame to the map, from points that are known in both.

mod blunders;
mod layout;
mod misfit;
mod scale;
#[cfg(test)]
mod tests;

use nalgebra::Matrix4;
use tiepoint_core::{Error, RefusalKind, Result};
use tiepoint_geometry::Similarity;
use tiepoint_geometry::shape::median;

use self::blunders::{Blunders, Search};
use self::layout::{
    MOST_DEGREES_PER_LENGTH, require_count, require_handedness, require_lengths, require_spread,
    require_spread_of_most,
};
use self::misfit::{Misfit, count_targets};
use self::scale::ScaleRange;
use crate::Survey;

/// A point in the survey's frame, and on the map.
type Pair = tiepoint_geometry::rigid::Correspondence;

/// A fit that misses by more than this share of the points' spread is not to be trusted.
const GROSS_MISFIT: f64 = 0.005;
/// So many control points show a blunder in any direction by their own scatter.
const ENOUGH_POINTS: usize = 5;

/// A point that was picked in a scan and measured on the map.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias("GCP", "ground control point"))]
pub struct ControlPoint {
    /// What messages call it.
    pub name: String,
    /// The scan's place in the survey's list.
    pub scan: usize,
    /// In that scan's frame.
    pub local: [f64; 3],
    /// Easting, northing and height.
    pub map: [f64; 3],
    /// It stays out of the fit, and only tests it.
    pub check: bool,
    /// If false, it neither takes part in the fit nor tests it. It still gets a residual.
    pub enabled: bool,
}

impl ControlPoint {
    /// A point that takes part in the fit.
    pub fn new(name: impl Into<String>, scan: usize, local: [f64; 3], map: [f64; 3]) -> Self {
        Self { name: name.into(), scan, local, map, check: false, enabled: true }
    }

    fn is_for_fit(&self) -> bool {
        self.enabled && !self.check
    }
}

/// Options of [`fit_control`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ControlOptions {
    /// Map lengths to one of the scans'; `None` fits it, within the 0.2% of 1 that a map projection explains. Default: 1.
    pub scale: Option<f64>,
    /// The survey has z straight up, so it is rotated about z alone, and two points are enough.
    pub levelled: bool,
    /// The standard deviation of a map coordinate, in the map's unit. A fit that misses by more than it explains is
    /// refused. Default: 2 cm for fewer than five points, and else their own scatter.
    pub accuracy: Option<f64>,
    /// The map's unit in metres, if it is known. A fitted scale may then also convert metres to that unit.
    pub map_unit: Option<f64>,
}

impl Default for ControlOptions {
    fn default() -> Self {
        Self { scale: Some(1.0), levelled: false, accuracy: None, map_unit: None }
    }
}

impl ControlOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let scale = self.scale.unwrap_or(1.0);
        Error::require((1e-6..=1e6).contains(&scale), "scale", scale, "a factor above 0, such as 0.9996")?;
        for (name, length) in [("control accuracy", self.accuracy), ("map_unit", self.map_unit)] {
            let length = length.unwrap_or(1.0);
            Error::require(length > 0.0 && length.is_finite(), name, length, "a length above 0")?;
        }
        Ok(())
    }

    /// Fails if `points` could not fix a survey even with all its scans placed. Call it before the long work.
    pub fn check_points(&self, points: &[ControlPoint]) -> Result<()> {
        let for_fit = points.iter().filter(|point| point.is_for_fit());
        let pairs: Vec<Pair> = for_fit.map(|point| [point.local.into(), point.map.into()]).collect();
        self.check_pairs(&pairs)?;
        require_spread_of_most(&pairs.iter().map(|pair| [pair[1]; 2]).collect::<Vec<_>>(), self.levelled)
    }

    fn check_pairs(&self, pairs: &[Pair]) -> Result<()> {
        require_count(pairs, self.levelled)?;
        let is_tiny_on_purpose = self.scale.is_some_and(|scale| scale < MOST_DEGREES_PER_LENGTH);
        if is_tiny_on_purpose { Ok(()) } else { require_lengths(pairs) }
    }
}

/// A survey on the map. Lengths are in the map's unit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ControlFit {
    /// Takes the survey's frame to the map.
    pub map_from_world: [[f64; 4]; 4],
    /// The scale in that matrix.
    pub scale: f64,
    /// The scale that would fit best, in parts per million over 1.
    pub best_scale_ppm: f64,
    /// For each point, where the scan puts it less where the map does; `None` if its scan is not placed.
    pub residuals: Vec<Option<[f64; 3]>>,
    /// For each point, whether it takes part in the fit or, as a check point, tests it. A blunder does not, nor
    /// does a point that is disabled or whose scan is not placed.
    pub used: Vec<bool>,
    /// The places of the points that are left out for being far off the others' fit.
    pub blunders: Vec<usize>,
    /// Of the points in the fit.
    pub rmse: f64,
    /// Of the check points, if there are any.
    pub check_rmse: Option<f64>,
}

impl ControlFit {
    /// Takes a scan's points to the map.
    pub fn map_from_scan(&self, world_from_scan: &[[f64; 4]; 4]) -> [[f64; 4]; 4] {
        // Rows read as columns are the transpose, so the factors change places.
        (Matrix4::from(*world_from_scan) * Matrix4::from(self.map_from_world)).into()
    }
}

/// Fits `survey` to the map. A point that is far off the others' fit is left out, and listed in
/// [`blunders`](ControlFit::blunders).
///
/// Too few points, points on a line, degrees, and easting and northing in each other's place are invalid input. A
/// blunder that cannot be told from the other points is [no reliable result](Error::NoReliableResult), and so are a
/// scale that no map projection explains, and a fit that misses by more than the points' accuracy or 0.5% of their spread.
pub fn fit_control(survey: &Survey, points: &[ControlPoint], options: &ControlOptions) -> Result<ControlFit> {
    fit_control_with_kind(survey, points, options).map_err(Error::without_kind)
}

/// As [`fit_control`], with the kind of a refusal.
pub fn fit_control_with_kind(
    survey: &Survey,
    points: &[ControlPoint],
    options: &ControlOptions,
) -> Result<ControlFit> {
    options.validate()?;
    let pairs: Vec<Option<Pair>> =
        points.iter().map(|point| in_world(survey, point)).collect::<Result<_>>()?;
    let pairs_of = |places: &[usize]| places.iter().filter_map(|&place| pairs[place]).collect::<Vec<_>>();
    let mut used: Vec<_> =
        points.iter().zip(&pairs).map(|(point, pair)| point.enabled && pair.is_some()).collect();
    let (checks, mut fitted): (Vec<_>, Vec<_>) =
        (0..points.len()).filter(|&place| used[place]).partition(|&place| points[place].check);
    let chosen = |places: &[usize]| Chosen {
        pairs: pairs_of(places),
        names: places.iter().map(|&place| points[place].name.as_str()).collect(),
    };
    let (all, checks) = (chosen(&fitted), chosen(&checks));
    let noise = median(survey.links.iter().filter(|link| link.used).map(|link| link.rmse)).unwrap_or(0.0);
    let judge = Judge::new(&all.pairs, &checks.pairs, options, noise)?;
    let blunders: Vec<_> = judge.blunders(&all)?.into_iter().map(|own| fitted[own]).collect();
    blunders.iter().for_each(|&place| used[place] = false);
    fitted.retain(|&place| used[place]);
    let kept = chosen(&fitted);
    let (fit, free) =
        (judge.trusted_fit(&kept, &checks)?, Similarity::fit(&kept.pairs, None, options.levelled));
    Ok(ControlFit {
        map_from_world: fit.pose.to_homogeneous().prepend_scaling(fit.scale).transpose().into(),
        scale: fit.scale,
        best_scale_ppm: (free.scale - 1.0) * 1e6,
        residuals: pairs.iter().map(|pair| pair.map(|pair| fit.residual(&pair).into())).collect(),
        used,
        blunders,
        rmse: fit.rmse(&kept.pairs),
        check_rmse: (!checks.pairs.is_empty()).then(|| fit.rmse(&checks.pairs)),
    })
}

/// Some of the points.
struct Chosen<'a> {
    pairs: Vec<Pair>,
    names: Vec<&'a str>,
}

/// The tests of one set of control points, in their order.
struct Judge<'a> {
    options: &'a ControlOptions,
    scales: ScaleRange,
    misfit: Misfit<'a>,
    /// Of the scans.
    noise: f64,
}

impl<'a> Judge<'a> {
    /// Fails unless `pairs` can fix a survey, and have the right handedness and unit.
    fn new(pairs: &[Pair], checks: &[Pair], options: &'a ControlOptions, noise: f64) -> Result<Self> {
        options.check_pairs(pairs)?;
        require_spread_of_most(pairs, options.levelled)?;
        // A mirror image can pass for blunders, and a blunder can hide one, so it is sought before and after them.
        let spread = require_spread(pairs, options.levelled).ok();
        spread.map(|spread| require_unmirrored(pairs, checks, spread, options.levelled)).transpose()?;
        let scales = ScaleRange::of(pairs, options)?;
        Ok(Self { options, scales, misfit: Misfit::new(options, scales, noise), noise })
    }

    /// The places of the blunders among `points`. Fails if they cannot be told from the rest.
    fn blunders(&self, points: &Chosen) -> Result<Vec<usize>> {
        let suspects = match Search::new(&points.pairs, self.options, self.scales, self.noise).run() {
            Blunders::Found(found) => return Ok(found),
            Blunders::Unclear(suspects) => suspects,
        };
        if let Ok(spread) = require_spread(&points.pairs, self.options.levelled) {
            self.misfit.require_scale(&points.pairs, spread)?;
        }
        let names: Vec<_> = suspects.iter().map(|&place| points.names[place]).collect();
        Err(RefusalKind::InconsistentInput.error(format!(
            "the control points miss the survey by {:.3} RMS, and are too few to tell the blunder from the rest: check {}, or add points",
            self.scales.rmse(&points.pairs),
            names.join(", ")
        )))
    }

    /// The fit to the points that are `kept`. Fails unless it can be trusted.
    fn trusted_fit(&self, kept: &Chosen, checks: &Chosen) -> Result<Similarity> {
        let spread = require_spread(&kept.pairs, self.options.levelled)?;
        require_unmirrored(&kept.pairs, &checks.pairs, spread, self.options.levelled)?;
        self.misfit.require_scale(&kept.pairs, spread)?;
        let fit = self.misfit.trusted_fit(&kept.pairs, &kept.names, spread)?;
        self.misfit.require_accuracy(&kept.pairs, &kept.names)?;
        if count_targets(&kept.pairs) < ENOUGH_POINTS && !checks.pairs.is_empty() {
            self.require_checks_agree(kept, checks)?;
        }
        Ok(fit)
    }

    /// Few points can hide a blunder that the check points show. Fails unless only check points are at fault.
    fn require_checks_agree(&self, kept: &Chosen, checks: &Chosen) -> Result<()> {
        let mut all = Chosen {
            pairs: [&kept.pairs[..], &checks.pairs].concat(),
            names: [&kept.names[..], &checks.names].concat(),
        };
        for place in self.blunders(&all)?.into_iter().rev() {
            if place < kept.pairs.len() {
                return Err(RefusalKind::InconsistentInput.error(format!(
                    "the check points show that control point {} is wrong; correct it, or disable it and fit a check point in its place",
                    all.names[place]
                )));
            }
            all.pairs.remove(place);
            all.names.remove(place);
        }
        self.misfit.require_accuracy(&all.pairs, &all.names)
    }
}

/// Check points may show a mirror image where the fitted `pairs` cannot.
fn require_unmirrored(pairs: &[Pair], checks: &[Pair], spread: f64, levelled: bool) -> Result<()> {
    require_handedness(pairs, spread, levelled)?;
    require_handedness(&[pairs, checks].concat(), spread, levelled)
}

fn in_world(survey: &Survey, point: &ControlPoint) -> Result<Option<Pair>> {
    let sane = point.local.iter().chain(&point.map).all(|value| value.abs() < 1e15);
    let Some(scan) = survey.scans.get(point.scan).filter(|_| sane) else {
        return Err(Error::InvalidInput(format!(
            "control point {} needs one of the scans and finite coordinates",
            point.name
        )));
    };
    Ok(scan.world_from_scan().map(|rows| {
        [Matrix4::from(rows).transpose().transform_point(&point.local.into()).coords, point.map.into()]
    }))
}
