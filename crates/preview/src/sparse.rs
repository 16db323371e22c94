//! A sparse model from above and from the side: its points, its cameras, and the residuals of its control.

use nalgebra::{Matrix3, Vector2, Vector3};
use tiepoint_core::quantile;
use tiepoint_image::Image;
use tiepoint_scene::{PosedImage, SparseModel};

use crate::canvas::{BACKDROP, Canvas, Colour, INK, PAPER, Rectangle};
use crate::graph::{PANEL, SIZE, draw_scale_bar};
use crate::layout::MARGIN;
use crate::legend::{NAME, NUMBER};
use crate::scale::round_up;
use crate::text::Style;

const TOP_VIEW: Rectangle = Rectangle { height: 670, ..PANEL };
const SIDE_VIEW: Rectangle = Rectangle { top: PANEL.top + 690, height: PANEL.height - 690, ..PANEL };
/// Around what a view must show, in pixels.
const PADDING: f64 = 48.0;
/// Points are not drawn this near to a view's edge, where [`is_graph`](crate::is_graph) looks for the backdrop.
const BORDER: f32 = 20.0;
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

/// A parallel projection into a part of the picture.
struct View {
    area: Rectangle,
    /// The directions to the right and upwards.
    axes: [Vector3<f64>; 2],
    /// Along those, what lies in the middle.
    middle: Vector2<f64>,
    /// Pixels to one unit.
    scale: f64,
}

impl View {
    /// It shows all cameras and control, and most points.
    fn fitting(scene: &SparseScene, area: Rectangle, axes: [Vector3<f64>; 2]) -> Self {
        let ranges = axes.map(|axis| {
            let points = || scene.model.points.iter().map(|point| point.dot(&axis));
            let most =
                [STRAY_SHARE, 1.0 - STRAY_SHARE].into_iter().filter_map(|share| quantile(points(), share));
            let others = scene
                .model
                .images
                .iter()
                .map(PosedImage::centre)
                .chain(scene.control.iter().map(|mark| mark.position));
            let all = most.chain(others.map(|place| place.dot(&axis)));
            all.fold([f64::MAX, f64::MIN], |[low, high], at| [low.min(at), high.max(at)])
        });
        let scale =
            |side: usize, [low, high]: [f64; 2]| (side as f64 - 2.0 * PADDING) / (high - low).max(1e-9);
        let scale = scale(area.width, ranges[0]).min(scale(area.height, ranges[1]));
        Self { area, axes, middle: ranges.map(|[low, high]| low.midpoint(high)).into(), scale }
    }

    /// Where `point` is drawn, after a further `offset` whose length is in pixels.
    fn at(&self, point: &Vector3<f64>, offset: Vector3<f64>) -> [f32; 2] {
        let Rectangle { left, top, width, height } = self.area;
        let along = |axis: usize| (point.dot(&self.axes[axis]) - self.middle[axis]) * self.scale;
        let [right, up] = [0, 1].map(|axis| along(axis) + offset.dot(&self.axes[axis]));
        [left as f64 + width as f64 / 2.0 + right, top as f64 + height as f64 / 2.0 - up].map(|at| at as f32)
    }

    fn holds(&self, [x, y]: [f32; 2]) -> bool {
        let within = |at: f32, start: usize, side: usize| {
            (BORDER..side as f32 - BORDER).contains(&(at - start as f32))
        };
        within(x, self.area.left, self.area.width) && within(y, self.area.top, self.area.height)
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
        NUMBER.draw(canvas, label, self.area.left as f32 + 10.0, self.area.top + 24);
        if let Some(unit) = scene.unit {
            let length = round_up(80.0 / self.scale);
            let end = [self.area.left + self.area.width - 12, self.area.top + 24];
            draw_scale_bar(canvas, end, length * self.scale, &format!("{} {unit}", length as f32));
        }
    }
}

/// For a model that is not upright: two directions in the main plane of its points, and that plane's normal.
fn principal_axes(model: &SparseModel) -> [Vector3<f64>; 3] {
    let median = |axis: usize| quantile(model.points.iter().map(|point| point[axis]), 0.5).unwrap_or(0.0);
    let middle = Vector3::new(median(0), median(1), median(2));
    // Only directions count, so that distant points do not decide.
    let directions = model.points.iter().filter_map(|point| (point - middle).try_normalize(0.0));
    let eigen =
        directions.map(|direction| direction * direction.transpose()).sum::<Matrix3<f64>>().symmetric_eigen();
    let column = |index: usize| eigen.eigenvectors.column(index).into_owned();
    // Gives an axis the sign that agrees with a direction in the cameras' frames.
    let towards = |axis: Vector3<f64>, in_camera: Vector3<f64>| {
        let agreement =
            model.images.iter().map(|image| (image.camera_from_world.rotation * axis).dot(&in_camera));
        axis * agreement.sum::<f64>().signum()
    };
    // Photos are mostly taken upright, or from above.
    let normal = towards(column(eigen.eigenvalues.imin()), Vector3::new(0.0, -1.0, -1.0));
    let right = towards(column(eigen.eigenvalues.imax()), Vector3::x());
    [right, normal.cross(&right), normal]
}

/// A picture of a `scene` under `title`. [`is_graph`](crate::is_graph) knows it too.
pub fn sparse_model(scene: &SparseScene, title: &str) -> Image {
    let ([x, y, z], labels) = match scene.is_upright {
        true => (
            [Vector3::x(), Vector3::y(), Vector3::z()],
            ["From above: x right, y up", "From the side: x right, z up"],
        ),
        false => (principal_axes(scene.model), ["Onto its main plane", "Along that plane"]),
    };
    let sound = scene.control.iter().filter(|mark| mark.is_used || mark.is_check);
    let full_residual = round_up(sound.map(|mark| mark.residual.norm()).fold(1e-6, f64::max));
    let mut canvas = Canvas::new(SIZE[0], SIZE[1]);
    let views = [View::fitting(scene, TOP_VIEW, [x, y]), View::fitting(scene, SIDE_VIEW, [x, z])];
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
