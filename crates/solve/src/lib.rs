//! Robust estimation and non-linear least squares, on the host.
//!
//! | File | Holds |
//! |---|---|
//! | [`ransac`] | The search for the model that most data agree on |
//! | `levenberg_marquardt` | [`minimize`], the loop that refines a [`Problem`] |
//! | `dense`, `sparse` | Normal equations for a problem to fill: [`DenseSystem`] and [`SparseSystem`] |
//! | `conjugate_gradients` | [`conjugate_gradients()`], for systems that are too large to factorise |
//! | [`graph`] | The connected parts of a graph, of which each is a problem of its own |
//! | `loss` | The robust [`Loss`]es |
//!
//! Everything here is serial, so no result depends on the number of threads.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod conjugate_gradients;
mod dense;
pub mod graph;
mod levenberg_marquardt;
mod loss;
pub mod ransac;
mod sparse;

pub use self::conjugate_gradients::{Iterate, conjugate_gradients};
pub use self::dense::DenseSystem;
pub use self::levenberg_marquardt::{Options, Problem, Step, Summary, Termination, minimize};
pub use self::loss::Loss;
pub use self::sparse::SparseSystem;
