//! The lines of a table that are no rows: comments, totals and words alone.

const TOTALS: [&str; 5] = ["total", "totals", "sum", "mean", "average"];
/// What a spreadsheet puts in a cell whose formula fails. These start no comment.
const SPREADSHEET_ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"];

/// Whether a line is a comment or a spreadsheet's total, or has no number to give: blank, empty cells, a rule, or words alone.
pub fn is_remark(line: &[u8]) -> bool {
    let has_nan = || line.windows(3).any(|word| word.eq_ignore_ascii_case(b"nan"));
    is_total(line) || is_comment(line) || !(line.iter().any(u8::is_ascii_digit) || has_nan())
}

pub fn is_comment(line: &[u8]) -> bool {
    without_mark(line).len() < line.len()
}

/// `Total 7 8 9` and `Total points: 5` are totals. `Total Station 1` and `mean face.jpg` are the names of rows.
pub fn is_total(line: &[u8]) -> bool {
    let line = line.strip_prefix(b"\"").unwrap_or(line);
    let cell = line.split(|byte| b"\t,;|\"".contains(byte)).next().unwrap_or_default();
    let mut words = cell.split(|byte| b" :".contains(byte));
    let first = words.next().unwrap_or_default();
    TOTALS.iter().any(|total| first.eq_ignore_ascii_case(total.as_bytes()))
        && (cell.contains(&b':') || !words.any(|word| word.first().is_some_and(u8::is_ascii_alphabetic)))
}

/// A line without the mark that makes it a comment.
pub fn without_mark(line: &[u8]) -> &[u8] {
    match line.trim_ascii_start() {
        // Alone in its cell, # names a column of row numbers.
        [b'#', b',' | b';' | b'\t', ..] => &line[1..],
        text if SPREADSHEET_ERRORS.iter().any(|error| text.starts_with(error.as_bytes())) => line,
        [b'/', b'/', rest @ ..] | [b'#' | b'%', rest @ ..] => rest,
        _ => line,
    }
}

/// What follows a # at the start of a line, unless that is a space. The # may be a part of a name such as `#1`.
pub fn after_hash(line: &[u8]) -> Option<u8> {
    line.trim_ascii_start().strip_prefix(b"#")?.first().copied().filter(u8::is_ascii_alphanumeric)
}
