//! Ties a survey to the map through a table of control points.

use std::path::{Path, PathBuf};

use tiepoint_io::ControlRow;

use super::SurveyReport;
use crate::jobs::run::about;
use crate::jobs::stations::Stations;
use crate::{
    ControlFit, ControlOptions, ControlPoint, Error, Placement, RegisterOptions, Result, Survey, fit_control,
};

/// Points may miss by this many times the noise.
const NOISE_MARGIN: f64 = 10.0;
/// So many control points show a blunder in any direction.
const ENOUGH_POINTS: usize = 5;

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
        warnings.extend(doubts(&self.points, &fit, &report.survey));
        for place in &mut report.survey.scans {
            if let Placement::Placed(pose) = place {
                *pose = fit.map_from_scan(pose);
            }
        }
        report.control = Some((self.points, fit));
        Ok(())
    }
}

/// A warning for each point that is not used although it is enabled, and for misses that the noise does not explain.
fn doubts(points: &[ControlPoint], fit: &ControlFit, survey: &Survey) -> Vec<String> {
    let (mut warnings, rmse) = (Vec::new(), fit.rmse);
    for (place, ControlPoint { name, enabled, .. }) in points.iter().enumerate() {
        match fit.residuals[place] {
            None if *enabled => warnings.push(format!("control point {name} is not used: its scan is not placed")),
            Some([x, y, z]) if fit.blunders.contains(&place) => warnings.push(format!(
                "control point {name} is left out: it is {:.3} off the fit of the others, which miss by {rmse:.4} RMS; check its coordinates",
                x.hypot(y).hypot(z)
            )),
            _ => {}
        }
    }
    let noise =
        fit.scale * survey.links.iter().filter(|link| link.used).map(|link| link.rmse).fold(0.0, f64::max);
    let fitted = points.iter().zip(&fit.used).filter(|(point, used)| **used && !point.check).count();
    if fitted < ENOUGH_POINTS && rmse > NOISE_MARGIN * noise {
        warnings.push(format!("the control points miss by {rmse:.4} RMS, far more than the scans do, and {fitted} are too few to rule out a blunder; add points"));
    }
    if let Some(rms) = fit.check_rmse.filter(|&rms| rms > NOISE_MARGIN * noise.max(rmse)) {
        warnings.push(format!("the check points miss by {rms:.4} RMS, far more than the fit or the scans do; check them and the control points"));
    }
    warnings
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
