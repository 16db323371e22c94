//! Numbers in the spellings that GDAL reads: with a decimal comma, and as Microsoft's C library prints NaN.

/// The number that `text` starts with, and the text that follows it.
pub fn leading_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim_start();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if let Some(name) = unsigned.strip_prefix("1.#").or_else(|| unsigned.strip_prefix("1,#")) {
        let infinity = if text.starts_with('-') { f64::NEG_INFINITY } else { f64::INFINITY };
        return match name.get(..3)?.to_ascii_uppercase().as_str() {
            "INF" => Some((infinity, "")),
            "QNA" | "SNA" | "IND" => Some((f64::NAN, "")),
            _ => None,
        };
    }
    // Fortran writes D for the exponent. Both replacements keep each byte in its place.
    let plain = text.replacen(',', ".", 1).replacen(['D', 'd'], "e", 1);
    let (value, length) = fast_float2::parse_partial::<f64, _>(&plain).ok()?;
    Some((value, &text[length..]))
}

/// A nodata value. As in GDAL, what follows the number is ignored.
pub fn nodata_value(text: &str) -> Option<f64> {
    leading_number(text).map(|(value, _)| if value.is_nan() { f64::NAN } else { value })
}

/// A finite number, which only white space or the end of `text` may follow.
pub fn finite_number(text: &str) -> Option<f64> {
    let (value, rest) = leading_number(text)?;
    (value.is_finite() && rest.chars().next().is_none_or(char::is_whitespace)).then_some(value)
}

/// The numbers of GDAL's `NODATA_VALUES`; none if one is no number.
pub fn nodata_values(text: &str) -> Vec<f64> {
    text.split_whitespace().map(nodata_value).collect::<Option<_>>().unwrap_or_default()
}
