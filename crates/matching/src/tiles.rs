//! Working through a scene's tiles, several at once.
//!
//! The tiles follow from the scene alone. The memory budget only says how many are under way together, so
//! that one is read while another is uploaded and a third computed.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use tiepoint_core::{Context, Result};
use tiepoint_image::tiling::{Tile, Tiling};

/// The side of a tile's extent. Smaller tiles would leave a card waiting for its launches.
const SIDE: usize = 2304;
/// What a tile's pixel may take: as read, as levels with their validity, uploaded and filtered.
const BYTES_PER_PIXEL: f64 = 20.0;

/// Tiles whose cores hold whole cells of `cell` pixels.
pub fn cut(size: [usize; 2], cell: usize, halo: usize) -> Vec<Tile> {
    Tiling { halo, alignment: cell, max_pixels: SIDE * SIDE }.cut(size)
}

/// What `work` finds in all `tiles`, in their order. It holds `images` times a tile's pixels.
pub fn each<T: Send>(
    context: &Context,
    stage: &'static str,
    tiles: &[Tile],
    images: f64,
    work: impl Fn(&Tile) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    let fitting = context.memory() as f64 / 2.0 / (images * BYTES_PER_PIXEL * (SIDE * SIDE) as f64);
    let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let worker = |_| {
        let mut found = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(tile) = tiles.get(index) else { return Ok(found) };
            let result = work(tile).and_then(|items| {
                found.push((index, items));
                context.step(stage, done.fetch_add(1, Ordering::Relaxed) + 1, tiles.len())
            });
            // The others stop after the tile that they have.
            result.inspect_err(|_| next.store(tiles.len(), Ordering::Relaxed))?;
        }
    };
    let workers = (fitting as usize).min(rayon::current_num_threads()).min(tiles.len()).max(1);
    let found: Vec<_> = (0..workers).into_par_iter().with_max_len(1).map(worker).collect::<Result<_>>()?;
    let mut found: Vec<(usize, Vec<T>)> = found.into_iter().flatten().collect();
    found.sort_unstable_by_key(|tile| tile.0);
    Ok(found.into_iter().flat_map(|tile| tile.1).collect())
}
