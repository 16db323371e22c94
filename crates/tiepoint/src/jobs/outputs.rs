//! Claims the files that a job will write, before it starts.

use std::path::{Path, PathBuf};

use tiepoint_io::{CloudFormat, ImageFormat, Output};

use crate::Result;

/// Claims an output for an image.
pub(super) fn image_output(path: &Path, inputs: &[&Path]) -> Result<Output> {
    let output = Output::create(path, inputs)?;
    ImageFormat::of(path).map(|_| output)
}

/// Claims the outputs for a preview and a warp, as far as they are wanted.
pub(super) fn picture_outputs(paths: [&Option<PathBuf>; 2], inputs: &[&Path]) -> Result<[Option<Output>; 2]> {
    let [preview, warp] =
        paths.map(|path| path.as_deref().map(|path| image_output(path, inputs)).transpose());
    let (preview, warp) = (preview?, warp?);
    if let (Some(preview), Some(warp)) = (&preview, &warp) {
        warp.require_other_than(preview)?;
    }
    Ok([preview, warp])
}

/// Claims an output for a point cloud.
pub(super) fn cloud_output(path: &Path, inputs: &[&Path]) -> Result<Output> {
    let output = Output::create(path, inputs)?;
    CloudFormat::of(path).map(|_| output)
}

/// Claims an output that must have `extension`.
pub(super) fn output(path: &Path, extension: &str, inputs: &[&Path]) -> Result<Output> {
    let output = Output::create(path, inputs)?;
    tiepoint_io::require_extension(path, extension).map(|()| output)
}
