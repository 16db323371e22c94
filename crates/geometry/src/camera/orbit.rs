//! A pinhole camera around an object, in parameters that stay independent when it is far away.
//!
//! Seen from afar, the focal length and the distance can hardly be told apart, and only their ratio is well known. So
//! this camera has that ratio and the inverse distance, which is zero for an orthographic view.

use nalgebra::{Matrix2x3, Rotation3, SMatrix, SVector, Vector2, Vector3};

use super::Projected;

/// With Y = `rotation` X, a point is at `principal_point` + (`translation` + `scale` (Yx, −Yy)) / (1 − `inverse_distance` Yz).
#[derive(Clone, Copy, Debug)]
pub struct OrbitCamera {
    /// From the object's frame to one with x to the right, y up, and z towards the camera.
    pub rotation: Rotation3<f64>,
    /// In pixels.
    pub principal_point: Vector2<f64>,
    /// From there to the object's origin, in pixels.
    pub translation: Vector2<f64>,
    /// Pixels to a unit of length, at the object's origin.
    pub scale: f64,
    /// One over the depth of that origin. The focal length is `scale` over it.
    pub inverse_distance: f64,
}

impl OrbitCamera {
    /// Those of a step: a rotation vector, the translation, the logarithm of the scale, and the inverse distance.
    pub const PARAMETERS: usize = 7;

    /// A point's pixel, and its height towards the camera.
    #[inline]
    pub fn project(&self, point: &Vector3<f64>) -> (Vector2<f64>, f64) {
        let rotated = self.rotation * point;
        let orthographic = self.translation + self.scale * Vector2::new(rotated.x, -rotated.y);
        (self.principal_point + orthographic / (1.0 - self.inverse_distance * rotated.z), rotated.z)
    }

    /// A point's pixel, with the Jacobians by the point and by a [step](Self::stepped).
    pub fn project_with_jacobians(&self, point: &Vector3<f64>) -> Projected<{ Self::PARAMETERS }> {
        let (rotated, position) = (self.rotation * point, self.project(point).0);
        let (zoom, offset) =
            (1.0 / (1.0 - self.inverse_distance * rotated.z), position - self.principal_point);
        let columns = [Vector2::x() * self.scale, Vector2::y() * -self.scale, offset * self.inverse_distance];
        let (by_rotated, mut by_parameters) =
            (zoom * Matrix2x3::from_columns(&columns), SMatrix::<f64, 2, { Self::PARAMETERS }>::zeros());
        by_parameters.fixed_columns_mut::<3>(0).copy_from(&(by_rotated * -rotated.cross_matrix()));
        by_parameters.fixed_columns_mut::<2>(3).fill_diagonal(zoom);
        by_parameters.set_column(5, &(zoom * self.scale * Vector2::new(rotated.x, -rotated.y)));
        by_parameters.set_column(6, &(offset * zoom * rotated.z));
        Projected { position, by_point: by_rotated * self.rotation, by_parameters }
    }

    /// After a `step` in its [parameters](Self::PARAMETERS).
    pub fn stepped(&self, step: &SVector<f64, { Self::PARAMETERS }>) -> Self {
        Self {
            rotation: Rotation3::new(step.fixed_rows::<3>(0)) * self.rotation,
            principal_point: self.principal_point,
            translation: self.translation + step.fixed_rows::<2>(3),
            scale: self.scale * step[5].exp(),
            inverse_distance: self.inverse_distance + step[6],
        }
    }

    /// The unit vector from a point of the object to the camera.
    pub fn towards(&self, point: &Vector3<f64>) -> Vector3<f64> {
        let origin = Vector3::new(self.translation.x, -self.translation.y, 0.0) / self.scale;
        self.rotation.inverse()
            * (Vector3::z() - self.inverse_distance * (self.rotation * point + origin)).normalize()
    }

    /// How far the object's z points to the right of the camera, in degrees.
    pub fn yaw(&self) -> f64 {
        let towards = self.towards(&Vector3::zeros());
        (-towards.x).atan2(towards.z).to_degrees()
    }
}
