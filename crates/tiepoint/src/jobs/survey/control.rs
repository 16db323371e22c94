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
    warnings: Vec<String>,
}

impl<'a> Control<'a> {
    pub fn read(file: &'a ControlFile, stations: &Stations, registration: &RegisterOptions) -> Result<Self> {
        let mut options = ControlOptions::default();
        (options.scale, options.levelled) = (file.scale, registration.levelled);
        options.validate()?;
        let table = tiepoint_io::read_control(&file.path)?;
        if table.coordinate_system.is_some_and(|system| system.is_geographic()) {
            let problem = "gives longitude and latitude, and degrees cannot be fitted as lengths; give eastings and northings";
            return Err(Error::file(&file.path, problem));
        }
        let points = find_stations(table.rows, stations, &file.path)?;
        let warnings =
            table.warnings.iter().map(|warning| format!("{}: {warning}", file.path.display())).collect();
        options.check_points(&points).map_err(|error| about(&file.path, error))?;
        Ok(Self { path: &file.path, points, options, warnings })
    }

    /// Carries `report` to the map, or gives it a refusal.
    pub fn apply(self, report: &mut SurveyReport, warnings: &mut Vec<String>) -> Result<()> {
        warnings.extend(self.warnings);
        let fit = match fit_control(&report.survey, &self.points, &self.options) {
            Err(Error::NoReliableResult(reason)) => {
                report.refusal = Some(reason);
                return Ok(());
            }
            fit => fit.map_err(|error| about(self.path, error))?,
        };
        let lost = self
            .points
            .iter()
            .zip(&fit.residuals)
            .filter(|(point, residual)| point.enabled && residual.is_none());
        warnings.extend(
            lost.map(|(point, _)| {
                format!("control point {} is not used: its scan is not placed", point.name)
            }),
        );
        for &place in &fit.blunders {
            let (name, [x, y, z]) = (&self.points[place].name, fit.residuals[place].unwrap_or_default());
            let (miss, rmse) = (x.hypot(y).hypot(z), fit.rmse);
            warnings.push(format!(
                "control point {name} is left out: it is {miss:.3} off the fit of the others, which miss by {rmse:.4} RMS; check its coordinates"
            ));
        }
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

/// The rows of the table at `path`, each with the station that it names. A disabled row may name any.
fn find_stations(rows: Vec<ControlRow>, stations: &Stations, path: &Path) -> Result<Vec<ControlPoint>> {
    let mut points = Vec::new();
    for row in rows {
        let scan = match stations.named(&row.scan) {
            Err(_) if !row.enabled => continue,
            found => found.map_err(|problem| Error::file(path, format!("line {}: {problem}", row.line)))?,
        };
        let mut point =
            ControlPoint::new(row.name.unwrap_or(format!("line {}", row.line)), scan, row.local, row.map);
        (point.check, point.enabled) = (row.check, row.enabled);
        points.push(point);
    }
    Ok(points)
}
