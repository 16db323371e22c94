//! Rendered blocks of photos with known truth, for tests and benchmarks. The same settings give the same photos.
//!
//! A [`Flight`] or a [`Turntable`] gives a [`View`] for each number. A view renders its photo, and says which point a
//! pixel shows and which pixel shows a point. [`Tags`] make a camera's JPEG of a photo, and [`site`] lays a flight on the Earth.
//!
//! Lengths are in metres, and z is up. The centre of the first pixel is at (0, 0).

mod flight;
pub mod site;
mod tags;
#[cfg(test)]
mod tests;
mod turntable;
mod view;

pub use self::flight::{Flight, Terrain};
pub use self::tags::Tags;
pub use self::turntable::{Figure, Turntable};
pub use self::view::{Surface, View};
