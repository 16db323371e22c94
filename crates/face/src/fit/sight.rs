//! What a camera sees of a face.

use nalgebra::{Vector2, Vector3};
use tiepoint_geometry::OrbitCamera;
use tiepoint_mesh::raster::cover;

/// The side of the map of heights, whose cells are a millimetre wide at the head's origin.
const SIDE: usize = 320;
/// A point this far behind the nearest surface, in millimetres, is still in sight.
const SLACK: f64 = 4.0;
/// A step in height of this many millimetres from one cell to the next is the edge of something.
const CLIFF: f32 = 6.0;

pub struct Sight {
    pub camera: OrbitCamera,
    /// The height of the nearest surface in each cell; −∞ beside the face.
    heights: Vec<f32>,
    /// How far each cell is from the face's outline or from a cliff, in cells.
    clearances: Vec<f32>,
}

impl Sight {
    pub fn new(camera: &OrbitCamera, vertices: &[Vector3<f64>], triangles: &[[u32; 3]]) -> Self {
        let mut sight =
            Self { camera: *camera, heights: vec![f32::NEG_INFINITY; SIDE * SIDE], clearances: Vec::new() };
        let seen: Vec<_> = vertices.iter().map(|vertex| sight.cell(vertex)).collect();
        for triangle in triangles {
            let [a, b, c] = triangle.map(|vertex| seen[vertex as usize]);
            cover(&[a.0, b.0, c.0], [SIDE; 2], |x, y, shares| {
                let height = &mut sight.heights[y * SIDE + x];
                *height = height.max(shares.dot(&Vector3::new(a.1, b.1, c.1)) as f32);
            });
        }
        let heights = &sight.heights;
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
        Self { clearances: far, ..sight }
    }

    fn cell(&self, point: &Vector3<f64>) -> (Vector2<f64>, f64) {
        let (camera, (pixel, height)) = (&self.camera, self.camera.project(point));
        (
            (pixel - camera.principal_point - camera.translation) / camera.scale
                + Vector2::repeat(SIDE as f64 / 2.0),
            height,
        )
    }

    /// How far a point of the face is from the nearest edge in the photo, in millimetres; `None` if it is hidden.
    pub fn clearance(&self, point: &Vector3<f64>) -> Option<f64> {
        let (cell, height) = self.cell(point);
        let cell = cell.map(|along| along.clamp(0.0, SIDE as f64 - 1.001));
        let (x, y) = (cell.x as u32, cell.y as u32);
        let (first, across, down) =
            (y as usize * SIDE + x as usize, cell.x - f64::from(x), cell.y - f64::from(y));
        let cells = [first, first + 1, first + SIDE, first + SIDE + 1];
        let [a, b, c, d] = cells.map(|at| f64::from(self.clearances[at]));
        let is_seen = cells.iter().any(|&at| f64::from(self.heights[at]) < height + SLACK);
        is_seen.then_some((a + across * (b - a)) * (1.0 - down) + (c + across * (d - c)) * down)
    }
}
