//! Tie points as CSV.

use std::io::Write;

use tiepoint_core::Result;

use crate::{Output, Pending, require_extension};

/// Writes a `.csv` file with one line for each of `rows`: x1, y1, x2, y2, score, residual.
pub fn write_ties(output: &Output, rows: impl Iterator<Item = [f64; 6]>) -> Result<Pending> {
    require_extension(output.path(), "csv")?;
    output.write(|writer| {
        writeln!(writer, "x1,y1,x2,y2,score,residual")?;
        for [x1, y1, x2, y2, score, residual] in rows {
            writeln!(writer, "{x1:.3},{y1:.3},{x2:.3},{y2:.3},{score:.4},{residual:.3}")?;
        }
        Ok(())
    })
}
