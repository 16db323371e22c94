//! Bundle adjustment of a generated aerial block, for `bench/poses.py`.

use std::path::Path;
use std::time::Instant;

use serde_json::json;
use tiepoint::{Context, Result};
use tiepoint_io::{OutputFolder, write_model};
use tiepoint_scene::SparseModel;
use tiepoint_sfm::adjust::{Adjustment, FreeTerms, adjust};
use tiepoint_sfm::synthetic::{AerialBlock, Imaging, perturb};
use tiepoint_solve::Loss;

const POINTS_PER_PHOTO: usize = 500;
/// The errors of the start: about two pixels each, in radians and in metres.
const ANGLE_ERROR: f64 = 0.0015;
const DISTANCE_ERROR: f64 = 0.15;
/// The focal length and the radial term, which is what COLMAP frees by default.
const FREE_PARAMETERS: [usize; 2] = [0, 3];
/// As in `bench/poses.py`.
const MAX_ITERATIONS: usize = 50;
const COST_TOLERANCE: f64 = 1e-6;
const LOSS_SCALE_PX: f64 = 2.0;

/// Leaves the start of a block of about so many `photos` in `folder`, and prints what each of `contexts` makes of it.
pub fn time(contexts: &[Context], folder: &Path, photos: usize) -> Result<()> {
    let (strips, imaging) =
        (photos.isqrt(), Imaging { points_per_photo: POINTS_PER_PHOTO, ..Default::default() });
    let mut start =
        AerialBlock { strips, photos_per_strip: photos / strips, imaging, ..Default::default() }.generate();
    perturb(&mut start, ANGLE_ERROR, DISTANCE_ERROR, 0);
    save_model(folder, &start)?;
    let adjustment = Adjustment {
        cameras: vec![FreeTerms { parameters: FREE_PARAMETERS.into(), ..Default::default() }],
        pixel_deviation: imaging.noise,
        loss: Loss::Cauchy(LOSS_SCALE_PX / imaging.noise),
        max_iterations: MAX_ITERATIONS,
        cost_tolerance: COST_TOLERANCE,
    };
    for context in contexts {
        // One step fills the cache of kernels.
        adjust(
            context,
            &mut start.clone(),
            &Adjustment { max_iterations: 1, ..adjustment.clone() },
            &(),
            &mut [],
        )?;
        let (mut model, clock) = (start.clone(), Instant::now());
        let summary = adjust(context, &mut model, &adjustment, &(), &mut [])?;
        let seconds = clock.elapsed().as_secs_f64();
        let line = json!({
            "device": context.device().to_string(), "observations": model.tracks.observations().len(),
            "iterations": summary.iterations, "seconds": seconds, "mean_error_px": mean_error_px(&model),
        });
        println!("{line}");
    }
    Ok(())
}

/// As COLMAP's binary files.
pub fn save_model(folder: &Path, model: &SparseModel) -> Result<()> {
    let output = OutputFolder::claim(folder, &[], false)?;
    let files = write_model(&output, Path::new(""), model, &[], None)?;
    output.commit(files.into_iter().map(|file| output.stage(file)).collect::<Result<_>>()?)
}

/// The mean over the points of each one's mean reprojection error, which is COLMAP's figure.
fn mean_error_px(model: &SparseModel) -> f64 {
    let means = model.points.iter().zip(model.tracks.iter()).map(|(point, track)| {
        track.iter().map(|seen| model.reprojection_error(point, seen)).sum::<f64>() / track.len() as f64
    });
    means.sum::<f64>() / model.points.len() as f64
}
