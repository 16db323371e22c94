//! The least-squares fit of a rigid motion and a scale.

use nalgebra::Vector3;

use crate::rigid::{self, Pose};

/// A motion after a scale, and how far it misses.
pub struct Similarity {
    pub pose: Pose,
    pub scale: f64,
    pub rmse: f64,
}

/// A point in the survey's frame, and on the map.
pub type Pair = [Vector3<f64>; 2];

impl Similarity {
    pub fn fit(pairs: &[Pair], scale: Option<f64>, levelled: bool) -> Self {
        let (turn, mean) =
            (rigid::fit(pairs.iter().copied(), levelled).rotation, [0, 1].map(|side| mean(pairs, side)));
        let total = |term: &dyn Fn(Vector3<f64>, Vector3<f64>) -> f64| {
            pairs.iter().map(|[a, b]| term(turn * (a - mean[0]), b - mean[1])).sum::<f64>()
        };
        let scale = scale.unwrap_or_else(|| total(&|a, b| a.dot(&b)) / total(&|a, _| a.norm_squared()));
        let rmse = (total(&|a, b| (a * scale - b).norm_squared()) / pairs.len() as f64).sqrt();
        Self { pose: Pose::from_parts((mean[1] - turn * mean[0] * scale).into(), turn), scale, rmse }
    }

    pub fn miss(&self, [world, map]: &Pair) -> Vector3<f64> {
        self.pose.transform_point(&(world * self.scale).into()).coords - map
    }
}

pub fn mean(pairs: &[Pair], side: usize) -> Vector3<f64> {
    pairs.iter().map(|pair| pair[side]).sum::<Vector3<f64>>() / pairs.len() as f64
}
