//! Where two images go in a picture. All lengths are in the picture's pixels.

use crate::canvas::Rectangle;

pub const MARGIN: usize = 28;
/// The room above each panel for its label.
const LABEL_HEIGHT: usize = 48;
const GAP: usize = 20;
/// The picture's width without its margins.
const WIDEST: usize = 2000 - 2 * MARGIN;
/// Enough for the legend.
const NARROWEST: usize = 1040;
/// The width that a panel takes up at least: enough for its label.
const LABEL_WIDTH: usize = 260;
const TALLEST_PANEL: f64 = 1200.0;
const TALLEST_STACKED_PANEL: f64 = 800.0;
/// Small images are enlarged to this height.
const ENLARGED_HEIGHT: f64 = 640.0;
/// Images that would be lower than this side by side are stacked.
const LOWEST_SIDE_BY_SIDE: f64 = 440.0;
/// A sliver is thickened to this, so that its points can be seen.
const THINNEST_PANEL: f64 = 16.0;

pub struct Layout {
    pub panels: [Rectangle; 2],
    /// The picture's.
    pub width: usize,
}

impl Layout {
    /// Lays out images of `sizes` (width, height) from the top of the picture.
    pub fn of(sizes: [[usize; 2]; 2]) -> Self {
        let aspects = sizes.map(|[width, height]| width as f64 / height as f64);
        let filling_height = (WIDEST - GAP) as f64 / (aspects[0] + aspects[1]);
        let natural_height = (sizes[0][1].max(sizes[1][1]) as f64).max(ENLARGED_HEIGHT);
        let stacked = filling_height < LOWEST_SIDE_BY_SIDE;
        let (widest, tallest) = if stacked {
            (WIDEST, natural_height.min(TALLEST_STACKED_PANEL))
        } else {
            (WIDEST - GAP - LABEL_WIDTH, natural_height.min(filling_height).min(TALLEST_PANEL))
        };
        let [first, mut second] = aspects.map(|aspect| {
            let height = tallest.min(widest as f64 / aspect);
            let [width, height] =
                [height * aspect, height].map(|side| side.max(THINNEST_PANEL).round() as usize);
            Rectangle { left: MARGIN, top: LABEL_HEIGHT, width, height }
        });
        let slot = |panel: Rectangle| panel.width.max(LABEL_WIDTH);
        if stacked {
            second.top += first.height + LABEL_HEIGHT;
        } else {
            second.left += slot(first) + GAP;
        }
        let right = (first.left + slot(first)).max(second.left + slot(second)).max(MARGIN + NARROWEST);
        Self { panels: [first, second], width: right + MARGIN }
    }

    pub fn move_down(&mut self, distance: usize) {
        self.panels.iter_mut().for_each(|panel| panel.top += distance);
    }

    /// The first row under both panels.
    pub fn bottom(&self) -> usize {
        let [first, second] = self.panels.map(|panel| panel.top + panel.height);
        first.max(second)
    }
}
