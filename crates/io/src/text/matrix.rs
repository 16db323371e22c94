//! A 4 × 4 matrix, as programs print and save it.

use std::io::{Cursor, Read};
use std::path::Path;

use serde_json::Value;
use tiepoint_core::{Error, Result};

use super::remarks::is_comment;
use super::{Dialect, Lines, Table, decoder, quoted};
use crate::problem::{Problem, Reading, open_file};

type Matrix = [[f64; 4]; 4];

const MOST_BYTES: u64 = 1 << 20;
const NPY_SIGNATURE: &[u8] = b"\x93NUMPY";
/// What stands between numbers, beside white space and commas.
const PUNCTUATION: &str = ";[](){}|\"'";
const CURE: &str = "give the 16 numbers of a 4 x 4 matrix, row after row";

/// Reads a 4 × 4 matrix as a list of rows, from a `.npy` file or from text that [`parse_matrix`] takes.
pub fn read_matrix(path: &Path) -> Result<[[f64; 4]; 4]> {
    read(path).map_err(|problem| problem.about(path))
}

/// Finds a 4 × 4 matrix in text, and gives it as a list of rows.
///
/// The text may be 16 numbers row after row, what NumPy, PyTorch, pandas, MATLAB, CloudCompare or Open3D prints or
/// saves of a matrix, or a report of `tiepoint register`.
pub fn parse_matrix(text: &str) -> Result<[[f64; 4]; 4]> {
    parse(text).map_err(|cause| Error::InvalidOption(format!("the matrix {cause}; {CURE}")))
}

fn read(path: &Path) -> Reading<Matrix> {
    let wrong = |cause: String| Problem::Mistyped(format!("{cause}; {CURE}"));
    let (mut file, length) = open_file(path)?;
    if length > MOST_BYTES {
        return Err(wrong("is too long to be a matrix".into()));
    }
    let (mut bytes, mut text) = (Vec::new(), Vec::new());
    file.read_to_end(&mut bytes)?;
    if bytes.starts_with(NPY_SIGNATURE) {
        return read_npy(&bytes)?.ok_or_else(|| wrong("holds no 4 x 4 array of floats".into()));
    }
    decoder(&bytes[..]).read_to_end(&mut text)?;
    parse(&String::from_utf8_lossy(&text)).map_err(wrong)
}

fn read_npy(bytes: &[u8]) -> Reading<Option<Matrix>> {
    let array = npyz::NpyFile::new(bytes)?;
    if array.shape() != [4, 4] {
        return Ok(None);
    }
    let is_by_columns = array.order() == npyz::Order::Fortran;
    let values: Vec<f64> = match array.try_data::<f64>().map_err(npyz::NpyFile::data::<f32>) {
        Ok(doubles) => doubles.collect::<Result<_, _>>()?,
        Err(Ok(floats)) => floats.map(|value| value.map(f64::from)).collect::<Result<_, _>>()?,
        Err(Err(_)) => return Ok(None),
    };
    Ok(in_rows(&values).ok().map(|matrix| if is_by_columns { transposed(matrix) } else { matrix }))
}

/// An error is the cause, to follow the name of the text.
fn parse(text: &str) -> Result<Matrix, String> {
    if let Ok(report @ Value::Object(_)) = serde_json::from_str(text) {
        return from_json(&report);
    }
    let lines = text.split(['\n', '\r']).filter(|line| !is_comment(line.as_bytes()));
    let lines: Vec<_> = lines.filter_map(|line| line.split(" #").next()?.split("dtype=").next()).collect();
    let text = lines.join("\n");
    let nested = nested_list(&text);
    let with = |commas_part_cells| match nested {
        Some((list, _)) => in_rows(&numbers(list, commas_part_cells)?),
        None => from_lines(&lines, commas_part_cells),
    };
    if nested.is_some_and(|(_, rest)| nested_list(rest).is_some()) {
        return Err("has more than one matrix".into());
    }
    with(true).or_else(|cause| with(false).ok().or_else(|| from_table(&text)).ok_or(cause))
}

/// Of four rows that a spreadsheet has saved with thousands marks.
fn from_table(text: &str) -> Option<Matrix> {
    let table = Table::find(&mut Lines::new(Cursor::new(text.to_owned())).ok()?, 4).ok()??;
    let number = |cell: &String| table.dialect.sure_number(cell.as_bytes()).filter(|value| value.is_finite());
    in_rows(&table.rows.iter().flatten().map(number).collect::<Option<Vec<_>>>()?).ok()
}

/// Of our own report, or of a pose graph of Open3D's with one edge, whose matrix is stored column after column.
fn from_json(report: &Value) -> Result<Matrix, String> {
    let matrix = |value: &Value| in_rows(&numbers(&value.to_string(), true)?);
    match (&report["target_from_source"], report["edges"].as_array().map(Vec::as_slice)) {
        (rows @ Value::Array(_), _) => matrix(rows),
        (_, Some([edge])) => matrix(&edge["transformation"]).map(transposed),
        _ => Err("is JSON without a \"target_from_source\"".into()),
    }
}

/// The first list of lists, as in `array([[1., 0.], [0., 1.]], dtype=float32)`, and the text after it.
fn nested_list(text: &str) -> Option<(&str, &str)> {
    let mut starts = text.match_indices('[').map(|(at, _)| &text[at..]);
    let list = starts.find(|list| list[1..].trim_start().starts_with('['))?;
    let mut depth = 0;
    let end = list.find(|mark| {
        depth += i32::from(mark == '[') - i32::from(mark == ']');
        depth == 0
    });
    Some(list.split_at(end.unwrap_or(list.len())))
}

/// Of the lines that hold only numbers, after any label such as `T =` or CloudCompare's `[12:30:05]`.
fn from_lines(lines: &[&str], commas_part_cells: bool) -> Result<Matrix, String> {
    let labelled = |line: &str| {
        let after_time =
            line.split_once(']').filter(|(time, _)| time.contains(':')).map_or(line, |parts| parts.1);
        let found = numbers(after_time.rsplit([':', '=']).next().unwrap_or_default(), commas_part_cells)?;
        // A label with fewer numbers than a row is about something else, as in `rmse: 0.1`.
        Ok(if found.len() < 4 && line.contains([':', '=']) { Vec::new() } else { found })
    };
    let read: Vec<Result<Vec<f64>, String>> = lines.iter().map(|line| labelled(line)).collect();
    let rows: Vec<&[f64]> = read.iter().flatten().map(Vec::as_slice).filter(|row| !row.is_empty()).collect();
    let of_length = |length| rows.iter().copied().filter(move |row| row.len() == length);
    // pandas numbers the columns, and the rows too.
    let is_indexed = of_length(5).map(|row| row[0]).eq([0.0, 1.0, 2.0, 3.0]);
    let full: Vec<_> = match is_indexed {
        true => of_length(5).map(|row| &row[1..]).collect(),
        false => of_length(4).filter(|row| *row != [0.0, 1.0, 2.0, 3.0] || rows.len() < 5).collect(),
    };
    // Shorter lines beside four whole rows are counts, as in Open3D's .log files.
    in_rows(&if full.len() == 4 { full } else { rows }.concat()).map_err(|cause| {
        let is_row = |line: &str| {
            line.split([' ', '\t', ',', ';']).filter(|cell| cell.parse::<f64>().is_ok()).count() > 2
        };
        let slips = lines.iter().zip(&read).filter(|(line, _)| is_row(line));
        slips.filter_map(|(_, row)| row.clone().err()).next().unwrap_or(cause)
    })
}

fn numbers(text: &str, commas_part_cells: bool) -> Result<Vec<f64>, String> {
    let parts =
        |mark: char| mark.is_whitespace() || PUNCTUATION.contains(mark) || (commas_part_cells && mark == ',');
    // Accountants put a negative number in brackets.
    let is_bracketed = |cell: &&str| cell.starts_with('(') && cell.ends_with(')');
    if let Some(cell) =
        text.split(|mark: char| mark.is_whitespace() || ",;".contains(mark)).find(is_bracketed)
    {
        return Err(format!("has {} where a number belongs", quoted(cell.as_bytes())));
    }
    // NumPy 2 prints each number of a list as `np.float64(1.0)`.
    let cells =
        text.split(parts).filter(|cell| !["", "array"].contains(cell) && !cell.starts_with("np.float"));
    let number = |cell: &str| {
        let found = Dialect::default().number(cell.as_bytes()).filter(|value| value.is_finite());
        found.ok_or_else(|| format!("has {} where a number belongs", quoted(cell.as_bytes())))
    };
    cells.map(number).collect()
}

fn in_rows(values: &[f64]) -> Result<Matrix, String> {
    match values.as_chunks() {
        (&[first, second, third, fourth], []) => Ok([first, second, third, fourth]),
        _ => Err(format!("has {} numbers", values.len())),
    }
}

fn transposed(matrix: Matrix) -> Matrix {
    std::array::from_fn(|row| matrix.map(|column| column[row]))
}
