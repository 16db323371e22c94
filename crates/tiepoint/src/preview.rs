//! Results, as the `preview` crate draws them.

use tiepoint_preview::{Cells, Tie};

use crate::{Image, PairMatch};

/// A picture of both images, with the tie points coloured by residual and the parts without any hatched.
pub fn preview_pair(a: &Image, b: &Image, pair: &PairMatch) -> Image {
    let ties: Vec<Tie> = pair
        .tie_points
        .iter()
        .map(|point| Tie { a: point.a, b: point.b, residual: point.residual })
        .collect();
    let cells = pair.coverage.each_ref().map(|coverage| Cells {
        side: coverage.cell_side as f64,
        columns: coverage.columns,
        covered: coverage.covered.clone(),
    });
    tiepoint_preview::tie_points([a, b], &ties, cells.each_ref(), &pair.to_string())
}
