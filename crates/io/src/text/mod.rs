//! Numbers in text, as programs, people and spreadsheets save them.
//!
//! [`Table`] finds the dialect and the [`Header`] in a sample of a file. [`Coordinates`] reads that header's
//! names, and a [`Shape`] then judges every line.

mod dialect;
mod header;
mod lines;
mod marks;
mod matrix;
mod names;
mod position;
mod quoting;
mod remarks;
mod rows;
mod run;
mod shape;
mod table;

pub use dialect::{Cells, Dialect, is_whole};
pub use header::{Header, names_in};
pub use lines::{Lines, SAMPLE_BYTES, decoder, split_lines, unmarked};
pub use matrix::{parse_matrix, read_matrix};
pub use names::{Coordinate, Family, LOCAL_FRAMES, MAP_FRAMES, Unit, plain_name, words};
pub use position::{Coordinates, Position};
pub use quoting::{cell_text, text_cell};
pub use remarks::is_remark;
pub use rows::Row;
pub use run::Run;
pub use shape::{LineKind, OTHER_HEADER, Shape};
pub use table::{NumberedHeader, Table};

/// The warning for `count` lines that are not read although they may be meant as rows.
pub fn passed_over(count: usize, first_line: usize) -> String {
    match count {
        1 => format!("1 row is left out as a comment, a total or words alone: line {first_line}"),
        _ => format!(
            "{count} rows are left out as comments, totals or words alone; the first is line {first_line}"
        ),
    }
}

/// A file's own words, made fit for a message.
pub fn quoted(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    format!("\"{}\"", text.chars().filter(|letter| !letter.is_control()).take(40).collect::<String>())
}
