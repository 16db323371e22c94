//! A pinhole camera, in terms that stay apart when it is far away.

use nalgebra::{Matrix2x3, Rotation3, SMatrix, Vector2, Vector3};

/// A turn about three axes, the shift, the logarithm of the scale, and the nearness.
pub const PARAMETERS: usize = 7;

/// With Y = `rotation` X, a point is at `centre` + (`shift` + `scale` (Yx, −Yy)) / (1 − `nearness` Yz).
#[derive(Clone, Copy, Debug)]
pub struct Camera {
    pub rotation: Rotation3<f64>,
    /// The principal point.
    pub centre: Vector2<f64>,
    pub shift: Vector2<f64>,
    /// Pixels to a millimetre, at the head's origin.
    pub scale: f64,
    /// One over the distance. The focal length is `scale` over it.
    pub nearness: f64,
}

/// Where a point is in a photo, and how that changes.
pub struct Projection {
    pub pixel: Vector2<f64>,
    pub by_point: Matrix2x3<f64>,
    pub by_camera: SMatrix<f64, 2, PARAMETERS>,
}

impl Camera {
    /// A point's pixel, and its height towards the camera.
    #[inline]
    pub fn see(&self, point: &Vector3<f64>) -> (Vector2<f64>, f64) {
        let turned = self.rotation * point;
        (
            self.centre
                + (self.shift + self.scale * Vector2::new(turned.x, -turned.y))
                    / (1.0 - self.nearness * turned.z),
            turned.z,
        )
    }

    pub fn project(&self, point: &Vector3<f64>) -> Projection {
        let (turned, pixel) = (self.rotation * point, self.see(point).0);
        let (zoom, offset) = (1.0 / (1.0 - self.nearness * turned.z), pixel - self.centre);
        let by_turned = zoom
            * Matrix2x3::from_columns(&[
                Vector2::x() * self.scale,
                Vector2::y() * -self.scale,
                offset * self.nearness,
            ]);
        let mut by_camera = SMatrix::<f64, 2, PARAMETERS>::zeros();
        by_camera.fixed_columns_mut::<3>(0).copy_from(&(by_turned * -turned.cross_matrix()));
        by_camera.fixed_columns_mut::<2>(3).fill_diagonal(zoom);
        by_camera.set_column(5, &(zoom * self.scale * Vector2::new(turned.x, -turned.y)));
        by_camera.set_column(6, &(offset * zoom * turned.z));
        Projection { pixel, by_point: by_turned * self.rotation, by_camera }
    }

    pub fn step(&mut self, by: &[f64]) {
        // No camera is nearer than this, in millimetres.
        const NEAREST: f64 = 130.0;
        self.rotation = Rotation3::new(Vector3::from_column_slice(&by[..3])) * self.rotation;
        self.shift += Vector2::new(by[3], by[4]);
        self.scale *= by[5].exp();
        self.nearness = (self.nearness + by[6]).clamp(0.0, 1.0 / NEAREST);
    }

    /// The unit vector from a point of the head to the camera.
    pub fn towards(&self, point: &Vector3<f64>) -> Vector3<f64> {
        let placed = self.rotation * point + Vector3::new(self.shift.x, -self.shift.y, 0.0) / self.scale;
        self.rotation.inverse() * (Vector3::z() - self.nearness * placed).normalize()
    }

    /// How far the nose is turned from the camera to the photo's right, in degrees.
    pub fn yaw(&self) -> f64 {
        let towards = self.towards(&Vector3::zeros());
        (-towards.x).atan2(towards.z).to_degrees()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_derivatives_are_those_of_the_projection() {
        let (rotation, centre) = (Rotation3::new(Vector3::new(0.1, 0.7, -0.2)), Vector2::new(400.0, 300.0));
        let camera =
            Camera { rotation, centre, shift: Vector2::new(50.0, -80.0), scale: 2.5, nearness: 0.002 };
        let (point, small) = (Vector3::new(30.0, -60.0, 15.0), 1e-8);
        let found = camera.project(&point);
        for parameter in 0..PARAMETERS {
            let (mut moved, mut by) = (camera, [0.0; PARAMETERS]);
            by[parameter] = small;
            moved.step(&by);
            assert!(
                ((moved.see(&point).0 - found.pixel) / small - found.by_camera.column(parameter)).norm()
                    < 0.01
            );
        }
        let along = camera.towards(&point);
        assert!((found.by_point * along).norm() < 1e-12);
        assert!(
            ((camera.see(&(point + Vector3::x() * small)).0 - found.pixel) / small
                - found.by_point.column(0))
            .norm()
                < 1e-4
        );
    }
}
