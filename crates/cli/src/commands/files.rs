//! `tiepoint info` and `tiepoint convert`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tiepoint::{ContextOptions, Result, jobs};

use crate::answer::Answer;

#[derive(Args)]
pub struct Info {
    /// A JPEG, PNG, PNM, TIFF or NPY image
    file: PathBuf,
}

impl Info {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let report = jobs::info(context, &self.file)?;
        let image = &report.result;
        let (width, height, bands) = (image.width(), image.height(), image.bands());
        let (dtype, valid, placed) =
            (image.sample_type().name(), image.valid_pixels(), image.georeference.is_some());
        let fields = json!({
            "kind": "image", "width": width, "height": height, "bands": bands, "dtype": dtype,
            "valid_pixels": valid, "georeferenced": placed,
        });
        let (plural, placed) =
            (if bands == 1 { "" } else { "s" }, if placed { ", georeferenced" } else { "" });
        let line = format!(
            "image of {width} x {height} pixels, {bands} band{plural} of {dtype}, {valid} valid pixels{placed}"
        );
        Ok(Answer::of(&report).untimed().fields(fields).line(line))
    }
}

#[derive(Args)]
pub struct Convert {
    /// A JPEG, PNG, PNM, TIFF or NPY image
    input: PathBuf,
    /// The file to write, in the format of its extension
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Convert {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let report = jobs::convert(context, &self.input, &self.output)?;
        Ok(Answer::of(&report).untimed().wrote(Some(&self.output)))
    }
}
