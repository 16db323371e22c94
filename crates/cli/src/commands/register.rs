//! `tiepoint register`, and the options that it shares with `register-all`.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use encoding_rs_io::DecodeReaderBytes;
use serde_json::{Value, json};
use tiepoint::jobs::{self, ScanOutputs};
use tiepoint::{ContextOptions, Metric, RegisterOptions, Registration, Result};

use crate::answer::Answer;
use crate::shared::numbers;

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
    /// Start from this rough pose, and seek no other: 16 numbers row after row, a file of them or of an earlier report, or `identity`
    #[arg(long, value_name = "MATRIX", value_parser = matrix, allow_hyphen_values = true)]
    init: Option<[f64; 16]>,
    #[command(flatten)]
    common: Common,
}

fn matrix(text: &str) -> Result<[f64; 16], String> {
    if text.eq_ignore_ascii_case("identity") {
        return Ok(std::array::from_fn(|entry| f64::from(entry % 5 == 0)));
    }
    numbers(text).or_else(|problem| match std::fs::metadata(text) {
        Ok(file) if file.is_file() && file.len() < 1 << 16 => {
            let read = File::open(text).map(DecodeReaderBytes::new).and_then(io::read_to_string);
            saved_matrix(&read.map_err(|error| error.to_string())?)
        }
        _ => Err(format!("{problem}; it names no small text file either")),
    })
}

/// Of a JSON report, or of the lines without words, as in a printed one.
fn saved_matrix(text: &str) -> Result<[f64; 16], String> {
    if let Ok(Value::Object(report)) = serde_json::from_str(text) {
        return numbers(&report.get("target_from_source").map(Value::to_string).unwrap_or_default());
    }
    let has_words = |line: &str| line.chars().any(|own| own.is_alphabetic() && !"eE".contains(own));
    numbers(&text.lines().filter(|line| !has_words(line)).collect::<Vec<_>>().join(" "))
}

impl Register {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let (outputs, mut options) = self.common.settings(self.output.as_ref());
        options.init = self.init.map(|entries| std::array::from_fn(|row| entries.as_chunks().0[row]));
        let report = jobs::register(context, &self.source, &self.target, &outputs, &options)?;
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
        }));
        let row = |[a, b, c, shift]: [f64; 4]| format!("{a:16.12} {b:16.12} {c:16.12} {shift:17.6}");
        let answer = found.target_from_source.into_iter().map(row).fold(answer, Answer::line);
        Ok(answer.wrote(self.output.as_deref()).wrote(self.common.preview.as_deref()))
    }
}
