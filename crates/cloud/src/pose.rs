//! Where a scanner or a camera stood, and how it was rotated.

use nalgebra::{Isometry3, Matrix3, Matrix4, Quaternion, Rotation3, UnitQuaternion, Vector3};

/// A rigid motion from a sensor's own frame to the frame of a cloud's points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    /// A unit quaternion: w, x, y and z.
    pub rotation: [f64; 4],
    /// Where the sensor stood.
    pub translation: [f64; 3],
}

impl Pose {
    /// The pose that moves nothing.
    pub const IDENTITY: Self = Self { rotation: [1.0, 0.0, 0.0, 0.0], translation: [0.0; 3] };

    /// The pose nearest to a matrix, given by its rows, that is a rigid motion with perhaps a uniform scale.
    pub fn from_matrix(rows: &[[f64; 4]; 4]) -> Self {
        let matrix = Matrix4::from(*rows).transpose();
        let linear: Matrix3<f64> = matrix.fixed_view::<3, 3>(0, 0).into_owned();
        let rotation = Rotation3::from_matrix_unchecked(linear / linear.determinant().cbrt());
        let rotation = UnitQuaternion::new_normalize(*UnitQuaternion::from_rotation_matrix(&rotation));
        Self::of(rotation, [0, 1, 2].map(|axis| rows[axis][3]))
    }

    /// The rows of the matrix that takes a point from the sensor's frame to the cloud's.
    pub fn matrix(&self) -> [[f64; 4]; 4] {
        let motion = Isometry3::from_parts(Vector3::from(self.translation).into(), self.quaternion());
        motion.to_homogeneous().transpose().into()
    }

    /// This pose after its frame has been rotated by `rotation`, and the sensor moved to `translation`.
    pub(crate) fn moved(&self, rotation: UnitQuaternion<f64>, translation: [f64; 3]) -> Self {
        Self::of(rotation * self.quaternion(), translation)
    }

    /// A quaternion of zeros, which some files have, is no rotation.
    pub(crate) fn quaternion(&self) -> UnitQuaternion<f64> {
        let [w, x, y, z] = self.rotation;
        UnitQuaternion::try_new(Quaternion::new(w, x, y, z), 1e-6).unwrap_or_default()
    }

    fn of(rotation: UnitQuaternion<f64>, translation: [f64; 3]) -> Self {
        // E57 asks for the one of the two equal quaternions whose w is not negative.
        let sign = if rotation.w < 0.0 { -1.0 } else { 1.0 };
        Self {
            rotation: [rotation.w, rotation.i, rotation.j, rotation.k].map(|part| sign * part),
            translation,
        }
    }
}
