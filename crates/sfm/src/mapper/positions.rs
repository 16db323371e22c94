//! Global positioning: the centre of each photo, once the rotations are known.
//!
//! A pair gives the direction of its baseline, and directions alone cannot space the photos of a straight flight line.
//! But two pairs that share a photo measure the depths of the same keypoints, each in lengths of its own baseline, and so
//! give the ratio of those lengths. Averaging the ratios gives every baseline, and averaging the baselines every centre
//! (after Cui and Tan, 2015). A camera that only rotated has no baseline, and is left to [resection](super::resection).

use std::collections::BTreeMap;

use nalgebra::{UnitQuaternion, Vector3};
use rayon::prelude::*;
use tiepoint_core::quantile;
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::two_view::{Rays, RelativePose};

use super::averaging::{Measurement, average};
use super::group::{Bearings, Group};
use super::rotations::{OrientedPair, parallax};

/// A pair has a baseline if a quarter of its matches have this parallax in radians, and so many times the pose's own error.
const MIN_PARALLAX: f64 = 0.7_f64.to_radians();
const MIN_PARALLAX_DEVIATIONS: f64 = 3.0;
const PARALLAX_QUANTILE: f64 = 0.75;
const PARALLAX_SAMPLE: usize = 96;
/// More parallax than this makes a pair no better.
const AMPLE_PARALLAX: f64 = 8_f64.to_radians();
/// A depth is used if its match lies within this many standard deviations of its epipolar line, and has more parallax than that.
const INLIER_DEVIATIONS: f64 = 4.0;
/// A ratio of baselines needs this many shared keypoints.
const MIN_SHARED: usize = 5;
/// The least relative error of such a ratio, and of a baseline as a vector.
const RATIO_ERROR: f64 = 0.02;
const BASELINE_ERROR: f64 = 0.04;

/// A pair whose photos were taken from different places.
struct Baseline<'a> {
    oriented: &'a OrientedPair<'a>,
    /// In radians.
    parallax: f64,
}

impl Baseline<'_> {
    fn trust(&self) -> f64 {
        self.oriented.pair.trust() as f64 * self.parallax.min(AMPLE_PARALLAX)
    }

    /// How much the error of its rotation adds to the relative error of its depths.
    fn error(&self) -> f64 {
        self.oriented.pose.rotation_deviation / self.parallax
    }
}

/// The `camera_from_world` of each photo that can be placed. The median baseline is 1.
pub fn find(
    group: &Group,
    rotations: &[Option<UnitQuaternion<f64>>],
    pairs: &[OrientedPair],
) -> Vec<Option<Pose>> {
    let bearings = Bearings::new(group, &group.cameras.iter().map(|own| own.intrinsics).collect::<Vec<_>>());
    let mut baselines: Vec<_> = pairs.par_iter().filter_map(|own| baseline(own, &bearings)).collect();
    baselines.sort_by(|a, b| b.trust().total_cmp(&a.trust()));
    let mut at_image = vec![Vec::new(); group.images.len()];
    for (index, own) in baselines.iter().enumerate() {
        own.oriented.pair.images.iter().for_each(|&image| at_image[image].push(index));
    }
    let of_image = |(image, own): (usize, &Vec<usize>)| ratios(group, &bearings, image, own, &baselines);
    let ratios: Vec<_> = at_image.par_iter().enumerate().flat_map_iter(of_image).collect();
    let lengths = average(baselines.len(), &ratios);
    let Some(unit) = quantile(lengths.iter().flatten().map(|length| length.x), 0.5) else {
        return vec![None; group.images.len()];
    };
    let vector = |(own, logarithm): (&Baseline, &Option<Vector3<f64>>)| {
        let (OrientedPair { pair, pose }, length) = (own.oriented, ((*logarithm)?.x - unit).exp());
        let [a, b] = [rotations[pair.images[0]]?, rotations[pair.images[1]]?];
        let direction = a.inverse() * *pose.reversed().translation - b.inverse() * *pose.translation;
        Some(Measurement {
            nodes: pair.images,
            candidates: vec![direction.normalize() * length],
            tolerance: (BASELINE_ERROR + own.error()) * length,
            trust: own.trust(),
        })
    };
    let centres =
        average(group.images.len(), &baselines.iter().zip(&lengths).filter_map(vector).collect::<Vec<_>>());
    let pose = |(centre, rotation): (Option<Vector3<f64>>, &Option<UnitQuaternion<f64>>)| {
        Some(Pose::from_parts((-((*rotation)? * centre?)).into(), (*rotation)?))
    };
    centres.into_iter().zip(rotations).map(pose).collect()
}

fn baseline<'a>(oriented: &'a OrientedPair<'a>, bearings: &Bearings) -> Option<Baseline<'a>> {
    let OrientedPair { pair, pose } = oriented;
    let rays = pair.sample(PARALLAX_SAMPLE).map(|features| bearings.of(pair.images, features));
    let angles = rays.map(|[a, b]| (pose.rotation * a).angle(&b)).filter(|angle| angle.is_finite());
    let parallax = quantile(angles, PARALLAX_QUANTILE)?;
    (parallax > MIN_PARALLAX.max(MIN_PARALLAX_DEVIATIONS * pose.rotation_deviation))
        .then_some(Baseline { oriented, parallax })
}

/// The logarithm of a point's distance from camera A, in baselines; `None` for a wrong match, or one with too little parallax.
fn log_depth(pose: &RelativePose, rays @ [_, b]: &Rays) -> Option<f64> {
    let (limit, parallax) = (INLIER_DEVIATIONS * pose.noise, parallax(pose, rays));
    (parallax > limit && pose.distance(rays) < limit)
        .then(|| (b.cross(&pose.translation).norm() / parallax).ln())
}

/// The logarithms of the ratios among the baselines `own` of one `image`, which come in their order of trust.
///
/// Each keypoint keeps the first depth that it gets, in lengths of a reference baseline. A baseline that shares no
/// keypoints with those before it becomes a reference itself.
fn ratios(
    group: &Group,
    bearings: &Bearings,
    image: usize,
    own: &[usize],
    baselines: &[Baseline],
) -> Vec<Measurement<Vector3<f64>>> {
    let mut known: Vec<Option<(usize, f64)>> = vec![None; group.images[image].view.keypoints.len()];
    let mut measurements = Vec::new();
    for &index in own {
        let depths = depths(group, bearings, image, baselines[index].oriented);
        let mut shared = BTreeMap::<usize, Vec<f64>>::new();
        for &(place, depth) in &depths {
            known[place]
                .into_iter()
                .for_each(|(reference, other)| shared.entry(reference).or_default().push(other - depth));
        }
        let (mut most, mut reference, mut offset) = (0, index, 0.0);
        for (&other, ratios) in shared.iter().filter(|(_, ratios)| ratios.len() >= MIN_SHARED) {
            let [low, median, high] =
                [0.25, 0.5, 0.75].map(|share| quantile(ratios.iter().copied(), share).unwrap_or(0.0));
            measurements.push(Measurement {
                nodes: [other, index],
                candidates: vec![Vector3::x() * median],
                tolerance: RATIO_ERROR + (high - low) / 2.0 + baselines[index].error(),
                trust: ratios.len() as f64,
            });
            if ratios.len() > most {
                (most, reference, offset) = (ratios.len(), other, median);
            }
        }
        for (place, depth) in depths {
            known[place].get_or_insert((reference, depth + offset));
        }
    }
    measurements
}

/// The keypoints of `image` to which a pair gives a depth, with its logarithm.
fn depths(
    group: &Group,
    bearings: &Bearings,
    image: usize,
    OrientedPair { pair, pose }: &OrientedPair,
) -> Vec<(usize, f64)> {
    let side = usize::from(pair.images[1] == image);
    let pose = if side == 0 { *pose } else { pose.reversed() };
    let depth = |&features: &[u32; 2]| {
        let rays = bearings.of(pair.images, features);
        Some((group.images[image].place(features[side]), log_depth(&pose, &[rays[side], rays[1 - side]])?))
    };
    pair.verified.matches.iter().filter_map(depth).collect()
}
