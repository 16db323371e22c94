//! Rendered blocks of photos with known truth, for tests and benchmarks. The same settings give the same photos.
//!
//! A [`Flight`], a [`Turntable`] or a [`Survey`] of the [`Village`] gives a [`View`] for each number. A view renders its
//! photo, and says which point a pixel shows and which pixel shows a point. [`true_model`] gathers views into a sparse
//! model, [`Tags`] make a camera's JPEG of a photo, and [`site`] lays a flight on the Earth.
//!
//! Lengths are in metres, and z is up. The centre of the first pixel is at (0, 0).

mod flight;
mod model;
pub mod site;
mod survey;
mod tags;
#[cfg(test)]
mod tests;
mod turntable;
mod view;
mod village;

pub use self::flight::{Flight, Terrain};
pub use self::model::true_model;
pub use self::survey::{Route, Survey};
pub use self::tags::Tags;
pub use self::turntable::{Figure, Turntable};
pub use self::view::{Shade, Surface, View};
pub use self::village::{Part, Village};
