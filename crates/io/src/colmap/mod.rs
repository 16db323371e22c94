//! A COLMAP database, with a few tables of our own that let a run go on where it stopped.
//!
//! It is locked while it is open. Work is committed about once a second, always between two photos or two pairs.
//!
//! | File | Does |
//! |---|---|
//! | `photos`, `pairs` | Add and read those |
//! | `cameras` | Shares cameras among photos |
//! | `priors` | Keeps positions and gravity where every version of COLMAP looks for them |
//! | `verdicts` | Keeps what the tests of a block need, and drops pairs so that they can come back |
//! | `upgrade` | Brings a database of an earlier format version up to date |
//! | `view_graph` | Reads what structure from motion needs, from our databases and from COLMAP's |
//! | `foreign` | Opens a database of COLMAP's without changing it |
//! | `model` | Reads and writes COLMAP's models |

mod cameras;
mod foreign;
pub mod model;
mod pairs;
mod photos;
mod priors;
#[cfg(test)]
mod tests;
mod upgrade;
mod verdicts;
mod view_graph;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tiepoint_core::{Error, Result};
use tiepoint_scene::BlockOptions;

pub use self::foreign::ForeignDatabase;
pub use self::photos::Entry;
pub use self::verdicts::StoredPair;
use crate::{Output, ScratchFolder};

/// COLMAP's number for a sensor that is a camera.
const CAMERA: i64 = 0;
/// Of our own tables.
const FORMAT_VERSION: i64 = 3;
/// The shortest and the longest time between two commits.
const BATCH: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10)];
/// On a slow disk, a batch lasts this many times as long as the last commit did.
const BATCH_PER_COMMIT: u32 = 20;
/// A rollback journal writes new pages once, where a write-ahead log writes them twice. Each commit waits for the
/// disk, so it survives a loss of power.
const SETTINGS: &str =
    "PRAGMA page_size = 32768; PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = EXTRA;
    PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA cache_size = -32768;";
/// Nothing of a temporary database has to last, so it has no journal and never waits for the disk.
const TEMPORARY_SETTINGS: &str =
    "PRAGMA page_size = 32768; PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF;
    PRAGMA journal_mode = OFF; PRAGMA foreign_keys = ON; PRAGMA cache_size = -32768;";

/// An open database. What is not [committed](Self::commit) when it is dropped is undone.
pub struct Database {
    path: PathBuf,
    connection: Connection,
    options: BlockOptions,
    next_commit: Instant,
    /// Whether a change has failed halfway.
    torn: bool,
    /// The folder of a temporary database. It is removed after the connection is closed.
    scratch: Option<ScratchFolder>,
}

impl Database {
    /// Opens a database that we made with the same `options`, or makes one for the photos under `folder`.
    pub fn open(output: &Output, folder: &Path, options: &BlockOptions) -> Result<Self> {
        let database = Self::connect(output.path(), output.target(), SETTINGS, options)?;
        match database.count("sqlite_master")? {
            0 => database.create(folder)?,
            _ => database.check()?,
        }
        // COLMAP leaves it with a write-ahead log.
        database.run(|connection| connection.execute_batch("COMMIT; PRAGMA journal_mode = DELETE; BEGIN"))?;
        // This is committed with the first work, so a run that is refused leaves an older database as it was.
        database.run(upgrade::tables)?;
        Ok(database)
    }

    /// Makes one under `parent` that is removed when it is dropped. It stays in memory while it is small.
    pub fn temporary(parent: &Path, folder: &Path, options: &BlockOptions) -> Result<Self> {
        let failed =
            |error| Error::file(parent, format!("cannot hold temporary files: {error}; choose another"));
        let scratch =
            std::path::absolute(parent).and_then(|parent| ScratchFolder::new_in(&parent)).map_err(failed)?;
        let path = scratch.path().join("block.db");
        let connected = Self::connect(&path, &path, TEMPORARY_SETTINGS, options)?;
        let database = Self { scratch: Some(scratch), ..connected };
        database.create(folder).map(|()| database)
    }

    /// `target` is `path` made absolute, so it cannot be taken for a URI or for `:memory:`.
    fn connect(path: &Path, target: &Path, settings: &str, options: &BlockOptions) -> Result<Self> {
        let open = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
                | OpenFlags::SQLITE_OPEN_CREATE
                | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(target, flags)?;
            connection.busy_timeout(Duration::from_millis(500))?;
            connection.execute_batch(settings)?;
            connection.execute_batch("BEGIN EXCLUSIVE").map(|()| connection)
        };
        Ok(Self {
            path: path.to_owned(),
            connection: open().map_err(|error| explain(path, &error))?,
            options: *options,
            next_commit: Instant::now() + BATCH[0],
            torn: false,
            scratch: None,
        })
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn create(&self, folder: &Path) -> Result<()> {
        let BlockOptions { max_keypoints, single_camera, seed, .. } = self.options;
        let row =
            (FORMAT_VERSION, folder.to_string_lossy(), max_keypoints as i64, single_camera, seed as i64);
        self.run(|connection| {
            connection.execute_batch(include_str!("schema.sql"))?;
            connection.execute("INSERT INTO tiepoint_block VALUES (?, ?, ?, ?, ?)", row)?;
            upgrade::tables(connection)
        })
    }

    fn check(&self) -> Result<()> {
        let refuse =
            |problem: &str| Err(Error::file(&self.path, format!("{problem}, or name a new database")));
        if self.count("sqlite_master WHERE name = 'tiepoint_block'")? == 0 {
            return refuse("was made by another program, and is left as it is; move it away");
        }
        if self.count(&format!("tiepoint_block WHERE format_version BETWEEN 1 AND {FORMAT_VERSION}"))? != 1 {
            return refuse("was made by a later version of tiepoint; upgrade");
        }
        let ours =
            self.count("tiepoint_photos JOIN keypoints USING (image_id) JOIN descriptors USING (image_id)")?;
        if ours != self.count("images")? {
            return refuse(
                "has had its images or features changed by another program, and is left as it is; move it away",
            );
        }
        let query = "SELECT max_keypoints, single_camera, seed FROM tiepoint_block";
        let (cap, single_camera, seed): (i64, bool, i64) =
            self.run(|connection| connection.query_one(query, [], |row| row.try_into()))?;
        let BlockOptions { max_keypoints, .. } = self.options;
        let changed = [
            (cap != max_keypoints as i64, format!("--max-keypoints {cap}")),
            (
                single_camera != self.options.single_camera,
                format!("{}--single-camera", if single_camera { "" } else { "no " }),
            ),
            (seed as u64 != self.options.seed, format!("--seed {}", seed as u64)),
        ];
        let changed: Vec<String> =
            changed.into_iter().filter_map(|(differs, option)| differs.then_some(option)).collect();
        if changed.is_empty() {
            Ok(())
        } else {
            refuse(&format!("was made with other options; give {}", changed.join(" and ")))
        }
    }

    /// Where the photos lay when it was last used.
    pub fn folder(&self) -> Result<PathBuf> {
        self.run(|connection| connection.query_one("SELECT folder FROM tiepoint_block", [], |row| row.get(0)))
            .map(|folder: String| folder.into())
    }

    /// Makes the work so far last. After a failed change, and in a temporary database, it does nothing.
    pub fn commit(&mut self) -> Result<()> {
        let start = Instant::now();
        if self.scratch.is_none() && !std::mem::replace(&mut self.torn, true) {
            self.run(|connection| connection.execute_batch("COMMIT; BEGIN"))?;
            self.torn = false;
        }
        self.next_commit = Instant::now() + (BATCH_PER_COMMIT * start.elapsed()).clamp(BATCH[0], BATCH[1]);
        Ok(())
    }

    /// Makes a change that is kept whole or not at all.
    fn change<T>(&mut self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let changed = self.run(change).inspect_err(|_| self.torn = true)?;
        if Instant::now() > self.next_commit {
            self.commit()?;
        }
        Ok(changed)
    }

    fn run<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection).map_err(|error| match self.scratch {
            None => explain(&self.path, &error),
            Some(_) => {
                let cure = "free some space, or name a database on another disk";
                Error::file(&self.path, format!("cannot hold the matches: {error}; {cure}"))
            }
        })
    }

    /// `rows` is our own text, never a user's.
    fn count(&self, rows: &str) -> Result<i64> {
        self.run(|connection| {
            connection.query_one(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0))
        })
    }
}

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let problem = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "is locked by another program, such as COLMAP or a second run; close that, and run again".into()
        }
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            format!("cannot be written: {error}; the work so far is kept, so free some space and run again")
        }
        Some(ErrorCode::NotADatabase) => "is not a database, and is left as it is; name a new one".into(),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            format!("cannot be written: {error}; choose another name or folder")
        }
        _ => format!("is damaged ({error}); name a new database"),
    };
    Error::file(path, problem)
}

/// The numbers of a blob, if it has exactly `N`.
fn doubles<const N: usize>(blob: ValueRef) -> Option<[f64; N]> {
    bytemuck::try_pod_read_unaligned(blob.as_blob().ok()?).ok()
}

/// Blobs are in the machine's byte order, as COLMAP's are.
fn blob<T: bytemuck::Pod>(values: &[T]) -> &[u8] {
    bytemuck::cast_slice(values)
}
