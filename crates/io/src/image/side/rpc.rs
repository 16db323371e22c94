//! Rational polynomial coefficients by their names: in an `.aux.xml` file, an `.RPB` file or an `_RPC.TXT` file.

use std::collections::HashMap;
use std::path::Path;

use tiepoint_core::Result;

use super::text_of;
use crate::image::decimal::finite_number;
use crate::problem::{Problem, Reading};

const TERMS: usize = 20;
/// GDAL's name, that of an `.RPB` file, and the number of values, in the order of TIFF's tag.
const FIELDS: [(&str, &str, usize); 16] = [
    ("ERR_BIAS", "ERRBIAS", 1),
    ("ERR_RAND", "ERRRAND", 1),
    ("LINE_OFF", "LINEOFFSET", 1),
    ("SAMP_OFF", "SAMPOFFSET", 1),
    ("LAT_OFF", "LATOFFSET", 1),
    ("LONG_OFF", "LONGOFFSET", 1),
    ("HEIGHT_OFF", "HEIGHTOFFSET", 1),
    ("LINE_SCALE", "LINESCALE", 1),
    ("SAMP_SCALE", "SAMPSCALE", 1),
    ("LAT_SCALE", "LATSCALE", 1),
    ("LONG_SCALE", "LONGSCALE", 1),
    ("HEIGHT_SCALE", "HEIGHTSCALE", 1),
    ("LINE_NUM_COEFF", "LINENUMCOEF", TERMS),
    ("LINE_DEN_COEFF", "LINEDENCOEF", TERMS),
    ("SAMP_NUM_COEFF", "SAMPNUMCOEF", TERMS),
    ("SAMP_DEN_COEFF", "SAMPDENCOEF", TERMS),
];
/// An error that is not stated.
const UNKNOWN: f64 = -1.0;

/// The values in the order of TIFF's tag, from the text under each name in capitals. A unit may follow a value.
pub fn by_name<'a>(text: impl Fn(&str) -> Option<&'a str>) -> Reading<Vec<f64>> {
    let mut values = Vec::new();
    for (name, rpb_name, count) in FIELDS {
        let together = text(name).or_else(|| text(rpb_name));
        let apart = || {
            (1..=count).map_while(|term| text(&format!("{name}_{term}")).and_then(finite_number)).collect()
        };
        let numbers: Vec<f64> = together.map_or_else(apart, |text| {
            let words = text.split(|letter: char| letter.is_whitespace() || "(),".contains(letter));
            words.filter(|word| !word.is_empty()).take(count).map_while(finite_number).collect()
        });
        match numbers.len() == count {
            true => values.extend(numbers),
            false if name.starts_with("ERR") => values.push(UNKNOWN),
            false => return Err(Problem::damaged(format!("its RPCs lack {name}"))),
        }
    }
    Ok(values)
}

/// Reads statements of the form `lineOffset = 812;`, or lines of the form `LINE_OFF: 812 pixels`.
pub fn read(path: &Path) -> Result<Vec<f64>> {
    let parse = |text: String| {
        let (end, mark) = if text.contains('=') && text.contains(';') { (';', '=') } else { ('\n', ':') };
        let statements = text.split(end).filter_map(|statement| statement.rsplit_once(mark));
        let named = statements
            .filter_map(|(before, value)| Some((before.split_whitespace().last()?.to_uppercase(), value)));
        let values: HashMap<_, _> = named.collect();
        by_name(|name| values.get(name).copied())
    };
    text_of(path).and_then(parse).map_err(|problem| problem.about(path))
}
