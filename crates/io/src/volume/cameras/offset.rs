//! The `georeference.json` beside a model, whose coordinates are kept small: map = model + offset.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tiepoint_core::Result;

use crate::problem::{Problem, Reading, open_file};

const NAME: &str = "georeference.json";
const VERSION: u32 = 1;
const MOST_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
struct Georeference {
    version: u32,
    offset: [f64; 3],
}

/// The file that would place the `cameras` on a map, whether it exists or not.
pub fn georeference_file(cameras: &Path) -> PathBuf {
    if cameras.is_dir() { cameras.join(NAME) } else { cameras.with_file_name(NAME) }
}

/// What to add to the coordinates of `cameras` for those of the map; `None` if they are on no map.
pub fn read_map_offset(cameras: &Path) -> Result<Option<[f64; 3]>> {
    let path = georeference_file(cameras);
    let read = || -> Reading<_> {
        let mut bytes = Vec::new();
        open_file(&path)?.0.take(MOST_BYTES).read_to_end(&mut bytes)?;
        let wrong = |error| {
            Problem::Mistyped(format!(
                "{error}; give its version and an offset of three numbers, or remove it"
            ))
        };
        match serde_json::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes)).map_err(wrong)? {
            Georeference { version: VERSION, offset } => Ok(offset),
            Georeference { version, .. } => {
                Err(Problem::unsupported(format!("version {version}"), "upgrade tiepoint"))
            }
        }
    };
    path.exists().then(read).transpose().map_err(|problem| problem.about(&path))
}
