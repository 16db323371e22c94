//! The named columns of a text cloud that become attributes. Their type follows from their cells.

use tiepoint_cloud::{Attribute, Number, ValueType, Values};

use crate::text::{Dialect, Table, cell_text};

/// A column whose cells are carried as an attribute.
#[derive(Clone)]
pub struct TextColumn {
    pub name: String,
    /// Whether it is text even where its cells look like numbers.
    pub is_text: bool,
    /// Whether it takes the rest of the line, as a description after spaces does.
    pub ends_line: bool,
}

impl TextColumn {
    pub fn of(table: &Table, column: usize, name: String, is_last: bool) -> Self {
        // The zeros in front of 007 are a part of a name.
        let is_padded = |cell: &str| {
            cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit())
        };
        let is_word = |cell: &str| table.dialect.sure_number(cell.as_bytes()).is_none() || is_padded(cell);
        let is_text = table.column(column).any(is_word);
        Self {
            name,
            is_text,
            ends_line: is_last && table.dialect.separator.is_none() && !table.is_numeric(column),
        }
    }

    /// The attribute of some rows: integers if all `cells` are such, or else floats, or else text.
    pub fn attribute(&self, dialect: Dialect, cells: &[&[u8]]) -> Attribute {
        let numbers = (!self.is_text).then(|| integers(cells).or_else(|| floats(dialect, cells))).flatten();
        let text = || cells.iter().map(|cell| cell_text(cell)).collect::<Vec<_>>().into();
        Attribute::new(self.name.clone(), numbers.unwrap_or_else(text))
    }
}

/// Gives two lists of integers one type if one of their two holds them all, where a common type would round them.
pub fn align_integers(these: &mut Values, those: &mut Values) {
    let types = [these.value_type(), those.value_type()];
    if types.iter().all(|own| own.integer_range().is_some()) && types[0].common(types[1]).is_float() {
        match (converted(those, types[0]), types[1]) {
            (Some(values), _) => *those = values,
            (None, other) => converted(these, other).into_iter().for_each(|values| *these = values),
        }
    }
}

fn converted(values: &Values, value_type: ValueType) -> Option<Values> {
    let ([least, most], mut copy) = (value_type.integer_range()?, Values::empty(value_type));
    for number in (0..values.len()).filter_map(|index| values.number(index)) {
        matches!(number, Number::Integer(value) if (least..=most).contains(&value))
            .then(|| copy.push(number))?;
    }
    Some(copy)
}

/// In the smallest type that holds them.
fn integers(cells: &[&[u8]]) -> Option<Values> {
    let integers = cells.iter().map(|cell| str::from_utf8(cell).ok()?.parse().ok());
    let integers: Vec<i128> = integers.collect::<Option<_>>()?;
    let (least, most) =
        integers.iter().fold((0, 0), |(least, most), &value| (value.min(least), value.max(most)));
    let mut values = Values::empty(ValueType::holding(least, most)?);
    integers.into_iter().for_each(|value| values.push(Number::Integer(value)));
    Some(values)
}

/// An empty cell is NaN.
fn floats(dialect: Dialect, cells: &[&[u8]]) -> Option<Values> {
    cells.iter().map(|cell| dialect.value(cell)).collect::<Option<Vec<f64>>>().map(Values::from)
}
