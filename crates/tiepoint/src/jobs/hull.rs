//! Masks and a camera file to the mesh of their visual hull.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rayon::prelude::*;
use tiepoint_volume::hull::hull_with_kind;

use super::run::{Report, Run, Verdict, about};
use super::{ImageInput, Input, MeshOutputs};
use crate::preview::preview_hull;
use crate::{Band, Camera, ContextOptions, Hull, HullOptions, Result, Silhouette, Threshold};

/// What one CPU thread takes for each view and each voxel of a side of the grid, from `docs/benchmarks.md`.
const NANOSECONDS: u64 = 60;

/// What a hull is carved from. Files are paired by their names, and anything else in its order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HullInputs {
    /// Images, or folders of them, each named after its camera's photo. A trailing `_mask` does not count.
    pub masks: Vec<ImageInput>,
    /// A Middlebury file, or a COLMAP model, as text or binary.
    pub cameras: Input<Vec<Camera>>,
    /// With one, the images are photos on a plain background.
    pub threshold: Option<Threshold>,
}

impl HullInputs {
    /// Of masks, not photos.
    pub fn new(masks: Vec<ImageInput>, cameras: impl Into<Input<Vec<Camera>>>) -> Self {
        Self { masks, cameras: cameras.into(), threshold: None }
    }

    fn views(&self) -> Result<(Vec<Camera>, Vec<ImageInput>)> {
        let cameras = self.cameras.or_read(tiepoint_io::read_cameras)?;
        if self.cameras.data().is_some() || self.masks.iter().any(|mask| mask.data().is_some()) {
            return Ok((cameras, self.masks.clone()));
        }
        let paths: Vec<_> = self.masks.iter().map(|mask| mask.path().to_owned()).collect();
        let masks = tiepoint_io::find_masks(&paths, &cameras, self.threshold.is_some())?;
        Ok(masks.into_iter().map(|mask| (mask.camera, mask.file.path.into())).unzip())
    }

    /// From the cameras' coordinates to the map's, if they have one.
    fn map_offset(&self) -> Result<Option<[f64; 3]>> {
        let read = || tiepoint_io::read_map_frame(self.cameras.path());
        Ok(self.cameras.data().map_or_else(read, |_| Ok(None))?.map(|frame| frame.offset))
    }

    fn silhouette(&self, mask: &ImageInput) -> Result<Silhouette> {
        let about = |error| about(mask.path(), error);
        Silhouette::check_size(mask.size()?).map_err(about)?;
        let source = mask.or_read(|path| Ok(Arc::new(tiepoint_io::read_stored_image(path)?)))?;
        let image = Band::of(&source).whole()?;
        self.threshold
            .map_or_else(|| Silhouette::of_mask(&image), |threshold| Silhouette::of_photo(&image, threshold))
            .map_err(about)
    }
}

/// Carves the [hull](crate::hull) of mask files. Cameras without a mask are left out.
///
/// If a `georeference.json` lies beside the cameras, the bounds and the hull are in map coordinates.
pub fn hull(
    context: &ContextOptions,
    inputs: &HullInputs,
    outputs: &MeshOutputs,
    options: &HullOptions,
) -> Result<Report<Verdict<Hull>>> {
    options.validate()?;
    inputs.threshold.map_or(Ok(()), Threshold::validate)?;
    let ((cameras, masks), mut camera_files) =
        (inputs.views()?, tiepoint_io::camera_files(inputs.cameras.path()));
    let (mut options, offset) = (options.clone(), inputs.map_offset()?);
    if let Some(offset) = offset {
        camera_files.push(tiepoint_io::georeference_file(inputs.cameras.path()));
        options.bounds =
            options.bounds.map(|corners| corners.map(|corner| moved(corner, offset.map(|part| -part))));
    }
    let read = masks
        .iter()
        .chain(&inputs.masks)
        .map(ImageInput::path)
        .chain(camera_files.iter().map(PathBuf::as_path));
    let [out, preview] = outputs.claim(&read.collect::<Vec<&Path>>())?;

    let work = Duration::from_nanos(NANOSECONDS * (masks.len() * options.resolution.pow(2)) as u64);
    let (mut run, ()) = Run::during(context, Some(work), || Ok(()))?;
    let done = AtomicUsize::new(0);
    let read = |mask: &ImageInput| {
        let silhouette = inputs.silhouette(mask)?;
        run.context.step("read", done.fetch_add(1, Ordering::Relaxed) + 1, masks.len()).map(|()| silhouette)
    };
    // Of several bad files, the first is named.
    let read_all = || masks.par_iter().map(read).collect::<Vec<_>>().into_iter().collect();
    let silhouettes: Vec<Silhouette> = run.context.stage("read", read_all)?;
    let mut hull = match hull_with_kind(&run.context, &cameras, &silhouettes, &options) {
        Ok(found) => found,
        Err(error) => return run.refuse(about(inputs.cameras.path(), error)),
    };
    run.warnings.clone_from(&hull.warnings);
    if let Some(preview) = preview {
        let picture = run.context.stage("preview", || preview_hull(&cameras, &silhouettes, &hull))?;
        run.write_source(&preview, &picture)?;
    }
    if let Some(offset) = offset {
        hull.bounds = hull.bounds.map(|corner| moved(corner, offset));
        hull.mesh.vertices =
            hull.mesh.vertices.iter().map(|vertex| moved(vertex, offset)).collect::<Vec<_>>().into();
    }
    if let Some(out) = out {
        run.write_mesh(&out, &hull.mesh)?;
    }
    run.finish(Verdict::Trusted(hull))
}

fn moved(point: [f64; 3], offset: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|axis| point[axis] + offset[axis])
}

#[cfg(feature = "requests")]
pub(super) mod request {
    use crate::jobs::{self, HullInputs, MeshOutputs};
    use crate::request::prelude::*;
    use crate::{HullOptions, Threshold};

    #[derive(Args, Deserialize)]
    pub struct Hull {
        /// Masks with the object in white, or folders of them, named after their photos
        #[arg(required = true)]
        masks: Vec<FilePath>,
        /// A Middlebury camera file, or the folder of a COLMAP model, as text or binary
        #[arg(long, value_name = "PATH")]
        cameras: FilePath,
        /// The mesh to write, in the format of its extension
        #[arg(short, long, value_name = "FILE", required_unless_present = "preview")]
        output: Option<FilePath>,
        /// The box to carve [default: found from the views]
        #[arg(long, value_name = "X0,Y0,Z0,X1,Y1,Z1", value_parser = numbers::<6>, allow_hyphen_values = true)]
        bounds: Option<[f64; 6]>,
        /// Voxels along each axis
        #[arg(long, value_name = "N", default_value_t = HullOptions::default().resolution)]
        resolution: usize,
        /// Take photos on a plain background: the object differs from it by this share of full brightness
        #[arg(long, value_name = "SHARE|auto")]
        threshold: Option<NumberOr<Auto>>,
        /// Keep a voxel although this many views see background there
        #[arg(long, value_name = "N", default_value_t = 0)]
        tolerance: usize,
        /// Draw the hull, and its outline over some of the masks
        #[arg(long, value_name = "FILE")]
        preview: Option<FilePath>,
    }

    #[derive(Serialize)]
    struct HullReport<'a> {
        views: usize,
        voxels: u64,
        volume: f64,
        bounds: &'a [f64],
        vertices: usize,
        triangles: usize,
    }

    impl Hull {
        pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
            let inputs = HullInputs {
                masks: self.masks.iter().map(|path| session.input(path)).collect(),
                cameras: session.input(&self.cameras),
                threshold: self
                    .threshold
                    .map(|given| given.number().map_or(Threshold::Auto, Threshold::Share)),
            };
            let outputs = MeshOutputs { mesh: owned(&self.output), preview: owned(&self.preview) };
            let mut options = HullOptions::default();
            (options.resolution, options.tolerance) = (self.resolution, self.tolerance);
            options.bounds = self.bounds.map(|[x0, y0, z0, x1, y1, z1]| [[x0, y0, z0], [x1, y1, z1]]);
            Ok(jobs::hull(session.context, &inputs, &outputs, &options)?.reply_if_trusted(|reply, hull| {
                let crate::Hull { views, voxels, volume, bounds, mesh, .. } = hull;
                let (bounds, vertices, triangles) =
                    (bounds.as_flattened(), mesh.vertices.len(), mesh.triangles.len());
                // To about a thousandth of the box.
                let decimals = (3.0 - (bounds[3] - bounds[0]).log10().floor()).max(0.0) as usize;
                let rounded: Vec<_> = bounds.iter().map(|at| format!("{at:.decimals$}")).collect();
                reply
                    .report(HullReport { views, voxels, volume, bounds, vertices, triangles })
                    .line(format!("{views} views leave {voxels} voxels, a volume of {volume:.4e}"))
                    .line(format!("{triangles} triangles, within the bounds {}", rounded.join(",")))
                    .wrote([&self.output, &self.preview])
                    .data("mesh", Data::Mesh(mesh))
            }))
        }
    }
}
