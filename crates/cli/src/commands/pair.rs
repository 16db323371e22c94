//! `tiepoint match`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use tiepoint::jobs::{self, PairOutputs, Verdict};
use tiepoint::{ContextOptions, MatchOptions, ModelKind, PairMatch, Result};

use crate::answer::Answer;

#[derive(Args)]
pub struct Match {
    /// The first image
    a: PathBuf,
    /// The second image
    b: PathBuf,
    /// Write the tie points to this .csv file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Draw both images with their tie points to this image
    #[arg(long, value_name = "FILE")]
    preview: Option<PathBuf>,
    /// How points are found
    #[arg(long, default_value = "sift", ignore_case = true)]
    method: Method,
    /// How the images are related; auto takes the simplest model that explains the matches
    #[arg(long, default_value = "auto", ignore_case = true)]
    model: Model,
    /// Even out the contrast first; auto does so if much of an image lies in deep shadow
    #[arg(long, default_value = "auto", ignore_case = true)]
    wallis: Switch,
    /// The most keypoints in each image [default: 12000 to 32000, by its size]
    #[arg(long, value_name = "N")]
    max_keypoints: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    Sift,
}

#[derive(Clone, Copy, ValueEnum)]
enum Model {
    Auto,
    Translation,
    Affine,
    Homography,
    Fundamental,
}

#[derive(Clone, Copy, ValueEnum)]
enum Switch {
    Auto,
    On,
    Off,
}

impl Match {
    pub fn run(&self, context: &ContextOptions, seed: u64) -> Result<Answer> {
        let mut outputs = PairOutputs::default();
        (outputs.ties, outputs.preview) = (self.output.clone(), self.preview.clone());
        let report = jobs::match_pair(context, [&self.a, &self.b], &outputs, &self.options(seed))?;
        let answer = Answer::of(&report);
        Ok(match &report.result {
            Verdict::Refused(reason) => answer.refusal(reason),
            Verdict::Trusted(pair) => answer
                .fields(fields(pair))
                .line(pair.to_string())
                .wrote(self.output.as_deref())
                .wrote(self.preview.as_deref()),
        })
    }

    fn options(&self, seed: u64) -> MatchOptions {
        let mut options = MatchOptions::default();
        options.model = match self.model {
            Model::Auto => None,
            Model::Translation => Some(ModelKind::Translation),
            Model::Affine => Some(ModelKind::Affine),
            Model::Homography => Some(ModelKind::Homography),
            Model::Fundamental => Some(ModelKind::Fundamental),
        };
        options.wallis = match self.wallis {
            Switch::Auto => None,
            Switch::On => Some(true),
            Switch::Off => Some(false),
        };
        (options.max_keypoints, options.seed) = (self.max_keypoints, seed);
        options
    }
}

fn fields(pair: &PairMatch) -> Value {
    let lens = pair.model.lens.map(|lens| json!({ "k1": lens.k1, "matrix": lens.matrix }));
    json!({
        "tie_points": pair.tie_points.len(),
        "rms_px": pair.rms_px,
        "coverage": pair.coverage.each_ref().map(|coverage| coverage.share),
        "model": { "kind": pair.model.kind.name(), "matrix": pair.model.matrix, "lens": lens },
        "wallis": pair.wallis,
        "features": pair.features,
        "matches": pair.matches,
        "verified": pair.verified,
    })
}
