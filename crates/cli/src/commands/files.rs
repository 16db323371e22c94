//! `tiepoint info` and `tiepoint convert`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tiepoint::{ContextOptions, Georeference, Result, jobs};

use crate::answer::Answer;

#[derive(Args)]
pub struct Info {
    /// A JPEG, JPEG 2000, PNG, PNM, TIFF or NPY image
    file: PathBuf,
}

impl Info {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let report = jobs::info(context, &self.file)?;
        let (header, valid) = &report.result;
        let ([width, height], bands) = (header.size, header.bands);
        let (dtype, place) = (header.sample_type.name(), header.georeference.as_ref());
        let system = place.and_then(Georeference::coordinate_system);
        let fields = json!({
            "kind": "image", "width": width, "height": height, "bands": bands, "dtype": dtype,
            "valid_pixels": valid, "georeferenced": place.is_some(), "coordinate_system": system,
        });
        let plural = if bands == 1 { "" } else { "s" };
        let placed = match system {
            Some(system) => format!(", georeferenced in {system}"),
            None => place.map_or("", |_| ", georeferenced").into(),
        };
        let line = format!(
            "image of {width} x {height} pixels, {bands} band{plural} of {dtype}, {valid} valid pixels{placed}"
        );
        Ok(Answer::of(&report).untimed().fields(fields).line(line))
    }
}

#[derive(Args)]
pub struct Convert {
    /// A JPEG, JPEG 2000, PNG, PNM, TIFF or NPY image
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
