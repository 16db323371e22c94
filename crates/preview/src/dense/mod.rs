//! A dense cloud, shaded, in colour and from the side, above some of its depth maps.

mod framing;
mod maps;
mod points;
mod sample;
#[cfg(test)]
mod tests;

use tiepoint_cloud::Cloud;
use tiepoint_image::Image;
use tiepoint_scene::{DepthMap, SparseModel};

use self::framing::Framing;
use self::maps::Maps;
use self::points::Splats;
use self::sample::Sample;
use crate::canvas::{Canvas, Rectangle};
use crate::graph::{PANEL, SIZE};
use crate::layout::MARGIN;
use crate::legend::NAME;

const GAP: usize = 16;
const SHADED_VIEW: Rectangle = Rectangle { width: (PANEL.width - GAP) / 2, height: 440, ..PANEL };
const COLOURED_VIEW: Rectangle = Rectangle { left: PANEL.left + SHADED_VIEW.width + GAP, ..SHADED_VIEW };
const SIDE_VIEW: Rectangle = Rectangle { top: PANEL.top + SHADED_VIEW.height + GAP, height: 230, ..PANEL };
const MAPS_TOP: usize = SIDE_VIEW.top + SIDE_VIEW.height + GAP;
const MAPS: Rectangle = Rectangle { top: MAPS_TOP, height: PANEL.top + PANEL.height - MAPS_TOP, ..PANEL };
/// The room for a label at the top of each panel.
const LABEL_HEIGHT: usize = 34;

/// What a [`DensePreview`] needs to know of the block.
pub struct DenseScene<'a> {
    /// Only the rotations of its cameras are used.
    pub model: &'a SparseModel,
    /// The symbol of the unit of lengths, if the model is on a map or in a grid.
    pub unit: Option<&'a str>,
    /// Whether its z points up.
    pub is_upright: bool,
}

/// Collects an even sample of a cloud and a few small depth maps, in under 100 MB whatever the size of the block.
pub struct DensePreview {
    sample: Sample,
    maps: Maps,
}

impl DensePreview {
    /// For a block of this many `views`.
    pub fn new(views: usize) -> Self {
        Self { sample: Sample::default(), maps: Maps::new(views) }
    }

    /// Takes the depth `map` of one `view`, and its `part` of the cloud. The order of the views does not matter.
    pub fn add(&mut self, view: usize, name: &str, map: &DepthMap, part: &Cloud) {
        self.sample.add(view, part);
        self.maps.add(view, name, map);
    }

    /// The picture, under `title`. [`is_graph`](crate::is_graph) knows it too.
    pub fn draw(&self, scene: &DenseScene, title: &str) -> Image {
        let mut canvas = Canvas::new(SIZE[0], SIZE[1]);
        let framing = Framing::new(scene, &self.sample);

        let mut oblique = framing.oblique(SHADED_VIEW);
        let splats = Splats::new(&oblique, &self.sample);
        splats.draw_shaded(&mut canvas, SHADED_VIEW);
        oblique.annotate(&mut canvas, "Shaded by its normals", None);
        oblique.area = COLOURED_VIEW;
        splats.draw_coloured(&mut canvas, COLOURED_VIEW);
        oblique.annotate(&mut canvas, "In its colours", scene.unit);

        let (side, direction) = framing.edge_on(SIDE_VIEW);
        let percent = 100.0 * points::draw_density(&mut canvas, &side, &self.sample);
        let label =
            format!("{direction}. Darker where points are denser; {percent:.2}% of them lie outside.");
        side.annotate(&mut canvas, &label, scene.unit);

        self.maps.draw(&mut canvas, MAPS, scene.unit);
        for line in NAME.wrap(title, PANEL.width, 1) {
            NAME.draw(&mut canvas, &line, MARGIN as f32, 44);
        }
        canvas.into_image()
    }
}
