//! Masks and a camera file to the mesh of their visual hull.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rayon::prelude::*;
use tiepoint_io::Mask;

use super::MeshOutputs;
use super::run::{Report, Run, Verdict, about};
use crate::preview::preview_hull;
use crate::{ContextOptions, Hull, HullOptions, Result, Silhouette, Threshold};

/// What one CPU thread takes for each view and each voxel of a side of the grid, from `docs/benchmarks.md`.
const NANOSECONDS: u64 = 60;

/// The files that a hull is carved from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HullInputs {
    /// Images, or folders of them, each named after its camera's photo. A trailing `_mask` does not count.
    pub masks: Vec<PathBuf>,
    /// A Middlebury file, or a COLMAP text model.
    pub cameras: PathBuf,
    /// With one, the images are photos on a plain background.
    pub threshold: Option<Threshold>,
}

impl HullInputs {
    /// Of masks, not photos.
    pub fn new(masks: Vec<PathBuf>, cameras: PathBuf) -> Self {
        Self { masks, cameras, threshold: None }
    }
}

/// Carves the [hull](crate::hull) of mask files. Cameras without a mask are left out.
pub fn hull(
    context: &ContextOptions,
    inputs: &HullInputs,
    outputs: &MeshOutputs,
    options: &HullOptions,
) -> Result<Report<Verdict<Hull>>> {
    options.validate()?;
    inputs.threshold.map_or(Ok(()), Threshold::validate)?;
    let cameras = tiepoint_io::read_cameras(&inputs.cameras)?;
    let masks = tiepoint_io::find_masks(&inputs.masks, &cameras, inputs.threshold.is_some())?;
    let camera_files = tiepoint_io::camera_files(&inputs.cameras);
    let read = masks.iter().map(|mask| &mask.file.path).chain(&camera_files).chain(&inputs.masks);
    let [out, preview] = outputs.claim(&read.map(PathBuf::as_path).collect::<Vec<&Path>>())?;

    let work = Duration::from_nanos(NANOSECONDS * (masks.len() * options.resolution.pow(2)) as u64);
    let (mut run, ()) = Run::during(context, Some(work), || Ok(()))?;
    let done = AtomicUsize::new(0);
    let read = |mask: &Mask| {
        let silhouette = mask.read(inputs.threshold)?;
        run.context.step("read", done.fetch_add(1, Ordering::Relaxed) + 1, masks.len()).map(|()| silhouette)
    };
    // Of several bad files, the first is named.
    let read_all = || masks.par_iter().map(read).collect::<Vec<_>>().into_iter().collect();
    let silhouettes: Vec<Silhouette> = run.context.stage("read", read_all)?;
    let cameras: Vec<_> = masks.into_iter().map(|mask| mask.camera).collect();
    let hull = crate::hull(&run.context, &cameras, &silhouettes, options);
    let verdict = Verdict::of(hull.map_err(|error| about(&inputs.cameras, error)))?;
    let Verdict::Trusted(hull) = &verdict else { return run.finish(verdict) };
    run.warnings.clone_from(&hull.warnings);
    if let Some(out) = out {
        run.write_mesh(&out, &hull.mesh)?;
    }
    if let Some(preview) = preview {
        let picture = run.context.stage("preview", || preview_hull(&cameras, &silhouettes, hull))?;
        run.write_source(&preview, &picture)?;
    }
    run.finish(verdict)
}
