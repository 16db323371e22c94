//! How the folder differs from the database.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use tiepoint_io::{Database, Entry, Fingerprint, Folder, PhotoFile};

use crate::{Error, Result};

pub(super) struct Changes<'a> {
    folder: &'a Folder,
    /// Those that are new or have changed.
    pub unread: Vec<&'a PhotoFile>,
    /// Photos whose pairs are still to be chosen.
    pub unmatched: usize,
    /// Photos whose bytes are the same under another name or time.
    moved: Vec<(i64, &'a str, Fingerprint)>,
    /// Photos whose files have changed or are gone.
    dropped: Vec<Entry>,
}

impl<'a> Changes<'a> {
    /// Fails if the folder seems to hold another block than the database at `path`.
    pub fn find(database: &Database, path: &Path, folder: &'a Folder) -> Result<Self> {
        let photos = database.photos()?;
        let (count, unmatched) = (photos.len(), photos.iter().filter(|entry| !entry.matched).count());
        let mut changes =
            Self { folder, unread: Vec::new(), unmatched, moved: Vec::new(), dropped: Vec::new() };
        let lost = changes.by_name(photos);
        let lost = changes.by_content(lost);
        let (before, named) =
            (database.folder()?, folder.photos.iter().map(|file| file.name.as_str()).collect::<HashSet<_>>());
        // A photo that is still where it was has only not been named this time.
        let (unnamed, dropped): (Vec<_>, Vec<_>) = lost
            .into_iter()
            .partition(|entry| !named.contains(entry.name.as_str()) && before.join(&entry.name).exists());
        let problem = if before != folder.root && !unnamed.is_empty() {
            format!(
                "holds photos from {} too, and is left as it is; name that folder with the new ones",
                before.display()
            )
        } else if 2 * dropped.len() > count.max(2) {
            format!(
                "holds other photos, since {} of its {count} have changed or are gone or have another mask, and is left as it is; check the folder",
                dropped.len()
            )
        } else {
            return Ok(Self { dropped, ..changes });
        };
        Err(Error::file(path, format!("{problem}, or name a new database")))
    }

    /// Gives the `photos` that no file of their name holds.
    fn by_name(&mut self, photos: Vec<Entry>) -> Vec<Entry> {
        let mut known: HashMap<String, Entry> =
            photos.into_iter().map(|entry| (entry.name.clone(), entry)).collect();
        for file in &self.folder.photos {
            match known.get(&file.name).map(|entry| (file.fingerprint(entry.fingerprint), entry)) {
                Some((Ok(now), entry)) if now.hash == entry.fingerprint.hash => {
                    self.moved.extend((now != entry.fingerprint).then_some((entry.id, &*file.name, now)))
                }
                // A file that cannot be opened just now is no reason to drop its work.
                Some((Err(_), _)) => {}
                _ => {
                    self.unread.push(file);
                    continue;
                }
            }
            known.remove(&file.name);
        }
        let mut lost: Vec<Entry> = known.into_values().collect();
        lost.sort_by_key(|entry| entry.id);
        lost
    }

    /// Gives the `lost` photos that no unread file holds either.
    fn by_content(&mut self, lost: Vec<Entry>) -> Vec<Entry> {
        let lengths: HashSet<i64> = lost.iter().map(|entry| entry.fingerprint.stamp[0]).collect();
        let (mut ids, mut found) = (HashMap::<i64, Vec<i64>>::new(), HashSet::new());
        lost.iter().rev().for_each(|entry| ids.entry(entry.fingerprint.hash).or_default().push(entry.id));
        self.unread.retain(|&file| {
            let now =
                file.stamp().ok().filter(|stamp| lengths.contains(&stamp[0])).and_then(|_| file.bytes().ok());
            let Some((id, now)) = now.and_then(|(_, now)| Some((ids.get_mut(&now.hash)?.pop()?, now))) else {
                return true;
            };
            self.moved.push((id, &file.name, now));
            !found.insert(id)
        });
        lost.into_iter().filter(|entry| !found.contains(&entry.id)).collect()
    }

    /// Makes all but the unread files known to the database, in one step.
    pub fn apply(&self, database: &mut Database) -> Result<()> {
        database.follow(
            &self.folder.root,
            &self.dropped.iter().map(|entry| entry.id).collect::<Vec<_>>(),
            &self.moved,
        )
    }

    pub fn warning(&self) -> Option<String> {
        let (count, first) = (self.dropped.len(), &self.dropped.first()?.name);
        Some(format!(
            "dropped the old features and pairs of photos that have changed or are gone: {count}, such as {first}"
        ))
    }
}
