//! Generated blocks: true cameras, poses and points, with noisy observations. The world's z is up.

use std::f64::consts::TAU;

use nalgebra::{UnitQuaternion, Vector2, Vector3};
use rand::Rng;
use tiepoint_core::seeded_rng;
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_scene::{Observation, PosedImage, SparseModel};

/// The hills' wavelength, in flying heights.
const HILL_WAVELENGTH: f64 = 2.0;
/// An [`Orbit`]'s cameras are this far from the object's centre, which is about 1 in radius.
const ORBIT_RADIUS: f64 = 4.0;
/// The object's surface is seen where the cosine from its normal to the camera is above this.
const MIN_VIEWING_COSINE: f64 = 0.5;

/// The camera, and how points are found in its photos.
#[derive(Clone, Copy, Debug)]
pub struct Imaging {
    /// All photos share it.
    pub camera: Intrinsics,
    /// So many points are drawn for each photo. Those that fewer than two photos show are dropped.
    pub points_per_photo: usize,
    /// The chance that a point in view is observed.
    pub detection_rate: f64,
    /// The standard deviation in pixels of an observation, along x or y.
    pub noise: f64,
    /// Of all random choices.
    pub seed: u64,
}

impl Default for Imaging {
    fn default() -> Self {
        let camera = Intrinsics::new(CameraModel::SimpleRadial, [1600, 1200], &[1400.0, 800.0, 600.0, -0.05]);
        Self { camera, points_per_photo: 200, detection_rate: 0.7, noise: 0.5, seed: 0 }
    }
}

/// Vertical photos in strips, which run along y, there and back. The first is above the origin.
#[derive(Clone, Copy, Debug)]
pub struct AerialBlock {
    /// How many lie side by side.
    pub strips: usize,
    /// The photos are numbered as they are taken.
    pub photos_per_strip: usize,
    /// Above the mean ground, which is at z = 0.
    pub height: f64,
    /// The height of the hills above that; zero for flat ground.
    pub relief: f64,
    /// The share of a photo that the next one shows.
    pub forward_overlap: f64,
    /// The share of a strip that the next one shows.
    pub side_overlap: f64,
    /// The standard deviation of each angle in radians, and of each coordinate in flying heights.
    pub turbulence: f64,
    /// The camera and the observations.
    pub imaging: Imaging,
}

impl Default for AerialBlock {
    fn default() -> Self {
        Self {
            strips: 3,
            photos_per_strip: 6,
            height: 100.0,
            relief: 10.0,
            forward_overlap: 0.75,
            side_overlap: 0.6,
            turbulence: 0.02,
            imaging: Imaging::default(),
        }
    }
}

impl AerialBlock {
    /// The z of the ground at (x, y).
    pub fn ground(&self, place: Vector2<f64>) -> f64 {
        let phase = place * TAU / (HILL_WAVELENGTH * self.height);
        self.relief * phase.x.sin() * phase.y.cos()
    }

    /// The true model.
    pub fn generate(&self) -> SparseModel {
        let (camera, rng) = (self.imaging.camera, &mut seeded_rng(self.imaging.seed));
        let footprint = Vector2::from(camera.size()).cast::<f64>() * self.height / camera.calibration().m11;
        let spacing =
            footprint.component_mul(&Vector2::new(1.0 - self.side_overlap, 1.0 - self.forward_overlap));
        let (counts, length) = ([self.strips, self.photos_per_strip], self.photos_per_strip);
        // From a photo's place in time to its place along y, or back.
        let along = |strip: usize, place: usize| if strip % 2 == 1 { length - 1 - place } else { place };
        let poses = (0..self.strips * length).map(|photo| {
            let strip = photo / length;
            let station = Vector2::new(strip, along(strip, photo % length)).cast().component_mul(&spacing);
            let centre = station.push(self.height) + gaussian_vector(rng) * self.turbulence * self.height;
            let heading = if strip % 2 == 1 { -Vector3::y() } else { Vector3::y() };
            Pose::rotation(gaussian_vector(rng) * self.turbulence) * looking(centre, -Vector3::z(), heading)
        });
        let mut recorder = Recorder::new(self.imaging, poses);
        let extent = Vector2::from(counts).cast().add_scalar(-1.0).component_mul(&spacing) + footprint;
        for _ in 0..self.strips * length * self.imaging.points_per_photo {
            let place = extent.map(|side| side * rng.random::<f64>()) - footprint / 2.0;
            let [strips, places] = [0, 1].map(|axis| {
                let [first, last] =
                    [-0.6, 0.6].map(|side| (place[axis] + side * footprint[axis]) / spacing[axis]);
                first.ceil() as usize..counts[axis].min((last + 1.0) as usize)
            });
            let near = strips
                .flat_map(|strip| places.clone().map(move |place| strip * length + along(strip, place)));
            recorder.observe(place.push(self.ground(place)), near, rng);
        }
        recorder.model
    }
}

/// Photos from all around a rough ball at the origin, and from varying heights.
#[derive(Clone, Copy, Debug)]
pub struct Orbit {
    /// They are evenly spaced. Each point is in view of about a fifth of them.
    pub photos: usize,
    /// The camera and the observations.
    pub imaging: Imaging,
}

impl Orbit {
    /// The true model.
    pub fn generate(&self) -> SparseModel {
        let rng = &mut seeded_rng(self.imaging.seed);
        let around = |angle: f64, up: f64| Vector3::new(angle.cos(), angle.sin(), up).normalize();
        let centre = |photo| {
            around(TAU * photo as f64 / self.photos as f64, rng.random_range(-0.3..0.3)) * ORBIT_RADIUS
        };
        let centres: Vec<_> = (0..self.photos).map(centre).collect();
        let poses =
            centres.iter().map(|&centre| looking(centre, gaussian_vector(rng) * 0.2 - centre, Vector3::z()));
        let mut recorder = Recorder::new(self.imaging, poses);
        for _ in 0..self.photos * self.imaging.points_per_photo {
            let normal = around(rng.random_range(0.0..TAU), rng.random_range(-0.8..0.8));
            let point = normal * rng.random_range(0.7..1.3);
            let faces =
                |photo: &usize| (centres[*photo] - point).normalize().dot(&normal) > MIN_VIEWING_COSINE;
            recorder.observe(point, (0..self.photos).filter(faces), rng);
        }
        recorder.model
    }
}

/// Adds Gaussian errors, with a deviation of `angle` in radians to each rotation, and of `distance` to each
/// coordinate of the projection centres and points.
pub fn perturb(model: &mut SparseModel, angle: f64, distance: f64, seed: u64) {
    let rng = &mut seeded_rng(seed);
    for PosedImage { camera_from_world: pose, .. } in &mut model.images {
        *pose = Pose::new(gaussian_vector(rng) * distance, gaussian_vector(rng) * angle) * *pose;
    }
    model.points.iter_mut().for_each(|point| *point += gaussian_vector(rng) * distance);
}

/// A draw from the standard normal distribution (Box and Muller, 1958).
pub fn gaussian(rng: &mut impl Rng) -> f64 {
    (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() * (TAU * rng.random::<f64>()).cos()
}

/// Three such draws.
pub fn gaussian_vector(rng: &mut impl Rng) -> Vector3<f64> {
    Vector3::from_fn(|_, _| gaussian(rng))
}

/// The `camera_from_world` of a camera at `centre`, whose photo has `up` at its top.
fn looking(centre: Vector3<f64>, direction: Vector3<f64>, up: Vector3<f64>) -> Pose {
    Pose::from_parts(centre.into(), UnitQuaternion::face_towards(&direction, &-up)).inverse()
}

/// A model that gains one point at a time.
struct Recorder {
    imaging: Imaging,
    model: SparseModel,
    /// How many each image has so far.
    features: Vec<u32>,
}

impl Recorder {
    fn new(imaging: Imaging, poses: impl Iterator<Item = Pose>) -> Self {
        let image = |(index, camera_from_world)| PosedImage {
            name: format!("{index:05}.jpg"),
            camera: 0,
            camera_from_world,
        };
        let images: Vec<_> = poses.enumerate().map(image).collect();
        let features = vec![0; images.len()];
        Self {
            imaging,
            model: SparseModel { cameras: vec![imaging.camera], images, ..SparseModel::default() },
            features,
        }
    }

    /// Adds the `point` if at least two of the `images` detect it.
    fn observe(&mut self, point: Vector3<f64>, images: impl Iterator<Item = usize>, rng: &mut impl Rng) {
        let Imaging { camera, detection_rate, noise, .. } = self.imaging;
        let detect = |image: usize| {
            let pixel = self
                .model
                .project(image, &point)
                .filter(|pixel| camera.contains(pixel) && rng.random_bool(detection_rate))?;
            let pixel = pixel.map(|coordinate| (coordinate + noise * gaussian(rng)) as f32).into();
            Some(Observation { image: image as u32, feature: self.features[image], pixel, deviation: 1.0 })
        };
        let mut track: Vec<_> = images.filter_map(detect).collect();
        if track.len() >= 2 {
            track.sort_by_key(|observation| observation.image);
            track.iter().for_each(|observation| self.features[observation.image as usize] += 1);
            self.model.points.push(point);
            self.model.tracks.push(track);
        }
    }
}
