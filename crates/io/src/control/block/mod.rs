//! The tables that tie a block of photos to the map. `docs/georeferencing.md` gives their layouts.
//!
//! | File | Reads |
//! |---|---|
//! | `gcp_list` | Control points with their marks, as OpenDroneMap lists them |
//! | `positions` | The positions of the cameras |
//! | `scale_bars` | Known distances between marked points |
//! | `sheet`, `photo_names` | What these share: cells below a coordinate system, and the names of photos |

mod gcp_list;
mod photo_names;
mod positions;
mod scale_bars;
mod sheet;
#[cfg(test)]
mod tests;

pub use self::gcp_list::{GcpList, ListedMark, ListedPoint, read_gcp_list};
pub use self::positions::{ListedPosition, PositionTable, read_positions};
pub use self::scale_bars::{ListedBar, read_scale_bars};
