//! A folder of photos to camera poses, lens calibration and sparse points, on the map.
//!
//! | File | Does |
//! |---|---|
//! | `outputs` | Claims the outputs, and writes them |
//! | `graph` | Matches the photos or reads COLMAP's matches, and gives the view graph |
//! | `cameras` | Puts the user's calibration or camera model into that graph |
//! | `map` | Places each model on the map, and finds its precision |
//! | `colours` | Colours the points |
//! | `result` | Says what became of each photo |
//! | `undistort` | Makes the photos that go with `transforms.json` |
//! | `picture` | Draws the preview |

mod cameras;
mod colours;
mod graph;
mod map;
mod outputs;
mod picture;
#[cfg(feature = "requests")]
pub(super) mod request;
mod result;
mod undistort;

use std::path::{Path, PathBuf};

use tiepoint_io::Folder;
use tiepoint_sfm::mapper::{Reconstruction, reconstruct};

use self::cameras::GivenCameras;
use self::graph::MatchedBlock;
use self::map::Map;
pub use self::map::{
    ControlAccuracy, ControlResidual, Georeferencing, GpsAccuracy, GpsShift, LensPrecision, MapOptions,
    Precision, ScaleBarResidual,
};
use self::outputs::Outputs;
pub use self::outputs::SfmOutputs;
pub use self::result::{Sfm, SfmGroup, SfmPhoto};
use super::run::{Report, Run, Verdict};
use super::{Pairs, block};
use crate::{BlockOptions, ContextOptions, Result};

/// Settings of [`sfm`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SfmOptions {
    /// How the photos are matched. Its seed is that of the whole job.
    pub matching: BlockOptions,
    /// Which pairs are tried.
    pub pairs: Pairs,
    /// A folder with a mask for each photo, or one mask for all. What is black in it is left out.
    pub masks: Option<PathBuf>,
    /// A COLMAP model or its file of cameras. Those are held fixed.
    pub calibration: Option<PathBuf>,
    /// COLMAP's name of the camera model to calibrate, such as `OPENCV_FISHEYE`. By default the data decides.
    pub camera_model: Option<String>,
    /// What places the model on the map.
    pub map: MapOptions,
}

/// Finds the poses, lenses and sparse points of the photos among `inputs`, and under its folders.
///
/// A database is written as the work goes on, and keeps it if the job fails, refuses or is cancelled.
pub fn sfm(
    context: &ContextOptions,
    inputs: &[PathBuf],
    outputs: &SfmOutputs,
    options: &SfmOptions,
) -> Result<Report<Verdict<Sfm>>> {
    options.matching.validate()?;
    [context.device].iter().chain(&context.more_devices).try_for_each(|device| device.check())?;
    let cameras = GivenCameras::read(options)?;
    let mut folder = block::find(inputs, outputs.preview.as_deref(), &options.pairs)?;
    options.masks.iter().try_for_each(|masks| folder.add_masks(masks))?;
    let others: Vec<&Path> = options.map.files().chain(options.pairs.list()).chain(cameras.files()).collect();
    let outputs = Outputs::claim(outputs, &mut folder, &others)?;
    cameras.check_sizes(&folder)?;
    let map = Map::read(&options.map, &folder.photos)?;

    let (mut run, mut block) = MatchedBlock::new(context, &folder, &outputs, options)?;
    cameras.apply(&mut block.graph, &mut run.warnings);
    for view in &mut block.graph.views {
        (view.time, view.position) = (map.time(&view.name), map.position(&view.name));
    }
    match solve(&mut run, &folder, &mut block, &map, options.matching.seed) {
        Ok(result) => {
            outputs.write(&mut run, &folder, &block, &result)?;
            run.finish(Verdict::Trusted(result))
        }
        Err(error) => run.refuse(error),
    }
}

fn solve(run: &mut Run, folder: &Folder, block: &mut MatchedBlock, map: &Map, seed: u64) -> Result<Sfm> {
    let Run { context, warnings, .. } = run;
    block.require_pairs()?;
    let Reconstruction { solutions, omitted } =
        context.install(|| reconstruct(context, &block.graph, seed))?;
    let mut groups = Vec::new();
    for solution in solutions {
        let views = solution.views.clone();
        let (mut model, georeferencing) =
            context.stage("map", || map.place(context, solution, groups.is_empty(), warnings))?;
        context.stage("colours", || colours::paint(context, &mut model, &views, folder, block, warnings))?;
        groups.push(SfmGroup::new(model, views, georeferencing));
    }
    let result = Sfm::new(&folder.root, block, groups, &omitted);
    warnings.extend(result.warnings());
    Ok(result)
}
