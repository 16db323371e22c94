//! What a file records of each point besides its position, colour, intensity, normal and class.

use serde::{Deserialize, Serialize};

use crate::{Number, ValueType, Values};

/// A named value, or a fixed number of values, for each point of a [`Cloud`](crate::Cloud).
///
/// The values are as the file stored them. What one means is `stored × scale + offset`, which
/// [`value`](Self::value) gives. The fields of LAS have the names that PDAL gives them, such as `GpsTime`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attribute {
    /// No two attributes of a cloud have the same name.
    pub name: String,
    /// `width` values for the first point, then those for the second, and so on.
    pub values: Values,
    /// How many values each point has.
    pub width: usize,
    /// What a stored value is multiplied by.
    pub scale: f64,
    /// What is then added to it.
    pub offset: f64,
    /// The stored value that stands for a missing one.
    pub no_data: Option<Number>,
    /// What the file says that it is. It may be empty.
    pub description: String,
}

impl Attribute {
    /// The names of the x, y and z of a LAS point's waveform direction, which rotates with the cloud.
    #[doc(hidden)]
    pub const WAVE_DIRECTION: [&str; 3] = ["WaveformXt", "WaveformYt", "WaveformZt"];

    /// An attribute with one value for each point, which means what it says.
    pub fn new(name: impl Into<String>, values: impl Into<Values>) -> Self {
        let (name, values, description) = (name.into(), values.into(), String::new());
        Self { name, values, width: 1, scale: 1.0, offset: 0.0, no_data: None, description }
    }

    /// The type of the stored values.
    pub fn value_type(&self) -> ValueType {
        self.values.value_type()
    }

    /// Whether the stored values differ from what they mean.
    pub fn is_scaled(&self) -> bool {
        self.scale != 1.0 || self.offset != 0.0
    }

    /// What the value at `index` in [`values`](Self::values) means. It is `None` if it is missing, or text.
    ///
    /// # Panics
    /// If `index` is past the end of a list of numbers.
    #[inline]
    pub fn value(&self, index: usize) -> Option<Number> {
        let stored = self.values.number(index).filter(|&stored| Some(stored) != self.no_data)?;
        Some(if self.is_scaled() {
            Number::Float(stored.to_f64() * self.scale + self.offset)
        } else {
            stored
        })
    }

    /// What is stored for `value`. A missing one is the no-data value, or else NaN, which an integer holds as 0.
    #[doc(hidden)]
    #[inline]
    pub fn stored(&self, value: Option<Number>) -> Number {
        match value {
            Some(value) if self.is_scaled() => Number::Float((value.to_f64() - self.offset) / self.scale),
            Some(value) => value,
            None => self.no_data.unwrap_or(Number::Float(f64::NAN)),
        }
    }

    /// The same attribute with other values.
    #[doc(hidden)]
    pub fn with_values(&self, values: Values) -> Self {
        Self { name: self.name.clone(), values, description: self.description.clone(), ..*self }
    }

    /// The same attribute, of no points.
    #[doc(hidden)]
    pub fn without_values(&self) -> Self {
        self.with_values(Values::empty(self.value_type()))
    }

    /// Whether equal stored values mean the same in both.
    #[doc(hidden)]
    pub fn is_stored_like(&self, other: &Self) -> bool {
        let coding = |own: &Self| {
            let no_data = own.no_data.filter(|number| !number.to_f64().is_nan());
            (own.value_type(), own.width, own.scale, own.offset, no_data)
        };
        coding(self) == coding(other)
    }

    /// An attribute of no points, under this one's name, that can hold the values of both.
    #[doc(hidden)]
    pub fn common(&self, other: &Self) -> Self {
        if self.is_stored_like(other) {
            return self.without_values();
        }
        // NaN takes the place of their no-data values.
        let plain = |own: &Self| match own.value_type() {
            _ if own.is_scaled() => ValueType::F64,
            stored if own.no_data.is_some() => stored.common(ValueType::F32),
            stored => stored,
        };
        let values = Values::empty(plain(self).common(plain(other)));
        let width = self.width.max(other.width);
        Self { width, scale: 1.0, offset: 0.0, no_data: None, ..self.with_values(values) }
    }

    /// This attribute with the description of `other`, and stored as that is if this changes no value.
    #[doc(hidden)]
    pub fn stored_like(mut self, other: &Self) -> Self {
        self.description.clone_from(&other.description);
        if self.width != other.width || (!other.is_scaled() && other.no_data.is_none()) {
            return self;
        }
        let mut stored = Self { name: self.name.clone(), ..other.without_values() };
        stored.append_converted(&self);
        let number = |own: &Self, index| own.value(index).filter(|value| !value.to_f64().is_nan());
        let is_same = |index| match (number(&self, index), number(&stored, index)) {
            (Some(Number::Float(given)), Some(kept)) => given == kept.to_f64(),
            (given, kept) => given == kept,
        };
        if self.value_type() != ValueType::Text && (0..self.values.len()).all(is_same) {
            stored
        } else {
            self
        }
    }

    /// Adds the points of `more`, in a type that holds the values of both.
    #[doc(hidden)]
    pub fn append(&mut self, more: &Self) {
        if !self.is_stored_like(more) {
            let mut common = self.common(more);
            if !self.is_stored_like(&common) {
                common.append_converted(self);
                *self = common;
            }
        }
        if self.is_stored_like(more) { self.values.extend(&more.values) } else { self.append_converted(more) }
    }

    /// Adds missing values until there are values for so many `points`.
    #[doc(hidden)]
    pub fn pad(&mut self, points: usize) {
        let missing = self.stored(None);
        (self.values.len()..points * self.width).for_each(|_| self.values.push(missing));
    }

    fn append_converted(&mut self, more: &Self) {
        for first in (0..more.values.len()).step_by(more.width) {
            for element in 0..self.width {
                let index = (element < more.width).then_some(first + element);
                let stored = self.stored(index.and_then(|index| more.value(index)));
                match (&mut self.values, &more.values, index) {
                    (Values::Text(own), Values::Text(texts), Some(index)) => own.push(texts[index].clone()),
                    (values, ..) => values.push(stored),
                }
            }
        }
    }
}
