//! The files that the job writes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tiepoint_io::{Folder, Output, OutputFolder, PoseRow, StagedFile};

use super::graph::MatchedBlock;
use super::result::subfolder;
use super::{Sfm, SfmGroup, picture, undistort};
use crate::jobs::outputs::{cloud_output, image_output, output};
use crate::jobs::run::Run;
use crate::{Context, Error, Result};

/// What one pixel of a photo takes at most while it is decoded, undistorted and encoded.
const PIXEL_BYTES: usize = 16;

/// What [`sfm`](super::sfm) writes. The cloud, the poses, the preview and `transforms.json` are of the largest model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SfmOutputs {
    /// The folder of the COLMAP model. Further groups go into `group-1`, `group-2` and so on under it.
    pub model: Option<PathBuf>,
    /// The block's database, to keep and to resume from. One that COLMAP made is only read.
    pub database: Option<PathBuf>,
    /// The sparse points, in any format of clouds.
    pub cloud: Option<PathBuf>,
    /// A `.csv` table of the poses.
    pub poses: Option<PathBuf>,
    /// A picture of the cameras, the points and the control's residuals.
    pub preview: Option<PathBuf>,
    /// Whether the model's folder also gets `transforms.json` and undistorted photos, for Nerfstudio.
    pub transforms: bool,
    /// Whether a model that another program has written to that folder may be replaced.
    pub overwrite: bool,
}

impl SfmOutputs {
    /// Only the model.
    pub fn of(model: impl Into<PathBuf>) -> Self {
        Self { model: Some(model.into()), ..Self::default() }
    }
}

/// The outputs, once they are claimed.
pub(super) struct Outputs<'a> {
    wanted: &'a SfmOutputs,
    model: Option<OutputFolder>,
    cloud: Option<Output>,
    poses: Option<Output>,
    preview: Option<Output>,
}

impl<'a> Outputs<'a> {
    /// Also takes from `folder` the undistorted photos of an earlier run. `others` are the inputs that are no photos.
    pub fn claim(wanted: &'a SfmOutputs, folder: &mut Folder, others: &[&Path]) -> Result<Self> {
        if wanted.transforms && wanted.model.is_none() {
            return Err(Error::InvalidOption(
                "transforms.json goes into the model's folder; name one".into(),
            ));
        }
        let mut reserved = tiepoint_io::model_file_names();
        reserved.extend(wanted.transforms.then(|| undistort::TRANSFORMS.into()));
        // The other outputs may lie in this folder, so it is made first.
        let claim = |path| OutputFolder::claim(path, &reserved, wanted.overwrite);
        let mut model = wanted.model.as_deref().map(claim).transpose()?;
        model.iter().for_each(|model| leave_out_stale(model, folder));
        let photos = folder.photos.iter().flat_map(|photo| photo.mask.iter().chain([&photo.path]));
        let mut inputs: Vec<&Path> = photos.map(PathBuf::as_path).chain(others.iter().copied()).collect();
        if let Some(database) = &wanted.database {
            if inputs.iter().any(|input| tiepoint_io::is_same_file(input, database)) {
                return Err(Error::file(database, "is also an input; choose another name for the database"));
            }
            inputs.push(database);
        }
        model.iter_mut().try_for_each(|model| model.protect(&inputs))?;
        let cloud = wanted.cloud.as_deref().map(|path| cloud_output(path, &inputs)).transpose()?;
        let poses = wanted.poses.as_deref().map(|path| output(path, "csv", &inputs)).transpose()?;
        let preview = wanted.preview.as_deref().map(|path| image_output(path, &inputs)).transpose()?;
        // A database that exists is among the inputs.
        let new_database = wanted.database.as_deref().filter(|path| !path.exists());
        let database = new_database.map(|path| Output::create(path, &[])).transpose()?;
        let files: Vec<_> = [&cloud, &poses, &preview, &database].into_iter().flatten().collect();
        for (count, file) in files.iter().enumerate() {
            files[..count].iter().try_for_each(|other| file.require_other_than(other))?;
            for (model, name) in model.iter().flat_map(|model| reserved.iter().map(move |name| (model, name)))
            {
                file.require_other_than(&model.output(name.as_ref()))?;
            }
        }
        Ok(Self { wanted, model, cloud, poses, preview })
    }

    pub fn database(&self) -> Option<&Path> {
        self.wanted.database.as_deref()
    }

    /// Where working files go. The system's own folder for them may be small, or lie in memory.
    pub fn scratch_parent(&self) -> PathBuf {
        self.model.as_ref().map_or_else(std::env::temp_dir, |model| model.path().to_owned())
    }

    /// Commits the model's folder, and leaves the other files to [`Run::finish`].
    pub fn write(&self, run: &mut Run, folder: &Folder, block: &MatchedBlock, result: &Sfm) -> Result<()> {
        let main = &result.groups[0];
        if let Some(output) = &self.cloud {
            run.keep(run.context.stage("write", || tiepoint_io::write_cloud(output, &main.cloud()))?);
        }
        if let Some(output) = &self.poses {
            run.write("write", || {
                tiepoint_io::write_poses(output, pose_rows(result), main.frame().is_some())
            })?;
        }
        if let Some(output) = &self.preview {
            run.write_source(output, &run.context.stage("preview", || Ok(picture::draw(result)))?)?;
        }
        let Some(model) = &self.model else { return Ok(()) };
        let mut files = match self.wanted.transforms {
            true => undistort::write_transforms(run, model, folder, block, main)?,
            false => Vec::new(),
        };
        run.context.stage("write", || {
            // The largest model comes last, so whoever finds it finds everything.
            for (number, group) in result.groups.iter().enumerate().rev() {
                files.extend(write_group(model, number, group, block)?);
            }
            run.context.step("write", 1, 1)?;
            model.commit(files)
        })
    }
}

/// Leaves out what an earlier run has written among the photos, unless the photos are named from inside its folder.
fn leave_out_stale(model: &OutputFolder, folder: &mut Folder) {
    let is_inside = model.path().canonicalize().is_ok_and(|model| {
        folder.root.canonicalize().is_ok_and(|root| root != model && root.starts_with(model))
    });
    let stale: HashSet<PathBuf> = model.stale_files().collect();
    folder
        .photos
        .retain(|photo| is_inside || !photo.path.canonicalize().is_ok_and(|path| stale.contains(&path)));
}

fn write_group(
    folder: &OutputFolder,
    number: usize,
    group: &SfmGroup,
    block: &MatchedBlock,
) -> Result<Vec<StagedFile>> {
    let keypoints: Vec<_> = group.photos.iter().map(|&view| &block.graph.views[view].keypoints[..]).collect();
    let (subfolder, frame) = (subfolder(number), group.frame());
    let files =
        tiepoint_io::write_model(folder, subfolder.as_ref(), &group.model, &keypoints, frame.as_ref())?;
    files.into_iter().map(|file| folder.stage(file)).collect()
}

fn pose_rows(result: &Sfm) -> impl Iterator<Item = PoseRow<'_>> {
    let main = &result.groups[0];
    main.photos.iter().zip(&main.model.images).filter_map(|(&place, image)| {
        let photo = &result.photos[place];
        Some(PoseRow { image, centre: photo.centre?, observations: photo.observations, rms_px: photo.rms_px })
    })
}

/// What `work` gives for each of some photos of these `sizes`, with as many under way as the memory budget allows.
pub(super) fn for_each_photo<T: Send>(
    context: &Context,
    stage: &'static str,
    sizes: Vec<[usize; 2]>,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let largest = sizes.iter().map(|[width, height]| width.saturating_mul(*height)).max().unwrap_or(0);
    let at_once = match context.memory() / PIXEL_BYTES / largest.max(1) {
        // A longer batch then keeps the threads busy.
        fitting if fitting >= context.threads() => 4 * context.threads(),
        fitting => fitting.max(1),
    };
    let mut results = Vec::new();
    for start in (0..sizes.len()).step_by(at_once) {
        context.step(stage, start, sizes.len())?;
        let batch = (start..sizes.len().min(start + at_once)).into_par_iter().map(&work);
        results.extend(batch.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?);
    }
    Ok(results)
}
