//! Coordinate systems.

use serde::{Deserialize, Serialize};

/// The system that a cloud's coordinates are in, as its file states it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CoordinateSystem {
    /// Well-known text, or whatever other text the file gives.
    Text(String),
    /// GeoTIFF's three tags, as LAS before 1.4 stores them.
    GeoKeys {
        /// The key directory.
        directory: Vec<u16>,
        /// The values of keys that are numbers.
        doubles: Vec<f64>,
        /// The values of keys that are text.
        text: String,
    },
}
