//! Tie points and corners as CSV.

use std::io::Write;

use tiepoint_core::Result;

use crate::{Output, Pending, require_extension};

/// Writes a `.csv` file with one line for each of `rows`: x1, y1, x2, y2, score, residual.
///
/// `map` may hold, for either image, the affine rows that take its pixels to map coordinates. Those then
/// follow, as `map_x1,map_y1` and `map_x2,map_y2`.
pub fn write_ties(
    output: &Output,
    rows: impl Iterator<Item = [f64; 6]>,
    map: [Option<[[f64; 3]; 2]>; 2],
) -> Result<Pending> {
    require_extension(output.path(), "csv")?;
    output.write(|writer| {
        write!(writer, "x1,y1,x2,y2,score,residual")?;
        for (number, _) in (1..).zip(map).filter(|(_, map)| map.is_some()) {
            write!(writer, ",map_x{number},map_y{number}")?;
        }
        writeln!(writer)?;
        for [x1, y1, x2, y2, score, residual] in rows {
            write!(writer, "{x1:.3},{y1:.3},{x2:.3},{y2:.3},{score:.4},{residual:.3}")?;
            for (map, pixel) in map.iter().zip([[x1, y1], [x2, y2]]) {
                if let Some(map) = map {
                    let ([x, y], digits) = (to_map(map, pixel), decimals(map));
                    write!(writer, ",{x:.digits$},{y:.digits$}")?;
                }
            }
            writeln!(writer)?;
        }
        Ok(())
    })
}

/// Writes a `.csv` file with one line for each of `rows`: x, y, response.
pub fn write_corners(output: &Output, rows: impl Iterator<Item = [f64; 3]>) -> Result<Pending> {
    require_extension(output.path(), "csv")?;
    output.write(|writer| {
        writeln!(writer, "x,y,response")?;
        for [x, y, response] in rows {
            // Responses span many orders of magnitude.
            writeln!(writer, "{x:.3},{y:.3},{response:.6e}")?;
        }
        Ok(())
    })
}

pub(crate) fn to_map(map_from_pixel: &[[f64; 3]; 2], [x, y]: [f64; 2]) -> [f64; 2] {
    map_from_pixel.map(|row| row[0] * x + row[1] * y + row[2])
}

/// Enough for a tenth of a millimetre. Coordinates that could be degrees are taken for degrees.
fn decimals(map_from_pixel: &[[f64; 3]; 2]) -> usize {
    if map_from_pixel.iter().all(|row| row[2].abs() <= 720.0) { 9 } else { 4 }
}
