//! A folder of photos to a COLMAP database.
//!
//! | File | Does |
//! |---|---|
//! | `matching` | Runs the steps below, for `match-all` and for `sfm` |
//! | `changes` | Holds the folder against the database |
//! | `upgrade` | Gives the photos of an older database today's cameras |
//! | `features` | Adds the photos that it lacks |
//! | `pairs` | Tries the pairs that the plan or the user asks for |
//! | `remote` | Has a cluster do those two |
//! | `verdicts` | Drops the pairs that the others contradict |
//! | `summary` | Says what the block has become |
//!
//! Photos and pairs are committed in a fixed order, and pairs are always matched from what the database holds. So a run
//! that is cut short and run again ends with the same content as an unbroken one.

mod changes;
mod features;
mod matching;
mod pairs;
pub(super) mod remote;
#[cfg(feature = "requests")]
pub(super) mod request;
mod summary;
mod upgrade;
mod verdicts;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tiepoint_io::{Database, Folder, Output};
use tiepoint_matching::block::MAX_PHOTOS;

pub(super) use self::matching::{Matching, Outcome, unlisted};
pub use self::summary::{Block, BlockPhoto, Skipped};
pub use self::verdicts::{DropCause, DroppedPair};
use super::outputs::image_output;
use super::run::Report;
use crate::{BlockOptions, ContextOptions, Error, Result};

/// [`Pairs::All`] is refused for more photos.
const MAX_EXHAUSTIVE: usize = 5000;

/// Which pairs [`match_all`] tries.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Pairs {
    /// All of a small block. Of a large one, those that sequence, place and appearance suggest.
    #[default]
    Auto,
    /// All, of up to 5,000 photos.
    All,
    /// Those in a text file, which has two names on each line.
    Listed(PathBuf),
}

impl Pairs {
    /// The file that lists them.
    pub(super) fn list(&self) -> Option<&Path> {
        if let Self::Listed(path) = self { Some(path) } else { None }
    }
}

/// What [`match_all`] writes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlockOutputs {
    /// The database. One that an earlier run made is added to.
    pub colmap: PathBuf,
    /// A picture of the photos and their pairs.
    pub preview: Option<PathBuf>,
}

impl BlockOutputs {
    /// Only the database.
    pub fn of(colmap: impl Into<PathBuf>) -> Self {
        Self { colmap: colmap.into(), preview: None }
    }
}

/// The database, for any thread. Nothing that holds it uses rayon.
struct Store(Mutex<Database>);

impl Store {
    fn lock(&self) -> MutexGuard<'_, Database> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Matches the photos among `inputs`, and under its folders, into a database for COLMAP's mapper.
///
/// Unlike other outputs, the database is written as the work goes on, and keeps it if the job fails or is cancelled.
pub fn match_all(
    context: &ContextOptions,
    inputs: &[PathBuf],
    pairs: &Pairs,
    outputs: &BlockOutputs,
    options: &BlockOptions,
) -> Result<Report<Block>> {
    options.validate()?;
    [context.device].iter().chain(&context.more_devices).try_for_each(|device| device.check())?;
    let folder = find(inputs, outputs.preview.as_deref(), pairs)?;
    let protected: Vec<&Path> =
        folder.photos.iter().map(|photo| photo.path.as_path()).chain(pairs.list()).collect();
    let out = Output::create(&outputs.colmap, &protected)?;
    let preview = outputs.preview.as_deref().map(|path| image_output(path, &protected)).transpose()?;
    preview.iter().try_for_each(|preview| preview.require_other_than(&out))?;

    let matching = Matching::new(&folder, pairs, options)?;
    let (mut run, outcome) = matching.run(context, Database::open(&out, &folder.root, options)?)?;
    let Outcome { block, matched, .. } = outcome;
    run.warnings.extend(summary::sphere_warning(&matched).into_iter().chain(block.warnings()));
    if let Some(refusal) = summary::refusal(&matched, &block.dropped_pairs) {
        return run.refuse_as(Error::Refused(refusal), |_| block);
    }
    if let Some(preview) = preview {
        let picture = run.context.stage("preview", || Ok(summary::picture(&block, &matched)))?;
        run.write_source(&preview, &picture)?;
    }
    run.finish(block)
}

/// The photos among `inputs`, without the `preview` of an earlier run.
pub(super) fn find(inputs: &[PathBuf], preview: Option<&Path>, pairs: &Pairs) -> Result<Folder> {
    let most = if matches!(pairs, Pairs::All) { MAX_EXHAUSTIVE } else { MAX_PHOTOS };
    let mut folder = tiepoint_io::find_photos(inputs, most)?;
    let picture =
        preview.filter(|path| crate::read_image(path).is_ok_and(|image| tiepoint_preview::is_graph(&image)));
    let picture = picture.and_then(|path| path.canonicalize().ok());
    folder.photos.retain(|photo| picture.is_none() || photo.path.canonicalize().ok() != picture);
    match folder.photos.len() {
        // Raw or HEIF photos alone are listed as skipped.
        0 if folder.unsupported.is_empty() => {
            Err(Error::file(&inputs[0], "has no JPEG, PNG, TIFF, JPEG 2000 or PNM photo; check the path"))
        }
        count if count > most => Err(Error::file(
            &inputs[0],
            format!("has more than {most} photos, which is the limit here; match it in parts"),
        )),
        _ => Ok(folder),
    }
}
