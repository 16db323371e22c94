//! Carries coordinates from one system to another.

use proj4rs::Proj;
use tiepoint_core::{Error, Result};

use crate::CoordinateSystem;
use crate::definition::Definition;
use crate::horizontal::{Horizontal, Kind};
use crate::vertical::Vertical;

/// The conversion from one coordinate system to another.
///
/// Projections and units are converted exactly. A change of datum is a Helmert transformation by way of WGS 84, which
/// is good to a few metres. Heights change their unit, and keep their datum: there is no geoid model.
///
/// ```
/// use tiepoint_crs::{CoordinateSystem, Reprojection};
///
/// let (degrees, utm) = (CoordinateSystem::from_epsg(4326), CoordinateSystem::from_epsg(32633));
/// let [easting, northing, height] = Reprojection::new(&degrees, &utm)?.apply([15.0, 0.0, 7.0]).unwrap();
/// assert!((easting - 500_000.0).abs() < 1e-6 && northing.abs() < 1e-6 && height == 7.0);
/// # Ok::<(), tiepoint_core::Error>(())
/// ```
pub struct Reprojection {
    horizontal: Step,
    /// The metres upwards in one unit of the source's z, and of the target's.
    metres_up: [f64; 2],
    warnings: Vec<String>,
}

enum Step {
    /// Both have the same axes, and x and y are multiplied by this.
    Scale(f64),
    Geodetic(Box<[End; 2]>),
}

/// The source or the target of a geodetic step.
struct End {
    proj: Proj,
    /// The radians in a unit of x and y, or 1 if they are lengths, which `proj` converts itself.
    radians: f64,
}

impl Reprojection {
    /// Fails with [`Error::InvalidInput`], which names the system, if a projection is not known or the shift between
    /// two datums needs a grid.
    pub fn new(from: &CoordinateSystem, to: &CoordinateSystem) -> Result<Self> {
        let (source, target, mut warnings) = (from.definition(), to.definition(), Vec::new());
        let horizontal = if from == to || source.horizontal.same_as(&target.horizontal) {
            Step::Scale(1.0)
        } else {
            geodetic([&source, &target], &mut warnings).map_err(|cause| {
                let (from, to) = (from.label(), to.label());
                Error::InvalidInput(format!("{from} cannot be transformed to {to}, since {cause}; reproject it with PDAL or GDAL first"))
            })?
        };
        let is_geocentric = |own: &Definition| own.horizontal.kind == Kind::Geocentric;
        let heights = |own: &Definition| {
            if is_geocentric(own) { Vertical::ellipsoidal(None) } else { own.vertical.clone() }
        };
        let [ours, theirs] = [heights(&source), heights(&target)];
        if ours.datum_differs(&theirs) {
            let [from, to] = [ours, theirs].map(|own| own.label().unwrap_or_default());
            warnings.push(format!(
                "the heights are not converted from {from} to {to}, which needs a geoid model"
            ));
        }
        Ok(Self { horizontal, metres_up: metres_up(&source, &target), warnings })
    }

    /// The change of units alone, for coordinates whose place in `to` is found by other means.
    ///
    /// Both systems have lengths for x and y. A unit that is not stated is taken to be the other system's.
    #[doc(hidden)]
    pub fn of_units(from: &CoordinateSystem, to: &CoordinateSystem) -> Self {
        let (source, target) = (from.definition(), to.definition());
        let units = source.horizontal.unit.zip(target.horizontal.unit);
        let scale = units.map_or(1.0, |(from, to)| from.size() / to.size());
        Self { horizontal: Step::Scale(scale), metres_up: metres_up(&source, &target), warnings: Vec::new() }
    }

    /// Whether it leaves every point as it is.
    pub fn is_identity(&self) -> bool {
        self.scales() == Some([1.0; 3])
    }

    /// The factors of x, y and z, if it is no more than a change of units.
    #[doc(hidden)]
    pub fn scales(&self) -> Option<[f64; 3]> {
        let Step::Scale(scale) = self.horizontal else { return None };
        Some([scale, scale, self.metres_up[0] / self.metres_up[1]])
    }

    /// What limits its accuracy, one line each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// `None` if the point is not finite, or lies outside either projection.
    pub fn apply(&self, [x, y, z]: [f64; 3]) -> Option<[f64; 3]> {
        let height = z * (self.metres_up[0] / self.metres_up[1]);
        let result = match &self.horizontal {
            Step::Scale(scale) => [x * scale, y * scale, height],
            Step::Geodetic(ends) => {
                let [source, target] = &**ends;
                // The third coordinate of a geocentric system is in the unit of the other two.
                let metres = |end: &End, metres_up: f64| if end.proj.is_geocent() { 1.0 } else { metres_up };
                let mut point =
                    (x * source.radians, y * source.radians, z * metres(source, self.metres_up[0]));
                let is_place =
                    !source.proj.is_latlong() || point.1.abs() <= std::f64::consts::FRAC_PI_2 + 1e-12;
                (is_place && (x + y + z).is_finite()).then_some(())?;
                proj4rs::transform::transform(&source.proj, &target.proj, &mut point).ok()?;
                let is_geocentric = source.proj.is_geocent() || target.proj.is_geocent();
                let z = if is_geocentric { point.2 / metres(target, self.metres_up[1]) } else { height };
                [point.0 / target.radians, point.1 / target.radians, z]
            }
        };
        result.iter().all(|value| value.is_finite()).then_some(result)
    }
}

fn metres_up(source: &Definition, target: &Definition) -> [f64; 2] {
    source.metres_up().zip(target.metres_up()).map_or([1.0; 2], Into::into)
}

/// The step by way of longitude and latitude, or why there is none.
fn geodetic(systems: [&Definition; 2], warnings: &mut Vec<String>) -> Result<Step, String> {
    let [source, target] = systems.map(|own| &own.horizontal);
    let end = |which: &str, own: &Horizontal, shift| {
        let proj = own.proj(shift).ok_or_else(|| match own.kind {
            Kind::Local => format!("the {which} is not tied to the Earth"),
            _ => format!("the definition of the {which} is not known"),
        })?;
        let radians = own.unit.filter(|_| proj.is_latlong()).map_or(1.0, |unit| unit.size());
        Ok::<_, String>(End { proj, radians })
    };
    let mut shifts = [None; 2];
    if let (Some(ours), Some(theirs)) = (&source.datum, &target.datum)
        && !ours.same_as(theirs)
    {
        let (from, to) = (ours.label(), theirs.label());
        shifts = [ours.shift(), theirs.shift()];
        if shifts.contains(&None) {
            return Err(format!("the datum shift from {from} to {to} is not known"));
        }
        warnings.push(format!("the datum shift from {from} to {to} is good to a few metres only"));
    }
    Ok(Step::Geodetic(Box::new([end("first", source, shifts[0])?, end("second", target, shifts[1])?])))
}
