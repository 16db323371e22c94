//! Jobs on one image.

use std::path::Path;

use tiepoint_image::Header;

use super::run::{Report, Run, Work, image_output, output};
use crate::{ContextOptions, Features, Image, Result, SiftOptions, WallisOptions};

// From the sweep in `docs/benchmarks.md`.
const WALLIS: Work = Work::PerPixel(1);
const SIFT: Work = Work::PerPixel(70);

/// Reads a whole image, so that a damaged one fails here.
pub fn info(context: &ContextOptions, input: &Path) -> Result<Report<Image>> {
    let (run, [image]) = Run::start(context, Work::Host, [input])?;
    run.finish(image)
}

/// Writes an image in another format, and warns of what that cannot hold.
pub fn convert(context: &ContextOptions, input: &Path, out: &Path) -> Result<Report<Header>> {
    let out = image_output(out, &[input])?;
    let (mut run, [source]) = Run::open(context, Work::Host, [input])?;
    run.write_source(&out, &*source)?;
    run.finish(source.header())
}

/// Applies the [Wallis filter](crate::wallis).
pub fn wallis(
    context: &ContextOptions,
    input: &Path,
    out: &Path,
    options: &WallisOptions,
) -> Result<Report<Image>> {
    options.validate()?;
    let out = image_output(out, &[input])?;
    let (mut run, [image]) = Run::start(context, WALLIS, [input])?;
    let filtered = crate::wallis(&run.context, &image, options)?;
    run.write_source(&out, &filtered)?;
    run.finish(filtered)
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
