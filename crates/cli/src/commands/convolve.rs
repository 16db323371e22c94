//! `tiepoint convolve`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use tiepoint::jobs::{self, Convolution, Weights};
use tiepoint::{Border, ContextOptions, ConvolveMethod, ConvolveOptions, Result};

use crate::answer::Answer;

#[derive(Clone, Copy, ValueEnum)]
enum Outside {
    /// b a | a b c d | d c
    Reflect,
    /// 0 0 | a b c d | 0 0
    Constant,
    /// a a | a b c d | d d
    Nearest,
    /// c d | a b c d | a b
    Wrap,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    /// The fastest for this kernel, image and device
    Auto,
    /// Tap by tap, or as a row and a column if the kernel is their product
    Direct,
    /// By FFT, in overlapping blocks
    Fft,
}

#[derive(Args)]
pub struct Convolve {
    /// The image to filter, band by band
    input: PathBuf,
    /// The float32 image to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The weights, as they are to be used: an .npy file or an image of one band, up to 2049 on a side
    #[arg(long, value_name = "FILE", required_unless_present = "gaussian", conflicts_with = "gaussian")]
    kernel: Option<PathBuf>,
    /// Blur with a Gaussian of this deviation in pixels, up to 256
    #[arg(long, value_name = "SIGMA")]
    gaussian: Option<f64>,
    /// What lies outside an image of the pixels a b c d
    #[arg(long, value_name = "NAME", default_value = "reflect", ignore_case = true)]
    border: Outside,
    /// How the sums are taken
    #[arg(long, value_name = "NAME", default_value = "auto", ignore_case = true)]
    method: Method,
}

impl Convolve {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let mut options = ConvolveOptions::default();
        options.border = match self.border {
            Outside::Reflect => Border::Reflect,
            Outside::Constant => Border::Constant,
            Outside::Nearest => Border::Nearest,
            Outside::Wrap => Border::Wrap,
        };
        options.method = match self.method {
            Method::Auto => ConvolveMethod::Auto,
            Method::Direct => ConvolveMethod::Direct,
            Method::Fft => ConvolveMethod::Fft,
        };
        let weights = self.gaussian.map_or_else(
            || Weights::Image(self.kernel.clone().unwrap_or_default().into()),
            Weights::Gaussian,
        );
        let report = jobs::convolve(context, &self.input, &weights, Some(&self.output), &options)?;
        let Convolution { kernel_size: [width, height], method, .. } = report.result;
        Ok(Answer::of(&report)
            .fields(json!({ "kernel_width": width, "kernel_height": height, "method": method }))
            .line(format!("kernel of {width} x {height}, method {method}"))
            .wrote(Some(&self.output)))
    }
}
