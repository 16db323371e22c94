//! Photo files to their landmarks, and to a face.

#[cfg(feature = "requests")]
pub(super) mod request;

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;
use tiepoint_face::{face_with_kind, landmarks_with_kind};
use tiepoint_io::MeshFormat;

use super::ImageInput;
use super::MeshOutputs;
use super::outputs::image_output;
use super::run::{Report, Run, Verdict, Work, about};
use crate::preview::{preview_face, preview_landmarks};
use crate::{
    Band, ContextOptions, Error, Face, FaceOptions, FacePhoto, LandmarkModel, Landmarks, Result, Vertices,
};

/// No model is larger.
const MODEL_BYTES: u64 = 1 << 28;

/// Reads a model that [`train_asm`](super::train_asm) wrote.
pub fn read_model(path: &Path) -> Result<LandmarkModel> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MODEL_BYTES).read_to_end(&mut bytes));
    read.map_err(|error| Error::file(path, format!("{error}; check the path")))?;
    LandmarkModel::from_bytes(&bytes).map_err(|error| about(path, error))
}

fn model_or_built_in(path: Option<&Path>) -> Result<LandmarkModel> {
    path.map_or_else(|| Ok(LandmarkModel::built_in()), read_model)
}

/// Finds the [landmarks](crate::landmarks) of a photo file, with the built-in model or the one at `model`.
pub fn landmarks(
    context: &ContextOptions,
    photo: impl Into<ImageInput>,
    model: Option<&Path>,
    preview: Option<&Path>,
) -> Result<Report<Verdict<Landmarks>>> {
    let input = photo.into();
    let photo = input.path();
    let inputs: Vec<&Path> = model.into_iter().chain([photo]).collect();
    let preview = preview.map(|path| image_output(path, &inputs)).transpose()?;
    let model = model_or_built_in(model)?;
    let (mut run, [source]) = Run::start(context, Work::Host, [&input])?;
    let image = Band::of(&source).whole()?;
    let found = match landmarks_with_kind(&run.context, &model, &image) {
        Ok(found) => found,
        Err(error) => return run.refuse(error),
    };
    run.warnings.extend(found.warning().map(|warning| format!("{}: {warning}", photo.display())));
    if let Some(preview) = preview {
        let picture = run.context.stage("preview", || Ok(preview_landmarks(&image, &found)))?;
        run.write_source(&preview, &picture)?;
    }
    run.finish(Verdict::Trusted(found))
}

/// Builds a [face](crate::face) from one or two photo files, with the focal lengths of their EXIF tags.
///
/// A GLB is written in metres, as glTF requires, and any other format in millimetres.
pub fn face(
    context: &ContextOptions,
    photos: &[ImageInput],
    model: Option<&Path>,
    outputs: &MeshOutputs,
    options: &FaceOptions,
) -> Result<Report<Verdict<Face>>> {
    options.validate()?;
    let [out, preview] =
        outputs.claim(&photos.iter().map(ImageInput::path).chain(model).collect::<Vec<_>>())?;
    let model = model_or_built_in(model)?;
    let read = || photos.par_iter().map(ImageInput::load).collect::<Vec<_>>().into_iter().collect();
    // So little of the work is a GPU's that one is opened only by name.
    let (mut run, sources): (Run, Vec<_>) = Run::during(context, Some(Duration::ZERO), read)?;
    let images = sources.iter().map(|source| Band::of(source).whole()).collect::<Result<Vec<_>>>()?;
    let names: Vec<String> = photos.iter().map(|photo| photo.path().display().to_string()).collect();
    let photo = |index: usize| {
        let mut photo = FacePhoto::new(&images[index], &names[index]);
        photo.focal_length =
            tiepoint_io::focal_length(photos[index].path(), [photo.image.width(), photo.image.height()]);
        photo
    };
    let named: Vec<_> = (0..photos.len()).map(photo).collect();
    let face = match face_with_kind(&run.context, &model, &named, options) {
        Ok(found) => found,
        Err(error) => return run.refuse(error),
    };
    run.warnings.extend(face.warnings.iter().cloned());
    if let Some(out) = out {
        let stem = out.path().file_stem().unwrap_or_default().to_string_lossy();
        let mut mesh =
            run.context.stage("texture", || crate::textured_mesh(&face, &format!("{stem}.jpg")))?;
        if let (MeshFormat::Glb, Vertices::Single(vertices)) =
            (MeshFormat::of(out.path())?, &mut mesh.vertices)
        {
            vertices.as_flattened_mut().iter_mut().for_each(|millimetres| *millimetres /= 1000.0);
        }
        run.write_mesh(&out, &mesh)?;
    }
    if let Some(preview) = preview {
        let picture = run.context.stage("preview", || Ok(preview_face(&images, &face)))?;
        run.write_source(&preview, &picture)?;
    }
    run.finish(Verdict::Trusted(face))
}
