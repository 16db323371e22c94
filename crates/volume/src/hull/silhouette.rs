//! Which pixels of a view show the object.

use tiepoint_core::{Error, Result};
use tiepoint_image::Image;

/// The most pixels along a side of a silhouette.
pub const MAX_SILHOUETTE_SIDE: usize = 1 << 15;
/// The side of the tiles that pixels are kept and summed in.
pub(super) const TILE: usize = 4;

/// One bit for each pixel: whether it shows the object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Silhouette {
    size: [usize; 2],
    /// Row after row, each with its pixels row after row. Bits outside the frame are clear.
    tiles: Vec<u16>,
}

impl Silhouette {
    /// Of the pixels (x, y) at which `shows_object`.
    pub fn new(width: usize, height: usize, shows_object: impl Fn(usize, usize) -> bool) -> Result<Self> {
        Self::check_size([width, height])?;
        let tiles = vec![0; width.div_ceil(TILE) * height.div_ceil(TILE)];
        let mut silhouette = Self { size: [width, height], tiles };
        silhouette.fill(shows_object);
        Ok(silhouette)
    }

    /// Refuses a width and height past the limit.
    #[doc(hidden)]
    pub fn check_size(size @ [width, height]: [usize; 2]) -> Result<()> {
        match size.iter().all(|side| (1..=MAX_SILHOUETTE_SIDE).contains(side)) {
            true => Ok(()),
            false => Err(Error::InvalidInput(format!(
                "a mask of {width} x {height} pixels is outside the limit of 1 to {MAX_SILHOUETTE_SIDE} a side"
            ))),
        }
    }

    /// Replaces all pixels, without allocating.
    pub fn fill(&mut self, shows_object: impl Fn(usize, usize) -> bool) {
        let [width, height] = self.size;
        self.tiles.fill(0);
        for y in 0..height {
            let row = &mut self.tiles[y / TILE * width.div_ceil(TILE)..];
            for x in 0..width {
                row[x / TILE] |= u16::from(shows_object(x, y)) << (y % TILE * TILE + x % TILE);
            }
        }
    }

    /// Width and height.
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// Whether a pixel shows the object. None outside the frame does.
    #[inline]
    pub fn contains(&self, x: usize, y: usize) -> bool {
        let [width, height] = self.size;
        x < width
            && y < height
            && self.tiles[y / TILE * width.div_ceil(TILE) + x / TILE] >> (y % TILE * TILE + x % TILE) & 1 == 1
    }

    /// As one band of 8 bits, with 255 for the object.
    pub fn to_image(&self) -> Result<Image> {
        let [width, height] = self.size;
        let levels = (0..height).flat_map(|y| (0..width).map(move |x| 255 * u8::from(self.contains(x, y))));
        Image::new(width, height, 1, levels.collect())
    }

    pub(super) fn tiles(&self) -> &[u16] {
        &self.tiles
    }

    /// The start and the end of the least window of tiles that holds the object, if there is any.
    pub(super) fn extent(&self) -> Option<[[usize; 2]; 2]> {
        let across = self.size[0].div_ceil(TILE);
        let corners = (0..)
            .zip(&self.tiles)
            .filter(|(_, tile)| **tile != 0)
            .map(|(at, _)| [at % across * TILE, at / across * TILE]);
        corners.map(|[x, y]| [[x, y], [x + TILE, y + TILE]]).reduce(|[start, end], [from, to]| {
            [[0, 1].map(|axis| start[axis].min(from[axis])), [0, 1].map(|axis| end[axis].max(to[axis]))]
        })
    }

    /// Whether the object fills most of the frame's rim, and leaves clearly more background further in.
    pub(super) fn looks_inverted(&self) -> bool {
        let (rim, object) = rim(self.size)
            .fold((0, 0), |(all, object), [x, y]| (all + 1, object + usize::from(self.contains(x, y))));
        let pixels: usize = self.tiles.iter().map(|tile| tile.count_ones() as usize).sum();
        let area = self.size[0] * self.size[1];
        4 * object > 3 * rim && 2 * (area - pixels) * rim > 3 * (rim - object) * area
    }
}

/// The outermost pixels of a frame.
pub(super) fn rim([width, height]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> + Clone {
    let rows = (0..width).flat_map(move |x| [[x, 0], [x, height - 1]]);
    rows.chain((0..height).flat_map(move |y| [[0, y], [width - 1, y]]))
}
