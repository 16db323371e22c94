//! A coordinate system in a file of its own, such as a `.prj` file.

use std::io::Read;
use std::path::Path;

use tiepoint_core::{Error, Result};
use tiepoint_crs::CoordinateSystem;

use crate::problem::{Reading, open_file};
use crate::text::decoder;

const MAX_BYTES: u64 = 1 << 16;

/// Reads a text file that holds one coordinate system, in any spelling that [`CoordinateSystem::parse`] takes.
pub fn read_crs(path: &Path) -> Result<CoordinateSystem> {
    let read = || -> Reading<Vec<u8>> {
        let mut text = Vec::new();
        decoder(open_file(path)?.0).take(MAX_BYTES).read_to_end(&mut text)?;
        Ok(text)
    };
    let text = read().map_err(|problem| problem.about(path))?;
    CoordinateSystem::parse(&String::from_utf8_lossy(&text)).map_err(|error| Error::file(path, error))
}
