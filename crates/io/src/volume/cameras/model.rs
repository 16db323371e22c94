//! COLMAP's camera models and poses, whether they come as text or in binary.

use std::collections::HashMap;

use nalgebra::{Quaternion, UnitQuaternion};
use tiepoint_volume::hull::{Camera, Distortion};

use crate::problem::{Problem, Reading};

/// COLMAP's models in the order of their numbers, with the parameters of those that we have.
///
/// `d` is a term of the divisor and `s` one of the prism.
pub const MODELS: [(&str, Option<&str>); 18] = [
    ("SIMPLE_PINHOLE", Some("f cx cy")),
    ("PINHOLE", Some("fx fy cx cy")),
    ("SIMPLE_RADIAL", Some("f cx cy k1")),
    ("RADIAL", Some("f cx cy k1 k2")),
    ("OPENCV", Some("fx fy cx cy k1 k2 p1 p2")),
    ("OPENCV_FISHEYE", Some("fx fy cx cy k1 k2 k3 k4")),
    ("FULL_OPENCV", Some("fx fy cx cy k1 k2 p1 p2 k3 d1 d2 d3")),
    ("FOV", None),
    ("SIMPLE_RADIAL_FISHEYE", Some("f cx cy k1")),
    ("RADIAL_FISHEYE", Some("f cx cy k1 k2")),
    ("THIN_PRISM_FISHEYE", Some("fx fy cx cy k1 k2 p1 p2 k3 k4 s1 s2")),
    ("RAD_TAN_THIN_PRISM_FISHEYE", None),
    ("SIMPLE_DIVISION", None),
    ("DIVISION", None),
    ("SIMPLE_FISHEYE", Some("f cx cy")),
    ("FISHEYE", Some("fx fy cx cy")),
    ("EUCM", None),
    ("EQUIRECTANGULAR", None),
];

/// A camera model that we have.
pub struct Model {
    pub name: &'static str,
    /// Their names, between spaces.
    pub parameters: &'static str,
}

impl Model {
    pub fn named(name: &[u8]) -> Reading<Self> {
        match MODELS.iter().find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes())) {
            Some(&(name, Some(parameters))) => Ok(Self { name, parameters }),
            _ => Err(Problem::unsupported(
                format!("the camera model {}", crate::text::quoted(name)),
                "undistort the photos first",
            )),
        }
    }

    pub fn parameter_count(&self) -> usize {
        self.parameters.split(' ').count()
    }

    /// A camera with no name and no pose.
    pub fn camera(&self, size: [usize; 2], parameters: &[f64]) -> Camera {
        let named: HashMap<_, _> = self.parameters.split(' ').zip(parameters.iter().copied()).collect();
        let get = |name| named.get(name).copied().unwrap_or(0.0);
        // COLMAP has the centre of the first pixel at (0.5, 0.5).
        let intrinsics = [
            [get("f") + get("fx"), 0.0, get("cx") - 0.5],
            [0.0, get("f") + get("fy"), get("cy") - 0.5],
            [0.0, 0.0, 1.0],
        ];
        let (mut camera, mut lens) = (Camera::new("", intrinsics, [[0.0; 4]; 3]), Distortion::default());
        (lens.radial, lens.divisor) = (["k1", "k2", "k3", "k4"].map(get), ["d1", "d2", "d3"].map(get));
        (lens.tangential, lens.prism) = (["p1", "p2"].map(get), ["s1", "s2"].map(get));
        lens.fisheye = self.name.ends_with("FISHEYE");
        (camera.distortion, camera.size) = (lens, Some(size));
        camera
    }
}

/// `lens` with a name and a `pose` of QW, QX, QY, QZ, TX, TY and TZ; `None` if the quaternion is zero.
pub fn posed(lens: &Camera, name: String, pose: &[f64]) -> Option<Camera> {
    let quaternion = UnitQuaternion::try_new(Quaternion::new(pose[0], pose[1], pose[2], pose[3]), 1e-9)?;
    let (rotation, mut camera) = (quaternion.to_rotation_matrix(), lens.clone());
    camera.name = name;
    camera.camera_from_world =
        [0, 1, 2].map(|axis| [rotation[(axis, 0)], rotation[(axis, 1)], rotation[(axis, 2)], pose[4 + axis]]);
    Some(camera)
}
