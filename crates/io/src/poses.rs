//! Camera poses for programs that do not read COLMAP's models: a table, and Nerfstudio's `transforms.json`.

use std::io::Write;

use nalgebra::{Matrix4, Vector4};
use serde::Serialize;
use tiepoint_core::Result;
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_scene::PosedImage;

use crate::text::text_cell;
use crate::{Output, Pending, json};

/// A line of a table of poses.
pub struct PoseRow<'a> {
    /// Its name, its camera and its rotation.
    pub image: &'a PosedImage,
    /// Its projection centre, in map coordinates.
    pub centre: [f64; 3],
    /// The number of points that it shows.
    pub observations: usize,
    /// The root mean square of their reprojection errors.
    pub rms_px: Option<f64>,
}

/// From a camera with x right, y up and z backwards, as photogrammetry and OpenGL have it, to the world.
fn world_from_backward_camera(camera_from_world: &Pose) -> Matrix4<f64> {
    camera_from_world.inverse().to_matrix() * Matrix4::from_diagonal(&Vector4::new(1.0, -1.0, -1.0, 1.0))
}

/// In degrees, where Rx(omega) Ry(phi) Rz(kappa) takes that camera's axes to the world.
fn omega_phi_kappa(camera_from_world: &Pose) -> [f64; 3] {
    let matrix = world_from_backward_camera(camera_from_world);
    let (omega, phi) = ((-matrix.m23).atan2(matrix.m33), matrix.m13.atan2(matrix.m23.hypot(matrix.m33)));
    // A camera that looks along x has any omega, so kappa is found from the one that was chosen.
    let (sine, cosine) = omega.sin_cos();
    let kappa = (cosine * matrix.m21 + sine * matrix.m31).atan2(cosine * matrix.m22 + sine * matrix.m32);
    [omega, phi, kappa].map(f64::to_degrees)
}

/// Writes a `.csv` file. It has omega, phi and kappa only if the poses are `on_map`.
pub fn write_poses<'a>(
    output: &Output,
    rows: impl Iterator<Item = PoseRow<'a>>,
    on_map: bool,
) -> Result<Pending> {
    output.write(|file| {
        let angles = if on_map { "omega,phi,kappa," } else { "" };
        writeln!(file, "filename,x,y,z,{angles}qw,qx,qy,qz,camera,observations,rms_px")?;
        for PoseRow { image, centre: [x, y, z], observations, rms_px } in rows {
            write!(file, "{},{x:.6},{y:.6},{z:.6},", text_cell(&image.name))?;
            if on_map {
                let [omega, phi, kappa] = omega_phi_kappa(&image.camera_from_world);
                write!(file, "{omega:.6},{phi:.6},{kappa:.6},")?;
            }
            let rotation = image.camera_from_world.rotation;
            write!(file, "{:.9},{:.9},{:.9},{:.9},", rotation.w, rotation.i, rotation.j, rotation.k)?;
            let error = rms_px.map_or(String::new(), |error| format!("{error:.3}"));
            writeln!(file, "{},{observations},{error}", image.camera + 1)?;
        }
        Ok(())
    })
}

/// An undistorted photo of a `transforms.json`.
pub struct TransformsFrame {
    /// From the folder of that file.
    pub file_path: String,
    /// Likewise, of an image that is black where the photo is to be left out.
    pub mask_path: Option<String>,
    /// A camera without distortion.
    pub pinhole: Intrinsics,
    /// Its pose.
    pub camera_from_world: Pose,
}

#[derive(Serialize)]
struct Transforms<'a> {
    camera_model: &'static str,
    /// The camera of all frames, if they share one. Some readers look nowhere else.
    #[serde(flatten)]
    camera: Option<Pinhole>,
    ply_file_path: &'a str,
    frames: Vec<Frame<'a>>,
}

#[derive(Serialize)]
struct Frame<'a> {
    file_path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    mask_path: Option<&'a str>,
    #[serde(flatten)]
    camera: Option<Pinhole>,
    transform_matrix: [[f64; 4]; 4],
}

/// As in COLMAP, the centre of the first pixel is at (0.5, 0.5).
#[derive(Serialize)]
struct Pinhole {
    w: usize,
    h: usize,
    fl_x: f64,
    fl_y: f64,
    cx: f64,
    cy: f64,
    /// The field of view in radians, which is all that the readers of NeRF's first layout take.
    camera_angle_x: f64,
}

impl Pinhole {
    fn of(frame: &TransformsFrame) -> Self {
        let ([w, h], k) = (frame.pinhole.size(), frame.pinhole.calibration());
        let camera_angle_x = 2.0 * (w as f64 / 2.0 / k.m11).atan();
        Self { w, h, fl_x: k.m11, fl_y: k.m22, cx: k.m13, cy: k.m23, camera_angle_x }
    }
}

/// Writes a `transforms.json`. `points` is the path from its folder to a PLY file in the same coordinates.
pub fn write_transforms(output: &Output, frames: &[TransformsFrame], points: &str) -> Result<Pending> {
    let shared = frames.first().filter(|first| frames.iter().all(|frame| frame.pinhole == first.pinhole));
    let frames = frames.iter().map(|frame| Frame {
        file_path: &frame.file_path,
        mask_path: frame.mask_path.as_deref(),
        camera: shared.is_none().then(|| Pinhole::of(frame)),
        transform_matrix: world_from_backward_camera(&frame.camera_from_world).transpose().into(),
    });
    // Every version of Nerfstudio knows this model, and takes terms that are missing for zero.
    let (camera_model, camera) = ("OPENCV", shared.map(Pinhole::of));
    json::write(output, &Transforms { camera_model, camera, ply_file_path: points, frames: frames.collect() })
}

#[cfg(test)]
mod tests {
    use nalgebra::{UnitQuaternion, Vector3};

    use super::*;

    #[test]
    fn omega_phi_and_kappa_give_the_rotation_back() {
        let pose = |[omega, phi, kappa]: [f64; 3]| {
            let about = |axis, degrees: f64| UnitQuaternion::from_axis_angle(&axis, degrees.to_radians());
            let (x, y, z) = (Vector3::x_axis(), Vector3::y_axis(), Vector3::z_axis());
            let world_from_camera = about(x, omega) * about(y, phi) * about(z, kappa) * about(x, 180.0);
            Pose::from_parts([1.0, 2.0, 3.0].into(), world_from_camera.inverse())
        };
        // With no angles, the camera looks down and has north at the top.
        assert!(
            (pose([0.0; 3]).rotation * Vector3::new(0.0, 1.0, -2.0) - Vector3::new(0.0, -1.0, 2.0)).norm()
                < 1e-12
        );
        for angles in [[0.0; 3], [3.0, -7.0, 170.0], [-100.0, 60.0, -20.0]] {
            assert!((Vector3::from(omega_phi_kappa(&pose(angles))) - Vector3::from(angles)).norm() < 1e-9);
        }
        let level = pose([25.0, 90.0, 40.0]);
        assert!(pose(omega_phi_kappa(&level)).rotation.angle_to(&level.rotation) < 1e-7);
    }
}
