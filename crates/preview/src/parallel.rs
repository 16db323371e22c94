//! Parallel projections of points, and the directions from which to look at them.

use nalgebra::{Matrix3, Vector2, Vector3};
use tiepoint_core::quantile;
use tiepoint_scene::PosedImage;

use crate::canvas::{Canvas, Rectangle};
use crate::graph::draw_scale_bar;
use crate::legend::NUMBER;
use crate::scale::round_up;

/// Points are not drawn this near to a view's edge, where [`is_graph`](crate::is_graph) looks for the backdrop.
const BORDER: f32 = 20.0;

/// A parallel projection into a part of the picture.
pub struct View {
    pub area: Rectangle,
    /// The directions to the right and upwards.
    pub axes: [Vector3<f64>; 2],
    /// Along those, what lies in the middle.
    middle: Vector2<f64>,
    /// Pixels to one unit.
    pub scale: f64,
}

impl View {
    /// It shows the `ranges` along its `axes`, with `padding` pixels around them.
    pub fn fitting(area: Rectangle, axes: [Vector3<f64>; 2], ranges: [[f64; 2]; 2], padding: f64) -> Self {
        let scale =
            |side: usize, [low, high]: [f64; 2]| (side as f64 - 2.0 * padding) / (high - low).max(1e-9);
        let scale = scale(area.width, ranges[0]).min(scale(area.height, ranges[1]));
        Self { area, axes, middle: ranges.map(|[low, high]| low.midpoint(high)).into(), scale }
    }

    /// Where `point` is drawn, after a further `offset` whose length is in pixels.
    pub fn at(&self, point: &Vector3<f64>, offset: Vector3<f64>) -> [f32; 2] {
        let Rectangle { left, top, width, height } = self.area;
        let along = |axis: usize| (point.dot(&self.axes[axis]) - self.middle[axis]) * self.scale;
        let [right, up] = [0, 1].map(|axis| along(axis) + offset.dot(&self.axes[axis]));
        [left as f64 + width as f64 / 2.0 + right, top as f64 + height as f64 / 2.0 - up].map(|at| at as f32)
    }

    pub fn holds(&self, [x, y]: [f32; 2]) -> bool {
        let within = |at: f32, start: usize, side: usize| {
            (BORDER..side as f32 - BORDER).contains(&(at - start as f32))
        };
        within(x, self.area.left, self.area.width) && within(y, self.area.top, self.area.height)
    }

    /// Writes a `label` along its top, and a scale bar if lengths have a `unit`.
    pub fn annotate(&self, canvas: &mut Canvas, label: &str, unit: Option<&str>) {
        NUMBER.draw(canvas, label, self.area.left as f32 + 10.0, self.area.top + 24);
        if let Some(unit) = unit {
            let length = round_up(80.0 / self.scale);
            let end = [self.area.left + self.area.width - 12, self.area.top + 24];
            draw_scale_bar(canvas, end, length * self.scale, &format!("{} {unit}", length as f32));
        }
    }
}

/// The least and the greatest coordinate of `points` along an `axis`, without the `stray_share` at each end.
pub fn range_along<'a>(
    axis: &Vector3<f64>,
    points: impl Iterator<Item = &'a Vector3<f64>> + Clone,
    stray_share: f64,
) -> Option<[f64; 2]> {
    let coordinates = points.map(|point| point.dot(axis));
    Some([quantile(coordinates.clone(), stray_share)?, quantile(coordinates, 1.0 - stray_share)?])
}

/// Directions to stand for x, y and z, and the labels of the views along that z and along that y.
pub fn main_axes<'a>(
    is_upright: bool,
    points: impl Iterator<Item = &'a Vector3<f64>> + Clone,
    images: &[PosedImage],
) -> ([Vector3<f64>; 3], [&'static str; 2]) {
    match is_upright {
        true => (
            [Vector3::x(), Vector3::y(), Vector3::z()],
            ["From above: x right, y up", "From the side: x right, z up"],
        ),
        false => (principal_axes(points, images), ["Onto its main plane", "Along its main plane"]),
    }
}

/// For a model that is not upright: two directions in the main plane of its points, and that plane's normal.
fn principal_axes<'a>(
    points: impl Iterator<Item = &'a Vector3<f64>> + Clone,
    images: &[PosedImage],
) -> [Vector3<f64>; 3] {
    let median = |axis: usize| quantile(points.clone().map(|point| point[axis]), 0.5).unwrap_or(0.0);
    let middle = Vector3::new(median(0), median(1), median(2));
    // Only directions count, so that distant points do not decide.
    let directions = points.clone().filter_map(|point| (point - middle).try_normalize(0.0));
    let eigen =
        directions.map(|direction| direction * direction.transpose()).sum::<Matrix3<f64>>().symmetric_eigen();
    let column = |index: usize| eigen.eigenvectors.column(index).into_owned();
    // Gives an axis the sign that agrees with a direction in the cameras' frames.
    let towards = |axis: Vector3<f64>, in_camera: Vector3<f64>| {
        let agreement = images.iter().map(|image| (image.camera_from_world.rotation * axis).dot(&in_camera));
        axis * agreement.sum::<f64>().signum()
    };
    // Photos are mostly taken upright, or from above.
    let normal = towards(column(eigen.eigenvalues.imin()), Vector3::new(0.0, -1.0, -1.0));
    let right = towards(column(eigen.eigenvalues.imax()), Vector3::x());
    [right, normal.cross(&right), normal]
}
