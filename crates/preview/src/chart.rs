//! Curves over two axes.

use tiepoint_image::Image;

use crate::canvas::{Canvas, Colour, FAINT_INK, INK, Rectangle};
use crate::layout::MARGIN;
use crate::legend::{NAME, NUMBER};
use crate::scale::round_up;

pub const SIZE: [usize; 2] = [1280, 760];
const PLOT: Rectangle = Rectangle { left: 128, top: 112, width: 1092, height: 548 };
const GRID: Colour = [226, 229, 234];
/// From Okabe and Ito's set, which reads with any colour vision.
pub const COLOURS: [Colour; 7] =
    [[0, 114, 178], [213, 94, 0], [0, 158, 115], [204, 121, 167], [230, 159, 0], [86, 180, 233], INK];
/// An axis has at most about this many steps.
const STEPS: f64 = 7.0;
const LINE_RADIUS: f32 = 1.1;
const FILL_OPACITY: f32 = 0.16;

/// One curve.
pub struct Series {
    /// For the key, which is drawn if there are several.
    pub name: String,
    /// By rising x. Those that are not finite are left out.
    pub points: Vec<[f64; 2]>,
    /// In sRGB; by default the next of a fixed set.
    pub colour: Option<[u8; 3]>,
}

/// What [`chart`] draws.
pub struct Chart {
    /// Above it.
    pub title: String,
    /// Under the x axis.
    pub x_label: String,
    /// Above the y axis.
    pub y_label: String,
    /// Whether y is in powers of ten. A value that is not above 0 then lies at the bottom.
    pub log_y: bool,
    /// Whether the area under each curve is tinted.
    pub filled: bool,
    /// The curves.
    pub series: Vec<Series>,
}

/// A range, of exponents if it is logarithmic, with marks at the multiples of a round step.
struct Axis {
    ends: [f64; 2],
    step: f64,
    log: bool,
}

impl Axis {
    fn spanning(values: impl Iterator<Item = f64>, log: bool) -> Self {
        let places = values.map(|value| if log { value.log10() } else { value }).filter(|at| at.is_finite());
        let extremes = places.map(|at| [at; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let [low, high] = extremes.unwrap_or_default();
        let high = if high > low { high } else { low + low.abs().max(1.0) };
        let step = round_up(high / STEPS - low / STEPS);
        Self { ends: [low, high], step: if log { step.max(1.0) } else { step }, log }
    }

    /// Widened to its next marks.
    fn rounded(self) -> Self {
        let [low, high] = self.ends.map(|end| end / self.step);
        Self { ends: [low.floor() * self.step, high.ceil() * self.step], ..self }
    }

    /// From 0 at the low end to 1 at the high one.
    fn share(&self, value: f64) -> f32 {
        self.share_of_place(if self.log { value.max(0.0).log10() } else { value })
    }

    fn share_of_place(&self, place: f64) -> f32 {
        let [low, high] = self.ends.map(|end| end / 2.0);
        ((place / 2.0 - low) / (high - low)).clamp(0.0, 1.0) as f32
    }

    /// The share and the number of each mark.
    fn marks(&self) -> impl Iterator<Item = (f32, String)> {
        let first = (self.ends[0] / self.step - 1e-9).ceil();
        let places = (0..2 * STEPS as usize).map(move |mark| (first + mark as f64) * self.step);
        places.take_while(|&at| at - 1e-9 * self.step <= self.ends[1]).map(|at| {
            let label = if self.log { number(10f64.powf(at), 10f64.powf(at)) } else { number(at, self.step) };
            (self.share_of_place(at), label)
        })
    }
}

/// `value` with the digits that tell multiples of `step` apart.
fn number(value: f64, step: f64) -> String {
    let exponent = |value: f64| (value.abs().log10() + 1e-9).floor() as i32;
    match exponent(step) {
        _ if value == 0.0 => "0".into(),
        last @ -4..=5 => format!("{value:.*}", (-last).max(0) as usize),
        last => format!("{value:.*e}", (exponent(value) - last).max(0) as usize),
    }
}

/// A picture of `chart`.
pub fn chart(chart: &Chart) -> Image {
    let points = || chart.series.iter().flat_map(|series| &series.points);
    let x = Axis::spanning(points().map(|point| point[0]), false);
    let floor = chart.filled.then_some(if chart.log_y { 0.5 } else { 0.0 });
    let y = Axis::spanning(points().map(|point| point[1]).chain(floor), chart.log_y).rounded();
    let mut canvas = Canvas::new(SIZE[0], SIZE[1]);
    draw_frame(&mut canvas, chart, &x, &y);
    let colours =
        || chart.series.iter().zip(COLOURS.iter().cycle()).map(|(own, &next)| own.colour.unwrap_or(next));
    for (series, colour) in chart.series.iter().zip(colours()) {
        let finite = series.points.iter().filter(|point| point.iter().all(|value| value.is_finite()));
        let spans =
            column_spans(&finite.map(|point| [x.share(point[0]), y.share(point[1])]).collect::<Vec<_>>());
        draw_curve(&mut canvas, &spans, colour, chart.filled);
    }
    if chart.series.len() > 1 {
        draw_key(&mut canvas, chart, colours());
    }
    canvas.into_image()
}

fn draw_frame(canvas: &mut Canvas, chart: &Chart, x: &Axis, y: &Axis) {
    let bottom = PLOT.top + PLOT.height;
    for (share, label) in y.marks() {
        let top = bottom - (share * PLOT.height as f32).round() as usize;
        canvas.fill(Rectangle { top, height: 1, ..PLOT }, |_, _| GRID);
        NUMBER.draw(canvas, &label, (PLOT.left - 12) as f32 - NUMBER.width(&label), top + 6);
    }
    for (share, label) in x.marks() {
        let left = PLOT.left + (share * PLOT.width as f32).round() as usize;
        canvas.fill(Rectangle { left, top: bottom, width: 1, height: 8 }, |_, _| FAINT_INK);
        NUMBER.draw(canvas, &label, left as f32 - NUMBER.width(&label) / 2.0, bottom + 30);
    }
    canvas.fill(Rectangle { top: bottom, height: 1, ..PLOT }, |_, _| FAINT_INK);
    canvas.fill(Rectangle { width: 1, ..PLOT }, |_, _| FAINT_INK);
    NAME.draw(canvas, &NAME.wrap(&chart.title, SIZE[0] - 2 * MARGIN, 1).concat(), MARGIN as f32, 44);
    NUMBER.draw(canvas, &chart.y_label, MARGIN as f32, PLOT.top - 24);
    let left = (PLOT.left + PLOT.width / 2) as f32 - NUMBER.width(&chart.x_label) / 2.0;
    NUMBER.draw(canvas, &chart.x_label, left, bottom + 68);
}

/// Beside the name of the y axis, for as many curves as there is room.
fn draw_key(canvas: &mut Canvas, chart: &Chart, colours: impl Iterator<Item = Colour>) {
    let mut left = (MARGIN as f32 + NUMBER.width(&chart.y_label) + 56.0).max(PLOT.left as f32);
    for (series, colour) in chart.series.iter().zip(colours) {
        if left + 32.0 + NUMBER.width(&series.name) > (SIZE[0] - MARGIN) as f32 {
            NUMBER.draw(canvas, "…", left, PLOT.top - 24);
            return;
        }
        canvas
            .fill(Rectangle { left: left as usize, top: PLOT.top - 33, width: 24, height: 4 }, |_, _| colour);
        left = NUMBER.draw(canvas, &series.name, left + 32.0, PLOT.top - 24) + 28.0;
    }
}

/// For each column of the plot, the least and the greatest share that the curve takes in it.
fn column_spans(shares: &[[f32; 2]]) -> Vec<Option<[f32; 2]>> {
    let mut spans: Vec<Option<[f32; 2]>> = vec![None; PLOT.width + 1];
    for (from, to) in shares.iter().zip(shares.iter().skip(1).chain(shares.last())) {
        let [start, end] = [from[0], to[0]].map(|share| share * PLOT.width as f32);
        let height = |at: f32| from[1] + (to[1] - from[1]) * ((at - start) / (end - start)).clamp(0.0, 1.0);
        for (column, span) in spans.iter_mut().enumerate().take(end as usize + 1).skip(start as usize) {
            let [a, b] =
                if end > start { [column, column + 1].map(|at| height(at as f32)) } else { [from[1], to[1]] };
            let [low, high] = span.unwrap_or([a; 2]);
            *span = Some([low.min(a).min(b), high.max(a).max(b)]);
        }
    }
    spans
}

fn draw_curve(canvas: &mut Canvas, spans: &[Option<[f32; 2]>], colour: Colour, filled: bool) {
    let bottom = (PLOT.top + PLOT.height) as f32;
    for (x, span) in (PLOT.left..).zip(spans) {
        let Some([low, high]) = span.map(|span| span.map(|share| bottom - share * PLOT.height as f32)) else {
            continue;
        };
        if filled {
            (high as i64..bottom as i64).for_each(|y| canvas.blend(x as i64, y, colour, FILL_OPACITY));
        }
        for down in 0..=(low - high) as usize {
            canvas.disc([x as f32 + 0.5, high + 0.5 + down as f32], LINE_RADIUS, colour, 1.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: [f64; 2], log: bool) -> Vec<String> {
        Axis::spanning(values.into_iter(), log).marks().map(|mark| mark.1).collect()
    }

    #[test]
    fn marks_are_round_and_inside_the_range() {
        assert_eq!(labels([0.0, 256.0], false), ["0", "50", "100", "150", "200", "250"]);
        assert_eq!(labels([-0.25, 0.6], false), ["-0.2", "0", "0.2", "0.4", "0.6"]);
        assert_eq!(labels([1e-9, 1e7], true), ["1e-5", "1", "100000"]);
        assert_eq!(labels([1e7, 1.7e7], false)[1], "1.1e7");
        assert!(!labels([f64::MIN, f64::MAX], false).is_empty());
    }

    #[test]
    fn a_spike_narrower_than_a_pixel_is_kept() {
        let spans = column_spans(&[[0.0, 0.0], [0.5, 0.0], [0.5, 1.0], [0.5, 0.0], [1.0, 0.0]]);
        assert_eq!(spans[PLOT.width / 2], Some([0.0, 1.0]));
        assert_eq!(spans.iter().filter(|span| **span == Some([0.0; 2])).count(), PLOT.width);
    }
}
