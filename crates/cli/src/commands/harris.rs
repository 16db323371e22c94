//! `tiepoint harris`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tiepoint::jobs::{self, BandInput};
use tiepoint::{ContextOptions, HarrisOptions, Result};

use crate::answer::Answer;

#[derive(Args)]
pub struct Harris {
    /// The image
    input: PathBuf,
    /// The .csv file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Each square of this side in pixels gives its best corner
    #[arg(long, value_name = "N", default_value_t = HarrisOptions::default().cell)]
    cell: usize,
    /// The band to use, from 1 [default: the luma of three bands, else the mean]
    #[arg(long, value_name = "N")]
    band: Option<usize>,
    /// An image of the same size; pixels where it is not 0 are left out
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
}

impl Harris {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let (mut input, mut options) = (BandInput::of(&self.input), HarrisOptions::default());
        (input.number, input.mask, options.cell) = (self.band, self.mask.as_ref().map(Into::into), self.cell);
        let report = jobs::harris(context, &input, Some(&self.output), &options)?;
        let count = report.result.len();
        let answer = Answer::of(&report).fields(json!({ "corners": count })).line(format!("{count} corners"));
        Ok(answer.wrote(Some(&self.output)))
    }
}
