//! The picture of a pair's tie points: where they are, how well they fit, and where there are none.

#[cfg(test)]
mod tests;

use tiepoint_image::Image;

use crate::canvas::{Canvas, FAINT_INK, INK, PAPER, Rectangle};
use crate::layout::{Layout, MARGIN};
use crate::legend;
use crate::scale::Scale;
use crate::text::Style;
use crate::thumbnail::thumbnail;

const CAPTION: Style = Style { size: 36, colour: INK };
const CAPTION_LINES: usize = 3;
const LABEL: Style = Style { size: 38, colour: INK };
const SIZE: Style = Style { size: 26, colour: FAINT_INK };
/// The grey levels of an image's black and white, held back so that the dots stand out.
const BLACK_LEVEL: f32 = 40.0;
const WHITE_LEVEL: f32 = 240.0;
/// The least and the greatest radius of a dot, in the picture's pixels.
const MIN_RADIUS: f32 = 1.0;
const MAX_RADIUS: f32 = 4.0;

/// One point, seen in both images. The centre of an image's top-left pixel is (0, 0).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tie {
    /// Its x and y in the first image.
    pub a: [f64; 2],
    /// Its x and y in the second image.
    pub b: [f64; 2],
    /// Its distance from the model, in pixels.
    pub residual: f64,
}

/// Where an image has tie points: a grid of square cells that starts at its top-left corner, (−0.5, −0.5).
#[derive(Clone, Debug, PartialEq)]
pub struct Cells {
    /// A cell's side, in the image's pixels.
    pub side: f64,
    /// Cells in a row.
    pub columns: usize,
    /// For each cell, row after row, whether it has tie points. What lies past the grid is not marked.
    pub covered: Vec<bool>,
}

/// Draws both `images` in grey, with `ties` coloured by residual and the cells that are not `covered` hatched.
///
/// `sizes` are those that the ties and cells count in; the images may be reductions.
/// The picture is 8-bit RGB, and about 1100 to 2000 pixels wide.
pub fn tie_points(
    images: [&Image; 2],
    sizes: [[usize; 2]; 2],
    ties: &[Tie],
    covered: [&Cells; 2],
    caption: &str,
) -> Image {
    let (mut canvas, layout) = captioned(sizes, caption, legend::HEIGHT);

    // The worst points come last, so that they lie on top.
    let mut ties = ties.to_vec();
    ties.sort_by(|first, second| first.residual.total_cmp(&second.residual));
    let scale = Scale::spanning(ties.iter().map(|tie| tie.residual));
    let mut any_missing_data = false;
    let panel = |index: usize| {
        let area = layout.panels[index];
        Panel { greys: thumbnail(images[index], area.width, area.height), size: sizes[index], area }
    };
    let (a, b) = rayon::join(|| panel(0), || panel(1));
    for (index, (name, panel)) in [("A", a), ("B", b)].into_iter().enumerate() {
        draw_label(&mut canvas, panel.area, name, panel.size);
        any_missing_data |= panel.draw_image(&mut canvas, covered[index]);
        let points = ties.iter().map(|tie| ([tie.a, tie.b][index], tie.residual));
        panel.draw_points(&mut canvas, points, &scale);
    }
    legend::draw(&mut canvas, layout.bottom(), &scale, any_missing_data);
    canvas.into_image()
}

/// A picture with `caption` on top, empty panels for images of `sizes`, and `room` under them.
pub fn captioned(sizes: [[usize; 2]; 2], caption: &str, room: usize) -> (Canvas, Layout) {
    let mut layout = Layout::of(sizes);
    let lines = CAPTION.wrap(caption, layout.width - 2 * MARGIN, CAPTION_LINES);
    let baseline = |line: usize| MARGIN / 2 + (line + 1) * CAPTION.size;
    layout.move_down(MARGIN / 2 + 6 + lines.len() * CAPTION.size);
    let mut canvas = Canvas::new(layout.width, layout.bottom() + room);
    for (index, line) in lines.iter().enumerate() {
        CAPTION.draw(&mut canvas, line, MARGIN as f32, baseline(index));
    }
    (canvas, layout)
}

/// Above the panel at `area`.
pub fn draw_label(canvas: &mut Canvas, area: Rectangle, name: &str, [width, height]: [usize; 2]) {
    let baseline = area.top - 10;
    let end = LABEL.draw(canvas, name, area.left as f32, baseline);
    SIZE.draw(canvas, &format!("{width} × {height}"), end + 14.0, baseline);
}

/// An image and its place in the picture.
struct Panel {
    /// The image at the size of `area`.
    greys: Vec<f32>,
    size: [usize; 2],
    area: Rectangle,
}

impl Panel {
    /// The picture's pixels for one of the image's, across and down.
    fn zoom(&self) -> [f64; 2] {
        [self.area.width as f64 / self.size[0] as f64, self.area.height as f64 / self.size[1] as f64]
    }

    /// Returns whether a part of the panel has no data.
    fn draw_image(&self, canvas: &mut Canvas, cells: &Cells) -> bool {
        let [cell_width, cell_height] = self.zoom().map(|zoom| zoom * cells.side);
        canvas.fill(self.area, |x, y| {
            let grey = self.greys[y * self.area.width + x];
            let colour = [(BLACK_LEVEL + grey * (WHITE_LEVEL - BLACK_LEVEL)) as u8; 3];
            let (column, row) =
                (((x as f64 + 0.5) / cell_width) as usize, ((y as f64 + 0.5) / cell_height) as usize);
            let cell = row.saturating_mul(cells.columns).saturating_add(column);
            if grey.is_nan() {
                legend::NO_DATA
            } else if column < cells.columns && cells.covered.get(cell) == Some(&false) {
                legend::hatched(colour, x, y)
            } else {
                colour
            }
        });
        self.greys.iter().any(|grey| grey.is_nan())
    }

    /// Draws the `points` (position and residual) that are inside the image. The more there are, the smaller.
    fn draw_points(&self, canvas: &mut Canvas, points: impl Iterator<Item = ([f64; 2], f64)>, scale: &Scale) {
        let (zoom, Rectangle { left, top, width, height }) = (self.zoom(), self.area);
        let dots: Vec<_> = points
            .map(|([x, y], residual)| ((x + 0.5) * zoom[0], (y + 0.5) * zoom[1], residual))
            .filter(|(x, y, _)| (0.0..=width as f64).contains(x) && (0.0..=height as f64).contains(y))
            .map(|(x, y, residual)| {
                ([(left as f64 + x) as f32, (top as f64 + y) as f32], scale.colour(residual))
            })
            .collect();
        let spacing = ((width * height) as f32 / dots.len().max(1) as f32).sqrt();
        let radius = (0.17 * spacing).clamp(MIN_RADIUS, MAX_RADIUS);
        // All the rims go under all the dots, so that a crowd keeps its colours.
        dots.iter().for_each(|&(centre, _)| canvas.disc(centre, radius * 1.3, PAPER, 0.85));
        dots.iter().for_each(|&(centre, colour)| canvas.disc(centre, radius, colour, 1.0));
    }
}
