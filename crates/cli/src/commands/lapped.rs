//! `tiepoint lapped`.

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};
use serde_json::json;
use tiepoint::jobs::{self, LappedOutputs, Transformed};
use tiepoint::{Coding, ContextOptions, LappedOptions, Result};

use crate::answer::Answer;

#[derive(Subcommand)]
pub enum Lapped {
    /// Turn an image into coefficients
    Forward(Forward),
    /// Turn coefficients into an image. A .tif knows its options; for an .npy, give those that made it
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

/// [`Blocks`], and whether the user gave the block or left it at its default.
struct ChosenBlocks {
    blocks: Blocks,
    block_is_chosen: bool,
}

impl FromArgMatches for ChosenBlocks {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let block_is_chosen = matches.value_source("block") == Some(ValueSource::CommandLine);
        Ok(Self { blocks: Blocks::from_arg_matches(matches)?, block_is_chosen })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl Args for ChosenBlocks {
    fn augment_args(command: Command) -> Command {
        Blocks::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Blocks::augment_args_for_update(command)
    }
}

#[derive(Args)]
pub struct Forward {
    /// The image to transform, band by band
    input: PathBuf,
    /// The float32 coefficients to write: .npy, or .tif, which also stores the options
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
    chosen: ChosenBlocks,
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
            Self::Inverse(Inverse { input, output, chosen, size }) => {
                let mut options = chosen.blocks.options(None);
                options.block_is_chosen = chosen.block_is_chosen;
                let report = jobs::lapped_inverse(context, input, Some(output), *size, &options)?;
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
        let is_bare = |output: &PathBuf| {
            output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
        };
        if self.output.as_ref().is_some_and(is_bare) && size.iter().any(|side| side % self.blocks.block != 0)
        {
            answer = answer
                .line(format!("filled up to whole blocks; give the inverse --size {}x{}", size[0], size[1]));
        }
        Ok(answer.wrote(self.output.as_deref()).wrote(self.preview.as_deref()))
    }
}
