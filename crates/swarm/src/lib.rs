//! Finds the least value of a function within bounds, by several particle swarms.
//!
//! [`minimise`] takes a user's [`Objective`]. Operations with an evaluation of their own use [`flight`].
//!
//! The promised API is what the `tiepoint` crate re-exports.

pub mod flight;
mod functions;
mod objective;
mod options;
pub mod random;
#[cfg(test)]
mod tests;

pub use functions::{TestFunction, TestProblem};
pub use objective::{Minimum, Objective, minimise, minimise_with_kind};
pub use options::SwarmOptions;
