//! A histogram as CSV.

use std::io::Write;

use tiepoint_core::Result;
use tiepoint_image::histogram::Histogram;

use crate::{Output, Pending, require_extension};

/// Writes a `.csv` file with one line for each bin of each of `bands`: the band from 1, both edges, and the count.
pub fn write_counts(output: &Output, bands: &[Histogram]) -> Result<Pending> {
    require_extension(output.path(), "csv")?;
    output.write(|writer| {
        writeln!(writer, "band,from,to,count")?;
        for (number, band) in (1..).zip(bands) {
            for (edges, count) in band.edges.windows(2).zip(&band.counts) {
                writeln!(writer, "{number},{},{},{count}", edges[0], edges[1])?;
            }
        }
        Ok(())
    })
}
