//! `lapped forward` and `lapped inverse`.

use clap::Subcommand;

use super::{LappedOutputs, Transformed, lapped, lapped_inverse};
use crate::request::prelude::*;
use crate::{Coding, LappedOptions};

#[derive(Subcommand, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lapped {
    /// Turn an image into coefficients
    Forward(Forward),
    /// Turn coefficients into an image. A .tif knows its options; for an .npy, give those that made it
    Inverse(Inverse),
}

#[derive(Args, Deserialize)]
struct Blocks {
    // The inverse must know whether it was given.
    #[arg(long, value_name = "N")]
    #[arg(help = format!("The side of a block: 4, 8 or 16 [default: {}]", LappedOptions::default().block))]
    block: Option<usize>,
    /// The plain block DCT
    #[arg(long)]
    no_overlap: bool,
}

#[derive(Args, Deserialize)]
pub struct Forward {
    /// The image to transform, band by band
    #[arg(value_name = "INPUT")]
    image: FilePath,
    /// The float32 coefficients to write: .npy, or .tif, which also stores the options
    #[arg(short, long, value_name = "FILE", required_unless_present = "step")]
    output: Option<FilePath>,
    #[command(flatten)]
    blocks: Blocks,
    /// Round the coefficients to multiples of this, and report entropy and PSNR
    #[arg(long, value_name = "SIZE")]
    step: Option<f64>,
    /// Draw the image's middle after rounding, without and with overlap
    #[arg(long, value_name = "FILE", requires = "step")]
    preview: Option<FilePath>,
}

#[derive(Args, Deserialize)]
pub struct Inverse {
    /// The coefficients
    #[arg(value_name = "INPUT")]
    coefficients: FilePath,
    /// The image to write; float32 in .npy and .tif
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Option<FilePath>,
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

#[derive(Serialize)]
struct RoundingReport {
    #[serde(flatten)]
    own: CodingReport,
    block_dct: CodingReport,
}

#[derive(Serialize)]
struct CodingReport {
    entropy_bits: f64,
    psnr_db: f64,
    peak: f64,
}

impl CodingReport {
    fn of(Coding { entropy_bits, psnr_db, peak, .. }: Coding) -> Self {
        Self { entropy_bits, psnr_db, peak }
    }
}

impl Blocks {
    fn options(&self, step: Option<f64>) -> LappedOptions {
        let mut options = LappedOptions::default();
        (options.block, options.overlap) = (self.block.unwrap_or(options.block), !self.no_overlap);
        (options.block_is_chosen, options.step) = (self.block.is_some(), step);
        options
    }
}

impl Lapped {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        match self {
            Self::Forward(request) => request.run(session),
            Self::Inverse(request) => request.run(session),
        }
    }
}

impl Forward {
    fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let (input, options) = (session.input(&self.image), self.blocks.options(self.step));
        // What a step does is measured on the host.
        if self.step.is_none()
            && self.preview.is_none()
            && let Some(report) =
                session.on_gpu(&input, self.output.as_deref(), |_, image| image.lapped(&options).map(Some))?
        {
            let size = input.size()?;
            return Ok(report.map(|reply| reply.size(size)));
        }
        let (coefficients, preview) = (owned(&self.output), owned(&self.preview));
        let outputs = LappedOutputs { coefficients, preview, in_memory: session.wants_data };
        Ok(lapped(session.context, input, &outputs, &options)?.reply(|reply, made| {
            self.rounding(reply.size(made.size), &made)
                .lines(self.size_reminder(made.size, options.block))
                .wrote([&self.output, &self.preview])
                .data("image", made.coefficients.map(Data::Image))
        }))
    }

    /// Adds what the step does, if there is one.
    fn rounding(&self, reply: Reply, made: &Transformed) -> Reply {
        let Some((own, plain)) = made.coding.zip(made.block_dct) else { return reply };
        let line = |name, coding: Coding| {
            format!("{name}: {:.3} bits a sample, PSNR {:.2} dB", coding.entropy_bits, coding.psnr_db)
        };
        reply
            .report(RoundingReport { own: CodingReport::of(own), block_dct: CodingReport::of(plain) })
            .line(line("block DCT", plain))
            .lines((!self.blocks.no_overlap).then(|| line("lapped", own)))
    }

    /// An `.npy` file does not store the size of an image that is not whole blocks.
    fn size_reminder(&self, [width, height]: [usize; 2], block: usize) -> Option<String> {
        let is_bare = self.output.as_ref()?.extension()?.eq_ignore_ascii_case("npy");
        (is_bare && (width % block != 0 || height % block != 0))
            .then(|| format!("filled up to whole blocks; give the inverse --size {width}x{height}"))
    }
}

impl Inverse {
    fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let (input, output) = (session.input(&self.coefficients), self.output.as_deref());
        let options = self.blocks.options(None);
        let on_gpu = session.on_gpu(&input, output, |context, image| {
            image.lapped_inverse(context, self.size, &options).map(Some)
        });
        if let Some(report) = on_gpu? {
            return Ok(report);
        }
        let report = lapped_inverse(session.context, input, output, self.size, &options)?;
        Ok(report.reply(|reply, filtered| reply.size(filtered.header.size).filtered(filtered, &self.output)))
    }
}
