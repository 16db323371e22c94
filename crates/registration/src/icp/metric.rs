//! What a gap between two points costs.

use serde::{Deserialize, Serialize};

/// What a gap between two points costs in ICP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[repr(u32)]
pub enum Metric {
    /// Its whole length.
    PointToPoint,
    /// Its part across the target's surface.
    PointToPlane,
    /// Its part across both surfaces, and the less the more their normals differ.
    #[default]
    Generalised,
}
