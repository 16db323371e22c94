//! Attributes as the columns of an output, with one value for each point.

use tiepoint_cloud::{Attribute, Number, ValueType, Values};

use super::names::{NUMBER_OF_RETURNS, Namer, RETURN_NUMBER, standard};
use super::parts::Point;
use super::{Contents, Line};

/// One of the values that an attribute has for each point.
#[derive(Clone)]
pub struct OutputColumn {
    pub name: String,
    /// The type that holds what its values mean.
    pub value_type: ValueType,
    /// The attribute's place in the file's [`Contents`].
    pub attribute: usize,
    /// The value's place among those of a point.
    pub element: usize,
    /// The integer for the points of a scan that lacks it. A point is the first return of one.
    usual: u8,
}

impl Contents {
    /// A column for each value of each attribute, under a name from `namer`. `spell` fits a name to the format.
    /// The values of an attribute that has several for each point are `name_0`, `name_1` and so on.
    pub(super) fn columns(&self, namer: &mut Namer, spell: impl Fn(&str) -> String) -> Vec<OutputColumn> {
        let mut columns = Vec::new();
        for (attribute, summary) in self.attributes.iter().enumerate() {
            let (name, width) = (spell(&summary.attribute.name), summary.attribute.width);
            columns.extend((0..width).map(|element| OutputColumn {
                name: namer.name(&element_name(&name, element, width)),
                value_type: summary.plain_type(),
                attribute,
                element,
                usual: matches!(standard(&name), Some(RETURN_NUMBER | NUMBER_OF_RETURNS)).into(),
            }));
        }
        columns
    }
}

/// The name of one of the `width` values of the attribute `name`.
pub fn element_name(name: &str, element: usize, width: usize) -> String {
    if width == 1 { name.to_owned() } else { format!("{name}_{element}") }
}

impl Point<'_> {
    /// What one value of one of the file's attributes means, unless it is missing or text.
    #[inline]
    pub fn value(&self, attribute: usize, element: usize) -> Option<Number> {
        let own = self.attributes[attribute].filter(|own| element < own.width)?;
        own.value(self.index * own.width + element)
    }

    /// Its number in `column`. One that is missing is NaN in a column of floats, and else the no-data value or 0.
    #[inline]
    pub fn number(&self, column: &OutputColumn) -> Number {
        self.value(column.attribute, column.element).unwrap_or_else(|| {
            match column.value_type.integer_range() {
                Some(_) => self.attributes[column.attribute]
                    .and_then(|own| own.no_data)
                    .unwrap_or(Number::Integer(column.usual.into())),
                None => Number::Float(f64::NAN),
            }
        })
    }

    /// One value of one of the file's attributes, as `stored` stores it.
    #[inline]
    pub fn stored_as(&self, stored: &Attribute, attribute: usize, element: usize) -> Number {
        let coding = |own: &Attribute| (own.scale, own.offset, own.no_data);
        let same =
            self.attributes[attribute].filter(|own| element < own.width && coding(own) == coding(stored));
        let unchanged = same.and_then(|own| own.values.number(self.index * own.width + element));
        unchanged.unwrap_or_else(|| stored.stored(self.value(attribute, element)))
    }

    /// Its text in `column`, unless its cloud has numbers or nothing there.
    pub fn text(&self, column: &OutputColumn) -> Option<&str> {
        let own = self.attributes[column.attribute].filter(|own| column.element < own.width)?;
        let Values::Text(texts) = &own.values else { return None };
        Some(&texts[self.index * own.width + column.element])
    }

    /// Adds its number in `column` to `line`, with the fewest digits that give it back exactly.
    pub fn print(&self, column: &OutputColumn, line: &mut Line) {
        match self.number(column) {
            Number::Integer(value) => line.cell(itoa::Buffer::new().format(value)),
            Number::Float(value) if value.is_nan() => line.cell("nan"),
            Number::Float(value) if column.value_type == ValueType::F32 => {
                line.cell(zmij::Buffer::new().format(value as f32))
            }
            Number::Float(value) => line.cell(zmij::Buffer::new().format(value)),
        }
    }
}
