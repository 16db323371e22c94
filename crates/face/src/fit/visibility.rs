//! What a camera sees of a face.

use nalgebra::{Vector2, Vector3};
use tiepoint_geometry::OrbitCamera;
use tiepoint_image::bilinear::Cell;
use tiepoint_mesh::depth::DepthBuffer;

/// The side of the map of heights, whose cells are a millimetre wide at the head's origin.
const SIDE: usize = 320;
/// A point this far behind the nearest surface, in millimetres, is still in sight.
const SLACK: f64 = 4.0;
/// A step in height of this many millimetres from one cell to the next is the edge of something.
const CLIFF: f32 = 6.0;

pub struct Visibility {
    pub camera: OrbitCamera,
    /// The height of the nearest surface in each cell; −∞ beside the face.
    heights: Vec<f32>,
    /// How far each cell is from the face's outline or from a cliff, in cells.
    clearances: Vec<f32>,
}

impl Visibility {
    pub fn new(camera: &OrbitCamera, vertices: &[Vector3<f64>], triangles: &[[u32; 3]]) -> Self {
        let seen: Vec<_> = vertices.iter().map(|vertex| in_cells(camera, vertex)).collect();
        let nearest = DepthBuffer::render([SIDE; 2], triangles, |vertex| seen[vertex as usize]);
        let heights = Vec::from_iter(
            (0..SIDE * SIDE).map(|at| nearest.hit(at).map_or(f32::NEG_INFINITY, |hit| hit.nearness)),
        );
        let is_inner = |at: usize| {
            [1, SIDE].iter().all(|&step| at >= step && (heights[at] - heights[at - step]).abs() < CLIFF)
        };
        let mut far: Vec<f32> =
            (0..SIDE * SIDE).map(|at| if is_inner(at) { f32::INFINITY } else { 0.0 }).collect();
        // A chamfer distance: one pass down, and one on the reversed map.
        for _ in 0..2 {
            for at in SIDE + 1..SIDE * SIDE {
                far[at] = far[at]
                    .min(far[at - 1].min(far[at - SIDE]) + 1.0)
                    .min(far[at - SIDE - 1].min(far[at - SIDE + 1]) + 1.4);
            }
            far.reverse();
        }
        Self { camera: *camera, heights, clearances: far }
    }

    /// How far a point of the face is from the nearest edge in the photo, in millimetres; `None` if it is hidden.
    pub fn clearance(&self, point: &Vector3<f64>) -> Option<f64> {
        let seen = in_cells(&self.camera, point);
        let cell = Cell::clamped([SIDE; 2], seen.xy().cast().into());
        let is_seen = cell.corners(&self.heights).iter().any(|&height| f64::from(height) < seen.z + SLACK);
        is_seen.then(|| cell.sample(&self.clearances).into())
    }
}

/// The x and y of `point` on the map, and its height.
fn in_cells(camera: &OrbitCamera, point: &Vector3<f64>) -> Vector3<f64> {
    let (pixel, height) = camera.project(point);
    ((pixel - camera.principal_point - camera.translation) / camera.scale
        + Vector2::repeat(SIDE as f64 / 2.0))
    .push(height)
}
