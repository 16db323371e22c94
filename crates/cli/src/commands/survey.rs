//! `tiepoint register-all`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tiepoint::jobs::{self, ControlFile, Station, SurveyReport};
use tiepoint::{
    ContextOptions, ControlFit, ControlPoint, CoordinateSystem, Placement, Result, StationReport,
    StationStatus, SurveyLink,
};

use super::register::Common;
use crate::answer::Answer;

#[derive(Args)]
pub struct RegisterAll {
    /// The scans. Each scan of an E57 or PTX file is a station
    #[arg(required = true)]
    scans: Vec<PathBuf>,
    /// Write all placed scans as one cloud
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Carry the result to the map by a table of: scan, x y z in that scan, x y z on the map. --crs then names the map's system
    #[arg(long, value_name = "FILE")]
    control: Option<PathBuf>,
    /// Map lengths to one of the scans', such as 0.9996, or `free` to fit it within 0.2% of 1 [default: 1]
    #[arg(long, value_name = "FACTOR", value_parser = scale, requires = "control")]
    scale: Option<Scale>,
    /// The standard deviation of a control coordinate, in the map's unit [default: 2 cm for fewer than five points]
    #[arg(long, value_name = "SIZE", requires = "control")]
    control_accuracy: Option<f64>,
    /// Hold this station where its coordinates put it: its name, FILE or FILE:N. May be repeated
    #[arg(long, value_name = "STATION")]
    fixed: Vec<String>,
    /// Place the stations by their points alone, whatever poses their files store
    #[arg(long)]
    ignore_stored_poses: bool,
    #[command(flatten)]
    common: Common,
}

/// `None` is free.
#[derive(Clone, Copy)]
struct Scale(Option<f64>);

fn scale(text: &str) -> Result<Scale, &'static str> {
    let factor = (!text.eq_ignore_ascii_case("free")).then(|| text.parse());
    factor.transpose().map(Scale).or(Err("give a factor, such as 0.9996, or `free`"))
}

impl RegisterAll {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let (outputs, mut options) = self.common.settings(self.output.as_ref());
        let mut control = self.control.as_ref().map(ControlFile::of);
        control.iter_mut().zip(self.scale).for_each(|(control, Scale(scale))| control.scale = scale);
        control.iter_mut().for_each(|control| control.crs.clone_from(&self.common.crs.crs));
        control.iter_mut().for_each(|control| control.accuracy = self.control_accuracy);
        let input =
            |path: &PathBuf| if control.is_some() { path.into() } else { self.common.crs.input(path) };
        let scans: Vec<_> = self.scans.iter().map(input).collect();
        options.fixed = jobs::find_stations(&scans, &self.fixed)?;
        options.ignore_stored_poses = self.ignore_stored_poses;
        let report = jobs::register_all(context, &scans, control.as_ref(), &outputs, &options)?;
        let SurveyReport { stations, survey, control, refusal, coordinate_system, .. } = &report.result;
        let mut answer = Answer::of(&report).line(survey.to_string()).fields(json!({
            "scans": stations.iter().zip(&survey.scans).zip(&survey.stations).map(scan).collect::<Vec<_>>(),
            "placed": survey.placed(),
            "links": survey.links.iter().map(link).collect::<Vec<_>>(),
            "pairs_tried": survey.pairs_tried,
            "coordinate_system": coordinate_system.as_ref().and_then(CoordinateSystem::name),
        }));
        if let Some(reason) = refusal {
            return Ok(answer.refusal(reason));
        }
        // Where no file stores a pose and none is fixed, the links say all.
        if survey.stations.iter().any(|own| own.moved.is_some() || own.status == StationStatus::Fixed) {
            answer = stations.iter().zip(&survey.stations).map(station_line).fold(answer, Answer::line);
        }
        for SurveyLink { scans: [source, target], used, residual, rmse, overlap, .. } in &survey.links {
            let (source, target, end) = (
                &stations[*source].label,
                &stations[*target].label,
                if *used { "" } else { "; breaks a loop, and is not used" },
            );
            answer = answer.line(format!(
                "  {source} on {target}: overlap {:.0}%, RMSE {rmse:.4}, residual {residual:.4}{end}",
                100.0 * overlap
            ));
        }
        if let Some((points, fit)) = control {
            answer = with_control(answer, points, fit);
        }
        Ok(answer.wrote(self.output.as_deref()).wrote(self.common.preview.as_deref()))
    }
}

fn station_line((station, report): (&Station, &StationReport)) -> String {
    let moved = report.moved.filter(|_| report.status != StationStatus::Fixed);
    let moved = moved.map(|moved| format!(", {moved} from its stored pose")).unwrap_or_default();
    format!("  {}: {}{moved}", station.label, report.status)
}

fn scan(((station, place), report): ((&Station, &Placement), &StationReport)) -> Value {
    let reason = if let Placement::NotPlaced(reason) = place { Some(reason) } else { None };
    json!({
        "file": station.file.to_string_lossy(), "scan": station.scan, "name": station.name,
        "world_from_scan": place.world_from_scan(), "reason": reason, "status": report.status.to_string(),
        "moved_distance": report.moved.map(|moved| moved.distance),
        "moved_degrees": report.moved.map(|moved| moved.degrees),
    })
}

fn link(link: &SurveyLink) -> Value {
    json!({
        "source": link.scans[0], "target": link.scans[1], "used": link.used,
        "residual": link.residual, "rmse": link.rmse, "overlap": link.overlap,
    })
}

fn with_control(answer: Answer, points: &[ControlPoint], fit: &ControlFit) -> Answer {
    let each = || points.iter().zip(&fit.residuals).zip(&fit.used);
    let rows = each().map(|((point, residual), used)| {
        json!({ "name": point.name, "scan": point.scan, "check": point.check, "used": used, "residual": residual })
    });
    let checks = fit.check_rmse.map(|rmse| format!(", check points {rmse:.4}")).unwrap_or_default();
    let answer = answer
        .fields(json!({ "control": {
            "points": rows.collect::<Vec<_>>(), "rmse": fit.rmse, "check_rmse": fit.check_rmse,
            "scale": fit.scale, "best_scale_ppm": fit.best_scale_ppm,
        } }))
        .line(format!(
            "control: RMS {:.4}{checks}; scale {:.7}, where {:.7} would fit best",
            fit.rmse,
            fit.scale,
            1.0 + 1e-6 * fit.best_scale_ppm
        ));
    let line = |((point, residual), &used): ((&ControlPoint, &Option<[f64; 3]>), &bool)| {
        let note = match (point.enabled, used, point.check) {
            (false, ..) => " (disabled)",
            (_, false, _) => " (left out)",
            (_, _, true) => " (check)",
            _ => "",
        };
        residual.map(|[x, y, z]| format!("  {}{note}: {x:+.4} {y:+.4} {z:+.4}", point.name))
    };
    each().filter_map(line).fold(answer, Answer::line)
}
