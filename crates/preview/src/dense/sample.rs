//! An even sample of a cloud that arrives in parts.

use std::collections::BTreeMap;

use nalgebra::Vector3;
use tiepoint_cloud::Cloud;

use crate::canvas::{Colour, FAINT_INK};

/// Past this many points, half of them are dropped.
pub const MAX_POINTS: usize = 1_200_000;
/// 2³² over the golden ratio. Its multiples spread evenly, so that the sample has neither clumps nor stripes.
const GOLDEN_STEP: u32 = 0x9e37_79b9;

pub struct Point {
    pub position: Vector3<f64>,
    /// Zero if the cloud has none.
    pub normal: Vector3<f32>,
    pub colour: Colour,
    /// The number of halvings that it survives.
    rank: u8,
}

#[derive(Default)]
pub struct Sample {
    /// By their views, so that the order of arrival leaves no trace.
    parts: BTreeMap<usize, Vec<Point>>,
    count: usize,
    halvings: u8,
}

impl Sample {
    pub fn add(&mut self, view: usize, part: &Cloud) {
        let rank = |index: usize| ((view + index) as u32).wrapping_mul(GOLDEN_STEP).leading_zeros() as u8;
        let indices = 0..part.points.len();
        let survivors = |halvings: u8| indices.clone().filter(move |&index| rank(index) >= halvings);
        while self.count + survivors(self.halvings).count() > MAX_POINTS {
            self.halve();
        }
        let point = |index: usize| Point {
            position: part.points[index].into(),
            normal: part.normals.as_ref().map_or(Vector3::zeros(), |normals| normals[index].into()),
            colour: part.colours.as_ref().map_or(FAINT_INK, |all| all[index].map(|level| (level >> 8) as u8)),
            rank: rank(index),
        };
        let mut points = Vec::from_iter(survivors(self.halvings).map(point));
        points.shrink_to_fit();
        self.count += points.len();
        self.parts.insert(view, points);
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> + Clone {
        self.parts.values().flatten()
    }

    pub fn positions(&self) -> impl Iterator<Item = &Vector3<f64>> + Clone {
        self.points().map(|point| &point.position)
    }

    fn halve(&mut self) {
        self.halvings += 1;
        for points in self.parts.values_mut() {
            points.retain(|point| point.rank >= self.halvings);
            points.shrink_to_fit();
        }
        self.count = self.parts.values().map(Vec::len).sum();
    }
}
