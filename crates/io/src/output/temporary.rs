//! Temporary files, and the removal of those that a killed run has left.
//!
//! While a process has temporary files in a folder, it holds a lock on a lease file there, and their names start with
//! the lease's. The system drops the lock when the process ends, however it ends. So files whose lease is not locked
//! are nobody's, and the next run that writes to the folder removes them.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tempfile::{Builder, NamedTempFile, TempPath};
use xxhash_rust::xxh3::xxh3_64;

/// A lease's name is this, the machine's eight hexadecimal digits, a hyphen and [`RANDOM_LETTERS`] random letters.
const PREFIX: &str = ".tiepoint-";
const MACHINE_DIGITS: usize = 8;
const RANDOM_LETTERS: usize = 10;
/// Some shared file systems do not show one machine the locks of another, so its files are kept for this long.
const OTHER_MACHINE_GRACE: Duration = Duration::from_secs(7 * 24 * 3600);
/// A folder is not searched again within this time, so that writing many files takes linear time.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

/// The start of the names of this machine's leases.
static OWN_PREFIX: LazyLock<String> = LazyLock::new(|| {
    let host = fs::read("/proc/sys/kernel/hostname").unwrap_or_default();
    format!("{PREFIX}{:0MACHINE_DIGITS$x}-", xxh3_64(&host) as u32)
});
static STATE: Mutex<State> = Mutex::new(State { leases: Vec::new(), last_sweep: None });

struct State {
    leases: Vec<Weak<Lease>>,
    last_sweep: Option<(PathBuf, Instant)>,
}

/// Keeps other runs from removing the files that were made under it. Drop it after them.
#[derive(Debug)]
pub struct Lease {
    file: NamedTempFile,
    folder: PathBuf,
    /// A forked child takes leases of its own.
    process: u32,
}

impl Lease {
    fn take(folder: &Path) -> io::Result<Self> {
        loop {
            let file = new_file(Builder::new().prefix(&*OWN_PREFIX).rand_bytes(RANDOM_LETTERS), folder)?;
            // Where there are no locks, no other run gets this one either, and so leaves the files alone.
            _ = file.as_file().lock();
            // Another run may have swept it away just before it was locked.
            if file.path().try_exists()? {
                return Ok(Self { file, folder: folder.to_owned(), process: std::process::id() });
            }
        }
    }

    fn name(&self) -> String {
        self.file.path().file_name().unwrap_or_default().to_string_lossy().into()
    }
}

impl State {
    fn lease(&mut self, folder: &Path) -> io::Result<Arc<Lease>> {
        self.leases.retain(|lease| lease.strong_count() > 0);
        if let Some(lease) = self.own_leases().find(|lease| lease.folder == folder) {
            return Ok(lease);
        }
        if self.last_sweep.as_ref().is_none_or(|(last, at)| last != folder || at.elapsed() > SWEEP_INTERVAL) {
            sweep(folder);
            self.last_sweep = Some((folder.to_owned(), Instant::now()));
        }
        let lease = Arc::new(Lease::take(folder)?);
        self.leases.push(Arc::downgrade(&lease));
        Ok(lease)
    }

    fn own_leases(&self) -> impl Iterator<Item = Arc<Lease>> {
        self.leases.iter().filter_map(Weak::upgrade).filter(|lease| lease.process == std::process::id())
    }
}

/// `create_new` leaves the permissions to the umask, where tempfile's own files are private.
fn new_file(builder: &Builder, folder: &Path) -> io::Result<NamedTempFile> {
    builder.make_in(folder, |path| File::create_new(path))
}

/// Has `make` create something in `folder`, with a name that starts as its argument does.
fn under_lease<T>(folder: &Path, make: impl FnOnce(&str) -> io::Result<T>) -> io::Result<(T, Arc<Lease>)> {
    let mut state = STATE.lock();
    let lease = state.lease(folder)?;
    Ok((make(&format!("{}-", lease.name()))?, lease))
}

/// A new temporary file in `folder`.
pub fn temporary_file(folder: &Path) -> io::Result<(File, TempPath, Arc<Lease>)> {
    let (file, lease) = under_lease(folder, |prefix| new_file(Builder::new().prefix(prefix), folder))?;
    let (file, path) = file.into_parts();
    Ok((file, path, lease))
}

/// A folder for a job's working files. It is removed when it is dropped or, after a kill, by a later run.
pub struct ScratchFolder {
    folder: tempfile::TempDir,
    _lease: Arc<Lease>,
}

impl ScratchFolder {
    /// Makes one in `parent`.
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let (folder, lease) = under_lease(parent, |prefix| Builder::new().prefix(prefix).tempdir_in(parent))?;
        Ok(Self { folder, _lease: lease })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes every file that has not got its name yet, and ends the process with `status`.
pub fn abandon(status: i32) -> ! {
    // The lock is kept, so that no other is begun.
    let state = STATE.lock();
    for lease in state.own_leases() {
        let own = lease.name();
        leased_entries(&lease.folder).filter(|(_, name)| *name == own).for_each(|(entry, _)| remove(&entry));
    }
    std::process::exit(status)
}

/// The leases and temporary files in `folder`, each with the name of its lease.
fn leased_entries(folder: &Path) -> impl Iterator<Item = (fs::DirEntry, String)> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let mut parts = name.strip_prefix(PREFIX)?.split('-');
        let (machine, random) = (parts.next()?, parts.next()?);
        let is_ours = machine.len() == MACHINE_DIGITS
            && machine.bytes().all(|digit| digit.is_ascii_hexdigit())
            && random.len() == RANDOM_LETTERS;
        is_ours.then(|| (entry, format!("{PREFIX}{machine}-{random}")))
    })
}

/// Removes what ended runs have left in `folder`, as far as this user may.
pub fn sweep(folder: &Path) {
    for (entry, lease) in leased_entries(folder) {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if !lease.starts_with(&*OWN_PREFIX) && age().is_none_or(|age| age < OTHER_MACHINE_GRACE) {
            continue;
        }
        let lease = folder.join(lease);
        match fs::symlink_metadata(&lease) {
            Err(error) if error.kind() == ErrorKind::NotFound => remove(&entry),
            Ok(found) if found.is_file() => {
                // The lock is held during the removal, so a run that is just taking this lease notices it.
                if let Ok(file) = File::open(&lease)
                    && file.try_lock_shared().is_ok()
                {
                    remove(&entry);
                }
            }
            _ => {}
        }
    }
}

/// Follows no link.
fn remove(entry: &fs::DirEntry) {
    let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
    _ = if is_folder { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) };
}
