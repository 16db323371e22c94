//! Numbers in text, as programs, people and spreadsheets save them.

mod dialect;
mod lines;
mod table;

pub use dialect::{Cells, Dialect, is_whole};
pub use lines::{Lines, cut, decoder, run_bytes, split_lines, unmarked};
pub use table::{Table, is_remark, plain_name, rows_below};

/// A file's own words, made fit for a message.
pub fn quoted(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    format!("\"{}\"", text.chars().filter(|letter| !letter.is_control()).take(40).collect::<String>())
}
