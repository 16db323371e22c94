//! Bringing a database up to date with a folder of photos.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tiepoint_io::{Database, Folder, KeypointColours};

use super::changes::Changes;
use super::features::{Added, Unread};
use super::pairs::{Matched, Matcher};
use super::remote::Workers;
use super::upgrade::Upgrade;
use super::{Block, Pairs, Skipped, Store, verdicts};
use crate::jobs::run::Run;
use crate::{BlockOptions, Context, ContextOptions, Error, Result};

/// About what all pairs of one photo take on one thread.
const PAIRS_TIME: Duration = Duration::from_secs(1);

/// What is to be matched.
pub struct Matching<'a> {
    folder: &'a Folder,
    options: &'a BlockOptions,
    /// The names of the pairs, if the user has listed them.
    listed: Option<Vec<[&'a str; 2]>>,
    all_pairs: bool,
    /// Whether to keep the colours of the keypoints of the photos that are decoded.
    pub with_colours: bool,
    /// What one thread would need for the rest of the job, so that `auto` chooses a device for all of it.
    pub later_work: Duration,
}

/// A database that is up to date and committed.
pub struct Outcome {
    pub database: Database,
    pub block: Block,
    /// By name, of the photos that this run has decoded.
    pub colours: HashMap<String, KeypointColours>,
    pub(super) matched: Matched,
}

impl<'a> Matching<'a> {
    /// Reads the list of `pairs`, if there is one.
    pub fn new(folder: &'a Folder, pairs: &Pairs, options: &'a BlockOptions) -> Result<Self> {
        let names: Vec<&str> = folder.photos.iter().map(|photo| photo.name.as_str()).collect();
        let listed = pairs.list().map(|path| tiepoint_io::read_pairs(path, &names)).transpose()?;
        let listed = listed.map(|pairs| pairs.iter().map(|pair| pair.map(|place| names[place])).collect());
        let all_pairs = matches!(pairs, Pairs::All);
        Ok(Self { folder, options, listed, all_pairs, with_colours: false, later_work: Duration::ZERO })
    }

    /// Opens the devices, and adds to `database` what it lacks. It keeps the work so far if that fails.
    pub fn run(&self, context: &ContextOptions, database: Database) -> Result<(Run, Outcome)> {
        let changes = Changes::find(&database, database.path(), self.folder)?;
        let unread = Unread::new(&changes.unread);
        let paired = match self.all_pairs || self.listed.is_some() {
            true => self.folder.photos.len(),
            false => changes.unread.len() + changes.unmatched,
        };
        let work = unread.work() + PAIRS_TIME * paired as u32 + self.later_work;
        let (mut run, ()) = Run::during(context, Some(work), || Ok(()))?;
        let mut workers = Workers::new(context, database.path(), self.options)?;
        let store = Store(Mutex::new(database));
        let work = || {
            changes.apply(&mut store.lock())?;
            let upgrade = Upgrade::run(&run.context, &store, &self.folder.root)?;
            let added =
                unread.add(&run.context, workers.as_mut(), &store, self.options, self.with_colours)?;
            let mut matched = self.match_pairs(&run.context, workers, &store)?;
            let dropped = verdicts::drop_inconsistent(&run.context, &store, &mut matched)?;
            Ok((upgrade, added, matched, dropped))
        };
        let (worked, committed) = (work(), store.lock().commit());
        let (upgrade, Added { skipped, colours }, matched, dropped) =
            worked.and_then(|worked| committed.map(|()| worked))?;

        run.warnings.extend(changes.warning().into_iter().chain(upgrade.warning()));
        let added = changes.unread.len() - skipped.len();
        let skipped = unlisted(self.folder).chain(upgrade.removed).chain(skipped).collect();
        let block = Block::new(&self.folder.root, added, &matched, dropped, skipped);
        let database = store.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok((run, Outcome { database, block, colours, matched }))
    }

    fn match_pairs(&self, context: &Context, workers: Option<Workers>, store: &Store) -> Result<Matched> {
        let mut matcher = Matcher::new(context, workers, store, self.options)?;
        matcher.add_missing_evidence()?;
        match &self.listed {
            Some(listed) => matcher.try_listed(listed)?,
            None => matcher.try_chosen(self.all_pairs)?,
        }
        Ok(matcher.finish())
    }
}

/// The files under a `folder` that are not among its photos, with the reasons.
pub fn unlisted(folder: &Folder) -> impl Iterator<Item = Skipped> {
    folder.problems.iter().chain(&folder.unsupported).map(|error| match error {
        Error::File { path, problem } => Skipped { file: path.clone(), reason: problem.clone() },
        other => Skipped { file: folder.root.clone(), reason: other.to_string() },
    })
}
