//! Coordinate systems in the forms that cloud formats hold.

use tiepoint_cloud::CoordinateSystem;

/// The system as text, for E57: well-known text if it has that form, and otherwise its code or its name.
pub fn as_text(system: &CoordinateSystem) -> Option<String> {
    system.to_wkt().or_else(|| system.name())
}

/// The system as well-known text or as keys, which are the forms that LAS holds. Keys stay keys.
pub fn for_las(system: &CoordinateSystem) -> Option<CoordinateSystem> {
    let is_text = matches!(system, CoordinateSystem::Text(_));
    is_text.then(|| system.to_wkt().map(CoordinateSystem::Text)).flatten().or_else(|| system.to_geo_keys())
}
