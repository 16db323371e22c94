//! Registered scans from above and from the side: once by scan, and once by their distance from each other.

use tiepoint_image::Image;

use crate::canvas::{BACKDROP, Canvas, Colour, FAINT_INK, INK, Rectangle, mix};
use crate::layout::MARGIN;
use crate::legend::{self, NAME, NUMBER};
use crate::scale::{Scale, round_up};
use crate::text::Style;

const PANEL_WIDTH: usize = 900;
/// The least and the greatest height of a panel.
const MIN_PANEL_HEIGHT: usize = 160;
const MAX_PANEL_HEIGHT: usize = 800;
const WIDTH: usize = 2 * PANEL_WIDTH + 3 * MARGIN;
const CAPTION: usize = 44;
const TITLE: Style = Style { size: 36, colour: INK };
/// Of points that have no distance.
const ALONE: Colour = [205, 209, 215];
/// Paul Tol's muted colours, which stay apart with any colour vision.
const COLOURS: [Colour; 9] = [
    [204, 102, 119],
    [51, 34, 136],
    [221, 204, 119],
    [17, 119, 51],
    [136, 204, 238],
    [136, 34, 85],
    [68, 170, 153],
    [153, 153, 51],
    [170, 68, 153],
];
/// The key has this many names to a row, and at most this many rows.
const KEY_COLUMNS: usize = 3;
const MAX_KEY_ROWS: usize = 8;
/// This share of the points may fall outside each edge of a view.
const CLIPPED: f64 = 0.01;

/// One scan in the common frame.
pub struct Layer {
    /// For the key.
    pub name: String,
    /// Finite.
    pub points: Vec<[f64; 3]>,
    /// Each point's distance from the other scans; NaN where there are none.
    pub gaps: Vec<f32>,
}

/// A view along an axis, with x to the right.
struct View {
    name: &'static str,
    /// The axis that points up.
    up: usize,
    height: usize,
    /// The point in the middle, and the pixels to a unit.
    middle: [f64; 3],
    zoom: f64,
}

/// A picture of `layers` under `title`.
pub fn scans(layers: &[Layer], title: &str) -> Image {
    let views = views(layers);
    let mut gaps: Vec<f32> = layers
        .iter()
        .flat_map(|layer| layer.gaps.iter().step_by(7))
        .copied()
        .filter(|gap| gap.is_finite())
        .collect();
    gaps.sort_unstable_by(f32::total_cmp);
    // Edges and whatever moved give a long tail.
    let scale = Scale::up_to(
        gaps.get(gaps.len() * 9 / 10).map_or(1.0, |&gap| f64::from(gap).max(1e-3 / views[0].zoom)),
        true,
    );
    let rows = layers.len().div_ceil(KEY_COLUMNS).min(MAX_KEY_ROWS);
    let panels: usize = views.iter().map(|view| CAPTION + view.height).sum();
    let mut canvas = Canvas::new(
        WIDTH,
        MARGIN + TITLE.size + panels + legend::HEIGHT.max(36 * rows + 2 * MARGIN) + MARGIN,
    );
    let mut top = MARGIN + TITLE.size;
    TITLE
        .wrap(title, WIDTH - 2 * MARGIN, 1)
        .iter()
        .for_each(|line| _ = TITLE.draw(&mut canvas, line, MARGIN as f32, top - 8));
    for view in &views {
        let panel = |column: usize| Rectangle {
            left: MARGIN + column * (PANEL_WIDTH + MARGIN),
            top: top + CAPTION,
            width: PANEL_WIDTH,
            height: view.height,
        };
        view.draw(&mut canvas, panel(0), layers, |layer, _| Some(colour_of(layer)));
        view.draw(&mut canvas, panel(1), layers, |_, gap| gap.is_finite().then(|| scale.colour(gap.into())));
        top += CAPTION + view.height;
    }
    draw_key(&mut canvas, top + 26, layers);
    let left = NAME.draw(&mut canvas, "Distance between scans", (PANEL_WIDTH + 2 * MARGIN) as f32, top + 45)
        as usize;
    legend::draw_bar(
        &mut canvas,
        Rectangle { left: left + 44, top: top + 26, width: 520, height: 22 },
        &scale,
    );
    canvas.into_image()
}

/// After the first round the colours come darker, and then paler.
fn colour_of(layer: usize) -> Colour {
    let (over, share) = [(INK, 0.0), (INK, 0.5), (BACKDROP, 0.45)][layer / COLOURS.len() % 3];
    mix(COLOURS[layer % COLOURS.len()], over, share)
}

fn views(layers: &[Layer]) -> [View; 2] {
    let spans = [0, 1, 2].map(|axis| {
        let mut values: Vec<f64> =
            layers.iter().flat_map(|layer| layer.points.iter().step_by(7)).map(|point| point[axis]).collect();
        values.sort_unstable_by(f64::total_cmp);
        let tail = (values.len() as f64 * CLIPPED) as usize;
        [values.get(tail), values.iter().nth_back(tail)].map(|end| end.copied().unwrap_or(0.0))
    });
    let (sides, middle) =
        (spans.map(|[low, high]| 1.1 * (high - low)), spans.map(|[low, high]| low.midpoint(high)));
    let zoom =
        (PANEL_WIDTH as f64 / sides[0]).min(MAX_PANEL_HEIGHT as f64 / sides[1].max(sides[2])).min(1e30);
    [("From above (x, y)", 1), ("From the side (x, z)", 2)].map(|(name, up)| View {
        name,
        up,
        height: ((sides[up] * zoom) as usize).clamp(MIN_PANEL_HEIGHT, MAX_PANEL_HEIGHT),
        middle,
        zoom,
    })
}

impl View {
    /// Each pixel shows the nearest point that has a colour, which comes from its layer's number and its gap.
    fn draw(
        &self,
        canvas: &mut Canvas,
        panel: Rectangle,
        layers: &[Layer],
        colour: impl Fn(usize, f32) -> Option<Colour>,
    ) {
        let mut front: Vec<Option<(bool, f64, Colour)>> = vec![None; panel.width * panel.height];
        for (number, layer) in layers.iter().enumerate() {
            for (index, (point, &gap)) in layer.points.iter().zip(&layer.gaps).enumerate() {
                let at = |axis: usize| (point[axis] - self.middle[axis]) * self.zoom;
                let (x, y) = (0.5 * panel.width as f64 + at(0), 0.5 * panel.height as f64 - at(self.up));
                // A little jitter in depth lets scans of one surface show through each other.
                let nearness =
                    if self.up == 1 { at(2) } else { -at(1) } + (index as f64 * 0.618_034).fract() * 3.0;
                let own =
                    colour(number, gap).map_or((false, nearness, ALONE), |colour| (true, nearness, colour));
                for (x, y) in [(x, y), (x - 0.5, y), (x, y - 0.5), (x - 0.5, y - 0.5)] {
                    if (0.0..panel.width as f64).contains(&x) && (0.0..panel.height as f64).contains(&y) {
                        let pixel = &mut front[y as usize * panel.width + x as usize];
                        *pixel = pixel.filter(|other| (other.0, other.1) > (own.0, own.1)).or(Some(own));
                    }
                }
            }
        }
        canvas.fill(panel, |x, y| {
            let Some((_, nearness, colour)) = front[y * panel.width + x] else { return BACKDROP };
            // A pixel beside a much nearer one is darkened, which outlines walls.
            let beside =
                [1, panel.width].map(|step| front.get(y * panel.width + x + step).copied().flatten());
            let drop = beside.into_iter().flatten().map(|other| other.1 - nearness).fold(0.0, f64::max);
            mix(colour, INK, ((drop - 4.0) / 40.0).clamp(0.0, 0.4) as f32)
        });
        NAME.draw(canvas, self.name, panel.left as f32, panel.top - 10);
        let length = round_up(90.0 / self.zoom);
        let (label, width) = (format!("{}", length as f32), (length * self.zoom) as usize);
        let left = panel.left + panel.width - width;
        canvas.fill(Rectangle { left, top: panel.top - 18, width, height: 4 }, |_, _| FAINT_INK);
        NUMBER.draw(canvas, &label, left as f32 - NUMBER.width(&label) - 10.0, panel.top - 10);
    }
}

fn draw_key(canvas: &mut Canvas, top: usize, layers: &[Layer]) {
    let (width, places) = (PANEL_WIDTH / KEY_COLUMNS, KEY_COLUMNS * MAX_KEY_ROWS);
    for (number, layer) in layers.iter().enumerate().take(places) {
        let swatch = Rectangle {
            left: MARGIN + number % KEY_COLUMNS * width,
            top: top + number / KEY_COLUMNS * 36,
            width: 22,
            height: 22,
        };
        let name = if number + 1 == places && layers.len() > places {
            format!("and {} more", layers.len() - number)
        } else {
            canvas.fill(swatch, |_, _| colour_of(number));
            layer.name.clone()
        };
        NUMBER
            .wrap(&name, width - 40, 1)
            .iter()
            .for_each(|line| _ = NUMBER.draw(canvas, line, (swatch.left + 32) as f32, swatch.top + 18));
    }
}

#[cfg(test)]
mod tests {
    use tiepoint_image::Samples;

    use super::*;

    #[test]
    fn each_scan_has_its_colour_and_strays_do_not_set_the_view() {
        let layer = |start: f64| {
            let points =
                (0..10_000).map(|index| [start + f64::from(index % 100), 5e6 + f64::from(index / 100), 0.0]);
            Layer {
                name: "a\nb".into(),
                points: std::iter::once([1e9; 3]).chain(points).collect(),
                gaps: vec![0.01; 10_001],
            }
        };
        let picture = scans(&[layer(0.0), layer(150.0)], "two");
        let Samples::U8(values) = picture.samples() else { panic!() };
        for colour in &COLOURS[..2] {
            assert!(values.as_chunks::<3>().0.iter().filter(|pixel| *pixel == colour).count() > 10_000);
        }
        assert_eq!(scans(&[], "").width(), WIDTH);
    }
}
