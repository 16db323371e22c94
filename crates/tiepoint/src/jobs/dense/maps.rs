//! The depth, normal and confidence maps that a user asks for, and the COLMAP model that says where they look.

use std::collections::HashMap;
use std::path::Path;

use tiepoint_io::{OutputFolder, StagedFile};
use tiepoint_scene::{DepthMap, DepthPixel, PosedImage, SparseModel};
use tiepoint_stereo::View;

use super::block::PosedBlock;
use crate::{Image, Result};

pub(super) struct MapWriter<'a> {
    folder: &'a OutputFolder,
    block: &'a PosedBlock,
    /// It has a camera and an image for each view. The image has the name of the view's files.
    model: SparseModel,
}

impl<'a> MapWriter<'a> {
    pub fn new(folder: &'a OutputFolder, block: &'a PosedBlock, views: &[View]) -> Self {
        let mut by_photo = HashMap::<usize, Vec<usize>>::new();
        views.iter().for_each(|view| by_photo.entry(view.photo).or_default().push(view.index));
        let image = |view: &View| {
            let photo = &block.photos[view.photo].file.name;
            let name = match &by_photo[&view.photo][..] {
                [_] => format!("{photo}.tif"),
                several => format!("{photo}.{}.tif", several.partition_point(|&own| own < view.index)),
            };
            PosedImage { name, camera: view.index, camera_from_world: view.camera_from_world }
        };
        let (cameras, images) = views.iter().map(|view| (view.intrinsics(), image(view))).unzip();
        Self { folder, block, model: SparseModel { cameras, images, ..SparseModel::default() } }
    }

    /// Writes the three files of one view.
    pub fn write(&self, view: &View, map: &DepthMap) -> Result<Vec<StagedFile>> {
        let stage = |subfolder: &str, image: Result<Image>| {
            let output = self.folder.output(&Path::new(subfolder).join(&self.model.images[view.index].name));
            self.folder.stage(tiepoint_io::write_image(&output, &image?)?.0)
        };
        Ok(vec![
            stage("depth", bands(map, |pixel| [pixel.inverse_depth.recip()]))?,
            stage("normal", bands(map, |pixel| pixel.unit_normal().normalize().into()))?,
            stage("confidence", bands(map, |pixel| [f32::from(pixel.confidence) / f32::from(u8::MAX)]))?,
        ])
    }

    /// Writes the model, and gives it and the `files` of all views their names.
    pub fn commit(&self, mut files: Vec<StagedFile>) -> Result<()> {
        let frame = self.block.frame.as_ref();
        for file in tiepoint_io::write_model(self.folder, "".as_ref(), &self.model, &[], frame)? {
            files.push(self.folder.stage(file)?);
        }
        self.folder.commit(files)
    }
}

/// The image of the `values` of each pixel, which are NaN where it shows no surface.
fn bands<const N: usize>(map: &DepthMap, values: impl Fn(&DepthPixel) -> [f32; N]) -> Result<Image> {
    let pixels = map.pixels.iter().map(|pixel| if pixel.is_valid() { values(pixel) } else { [f32::NAN; N] });
    let mut image = Image::new(map.size[0], map.size[1], N, Vec::from_iter(pixels).into_flattened())?;
    image.nodata = Some(f64::NAN);
    Ok(image)
}
