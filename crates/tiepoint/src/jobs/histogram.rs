//! Counting the samples of a file.

use std::path::PathBuf;

use super::ImageInput;
use super::outputs::{image_output, output};
use super::run::{Report, Run, Work, about};
use crate::{ContextOptions, Histogram, HistogramOptions, Result};

/// Counting takes less than sending the samples to a card would.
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
