//! A mesh before and after an operation.

use tiepoint_image::Image;

use crate::canvas::{Canvas, Rectangle};
use crate::layout::MARGIN;
use crate::legend::NAME;
use crate::render::{Finish, Model, Viewport};

const PANEL: [usize; 2] = [800, 600];
const CAPTION: usize = 40;
const ROWS: [Row; 2] = [
    Row { yaw: 35.0, pitch: 20.0, finish: Finish::Painted },
    Row { yaw: 125.0, pitch: 15.0, finish: Finish::Clay },
];

/// How a row shows the models. Angles are in degrees.
struct Row {
    yaw: f64,
    pitch: f64,
    finish: Finish,
}

/// Both models side by side under their captions, with y up: in their colours, and bare from another side.
pub fn meshes(models: [(Model, &str); 2]) -> Image {
    let [width, height] = PANEL;
    let mut canvas = Canvas::new(2 * width + 3 * MARGIN, CAPTION + 2 * height + 3 * MARGIN);
    let left = |column: usize| MARGIN + column * (width + MARGIN);
    for (column, (_, caption)) in models.iter().enumerate() {
        for line in NAME.wrap(caption, width, 1) {
            NAME.draw(&mut canvas, &line, left(column) as f32, MARGIN + CAPTION - 14);
        }
    }
    for (row, Row { yaw, pitch, finish }) in ROWS.into_iter().enumerate() {
        let camera = Viewport::around(&models.map(|(model, _)| model.mesh), [yaw, pitch], PANEL);
        for (column, &(model, _)) in models.iter().enumerate() {
            let top = MARGIN + CAPTION + row * (height + MARGIN);
            camera.draw(&mut canvas, Rectangle { left: left(column), top, width, height }, model, finish);
        }
    }
    canvas.into_image()
}
