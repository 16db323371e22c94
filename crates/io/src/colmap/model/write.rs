//! Writes a COLMAP model in binary. Cameras, images and points are numbered from 1, in the model's order.

use std::io::{self, Write};
use std::path::Path;

use tiepoint_core::Result;
use tiepoint_scene::SparseModel;

use super::{MapFrame, georeference};
use crate::{OutputFolder, Pending};

/// The number that COLMAP gives the point of a keypoint that has none.
const NO_POINT: u64 = u64::MAX;
/// The colour of the points of a model that has none.
const GREY: [u8; 3] = [128; 3];

/// Writes `model` into the `subfolder` of `folder`, with `georeference.json` if it has a `frame`.
///
/// `keypoints` are those of each image, if they are known. They are then all written, as COLMAP needs to use a model
/// together with its database. `cameras.bin` comes last, so that no program opens a model that is not whole.
pub fn write_model(
    folder: &OutputFolder,
    subfolder: &Path,
    model: &SparseModel,
    keypoints: &[&[[f32; 3]]],
    frame: Option<&MapFrame>,
) -> Result<Vec<Pending>> {
    let output = |name: &str| folder.output(&subfolder.join(name));
    let listed = Keypoints::of(model, keypoints);
    let files = [
        output("images.bin").write(|file| write_images(file, model, &listed)),
        output("points3D.bin").write(|file| write_points(file, model, &listed)),
        output("cameras.bin").write(|file| write_cameras(file, model)),
    ];
    frame.map(|frame| frame.write(&output(georeference::NAME))).into_iter().chain(files).collect()
}

/// The keypoints as they are written.
struct Keypoints {
    /// For each image, its keypoints' pixels and the numbers of their points.
    images: Vec<Vec<([f32; 2], u64)>>,
    /// For each observation, its index among those of its image.
    indices: Vec<u32>,
}

impl Keypoints {
    /// An observation takes the place of its keypoint, whose position it may have refined, or else comes after all.
    fn of(model: &SparseModel, known: &[&[[f32; 3]]]) -> Self {
        let unobserved = |image: &&[[f32; 3]]| image.iter().map(|&[x, y, _]| ([x, y], NO_POINT)).collect();
        let mut images: Vec<Vec<_>> = known.iter().map(unobserved).collect();
        images.resize(model.images.len(), Vec::new());
        let mut indices = Vec::with_capacity(model.tracks.observations().len());
        for (track, point) in model.tracks.iter().zip(1..) {
            for observation in track {
                let (image, mut index) =
                    (&mut images[observation.image as usize], observation.feature as usize);
                if image.get(index).is_none_or(|keypoint| keypoint.1 != NO_POINT) {
                    index = image.len();
                    image.push(Default::default());
                }
                image[index] = (observation.pixel, point);
                indices.push(index as u32);
            }
        }
        Self { images, indices }
    }
}

trait LittleEndian: Write {
    fn word(&mut self, value: usize) -> io::Result<()> {
        self.write_all(&(value as u32).to_le_bytes())
    }

    fn long(&mut self, value: usize) -> io::Result<()> {
        self.write_all(&(value as u64).to_le_bytes())
    }

    fn numbers(&mut self, values: &[f64]) -> io::Result<()> {
        values.iter().try_for_each(|value| self.write_all(&value.to_le_bytes()))
    }
}

impl<W: Write> LittleEndian for W {}

fn write_cameras(file: &mut impl Write, model: &SparseModel) -> io::Result<()> {
    file.long(model.cameras.len())?;
    for (camera, id) in model.cameras.iter().zip(1..) {
        file.word(id)?;
        file.word(camera.model().id() as usize)?;
        camera.size().into_iter().try_for_each(|side| file.long(side))?;
        file.numbers(camera.parameters())?;
    }
    Ok(())
}

fn write_images(file: &mut impl Write, model: &SparseModel, keypoints: &Keypoints) -> io::Result<()> {
    file.long(model.images.len())?;
    for ((image, keypoints), id) in model.images.iter().zip(&keypoints.images).zip(1..) {
        let (rotation, translation) = (image.camera_from_world.rotation, image.camera_from_world.translation);
        file.word(id)?;
        file.numbers(&[rotation.w, rotation.i, rotation.j, rotation.k])?;
        file.numbers(translation.vector.as_slice())?;
        file.word(image.camera + 1)?;
        write!(file, "{}\0", image.name)?;
        file.long(keypoints.len())?;
        for (pixel, point) in keypoints {
            file.numbers(&pixel.map(f64::from))?;
            file.write_all(&point.to_le_bytes())?;
        }
    }
    Ok(())
}

fn write_points(file: &mut impl Write, model: &SparseModel, keypoints: &Keypoints) -> io::Result<()> {
    file.long(model.points.len())?;
    let mut indices = keypoints.indices.iter();
    for (index, (point, track)) in model.points.iter().zip(model.tracks.iter()).enumerate() {
        let errors = track.iter().map(|observation| model.reprojection_error(point, observation));
        file.long(index + 1)?;
        file.numbers(point.as_slice())?;
        file.write_all(model.colours.get(index).unwrap_or(&GREY))?;
        file.numbers(&[errors.sum::<f64>() / track.len().max(1) as f64])?;
        file.long(track.len())?;
        for (observation, &keypoint) in track.iter().zip(&mut indices) {
            file.word(observation.image as usize + 1)?;
            file.word(keypoint as usize)?;
        }
    }
    Ok(())
}
