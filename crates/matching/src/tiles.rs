//! Working through a scene's tiles, several at once.
//!
//! The tiles follow from the scene alone. The memory budget only says how many are under way together, so
//! that one is read while another is uploaded and a third computed.

use tiepoint_core::queue::{CpuRole, Queue};
use tiepoint_core::{Context, Result};
use tiepoint_image::tiling::{Tile, Tiling};

/// The side of a tile's extent. Smaller tiles would leave a GPU waiting for its launches.
const SIDE: usize = 2304;
/// What a tile's pixel may take: as read, as levels with their validity, uploaded and filtered.
const BYTES_PER_PIXEL: f64 = 20.0;

/// Tiles whose cores hold whole cells of `cell` pixels.
pub fn cut(size: [usize; 2], cell: usize, halo: usize) -> Vec<Tile> {
    Tiling { halo, alignment: cell, max_pixels: SIDE * SIDE }.cut(size)
}

/// What `work` finds in all `tiles`, in their order, each on any device. It holds `images` times a tile's pixels.
pub fn each<T: Send>(
    context: &Context,
    stage: &'static str,
    tiles: &[Tile],
    images: f64,
    work: impl Fn(&Context, &Tile) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    let at_once = |device: &Context| {
        (device.memory() as f64 / 2.0 / (images * BYTES_PER_PIXEL * (SIDE * SIDE) as f64)) as usize
    };
    let queue = Queue {
        stage,
        count: tiles.len(),
        at_once: &at_once,
        window: usize::MAX,
        cpu: CpuRole::Helps { gpu_tasks: 40.0 },
    };
    Ok(queue.collect(context, |device, tile| work(device, &tiles[tile]))?.into_iter().flatten().collect())
}
