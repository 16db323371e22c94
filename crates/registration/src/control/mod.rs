//! Survey control: the motion from a survey's frame to the map, from points that are known in both.

mod blunders;
mod layout;
mod similarity;
#[cfg(test)]
mod tests;

use nalgebra::Matrix4;
use tiepoint_core::{Error, Result};

use self::blunders::{Blunders, Search};
use self::layout::{
    MOST_DEGREES_PER_LENGTH, median, require_count, require_handedness, require_lengths, require_spread,
    require_spread_of_most,
};
use self::similarity::{Pair, Similarity};
use crate::Survey;

/// A fit that misses by more than this share of the points' spread is not to be trusted.
const GROSS_MISFIT: f64 = 0.005;

/// A point that was picked in a scan and measured on the map.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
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
    /// Map lengths to one of the scans'; `None` fits it. Default: 1.
    pub scale: Option<f64>,
    /// The survey has z straight up, so it is turned about z alone, and two points are enough.
    pub levelled: bool,
}

impl Default for ControlOptions {
    fn default() -> Self {
        Self { scale: Some(1.0), levelled: false }
    }
}

impl ControlOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let scale = self.scale.unwrap_or(1.0);
        Error::require((1e-6..=1e6).contains(&scale), "scale", scale, "a factor above 0, such as 0.9996")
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
/// blunder that cannot be told from the other points is [no reliable result](Error::NoReliableResult), and so is a
/// fit that misses by more than 0.5% of the points' spread.
pub fn fit_control(survey: &Survey, points: &[ControlPoint], options: &ControlOptions) -> Result<ControlFit> {
    options.validate()?;
    let pairs: Vec<Option<Pair>> =
        points.iter().map(|point| in_world(survey, point)).collect::<Result<_>>()?;
    let pairs_of = |places: &[usize]| places.iter().filter_map(|&place| pairs[place]).collect::<Vec<_>>();
    let mut used: Vec<_> =
        points.iter().zip(&pairs).map(|(point, pair)| point.enabled && pair.is_some()).collect();
    let (checks, mut fitted): (Vec<_>, Vec<_>) =
        (0..points.len()).filter(|&place| used[place]).partition(|&place| points[place].check);
    let (all, checks) = (pairs_of(&fitted), pairs_of(&checks));
    options.check_pairs(&all)?;
    require_spread_of_most(&all, options.levelled)?;
    // A mirror image can pass for blunders, and a blunder can hide one, so it is sought before and after them.
    if let Ok(spread) = require_spread(&all, options.levelled) {
        require_unmirrored(&all, &checks, spread, options.levelled)?;
    }
    let noise = median(survey.links.iter().filter(|link| link.used).map(|link| link.rmse));
    let names: Vec<_> = fitted.iter().map(|&place| points[place].name.as_str()).collect();
    let blunders: Vec<_> = match Search::new(&all, options, noise).run() {
        Blunders::Found(found) => found.into_iter().map(|own| fitted[own]).collect(),
        Blunders::Unclear(suspects) => return Err(unclear_blunder(&all, &suspects, &names, options)),
    };
    blunders.iter().for_each(|&place| used[place] = false);
    fitted.retain(|&place| used[place]);
    let kept = pairs_of(&fitted);
    let names: Vec<_> = fitted.iter().map(|&place| points[place].name.as_str()).collect();
    let [fit, free] = trusted_fits(&kept, &checks, &names, options)?;
    let squares: f64 = checks.iter().map(|pair| fit.miss(pair).norm_squared()).sum();
    Ok(ControlFit {
        map_from_world: fit.pose.to_homogeneous().prepend_scaling(fit.scale).transpose().into(),
        scale: fit.scale,
        best_scale_ppm: (free.scale - 1.0) * 1e6,
        residuals: pairs.iter().map(|pair| pair.map(|pair| fit.miss(&pair).into())).collect(),
        used,
        blunders,
        rmse: fit.rmse,
        check_rmse: (!checks.is_empty()).then(|| (squares / checks.len() as f64).sqrt()),
    })
}

/// The fit to `pairs` as `options` ask, and that with a free scale. Fails unless the first can be trusted.
fn trusted_fits(
    pairs: &[Pair],
    checks: &[Pair],
    names: &[&str],
    options: &ControlOptions,
) -> Result<[Similarity; 2]> {
    let spread = require_spread(pairs, options.levelled)?;
    require_unmirrored(pairs, checks, spread, options.levelled)?;
    let fits = [options.scale, None].map(|scale| Similarity::fit(pairs, scale, options.levelled));
    if fits[0].rmse > GROSS_MISFIT * spread {
        Err(gross_misfit(pairs, names, spread, options))
    } else {
        Ok(fits)
    }
}

/// Check points may show a mirror image where the fitted `pairs` cannot.
fn require_unmirrored(pairs: &[Pair], checks: &[Pair], spread: f64, levelled: bool) -> Result<()> {
    require_handedness(pairs, spread, levelled)?;
    require_handedness(&[pairs, checks].concat(), spread, levelled)
}

fn unclear_blunder(pairs: &[Pair], suspects: &[usize], names: &[&str], options: &ControlOptions) -> Error {
    let rmse = Similarity::fit(pairs, options.scale, options.levelled).rmse;
    let names: Vec<_> = suspects.iter().map(|&place| names[place]).collect();
    Error::NoReliableResult(format!(
        "the control points miss the survey by {rmse:.3} RMS, and are too few to tell the blunder from the rest: check {}, or add points",
        names.join(", ")
    ))
}

fn gross_misfit(pairs: &[Pair], names: &[&str], spread: f64, options: &ControlOptions) -> Error {
    let [fit, free] = [options.scale, None].map(|scale| Similarity::fit(pairs, scale, options.levelled));
    let cause = if free.rmse < GROSS_MISFIT * spread {
        format!("they fit at a scale of {:.6}, so check the units, or give --scale", free.scale)
    } else {
        let without = |own: usize| {
            Similarity::fit(&[&pairs[..own], &pairs[own + 1..]].concat(), options.scale, options.levelled)
                .rmse
        };
        let worst = (0..pairs.len()).map(without).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        format!("the rest fit best without {}, so check that first", names[worst.map_or(0, |(own, _)| own)])
    };
    Error::NoReliableResult(format!("the control points miss the survey by {:.3} RMS: {cause}", fit.rmse))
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
