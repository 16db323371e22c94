//! JSON files. Those of our own formats have a field `version`.

use std::io::{Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tiepoint_core::Result;

use crate::problem::{Problem, Reading, open_file};
use crate::text::unmarked;
use crate::{Output, Pending};

const MAX_BYTES: u64 = 1 << 26;

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// Reads a file of this format `version`; `None` if there is no file. `cure` says how to mend a faulty one.
pub fn read_if_present<T: DeserializeOwned>(path: &Path, version: u32, cure: &str) -> Result<Option<T>> {
    let read = || -> Reading<T> {
        let mut bytes = Vec::new();
        open_file(path)?.0.take(MAX_BYTES).read_to_end(&mut bytes)?;
        let wrong = |error| Problem::Mistyped(format!("{error}; {cure}"));
        match serde_json::from_slice::<Versioned>(unmarked(&bytes)).map_err(wrong)?.version {
            own if own == version => serde_json::from_slice(unmarked(&bytes)).map_err(wrong),
            other => Err(Problem::unsupported(format!("version {other}"), "upgrade tiepoint")),
        }
    };
    path.exists().then(read).transpose().map_err(|problem| problem.about(path))
}

pub fn write(output: &Output, value: &impl Serialize) -> Result<Pending> {
    output.write(|file| {
        serde_json::to_writer_pretty(&mut *file, value)?;
        writeln!(file)
    })
}
