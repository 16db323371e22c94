//! A calibrated camera, as users know it.

use std::f64::consts::TAU;

use nalgebra::{Matrix3, Matrix3x4, Vector2, Vector3};
use tiepoint_core::{Error, Result};

use super::{Distortion, Lens};

/// A mask's sides may differ by this many of its pixels from the proportions that the camera was calibrated at.
const SIZE_TOLERANCE: f64 = 1.5;
/// No number of a sound camera is as large.
const MAX_MAGNITUDE: f64 = 1e15;
/// The tangent of the widest angle from the axis that a lens is taken to see: 89.4°.
const MAX_REACH: f64 = 100.0;
/// A lens is tried on rings of so many rays, whose radii grow by this share, until one lies so far past the frame's corner.
const RING_RAYS: usize = 16;
const RING_GROWTH: f64 = 0.01;
const CORNER_MARGIN: f64 = 1.02;
/// With this factor, the Frobenius norm of a Jacobian also bounds the stretch between the rays that are tried.
const STRETCH_MARGIN: f64 = 1.05;
/// A frame is taken to be at least this wide, in focal lengths, so that the rings grow.
const MIN_CORNER: f64 = 1e-3;

/// Where a camera stands and how it maps rays to pixels.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Camera {
    /// For messages: the name of its photo.
    pub name: String,
    /// K, from a ray (x, y, 1) to its pixel.
    pub intrinsics: [[f64; 3]; 3],
    /// \[R | t\]. The camera looks along its z.
    pub camera_from_world: [[f64; 4]; 3],
    /// Applied to rays before K.
    pub distortion: Distortion,
    /// The width and height that K is for, if known. A mask may then be a scaled copy of the photo.
    pub size: Option<[usize; 2]>,
}

impl Camera {
    /// A pinhole camera.
    pub fn new(name: impl Into<String>, intrinsics: [[f64; 3]; 3], camera_from_world: [[f64; 4]; 3]) -> Self {
        Self {
            name: name.into(),
            intrinsics,
            camera_from_world,
            distortion: Distortion::default(),
            size: None,
        }
    }
}

/// A checked [`Camera`], scaled to a mask, and ready to project many points onto it.
#[derive(Clone, Debug)]
pub struct Projection {
    /// \[R | t\].
    pub camera_from_world: Matrix3x4<f64>,
    /// The camera's centre in the world.
    pub position: Vector3<f64>,
    /// What comes before K.
    pub lens: Lens,
    /// How far that lens is trusted; `None` for a pinhole.
    pub field_of_view: Option<FieldOfView>,
    /// K, with the mask's corner at (0, 0). So pixel (x, y) covers x to x + 1 and y to y + 1.
    pub calibration: Matrix3<f64>,
    /// The mask's width and height.
    pub size: [usize; 2],
    inverse_calibration: Matrix3<f64>,
}

impl Projection {
    /// For a mask of `size`.
    pub fn new(camera: &Camera, size: [usize; 2]) -> Result<Self> {
        let refuse = |problem: &str| Error::InvalidInput(format!("the camera of {} {problem}", camera.name));
        let lens = Lens::from_distortion(&camera.distortion);
        let numbers =
            [camera.intrinsics.as_flattened(), camera.camera_from_world.as_flattened(), &lens.terms];
        if !numbers.into_iter().flatten().all(|number| number.abs() < MAX_MAGNITUDE) {
            return Err(refuse("holds a number that is NaN or far too large"));
        }
        let [width, height] = size.map(|side| side as f64);
        let [across, down] = camera.size.unwrap_or(size).map(|side| side as f64);
        if (width * down - height * across).abs() > SIZE_TOLERANCE * across.max(down) || across * down == 0.0
        {
            return Err(refuse(&format!(
                "is for {across} x {down} pixels, but its mask has {width} x {height}; a mask may be scaled, but not cropped or turned"
            )));
        }
        let (x, y, given) = (width / across, height / down, Matrix3::from(camera.intrinsics).transpose());
        let calibration = Matrix3::new(x, 0.0, x / 2.0, 0.0, y, y / 2.0, 0.0, 0.0, 1.0) * given / given.m33;
        let is_triangular = [given.m21, given.m31, given.m32] == [0.0; 3] && given.m33 > 0.0;
        let Some(inverse_calibration) = calibration.try_inverse().filter(|_| is_triangular) else {
            return Err(refuse("has a K that is not triangular, or no focal length"));
        };
        let camera_from_world = Matrix3x4::from_row_slice(camera.camera_from_world.as_flattened());
        let Some(inverse_rotation) = camera_from_world.fixed_columns::<3>(0).try_inverse() else {
            return Err(refuse("has an R that is no rotation"));
        };
        let corners = [[0.0, 0.0], [width, 0.0], [0.0, height], [width, height]];
        let radii = corners.map(|[x, y]| (inverse_calibration * Vector3::new(x, y, 1.0)).xy().norm());
        let corner = radii.into_iter().fold(MIN_CORNER, f64::max);
        let field_of_view = (!lens.is_pinhole()).then(|| FieldOfView::of(&lens, corner));
        let position = -inverse_rotation * camera_from_world.column(3);
        Ok(Self { camera_from_world, position, lens, field_of_view, calibration, size, inverse_calibration })
    }

    /// Where a point of the world falls, with pixel centres at integers; `None` behind the camera or beyond its lens.
    pub fn pixel(&self, point: [f64; 3]) -> Option<[f64; 2]> {
        let local = self.camera_from_world * Vector3::from(point).push(1.0);
        let normalized = self.lens.project(&local).filter(|_| self.is_in_view(&(local.xy() / local.z)))?;
        Some((self.calibration * normalized.push(1.0)).xy().add_scalar(-0.5).into())
    }

    /// The camera's position, and the direction in which it sees a pixel.
    pub fn ray(&self, pixel: [f64; 2]) -> Option<[Vector3<f64>; 2]> {
        let local = self.undistort(pixel.map(|at| at + 0.5))?.push(1.0);
        Some([self.position, self.camera_from_world.fixed_columns::<3>(0).tr_mul(&local).normalize()])
    }

    /// The x and y of the ray (x, y, 1) through a place that is measured from the mask's corner, if the lens sees one there.
    pub fn undistort(&self, [x, y]: [f64; 2]) -> Option<Vector2<f64>> {
        let normalized = (self.inverse_calibration * Vector3::new(x, y, 1.0)).xy();
        self.lens.undistort(normalized).filter(|ray| self.is_in_view(ray))
    }

    fn is_in_view(&self, ray: &Vector2<f64>) -> bool {
        self.field_of_view.is_none_or(|field| ray.norm() <= field.reach)
    }
}

/// The cone of rays (x, y, 1) that a lens sees.
#[derive(Clone, Copy, Debug, Default)]
pub struct FieldOfView {
    /// Rays farther from the axis are not seen, whatever the formula says: it may fold them back into the frame.
    pub reach: f64,
    /// Within the reach, no two rays end up more than this many times as far apart.
    pub stretch: f64,
}

impl FieldOfView {
    /// `corner` is the farthest that the frame lies from the axis, in focal lengths.
    fn of(lens: &Lens, corner: f64) -> Self {
        let (mut reach, mut stretch) = (0.0_f64, 1.0_f64);
        while reach < MAX_REACH {
            let radius = reach + RING_GROWTH * reach.max(corner.min(1.0));
            let ring: [_; RING_RAYS] = std::array::from_fn(|step| {
                let (sin, cos) = (TAU * step as f64 / RING_RAYS as f64).sin_cos();
                lens.distort(Vector2::new(cos, sin) * radius)
            });
            if !ring.iter().all(|ray| ray.is_unfolded()) {
                break;
            }
            stretch = ring.iter().fold(stretch, |most, ray| most.max(STRETCH_MARGIN * ray.by_point.norm()));
            reach = radius;
            if ring.iter().all(|ray| ray.position.norm() > CORNER_MARGIN * corner) {
                break;
            }
        }
        Self { reach, stretch }
    }
}
