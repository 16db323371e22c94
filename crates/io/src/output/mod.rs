//! Output files that appear whole or not at all, even if the power fails.

mod folder;
mod temporary;
mod work_folder;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use tempfile::TempPath;
use tiepoint_core::{Error, Result};

pub use self::folder::{OutputFolder, StagedFile};
use self::temporary::Lease;
pub(crate) use self::temporary::temporary_file;
pub use self::temporary::{ScratchFolder, abandon};
pub use self::work_folder::WorkFolder;
use crate::image::is_side_file_of;

const BUFFER_BYTES: usize = 1 << 18;

/// A file that a job will write. Nothing is on disk until [`write`](Self::write).
#[derive(Clone, Debug)]
pub struct Output {
    path: PathBuf,
    /// Absolute, and past any symbolic links, so that renaming onto it leaves the links in place.
    target: PathBuf,
    /// What neither it nor a file beside it may replace.
    protected: Vec<PathBuf>,
}

/// A complete file under a temporary name. Dropping it removes that file and keeps the old output.
#[derive(Debug)]
#[must_use = "the file is removed unless it is committed"]
pub struct Pending {
    output: Output,
    temporary: TempPath,
    /// Whether it may replace a file that differs from it.
    replaces: bool,
    /// Files that describe the old output, and go with it.
    stale: Vec<PathBuf>,
    /// Ends when the file is on the disk. The job goes on meanwhile.
    syncing: Option<JoinHandle<io::Result<()>>>,
    lease: Arc<Lease>,
}

impl Output {
    /// Checks that `path` can be written and is none of `inputs`. Call it before the work starts.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let failed = |error| cannot_write(path, error);
        if path.is_dir() || path.to_string_lossy().ends_with(path::is_separator) {
            return Err(Error::file(path, "is a directory; name a file to write"));
        }
        match fs::metadata(path) {
            Ok(existing) => check_replaceable(path, &existing, inputs)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(failed(error)),
        }
        let protected = inputs.iter().map(|&input| input.to_owned()).collect();
        let output = Self { path: path.to_owned(), target: follow_links(path).map_err(failed)?, protected };
        // Only making a file shows that the folder takes one.
        temporary_file(output.folder()).map_err(failed)?;
        Ok(output)
    }

    /// Adds to the inputs those that reading has turned up, and fails if this is one of them.
    ///
    /// No file that is written beside this one takes their names, even if they do not exist yet.
    pub fn protect(&mut self, more: &[impl AsRef<Path>]) -> Result<()> {
        let all: Vec<_> =
            self.protected.iter().map(PathBuf::as_path).chain(more.iter().map(AsRef::as_ref)).collect();
        *self = Self::create(&self.path, &all)?;
        Ok(())
    }

    /// Whether `path` is this file or a protected one, under any name.
    pub(crate) fn reserves(&self, path: &Path) -> bool {
        let place_of = |path: &Path| path::absolute(path).map(|path| place(&path)).ok();
        let is_same = |taken: &PathBuf| place_of(taken) == place_of(path) || is_same_file(taken, path);
        self.protected.iter().chain([&self.target]).any(is_same)
    }

    /// The path, as the caller named it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The absolute path, past any links.
    pub(crate) fn target(&self) -> &Path {
        &self.target
    }

    /// The folder that the file will be in.
    pub(crate) fn folder(&self) -> &Path {
        self.target.parent().unwrap_or(&self.target)
    }

    /// Fails if `other` is the same file.
    pub fn require_other_than(&self, other: &Self) -> Result<()> {
        if place(&self.target) == place(&other.target) {
            Err(Error::file(&self.path, "is named for two outputs; give each its own name"))
        } else {
            Ok(())
        }
    }

    /// Has `contents` write the file, under a temporary name in the same folder.
    ///
    /// An [`Error`] that it wraps in its I/O error is not about this file, and comes back as it is.
    pub fn write(&self, contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<Pending> {
        let attempt = || {
            let (file, temporary, lease) = temporary_file(self.folder())?;
            if let Ok(replaced) = fs::metadata(&self.target) {
                file.set_permissions(replaced.permissions())?;
            }
            let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file);
            contents(&mut writer)?;
            let file = writer.into_inner()?;
            let syncing = Some(thread::Builder::new().spawn(move || sync(&file))?);
            Ok(Pending { output: self.clone(), temporary, replaces: true, stale: Vec::new(), syncing, lease })
        };
        attempt().map_err(|error: io::Error| {
            error.downcast().unwrap_or_else(|error| cannot_write(&self.path, error))
        })
    }
}

impl Pending {
    /// For a name that was chosen because it was free.
    pub(crate) fn only_if_free(self) -> Self {
        Self { replaces: false, ..self }
    }

    /// Has the commit remove the `stale` files, which describe the old output.
    pub(crate) fn removing(self, stale: Vec<PathBuf>) -> Self {
        Self { stale, ..self }
    }

    /// Commits `files` once all are on the disk, so that a full disk leaves every old output as it was.
    pub fn commit_all(mut files: Vec<Self>) -> Result<()> {
        files.iter_mut().try_for_each(Self::wait_for_disk)?;
        files.into_iter().try_for_each(Self::commit)
    }

    fn wait_for_disk(&mut self) -> Result<()> {
        let synced =
            self.syncing.take().map_or(Ok(()), |thread| thread.join().expect("syncing does not panic"));
        synced.map_err(|error| cannot_write(&self.output.path, error))
    }

    /// Gives the file its name, replacing the old output in one step, and waits until that is on the disk.
    pub fn commit(mut self) -> Result<()> {
        self.wait_for_disk()?;
        let Self { output, temporary, replaces, stale, lease: _lease, .. } = self;
        let Output { path, target, .. } = &output;
        let named = if replaces { temporary.persist(target) } else { temporary.persist_noclobber(target) };
        if let Err(failure) = named {
            if replaces || failure.error.kind() != ErrorKind::AlreadyExists {
                return Err(cannot_write(path, failure.error));
            }
            if !fs::read(&failure.path).is_ok_and(|own| fs::read(target).is_ok_and(|other| own == other)) {
                return Err(Error::file(
                    path,
                    "was made by another program meanwhile; run the command again",
                ));
            }
        }
        stale.iter().try_for_each(|file| remove_stale(file))?;
        sync_folder(output.folder()).map_err(|error| cannot_write(path, error))
    }
}

fn sync_folder(path: &Path) -> io::Result<()> {
    // Windows cannot open a folder as a file, and a folder may be writable but not readable.
    File::open(path).map_or(Ok(()), |folder| sync(&folder))
}

/// Waits until a file or folder is on the disk, if its file system can tell.
fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => Ok(()),
        synced => synced,
    }
}

fn remove_stale(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::file(
            path,
            format!("describes the old output, and cannot be removed: {error}; remove it"),
        )),
        _ => Ok(()),
    }
}

/// The folder and the name of an absolute path, which need not exist.
fn place(path: &Path) -> (Option<PathBuf>, Option<OsString>) {
    (path.parent().map(fs::canonicalize).and_then(Result::ok), path.file_name().map(OsString::from))
}

/// Whether two paths lead to one file that exists.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    // Comparing opens them, which would wait for ever on a pipe.
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
}

fn check_replaceable(path: &Path, existing: &fs::Metadata, inputs: &[&Path]) -> Result<()> {
    let problem = if !existing.is_file() {
        "is not an ordinary file; name a file to write"
    } else if inputs.iter().any(|input| is_same_file(input, path) || is_side_file_of(path, input)) {
        "is also an input; choose another name for the output"
    } else if existing.permissions().readonly() {
        "is read-only; make it writable or choose another name"
    } else {
        // A rename would replace even a file that this user may not write.
        return File::options().write(true).open(path).map(drop).map_err(|error| cannot_write(path, error));
    };
    Err(Error::file(path, problem))
}

/// Unlike `canonicalize`, follows a link whose target does not exist yet. `path` must hold no cycle of links.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut target = path::absolute(path)?;
    while target.is_symlink() {
        let link = target.read_link()?;
        target.pop();
        target.push(link);
    }
    Ok(target)
}

pub(crate) fn cannot_write(path: &Path, error: io::Error) -> Error {
    let cure = match error.kind() {
        ErrorKind::NotFound => {
            return Error::file(path, "its folder does not exist; create the folder first");
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space or write to another disk",
        _ => "check the free space, or choose another name or folder",
    };
    Error::file(path, format!("cannot be written: {error}; {cure}"))
}
