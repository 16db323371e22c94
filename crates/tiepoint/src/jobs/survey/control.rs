//! Ties a survey to the map through a table of control points.

use std::path::{Path, PathBuf};

use tiepoint_cloud::CommonFrame;
use tiepoint_io::{ControlRow, ControlTable};
use tiepoint_registration::fit_control_with_kind;

use super::SurveyReport;
use super::map::Map;
use super::prepare::Prepared;
use crate::jobs::run::about;
use crate::jobs::stations::Stations;
use crate::{
    Cloud, ControlFit, ControlOptions, ControlPoint, CoordinateSystem, Error, Placement, RegisterOptions,
    Result, Survey,
};

/// Points may miss by this many times the noise.
const NOISE_MARGIN: f64 = 10.0;

/// A table of control points, and how to fit it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ControlFile {
    /// The table.
    pub path: PathBuf,
    /// As [`ControlOptions::scale`].
    pub scale: Option<f64>,
    /// As [`ControlOptions::accuracy`].
    pub accuracy: Option<f64>,
    /// The system of its map coordinates, which becomes the output's. For degrees or Web Mercator, the output is in their
    /// UTM zone. Scans that have a system are converted to the output's. For others, a `scale` of 1 stands for that zone's scale factor.
    pub crs: Option<CoordinateSystem>,
}

impl ControlFile {
    /// For a rigid fit.
    pub fn of(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), scale: Some(1.0), accuracy: None, crs: None }
    }
}

pub struct Control<'a> {
    path: &'a Path,
    points: Vec<ControlPoint>,
    options: ControlOptions,
    map: Option<Map>,
    warnings: Vec<String>,
}

impl<'a> Control<'a> {
    pub fn read(file: &'a ControlFile, stations: &Stations, registration: &RegisterOptions) -> Result<Self> {
        let mut options = ControlOptions::default();
        (options.scale, options.levelled) = (file.scale, registration.levelled);
        options.accuracy = file.accuracy;
        options.validate()?;
        let table = tiepoint_io::read_control(&file.path)?;
        let scans = stations.reference().and_then(|station| stations.system(station));
        let system = system_of(&table, file.crs.as_ref(), scans)
            .map_err(|problem| Error::file(&file.path, problem))?;
        let mut points = with_stations(table.rows, stations, &file.path)?;
        let map = system
            .map(|system| Map::of(&system, &mut points))
            .transpose()
            .map_err(|error| about(&file.path, error))?;
        // Scans that are tied to the Earth are projected to the map. Others have the lengths of the ground.
        if options.scale == Some(1.0) && scans.is_none_or(CoordinateSystem::is_local) {
            options.scale = Some(map.as_ref().map_or(1.0, |map| map.scale_factor));
        }
        let unit = map.as_ref().and_then(|map| map.frame.working_system()?.horizontal_unit());
        options.map_unit = unit.map(|unit| unit.size()).or(table.metres[0]);
        let warnings =
            table.warnings.iter().map(|warning| format!("{}: {warning}", file.path.display())).collect();
        options.check_points(&points).map_err(|error| about(&file.path, error))?;
        Ok(Self { path: &file.path, points, options, map, warnings })
    }

    /// The frame of the map, if its system is named.
    pub fn frame(&self) -> Option<&CommonFrame> {
        self.map.as_ref().map(|map| &map.frame)
    }

    /// Carries `report` to the map, or fails with a refusal.
    pub fn apply(
        mut self,
        report: &mut SurveyReport,
        prepared: &[Prepared],
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        warnings.extend(self.warnings);
        for point in &mut self.points {
            match prepared[point.scan].conversion.applied(Cloud::new(vec![point.local])) {
                Ok(converted) => point.local = converted.points[0],
                Err(error) if point.enabled => return Err(about(self.path, error)),
                Err(_) => {}
            }
        }
        let fit = fit_control_with_kind(&report.survey, &self.points, &self.options)
            .map_err(|error| about(self.path, error))?;
        warnings.extend(doubts(&self.points, &fit, &report.survey, self.options.levelled));
        for place in &mut report.survey.scans {
            if let Placement::Placed(pose) = place {
                *pose = fit.map_from_scan(pose);
            }
        }
        report.control = Some((self.points, fit));
        Ok(())
    }
}

/// The system of a table's map coordinates, from the one that is `named` and the units in its header. An error says
/// why it cannot be told. `scans` is the system of the scans.
fn system_of(
    table: &ControlTable,
    named: Option<&CoordinateSystem>,
    scans: Option<&CoordinateSystem>,
) -> Result<Option<CoordinateSystem>, String> {
    let is_geographic =
        |system: Option<&CoordinateSystem>| system.is_some_and(CoordinateSystem::is_geographic);
    if is_geographic(table.coordinate_system.as_ref()) && !is_geographic(named) {
        let problem = "gives longitude and latitude, and degrees cannot be fitted as lengths; name their system, as in --crs EPSG:4326";
        return Err(problem.into());
    }
    let Some(named) = named else {
        let has_two_units =
            |own: &&CoordinateSystem| !own.is_geographic() && own.horizontal_unit() != own.vertical_unit();
        return scans.filter(has_two_units).map_or(Ok(None), |own| {
            Err(format!("may have heights in another unit than x and y, as the scans in {} have; name its system with --crs", own.label()))
        });
    };
    match table.metres[0].zip(named.horizontal_unit()) {
        Some((metres, unit)) if !unit.is_about(metres) => Err(format!(
            "gives x and y in another unit than the {} of {}; check --crs",
            unit.name(),
            named.label()
        )),
        _ => Ok(Some(named.with_height_unit(table.metres[1]))),
    }
}

/// A warning for each point that is not used although it is enabled, for check points that miss, and for a fit that nothing checks.
fn doubts(points: &[ControlPoint], fit: &ControlFit, survey: &Survey, levelled: bool) -> Vec<String> {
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
    let mut targets: Vec<_> =
        points.iter().zip(&fit.used).filter(|(_, used)| **used).map(|(point, _)| point.map).collect();
    targets.sort_by(|a, b| a.partial_cmp(b).expect("they are finite"));
    targets.dedup();
    if targets.len() <= if levelled { 2 } else { 3 } {
        let across = if levelled { "line" } else { "plane" };
        warnings.push(format!(
            "{} control points cannot show an error across their {across}; add points or check points",
            targets.len()
        ));
    }
    if let Some(rms) = fit.check_rmse.filter(|&rms| rms > NOISE_MARGIN * noise.max(rmse)) {
        warnings.push(format!("the check points miss by {rms:.4} RMS, far more than the fit or the scans do; check them and the control points"));
    }
    warnings
}

/// The rows of the table at `path`, each with the station that it names. A disabled row may name any.
fn with_stations(rows: Vec<ControlRow>, stations: &Stations, path: &Path) -> Result<Vec<ControlPoint>> {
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
