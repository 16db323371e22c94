//! A dense cloud, shaded, in colour and from the side, above some of its depth maps.

mod maps;
mod points;
mod sample;
#[cfg(test)]
mod tests;

use nalgebra::Vector3;
use tiepoint_cloud::Cloud;
use tiepoint_image::Image;
use tiepoint_scene::{DepthMap, PosedImage, SparseModel};

use self::maps::Maps;
use self::points::Splats;
use self::sample::Sample;
use crate::canvas::{Canvas, Rectangle};
use crate::graph::{PANEL, SIZE};
use crate::layout::MARGIN;
use crate::legend::NAME;
use crate::parallel::{View, main_axes, range_along};

const GAP: usize = 16;
const SHADED_VIEW: Rectangle = Rectangle { width: (PANEL.width - GAP) / 2, height: 450, ..PANEL };
const COLOURED_VIEW: Rectangle = Rectangle { left: PANEL.left + SHADED_VIEW.width + GAP, ..SHADED_VIEW };
const SIDE_VIEW: Rectangle = Rectangle { top: PANEL.top + SHADED_VIEW.height + GAP, height: 230, ..PANEL };
const MAPS_TOP: usize = SIDE_VIEW.top + SIDE_VIEW.height + GAP;
const MAPS: Rectangle = Rectangle { top: MAPS_TOP, height: PANEL.top + PANEL.height - MAPS_TOP, ..PANEL };
/// Around what a view must show, in pixels.
const PADDING: f64 = 36.0;
/// This share of the points may lie beyond each side of a view.
const STRAY_SHARE: f64 = 0.01;
/// The oblique views look from this many radians to the right of the photos, and down by these many.
const YAW: f64 = 0.35;
const PITCH_AT_FRONTS: f64 = 0.35;
const PITCH_AT_GROUND: f64 = 0.75;
/// Photos share a direction if the mean of their unit vectors is longer than this.
const MIN_AGREEMENT: f64 = 0.6;

/// What a [`DensePreview`] needs to know of the block.
pub struct DenseScene<'a> {
    /// Only the rotations of its cameras are used.
    pub model: &'a SparseModel,
    /// The symbol of the unit of lengths, if the model is on a map or in a grid.
    pub unit: Option<&'a str>,
    /// Whether its z points up.
    pub is_upright: bool,
}

/// Collects an even sample of a cloud and a few small depth maps, in under 100 MB whatever the size of the block.
pub struct DensePreview {
    sample: Sample,
    maps: Maps,
}

impl DensePreview {
    /// For a block of this many `views`.
    pub fn new(views: usize) -> Self {
        Self { sample: Sample::default(), maps: Maps::new(views) }
    }

    /// Takes the depth `map` of one `view`, and its `part` of the cloud. The order of the views does not matter.
    pub fn add(&mut self, view: usize, name: &str, map: &DepthMap, part: &Cloud) {
        self.sample.add(view, part);
        self.maps.add(view, name, map);
    }

    /// The picture, under `title`. [`is_graph`](crate::is_graph) knows it too.
    pub fn draw(&self, scene: &DenseScene, title: &str) -> Image {
        let mut canvas = Canvas::new(SIZE[0], SIZE[1]);
        let positions = self.sample.points().map(|point| &point.position);
        let fitted = |area: Rectangle, axes: [Vector3<f64>; 2]| {
            let range = |axis| range_along(&axis, positions.clone(), STRAY_SHARE).unwrap_or([0.0, 1.0]);
            View::fitting(area, axes, axes.map(range), PADDING)
        };
        let (main, [_, side_label]) = main_axes(scene.is_upright, positions.clone(), &scene.model.images);

        let mut oblique = fitted(SHADED_VIEW, oblique_axes(scene, main));
        let splats = Splats::new(&oblique, &self.sample);
        splats.draw_shaded(&mut canvas, SHADED_VIEW);
        oblique.annotate(&mut canvas, "Shaded by its normals", None);
        oblique.area = COLOURED_VIEW;
        splats.draw_coloured(&mut canvas, COLOURED_VIEW);
        oblique.annotate(&mut canvas, "In its colours", scene.unit);

        let side = fitted(SIDE_VIEW, [main[0], main[2]]);
        points::draw_density(&mut canvas, &side, &self.sample);
        side.annotate(&mut canvas, &format!("{side_label}. Darker where points are denser."), scene.unit);

        self.maps.draw(&mut canvas, MAPS, scene.unit);
        for line in NAME.wrap(title, PANEL.width, 1) {
            NAME.draw(&mut canvas, &line, MARGIN as f32, 44);
        }
        canvas.into_image()
    }
}

/// The directions to the right and upwards in a view from the side of the photos, a little turned and raised.
fn oblique_axes(scene: &DenseScene, [main_x, _, main_z]: [Vector3<f64>; 3]) -> [Vector3<f64>; 2] {
    let mean = |in_camera: Vector3<f64>| {
        let in_world = |image: &PosedImage| image.camera_from_world.inverse_transform_vector(&in_camera);
        scene.model.images.iter().map(in_world).sum::<Vector3<f64>>() / scene.model.images.len() as f64
    };
    let shared = |direction: Vector3<f64>| (direction.norm() > MIN_AGREEMENT).then(|| direction.normalize());
    // Photos from the ground share their up. The strips of a flight do not, and show the ground as the main plane.
    let up = shared(mean(-Vector3::y())).filter(|_| !scene.is_upright).unwrap_or(main_z);
    let level = |direction: Vector3<f64>| shared(direction - up * direction.dot(&up));
    let (right, pitch) = match level(mean(Vector3::z())) {
        Some(ahead) => (ahead.cross(&up), PITCH_AT_FRONTS),
        None => (level(main_x).unwrap_or_else(|| main_z.cross(&up).normalize()), PITCH_AT_GROUND),
    };
    let right = right * YAW.cos() + up.cross(&right) * YAW.sin();
    [right, up * pitch.cos() + up.cross(&right) * pitch.sin()]
}
