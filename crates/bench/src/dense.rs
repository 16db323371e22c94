//! Dense clouds of the rendered village, and blocks of its photos for `bench/dense.py`.

use std::fs;
use std::path::Path;

use rayon::prelude::*;
use tiepoint::jobs::{self, DenseOptions, DenseOutputs, Verdict};
use tiepoint::{Context, Error, Image, Result};
use tiepoint_synthetic::{Survey, Tags, View, Village, true_model};

use crate::operations::Timing;
use crate::{bundle, clock};

const PHOTOS: usize = 6;
const POINTS_PER_PHOTO: usize = 100;
/// A point counts as right within this many metres of a true surface.
const TOLERANCE: f64 = 0.1;

/// Photos at eye level, of this `width`.
pub fn photos(width: usize) -> Vec<Image> {
    Survey::arc([width, width * 3 / 4], PHOTOS).views().iter().map(View::photo).collect()
}

/// The whole job, from the files of the [`photos`] and of their model to a cloud in memory.
pub fn time(context: &Context, photos: &[Image]) -> Result<Timing> {
    let (size, count) = ([photos[0].width(), photos[0].height()], photos.len());
    let scratch = tempfile::tempdir().map_err(|error| Error::file(&std::env::temp_dir(), error))?;
    write(scratch.path(), &Survey::arc(size, count))?;
    let (images, cameras) = ([scratch.path().join("images")], scratch.path().join("cameras"));
    let (outputs, options, mut points) = (DenseOutputs::default(), DenseOptions::default(), Vec::new());
    let host_ms = clock::wall(context, || {
        let report = jobs::dense(context.options(), &images, &cameras, &outputs, &options)?;
        if let Verdict::Trusted(dense) = report.result {
            points = dense.cloud.unwrap_or_default().points;
        }
        Ok(())
    })?;
    let right = points.par_iter().filter(|&&point| Village::distance(&point.into()) < TOLERANCE).count();
    let percent = 100.0 * right as f64 / points.len() as f64;
    Ok(Timing {
        host_ms,
        found: format!("{} points, {percent:.1}% within {TOLERANCE} m", points.len()),
        input: Some(format!("{count} of {} × {}", size[0], size[1])),
        ..Timing::default()
    })
}

/// Writes the photos of a `survey` into `images` under the `folder`, and their true model into `cameras`.
pub fn write(folder: &Path, survey: &Survey) -> Result<()> {
    let (views, images) = (survey.views(), folder.join("images"));
    let model = true_model(&views, POINTS_PER_PHOTO);
    fs::create_dir_all(&images).map_err(|error| Error::file(&images, error))?;
    // A thread that waits for the rows of one photo may begin another, so batches bound the memory.
    let batch = rayon::current_num_threads();
    for (views, posed) in views.chunks(batch).zip(model.images.chunks(batch)) {
        views.par_iter().zip(posed).try_for_each(|(view, image)| {
            let path = images.join(&image.name);
            fs::write(&path, Tags::of(&view.camera).jpeg(&view.photo()))
                .map_err(|error| Error::file(&path, error))
        })?;
    }
    bundle::save_model(&folder.join("cameras"), &model)
}
