//! The `georeference.json` beside a model, whose coordinates are kept small: map = model + offset.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tiepoint_core::Result;
use tiepoint_crs::CoordinateSystem;

use crate::{Output, Pending, json};

pub const NAME: &str = "georeference.json";
const VERSION: u32 = 1;

/// Where a model lies on a map.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MapFrame {
    /// The map's; `None` for a local grid.
    pub crs: Option<CoordinateSystem>,
    /// What to add to the model's coordinates for those of the map.
    pub offset: [f64; 3],
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    crs: Option<String>,
    offset: [f64; 3],
}

impl MapFrame {
    pub(super) fn write(&self, output: &Output) -> Result<Pending> {
        json::write(
            output,
            &Stored {
                version: VERSION,
                crs: self.crs.as_ref().and_then(CoordinateSystem::to_text),
                offset: self.offset,
            },
        )
    }
}

/// The file that would place the `cameras` on a map, whether it exists or not.
pub fn georeference_file(cameras: &Path) -> PathBuf {
    if cameras.is_dir() { cameras.join(NAME) } else { cameras.with_file_name(NAME) }
}

/// Where the `cameras` lie; `None` if they are on no map.
pub fn read_map_frame(cameras: &Path) -> Result<Option<MapFrame>> {
    let cure = "give its version and an offset of three numbers, or remove it";
    let stored: Option<Stored> = json::read_if_present(&georeference_file(cameras), VERSION, cure)?;
    Ok(stored.map(|Stored { crs, offset, .. }| MapFrame { crs: crs.map(CoordinateSystem::Text), offset }))
}
