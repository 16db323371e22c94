//! A few depth maps in a row, each with its colour scale.

use std::collections::BTreeMap;

use tiepoint_core::quantile;
use tiepoint_scene::{DepthMap, DepthPixel};

use super::LABEL_HEIGHT;
use crate::canvas::{BACKDROP, Canvas, Rectangle};
use crate::legend::{self, NO_DATA, NUMBER};
use crate::scale::Scale;

const MAX_MAPS: usize = 4;
/// The most pixels that a map takes up, across and down. Its name stays clear of the corner that `is_graph` tests.
const MAP_SIZE: [usize; 2] = [296, 188];
/// Between two maps, and before the first.
const GAP: usize = 44;
const INDENT: usize = 16;
const BAR_HEIGHT: usize = 16;
/// This share of the depths may lie beyond each end of the scale, which spans at least this share of its start.
const CLIPPED_SHARE: f64 = 0.03;
const MIN_SPAN: f64 = 0.01;

/// The views fall into equal runs, and one stands for each: that nearest to its middle, of those with any depth.
pub struct Maps {
    views: usize,
    /// By the number of their run.
    chosen: BTreeMap<usize, Thumbnail>,
}

struct Thumbnail {
    view: usize,
    name: String,
    size: [usize; 2],
    /// Row after row.
    depths: Vec<Option<f32>>,
}

impl Maps {
    pub fn new(views: usize) -> Self {
        Self { views, chosen: BTreeMap::new() }
    }

    pub fn add(&mut self, view: usize, name: &str, map: &DepthMap) {
        let run = view * MAX_MAPS / self.views;
        let middle = (2 * run + 1) * self.views / (2 * MAX_MAPS);
        let rank = |view: usize| (view.abs_diff(middle), view);
        let is_nearer = self.chosen.get(&run).is_none_or(|chosen| rank(view) < rank(chosen.view));
        if is_nearer && map.pixels.iter().any(DepthPixel::is_valid) {
            self.chosen.insert(run, Thumbnail::of(view, name, map));
        }
    }

    /// Fills `area`, and draws the scales under it.
    pub fn draw(&self, canvas: &mut Canvas, area: Rectangle, unit: Option<&str>) {
        canvas.fill(area, |_, _| BACKDROP);
        let label = format!(
            "Some depth maps, in {}. Pale pixels have no depth.",
            unit.unwrap_or("the model's units")
        );
        NUMBER.draw(canvas, &label, (area.left + INDENT) as f32, area.top + 24);
        let bottom = area.top + area.height;
        for (place, thumbnail) in self.chosen.values().enumerate() {
            let (left, [width, height]) = (area.left + INDENT + place * (MAP_SIZE[0] + GAP), thumbnail.size);
            let scale = thumbnail.scale();
            canvas.fill(Rectangle { left, top: area.top + LABEL_HEIGHT, width, height }, |x, y| {
                thumbnail.depths[y * width + x].map_or(NO_DATA, |depth| scale.colour(depth.into()))
            });
            for line in NUMBER.wrap(&thumbnail.name, MAP_SIZE[0], 1) {
                NUMBER.draw(canvas, &line, left as f32, area.top + LABEL_HEIGHT + height + 20);
            }
            let bar = Rectangle { left, top: bottom + 8, width: MAP_SIZE[0], height: BAR_HEIGHT };
            legend::draw_bar(canvas, bar, &scale);
        }
    }
}

impl Thumbnail {
    /// Each pixel takes the nearest one of the `map`, since a mean would invent depths at edges and fill holes.
    fn of(view: usize, name: &str, map: &DepthMap) -> Self {
        let zoom = |axis: usize| MAP_SIZE[axis] as f64 / map.size[axis] as f64;
        let size = map.size.map(|side| ((side as f64 * zoom(0).min(zoom(1))) as usize).max(1));
        let source = |at: usize, axis: usize| (2 * at + 1) * map.size[axis] / (2 * size[axis]);
        let depth = |index: usize| {
            let pixel = map.pixels[source(index / size[0], 1) * map.size[0] + source(index % size[0], 0)];
            pixel.inverse_depth.is_normal().then(|| pixel.inverse_depth.recip())
        };
        Self { view, name: name.into(), size, depths: (0..size[0] * size[1]).map(depth).collect() }
    }

    fn scale(&self) -> Scale {
        let depths = self.depths.iter().flatten().map(|&depth| f64::from(depth));
        let [near, far] =
            [CLIPPED_SHARE, 1.0 - CLIPPED_SHARE].map(|share| quantile(depths.clone(), share).unwrap_or(1.0));
        Scale::between(near, far.max(near * (1.0 + MIN_SPAN)), true)
    }
}
