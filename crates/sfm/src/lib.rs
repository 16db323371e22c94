//! Structure from motion: from the verified matches of a block to poses, lens calibration and sparse points.
//!
//! | Module | Holds |
//! |---|---|
//! | [`mapper`] | The global mapper, which turns a view graph into models in frames of their own |
//! | [`adjust`] | Bundle adjustment, on the CPU and on the GPU |
//! | [`map`] | Placing a model by GNSS, ground control and scale bars, and judging its precision |
//! | [`synthetic`] | Generated blocks with known truth, for tests and benchmarks |
//!
//! The promised API is what the `tiepoint` crate re-exports.

pub mod adjust;
pub mod map;
pub mod mapper;
pub mod synthetic;
