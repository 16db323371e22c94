//! Robust triangulation of tracks, and dropping the observations that a model does not explain.

use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_geometry::CameraModel;
use tiepoint_geometry::triangulation::{Ray, triangulate};
use tiepoint_scene::{Observation, SparseModel, Tracks};

use super::lenses::focal_length;
use super::resection::Sighting;

/// The rays of a point must span this many radians, or its depth is little more than noise.
const MIN_ANGLE: f64 = 1_f64.to_radians();
/// Rays that lie farther than this from a camera's axis are not used. Its model ends at 90°, and an adjustment stalls
/// rather than push a point past that.
const MAX_OFF_AXIS: f64 = 85_f64.to_radians();
/// In a track with wrong observations, at most so many pairs of rays propose a point.
const MAX_PROPOSALS: usize = 24;
/// The rest of such a track makes another point if this many observations agree on it.
const MIN_REST: usize = 3;
/// The tracks of one parallel task.
const CHUNK: usize = 512;

/// How far an observation may lie from its point.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// In pixels, for an observation whose own deviation is 1.
    pub pixels: f64,
}

impl Gate {
    /// Whether the `model` puts a `point` near enough to its `observation`.
    #[inline]
    pub fn admits(self, model: &SparseModel, point: &Vector3<f64>, observation: &Observation) -> bool {
        model.reprojection_error(point, observation) < self.pixels * f64::from(observation.deviation)
    }
}

/// Replaces the points of a `model` with those of the `chosen` among `tracks`, as the `registered` images see them.
pub fn triangulate_tracks(
    model: &mut SparseModel,
    registered: &[bool],
    tracks: &Tracks,
    chosen: &[usize],
    gate: Gate,
) {
    let (centres, cameras) = (centres(model), &*model);
    let of_chunk = |chosen: &[usize]| {
        let (mut found, mut rays) = (Found::default(), Vec::new());
        for &index in chosen {
            rays.clear();
            rays.extend(rays_of(cameras, registered, &centres, &tracks[index]));
            let mut least = 2;
            while let Some(point) = consensus(cameras, &rays, gate, least) {
                let inliers = rays.extract_if(.., |(own, _)| gate.admits(cameras, &point, own));
                found.add(point, inliers.map(|(own, _)| own), &centres);
                least = MIN_REST;
            }
        }
        found
    };
    let found = chosen.par_chunks(CHUNK).map(of_chunk).collect();
    replace_points(model, found);
}

/// For each image that is not `registered`, its observations among `tracks` of points that the registered ones fix.
pub fn sightings(
    model: &SparseModel,
    registered: &[bool],
    tracks: &Tracks,
    gate: Gate,
) -> Vec<Vec<Sighting>> {
    let (centres, is_new) = (centres(model), |own: &&Observation| !registered[own.image as usize]);
    let fixed = |index: usize| {
        tracks[index].iter().find(is_new)?;
        let rays: Vec<_> = rays_of(model, registered, &centres, &tracks[index]).collect();
        let point = consensus(model, &rays, gate, 2)?;
        let seen: Vec<_> =
            rays.iter().map(|(own, _)| *own).filter(|own| gate.admits(model, &point, own)).collect();
        has_parallax(&point, &seen, &centres).then_some((index, point))
    };
    let mut sightings = vec![Vec::new(); registered.len()];
    for (index, point) in (0..tracks.len()).into_par_iter().filter_map(fixed).collect::<Vec<_>>() {
        tracks[index].iter().filter(is_new).for_each(|own| sightings[own.image as usize].push((point, *own)));
    }
    sightings
}

/// Drops the observations that the `gate` does not admit or whose image is not `registered`, and the points that are then too weak.
pub fn filter(model: &mut SparseModel, registered: &[bool], gate: Gate) {
    let (centres, all) = (centres(model), &*model);
    let of_chunk = |(chunk, points): (usize, &[Vector3<f64>])| {
        let mut found = Found::default();
        for (point, index) in points.iter().zip(chunk * CHUNK..) {
            let is_kept = |own: &Observation| registered[own.image as usize] && gate.admits(all, point, own);
            found.add(*point, all.tracks[index].iter().copied().filter(is_kept), &centres);
        }
        found
    };
    let found = all.points.par_chunks(CHUNK).enumerate().map(of_chunk).collect();
    replace_points(model, found);
}

/// Drops the observations of a `model` that lie behind their cameras, and the points that are then too weak.
pub fn drop_weak_points(model: &mut SparseModel) {
    filter(model, &vec![true; model.images.len()], Gate { pixels: f64::INFINITY });
}

fn centres(model: &SparseModel) -> Vec<Vector3<f64>> {
    model.images.iter().map(|image| image.centre()).collect()
}

/// The observations of a `track` in `registered` images, each with its ray.
fn rays_of(
    model: &SparseModel,
    registered: &[bool],
    centres: &[Vector3<f64>],
    track: &[Observation],
) -> impl Iterator<Item = (Observation, Ray)> {
    track.iter().filter(|own| registered[own.image as usize]).filter_map(|own| {
        let image = own.image as usize;
        let direction =
            model.ray_direction(image, &own.position()).filter(|own| is_in_view(model, image, own))?;
        let weight = (focal_length(model.camera_of(image)) / f64::from(own.deviation)).powi(2);
        Some((*own, Ray { origin: centres[image], direction, weight }))
    })
}

/// Whether a `direction` in the world is well within what the camera model of an `image` can show.
fn is_in_view(model: &SparseModel, image: usize, direction: &Vector3<f64>) -> bool {
    (model.images[image].camera_from_world.rotation * direction).z > MAX_OFF_AXIS.cos()
        || model.camera_of(image).model() == CameraModel::Equirectangular
}

fn has_parallax(point: &Vector3<f64>, track: &[Observation], centres: &[Vector3<f64>]) -> bool {
    let direction = |own: &Observation| (centres[own.image as usize] - point).normalize();
    track.iter().enumerate().rev().any(|(index, own)| {
        let last = direction(own);
        track[..index].iter().any(|other| last.dot(&direction(other)) < MIN_ANGLE.cos())
    })
}

/// The point that most `rays` agree on, if at least `least` do.
fn consensus(
    model: &SparseModel,
    rays: &[(Observation, Ray)],
    gate: Gate,
    least: usize,
) -> Option<Vector3<f64>> {
    if rays.len() < least {
        return None;
    }
    let inliers = |point: Vector3<f64>| rays.iter().filter(move |(own, _)| gate.admits(model, &point, own));
    let scored = |point: Vector3<f64>| (inliers(point).count(), point);
    let mut best = scored(triangulate(rays.iter().map(|(_, ray)| *ray))?);
    if best.0 < rays.len() && rays.len() > 2 {
        let pairs = (1..=rays.len() / 2)
            .rev()
            .flat_map(|stride| (0..rays.len()).map(move |first| [first, first + stride]));
        for pair in pairs.take(MAX_PROPOSALS) {
            let proposal = triangulate(pair.iter().map(|index| rays[index % rays.len()].1)).map(scored);
            best = proposal.filter(|proposal| proposal.0 > best.0).unwrap_or(best);
            if best.0 + 1 >= rays.len() {
                break;
            }
        }
        let agreeing: Vec<Ray> = inliers(best.1).map(|(_, ray)| *ray).collect();
        best = triangulate(agreeing.iter().copied())
            .map(scored)
            .filter(|refitted| refitted.0 >= best.0)
            .unwrap_or(best);
    }
    (best.0 >= least).then_some(best.1)
}

/// The points of one task.
#[derive(Default)]
struct Found {
    points: Vec<Vector3<f64>>,
    tracks: Tracks,
    track: Vec<Observation>,
}

impl Found {
    /// Adds a `point` if the images of its `track`, which have those `centres`, see it from different sides.
    fn add(
        &mut self,
        point: Vector3<f64>,
        track: impl Iterator<Item = Observation>,
        centres: &[Vector3<f64>],
    ) {
        self.track.clear();
        self.track.extend(track);
        if has_parallax(&point, &self.track, centres) {
            self.points.push(point);
            self.tracks.push(self.track.iter().copied());
        }
    }
}

fn replace_points(model: &mut SparseModel, found: Vec<Found>) {
    (model.points, model.tracks) = Default::default();
    for Found { points, tracks, .. } in found {
        model.points.extend(points);
        tracks.iter().for_each(|track| model.tracks.push(track.iter().copied()));
    }
}
