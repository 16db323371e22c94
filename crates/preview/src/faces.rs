//! Photos with their landmarks, and the face that was built from them.

use nalgebra::Vector3;
use tiepoint_image::Image;

use crate::canvas::{BACKDROP, Canvas, Colour, INK, Rectangle};
use crate::layout::MARGIN;
use crate::legend::NAME;
use crate::render::{Finish, Model, Viewport, pixel};

const PANEL: [usize; 2] = [520, 620];
const CAPTION: usize = 44;
/// The points span this share of a panel.
const FILLED: f64 = 0.74;
const SEEN: Colour = [70, 255, 120];
const HIDDEN: Colour = [255, 150, 40];
const YAWS: [f64; 3] = [-40.0, 0.0, 40.0];

/// A photo of a face.
pub struct Portrait<'a> {
    /// Of any size and type.
    pub photo: &'a Image,
    /// In its pixels.
    pub points: &'a [[f64; 2]],
    /// Whether each is in sight.
    pub visible: &'a [bool],
    /// One line.
    pub caption: String,
}

/// The portraits in a row, with hidden points in orange. With a `face`, also its bare shape, and below it from three sides.
pub fn faces(portraits: &[Portrait], face: Option<Model>) -> Image {
    let ([width, height], [columns, rows]) =
        (PANEL, if face.is_some() { [YAWS.len(), 2] } else { [portraits.len(), 1] });
    let mut canvas =
        Canvas::new(MARGIN + columns * (width + MARGIN), CAPTION + MARGIN / 2 + rows * (height + MARGIN));
    let panel = |column: usize, row: usize| Rectangle {
        left: MARGIN + column * (width + MARGIN),
        top: CAPTION + MARGIN / 2 + row * (height + MARGIN),
        width,
        height,
    };
    for (column, portrait) in portraits.iter().enumerate() {
        let panel = panel(column, 0);
        for line in NAME.wrap(&portrait.caption, width, 1) {
            NAME.draw(&mut canvas, &line, panel.left as f32, CAPTION);
        }
        portrait.draw(&mut canvas, panel);
    }
    if let Some(face) = face {
        Viewport::around(&[face.mesh], [-30.0, 0.0], PANEL).draw(
            &mut canvas,
            panel(columns - 1, 0),
            face,
            Finish::Polished,
        );
        for (column, yaw) in YAWS.into_iter().enumerate() {
            Viewport::around(&[face.mesh], [yaw, 0.0], PANEL).draw(
                &mut canvas,
                panel(column, 1),
                face,
                Finish::Unlit,
            );
        }
    }
    canvas.into_image()
}

impl Portrait<'_> {
    fn draw(&self, canvas: &mut Canvas, panel: Rectangle) {
        let ends = |axis: usize| {
            let along = self.points.iter().map(|point| point[axis]);
            [along.clone().fold(f64::MAX, f64::min), along.fold(f64::MIN, f64::max)]
        };
        let ends = [ends(0), ends(1)];
        let step = (0..2)
            .map(|axis| (ends[axis][1] - ends[axis][0]) / (FILLED * PANEL[axis] as f64))
            .fold(0.1, f64::max);
        let corner = [0, 1].map(|axis| (ends[axis][0] + ends[axis][1] - step * PANEL[axis] as f64) / 2.0);
        let taps = (step.ceil() as usize).clamp(2, 6);
        canvas.fill(panel, |x, y| {
            let tap = |tap: usize| {
                let along = |at: usize, within: usize, axis: usize| {
                    (corner[axis] + step * (at as f64 + (within as f64 + 0.5) / taps as f64)).round()
                };
                let (x, y) = (along(x, tap % taps, 0), along(y, tap / taps, 1));
                let is_inside = (0.0..self.photo.width() as f64).contains(&x)
                    && (0.0..self.photo.height() as f64).contains(&y);
                if is_inside {
                    pixel(self.photo, x as usize, y as usize) * 255.0
                } else {
                    BACKDROP.map(f64::from).into()
                }
            };
            (0..taps * taps)
                .map(tap)
                .sum::<Vector3<f64>>()
                .map(|sum| (sum / (taps * taps) as f64 + 0.5) as u8)
                .into()
        });
        for (point, &visible) in self.points.iter().zip(self.visible) {
            let at = [0, 1].map(|axis| {
                ([panel.left, panel.top][axis] as f64 + (point[axis] - corner[axis]) / step) as f32
            });
            canvas.disc(at, 4.0, INK, 0.7);
            canvas.disc(at, 2.8, if visible { SEEN } else { HIDDEN }, 1.0);
        }
    }
}
