//! The photos of a block as dots, and their pairs as lines.

mod places;

use tiepoint_image::{Image, Samples};

use crate::canvas::{BACKDROP, Canvas, Colour, INK, PAPER, Rectangle};
use crate::chart::COLOURS;
use crate::layout::MARGIN;
use crate::legend::{NAME, NUMBER};
use crate::scale::round_up;

pub const SIZE: [usize; 2] = [1400, 1100];
pub const PANEL: Rectangle = Rectangle { left: MARGIN, top: 64, width: SIZE[0] - 2 * MARGIN, height: 970 };
const PADDING: f64 = 40.0;
const WEAK: Colour = [215, 25, 28];
/// A pair of this many tie points is drawn at its strongest.
const STRONG: f32 = 1500.0;
/// A larger block has only its weak photos named.
const MOST_NAMED: usize = 40;

/// A photo.
#[derive(Default)]
pub struct Node {
    /// What it is called.
    pub name: String,
    /// Latitude and longitude in degrees.
    pub place: Option<[f64; 2]>,
    /// The connected group that it is in, from the largest.
    pub group: usize,
    /// Whether it is ringed.
    pub weak: bool,
}

/// A picture of `nodes` under `title`, and of `edges` with their numbers of tie points.
///
/// It is a map if most nodes have a place. Otherwise the edges alone lay it out.
pub fn graph(nodes: &[Node], edges: &[([usize; 2], usize)], title: &str) -> Image {
    let (points, is_map) = places::of(nodes, edges);
    let extreme = |axis: usize, pick: fn(f64, f64) -> f64| {
        points.iter().map(|point| point[axis]).reduce(pick).unwrap_or(0.0)
    };
    let ([low, high], room) = (
        [f64::min, f64::max].map(|pick| [0, 1].map(|axis| extreme(axis, pick))),
        [PANEL.width, PANEL.height].map(|side| side as f64),
    );
    let scale = (0..2)
        .map(|axis| (room[axis] - 2.0 * PADDING) / (high[axis] - low[axis]).max(1e-3))
        .fold(f64::MAX, f64::min);
    let at = |node: usize| {
        [0, 1].map(|axis| {
            ([PANEL.left, PANEL.top][axis] as f64
                + room[axis] / 2.0
                + (points[node][axis] - low[axis].midpoint(high[axis])) * scale) as f32
        })
    };
    let colour = |node: usize| COLOURS[nodes[node].group.min(COLOURS.len() - 1)];

    let mut canvas = Canvas::new(SIZE[0], SIZE[1]);
    canvas.fill(PANEL, |_, _| BACKDROP);
    // The more lines there are, the fainter each.
    let ink = (4.0 / (edges.len() as f32).powf(0.35)).min(0.9);
    for &([a, b], ties) in edges {
        canvas.line([at(a), at(b)], colour(a), ink * (ties as f32 / STRONG).clamp(0.15, 1.0));
    }
    let radius = (120.0 / (nodes.len() as f32).sqrt()).clamp(1.2, 7.0);
    (0..nodes.len()).for_each(|node| canvas.disc(at(node), radius, colour(node), 1.0));
    (0..nodes.len())
        .filter(|&node| nodes[node].weak)
        .for_each(|node| ringed(&mut canvas, at(node), radius, colour(node)));
    let named = (0..nodes.len()).filter(|&node| nodes.len() <= MOST_NAMED || nodes[node].weak);
    draw_names(&mut canvas, named.take(MOST_NAMED).map(|node| (&*nodes[node].name, at(node))));
    NAME.draw(&mut canvas, title, MARGIN as f32, 44);
    draw_key(&mut canvas, is_map.then_some(scale));
    canvas.into_image()
}

/// Whether [`graph`], [`sparse_model`](crate::sparse_model) or a [`DensePreview`](crate::DensePreview) drew this, by its size and its frame.
pub fn is_graph(image: &Image) -> bool {
    // Neither a dot nor a name reaches this corner.
    let corner = ((PANEL.top + PANEL.height - 12) * SIZE[0] + PANEL.left + 12) * image.bands();
    let is_paper = |values: &[u8]| {
        values[..SIZE[0] * image.bands()].iter().all(|&value| value >= 253)
            && values[corner].abs_diff(BACKDROP[0]) < 3
    };
    [image.width(), image.height()] == SIZE
        && matches!(image.samples(), Samples::U8(values) if is_paper(values))
}

fn ringed(canvas: &mut Canvas, centre: [f32; 2], radius: f32, colour: Colour) {
    for (more, colour) in [(5.0, WEAK), (2.5, PAPER), (0.0, colour)] {
        canvas.disc(centre, radius + more, colour, 1.0);
    }
}

/// Each name above its place, unless it would cover an earlier one.
fn draw_names<'a>(canvas: &mut Canvas, names: impl Iterator<Item = (&'a str, [f32; 2])>) {
    let mut drawn: Vec<[f32; 3]> = Vec::new();
    for (name, [x, y]) in names {
        let width = NUMBER.width(name);
        let left = (x - width / 2.0).min((PANEL.left + PANEL.width) as f32 - width).max(PANEL.left as f32);
        if drawn.iter().all(|&[from, to, row]| left > to || left + width < from || (y - row).abs() > 20.0) {
            drawn.push([left, left + width, y]);
            NUMBER.draw(canvas, name, left, y as usize - 16);
        }
    }
}

/// `scale` is a map's, in pixels to a metre.
fn draw_key(canvas: &mut Canvas, scale: Option<f64>) {
    let baseline = SIZE[1] - 26;
    ringed(canvas, [MARGIN as f32 + 10.0, baseline as f32 - 6.0], 4.0, COLOURS[0]);
    let note =
        if scale.is_some() { "On GPS positions, north up." } else { "Laid out by the pairs; not a map." };
    NUMBER.draw(
        canvas,
        &format!("Weakly tied.   A colour for each group; darker lines have more tie points.   {note}"),
        MARGIN as f32 + 28.0,
        baseline,
    );
    if let Some(scale) = scale {
        let metres = round_up(80.0 / scale);
        let (length, unit) = if metres < 1e3 { (metres, "m") } else { (metres / 1e3, "km") };
        draw_scale_bar(
            canvas,
            [SIZE[0] - MARGIN, baseline],
            metres * scale,
            &format!("{} {unit}", length as f32),
        );
    }
}

/// A bar of `length` pixels that ends at `right`, after its `label`.
pub fn draw_scale_bar(canvas: &mut Canvas, [right, baseline]: [usize; 2], length: f64, label: &str) {
    let width = length as usize;
    canvas.fill(Rectangle { left: right - width, top: baseline - 8, width, height: 3 }, |_, _| INK);
    NUMBER.draw(canvas, label, (right - width) as f32 - NUMBER.width(label) - 10.0, baseline);
}
