//! What a point's surroundings look like: 4 × 4 histograms of gradients in 8 directions.

use tiepoint_image::pyramid::Pyramid;

use crate::frame::{Point, xy};

/// Gradients along a side of a patch.
const SIDE: usize = 16;
const CELLS: usize = 4;
const DIRECTIONS: usize = 8;
/// The histograms, and a constant 1.
pub const LENGTH: usize = CELLS * CELLS * DIRECTIONS + 1;
/// A patch whose mean gradient is this many grey levels counts half, so that noise is not blown up.
const FAINT: f32 = 2.0;

/// The weight of each row or column in each cell: a triangle that reaches into the next cells.
const POOLING: [[f32; SIDE]; CELLS] = {
    let (mut weights, mut at) = ([[0.0; SIDE]; CELLS], 0);
    while at < SIDE * CELLS {
        let (cell, line, width) = (at / SIDE, at % SIDE, (SIDE / CELLS) as f32);
        weights[cell][line] = (1.0 - ((line as f32 + 0.5) / width - (cell as f32 + 0.5)).abs()).max(0.0);
        at += 1;
    }
    weights
};

/// Of the patch around `centre` whose samples are `step` apart along its rows. Histograms are the roots of their shares.
pub fn describe(picture: &Pyramid<1>, centre: Point, step: Point) -> [f32; LENGTH] {
    let sampler = picture.sampler(step.norm_sqr().sqrt());
    let corner = centre - step * Point::new(1.0, 1.0) * (SIDE as f32 + 1.0) / 2.0;
    let mut levels = [[0.0; SIDE + 2]; SIDE + 2];
    for (y, row) in levels.iter_mut().enumerate() {
        let start = corner + step * Point::new(0.0, y as f32);
        for (x, level) in row.iter_mut().enumerate() {
            *level = sampler.at(xy(start + step * x as f32))[0];
        }
    }
    let mut columns = [[[0.0; SIDE]; DIRECTIONS]; CELLS];
    for y in 0..SIDE {
        let parts = directions(&levels[y], &levels[y + 1], &levels[y + 2]);
        for (sums, weights) in columns.iter_mut().zip(&POOLING).filter(|(_, weights)| weights[y] > 0.0) {
            for (sum, part) in sums.as_flattened_mut().iter_mut().zip(parts.as_flattened()) {
                *sum += weights[y] * part;
            }
        }
    }
    let mut histograms = [1.0; LENGTH];
    for (cells, row) in histograms.as_chunks_mut::<CELLS>().0.iter_mut().zip(columns.as_flattened()) {
        *cells = [0.0; CELLS];
        for (x, sum) in row.iter().enumerate() {
            (0..CELLS).for_each(|cell| cells[cell] += POOLING[cell][x] * sum);
        }
    }
    let bins = &mut histograms[..LENGTH - 1];
    let share = 1.0 / (bins.iter().sum::<f32>() + FAINT * (SIDE * SIDE) as f32);
    bins.iter_mut().for_each(|bin| *bin = (*bin * share).sqrt());
    histograms
}

/// Each gradient of a row, as a sum of the two nearest of eight directions.
#[inline(always)]
fn directions(
    above: &[f32; SIDE + 2],
    row: &[f32; SIDE + 2],
    below: &[f32; SIDE + 2],
) -> [[f32; SIDE]; DIRECTIONS] {
    let mut parts = [[0.0; SIDE]; DIRECTIONS];
    let positive = |value: f32| if value > 0.0 { value } else { 0.0 };
    let diagonal = |a: f32, b: f32| std::f32::consts::SQRT_2 * positive(if a < b { a } else { b });
    for x in 0..SIDE {
        let (right, down) = (row[x + 2] - row[x], below[x + 1] - above[x + 1]);
        parts[0][x] = positive(right - down.abs());
        parts[1][x] = diagonal(right, down);
        parts[2][x] = positive(down - right.abs());
        parts[3][x] = diagonal(-right, down);
        parts[4][x] = positive(-right - down.abs());
        parts[5][x] = diagonal(-right, -down);
        parts[6][x] = positive(-down - right.abs());
        parts[7][x] = diagonal(right, -down);
    }
    parts
}
