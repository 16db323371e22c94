//! An image's SIFT features, to a file.

use std::path::Path;

use super::ImageInput;
use super::outputs::output;
use super::run::{Report, Run, Work};
use crate::{ContextOptions, Features, Result, SiftOptions};

/// From the time on one thread in `docs/benchmarks.md`.
const SIFT: Work = Work::PerPixel(150);

/// Finds an image's [SIFT features](crate::sift), and may write them to an `.npz` file.
pub fn sift(
    context: &ContextOptions,
    input: impl Into<ImageInput>,
    out: Option<&Path>,
    options: &SiftOptions,
) -> Result<Report<Features>> {
    options.validate()?;
    let input = input.into();
    let out = out.map(|out| output(out, "npz", &[input.path()])).transpose()?;
    let (mut run, [image]) = Run::start(context, SIFT, [&input])?;
    let features = crate::sift(&run.context, &image, options)?;
    if let Some(out) = out {
        let rows: Vec<_> =
            features.keypoints.iter().map(|point| [point.x, point.y, point.size, point.angle]).collect();
        run.write("write", || tiepoint_io::write_features(&out, &rows, &features.descriptors))?;
    }
    run.finish(features)
}
