//! `tiepoint wallis`.

use std::path::PathBuf;

use clap::Args;
use tiepoint::{ContextOptions, Result, WallisOptions, jobs};

use crate::answer::Answer;

#[derive(Args)]
pub struct Wallis {
    /// The image to filter, band by band
    input: PathBuf,
    /// The image to write, of the same sample type
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The window's side in pixels: odd, from 3 to 4095
    #[arg(long, default_value_t = WallisOptions::default().window)]
    window: usize,
    /// The wanted mean [default: 127 for 8-bit data, else the middle of the data's range]
    #[arg(long)]
    mean: Option<f64>,
    /// The wanted deviation [default: 50 for 8-bit data, else that share of the data's range]
    #[arg(long)]
    std: Option<f64>,
    /// From 0 to 1. The gain is at most c / (1 - c)
    #[arg(long, default_value_t = WallisOptions::default().contrast)]
    contrast: f64,
    /// From 0 to 1: how far the local mean is moved to the wanted one
    #[arg(long, default_value_t = WallisOptions::default().brightness)]
    brightness: f64,
}

impl Wallis {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let mut options = WallisOptions::default();
        (options.window, options.mean, options.std) = (self.window, self.mean, self.std);
        (options.contrast, options.brightness) = (self.contrast, self.brightness);
        let report = jobs::wallis(context, &self.input, Some(&self.output), &options)?;
        Ok(Answer::of(&report).wrote(Some(&self.output)))
    }
}
