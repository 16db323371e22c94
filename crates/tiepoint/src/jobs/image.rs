//! Jobs on one image.

use std::path::Path;

use tiepoint_image::Header;
use tiepoint_image::wallis::Filtered;

use super::run::{Report, Run, Work, image_output, output};
use crate::{ContextOptions, Features, Result, SiftOptions, WallisOptions};

// From the times on one thread in `docs/benchmarks.md`.
const WALLIS: Work = Work::PerPixel(4);
const SIFT: Work = Work::PerPixel(150);

/// Applies the [Wallis filter](crate::wallis), tile by tile. The time of writing includes that of the filter.
pub fn wallis(
    context: &ContextOptions,
    input: &Path,
    out: &Path,
    options: &WallisOptions,
) -> Result<Report<Header>> {
    options.validate()?;
    let out = image_output(out, &[input])?;
    let (mut run, [source]) = Run::open(context, WALLIS, [input])?;
    let filtered = Filtered::new(&run.context, &*source, options)?;
    let written = run.write_apart(&out, &filtered)?;
    run.keep(written);
    run.finish(source.header())
}

/// Writes an image's [SIFT features](crate::sift) to an `.npz` file.
pub fn sift(
    context: &ContextOptions,
    input: &Path,
    out: &Path,
    options: &SiftOptions,
) -> Result<Report<Features>> {
    options.validate()?;
    let out = output(out, "npz", &[input])?;
    let (mut run, [image]) = Run::start(context, SIFT, [input])?;
    let features = crate::sift(&run.context, &image, options)?;
    let rows: Vec<_> =
        features.keypoints.iter().map(|point| [point.x, point.y, point.size, point.angle]).collect();
    run.write("write", || tiepoint_io::write_features(&out, &rows, &features.descriptors))?;
    run.finish(features)
}
