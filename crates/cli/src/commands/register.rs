//! `tiepoint register`, and the options that it shares with `register-all`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde_json::json;
use tiepoint::jobs::{self, ScanOutputs};
use tiepoint::{
    ContextOptions, CoordinateSystem, Metric, RegisterOptions, Registration, Result, parse_matrix,
    read_matrix,
};

use crate::answer::Answer;
use crate::shared::Crs;

#[derive(Args)]
pub struct Common {
    /// Draw the scans from above and from the side, with the distances between them
    #[arg(long, value_name = "FILE")]
    pub preview: Option<PathBuf>,
    /// The scans have z straight up: turn them about z alone
    #[arg(long)]
    levelled: bool,
    /// What the finest alignment minimises
    #[arg(long, value_name = "NAME", default_value = "generalised", ignore_case = true)]
    metric: Cost,
    #[command(flatten)]
    pub crs: Crs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Cost {
    PointToPoint,
    PointToPlane,
    #[value(alias = "generalized")]
    Generalised,
}

impl Common {
    pub fn settings(&self, cloud: Option<&PathBuf>) -> (ScanOutputs, RegisterOptions) {
        let (mut outputs, mut options) = (ScanOutputs::default(), RegisterOptions::default());
        (outputs.cloud, outputs.preview, options.levelled) =
            (cloud.cloned(), self.preview.clone(), self.levelled);
        options.metric = match self.metric {
            Cost::PointToPoint => Metric::PointToPoint,
            Cost::PointToPlane => Metric::PointToPlane,
            Cost::Generalised => Metric::Generalised,
        };
        (outputs, options)
    }
}

#[derive(Args)]
pub struct Register {
    /// The scan to move
    source: PathBuf,
    /// The scan that stays
    target: PathBuf,
    /// Write SOURCE, moved
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Start from this rough pose, which chooses between poses that fit alike: a 4 x 4 matrix row after row, a file of one or of an earlier report, or `identity`
    #[arg(long, value_name = "MATRIX", value_parser = init, allow_hyphen_values = true)]
    init: Option<Init>,
    #[command(flatten)]
    common: Common,
}

/// Where the starting pose comes from.
#[derive(Clone)]
enum Init {
    Typed([[f64; 4]; 4]),
    File(PathBuf),
}

fn init(text: &str) -> Result<Init, String> {
    if text.eq_ignore_ascii_case("identity") {
        return Ok(Init::Typed(std::array::from_fn(|row| {
            std::array::from_fn(|column| f64::from(row == column))
        })));
    }
    if Path::new(text).exists() {
        return Ok(Init::File(text.into()));
    }
    parse_matrix(text).map(Init::Typed).map_err(|problem| format!("it names no file, and {problem}"))
}

impl Register {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let (mut outputs, mut options) = self.common.settings(self.output.as_ref());
        match &self.init {
            Some(Init::Typed(matrix)) => options.init = Some(*matrix),
            Some(Init::File(path)) => {
                options.init = Some(read_matrix(path)?);
                outputs.other_inputs.push(path.clone());
            }
            None => {}
        }
        let [source, target] = [&self.source, &self.target].map(|path| self.common.crs.input(path));
        let report = jobs::register(context, source, target, &outputs, &options)?;
        let (verdict, answer) = (report.result.verdict(), Answer::of(&report));
        let Registration::Aligned(found) = &report.result else {
            let fields =
                json!({ "verdict": verdict, "target_from_source": null, "rmse": null, "overlap": null });
            return Ok(answer
                .fields(fields)
                .line(format!("verdict: {verdict}"))
                .refusal(report.result.reason().unwrap_or_default()));
        };
        let answer = answer.line(report.result.to_string()).fields(json!({
            "verdict": verdict, "target_from_source": found.target_from_source, "rmse": found.rmse, "overlap": found.overlap,
            "information": found.information, "pivot": found.pivot, "voxel": found.voxel,
            "coordinate_system": found.coordinate_system.as_ref().and_then(CoordinateSystem::name),
        }));
        let row = |[a, b, c, shift]: [f64; 4]| format!("{a:16.12} {b:16.12} {c:16.12} {shift:17.6}");
        let answer = found.target_from_source.into_iter().map(row).fold(answer, Answer::line);
        Ok(answer.wrote(self.output.as_deref()).wrote(self.common.preview.as_deref()))
    }
}
