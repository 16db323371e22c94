//! A few depth maps in a row, with one colour scale.

use std::collections::BTreeMap;

use tiepoint_core::quantile;
use tiepoint_scene::DepthMap;

use crate::canvas::{BACKDROP, Canvas, Rectangle};
use crate::layout::MARGIN;
use crate::legend::{self, NO_DATA, NUMBER};
use crate::scale::Scale;

const MAX_MAPS: usize = 4;
/// The most pixels that a map takes up, across and down.
const MAP_SIZE: [usize; 2] = [306, 210];
const GAP: usize = 24;
const LABEL_HEIGHT: usize = 34;
/// This share of the depths may lie beyond each end of the scale, which spans at least this share of its start.
const CLIPPED_SHARE: f64 = 0.02;
const MIN_SPAN: f64 = 0.01;

pub struct Maps {
    /// The views to show, which are spread over the block.
    chosen: Vec<usize>,
    thumbnails: BTreeMap<usize, Thumbnail>,
}

struct Thumbnail {
    name: String,
    size: [usize; 2],
    /// Row after row.
    depths: Vec<Option<f32>>,
}

impl Maps {
    pub fn new(views: usize) -> Self {
        let count = views.min(MAX_MAPS);
        let chosen = (0..count).map(|place| (2 * place + 1) * views / (2 * count)).collect();
        Self { chosen, thumbnails: BTreeMap::new() }
    }

    pub fn add(&mut self, view: usize, name: &str, map: &DepthMap) {
        if self.chosen.contains(&view) && !map.pixels.is_empty() {
            self.thumbnails.insert(view, Thumbnail::of(map, name));
        }
    }

    /// Fills `area`, and draws the key under it.
    pub fn draw(&self, canvas: &mut Canvas, area: Rectangle, unit: Option<&str>) {
        canvas.fill(area, |_, _| BACKDROP);
        let Some(scale) = self.scale() else { return };
        for (place, Thumbnail { name, size: [width, height], depths }) in self.thumbnails.values().enumerate()
        {
            let left = area.left + GAP + place * (MAP_SIZE[0] + GAP);
            let panel = Rectangle { left, top: area.top + LABEL_HEIGHT, width: *width, height: *height };
            canvas.fill(panel, |x, y| {
                depths[y * width + x].map_or(NO_DATA, |depth| scale.colour(depth.into()))
            });
            for line in NUMBER.wrap(name, MAP_SIZE[0], 1) {
                NUMBER.draw(canvas, &line, left as f32, panel.top - 10);
            }
        }
        draw_key(canvas, area.top + area.height + 10, &scale, unit);
    }

    fn scale(&self) -> Option<Scale> {
        let depths =
            self.thumbnails.values().flat_map(|map| &map.depths).flatten().map(|&depth| f64::from(depth));
        let (near, far) = (quantile(depths.clone(), CLIPPED_SHARE)?, quantile(depths, 1.0 - CLIPPED_SHARE)?);
        Some(Scale::between(near, far.max(near * (1.0 + MIN_SPAN)), true))
    }
}

impl Thumbnail {
    /// Each pixel takes the nearest one of the `map`, since a mean would invent depths at edges and fill holes.
    fn of(map: &DepthMap, name: &str) -> Self {
        let zoom = |axis: usize| MAP_SIZE[axis] as f64 / map.size[axis] as f64;
        let size = map.size.map(|side| ((side as f64 * zoom(0).min(zoom(1))) as usize).max(1));
        let source = |at: usize, axis: usize| (2 * at + 1) * map.size[axis] / (2 * size[axis]);
        let depth = |index: usize| {
            let pixel = map.pixels[source(index / size[0], 1) * map.size[0] + source(index % size[0], 0)];
            pixel.inverse_depth.is_normal().then(|| pixel.inverse_depth.recip())
        };
        Self { name: name.into(), size, depths: (0..size[0] * size[1]).map(depth).collect() }
    }
}

fn draw_key(canvas: &mut Canvas, top: usize, scale: &Scale, unit: Option<&str>) {
    let (label, baseline) = (format!("Depth ({})", unit.unwrap_or("the model's units")), top + 16);
    let left = NUMBER.draw(canvas, &label, MARGIN as f32, baseline) as usize + 36;
    let bar = Rectangle { left, top, width: 480, height: 18 };
    legend::draw_bar(canvas, bar, scale);
    let swatch = Rectangle { left: left + bar.width + 64, width: 44, ..bar };
    canvas.fill(swatch, |_, _| NO_DATA);
    NUMBER.draw(canvas, "No depth", (swatch.left + swatch.width + 12) as f32, baseline);
}
