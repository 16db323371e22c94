//! `tiepoint upscale`.

use std::path::PathBuf;

use clap::Args;
use tiepoint::{ContextOptions, Result, UpscaleOptions, jobs};

use crate::answer::Answer;

#[derive(Args)]
pub struct Upscale {
    /// The image to enlarge
    input: PathBuf,
    /// The image to write, of the same sample type
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// 2 or 4
    #[arg(long, value_name = "N", default_value_t = UpscaleOptions::default().factor)]
    factor: usize,
}

impl Upscale {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let mut options = UpscaleOptions::default();
        options.factor = self.factor;
        let report = jobs::upscale(context, &self.input, Some(&self.output), &options)?;
        Ok(Answer::of(&report).size(report.result.header.size).wrote(Some(&self.output)))
    }
}
