//! Rendered photos of a drone's flight, for `bench/blocks.py`.

use std::path::Path;

use rayon::prelude::*;
use serde_json::json;
use tiepoint::Result;
use tiepoint_image::synthetic::Flight;

/// Writes `NUMBER.jpg` for each photo, and prints its centre and the later photos that overlap it by half.
pub fn write(folder: &Path, count: usize, size: [usize; 2]) -> Result<()> {
    let flight = Flight { size, strip: (2 * count).isqrt() };
    (0..count).into_par_iter().try_for_each(|view| {
        tiepoint::write_image(&folder.join(format!("{view}.jpg")), &flight.photo(view)).map(drop)
    })?;
    for view in 0..count {
        let halves: Vec<usize> =
            (view + 1..count).filter(|&other| flight.overlap(view, other) >= 0.5).collect();
        println!("{}", json!({ "centre": flight.centre(view), "halves": halves }));
    }
    Ok(())
}
