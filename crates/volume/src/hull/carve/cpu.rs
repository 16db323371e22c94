//! Carving on the CPU.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;
use tiepoint_mesh::marching_cubes::{FULL, ROWS, SIDE, set_bits};

use crate::hull::grid::Grid;
use crate::hull::grid_view::{Doubts, GridView, Views};
use crate::hull::scene::Scene;

/// Places along a side of a block.
const BLOCK: usize = 8;
const LAYER: usize = BLOCK * BLOCK;

/// Fills the summed-area tables of `grid_views`, which `sums` holds from its start.
fn sum_tiles(grid_views: &[GridView], tiles: &[u16], sums: &mut [u32]) {
    let [grid_view] = grid_views else {
        let (first, second) = grid_views.split_at(grid_views.len() / 2);
        let (before, after) = sums.split_at_mut((second[0].first_sum - first[0].first_sum) as usize);
        rayon::join(|| sum_tiles(first, tiles, before), || sum_tiles(second, tiles, after));
        return;
    };
    let across = grid_view.tiles[0] as usize;
    let rows = tiles[grid_view.first_tile as usize..].chunks(across).take(grid_view.tiles[1] as usize);
    for (y, tiles) in rows.enumerate() {
        let ((above, own), mut left) = (sums[y * (across + 1)..].split_at_mut(across + 1), 0);
        for ((sum, above), tile) in own[1..].iter_mut().zip(&above[1..]).zip(tiles) {
            left += tile.count_ones();
            *sum = above + left;
        }
    }
}

/// Clears the bits of `layers` that more of the doubting views remove than may.
#[inline(always)]
fn test_voxels(views: &Views, doubts: &Doubts, corner: [usize; 3], layers: &mut [u64; BLOCK]) {
    let ([x, y, z], mut misses) = (corner.map(|start| start as f32), [[0_u16; LAYER]; BLOCK]);
    for view in doubts.views() {
        let grid_view = &views.grid_views[view];
        for (layer, (alive, misses)) in
            layers.iter_mut().zip(&mut misses).enumerate().filter(|(_, (alive, _))| **alive != 0)
        {
            let place = |at: i32| [x + (at & 7) as f32, y + (at >> 3) as f32, z + layer as f32];
            let mut pixels = [0; LAYER];
            match grid_view.has_lens {
                0 => (0..LAYER).for_each(|at| pixels[at] = grid_view.pixel::<false>(place(at as i32))),
                _ => (0..LAYER).for_each(|at| pixels[at] = grid_view.pixel::<true>(place(at as i32))),
            }
            for at in set_bits(*alive) {
                misses[at] += u16::from(grid_view.is_background(views.tiles, pixels[at]));
                *alive &= !(u64::from(usize::from(misses[at]) > doubts.tolerance) << at);
            }
        }
    }
}

/// A word for each layer of a block, and in it a byte for each row.
#[inline(always)]
fn carve_block(views: &Views, grid: &Grid, brick: &Doubts, corner: [usize; 3]) -> [u64; BLOCK] {
    let half = (BLOCK - 1) as f32 / 2.0;
    let doubts = views.doubts(brick.views(), brick.tolerance, corner.map(|start| start as f32 + half), half);
    let Some(doubts) = doubts else { return [0; BLOCK] };
    let held = |axis: usize| (0..BLOCK).filter(move |at| grid.holds(corner[axis] + at));
    let row = held(0).fold(0, |row, x| row | 1 << x);
    let (layer, mut layers) = (held(1).fold(0, |layer, y| layer | row << (BLOCK * y)), [0; BLOCK]);
    held(2).for_each(|z| layers[z] = layer);
    if doubts.count > doubts.tolerance {
        test_voxels(views, &doubts, corner, &mut layers);
    }
    layers
}

/// Returns the number of set bits.
#[inline(always)]
fn carve_brick(views: &Views, grid: &Grid, corner: [usize; 3], rows: &mut [u32; ROWS]) -> u32 {
    let Some(doubts) = views.brick_doubts(corner) else { return 0 };
    if doubts.count <= doubts.tolerance
        && corner.iter().all(|&start| grid.holds(start) && grid.holds(start + SIDE - 1))
    {
        return FULL;
    }
    let mut found = [0; ROWS];
    for block in 0..(SIDE / BLOCK).pow(3) {
        let [x, y, z] = [block % 4, block / 4 % 4, block / 16].map(|index| index * BLOCK);
        let layers = carve_block(views, grid, &doubts, [corner[0] + x, corner[1] + y, corner[2] + z]);
        for (z, layer) in (z..).zip(layers).filter(|(_, layer)| *layer != 0) {
            found[z * SIDE + y..]
                .iter_mut()
                .zip(layer.to_le_bytes())
                .for_each(|(row, bits)| *row |= u32::from(bits) << x);
        }
    }
    let count = found.iter().map(|row| row.count_ones()).sum();
    if count % FULL != 0 {
        *rows = found;
    }
    count
}

pub(super) fn carve(level: Level, scene: &mut Scene) {
    let (grid_views, tiles, grid) = (&scene.host_views, scene.tiles.host(), &scene.grid);
    sum_tiles(grid_views, tiles, scene.sums.host_mut());
    let views = Views { grid_views, tiles, sums: scene.sums.host(), tolerance: scene.tolerance };
    let bricks = scene.counts.host_mut().par_iter_mut().zip(scene.rows.host_mut());
    bricks.enumerate().with_max_len(grid.bricks()).for_each(|(brick, (count, rows))| {
        *count = dispatch!(level, _simd => carve_brick(&views, grid, grid.corner(brick), rows));
    });
}
