//! Reads what places a block on the map, before the matching starts, and then places each of its models.
//!
//! | File | Does |
//! |---|---|
//! | `control` | Reads the control list and the scale bars |
//! | `positions` | Takes the cameras' positions from a table or from the photos' tags |
//! | `systems` | Checks coordinates against their system and against each other, and chooses the map |

mod control;
mod positions;
#[cfg(feature = "requests")]
pub(super) mod request;
mod systems;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use nalgebra::Vector3;
use tiepoint_crs::TangentFrame;
use tiepoint_io::{Geotag, PhotoFile};
use tiepoint_scene::SparseModel;
use tiepoint_sfm::map::{Capture, Survey, place};
pub use tiepoint_sfm::map::{
    ControlAccuracy, ControlResidual, Georeferencing, GpsAccuracy, GpsShift, LensPrecision, Precision,
    ScaleBarResidual,
};
use tiepoint_sfm::mapper::Solution;

use self::control::Control;
use self::positions::Positions;
use crate::{Context, CoordinateSystem, Error, RefusalKind, Result};

/// What places a model on the map, besides the photos' own tags.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MapOptions {
    /// Ground control and other marked points, laid out as OpenDroneMap's `gcp_list.txt`.
    pub gcp: Option<PathBuf>,
    /// The names of the points in that list that only test the result.
    pub check_points: Vec<String>,
    /// The system of the result. By default it is the control's, or else that of the positions; for degrees and Web
    /// Mercator it is their UTM zone on WGS 84.
    pub output_crs: Option<CoordinateSystem>,
    /// A table of camera positions, which replace those in the photos' tags.
    pub positions: Option<PathBuf>,
    /// The system of that table, if it states none.
    pub positions_crs: Option<CoordinateSystem>,
    /// A table of known distances between the points of `gcp`.
    pub scale_bars: Option<PathBuf>,
    /// The standard deviation of a control coordinate, in metres or in a local system's unit. By default it is half a
    /// ground pixel. The residuals may raise it.
    pub control_accuracy: Option<f64>,
    /// That of a camera's easting or northing in metres, in place of what tags or the table state.
    pub gps_accuracy: Option<f64>,
    /// Whether the positions in the photos' tags are left out.
    pub ignore_gps: bool,
}

impl MapOptions {
    /// The inputs that it names.
    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.gcp, &self.positions, &self.scale_bars].into_iter().filter_map(|path| path.as_deref())
    }

    fn validate(&self) -> Result<()> {
        for (name, value) in
            [("control_accuracy", self.control_accuracy), ("gps_accuracy", self.gps_accuracy)]
        {
            value
                .iter()
                .try_for_each(|own| Error::require(own.is_normal() && *own > 0.0, name, own, "above 0"))?;
        }
        let needs_list =
            !self.check_points.is_empty() || self.scale_bars.is_some() || self.control_accuracy.is_some();
        let problem = match &self.output_crs {
            _ if needs_list && self.gcp.is_none() => {
                "check points, scale bars and a control accuracy need a list of marks; give it with --gcp"
            }
            _ if self.positions_crs.is_some() && self.positions.is_none() => {
                "--positions-crs needs a table; give it with --positions"
            }
            Some(system) if system.is_geographic() => {
                "a model cannot be in degrees; give --output-crs a projected system"
            }
            _ => return Ok(()),
        };
        Err(Error::InvalidOption(problem.into()))
    }
}

/// All that places the photos of a block, in the coordinates of its map.
pub(super) struct Map {
    options: MapOptions,
    /// `None` if nothing has coordinates.
    system: Option<CoordinateSystem>,
    frame: Option<TangentFrame>,
    /// The index of each photo, by its name.
    photos: HashMap<String, usize>,
    /// One for each photo.
    captures: Vec<Capture>,
    control: Control,
    warnings: Vec<String>,
}

impl Map {
    pub fn read(options: &MapOptions, photos: &[PhotoFile]) -> Result<Self> {
        options.validate()?;
        let names: Vec<&str> = photos.iter().map(|photo| photo.name.as_str()).collect();
        let geotags: Vec<Geotag> = photos.iter().map(|photo| Geotag::read(&photo.path)).collect();
        let mut warnings = Vec::new();
        let mut control = Control::read(options, photos, &names, &mut warnings)?;
        let mut positions =
            Positions::read(options, &names, &geotags, control.source.as_ref(), &mut warnings)?;
        if let Some(source) = &mut control.source {
            source.check(positions.source.as_ref(), &mut warnings)?;
        }
        let chosen = match control.source.as_ref().or(positions.source.as_ref()) {
            Some(source) => Some(source.map(options.output_crs.as_ref(), &mut warnings)?),
            None if options.output_crs.is_some() => {
                return Err(Error::InvalidInput(
                    "nothing places the block in the system of --output-crs: no photo has a position, and there is no control".into(),
                ));
            }
            None => None,
        };
        if let Some((map, _)) = &chosen {
            control
                .source
                .iter_mut()
                .try_for_each(|source| source.convert(map).map(|limits| warnings.extend(limits)))?;
            positions.convert(map, control.source.is_some(), &mut warnings)?;
        }
        if positions.source.is_none() {
            control.require_datum()?;
        }
        let capture = |(photo, tag): (usize, &Geotag)| Capture {
            fix: positions.fix(photo),
            time: tag.time,
            relative_height: tag.relative_height,
            down: tag.down,
            gravity: tag.gravity.map(Into::into),
        };
        let captures = geotags.iter().enumerate().map(capture).collect();
        let photos = names.into_iter().map(String::from).zip(0..).collect();
        let (system, frame) = chosen.unzip();
        Ok(Self { options: options.clone(), system, frame, photos, captures, control, warnings })
    }

    /// When a photo was taken, in seconds.
    pub fn time(&self, name: &str) -> Option<f64> {
        self.capture(name).time
    }

    /// About where a photo was taken, in a Cartesian frame.
    pub fn position(&self, name: &str) -> Option<Vector3<f64>> {
        Some(self.frame.as_ref()?.locate(self.capture(name).fix?.place.or_height(0.0))?.into())
    }

    /// Gives the model to write, and its place. One other than the main model stays on no map if it cannot be placed.
    pub fn place(
        &self,
        context: &Context,
        Solution { model, adjustment, .. }: Solution,
        is_main: bool,
        warnings: &mut Vec<String>,
    ) -> Result<(SparseModel, Georeferencing)> {
        let survey = self.survey(&model);
        if is_main {
            warnings.extend(self.warnings.iter().cloned());
            let placed = place(context, model, &adjustment, &survey, warnings)?;
            let is_demanded = self.options.output_crs.is_some() || self.options.positions.is_some();
            if is_demanded && placed.1.crs.is_none() {
                let reason = "the camera positions do not fit the photos, or are too close together to place them; check them and their system, or add control";
                return Err(RefusalKind::InconsistentInput.error(reason));
            }
            return Ok(placed);
        }
        place(context, model.clone(), &adjustment, &survey, &mut Vec::new()).or_else(|error| {
            warnings.push(format!(
                "the group of {} is on no map: {}",
                model.images[0].name,
                error.into_refusal()?
            ));
            let captures = survey.captures.iter().map(|&capture| Capture { fix: None, ..capture }).collect();
            place(context, model, &adjustment, &Survey { captures, ..Survey::default() }, &mut Vec::new())
        })
    }

    fn capture(&self, name: &str) -> Capture {
        self.photos.get(name).map(|&photo| self.captures[photo]).unwrap_or_default()
    }

    fn survey(&self, model: &SparseModel) -> Survey {
        let captures: Vec<_> = model.images.iter().map(|image| self.capture(&image.name)).collect();
        let images = model
            .images
            .iter()
            .zip(0..)
            .filter_map(|(image, index)| Some((*self.photos.get(&image.name)?, index)));
        Survey {
            map: self.system.clone(),
            fixes_are_listed: self.options.positions.is_some(),
            points: self.control.points(model, &images.collect(), &captures),
            captures,
            bars: self.control.bars.clone(),
            control_deviation: self.options.control_accuracy,
        }
    }
}

/// A file's own `warnings`, each after its name.
fn about(path: &Path, warnings: &[String]) -> Vec<String> {
    warnings.iter().map(|warning| format!("{}: {warning}", path.display())).collect()
}
