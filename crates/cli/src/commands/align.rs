//! `tiepoint align`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use tiepoint::jobs::{self, AlignOutputs, Verdict};
use tiepoint::{AlignModel, AlignOptions, ContextOptions, Result};

use super::pair::{Bands, Resample, with_map_shift};
use crate::answer::Answer;

#[derive(Args)]
pub struct Align {
    /// The first image
    a: PathBuf,
    /// The second image
    b: PathBuf,
    /// How B may be moved; auto takes the simplest model that fits
    #[arg(long, default_value = "auto", ignore_case = true)]
    model: Model,
    /// Refuse a motion that may be more pixels off [default: 1, or a thousandth of the overlap's side]
    #[arg(long, value_name = "PX")]
    tolerance: Option<f64>,
    /// Write all bands of B on the grid of A
    #[arg(short = 'o', long, value_name = "FILE")]
    warp: Option<PathBuf>,
    /// How --warp finds a value between pixels
    #[arg(long, default_value = "cubic", ignore_case = true)]
    resample: Resample,
    /// Draw B on A, in alternate squares, to this image
    #[arg(long, value_name = "FILE")]
    preview: Option<PathBuf>,
    #[command(flatten)]
    bands: Bands,
}

#[derive(Clone, Copy, ValueEnum)]
enum Model {
    Auto,
    Rigid,
    Similarity,
    Affine,
}

impl Align {
    pub fn run(&self, context: &ContextOptions, seed: u64) -> Result<Answer> {
        let (mut outputs, mut options) = (AlignOutputs::default(), AlignOptions::default());
        (outputs.warp, outputs.preview) = (self.warp.clone(), self.preview.clone());
        (outputs.resample, options.tolerance_px, options.seed) = (self.resample.into(), self.tolerance, seed);
        options.model = match self.model {
            Model::Auto => None,
            Model::Rigid => Some(AlignModel::Rigid),
            Model::Similarity => Some(AlignModel::Similarity),
            Model::Affine => Some(AlignModel::Affine),
        };
        let report = jobs::align(context, &self.bands.of([&self.a, &self.b])?, &outputs, &options)?;
        let found = match &report.result {
            Verdict::Refused(reason) => return Ok(Answer::of(&report).refusal(reason)),
            Verdict::Trusted(found) => found,
        };
        let fields = json!({
            "model": { "kind": found.model.name(), "matrix": found.matrix, "lens": null },
            "error_px": found.error_px,
            "information": found.information,
            "patches": found.patches,
            "agreeing": found.agreeing,
        });
        let row =
            |name: &str, [x, y, shift]: [f64; 3]| format!("{name} in B = {x:+.6} x {y:+.6} y {shift:+.3}");
        let answer = Answer::of(&report).fields(fields).line(found.to_string());
        let answer = answer.line(row("x", found.matrix[0])).line(row("y", found.matrix[1]));
        Ok(with_map_shift(answer, found.map_shift).wrote(self.warp.as_deref()).wrote(self.preview.as_deref()))
    }
}
