//! A folder of outputs that replace those of an earlier run together.
//!
//! Its file `tiepoint.json` lists what the last run wrote, with each file's hash. So a later run can tell its own stale
//! files, which it removes, from anyone else's, which it leaves.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use tiepoint_core::{Error, Result};

use super::{Output, Pending, cannot_write, remove_stale, sync_folder};
use crate::checksum::xxh3_of;
use crate::json;

const MANIFEST: &str = "tiepoint.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// In the order in which they got their names.
    files: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    /// From the folder.
    name: PathBuf,
    xxh3: String,
}

/// A complete file of an [`OutputFolder`], on the disk under a temporary name.
#[must_use = "the file is removed unless it is committed"]
pub struct StagedFile {
    pending: Pending,
    listed: Listed,
}

/// A folder that a job will write to. It is locked against other runs until it is dropped.
pub struct OutputFolder {
    path: PathBuf,
    /// Absolute, and past any symbolic links.
    target: PathBuf,
    /// Whether it was made for this run, and so is removed again if it stays empty.
    is_new: bool,
    overwrite: bool,
    /// The names of the files that go when the new ones come, the first to go first.
    stale: Vec<PathBuf>,
    /// The inputs, past any symbolic links.
    protected: HashSet<PathBuf>,
    _lock: Option<File>,
}

impl OutputFolder {
    /// Makes the folder if need be. Fails if another program's file has one of the `reserved` names, unless it may
    /// `overwrite` those.
    pub fn claim(path: &Path, reserved: &[String], overwrite: bool) -> Result<Self> {
        if path.exists() && !path.is_dir() {
            return Err(Error::file(path, "is a file; name a folder to write to"));
        }
        let is_new = !path.exists();
        let target = fs::create_dir_all(path).and_then(|()| path.canonicalize());
        let target = target.map_err(|error| cannot_write(path, error))?;
        // Where folders have no locks, the run goes on without.
        let lock = File::open(&target).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(Error::file(
                path,
                "is being written by another run; wait for that, or name another folder",
            ));
        }
        let (stale, protected) = Default::default();
        let mut folder =
            Self { path: path.to_owned(), target, is_new, overwrite, stale, protected, _lock: lock };
        Output::create(&path.join(MANIFEST), &[])?;
        folder.find_stale(reserved).map(|()| folder)
    }

    fn find_stale(&mut self, reserved: &[String]) -> Result<()> {
        let manifest: Option<Manifest> =
            json::read_if_present(&self.path.join(MANIFEST), VERSION, "remove it")?;
        let is_inside = |name: &Path| name.components().all(|part| matches!(part, Component::Normal(_)));
        for Listed { name, xxh3 } in manifest.into_iter().flat_map(|manifest| manifest.files).rev() {
            let path = self.target.join(&name);
            if !is_inside(&name) || !path.is_file() {
                continue;
            }
            if hash(&path).ok() != Some(xxh3) {
                self.require_replaceable(&name)?;
            }
            self.stale.push(name);
        }
        for name in reserved.iter().map(PathBuf::from) {
            if self.target.join(&name).exists() && !self.stale.contains(&name) {
                self.require_replaceable(&name)?;
                self.stale.insert(0, name);
            }
        }
        Ok(())
    }

    /// For a file that no run of ours has left as it is.
    fn require_replaceable(&self, name: &Path) -> Result<()> {
        if self.overwrite {
            return Ok(());
        }
        let cause = format!("holds {}, which another program wrote or changed", name.display());
        Err(Error::file(&self.path, format!("{cause}; name another folder, or give --overwrite")))
    }

    /// The path, as the caller named it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The files that a commit removes, past any symbolic links to the folder.
    pub fn stale_files(&self) -> impl Iterator<Item = PathBuf> {
        self.stale.iter().map(|name| self.target.join(name))
    }

    /// Fails if a commit would remove one of the `inputs`, and keeps it from replacing any.
    pub fn protect(&mut self, inputs: &[&Path]) -> Result<()> {
        self.protected.extend(inputs.iter().flat_map(|input| input.canonicalize()));
        self.stale.iter().try_for_each(|name| self.require_no_input(name))
    }

    fn require_no_input(&self, name: &Path) -> Result<()> {
        if self.target.join(name).canonicalize().is_ok_and(|path| self.protected.contains(&path)) {
            return Err(Error::file(
                &self.path.join(name),
                "is also an input; choose another folder for the output",
            ));
        }
        Ok(())
    }

    /// The output for a file whose `name` counts from this folder. What it writes goes to [`stage`](Self::stage).
    pub fn output(&self, name: &Path) -> Output {
        // Its subfolder may not exist yet, so it is written in this one.
        let target = self.target.join(name.file_name().unwrap_or_default());
        Output { path: self.path.join(name), target, protected: Vec::new() }
    }

    /// Waits until a file of an [`output`](Self::output) is on the disk.
    pub fn stage(&self, mut pending: Pending) -> Result<StagedFile> {
        let path = &pending.output.path;
        let name = path.strip_prefix(&self.path).expect("it is an output of this folder").to_owned();
        let xxh3 = hash(&pending.temporary).map_err(|error| cannot_write(path, error))?;
        pending.wait_for_disk().map(|()| StagedFile { pending, listed: Listed { name, xxh3 } })
    }

    /// Removes the stale files, the newest first, and then gives the `files` their names in order.
    ///
    /// So old and new files are never there together, and the last one is there only with all the others.
    pub fn commit(&self, files: Vec<StagedFile>) -> Result<()> {
        let (pending, files): (Vec<_>, Vec<_>) =
            files.into_iter().map(|file| (file.pending, file.listed)).unzip();
        let stale: HashSet<&PathBuf> = self.stale.iter().collect();
        for Listed { name, .. } in &files {
            if !stale.contains(name) && self.target.join(name).exists() {
                self.require_no_input(name).and_then(|()| self.require_replaceable(name))?;
            }
        }
        let manifest = Manifest { version: VERSION, files };
        let mut listing = json::write(&self.output(MANIFEST.as_ref()), &manifest)?;
        listing.wait_for_disk()?;
        self.stale_files().try_for_each(|path| remove_stale(&path))?;
        let mut folders = HashSet::new();
        for Pending { output: Output { path, .. }, temporary, lease: _lease, .. } in
            [listing].into_iter().chain(pending)
        {
            let folder = path.parent().unwrap_or(&self.path);
            let named = fs::create_dir_all(folder).and_then(|()| Ok(temporary.persist(&path)?));
            named.map_err(|error| cannot_write(&path, error))?;
            folders.insert(folder.to_owned());
        }
        // Only those subfolders go that are empty now.
        let subfolders = self.stale.iter().flat_map(|name| name.ancestors().skip(1));
        subfolders
            .filter(|name| name.file_name().is_some())
            .for_each(|name| _ = fs::remove_dir(self.target.join(name)));
        folders.iter().try_for_each(|folder| sync_folder(folder).map_err(|error| cannot_write(folder, error)))
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        if self.is_new {
            // This fails unless it is empty.
            _ = fs::remove_dir(&self.target);
        }
    }
}

/// The XXH3 of a file, in hexadecimal digits.
fn hash(path: &Path) -> io::Result<String> {
    Ok(format!("{:016x}", xxh3_of(File::open(path)?)?))
}
