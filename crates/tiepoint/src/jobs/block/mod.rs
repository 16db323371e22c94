//! A folder of photos to a COLMAP database.
//!
//! | File | Does |
//! |---|---|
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
mod pairs;
pub(super) mod remote;
#[cfg(feature = "requests")]
pub(super) mod request;
mod summary;
mod upgrade;
mod verdicts;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tiepoint_io::{Database, Folder, Output};
use tiepoint_matching::block::MAX_PHOTOS;

use self::changes::Changes;
use self::features::Unread;
use self::pairs::Matcher;
use self::remote::Workers;
pub use self::summary::{Block, BlockPhoto, Skipped};
use self::upgrade::Upgrade;
pub use self::verdicts::{DropCause, DroppedPair};
use super::outputs::image_output;
use super::run::{Report, Run};
use crate::{BlockOptions, ContextOptions, Error, Result};

/// [`Pairs::All`] is refused for more photos.
const MAX_EXHAUSTIVE: usize = 5000;
/// About what all pairs of one photo take on one thread.
const PAIRS_TIME: Duration = Duration::from_secs(1);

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
    let mut folder = find(inputs, outputs, pairs)?;
    let problems: Vec<Error> = folder.problems.drain(..).chain(folder.unsupported.drain(..)).collect();
    let list = if let Pairs::Listed(path) = pairs { Some(path.as_path()) } else { None };
    let protected: Vec<&Path> = folder.photos.iter().map(|photo| photo.path.as_path()).chain(list).collect();
    let out = Output::create(&outputs.colmap, &protected)?;
    let preview = outputs.preview.as_deref().map(|path| image_output(path, &protected)).transpose()?;
    preview.iter().try_for_each(|preview| preview.require_other_than(&out))?;
    let names: Vec<&str> = folder.photos.iter().map(|photo| photo.name.as_str()).collect();
    let listed = list.map(|path| tiepoint_io::read_pairs(path, &names)).transpose()?;
    let listed =
        listed.map(|pairs| pairs.iter().map(|pair| pair.map(|place| names[place])).collect::<Vec<_>>());

    let store = Store(Mutex::new(Database::open(&out, &folder.root, options)?));
    let changes = Changes::find(&store.lock(), &outputs.colmap, &folder)?;
    let unread = Unread::new(&changes.unread);
    let paired =
        if matches!(pairs, Pairs::Auto) { changes.unread.len() + changes.unmatched } else { names.len() };
    let (mut run, ()) = Run::during(context, Some(unread.work() + PAIRS_TIME * paired as u32), || Ok(()))?;
    let work = || {
        changes.apply(&mut store.lock())?;
        let upgrade = Upgrade::run(&run.context, &store, &folder.root)?;
        let mut workers = Workers::new(context, &outputs.colmap, options)?;
        let skipped = unread.add(&run.context, workers.as_mut(), &store, options)?;
        let mut matcher = Matcher::new(&run.context, workers, &store, options)?;
        matcher.add_missing_evidence()?;
        match &listed {
            Some(listed) => matcher.try_listed(listed)?,
            None => matcher.try_chosen(matches!(pairs, Pairs::All))?,
        }
        let mut matched = matcher.finish();
        let dropped = verdicts::drop_inconsistent(&run.context, &store, &mut matched)?;
        Ok((upgrade, skipped, matched, dropped))
    };
    let (worked, committed) = (work(), store.lock().commit());
    let (mut upgrade, skipped, matched, dropped) = worked.and_then(|worked| committed.map(|()| worked))?;

    let added = changes.unread.len() - skipped.len();
    let block = Block::new(
        &folder.root,
        added,
        &matched,
        dropped,
        problems.into_iter().map(Skipped::of).chain(upgrade.removed.drain(..)).chain(skipped).collect(),
    );
    run.warnings.extend(
        [changes.warning(), upgrade.warning(), summary::sphere_warning(&matched)]
            .into_iter()
            .flatten()
            .chain(block.warnings()),
    );
    if let Some(refusal) = summary::refusal(&matched, &block.dropped_pairs) {
        return run.refuse_as(Error::Refused(refusal), |_| block);
    }
    if let Some(preview) = preview {
        let picture = run.context.stage("preview", || Ok(summary::picture(&block, &matched)))?;
        run.write_source(&preview, &picture)?;
    }
    run.finish(block)
}

fn find(inputs: &[PathBuf], outputs: &BlockOutputs, pairs: &Pairs) -> Result<Folder> {
    let most = if matches!(pairs, Pairs::All) { MAX_EXHAUSTIVE } else { MAX_PHOTOS };
    let mut folder = tiepoint_io::find_photos(inputs, most)?;
    // The picture of an earlier run may lie among the photos.
    let picture = outputs
        .preview
        .as_deref()
        .filter(|path| crate::read_image(path).is_ok_and(|image| tiepoint_preview::is_graph(&image)));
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
