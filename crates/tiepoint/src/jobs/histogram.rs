//! Counting the samples of a file.

use std::path::PathBuf;

use super::ImageInput;
use super::outputs::{image_output, output};
use super::run::{Report, Run, Work, about};
use crate::{ContextOptions, Histogram, HistogramOptions, Result};

/// Counting takes less than sending the samples to a GPU would.
const WORK: Work = Work::PerPixel(0);

/// What [`histogram`] writes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HistogramOutputs {
    /// A `.csv` file with a line for each bin.
    pub counts: Option<PathBuf>,
    /// A picture of the counts.
    pub plot: Option<PathBuf>,
}

/// [Counts](crate::histogram) the samples of each band, a window at a time.
pub fn histogram(
    context: &ContextOptions,
    input: impl Into<ImageInput>,
    outputs: &HistogramOutputs,
    options: &HistogramOptions,
) -> Result<Report<Vec<Histogram>>> {
    options.validate()?;
    let image = input.into();
    let input = image.path();
    let table = outputs.counts.as_deref().map(|path| output(path, "csv", &[input])).transpose()?;
    let plot = outputs.plot.as_deref().map(|path| image_output(path, &[input])).transpose()?;
    let (mut run, [source]) = Run::open(context, WORK, [&image])?;
    let bands = crate::histogram(&run.context, &*source, options).map_err(|error| about(input, error))?;
    if let Some(table) = table {
        run.write("write", || tiepoint_io::write_counts(&table, &bands))?;
    }
    if let Some(plot) = plot {
        let title = input.file_name().unwrap_or_default().to_string_lossy();
        run.write_source(
            &plot,
            &tiepoint_preview::counts(
                &bands[..source.header().value_bands()],
                &title,
                options.range.is_none(),
            ),
        )?;
    }
    run.finish(bands)
}

#[cfg(feature = "requests")]
pub(super) mod request {
    use crate::HistogramOptions;
    use crate::jobs::{self, HistogramOutputs};
    use crate::request::prelude::*;

    #[derive(Args, Deserialize)]
    pub struct Histogram {
        /// The image to count, band by band
        #[arg(value_name = "INPUT")]
        image: FilePath,
        /// The CSV file to write, with a line for each bin
        #[arg(short, long, value_name = "FILE")]
        output: Option<FilePath>,
        /// The number of bins [default: one a value for 8- and 16-bit data, else 256]
        #[arg(long, value_name = "N")]
        bins: Option<usize>,
        /// The first edge and the last [default: all values of an 8- or 16-bit type, else each band's extremes]
        #[arg(long, value_name = "LO,HI", value_parser = numbers::<2>, allow_hyphen_values = true)]
        range: Option<[f64; 2]>,
        /// Draw the counts
        #[arg(long, value_name = "FILE")]
        plot: Option<FilePath>,
    }

    #[derive(Serialize)]
    struct HistogramReport<'a> {
        counts: Vec<&'a [u64]>,
        ranges: Vec<[f64; 2]>,
    }

    impl Histogram {
        pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
            let outputs = HistogramOutputs { counts: owned(&self.output), plot: owned(&self.plot) };
            let mut options = HistogramOptions::default();
            (options.bins, options.range) = (self.bins, self.range);
            let report = jobs::histogram(session.context, session.input(&self.image), &outputs, &options)?;
            Ok(report.reply(|reply, bands| {
                // There may be millions of bins, so they come in one form only.
                if session.wants_data {
                    let counts: Vec<_> =
                        bands.iter().flat_map(|band| &band.counts).map(|&count| count as i64).collect();
                    let edges: Vec<_> = bands.iter().flat_map(|band| &band.edges).copied().collect();
                    let rows = |values| Data::Array(values, vec![bands.len(), 0]);
                    return reply.data("counts", rows(counts.into())).data("edges", rows(edges.into()));
                }
                reply
                    .report(HistogramReport {
                        counts: bands.iter().map(|band| &band.counts[..]).collect(),
                        ranges: bands
                            .iter()
                            .map(|band| [band.edges[0], band.edges[band.counts.len()]])
                            .collect(),
                    })
                    .lines((1..).zip(&bands).map(|(number, band)| summary(number, band)))
                    .wrote([&self.output, &self.plot])
            }))
        }
    }

    fn summary(number: usize, band: &crate::Histogram) -> String {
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
}
