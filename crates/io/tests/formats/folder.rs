//! What the tests of clouds and of meshes share.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tiepoint_core::{Error, Result};
use tiepoint_io::Output;

pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub fn output(&self, name: &str) -> Output {
        Output::create(&self.path(name), &[]).unwrap()
    }
}

/// The refusal must be one line about a file.
#[track_caller]
pub fn assert_refused<T>(result: Result<T>, cause: &str) {
    let Err(Error::File { problem, .. }) = result else { panic!("not refused for {cause:?}") };
    assert!(problem.lines().count() == 1 && problem.contains(cause), "{problem}");
}
