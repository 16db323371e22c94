//! A sparse model from above and from the side: its points, its cameras, and the residuals of its control.

use nalgebra::Vector3;
use tiepoint_image::Image;
use tiepoint_scene::{PosedImage, SparseModel};

use crate::canvas::{BACKDROP, Canvas, Colour, INK, PAPER, Rectangle};
use crate::graph::{PANEL, SIZE, draw_scale_bar};
use crate::layout::MARGIN;
use crate::legend::{NAME, NUMBER};
use crate::parallel::{View, main_axes, range_along};
use crate::scale::round_up;
use crate::text::Style;

const TOP_VIEW: Rectangle = Rectangle { height: 670, ..PANEL };
const SIDE_VIEW: Rectangle = Rectangle { top: PANEL.top + 690, height: PANEL.height - 690, ..PANEL };
/// Around what a view must show, in pixels.
const PADDING: f64 = 48.0;
/// This share of the points may lie beyond each side of a view.
const STRAY_SHARE: f64 = 0.02;
/// The lengths in pixels of a camera's line of sight, and at most of the longest residual.
const SIGHT_LENGTH: f64 = 24.0;
const RESIDUAL_LENGTH: f64 = 44.0;
const CAMERA: Colour = [0, 90, 200];
const CONTROL: Colour = [0, 140, 80];
const CHECK: Colour = [170, 60, 190];
const UNUSED: Colour = [215, 25, 28];

/// What [`sparse_model`] draws.
pub struct SparseScene<'a> {
    /// The cameras and the points.
    pub model: &'a SparseModel,
    /// The control points and the check points.
    pub control: Vec<ControlMark<'a>>,
    /// The symbol of the unit of lengths, if the model is on a map or in a grid.
    pub unit: Option<&'a str>,
    /// Whether its z points up.
    pub is_upright: bool,
}

/// A control point.
pub struct ControlMark<'a> {
    /// What it is called.
    pub name: &'a str,
    /// In the model's coordinates.
    pub position: Vector3<f64>,
    /// By how much the model misses it.
    pub residual: Vector3<f64>,
    /// Whether it only checks the model.
    pub is_check: bool,
    /// Whether it is sound.
    pub is_used: bool,
}

impl ControlMark<'_> {
    fn colour(&self) -> Colour {
        match (self.is_check, self.is_used) {
            (true, _) => CHECK,
            (_, true) => CONTROL,
            _ => UNUSED,
        }
    }
}

impl View {
    /// It shows all cameras and control, and most points.
    fn of(scene: &SparseScene, area: Rectangle, axes: [Vector3<f64>; 2]) -> Self {
        let ranges = axes.map(|axis| {
            let most = range_along(&axis, scene.model.points.iter(), STRAY_SHARE).into_iter().flatten();
            let others = scene
                .model
                .images
                .iter()
                .map(PosedImage::centre)
                .chain(scene.control.iter().map(|mark| mark.position));
            let all = most.chain(others.map(|place| place.dot(&axis)));
            all.fold([f64::MAX, f64::MIN], |[low, high], at| [low.min(at), high.max(at)])
        });
        Self::fitting(area, axes, ranges, PADDING)
    }

    /// `residual_scale` is in pixels to one unit.
    fn draw(&self, canvas: &mut Canvas, scene: &SparseScene, label: &str, residual_scale: f64) {
        let (model, zero) = (scene.model, Vector3::zeros());
        canvas.fill(self.area, |_, _| BACKDROP);
        let radius = (200.0 / (model.points.len() as f32).sqrt()).clamp(0.7, 2.0);
        for (index, point) in model.points.iter().enumerate() {
            // White points would vanish.
            let colour = model.colours.get(index).map_or(INK, |colour| colour.map(|level| level - level / 5));
            if self.holds(self.at(point, zero)) {
                canvas.disc(self.at(point, zero), radius, colour, 0.9);
            }
        }
        let radius = (40.0 / (model.images.len() as f32).sqrt()).clamp(1.5, 5.0);
        for image in &model.images {
            let (centre, ahead) = (image.centre(), image.camera_from_world.rotation.inverse() * Vector3::z());
            canvas.line([self.at(&centre, zero), self.at(&centre, ahead * SIGHT_LENGTH)], CAMERA, 1.0);
            canvas.disc(self.at(&centre, zero), radius, CAMERA, 1.0);
        }
        for mark in &scene.control {
            let residual = (mark.residual * residual_scale).cap_magnitude(RESIDUAL_LENGTH);
            canvas.disc(self.at(&mark.position, zero), 8.0, PAPER, 1.0);
            canvas.disc(self.at(&mark.position, zero), 5.5, mark.colour(), 1.0);
            for step in 0..=RESIDUAL_LENGTH as u8 {
                let along = residual * f64::from(step) / RESIDUAL_LENGTH;
                canvas.disc(self.at(&mark.position, along), 1.5, mark.colour(), 1.0);
            }
        }
        self.annotate(canvas, label, scene.unit);
    }
}

/// A picture of a `scene` under `title`. [`is_graph`](crate::is_graph) knows it too.
pub fn sparse_model(scene: &SparseScene, title: &str) -> Image {
    let ([x, y, z], labels) = main_axes(scene.is_upright, scene.model.points.iter(), &scene.model.images);
    let sound = scene.control.iter().filter(|mark| mark.is_used || mark.is_check);
    let full_residual = round_up(sound.map(|mark| mark.residual.norm()).fold(1e-6, f64::max));
    let mut canvas = Canvas::new(SIZE[0], SIZE[1]);
    let views = [View::of(scene, TOP_VIEW, [x, y]), View::of(scene, SIDE_VIEW, [x, z])];
    for (view, label) in views.iter().zip(labels) {
        view.draw(&mut canvas, scene, label, RESIDUAL_LENGTH / full_residual);
    }
    for mark in &scene.control {
        draw_name(&mut canvas, mark.name, views[0].at(&mark.position, Vector3::zeros()));
    }
    NAME.draw(&mut canvas, title, MARGIN as f32, 44);
    draw_key(&mut canvas, scene, full_residual);
    canvas.into_image()
}

/// Above its place, on a plate that hides the points.
fn draw_name(canvas: &mut Canvas, name: &str, [x, y]: [f32; 2]) {
    let (width, baseline) = (NUMBER.width(name), y as usize - 18);
    let plate = Rectangle {
        left: (x - width / 2.0 - 3.0) as usize,
        top: baseline - 16,
        width: width as usize + 6,
        height: 20,
    };
    canvas.fill(plate, |_, _| PAPER);
    Style { colour: INK, ..NUMBER }.draw(canvas, name, x - width / 2.0, baseline);
}

fn draw_key(canvas: &mut Canvas, scene: &SparseScene, full_residual: f64) {
    let (baseline, mut left) = (SIZE[1] - 26, MARGIN as f32 + 8.0);
    let kinds = [(CONTROL, "Control point"), (CHECK, "Check point"), (UNUSED, "Left out")];
    let shown =
        kinds.into_iter().filter(|(colour, _)| scene.control.iter().any(|mark| mark.colour() == *colour));
    for (colour, name) in [(CAMERA, "Camera and its line of sight")].into_iter().chain(shown) {
        canvas.disc([left, baseline as f32 - 6.0], 5.5, colour, 1.0);
        left = NUMBER.draw(canvas, name, left + 14.0, baseline) + 36.0;
    }
    if !scene.control.is_empty() {
        let label = format!("A residual of {} {}", full_residual as f32, scene.unit.unwrap_or_default());
        draw_scale_bar(canvas, [SIZE[0] - MARGIN, baseline], RESIDUAL_LENGTH, &label);
    }
}
