//! Output files that appear whole or not at all.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use parking_lot::Mutex;
use tempfile::{NamedTempFile, TempPath};
use tiepoint_core::{Error, Result};

const BUFFER_BYTES: usize = 1 << 18;

/// This process's temporary files, and some that are gone.
static TEMPORARIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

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
        output.temporary().map_err(failed)?;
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
            let (file, temporary) = self.temporary()?.into_parts();
            if let Ok(replaced) = fs::metadata(&self.target) {
                file.set_permissions(replaced.permissions())?;
            }
            let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file);
            contents(&mut writer)?;
            writer.flush()?;
            Ok(Pending { output: self.clone(), temporary, replaces: true })
        };
        attempt().map_err(|error: io::Error| {
            error.downcast().unwrap_or_else(|error| cannot_write(&self.path, error))
        })
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        // `create_new` leaves the permissions to the umask, where tempfile's own files are private.
        let mut known = TEMPORARIES.lock();
        let file = tempfile::Builder::new()
            .prefix(".tiepoint-")
            .make_in(self.folder(), |path| File::create_new(path))?;
        // Pruned only when it would grow, so that many files take linear time.
        if known.len() == known.capacity() {
            known.retain(|path| path.exists());
        }
        known.push(file.path().to_owned());
        Ok(file)
    }
}

impl Pending {
    /// For a name that was chosen because it was free.
    pub(crate) fn only_if_free(self) -> Self {
        Self { replaces: false, ..self }
    }

    /// Gives the file its name, replacing the old output in one step.
    pub fn commit(self) -> Result<()> {
        let Self { output: Output { path, target, .. }, temporary, replaces } = self;
        let named = if replaces { temporary.persist(&target) } else { temporary.persist_noclobber(&target) };
        let Err(failure) = named else { return Ok(()) };
        if replaces || failure.error.kind() != ErrorKind::AlreadyExists {
            Err(cannot_write(&path, failure.error))
        } else if fs::read(&failure.path).is_ok_and(|own| fs::read(&target).is_ok_and(|other| own == other)) {
            Ok(())
        } else {
            Err(Error::file(&path, "was made by another program meanwhile; run the command again"))
        }
    }
}

/// Removes every file that has not got its name yet, and ends the process with `status`.
pub fn abandon(status: i32) -> ! {
    // The lock is kept, so that no other is begun.
    let known = TEMPORARIES.lock();
    known.iter().for_each(|path| _ = fs::remove_file(path));
    std::process::exit(status)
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
    } else if inputs.iter().any(|input| is_same_file(input, path)) {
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

fn cannot_write(path: &Path, error: io::Error) -> Error {
    let cure = match error.kind() {
        ErrorKind::NotFound => {
            return Error::file(path, "its folder does not exist; create the folder first");
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space or write to another disk",
        _ => "check the free space, or choose another name or folder",
    };
    Error::file(path, format!("cannot be written: {error}; {cure}"))
}
