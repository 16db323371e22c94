//! What the kernels take. Each struct mirrors its namesake in `track.cuh` or `kernel.cu`.

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix3, Matrix6, Vector3};
use tiepoint_core::cuda::DevicePointer;
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::camera::GpuIntrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_scene::PosedImage;

use crate::adjust::layout::{CameraLayout, MAX_CAMERA_NODES};
use crate::adjust::reduced::NODE;

// These only pass from kernel to kernel.
pub type PointFactor = [f64; 12];
pub type Whitened = [f64; 10];
pub type NodeJacobian = [f64; 2 * NODE];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct View {
    /// Transposed, since the kernels store matrices by rows.
    rotation: Matrix3<f64>,
    centre: Vector3<f64>,
    camera: u64,
}

impl View {
    pub fn new((image, camera_from_world): (&PosedImage, &Pose)) -> Self {
        let Pose { rotation, translation } = camera_from_world.inverse();
        Self {
            rotation: rotation.to_rotation_matrix().into_inner(),
            centre: translation.vector,
            camera: image.camera as u64,
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Camera {
    intrinsics: GpuIntrinsics,
    first_node: u32,
    nodes: u32,
    coefficients: [u32; MAX_CAMERA_NODES * NODE],
}

impl Camera {
    pub fn new((camera, layout): (&Intrinsics, &CameraLayout)) -> Self {
        let mut coefficients = [0; MAX_CAMERA_NODES * NODE];
        for &(parameter, place) in &layout.places {
            coefficients[place] |= GpuIntrinsics::coefficients_of(camera.model(), parameter);
        }
        let (first_node, nodes) = (layout.nodes.start as u32, layout.nodes.len() as u32);
        Self { intrinsics: GpuIntrinsics::new(camera), first_node, nodes, coefficients }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Bundle {
    pub views: DevicePointer,
    pub cameras: DevicePointer,
    pub points: DevicePointer,
    pub starts: DevicePointer,
    pub observations: DevicePointer,
    pub point_count: u32,
    pub loss: u32,
    pub squared_loss_scale: f64,
    pub pixel_deviation: f64,
    pub max_squared_residual: f64,
    pub typical_inverse_distance: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Batch {
    pub first_point: u32,
    pub end_point: u32,
    pub count: u32,
    pub slots: u32,
    pub whitened: DevicePointer,
    pub jacobians: DevicePointer,
    pub nodes: DevicePointer,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sums {
    pub keys: DevicePointer,
    pub blocks: DevicePointer,
    pub gradient: DevicePointer,
    pub filled_count: DevicePointer,
    pub has_overflowed: DevicePointer,
    pub capacity: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct FilledBlock {
    pub row: u32,
    pub column: u32,
    pub values: Matrix6<f64>,
}
