//! COLMAP's camera models and poses, whether they come as text or in binary.

use nalgebra::{Quaternion, UnitQuaternion};
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::{Camera, CameraModel, Intrinsics};

use crate::problem::{Problem, Reading};
use crate::text::quoted;

/// A shorter quaternion has no direction.
const MIN_QUATERNION_NORM: f64 = 1e-9;

/// The model of that `name`. Fails unless a [`Camera`] can hold it.
pub fn supported_model(name: &[u8]) -> Reading<CameraModel> {
    let model = str::from_utf8(name).ok().and_then(CameraModel::from_name);
    model.filter(|model| model.is_polynomial()).ok_or_else(|| {
        Problem::unsupported(format!("the camera model {}", quoted(name)), "undistort the photos first")
    })
}

/// `intrinsics` of a [supported model](supported_model), with a name and a `pose` of QW, QX, QY, QZ, TX, TY and TZ;
/// `None` if the quaternion is zero.
pub fn posed(intrinsics: &Intrinsics, name: String, pose: &[f64]) -> Option<Camera> {
    let rotation =
        UnitQuaternion::try_new(Quaternion::new(pose[0], pose[1], pose[2], pose[3]), MIN_QUATERNION_NORM)?;
    intrinsics.posed(name, &Pose::from_parts([pose[4], pose[5], pose[6]].into(), rotation))
}
