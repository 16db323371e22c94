//! `tiepoint sift`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tiepoint::{ContextOptions, Result, SiftOptions, jobs};

use crate::answer::Answer;

#[derive(Args)]
pub struct Sift {
    /// The image
    input: PathBuf,
    /// The .npz file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Keep at most this many keypoints, the strongest, spread over the image [default: all]
    #[arg(long, value_name = "N")]
    max_keypoints: Option<usize>,
    /// The least contrast, as OpenCV counts it
    #[arg(long, value_name = "T", default_value_t = SiftOptions::default().contrast_threshold)]
    contrast_threshold: f64,
    /// The greatest ratio of a keypoint's two curvatures
    #[arg(long, value_name = "T", default_value_t = SiftOptions::default().edge_threshold)]
    edge_threshold: f64,
}

impl Sift {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let mut options = SiftOptions::default();
        options.max_keypoints = self.max_keypoints;
        (options.contrast_threshold, options.edge_threshold) = (self.contrast_threshold, self.edge_threshold);
        let report = jobs::sift(context, &self.input, Some(&self.output), &options)?;
        let count = report.result.keypoints.len();
        let answer =
            Answer::of(&report).fields(json!({ "features": count })).line(format!("{count} features"));
        Ok(answer.wrote(Some(&self.output)))
    }
}
