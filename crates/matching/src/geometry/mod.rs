//! Two-view geometry: the model that most matches agree on.
//!
//! | File | Does |
//! |---|---|
//! | `frame` | Moves pixels to well-conditioned coordinates, and models back |
//! | `fit` | Measures a match against a model, through its lens terms |
//! | `minimal`, `search` | RANSAC: models from samples, and their scores |
//! | `refine` | Robust least squares |
//! | `estimate` | One kind of model from start to end, with its threshold and lens term |
//! | `choose` | Dominant planes, and the simplest kind that explains the matches |
//! | `field` | Smooth displacements on top of a planar model |
//! | `trend` | How far off a model may be away from its matches |
//! | `chance` | How often chance would give as much support |
//!
//! All of it runs on the host, whatever the device, and depends on the matches and the seed alone.

mod chance;
mod choose;
mod estimate;
mod field;
mod fit;
mod frame;
mod minimal;
mod model;
mod refine;
mod search;
#[cfg(test)]
mod tests;
mod trend;

pub(crate) use self::chance::log_false_alarms;
pub(crate) use self::choose::Choice;
pub(crate) use self::estimate::{Estimate, Problem};
pub(crate) use self::field::{Field, HeldOut};
pub(crate) use self::frame::{Frame, Match};
pub use self::model::{Lens, Model, ModelKind};
pub(crate) use self::trend::{Freedom, Trend};

/// At most `count` of `items`, evenly spaced.
pub(crate) fn spread<T: Copy>(items: &[T], count: usize) -> impl Iterator<Item = T> {
    let count = count.min(items.len());
    (0..count).map(move |index| items[index * items.len() / count])
}
