//! The cameras and the shape together, by robust Gauss-Newton steps under the [prior](surface).
//!
//! Landmarks give the start. Those of a turned head are good to a few millimetres only, which is no better than the
//! prior, so depth comes from [matching](matches) the skin between the photos, from coarse to fine.

pub mod camera;
pub mod fairing;
mod matches;
pub mod sight;
pub mod surface;

use nalgebra::{DMatrix, DVector, Matrix2, Matrix2x3, Rotation3, SMatrix, Vector2, Vector3};
use tiepoint_image::pyramid::Pyramid;

use self::camera::{Camera, PARAMETERS};
use self::matches::Match;
use self::surface::Surface;
use crate::frame::{Frame, Point};
use crate::layout::{LAYOUT, OUTLINE, POINTS};
use crate::{Facing, Landmarks};

/// The spacing of the samples in each round of matching, in millimetres.
const ROUNDS: [f64; 6] = [2.0, 1.5, 1.1, 0.8, 0.8, 0.6];
/// A point of the outline may slide this far along it, in millimetres.
const SLIDE: f64 = 8.0;
/// The landmarks of a turned head are this many times as far off as frontal ones.
const TURNED_DEVIATION: f64 = 2.0;
/// The mean and the deviation of a camera's nearness, where its focal length is not known.
const NEARNESS: [f64; 2] = [1.0 / 900.0, 1.0 / 1000.0];
/// The relative deviation of a known focal length. Focusing and cropping change it.
const FOCAL_DEVIATION: f64 = 0.1;

/// A photo, with what is known of it.
#[derive(Clone, Copy)]
pub struct Shot<'a> {
    pub photo: &'a Pyramid<1>,
    pub landmarks: &'a Landmarks,
    /// In pixels.
    pub focal_length: Option<f64>,
}

/// A shape, and a camera for each shot.
#[derive(Clone)]
pub struct Fit {
    pub cameras: Vec<Camera>,
    pub coefficients: DVector<f64>,
}

/// Two residuals in standard deviations, and how they fall with a vertex and with each camera.
struct Observation {
    vertex: usize,
    miss: Vector2<f64>,
    by_point: Matrix2x3<f64>,
    by_cameras: [SMatrix<f64, 2, PARAMETERS>; 2],
}

impl Fit {
    /// From the landmarks of one or two `shots`.
    pub fn to_landmarks(surface: &Surface, shots: &[Shot]) -> Self {
        let mut fit = Self {
            cameras: shots.iter().map(first_camera).collect(),
            coefficients: DVector::zeros(surface.basis.nrows()),
        };
        (0..12).for_each(|step| fit.step(surface, shots, &[], if step < 4 { 0 } else { surface.modes() }));
        fit
    }

    /// Refines a fit to two `shots` by photo-consistency. Also returns the median correlation of the last matches.
    pub fn refined(mut self, surface: &Surface, shots: &[Shot]) -> (Self, f64) {
        let mut correlations = Vec::new();
        for step in ROUNDS {
            // A photo has nothing to say below its pixels.
            let step = self.cameras.iter().fold(step, |step, camera| step.max(1.0 / camera.scale));
            let matches = matches::find(
                shots,
                &self.cameras,
                &surface.vertices(&self.coefficients),
                &surface.triangles,
                step,
            );
            (0..2).for_each(|_| self.step(surface, shots, &matches, surface.basis.nrows()));
            correlations = matches.iter().map(|found| found.correlation).collect();
        }
        correlations.sort_by(f64::total_cmp);
        (self, correlations.get(correlations.len() / 2).copied().unwrap_or(0.0))
    }

    /// One step for the cameras and the first `free` coefficients.
    fn step(&mut self, surface: &Surface, shots: &[Shot], matches: &[Match], free: usize) {
        let vertices = surface.vertices(&self.coefficients);
        let mut observations: Vec<Observation> =
            matches.iter().filter_map(|found| self.of_match(found, &vertices)).collect();
        for (index, shot) in shots.iter().enumerate() {
            let seen = (0..POINTS).filter(|&point| shot.landmarks.visible[point]);
            observations
                .extend(seen.map(|point| self.of_landmark(index, shot.landmarks, point, &vertices[point])));
        }
        let unknowns = free + shots.len() * PARAMETERS;
        let mut columns = DMatrix::zeros(unknowns, 2 * observations.len());
        let mut misses = DVector::zeros(2 * observations.len());
        for (index, seen) in observations.iter().enumerate() {
            // Cauchy's weight, at two standard deviations.
            let weight = 1.0 / (1.0 + seen.miss.norm_squared() / 4.0).sqrt();
            for axis in 0..2 {
                let mut column = columns.column_mut(2 * index + axis);
                column.rows_mut(0, free).gemv(
                    weight,
                    &surface.basis.view((0, 3 * seen.vertex), (free, 3)),
                    &seen.by_point.row(axis).transpose(),
                    0.0,
                );
                for (shot, by_camera) in seen.by_cameras[..shots.len()].iter().enumerate() {
                    column
                        .rows_mut(free + shot * PARAMETERS, PARAMETERS)
                        .tr_copy_from(&(by_camera.row(axis) * weight));
                }
                misses[2 * index + axis] = weight * seen.miss[axis];
            }
        }
        let (mut normal, mut gradient) = (&columns * columns.transpose(), &columns * misses);
        let mut hold = |unknown: usize, value: f64, [mean, deviation]: [f64; 2]| {
            normal[(unknown, unknown)] += deviation.powi(-2);
            gradient[unknown] += (mean - value) / deviation.powi(2);
        };
        (0..free).for_each(|index| hold(index, self.coefficients[index], [0.0, 1.0]));
        for (index, (camera, shot)) in self.cameras.iter().zip(shots).enumerate() {
            let known = shot
                .focal_length
                .map(|length| [1.0, FOCAL_DEVIATION].map(|share| share * camera.scale / length));
            hold(free + (index + 1) * PARAMETERS - 1, camera.nearness, known.unwrap_or(NEARNESS));
        }
        let Some(change) = normal.cholesky().map(|factor| factor.solve(&gradient)) else { return };
        self.coefficients.rows_mut(0, free).axpy(1.0, &change.rows(0, free), 1.0);
        self.cameras
            .iter_mut()
            .zip(change.as_slice()[free..].chunks(PARAMETERS))
            .for_each(|(camera, by)| camera.step(by));
    }

    fn of_landmark(
        &self,
        shot: usize,
        landmarks: &Landmarks,
        point: usize,
        vertex: &Vector3<f64>,
    ) -> Observation {
        let (camera, found) = (&self.cameras[shot], |point: usize| Vector2::from(landmarks.points[point]));
        let deviation =
            LAYOUT.deviation(point) * if landmarks.facing == Facing::Front { 1.0 } else { TURNED_DEVIATION };
        let mut whitening = Matrix2::identity() / deviation;
        if point < OUTLINE {
            let along = (found((point + 1) % OUTLINE) - found((point + OUTLINE - 1) % OUTLINE)).normalize();
            whitening = Matrix2::from_rows(&[
                along.transpose() / SLIDE,
                Vector2::new(-along.y, along.x).transpose() / deviation,
            ]);
        }
        let (whitening, seen) = (whitening / camera.scale, camera.project(vertex));
        let mut by_cameras = [SMatrix::zeros(); 2];
        by_cameras[shot] = whitening * seen.by_camera;
        Observation {
            vertex: point,
            miss: whitening * (found(point) - seen.pixel),
            by_point: whitening * seen.by_point,
            by_cameras,
        }
    }

    /// The rays of both pixels should meet the tangent plane in one point, wherever on it the vertex is.
    fn of_match(&self, found: &Match, vertices: &[Vector3<f64>]) -> Option<Observation> {
        let (vertex, by_cameras) = (found.vertex, [SMatrix::zeros(); 2]);
        let mut both =
            Observation { vertex, miss: Vector2::zeros(), by_point: Matrix2x3::zeros(), by_cameras };
        for (shot, sign) in [1.0, -1.0].into_iter().enumerate() {
            let seen = self.cameras[shot].project(&vertices[vertex]);
            let whitening = sign * found.whitening * (seen.by_point * found.plane).try_inverse()?;
            both.miss += whitening * (found.pixels[shot] - seen.pixel);
            both.by_point += whitening * seen.by_point;
            both.by_cameras[shot] = whitening * seen.by_camera;
        }
        Some(both)
    }
}

/// Lays the mean face on the landmarks, turned as the shape model's view is.
fn first_camera(shot: &Shot) -> Camera {
    let (turn, mean) = LAYOUT.seen(shot.landmarks.facing.turn());
    let found: Vec<Point> =
        shot.landmarks.points.iter().map(|&[x, y]| Point::new(x as f32, y as f32)).collect();
    let (frame, centre) =
        (Frame::fit(&mean, &found), Vector2::from(shot.photo.size().map(|side| (side as f64 - 1.0) / 2.0)));
    let roll = Rotation3::from_axis_angle(&Vector3::z_axis(), -f64::from(frame.turn.im.atan2(frame.turn.re)));
    let shift = Vector2::new(frame.origin.re, frame.origin.im).cast() - centre;
    Camera { rotation: roll * turn, centre, shift, scale: frame.scale().into(), nearness: NEARNESS[0] }
}
