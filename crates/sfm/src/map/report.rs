//! Where a model lies, and how well.

use std::fmt;

use serde::{Serialize, Serializer};
use tiepoint_crs::CoordinateSystem;

/// Where a model lies, and how well it is determined.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Georeferencing {
    /// The system of the map; `None` if the model is on none.
    #[serde(serialize_with = "as_text")]
    pub crs: Option<CoordinateSystem>,
    /// map = model + offset.
    pub offset: [f64; 3],
    /// What the heights are measured from, in words.
    pub heights: Option<String>,
    /// How the marked points fit, if there are any.
    pub control: Option<ControlAccuracy>,
    /// How each kind of camera position fits.
    pub gps: Vec<GpsAccuracy>,
    /// One for each flight.
    pub gps_shifts: Vec<GpsShift>,
    /// In the order of their table.
    pub scale_bars: Vec<ScaleBarResidual>,
    /// One for each camera.
    pub lenses: Vec<LensPrecision>,
    /// What the geometry determines.
    pub precision: Precision,
}

/// How a model fits its control and check points. Lengths are in the map's unit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ControlAccuracy {
    /// The root mean square length of the residuals of the used points.
    pub rmse: Option<f64>,
    /// That of the check points.
    pub check_rmse: Option<f64>,
    /// The standard deviation of a control coordinate, as found from the residuals. The points are weighted by it.
    pub accuracy: Option<f64>,
    /// In the order of their list.
    pub points: Vec<ControlResidual>,
}

/// One marked point.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ControlResidual {
    /// As listed.
    pub name: String,
    /// Where its marks intersect, on the map; `None` unless two of them agree.
    pub position: Option<[f64; 3]>,
    /// That position less the listed one. Its z is 0 if no height is listed.
    pub residual: Option<[f64; 3]>,
    /// Whether it only tests the result.
    pub check: bool,
    /// False for a blunder, and for a point with too few marks.
    pub used: bool,
    /// How many of its marks agree.
    pub marks: usize,
}

/// How one kind of camera position fits. Lengths are in metres.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GpsAccuracy {
    /// `rtk` for positions that are stated to be good to centimetres, and `gps` for others.
    pub kind: String,
    /// How many are used.
    pub photos: usize,
    /// The standard deviation of an easting or a northing, as found from the residuals.
    pub horizontal: f64,
    /// That of a height; `None` if there are no heights.
    pub vertical: Option<f64>,
    /// The photos whose positions are blunders.
    pub rejected: Vec<String>,
}

/// The error that the positions of one flight have in common.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GpsShift {
    /// The flight's earliest photo.
    pub first_photo: String,
    /// How many photos it has.
    pub photos: usize,
    /// The stated positions less the adjusted ones, towards east, north and up, in metres.
    pub shift: [f64; 3],
}

/// One scale bar.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScaleBarResidual {
    /// The names of its ends.
    pub points: [String; 2],
    /// As listed.
    pub length: f64,
    /// The model's length less that; `None` if an end has too few marks.
    pub residual: Option<f64>,
    /// False for a blunder, and for a bar without a residual.
    pub used: bool,
}

/// The calibration of one camera.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LensPrecision {
    /// COLMAP's name for its model.
    pub model: String,
    /// The width and height of its photos.
    pub size: [usize; 2],
    /// COLMAP's names for its parameters.
    pub names: Vec<String>,
    /// Their values.
    pub values: Vec<f64>,
    /// Their standard deviations; `None` for one that is held, and beyond the 32 cameras with the most photos.
    pub deviations: Vec<Option<f64>>,
}

/// What the geometry of a block determines.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Precision {
    /// Whether the focal length of the camera with the most photos is given, or known to 1%.
    pub focal_length_determined: bool,
    /// Whether `dome_px` is at most 3, or the block has no dome to speak of.
    pub dome_determined: bool,
    /// The standard deviation of a bulge in the middle of the block, in ground pixels; `None` unless its photos look one way.
    pub dome_px: Option<f64>,
    /// `gimbal`, `horizon` or `ground`, if positions do not tell which way is up.
    pub levelled_by: Option<String>,
}

fn as_text<S: Serializer>(system: &Option<CoordinateSystem>, serializer: S) -> Result<S::Ok, S::Error> {
    system.as_ref().and_then(CoordinateSystem::to_text).serialize(serializer)
}

/// A few lines for a person, without a line break at the end.
impl fmt::Display for Georeferencing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.crs {
            Some(crs) => write!(f, "on the map in {}", crs.label())?,
            None if self.scale_bars.iter().any(|bar| bar.used) => {
                write!(f, "on no map, in the unit of the scale bars")?
            }
            None => write!(f, "on no map, and without a scale")?,
        }
        self.heights.iter().try_for_each(|heights| write!(f, "\nheights: {heights}"))?;
        let unit = self.crs.as_ref().and_then(|crs| crs.horizontal_unit()?.symbol()).unwrap_or("units");
        if let Some(ControlAccuracy { rmse, check_rmse, points, .. }) = &self.control {
            for (what, rmse, check) in [("control", rmse, false), ("check", check_rmse, true)] {
                let count = points
                    .iter()
                    .filter(|own| own.used && own.check == check && own.residual.is_some())
                    .count();
                rmse.iter().try_for_each(|rmse| {
                    write!(f, "\n{what} points: {count}, off by {rmse:.3} {unit} RMS")
                })?;
            }
        }
        for GpsAccuracy { kind, photos, horizontal, vertical, .. } in &self.gps {
            write!(f, "\n{} positions: {photos}, good to {horizontal:.2} m across", kind.to_uppercase())?;
            vertical.iter().try_for_each(|vertical| write!(f, " and {vertical:.2} m up"))?;
        }
        Ok(())
    }
}
