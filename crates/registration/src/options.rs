//! What a user may say about a registration. None of it is needed.

use crate::Metric;
use serde::{Deserialize, Serialize};

/// Options of [`register`](crate::register) and [`register_all`](crate::register_all).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RegisterOptions {
    /// A rough `target_from_source` to start from, for a pair. It chooses between poses that fit alike, but a pose
    /// that fits far better is still sought.
    pub init: Option<[[f64; 4]; 4]>,
    /// All scans have z straight up, so they are rotated about z alone.
    pub levelled: bool,
    /// Of the last and finest alignment.
    pub metric: Metric,
    /// For a survey: the indices of the scans that stay exactly where their coordinates put them.
    pub fixed: Vec<usize>,
    /// For a survey: the poses that the files store are not used as evidence.
    pub ignore_stored_poses: bool,
}
