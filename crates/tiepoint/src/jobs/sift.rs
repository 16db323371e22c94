//! An image's SIFT features, to a file.

use std::path::Path;

use super::run::{Report, Run, Work, output};
use crate::{ContextOptions, Features, Result, SiftOptions};

/// From the time on one thread in `docs/benchmarks.md`.
const SIFT: Work = Work::PerPixel(150);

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
