//! The files that the job writes.

use std::path::{Path, PathBuf};

use nalgebra::{Vector2, Vector3};
use tiepoint_io::{CloudSpool, Folder, Output, OutputFolder, PackedPart, StagedFile, WorkFolder};
use tiepoint_preview::{DensePreview, DenseScene};
use tiepoint_scene::DepthMap;
use tiepoint_stereo::{Fused, Picture, View};

use super::Dense;
use super::block::PosedBlock;
use super::budget::release_now_and_then;
use super::maps::MapWriter;
use crate::jobs::outputs::{cloud_output, image_output};
use crate::jobs::run::Run;
use crate::{Cloud, RefusalKind, Result};

/// What [`dense`](super::dense) writes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DenseOutputs {
    /// The cloud, in any format. Without a file, it is returned.
    pub cloud: Option<PathBuf>,
    /// A folder for each view's depths, normals and confidences as TIFF files, with a COLMAP model of those views.
    pub maps: Option<PathBuf>,
    /// A picture of the cloud and of some depth maps.
    pub preview: Option<PathBuf>,
    /// A folder in which finished depth maps are kept, for later runs too. By default they lie beside the cloud's
    /// file until that is written or, with no such file, among the system's temporary files.
    pub work_folder: Option<PathBuf>,
    /// Whether files that another program has written to the folder of `maps` may be replaced.
    pub overwrite: bool,
}

impl DenseOutputs {
    /// Only the cloud.
    pub fn of(cloud: impl Into<PathBuf>) -> Self {
        Self { cloud: Some(cloud.into()), ..Self::default() }
    }
}

/// The outputs, once they are claimed.
pub(super) struct Outputs {
    cloud: Option<Output>,
    preview: Option<Output>,
    /// It may lie in the folder of the maps, and so goes first.
    work: WorkFolder,
    maps: Option<OutputFolder>,
}

impl Outputs {
    /// `inputs` are the files that the job reads.
    pub fn claim(wanted: &DenseOutputs, folder: &Folder, inputs: &[&Path]) -> Result<Self> {
        // The other outputs may lie in this folder, so it is made first.
        let claim = |path| OutputFolder::claim(path, &tiepoint_io::model_file_names(), wanted.overwrite);
        let mut maps = wanted.maps.as_deref().map(claim).transpose()?;
        maps.iter_mut().try_for_each(|maps| maps.protect(inputs))?;
        let cloud = wanted.cloud.as_deref().map(|path| cloud_output(path, inputs)).transpose()?;
        // A photo that the model lacks is not read, but is no more to be replaced than the others.
        let photos = folder.photos.iter().map(|photo| photo.path.as_path());
        let protected: Vec<&Path> = photos.chain(inputs.iter().copied()).collect();
        let preview = wanted.preview.as_deref().map(|path| image_output(path, &protected)).transpose()?;
        let work = match (&wanted.work_folder, &cloud) {
            (Some(path), _) => WorkFolder::named(path),
            (None, Some(cloud)) => WorkFolder::beside(cloud),
            (None, None) => WorkFolder::temporary(&std::env::temp_dir()),
        }?;
        Ok(Self { cloud, preview, work, maps })
    }

    pub fn work_folder(&self) -> &WorkFolder {
        &self.work
    }

    pub fn writer<'a>(&'a self, block: &'a PosedBlock, views: &'a [View]) -> Writer<'a> {
        let maps = self.maps.as_ref().map(|folder| MapWriter::new(folder, block, views));
        Writer { outputs: self, block, views: views.len(), maps }
    }

    /// Removes the depth maps of a job that has ended. A refusal may come of a mistyped command, and so leaves those
    /// of an earlier run.
    pub fn finish(self, is_refused: bool) {
        if !is_refused || self.work.is_new() {
            self.work.finish();
        }
    }
}

/// Turns fused views into the outputs.
pub(super) struct Writer<'a> {
    outputs: &'a Outputs,
    block: &'a PosedBlock,
    views: usize,
    maps: Option<MapWriter<'a>>,
}

/// What one view adds to the outputs.
pub(super) struct Part<'a> {
    points: PackedPart,
    /// The pixels that have a depth, and all of them.
    pixels: Vector2<usize>,
    map_files: Vec<StagedFile>,
    /// For a preview: the view's index, its photo's name, its map and its points.
    shown: Option<(usize, &'a str, DepthMap, Cloud)>,
}

/// The parts so far.
pub(super) struct Products {
    spool: CloudSpool,
    pixels: Vector2<usize>,
    map_files: Vec<StagedFile>,
    preview: DensePreview,
}

impl Products {
    pub fn add(&mut self, Part { points, pixels, map_files, shown }: Part) -> Result<()> {
        self.pixels += pixels;
        self.map_files.extend(map_files);
        shown.iter().for_each(|(view, name, map, cloud)| self.preview.add(*view, name, map, cloud));
        self.spool.push(points)
    }
}

impl Writer<'_> {
    pub fn start(&self) -> Result<Products> {
        let crs = self.block.frame.as_ref().and_then(|frame| frame.crs.clone());
        let spool = CloudSpool::new_in(self.outputs.work.path(), crs)?;
        Ok(Products {
            spool,
            pixels: Vector2::zeros(),
            map_files: Vec::new(),
            preview: DensePreview::new(self.views),
        })
    }

    /// Several of these run at once.
    pub fn part(&self, view: &View, fused: Fused, picture: &Picture) -> Result<Part<'_>> {
        let offset = Vector3::from(self.block.frame.as_ref().map_or([0.0; 3], |frame| frame.offset));
        let cloud = fused.cloud(view, picture, &offset);
        let points = PackedPart::new(&cloud, (self.block.model.images[view.photo].centre() + offset).into());
        let map_files = self.maps.as_ref().map_or(Ok(Vec::new()), |maps| maps.write(view, &fused.map))?;
        let name = self.block.photos[view.photo].file.name.as_str();
        let all = &fused.map.pixels;
        let pixels = Vector2::new(all.iter().filter(|pixel| pixel.is_valid()).count(), all.len());
        let shown = self.outputs.preview.is_some().then_some((view.index, name, fused.map, cloud));
        Ok(Part { points, pixels, map_files, shown })
    }

    /// Commits the folder of the maps, and leaves the other files to [`Run::finish`].
    pub fn finish(&self, run: &mut Run, products: Products, mut result: Dense) -> Result<Dense> {
        let Products { spool, pixels, map_files, preview } = products;
        result.coverage = pixels.x as f64 / pixels.y as f64;
        result.points = spool.points();
        if result.points == 0 {
            let reason =
                "no surface is confirmed by two photos; check their overlap, their cameras and their masks";
            return Err(RefusalKind::NoOverlap.error(reason));
        }
        if let Some(output) = &self.outputs.cloud {
            let step = |done, total| {
                release_now_and_then(done);
                run.context.step("write", done, total)
            };
            run.keep(run.context.stage("write", || spool.write(output, step))?);
        } else {
            result.cloud = Some(run.context.stage("write", || spool.into_cloud())?);
        }
        if let Some(output) = &self.outputs.preview {
            let unit = result
                .crs
                .as_ref()
                .map(|crs| crs.horizontal_unit().and_then(|unit| unit.symbol()).unwrap_or("units"));
            let scene = DenseScene { model: &self.block.model, unit, is_upright: self.block.frame.is_some() };
            let picture = run.context.stage("preview", || Ok(preview.draw(&scene, &result.to_string())))?;
            run.write_source(output, &picture)?;
        }
        if let Some(maps) = &self.maps {
            run.context.stage("write", || maps.commit(map_files))?;
        }
        Ok(result)
    }
}
