//! Two-view geometry: the model that most matches agree on.
//!
//! | File | Does |
//! |---|---|
//! | `frame` | Moves pixels to well-conditioned coordinates, and models back |
//! | `fit` | Measures a match against a model, through its lens terms |
//! | `search` | RANSAC: models from samples, and their scores |
//! | `refine` | Robust least squares |
//! | `estimate` | One kind of model from start to end, with its threshold and lens term |
//! | `choose` | Dominant planes, and the simplest kind that explains the matches |
//! | `field` | Smooth displacements on top of a planar model |
//! | `layers` | Distinct motions among the matches |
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
mod layers;
mod model;
mod refine;
mod search;
#[cfg(test)]
mod tests;
mod trend;

use nalgebra::Vector2;
use tiepoint_core::quantile;

pub(crate) use self::chance::log_false_alarms;
pub(crate) use self::choose::Choice;
pub(crate) use self::estimate::{Estimate, Problem};
pub(crate) use self::field::{Field, HeldOut};
pub(crate) use self::frame::{Frame, Match};
pub(crate) use self::layers::Layer;
pub use self::model::{Lens, Model, ModelKind};
pub(crate) use self::trend::{Freedom, Trend};

/// The median along each axis.
pub(crate) fn median(vectors: impl Iterator<Item = Vector2<f64>> + Clone) -> Vector2<f64> {
    Vector2::from_fn(|axis, _| quantile(vectors.clone().map(|vector| vector[axis]), 0.5).unwrap_or(0.0))
}

/// As [`spread`], in an order whose first few are spread out too, as a search wants them.
pub(crate) fn scattered<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    let mut some: Vec<(usize, T)> = spread(items, count).enumerate().collect();
    some.sort_by_key(|(index, _)| index.reverse_bits());
    some.into_iter().map(|(_, item)| item).collect()
}

/// At most `count` of `items`, evenly spaced.
pub(crate) fn spread<T: Copy>(items: &[T], count: usize) -> impl Iterator<Item = T> {
    let count = count.min(items.len());
    (0..count).map(move |index| items[index * items.len() / count])
}
