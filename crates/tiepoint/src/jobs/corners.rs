//! An image file to its Harris corners.

use std::path::Path;

use super::BandInput;
use super::outputs::output;
use super::run::{Report, Run, Work, open_mask};
use crate::{ContextOptions, Corner, HarrisOptions, Result};

/// From the time on one thread in `docs/benchmarks.md`.
const HARRIS: Work = Work::PerPixel(4);

/// Finds an image's [Harris corners](crate::harris), and may write them to a `.csv` file.
pub fn harris(
    context: &ContextOptions,
    input: &BandInput,
    out: Option<&Path>,
    options: &HarrisOptions,
) -> Result<Report<Vec<Corner>>> {
    options.validate()?;
    let out = out.map(|out| output(out, "csv", &input.paths().collect::<Vec<_>>())).transpose()?;
    let (mut run, [source]) = Run::open(context, HARRIS, [&input.image])?;
    let mask = open_mask(&run, input)?;
    let corners = crate::harris(&run.context, input.band(&*source, mask.as_deref())?, options)?;
    if let Some(out) = out {
        run.write("write", || {
            tiepoint_io::write_corners(
                &out,
                corners.iter().map(|corner| [corner.x, corner.y, corner.response]),
            )
        })?;
    }
    run.finish(corners)
}
