//! Users' text in a cell, which must stay text when a spreadsheet opens the file.

/// A spreadsheet takes a cell that starts with one of these for a formula, even in quotes.
const FORMULA_MARKS: [char; 4] = ['=', '+', '-', '@'];

/// `text` as a cell: on one line, in quotes, and after an apostrophe if it would be taken for a formula.
pub fn text_cell(text: &str) -> String {
    let text = text.replace(char::is_control, " ").replace('"', "\"\"");
    format!("\"{}{}\"", if looks_like_formula(text.trim()) { "'" } else { "" }, text.trim())
}

/// The text of a cell without its outer quotes. It undoes [`text_cell`].
pub fn cell_text(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(cell);
    text.strip_prefix('\'').filter(|rest| looks_like_formula(rest)).unwrap_or(&text).replace("\"\"", "\"")
}

fn looks_like_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(FORMULA_MARKS)
}
