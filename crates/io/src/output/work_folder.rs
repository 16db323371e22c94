//! The folder in which a run keeps its finished depth maps, so that a later run can go on from them.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tiepoint_core::{Error, Result};

use super::temporary::{ScratchFolder, sweep, temporary_file};
use super::{Output, cannot_write};

/// What follows an output's name in that of its default folder.
const SUFFIX: &str = ".work";
/// Only files with this extension are ever replaced or removed.
const EXTENSION: &str = "tpdepth";

/// A folder for depth maps. It is locked against other runs until it is dropped.
pub struct WorkFolder {
    /// Absolute.
    path: PathBuf,
    /// Whether the user named it, so that it outlives the run.
    is_kept: bool,
    /// Whether it was made for this run.
    is_new: bool,
    _lock: Option<File>,
    _scratch: Option<ScratchFolder>,
}

impl WorkFolder {
    /// One that the user named, and that is kept. It is made if need be.
    pub fn named(path: &Path) -> Result<Self> {
        if path.exists() && !path.is_dir() {
            return Err(Error::file(path, "is a file; name a folder for the depth maps"));
        }
        let in_use = || Error::file(path, "is in use by another run; wait for that, or name another folder");
        Self::claim(path, true)?.ok_or_else(in_use)
    }

    /// The default one of an `output`. If another run has that, or a file has its name, this gives a temporary one.
    pub fn beside(output: &Output) -> Result<Self> {
        let mut path = output.target().to_owned();
        path.as_mut_os_string().push(SUFFIX);
        Self::claim(&path, false).ok().flatten().map_or_else(|| Self::temporary(output.folder()), Ok)
    }

    /// One in `parent` that goes when it is dropped, so that no run resumes from it.
    pub fn temporary(parent: &Path) -> Result<Self> {
        let scratch = std::path::absolute(parent).and_then(|parent| ScratchFolder::new_in(&parent));
        let scratch = scratch.map_err(|error| cannot_write(parent, error))?;
        Ok(Self {
            path: scratch.path().to_owned(),
            is_kept: false,
            is_new: true,
            _lock: None,
            _scratch: Some(scratch),
        })
    }

    /// `None` if another run has it.
    fn claim(path: &Path, is_kept: bool) -> Result<Option<Self>> {
        let (is_new, failed) = (!path.exists(), |error| cannot_write(path, error));
        let path = fs::create_dir_all(path).and_then(|()| std::path::absolute(path)).map_err(failed)?;
        // Where folders have no locks, the run goes on without. The maps' keys still keep two runs apart.
        let lock = File::open(&path).ok();
        if let Some(lock) = &lock {
            let is_locked = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
            // A run that was just ending may have removed the folder before it gave up its lock.
            let is_removed =
                lock.try_clone().and_then(Handle::from_file).ok() != Handle::from_path(&path).ok();
            if is_locked || is_removed {
                return Ok(None);
            }
        }
        // Only making a file shows that the folder takes one.
        temporary_file(&path).map_err(failed)?;
        Ok(Some(Self { path, is_kept, is_new, _lock: lock, _scratch: None }))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it was made for this run, and so holds no other run's work.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// The path for the depth map with this `stem`.
    pub fn file(&self, stem: &str) -> PathBuf {
        self.path.join(stem).with_extension(EXTENSION)
    }

    /// For a run that has nothing left to resume. Removes the depth maps, unless the user named the folder.
    pub fn finish(self) {
        if !self.is_kept {
            let files = fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.path());
            let maps = files.filter(|path| path.extension().is_some_and(|own| own == EXTENSION));
            maps.for_each(|path| _ = fs::remove_file(path));
            sweep(&self.path);
        }
    }
}

impl Drop for WorkFolder {
    fn drop(&mut self) {
        if !self.is_kept {
            // This fails unless it is empty.
            _ = fs::remove_dir(&self.path);
        }
    }
}
