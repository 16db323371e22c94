//! The corners of a whole image of any size, a tile at a time.

use tiepoint_core::{Context, Error, Result};
use tiepoint_image::Band;
use tiepoint_image::tiling::Tile;

use super::{Cells, Corner, MAX_CELL, REACH, corners};
use crate::tiles;

/// Settings of [`harris`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct HarrisOptions {
    /// Each square of this side in pixels gives its best corner: from 4 to 1024.
    pub cell: usize,
}

impl Default for HarrisOptions {
    fn default() -> Self {
        Self { cell: 32 }
    }
}

impl HarrisOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        Error::require((4..=MAX_CELL).contains(&self.cell), "cell", self.cell, "from 4 to 1024")
    }
}

/// The best Harris corner of each cell of a grid, from the top down. None lies within 6 pixels of the
/// image's edge, or of a pixel without data.
pub fn harris(context: &Context, band: Band, options: &HarrisOptions) -> Result<Vec<Corner>> {
    options.validate()?;
    band.validate()?;
    let in_tile = |context: &Context, tile: &Tile| {
        let (plane, gain) = band.upload(context, tile.extent, 1)?;
        let found = corners(context, &plane, &Cells::of_core(tile, options.cell))?;
        let [left, top] = tile.extent.start.map(|start| start as f64);
        let placed =
            |own: Corner| Corner { x: own.x + left, y: own.y + top, response: own.response / gain.powi(4) };
        Ok(found.into_iter().map(placed).collect())
    };
    context.stage("harris", || {
        let mut all =
            tiles::each(context, "harris", &tiles::cut(band.size(1), options.cell, REACH), 1.0, in_tile)?;
        all.sort_by_key(|corner| (corner.y + 0.5) as usize / options.cell);
        Ok(all)
    })
}

impl Cells {
    /// The cells of a tile's core, in the pixels of its extent.
    pub(crate) fn of_core(tile: &Tile, side: usize) -> Self {
        let origin = [0, 1].map(|axis| tile.core.start[axis] - tile.extent.start[axis]);
        Self { origin, side, count: tile.core.size().map(|length| length.div_ceil(side)) }
    }
}
