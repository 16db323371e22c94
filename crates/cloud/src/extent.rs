//! Where the bulk of a cloud lies, whatever its strays, and its points as the device takes them.

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector3;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tiepoint_core::{Error, Result, quantile};

use crate::Cloud;

/// The most points that one cloud may have in a computation.
pub const MAX_POINTS: usize = 1 << 30;
/// About this many points stand for a cloud.
const SAMPLES: usize = 4096;
/// This share of the points lies within the radius.
const BULK: f64 = 0.98;
/// A place that is sampled this many times as often as most is where missed returns were put.
const HEAP: usize = 8;
/// So is the origin, if it lies this many radii away, as in map coordinates.
const FAR: f64 = 1000.0;
/// Squares of coordinates must fit an `f32`.
const MIN_RADIUS: f64 = 1e-9;
const MAX_RADIUS: f64 = 1e15;

/// A point on the device. Mirrors `Point` in `index.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Point {
    /// From the centre of its cloud's [`Extent`].
    pub at: Vector3<f32>,
    /// Its number in the list that it came from.
    pub number: u32,
}

/// A ball around nearly all of a cloud.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extent {
    /// The median along each axis.
    pub centre: Vector3<f64>,
    /// Within this lie 98% of the points.
    pub radius: f64,
    /// Where missed returns lie.
    heaps: Vec<[f64; 3]>,
}

impl Extent {
    /// Fails if the cloud is inconsistent or too large, or has no finite point.
    pub fn of(cloud: &Cloud) -> Result<Self> {
        cloud.validate()?;
        let (count, mut sample) = (cloud.points.len(), sample(cloud));
        if count > MAX_POINTS {
            return Err(Error::InvalidInput(format!(
                "a cloud of {count} points is past the limit of {MAX_POINTS}; split it"
            )));
        }
        if sample.is_empty() {
            return Err(Error::InvalidInput("the cloud has no finite point".into()));
        }
        sample.sort_unstable_by_key(|point| point.map(f64::to_bits));
        let runs: Vec<&[[f64; 3]]> = sample.chunk_by(|a, b| a == b).collect();
        let usual = quantile(runs.iter().map(|run| run.len() as f64), 0.49).unwrap_or(0.0) as usize;
        // Scanners put missed returns at their own origin, where nothing can be measured.
        let is_heap =
            |run: &&[[f64; 3]]| run.len() >= HEAP * usual || run[0] == [0.0; 3] && run.len() > usual;
        let (heaps, places): (Vec<_>, Vec<_>) = runs.into_iter().partition(is_heap);
        let centre =
            Vector3::from_fn(|axis, _| quantile(places.iter().map(|run| run[0][axis]), 0.5).unwrap_or(0.0));
        let radius =
            quantile(places.iter().map(|run| (Vector3::from(run[0]) - centre).norm()), BULK).unwrap_or(0.0);
        if radius > MAX_RADIUS {
            return Err(Error::InvalidInput(format!(
                "the cloud is {radius:.0e} units across, which is no scan; check its columns and units"
            )));
        }
        let far_origin = (centre.norm() > FAR * radius && radius > 0.0).then_some([0.0; 3]);
        Ok(Self {
            centre,
            radius: radius.max(MIN_RADIUS),
            heaps: heaps.iter().map(|run| run[0]).chain(far_origin).collect(),
        })
    }

    /// The points of `cloud` within `reach` of the centre, without its missed returns.
    pub fn points(&self, cloud: &Cloud, reach: f64) -> Vec<Point> {
        let limit = reach.min(MAX_RADIUS).powi(2);
        let local = |(number, point): (usize, &[f64; 3])| {
            let at = Vector3::from(*point) - self.centre;
            let kept = at.norm_squared() <= limit && !self.heaps.contains(point);
            Point { at: at.cast(), number: if kept { number as u32 } else { u32::MAX } }
        };
        let mut points: Vec<Point> =
            cloud.points.par_iter().enumerate().with_min_len(1 << 14).map(local).collect();
        points.retain(|point| point.number != u32::MAX);
        points
    }

    /// Whether `point` is a measurement, and not a missed return.
    pub fn is_measured(&self, point: &[f64; 3]) -> bool {
        (Vector3::from(*point) - self.centre).norm_squared() <= MAX_RADIUS * MAX_RADIUS
            && !self.heaps.contains(point)
    }

    /// The same ball, with no place taken for missed returns.
    pub(crate) fn without_heaps(&self) -> Self {
        Self { heaps: Vec::new(), ..*self }
    }
}

/// Finite points from all over the list. Which they are does not depend on the rows that are not finite.
fn sample(cloud: &Cloud) -> Vec<[f64; 3]> {
    let count = cloud.finite_points().count();
    // One from each stretch of the list, at a place in it that falls in with no scan line.
    let stretch = count.div_ceil(SAMPLES).max(1);
    let place = |step: usize| {
        step * stretch + (step as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32) as usize % stretch
    };
    let places = (0..count.div_ceil(stretch)).map(place);
    if count == cloud.points.len() {
        return places.filter_map(|place| cloud.points.get(place).copied()).collect();
    }
    let (mut finite, mut next) = (cloud.finite_points(), 0);
    places.filter_map(|place| finite.nth(place - std::mem::replace(&mut next, place + 1)).copied()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic::terrain;

    #[test]
    fn strays_missed_returns_and_gaps_do_not_count() {
        let mut cloud = terrain(20_000, 10.0, 1);
        cloud.points.iter_mut().for_each(|point| point[1] += 5e6);
        let clean = Extent::of(&cloud).unwrap();
        cloud.points.insert(7, [f64::NAN, 0.0, 0.0]);
        assert_eq!(Extent::of(&cloud).unwrap().centre, clean.centre);

        cloud.points.extend(
            vec![[0.0; 3]; 30_000].into_iter().chain([[3.0, 5e6, 1.0]; 900]).chain([[1e3, 5e6, 0.0]]),
        );
        let extent = Extent::of(&cloud).unwrap();
        assert!(
            (extent.centre - clean.centre).norm() < 0.3 && (extent.radius / clean.radius - 1.0).abs() < 0.05
        );
        assert_eq!(extent.points(&cloud, f64::INFINITY).len(), 20_001);
        assert_eq!(extent.points(&cloud, 2.0 * extent.radius).len(), 20_000);
    }

    #[test]
    fn a_cloud_with_nothing_in_it_is_refused() {
        assert!(
            Extent::of(&Cloud::new(vec![[f64::NAN; 3]; 5])).is_err()
                && Extent::of(&Cloud::default()).is_err()
        );
        let same = Cloud::new(vec![[0.0; 3]; 50]);
        assert_eq!(Extent::of(&same).unwrap().points(&same, 1.0).len(), 50);
    }
}
