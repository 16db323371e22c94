//! From where a cloud is seen, and how much of it.

use nalgebra::Vector3;
use tiepoint_geometry::shape;
use tiepoint_scene::PosedImage;

use super::DenseScene;
use super::sample::Sample;
use crate::canvas::Rectangle;
use crate::parallel::{View, main_axes, range_along};

/// Around what a view must show, in pixels.
const PADDING: f64 = 38.0;
/// This share of the points may lie beyond each side of any view.
const STRAY_SHARE: f64 = 0.002;
/// The oblique view is of the bulk, which leaves out this share at each side, and of this share of its size around it.
/// So a distant background does not make the subject small.
const FRINGE_SHARE: f64 = 0.1;
const SURROUNDINGS: f64 = 0.5;
/// It looks from this many radians to the right of the photos, and down by these many.
const YAW: f64 = 0.35;
const PITCH_AT_FRONTS: f64 = 0.3;
const PITCH_AT_GROUND: f64 = 0.75;
const MIN_CLEAR_LENGTH: f64 = 0.6;

pub struct Framing<'a> {
    sample: &'a Sample,
    /// Along the main plane, and across it. That of an upright cloud is level.
    along: Vector3<f64>,
    across: Vector3<f64>,
    edge_on_label: &'static str,
    up: Vector3<f64>,
    /// The mean of the photos' viewing directions.
    ahead: Vector3<f64>,
}

impl<'a> Framing<'a> {
    pub fn new(scene: &DenseScene, sample: &'a Sample) -> Self {
        let images = &scene.model.images;
        let mean = |in_camera: Vector3<f64>| {
            let in_world = |image: &PosedImage| image.camera_from_world.inverse_transform_vector(&in_camera);
            shape::mean(images.iter().map(in_world))
        };
        let ([along, _, across], [_, edge_on_label]) =
            main_axes(scene.is_upright, sample.positions(), images);
        // Photos from the ground share their up. The strips of a flight do not, and their main plane is the ground.
        let up = clear(mean(-Vector3::y())).filter(|_| !scene.is_upright).unwrap_or(across);
        Self { sample, along, across, edge_on_label, up, ahead: mean(Vector3::z()) }
    }

    /// From the side of the photos, a little turned and raised.
    pub fn oblique(&self, area: Rectangle) -> View {
        let up = self.up;
        let (right, pitch) = match clear(self.ahead.cross(&up)) {
            Some(right) => (right, PITCH_AT_FRONTS),
            None => (self.level_in_plane(), PITCH_AT_GROUND),
        };
        let right = right * YAW.cos() + up.cross(&right) * YAW.sin();
        let axes = [right, up * pitch.cos() + up.cross(&right) * pitch.sin()];
        let ranges = axes.map(|axis| {
            let ([low, high], [least, most]) =
                (self.range(&axis, FRINGE_SHARE), self.range(&axis, STRAY_SHARE));
            let reach = SURROUNDINGS * (high - low);
            [least.max(low - reach), most.min(high + reach)]
        });
        View::fitting(area, axes, ranges, PADDING)
    }

    /// Along the main plane, where floating points stand out, and what to call that view.
    pub fn edge_on(&self, area: Rectangle) -> (View, &'static str) {
        let (axes, label) = match clear(self.up.cross(&self.across)) {
            // A facade is seen as on a plan.
            Some(level) => ([level, -self.across], "Along its main plane, with the cameras below"),
            None => ([self.along, self.across], self.edge_on_label),
        };
        (View::fitting(area, axes, axes.map(|axis| self.range(&axis, STRAY_SHARE)), PADDING), label)
    }

    /// A level direction that lies about in the main plane.
    fn level_in_plane(&self) -> Vector3<f64> {
        let levelled = || (self.along - self.up * self.along.dot(&self.up)).normalize();
        clear(self.up.cross(&self.across)).unwrap_or_else(levelled)
    }

    fn range(&self, axis: &Vector3<f64>, stray_share: f64) -> [f64; 2] {
        range_along(axis, self.sample.positions(), stray_share).unwrap_or([0.0, 1.0])
    }
}

/// The direction of a mean or a cross product of unit vectors, if it is long enough to have a clear one.
fn clear(vector: Vector3<f64>) -> Option<Vector3<f64>> {
    (vector.norm() > MIN_CLEAR_LENGTH).then(|| vector.normalize())
}
