//! Results, as the `preview` crate draws them.

use tiepoint_matching::pair::Overview;
use tiepoint_preview::{Cells, Tie};

use crate::{Band, Image, PairMatch, Result};

/// More than a picture shows of one image.
const OVERVIEW_PIXELS: usize = 1 << 22;

/// A picture of both images, with the tie points coloured by residual and the parts without any hatched.
pub fn preview_pair(bands: [Band; 2], pair: &PairMatch) -> Result<Image> {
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
    let (a, b) = (Overview::of(&bands[0], OVERVIEW_PIXELS)?, Overview::of(&bands[1], OVERVIEW_PIXELS)?);
    Ok(tiepoint_preview::tie_points(
        [&a.image, &b.image],
        bands.map(|band| band.size(1)),
        &ties,
        cells.each_ref(),
        &pair.to_string(),
    ))
}
