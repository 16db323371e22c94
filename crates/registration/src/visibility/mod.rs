//! The space that a scanner saw through. Nothing of another scan belongs in it.
//!
//! The scanner is sought at the cloud's viewpoint, at its origin, and where its points crowd. A place is taken
//! only if the scan's own surfaces hide hardly any of its points from there.

mod locate;
mod occluders;
mod ranges;

use nalgebra::Vector3;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tiepoint_cloud::{Cloud, Extent};
use tiepoint_core::quantile;

pub use self::occluders::Occluders;
use self::ranges::Ranges;

/// About this many points give the free space, and this many the quick tests of a place.
const POINTS: usize = 400_000;
const FEW_POINTS: usize = 4000;
/// From where it stood, a scanner has at most this share of its scan behind its surfaces, such as fences and glass.
const MAX_HIDDEN: f32 = 0.15;
/// A place that the file does not vouch for must have points in this share of all directions.
const MIN_FILLED: f32 = 0.1;
/// From there the furthest points must be this many times as far as the nearest, which they are not from the middle of an
/// object; or else, as in a small room, they must fill this share of all directions.
const MIN_DEPTH_RATIO: f32 = 3.5;
const ENCLOSED: f32 = 0.6;
/// A scan that was not thinned has half of its points within this share of the distance that holds half of its area.
const CROWDED: f32 = 0.5;
/// Its scanner stood within this many times the former distance from its centre.
const CROWD_REACH: f32 = 1.5;
/// Space is free up to this share of a range: from a place that the file gives, and from one that was sought.
const STATED_TRUST: f32 = 0.98;
const SOUGHT_TRUST: f32 = 0.9;
/// Gaps between points are closed up to this share of the scan's radius.
const MAX_GAP: f32 = 0.06;

#[derive(Clone, Serialize, Deserialize)]
pub struct Visibility {
    /// The scanner, from the extent's centre.
    place: Vector3<f32>,
    /// How far it is safely free in each direction; 0 where a ray nearby met nothing.
    free: Ranges,
    /// The share of that which is trusted.
    trust: f32,
}

impl Visibility {
    /// `None` if it is not known where the scanner stood, or the cloud was seen from several places.
    pub fn of(cloud: &Cloud, extent: &Extent, occluders: &Occluders) -> Option<Self> {
        let (local, sample) = (|point| local(extent, point), |count| sample(cloud, extent, count));
        let few = sample(FEW_POINTS);
        let usual = distance(&few, Vector3::zeros(), 0.5)?;
        let crowd = Some(usual).filter(|&usual| Some(usual / CROWDED) < occluders.median_distance());
        let sees_all = |place: &Vector3<f32>| occluders.hidden_from(*place) <= MAX_HIDDEN;
        let is_likely = |place: &Vector3<f32>| {
            let [near, far] = [0.01, 0.99].map(|share| distance(&few, *place, share));
            let is_deep = near.map(|near| MIN_DEPTH_RATIO * near) < far;
            crowd.is_none_or(|usual| place.norm() < CROWD_REACH * usual)
                && Ranges::new(&few, *place).filled() >= if is_deep { MIN_FILLED } else { ENCLOSED }
                && sees_all(place)
        };
        let stated =
            cloud.viewpoint.map(local).filter(sees_all).or_else(|| Some(local([0.0; 3])).filter(is_likely));
        let (place, trust) = match stated {
            Some(place) => (place, STATED_TRUST),
            None => (Some(locate::scanner(sample, crowd?)).filter(is_likely)?, SOUGHT_TRUST),
        };
        let free = Ranges::for_free_space(&sample(POINTS), place).free_space(MAX_GAP * extent.radius as f32);
        Some(Self { place, free, trust })
    }

    /// For the scan with its coordinates multiplied by `factor`.
    pub fn scaled(&self, factor: f32) -> Self {
        Self { place: self.place * factor, free: self.free.scaled(factor), ..*self }
    }

    /// Whether the place is the cloud's viewpoint or its origin, and not one that was sought.
    pub fn is_exact(&self) -> bool {
        self.trust == STATED_TRUST
    }

    /// Positive if `normal` at `point` faces the scanner: the cosine between it and the way there.
    pub fn facing(&self, point: Vector3<f32>, normal: Vector3<f32>) -> f32 {
        (self.place - point).normalize().dot(&normal)
    }

    /// How far the scanner saw past `point`, if by more than `margin`.
    pub fn depth_in_free_space(&self, point: Vector3<f32>, margin: f32) -> Option<f32> {
        let ray = point - self.place;
        Some(self.trust * self.free.along(&ray).sqrt() - ray.norm()).filter(|&depth| depth > margin)
    }

    /// Whether it has such a depth.
    pub fn passed_through(&self, point: Vector3<f32>, margin: f32) -> bool {
        self.depth_in_free_space(point, margin).is_some()
    }
}

/// `point` from the extent's centre.
fn local(extent: &Extent, point: [f64; 3]) -> Vector3<f32> {
    (Vector3::from(point) - extent.centre).cast()
}

/// About `count` of the cloud's measured points.
fn sample(cloud: &Cloud, extent: &Extent, count: usize) -> Vec<Vector3<f32>> {
    let some = cloud.points.par_iter().step_by((cloud.points.len() / count) | 1).with_min_len(1 << 13);
    some.filter(|point| extent.is_measured(point)).map(|&point| local(extent, point)).collect()
}

/// The distance from `place` within which this `share` of `points` lies.
fn distance(points: &[Vector3<f32>], place: Vector3<f32>, share: f64) -> Option<f32> {
    quantile(points.iter().map(|point| (point - place).norm().into()), share).map(|distance| distance as f32)
}

#[cfg(test)]
mod tests {
    use tiepoint_cloud::synthetic::{Site, terrain};

    use tiepoint_core::testing;

    use super::*;
    use crate::Scan;
    use crate::rigid::{Pose, rows};

    #[test]
    fn the_scanner_is_found_in_any_frame_but_not_in_a_merged_cloud() {
        let (site, frame) =
            (Site::building(1), Pose::new(Vector3::new(4e5, 5e6, 90.0), Vector3::new(2.0, 0.5, 0.0)));
        let scan = |number: usize| {
            let mut cloud = site.scan(&Site::station(number, 6), 200_000, 0.002, 0);
            cloud.transform(&rows(&(frame * Site::station(number, 6))));
            cloud
        };
        let (cloud, visibility) =
            (scan(1), |cloud: &Cloud| Scan::prepare(&testing::cpu(), cloud).unwrap().visibility);
        let local = |point: [f64; 3]| {
            (frame.transform_point(&point.into()).coords - Extent::of(&cloud).unwrap().centre).cast()
        };
        let found = visibility(&cloud).unwrap();
        assert!((found.place - local(Site::station(1, 6).translation.into())).norm() < 2.0);
        assert!(
            found.passed_through(local([10.0, 12.0, 3.0]), 0.1)
                && !found.passed_through(local([5.0, 0.0, 3.0]), 0.1)
        );
        assert!(visibility(&Cloud::new([cloud.points.clone(), scan(2).points].concat())).is_none());
        assert!(visibility(&terrain(20_000, 30.0, 1)).is_none());
    }

    #[test]
    fn the_middle_of_an_object_is_not_taken_for_its_scanner() {
        let dome = |&[x, y, _]: &[f64; 3]| {
            (Vector3::new(x - 1.0, y - 1.0, 0.7).normalize() * (1.0 + 0.1 * x)).into()
        };
        let cloud = Cloud::new(terrain(20_000, 2.0, 1).points.iter().map(dome).collect());
        assert!(Scan::prepare(&testing::cpu(), &cloud).unwrap().visibility.is_none());
    }
}
