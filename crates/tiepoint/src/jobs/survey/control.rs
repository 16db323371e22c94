//! Ties a survey to the map through a table of control points.

use std::path::{Path, PathBuf};

use tiepoint_io::ControlRow;

use super::SurveyReport;
use crate::jobs::run::about;
use crate::jobs::stations::Stations;
use crate::{ControlOptions, ControlPoint, Error, Placement, RegisterOptions, Result, fit_control};

/// Check points may miss by this many times the noise.
const CHECK_MARGIN: f64 = 10.0;

/// A table of control points, and how to fit it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ControlFile {
    /// The table.
    pub path: PathBuf,
    /// As [`ControlOptions::scale`].
    pub scale: Option<f64>,
}

impl ControlFile {
    /// For a rigid fit.
    pub fn of(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), scale: Some(1.0) }
    }
}

pub struct Control<'a> {
    path: &'a Path,
    points: Vec<ControlPoint>,
    options: ControlOptions,
}

impl<'a> Control<'a> {
    pub fn read(file: &'a ControlFile, stations: &Stations, registration: &RegisterOptions) -> Result<Self> {
        let mut options = ControlOptions::default();
        (options.scale, options.levelled) = (file.scale, registration.levelled);
        options.validate()?;
        let points = read_points(stations, &file.path)?;
        options.check_points(&points).map_err(|error| about(&file.path, error))?;
        Ok(Self { path: &file.path, points, options })
    }

    /// Carries `report` to the map, or gives it a refusal.
    pub fn apply(self, report: &mut SurveyReport, warnings: &mut Vec<String>) -> Result<()> {
        let fit = match fit_control(&report.survey, &self.points, &self.options) {
            Err(Error::NoReliableResult(reason)) => {
                report.refusal = Some(reason);
                return Ok(());
            }
            fit => fit.map_err(|error| about(self.path, error))?,
        };
        let lost = self.points.iter().zip(&fit.residuals).filter(|(_, residual)| residual.is_none());
        warnings.extend(
            lost.map(|(point, _)| {
                format!("control point {} is not used: its scan is not placed", point.name)
            }),
        );
        let noise = report
            .survey
            .links
            .iter()
            .filter(|link| link.used)
            .map(|link| link.rmse)
            .fold(fit.rmse, f64::max);
        if let Some(rms) = fit.check_rmse.filter(|&rms| rms > CHECK_MARGIN * noise) {
            warnings.push(format!("the check points miss by {rms:.4} RMS, far more than the fit or the scans do; check them and the control points"));
        }
        for place in &mut report.survey.scans {
            if let Placement::Placed(pose) = place {
                *pose = fit.map_from_scan(pose);
            }
        }
        report.control = Some((self.points, fit));
        Ok(())
    }
}

/// Reads a table of control points, and finds the station that each row names.
fn read_points(stations: &Stations, path: &Path) -> Result<Vec<ControlPoint>> {
    let point = |row: ControlRow| {
        let scan = stations
            .named(&row.scan)
            .map_err(|problem| Error::file(path, format!("line {}: {problem}", row.line)))?;
        let mut point =
            ControlPoint::new(row.name.unwrap_or(format!("line {}", row.line)), scan, row.local, row.map);
        point.check = row.check;
        Ok(point)
    };
    tiepoint_io::read_control(path)?.into_iter().map(point).collect()
}
