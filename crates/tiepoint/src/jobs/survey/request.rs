//! `register-all`.

use std::borrow::Cow;

use clap::ValueEnum;

use super::{ControlFile, SurveyReport, register_all};
use crate::jobs::scan_pair::request::Common;
use crate::jobs::{Station, find_stations};
use crate::request::prelude::*;
use crate::{
    ControlFit, ControlPoint, CoordinateSystem, Placement, StationReport, StationStatus, SurveyLink,
};

#[derive(Args, Deserialize)]
pub struct RegisterAll {
    /// The scans. Each scan of an E57 or PTX file is a station
    #[arg(required = true)]
    scans: Vec<FilePath>,
    /// Write all placed scans as one cloud
    #[arg(short, long, value_name = "FILE")]
    output: Option<FilePath>,
    /// Carry the result to the map by a table of: scan, x y z in that scan, x y z on the map. --crs then names the map's system
    #[arg(long, value_name = "FILE")]
    control: Option<FilePath>,
    /// Map lengths to one of the scans', such as 0.9996, or `free` to fit it within 0.2% of 1 [default: 1]
    #[arg(long, value_name = "FACTOR", requires = "control")]
    scale: Option<NumberOr<Free>>,
    /// The standard deviation of a control coordinate, in the map's unit [default: 2 cm for fewer than five points]
    #[arg(long, value_name = "SIZE", requires = "control")]
    control_accuracy: Option<f64>,
    /// Hold this station where its coordinates put it: its name, FILE or FILE:N. May be repeated
    #[arg(long, value_name = "STATION")]
    fixed: Vec<String>,
    /// More stations to hold, by their places among all scans.
    #[arg(skip)]
    fixed_indices: Vec<usize>,
    /// Place the stations by their points alone, whatever poses their files store
    #[arg(long)]
    ignore_stored_poses: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
enum Free {
    Free,
}

#[derive(Serialize)]
struct RegisterAllReport<'a> {
    scans: Vec<ScanReport<'a>>,
    placed: usize,
    links: Vec<LinkReport>,
    pairs_tried: usize,
    coordinate_system: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    control: Option<ControlReport<'a>>,
}

#[derive(Serialize)]
struct ScanReport<'a> {
    file: Cow<'a, str>,
    scan: usize,
    name: Option<&'a str>,
    world_from_scan: Option<[[f64; 4]; 4]>,
    reason: Option<&'a str>,
    status: String,
    moved_distance: Option<f64>,
    moved_degrees: Option<f64>,
}

#[derive(Serialize)]
struct LinkReport {
    source: usize,
    target: usize,
    used: bool,
    residual: f64,
    rmse: f64,
    overlap: f64,
}

#[derive(Serialize)]
struct ControlReport<'a> {
    points: Vec<PointReport<'a>>,
    rmse: f64,
    check_rmse: Option<f64>,
    scale: f64,
    best_scale_ppm: f64,
}

#[derive(Serialize)]
struct PointReport<'a> {
    name: &'a str,
    scan: usize,
    check: bool,
    used: bool,
    residual: Option<[f64; 3]>,
}

impl<'a> RegisterAllReport<'a> {
    fn of(SurveyReport { stations, survey, control, coordinate_system, .. }: &'a SurveyReport) -> Self {
        let scan = |((station, place), report): ((&'a Station, &'a Placement), &StationReport)| ScanReport {
            file: station.file.to_string_lossy(),
            scan: station.scan,
            name: station.name.as_deref(),
            world_from_scan: place.world_from_scan(),
            reason: if let Placement::NotPlaced(reason) = place { Some(reason) } else { None },
            status: report.status.to_string(),
            moved_distance: report.moved.map(|moved| moved.distance),
            moved_degrees: report.moved.map(|moved| moved.degrees),
        };
        let link = |&SurveyLink { scans: [source, target], used, residual, rmse, overlap, .. }: &_| {
            LinkReport { source, target, used, residual, rmse, overlap }
        };
        Self {
            scans: stations.iter().zip(&survey.scans).zip(&survey.stations).map(scan).collect(),
            placed: survey.placed(),
            links: survey.links.iter().map(link).collect(),
            pairs_tried: survey.pairs_tried,
            coordinate_system: coordinate_system.as_ref().and_then(CoordinateSystem::name),
            control: control.as_ref().map(|(points, fit)| ControlReport::of(points, fit)),
        }
    }
}

impl<'a> ControlReport<'a> {
    fn of(points: &'a [ControlPoint], fit: &ControlFit) -> Self {
        let point = |(place, point): (usize, &'a ControlPoint)| PointReport {
            name: &point.name,
            scan: point.scan,
            check: point.check,
            used: fit.used[place],
            residual: fit.residuals[place],
        };
        let ControlFit { rmse, check_rmse, scale, best_scale_ppm, .. } = *fit;
        Self {
            points: points.iter().enumerate().map(point).collect(),
            rmse,
            check_rmse,
            scale,
            best_scale_ppm,
        }
    }
}

impl RegisterAll {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let ((outputs, mut options), control) = (self.common.settings(&self.output), self.control()?);
        let system = self.common.system.get().filter(|_| control.is_none());
        let scans: Vec<_> =
            self.scans.iter().map(|path| session.input(path).with_crs(system.clone())).collect();
        options.fixed = [self.fixed_indices.clone(), find_stations(&scans, &self.fixed)?].concat();
        options.ignore_stored_poses = self.ignore_stored_poses;
        let report = register_all(session.context, &scans, control.as_ref(), &outputs, &options)?;
        Ok(report.reply(|reply, found| {
            let reply = reply.report(RegisterAllReport::of(&found));
            if found.refusal.is_some() {
                return reply;
            }
            reply
                .line(&found.survey)
                .lines(survey_lines(&found))
                .lines(found.control.iter().flat_map(|(points, fit)| control_lines(points, fit)))
                .wrote([&self.output, &self.common.preview])
        }))
    }

    fn control(&self) -> Result<Option<ControlFile>> {
        match (owned(&self.control), self.scale, self.control_accuracy) {
            (None, None, None) => Ok(None),
            (None, Some(_), _) => refuse_option("scale: expected only with control"),
            (None, None, Some(_)) => refuse_option("control_accuracy: expected only with control"),
            (Some(path), scale, accuracy) => {
                let rigid = ControlFile::of(path);
                let scale = scale.map_or(rigid.scale, NumberOr::number);
                Ok(Some(ControlFile { scale, accuracy, crs: self.common.system.get(), ..rigid }))
            }
        }
    }
}

/// A line for each station and each link.
fn survey_lines(SurveyReport { stations, survey, .. }: &SurveyReport) -> Vec<String> {
    let station = |(station, report): (&Station, &StationReport)| {
        let moved = report.moved.filter(|_| report.status != StationStatus::Fixed);
        let moved = moved.map(|moved| format!(", {moved} from its stored pose")).unwrap_or_default();
        format!("  {}: {}{moved}", station.label, report.status)
    };
    let link = |SurveyLink { scans, used, residual, rmse, overlap, .. }: &_| {
        let ([source, target], percent) = (scans.map(|scan| &stations[scan].label), 100.0 * overlap);
        let end = if *used { "" } else { "; breaks a loop, and is not used" };
        format!("  {source} on {target}: overlap {percent:.0}%, RMSE {rmse:.4}, residual {residual:.4}{end}")
    };
    // Where no file stores a pose and none is fixed, the links say all.
    let has_poses =
        survey.stations.iter().any(|own| own.moved.is_some() || own.status == StationStatus::Fixed);
    let listed = stations.iter().zip(&survey.stations).filter(|_| has_poses);
    listed.map(station).chain(survey.links.iter().map(link)).collect()
}

fn control_lines(points: &[ControlPoint], fit: &ControlFit) -> Vec<String> {
    let checks = fit.check_rmse.map(|rmse| format!(", check points {rmse:.4}")).unwrap_or_default();
    let (rmse, scale, best) = (fit.rmse, fit.scale, 1.0 + 1e-6 * fit.best_scale_ppm);
    let first = format!("control: RMS {rmse:.4}{checks}; scale {scale:.7}, where {best:.7} would fit best");
    let line = |(place, point): (usize, &ControlPoint)| {
        let note = match (point.enabled, fit.used[place], point.check) {
            (false, ..) => " (disabled)",
            (_, false, _) => " (left out)",
            (_, _, true) => " (check)",
            _ => "",
        };
        fit.residuals[place].map(|[x, y, z]| format!("  {}{note}: {x:+.4} {y:+.4} {z:+.4}", point.name))
    };
    [first].into_iter().chain(points.iter().enumerate().filter_map(line)).collect()
}
