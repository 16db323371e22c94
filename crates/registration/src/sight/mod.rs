//! The space that a scanner saw through. Nothing of another scan belongs in it.
//!
//! The scanner is sought at the cloud's viewpoint, at its origin, and where its points crowd. A place is taken
//! only if the points could all have been seen from it.

mod locate;
mod ranges;

use nalgebra::Vector3;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tiepoint_cloud::{Cloud, Extent};

use self::ranges::Ranges;

/// About this many points are looked at.
const POINTS: usize = 400_000;
/// From where it stood, a scanner has no more than this share of its points behind others.
const HIDDEN: f32 = 0.02;
/// A place that the file does not vouch for must have points in this share of all directions,
/// with the far tenth this many times as far as the near tenth.
const PANORAMA: (f32, f32) = (0.15, 3.0);

/// Or, as in a room, it must have them in this share.
const ENCLOSED: f32 = 0.6;
/// Space is free up to this share of a range: from a place that the file gives, and from one that was sought.
const TRUST: [f32; 2] = [0.98, 0.9];

#[derive(Clone, Serialize, Deserialize)]
pub struct Sight {
    /// The scanner, from the extent's centre.
    place: Vector3<f32>,
    /// How far it is safely free in each direction; 0 where a ray nearby met nothing.
    free: Ranges,
    /// The share of that which is trusted.
    trust: f32,
}

impl Sight {
    /// `None` if it is not known where the scanner stood, or the cloud was seen from several places.
    pub fn of(cloud: &Cloud, extent: &Extent) -> Option<Self> {
        let local = |point: [f64; 3]| (Vector3::from(point) - extent.centre).cast::<f32>();
        let sample = |count: usize| -> Vec<Vector3<f32>> {
            let some =
                cloud.points.par_iter().step_by((cloud.points.len() / count) | 1).with_min_len(1 << 13);
            some.filter(|point| extent.is_measured(point)).map(|&point| local(point)).collect()
        };
        let origin = Some(local([0.0; 3])).filter(|origin| f64::from(origin.norm()) < extent.radius);
        let seen_from = |place, vouched, trust| Self::from(place, &sample(POINTS), vouched, trust);
        (cloud.viewpoint.and_then(|place| seen_from(local(place), true, TRUST[0])))
            .or_else(|| seen_from(origin?, false, TRUST[0]))
            .or_else(|| seen_from(locate::scanner(sample, extent.radius as f32)?, false, TRUST[1]))
    }

    fn from(place: Vector3<f32>, points: &[Vector3<f32>], vouched: bool, trust: f32) -> Option<Self> {
        let ranges = Ranges::new(points, place, 2);
        let mut some: Vec<Vector3<f32>> =
            points.iter().step_by((points.len() / 2000) | 1).map(|point| point - place).collect();
        let hidden = some.iter().filter(|ray| ranges.hides(ray)).count() as f32 / some.len() as f32;
        some.sort_by_cached_key(|ray| ray.norm_squared().to_bits());
        let [near, far] = [some.get(some.len() / 10)?, &some[some.len() * 9 / 10]].map(Vector3::norm);
        let panorama = ranges.filled() > if far > PANORAMA.1 * near { PANORAMA.0 } else { ENCLOSED };
        (hidden <= HIDDEN && (vouched || panorama)).then(|| Self { place, free: ranges.eroded(), trust })
    }

    /// Whether the place is the cloud's viewpoint or its origin, and not one that was sought.
    pub fn is_exact(&self) -> bool {
        self.trust == TRUST[0]
    }

    /// Positive if `normal` at `point` faces the scanner: the cosine between it and the way there.
    pub fn facing(&self, point: Vector3<f32>, normal: Vector3<f32>) -> f32 {
        (self.place - point).normalize().dot(&normal)
    }

    /// Whether the scanner saw well past `point`, by `margin` and more.
    pub fn passed_through(&self, point: Vector3<f32>, margin: f32) -> bool {
        let ray = point - self.place;
        (ray.norm() + margin).powi(2) < self.trust.powi(2) * self.free.along(&ray)
    }
}

#[cfg(test)]
mod tests {
    use tiepoint_cloud::synthetic::{Site, terrain};

    use super::*;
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
        let (cloud, sight) = (scan(1), |cloud: &Cloud| Sight::of(cloud, &Extent::of(cloud).unwrap()));
        let local = |point: [f64; 3]| {
            (frame.transform_point(&point.into()).coords - Extent::of(&cloud).unwrap().centre).cast()
        };
        let found = sight(&cloud).unwrap();
        assert!((found.place - local(Site::station(1, 6).translation.into())).norm() < 2.0);
        assert!(
            found.passed_through(local([10.0, 12.0, 3.0]), 0.1)
                && !found.passed_through(local([5.0, 0.0, 3.0]), 0.1)
        );
        assert!(sight(&Cloud::new([cloud.points.clone(), scan(2).points].concat())).is_none());
        assert!(sight(&terrain(20_000, 30.0, 1)).is_none());
    }
}
