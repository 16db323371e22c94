//! Known distances between the points of a control list.

use std::path::Path;

use tiepoint_core::Result;

use super::sheet::{Sheet, has_word, is_accuracy};
use crate::problem::Reading;
use crate::text::quoted;

/// The distance between two points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ListedBar {
    /// Their places among the names.
    pub points: [usize; 2],
    /// In metres if the header gives a unit, and otherwise as listed.
    pub length: f64,
    /// Its standard deviation, in the same unit.
    pub deviation: Option<f64>,
}

/// Reads scale bars between the points with these `names`. Also gives warnings, which follow the file's name.
pub fn read_scale_bars(path: &Path, names: &[&str]) -> Result<(Vec<ListedBar>, Vec<String>)> {
    read(path, names).map_err(|problem| problem.about(path))
}

fn read(path: &Path, names: &[&str]) -> Reading<(Vec<ListedBar>, Vec<String>)> {
    let sheet = Sheet::read(path, 1, "scale bars", "point point length")?;
    let length = sheet.column(|words| has_word(words, &["length", "distance"]) && !is_accuracy(words));
    let length = length.unwrap_or(sheet.start + 2);
    let accuracy = if sheet.names.is_empty() { Some(length + 1) } else { sheet.column(is_accuracy) };
    let mut ends = (sheet.start..).filter(|&column| column != length && Some(column) != accuracy);
    let ends = if length >= sheet.start + 2 {
        [length - 2, length - 1]
    } else {
        [(); 2].map(|()| ends.next().unwrap_or_default())
    };
    let metres = sheet.metres(length).unwrap_or(1.0);
    let mut bars = Vec::new();
    for row in &sheet.rows {
        let [from, to] = ends.map(|column| {
            // With a space after each comma, the commas may stay in the cells.
            let name = row.text(column).trim_end_matches([',', ';']);
            names.iter().position(|known| *known == name).ok_or_else(|| {
                row.problem(&format!(
                    "{}, which is no point of the control list; mark it there",
                    quoted(name.as_bytes())
                ))
            })
        });
        let (points, length) = ([from?, to?], row.number(length)? * metres);
        if points[0] == points[1] || length <= 0.0 {
            return Err(row.problem("a bar of no length; give two points and the distance between them"));
        }
        let deviation = match accuracy {
            Some(column) => row.accuracy(column)?.map(|own| own * sheet.metres(column).unwrap_or(metres)),
            None => None,
        };
        bars.push(ListedBar { points, length, deviation });
    }
    Ok((bars, sheet.warnings))
}
