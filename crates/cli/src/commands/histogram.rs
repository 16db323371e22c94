//! `tiepoint histogram`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tiepoint::jobs::{self, HistogramOutputs};
use tiepoint::{ContextOptions, HistogramOptions, Result};

use crate::answer::Answer;
use crate::shared::numbers;

#[derive(Args)]
pub struct Histogram {
    /// The image to count, band by band
    input: PathBuf,
    /// The CSV file to write, with a line for each bin
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The number of bins [default: one a value for 8- and 16-bit data, else 256]
    #[arg(long, value_name = "N")]
    bins: Option<usize>,
    /// The first edge and the last [default: all values of an 8- or 16-bit type, else each band's extremes]
    #[arg(long, value_name = "LO,HI", value_parser = numbers::<2>, allow_hyphen_values = true)]
    range: Option<[f64; 2]>,
    /// Draw the counts
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

impl Histogram {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let (mut options, mut outputs) = (HistogramOptions::default(), HistogramOutputs::default());
        (options.bins, options.range) = (self.bins, self.range);
        (outputs.counts, outputs.plot) = (self.output.clone(), self.plot.clone());
        let report = jobs::histogram(context, &self.input, &outputs, &options)?;
        let bands = &report.result;
        let ranges: Vec<_> =
            bands.iter().map(|band| [band.edges[0], band.edges[band.counts.len()]]).collect();
        let counts: Vec<_> = bands.iter().map(|band| &band.counts[..]).collect();
        let answer = Answer::of(&report).counts("counts", &counts).fields(json!({ "ranges": ranges }));
        let answer = (1..).zip(bands).map(|(number, band)| summary(number, band)).fold(answer, Answer::line);
        Ok(answer.wrote(self.output.as_deref()).wrote(self.plot.as_deref()))
    }
}

fn summary(number: usize, band: &tiepoint::Histogram) -> String {
    let (bins, width) = (band.counts.len(), band.edges[1] - band.edges[0]);
    let counted = format!(
        "band {number}: {} samples in {bins} bins from {} to {}",
        band.total(),
        band.edges[0] as f32,
        band.edges[bins] as f32
    );
    // Enough digits to tell neighbouring edges apart.
    let digits = if width.fract() == 0.0 && band.edges[0].fract() == 0.0 {
        0
    } else {
        (1.0 - width.log10()).ceil() as usize
    };
    let bin = |percent: f64| {
        band.percentile(percent)
            .map(|edge| format!("{percent}% in {edge:.digits$}..{:.digits$}", edge + width))
    };
    [2.0, 50.0, 98.0].into_iter().filter_map(bin).fold(counted, |line, bin| format!("{line}; {bin}"))
}
