//! ESRI's world file: six lines that give the steps of the grid and the centre of its first pixel.

use std::path::Path;

use tiepoint_core::Result;

use super::text_of;
use crate::image::decimal::finite_number;
use crate::problem::{Problem, Reading};

/// The file's grid, as GDAL's geotransform.
pub fn read(path: &Path) -> Result<[f64; 6]> {
    text_of(path).and_then(|text| parse(&text)).map_err(|problem| problem.about(path))
}

fn parse(text: &str) -> Reading<[f64; 6]> {
    let wrong = |cause: String| Problem::Mistyped(format!("{cause}; correct this world file, or remove it"));
    let lines = text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).take(6);
    let number = |(line, place)| {
        finite_number(line).ok_or_else(|| wrong(format!("value {place} of 6 is not a number")))
    };
    let numbers = lines.zip(1..).map(number).collect::<Reading<Vec<_>>>()?;
    let [x_along, y_along, x_down, y_down, x, y] = numbers[..] else {
        return Err(wrong(format!("has {} line(s) of numbers, not 6", numbers.len())));
    };
    if !(x_along * y_down - x_down * y_along).is_normal() {
        return Err(wrong("gives the pixels no area".into()));
    }
    Ok([x - 0.5 * x_along - 0.5 * x_down, x_along, x_down, y - 0.5 * y_along - 0.5 * y_down, y_along, y_down])
}
