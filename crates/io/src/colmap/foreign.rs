//! A database that COLMAP or another program made. It is read, and nothing is written to it or beside it.
//!
//! Even a reader of a database with a write-ahead log makes files beside it, unless SQLite is told that it is immutable.
//! SQLite then ignores the log, so a database whose log still holds work is read from a copy of both.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};
use tiepoint_core::{Error, Result};
use tiepoint_scene::ViewGraph;

use super::{explain, view_graph};
use crate::ScratchFolder;

/// An open database of another program.
pub struct ForeignDatabase {
    path: PathBuf,
    connection: Connection,
    /// Holds the copy, if one is read. It is removed after the connection is closed.
    _scratch: Option<ScratchFolder>,
}

impl ForeignDatabase {
    /// `None` if there is no file at `path`, or it has no images of COLMAP's, or it is one of ours.
    ///
    /// A copy that has to be made goes under `scratch_parent`.
    pub fn open(path: &Path, scratch_parent: &Path) -> Result<Option<Self>> {
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else { return Ok(None) };
        let failed = |error| explain(path, &error);
        let encoded = percent_encode(real.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let mut connection =
            Connection::open_with_flags(format!("file:{encoded}?immutable=1"), flags).map_err(failed)?;
        let mut scratch = None;
        if !has_table(&connection, "tiepoint_block")
            && log_of(&real).metadata().is_ok_and(|log| log.len() > 0)
        {
            let (folder, copy) = copy_with_log(&real, scratch_parent).map_err(|error| {
                Error::file(
                    path,
                    format!("is open in another program, and cannot be copied: {error}; close it there"),
                )
            })?;
            (connection, scratch) = (Connection::open(copy).map_err(failed)?, Some(folder));
        }
        let is_foreign = has_table(&connection, "images") && !has_table(&connection, "tiepoint_block");
        Ok(is_foreign.then(|| Self { path: path.to_owned(), connection, _scratch: scratch }))
    }

    /// As [`Database::view_graph`](super::Database::view_graph).
    pub fn view_graph(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<ViewGraph> {
        view_graph::read(&self.path, &self.connection, is_wanted)
    }
}

fn has_table(connection: &Connection, name: &str) -> bool {
    connection.table_exists(None, name).unwrap_or(false)
}

fn log_of(database: &Path) -> PathBuf {
    OsString::from_iter([database.as_os_str(), "-wal".as_ref()]).into()
}

fn copy_with_log(database: &Path, parent: &Path) -> std::io::Result<(ScratchFolder, PathBuf)> {
    let folder = ScratchFolder::new_in(&std::path::absolute(parent)?)?;
    let copy = folder.path().join("copy.db");
    // `fs::copy` would keep a read-only file's permissions, and SQLite has to write to the copy.
    for (from, to) in [(database, &copy), (&log_of(database), &log_of(&copy))] {
        std::io::copy(&mut fs::File::open(from)?, &mut fs::File::create(to)?)?;
    }
    Ok((folder, copy))
}
