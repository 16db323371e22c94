//! The relative pose of each pair, and from those the rotation of each photo.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::UnitQuaternion;
use rayon::prelude::*;
use tiepoint_geometry::two_view::{Rays, RelativePose};

use super::averaging::{Measurement, average};
use super::group::{Group, Pair};
use super::lenses::focal_length;

/// No keypoint is taken to be better than this many pixels.
pub const MIN_NOISE_PIXELS: f64 = 0.3;
/// A relative pose is fitted to this many matches.
pub const FITTED_MATCHES: usize = 96;
/// Each photo keeps so many of its strongest pairs. Others count only where they close a cycle longer than three.
const PAIRS_PER_PHOTO: usize = 12;
/// A match suits a pose within this many standard deviations. A rival pose must suit this share of the best one's matches.
const INLIER_DEVIATIONS: f64 = 3.0;
const RIVAL_INLIERS: f64 = 0.9;
/// A pose is unlikely if it puts so many points behind the cameras for each that it puts ahead.
const MAX_BEHIND_PER_AHEAD: f64 = 0.15;
/// What a lens that is not yet adjusted adds to the error of a relative rotation: so many radians, and this share of its angle.
const LENS_ERROR: f64 = 1_f64.to_radians();
const LENS_ERROR_SHARE: f64 = 0.03;
/// A pair is wrong if it misses the photos' rotations by this many tolerances.
const MAX_TOLERANCES: f64 = 4.0;

/// A pair with the one relative pose that suits the other pairs.
pub struct OrientedPair<'a> {
    pub pair: Pair<'a>,
    pub pose: RelativePose,
}

/// For each photo of the `group` the rotation of its `camera_from_world`, and the pairs that agree with those.
pub fn find<'a>(group: &Group<'a>) -> (Vec<Option<UnitQuaternion<f64>>>, Vec<OrientedPair<'a>>) {
    let posed =
        |pair: Pair<'a>| Some((pair, relative_poses(group, &pair))).filter(|(_, poses)| !poses.is_empty());
    let posed: Vec<_> = skeleton(group).into_par_iter().filter_map(posed).collect();
    let measurement = |(pair, poses): &(Pair, Vec<RelativePose>)| Measurement {
        nodes: pair.images,
        candidates: poses.iter().map(|pose| pose.rotation).collect(),
        tolerance: tolerance(&poses[0]),
        trust: pair.trust() as f64,
    };
    let mut measurements: Vec<_> = posed.iter().map(measurement).collect();
    rank_by_triangles(group.images.len(), &mut measurements);
    let rotations = average(group.images.len(), &measurements);
    let agreeing = |(pair, poses): (Pair<'a>, Vec<RelativePose>)| {
        let rotation = rotations[pair.images[1]]? / rotations[pair.images[0]]?;
        let error = |pose: &RelativePose| pose.rotation.angle_to(&rotation);
        let pose = poses.into_iter().min_by(|a, b| error(a).total_cmp(&error(b)))?;
        (error(&pose) < MAX_TOLERANCES * tolerance(&pose)).then_some(OrientedPair { pair, pose })
    };
    let pairs = posed.into_iter().filter_map(agreeing).collect();
    (rotations, pairs)
}

fn tolerance(pose: &RelativePose) -> f64 {
    LENS_ERROR + LENS_ERROR_SHARE * pose.rotation.angle() + pose.rotation_deviation
}

/// Enough pairs to hold the group, so that the time grows with the photos and not with their pairs.
fn skeleton<'a>(group: &Group<'a>) -> Vec<Pair<'a>> {
    let mut partners = vec![BTreeSet::new(); group.images.len()];
    let is_needed = |pair: &Pair| {
        let [a, b] = pair.images;
        let needed = partners[a].len().min(partners[b].len()) < PAIRS_PER_PHOTO
            || partners[a].is_disjoint(&partners[b]);
        needed && partners[a].insert(b) && partners[b].insert(a)
    };
    group.pairs.iter().copied().filter(is_needed).collect()
}

/// The distinct poses that the matches of a `pair` allow, the best first.
pub fn relative_poses(group: &Group, pair: &Pair) -> Vec<RelativePose> {
    let cameras = group.cameras_of(pair);
    let rays = group.sample_rays(pair, cameras, FITTED_MATCHES);
    let min_noise = MIN_NOISE_PIXELS / focal_length(cameras[0]).min(focal_length(cameras[1]));
    // A fit may end half a turn about its baseline, where the baseline's uncertainty passes for the rotation's. So each
    // candidate is fitted once more, from its own rotation.
    let refitted = |pose: RelativePose| RelativePose::fit(&rays, pose.rotation, min_noise);
    let mut poses: Vec<_> =
        RelativePose::candidates(&rays, min_noise).into_iter().filter_map(refitted).collect();
    let Some(noise) = poses.first().map(|best| best.noise) else { return poses };
    let inliers =
        |pose: RelativePose| rays.iter().filter(move |rays| pose.distance(rays) < INLIER_DEVIATIONS * noise);
    let most = poses.iter().map(|pose| inliers(*pose).count()).max().unwrap_or(0);
    poses.retain(|pose| inliers(*pose).count() as f64 >= RIVAL_INLIERS * most as f64);
    // Through a long lens, a plane's false pose has next to no parallax, but what it has is negative for half of the points.
    let is_ahead = |pose: &RelativePose| {
        let count = |sign: f64| {
            inliers(*pose).filter(|rays| sign * parallax(pose, rays) > INLIER_DEVIATIONS * noise).count()
                as f64
        };
        count(-1.0) < MAX_BEHIND_PER_AHEAD * count(1.0)
    };
    if poses.iter().any(is_ahead) {
        poses.retain(is_ahead);
    }
    let mut distinct = Vec::<RelativePose>::new();
    for pose in poses {
        if distinct.iter().all(|known| known.rotation.angle_to(&pose.rotation) > tolerance(known)) {
            distinct.push(pose);
        }
    }
    distinct
}

/// The sine of the angle between two rays, along their epipolar plane. It is negative if they meet behind camera A.
#[inline]
pub fn parallax(pose: &RelativePose, [a, b]: &Rays) -> f64 {
    (pose.rotation * a).cross(b).dot(&b.cross(&pose.translation).normalize())
}

/// Puts first, of the two rotations that a plane allows, the one that better closes its triangles.
fn rank_by_triangles(images: usize, measurements: &mut [Measurement<UnitQuaternion<f64>>]) {
    let mut partners = vec![BTreeMap::new(); images];
    for Measurement { nodes: [a, b], candidates, .. } in &*measurements {
        partners[*a].insert(*b, candidates.clone());
        partners[*b].insert(*a, candidates.iter().map(UnitQuaternion::inverse).collect());
    }
    measurements.par_iter_mut().filter(|own| own.candidates.len() > 1).for_each(|own| {
        let [a, b] = own.nodes;
        let triangles =
            partners[a].iter().filter_map(|(third, first)| Some((first, partners[*third].get(&b)?)));
        let limit = MAX_TOLERANCES * own.tolerance;
        own.candidates.sort_by_cached_key(|candidate| {
            let error = |(first, second): (&Vec<UnitQuaternion<f64>>, &Vec<UnitQuaternion<f64>>)| {
                let paths = first.iter().flat_map(|first| second.iter().map(move |second| second * first));
                paths.map(|path| path.angle_to(candidate)).fold(limit, f64::min)
            };
            triangles.clone().map(error).sum::<f64>().abs().to_bits()
        });
    });
}
