//! `tiepoint lapped`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;
use tiepoint::jobs::{self, LappedOutputs, Transformed};
use tiepoint::{Coding, ContextOptions, LappedOptions, Result};

use crate::answer::Answer;

#[derive(Subcommand)]
pub enum Lapped {
    /// Turn an image into coefficients
    Forward(Forward),
    /// Turn coefficients into an image. Give it the options that made them
    Inverse(Inverse),
}

#[derive(Args)]
struct Blocks {
    /// The side of a block: 4, 8 or 16
    #[arg(long, value_name = "N", default_value_t = LappedOptions::default().block)]
    block: usize,
    /// The plain block DCT
    #[arg(long)]
    no_overlap: bool,
}

impl Blocks {
    fn options(&self, step: Option<f64>) -> LappedOptions {
        let mut options = LappedOptions::default();
        (options.block, options.overlap, options.step) = (self.block, !self.no_overlap, step);
        options
    }
}

#[derive(Args)]
pub struct Forward {
    /// The image to transform, band by band
    input: PathBuf,
    /// The float32 coefficients to write: .npy or .tif
    #[arg(short, long, value_name = "FILE", required_unless_present = "step")]
    output: Option<PathBuf>,
    #[command(flatten)]
    blocks: Blocks,
    /// Round the coefficients to multiples of this, and report entropy and PSNR
    #[arg(long, value_name = "SIZE")]
    step: Option<f64>,
    /// Draw the image's middle after rounding, without and with overlap
    #[arg(long, value_name = "FILE", requires = "step")]
    preview: Option<PathBuf>,
}

#[derive(Args)]
pub struct Inverse {
    /// The coefficients
    input: PathBuf,
    /// The image to write; float32 in .npy and .tif
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    blocks: Blocks,
    /// The image's size, if that is not whole blocks
    #[arg(long, value_name = "WxH", value_parser = size)]
    size: Option<[usize; 2]>,
}

fn size(text: &str) -> Result<[usize; 2], &'static str> {
    let sides = text
        .split_once(['x', 'X', '×', ','])
        .and_then(|(width, height)| Some([width.trim().parse().ok()?, height.trim().parse().ok()?]));
    sides.ok_or("give the width and the height in pixels, such as 640x480")
}

impl Lapped {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        match self {
            Self::Forward(forward) => forward.run(context),
            Self::Inverse(Inverse { input, output, blocks, size }) => {
                let report =
                    jobs::lapped_inverse(context, input, Some(output), *size, &blocks.options(None))?;
                Ok(Answer::of(&report).size(report.result.header.size).wrote(Some(output)))
            }
        }
    }
}

impl Forward {
    fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let mut outputs = LappedOutputs::default();
        (outputs.coefficients, outputs.preview) = (self.output.clone(), self.preview.clone());
        let report = jobs::lapped(context, &self.input, &outputs, &self.blocks.options(self.step))?;
        let Transformed { size, coding, block_dct, .. } = report.result;
        let mut answer = Answer::of(&report).size(size);
        if let Some((own, plain)) = coding.zip(block_dct) {
            let fields = |coding: Coding| json!({ "entropy_bits": coding.entropy_bits, "psnr_db": coding.psnr_db, "peak": coding.peak });
            let line = |name, coding: Coding| {
                format!("{name}: {:.3} bits a sample, PSNR {:.2} dB", coding.entropy_bits, coding.psnr_db)
            };
            answer = answer
                .fields(fields(own))
                .fields(json!({ "block_dct": fields(plain) }))
                .line(line("block DCT", plain));
            answer = if self.blocks.no_overlap { answer } else { answer.line(line("lapped", own)) };
        }
        if self.output.is_some() && size.iter().any(|side| side % self.blocks.block != 0) {
            answer = answer
                .line(format!("filled up to whole blocks; give the inverse --size {}x{}", size[0], size[1]));
        }
        Ok(answer.wrote(self.output.as_deref()).wrote(self.preview.as_deref()))
    }
}
