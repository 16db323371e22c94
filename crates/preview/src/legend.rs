//! The key under the panels, and the two patterns that it explains.

use crate::canvas::{Canvas, Colour, FAINT_INK, INK, Rectangle, mix};
use crate::layout::MARGIN;
use crate::scale::{Scale, colour_at};
use crate::text::Style;

/// The room that the legend takes, with the margin under it.
pub const HEIGHT: usize = 100;
/// Shown where an image holds no data.
pub const NO_DATA: Colour = [222, 230, 240];

/// A vermilion that no colour of the scale resembles. The stripes mark it without colour too.
const UNCOVERED: Colour = [226, 84, 32];
/// Pales such an area, so that the eye goes to the points.
const VEIL: Colour = [255, 232, 220];
const STRIPE_PERIOD: usize = 12;
pub const NAME: Style = Style { size: 28, colour: INK };
pub const NUMBER: Style = Style { size: 24, colour: FAINT_INK };
const BAR_WIDTH: usize = 360;
const BAR_HEIGHT: usize = 22;

/// `under`, tinted and hatched as pixel (`x`, `y`) of an area without tie points.
pub fn hatched(under: Colour, x: usize, y: usize) -> Colour {
    let opacity = match (x + y) % STRIPE_PERIOD {
        1 => 0.6,
        0 | 2 => 0.25,
        _ => 0.0,
    };
    mix(mix(under, VEIL, 0.55), UNCOVERED, opacity)
}

/// Draws the legend from row `top` down.
pub fn draw(canvas: &mut Canvas, top: usize, scale: &Scale, any_missing_data: bool) {
    let top = top + 26;
    let baseline = top + BAR_HEIGHT - 3;
    let left = NAME.draw(canvas, "Residual (pixels)", MARGIN as f32, baseline) as usize + 24;
    let bar = Rectangle { left, top, width: BAR_WIDTH, height: BAR_HEIGHT };
    draw_bar(canvas, bar, scale);

    let mut swatch = Rectangle { left: left + BAR_WIDTH + 64, width: 44, ..bar };
    let after = |swatch: Rectangle| (swatch.left + swatch.width + 12) as f32;
    canvas.fill(swatch, |x, y| hatched([190; 3], x, y));
    swatch.left = NAME.draw(canvas, "No tie points", after(swatch), baseline) as usize + 40;
    if any_missing_data {
        canvas.fill(swatch, |_, _| NO_DATA);
        NAME.draw(canvas, "No data", after(swatch), baseline);
    }
}

/// The colours of `scale`, with its numbers under them.
pub fn draw_bar(canvas: &mut Canvas, bar: Rectangle, scale: &Scale) {
    canvas.fill(bar, |x, _| colour_at(x as f32 / (bar.width - 1) as f32));
    let bottom = bar.top + bar.height;
    for step in 0..=scale.steps {
        let (left, label) = (bar.left + (bar.width - 1) * step / scale.steps, scale.label(step));
        canvas.fill(Rectangle { left, top: bottom, width: 1, height: 6 }, |_, _| FAINT_INK);
        NUMBER.draw(canvas, &label, left as f32 + 0.5 - NUMBER.width(&label) / 2.0, bottom + 26);
    }
}
