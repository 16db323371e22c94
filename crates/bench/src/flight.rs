//! Rendered photos of a drone's flight, for `bench/blocks.py`.

use std::fs;
use std::path::Path;

use nalgebra::Vector3;
use rayon::prelude::*;
use serde_json::json;
use tiepoint::{Error, Result};
use tiepoint_synthetic::{Flight, Tags, site};

/// A prime, by which the names of photos are shuffled.
const SHUFFLE: usize = 7919;

/// Writes each photo twice: with its position as `gps/NUMBER.jpg`, and without as `shuffled/ANOTHER_NUMBER.jpg`.
/// Prints its centre on the map, and the later photos that overlap it by half.
pub fn write(folder: &Path, count: usize, size: [usize; 2]) -> Result<()> {
    let flight = Flight::new(size, (2 * count).isqrt());
    let save = |subfolder: &str, name: String, bytes: Vec<u8>| {
        let path = folder.join(subfolder).join(name);
        let written = fs::create_dir_all(folder.join(subfolder)).and_then(|()| fs::write(&path, bytes));
        written.map_err(|error| Error::file(&path, error))
    };
    (0..count).into_par_iter().try_for_each(|number| {
        let photo = flight.view(number).photo();
        save("gps", format!("{number}.jpg"), flight.tags(number, Vector3::zeros()).jpeg(&photo))?;
        save(
            "shuffled",
            format!("{}_{number}.jpg", number * SHUFFLE % count),
            Tags::of(&flight.camera).jpeg(&photo),
        )
    })?;
    for number in 0..count {
        let halves: Vec<usize> =
            (number + 1..count).filter(|&other| flight.overlap(number, other) >= 0.5).collect();
        println!("{}", json!({ "centre": site::on_map(&flight.centre(number)), "halves": halves }));
    }
    Ok(())
}
