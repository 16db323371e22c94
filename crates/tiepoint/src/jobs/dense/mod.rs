//! Posed photos to a dense cloud.
//!
//! | File | Does |
//! |---|---|
//! | `block` | Pairs the model's images with their photos |
//! | `outputs` | Claims the outputs, and writes them |
//! | `maps` | Writes the depth, normal and confidence maps for users |
//! | `rounds` | Takes the views through the four rounds of `tiepoint_stereo`, and names their depth maps |
//! | `runner` | Runs the tasks of one round on all devices |
//! | `remote` | Has a cluster run those that make depth maps |
//! | `pictures` | Decodes the photos ahead of the tasks |
//! | `cache`, `budget` | Keep what the next tasks need, and say how much of it fits |
//! | `result` | Says what became of the block |
//!
//! A depth map depends only on its task, and the cloud's parts are joined in the order of the views. So neither the
//! threads, the memory budget nor a resumed run change a byte.

mod block;
mod budget;
mod cache;
mod maps;
mod outputs;
mod pictures;
pub(super) mod remote;
#[cfg(feature = "requests")]
pub(super) mod request;
mod result;
mod rounds;
mod runner;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::block::{Model, PosedBlock};
pub use self::outputs::DenseOutputs;
use self::outputs::Outputs;
pub use self::result::Dense;
use self::rounds::Rounds;
use super::run::{Report, Run, Verdict};
use super::{Input, Pairs, SfmGroup};
use crate::{ContextOptions, Result};

/// The longest side of a depth map at [`Quality::High`].
const HIGH_SIDE: usize = 3200;
/// A lower quality reduces no photo to a shorter long side than this, since little can be matched in it.
const MIN_SIDE: usize = 240;
/// About what one pixel of a depth map takes on one thread.
const PIXEL_TIME: Duration = Duration::from_micros(5);

/// A COLMAP model's folder or one of its files, or a model that [`sfm`](super::sfm) has found.
pub type ModelInput = Input<Arc<SfmGroup>>;

/// The resolution at which [`dense`] works. A lower one takes less time, and gives fewer points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quality {
    /// A quarter of the width and the height of `High`.
    Low,
    /// Half the width and the height of `High`.
    Medium,
    /// That of the photos, up to 3,200 pixels on a side.
    #[default]
    High,
    /// That of the photos.
    Full,
}

impl Quality {
    /// The most pixels on a side of a depth map, where the views have up to `full_side`.
    fn max_side(self, full_side: usize) -> usize {
        let high = full_side.min(HIGH_SIDE);
        match self {
            Self::Low => (high / 4).max(MIN_SIDE),
            Self::Medium => (high / 2).max(MIN_SIDE),
            Self::High => HIGH_SIDE,
            Self::Full => usize::MAX,
        }
    }
}

/// Settings of [`dense`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DenseOptions {
    /// Trades resolution for time.
    pub quality: Quality,
    /// A folder with a mask for each photo, or one mask for all. What is black in it is left out.
    pub masks: Option<PathBuf>,
    /// Seeds every random choice.
    pub seed: u64,
}

/// Finds the dense cloud of the photos among `inputs`, and under its folders, whose `cameras` are known.
///
/// Finished depth maps are kept if the job fails or is cancelled, and the same call then goes on from them.
pub fn dense(
    context: &ContextOptions,
    inputs: &[PathBuf],
    cameras: impl Into<ModelInput>,
    outputs: &DenseOutputs,
    options: &DenseOptions,
) -> Result<Report<Verdict<Dense>>> {
    let mut folder = super::block::find(inputs, outputs.preview.as_deref(), &Pairs::Auto)?;
    options.masks.iter().try_for_each(|masks| folder.add_masks(masks))?;
    let cameras = cameras.into();
    let model = Model::read(&cameras)?;
    let block = PosedBlock::new(&model, &folder)?;
    let outputs = Outputs::claim(outputs, &folder, &block.files().chain(model.files()).collect::<Vec<_>>())?;
    drop(model);

    let max_side = options.quality.max_side(tiepoint_stereo::longest_side(&block.model));
    let work = PIXEL_TIME.mul_f64(block.pixels(max_side));
    let prepare = || Ok(Rounds::prepare(context, &block, outputs.work_folder(), max_side, options.seed));
    let (mut run, rounds) = Run::during(context, Some(work), prepare)?;
    run.warnings.extend(block.warnings());
    let report = match rounds.and_then(|rounds| reconstruct(&mut run, &block, rounds, &outputs)) {
        Ok(result) => run.finish(Verdict::Trusted(result)),
        Err(error) => run.refuse(error),
    }?;
    outputs.finish(report.refusal.is_some());
    Ok(report)
}

fn reconstruct(run: &mut Run, block: &PosedBlock, mut rounds: Rounds, outputs: &Outputs) -> Result<Dense> {
    let runner = rounds.runner(&run.context)?;
    rounds.make_coarse_maps(&run.context, &runner)?;
    let unconfirmed = rounds.revise(&run.context, &runner)?;
    let mut result = Dense::new(block, rounds.views(), &unconfirmed);
    run.warnings.extend(block::left_out(&result.skipped[block.skipped.len()..]));
    result.resumed = rounds.make_depth_maps(&run.context, &runner)?;
    let writer = outputs.writer(block, rounds.views());
    let mut products = writer.start()?;
    rounds.fuse(
        &run.context,
        runner,
        |view, fused, picture| writer.part(view, fused, picture),
        |part| products.add(part),
    )?;
    writer.finish(run, products, result)
}
