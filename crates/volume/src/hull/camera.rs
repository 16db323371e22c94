//! A calibrated camera, as users know it.

use nalgebra::{Matrix3, Matrix3x4, Vector3};
use tiepoint_core::{Error, Result};

use super::lens::{Distortion, Lens};

/// A mask's sides may differ by this many of its pixels from the proportions that the camera was calibrated at.
const ROUNDING: f64 = 1.5;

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

/// A checked camera, fitted to its mask. Pixel (x, y) here covers x to x + 1 and y to y + 1.
pub(super) struct Optics {
    pub pixel_from_ray: Matrix3<f64>,
    pub camera_from_world: Matrix3x4<f64>,
    pub lens: Option<Lens>,
    pub size: [usize; 2],
    /// In the world.
    pub position: Vector3<f64>,
    ray_from_pixel: Matrix3<f64>,
}

impl Optics {
    pub fn new(camera: &Camera, size: [usize; 2]) -> Result<Self> {
        let refuse = |problem: &str| Error::InvalidInput(format!("the camera of {} {problem}", camera.name));
        let Distortion { radial, divisor, tangential, prism, .. } = &camera.distortion;
        let numbers = [
            camera.intrinsics.as_flattened(),
            camera.camera_from_world.as_flattened(),
            radial,
            divisor,
            tangential,
            prism,
        ];
        if !numbers.into_iter().flatten().all(|number| number.abs() < 1e15) {
            return Err(refuse("holds a number that is NaN or far too large"));
        }
        let [width, height] = size.map(|side| side as f64);
        let [across, down] = camera.size.unwrap_or(size).map(|side| side as f64);
        if (width * down - height * across).abs() > ROUNDING * across.max(down) || across * down == 0.0 {
            return Err(refuse(&format!(
                "is for {across} x {down} pixels, but its mask has {width} x {height}; a mask may be scaled, but not cropped or turned"
            )));
        }
        let (x, y) = (width / across, height / down);
        let intrinsics = Matrix3::from(camera.intrinsics).transpose();
        let pixel_from_ray =
            Matrix3::new(x, 0.0, x / 2.0, 0.0, y, y / 2.0, 0.0, 0.0, 1.0) * intrinsics / intrinsics.m33;
        let upper = [intrinsics.m21, intrinsics.m31, intrinsics.m32] == [0.0; 3] && intrinsics.m33 > 0.0;
        let ray_from_pixel = pixel_from_ray.try_inverse().filter(|_| upper);
        let ray_from_pixel =
            ray_from_pixel.ok_or_else(|| refuse("has a K that is not triangular, or no focal length"))?;
        let camera_from_world = Matrix3x4::from_row_slice(camera.camera_from_world.as_flattened());
        let turn_back = camera_from_world
            .fixed_columns::<3>(0)
            .try_inverse()
            .ok_or_else(|| refuse("has an R that is no rotation"))?;
        let corners = [[0.0, 0.0], [width, 0.0], [0.0, height], [width, height]];
        let corner = corners
            .map(|[x, y]| (ray_from_pixel * Vector3::new(x, y, 1.0)).xy().norm())
            .into_iter()
            .fold(1e-3, f64::max);
        let lens = (camera.distortion != Distortion::default())
            .then(|| Lens::new(&camera.distortion, corner as f32));
        let position = -turn_back * camera_from_world.column(3);
        Ok(Self { pixel_from_ray, camera_from_world, lens, size, position, ray_from_pixel })
    }

    /// The x and y of the ray through a place in the mask, if the lens sees one there.
    pub fn ray(&self, [x, y]: [f64; 2]) -> Option<[f64; 2]> {
        let bent = (self.ray_from_pixel * Vector3::new(x, y, 1.0)).xy();
        match &self.lens {
            Some(lens) => Some(lens.straighten(bent.cast::<f32>().into())?.map(f64::from)),
            None => Some(bent.into()),
        }
    }
}

/// A camera that is ready to project many points onto its mask.
pub struct Projection(Optics);

impl Projection {
    /// For a mask of `size`.
    pub fn new(camera: &Camera, size: [usize; 2]) -> Result<Self> {
        Optics::new(camera, size).map(Self)
    }

    /// Where a point of the world falls, with pixel centres at integers; `None` behind the camera or beyond its lens.
    pub fn pixel(&self, point: [f64; 3]) -> Option<[f64; 2]> {
        let seen = self.0.camera_from_world * Vector3::from(point).push(1.0);
        let mut ray = (seen.z > 0.0).then(|| seen.xy() / seen.z)?;
        if let Some(lens) = &self.0.lens {
            ray = (ray.norm() <= lens.reach.into())
                .then(|| lens.bend(ray.cast().into()).map(f64::from))?
                .into();
        }
        Some((self.0.pixel_from_ray * ray.push(1.0)).xy().add_scalar(-0.5).into())
    }

    /// The camera's position, and the direction in which it sees a pixel.
    pub fn ray(&self, pixel: [f64; 2]) -> Option<[Vector3<f64>; 2]> {
        let [x, y] = self.0.ray(pixel.map(|at| at + 0.5))?;
        Some([
            self.0.position,
            self.0.camera_from_world.fixed_columns::<3>(0).tr_mul(&Vector3::new(x, y, 1.0)).normalize(),
        ])
    }
}
