//! Coordinate systems: what a file says, what that means, and how to get from one system to another.
//!
//! A [`CoordinateSystem`] holds a file's own words, so that they can be written again unchanged. Every question about it
//! is answered from one parsed definition, whichever way the system was spelled: as an EPSG code, as well-known text
//! (WKT 1, WKT 2 or ESRI's), as a PROJ string, or as GeoTIFF keys.
//!
//! Coordinates are always in the order that files store them: easting or longitude, northing or latitude, and height.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod datum;
mod definition;
mod geo_keys;
mod horizontal;
mod proj_string;
mod registry;
mod reprojection;
mod system;
mod tangent;
#[cfg(test)]
mod tests;
mod units;
mod vertical;
mod wkt;

pub use geo_keys::GeoKeys;
pub use reprojection::Reprojection;
pub use system::CoordinateSystem;
pub use tangent::TangentFrame;
pub use units::Unit;
