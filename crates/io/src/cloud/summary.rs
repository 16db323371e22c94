//! What a writer must know of an attribute before it chooses how to store it.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tiepoint_cloud::{Attribute, Number, ValueType};

use super::names::counterparts;

/// The values that one thread looks at in one go.
const BLOCK: usize = 1 << 16;
/// A double holds every integer of a smaller size than this.
const EXACT_IN_DOUBLES: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// An attribute of all the parts of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// It has no values, and can hold those of every part.
    pub attribute: Attribute,
    pub range: Range,
    /// Whether some part lacks it.
    pub partial: bool,
    /// Whether some part has integers in it that a double does not hold.
    long_integers: bool,
}

/// What the values of an attribute mean, taken together.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Range {
    pub least: f64,
    pub most: f64,
    /// Whether all that are there are whole numbers.
    pub whole: bool,
    /// Whether any is NaN or the no-data value.
    pub gaps: bool,
}

impl Summary {
    pub fn of(attribute: &Attribute) -> Self {
        let count = attribute.values.len();
        let block = |first: usize| {
            let value = |index| attribute.value(index).map_or(f64::NAN, Number::to_f64);
            (first..count.min(first + BLOCK)).map(value).map(Range::of).fold(Range::EMPTY, Range::union)
        };
        let range =
            (0..count).into_par_iter().step_by(BLOCK).map(block).reduce(|| Range::EMPTY, Range::union);
        let is_integer = attribute.value_type().integer_range().is_some() && !attribute.is_scaled();
        let long_integers = is_integer && !range.fits_doubles();
        Self { attribute: attribute.without_values(), range, partial: false, long_integers }
    }

    /// Whether the type that the parts have in common rounds integers of one of them.
    pub fn is_rounded(&self) -> bool {
        self.long_integers && self.attribute.value_type().is_float()
    }

    /// Whether each point has one number, and all lie within `least..=most`.
    pub fn lies_within(&self, least: f64, most: f64) -> bool {
        let is_number = self.attribute.width == 1 && self.attribute.value_type() != ValueType::Text;
        is_number && least <= self.range.least && self.range.most <= most
    }

    /// As [`lies_within`](Self::lies_within), where the numbers must also be whole, and none be missing.
    pub fn is_whole_within(&self, least: f64, most: f64) -> bool {
        self.lies_within(least, most) && self.range.whole && !self.range.gaps
    }

    /// The type that holds what the values mean, with no scale, and with NaN for those that are missing.
    pub fn plain_type(&self) -> ValueType {
        match self.attribute.value_type() {
            _ if self.attribute.is_scaled() => ValueType::F64,
            stored if self.range.gaps && self.range.fits_doubles() => stored.common(ValueType::F32),
            stored => stored,
        }
    }
}

impl Range {
    const EMPTY: Self = Self { least: f64::INFINITY, most: f64::NEG_INFINITY, whole: true, gaps: false };

    #[inline]
    fn of(value: f64) -> Self {
        let whole = value.abs() >= EXACT_IN_DOUBLES || value as i64 as f64 == value;
        if value.is_nan() {
            Self { gaps: true, ..Self::EMPTY }
        } else {
            Self { least: value, most: value, whole, gaps: false }
        }
    }

    #[inline]
    fn union(self, other: Self) -> Self {
        Self {
            least: if other.least < self.least { other.least } else { self.least },
            most: if other.most > self.most { other.most } else { self.most },
            whole: self.whole && other.whole,
            gaps: self.gaps || other.gaps,
        }
    }

    /// Whether doubles hold all whole numbers in it.
    pub fn fits_doubles(&self) -> bool {
        -EXACT_IN_DOUBLES < self.least && self.most < EXACT_IN_DOUBLES
    }
}

/// The attributes of two parts, as those of one file.
pub fn union(first: Vec<Summary>, second: Vec<Summary>) -> Vec<Summary> {
    let places =
        counterparts(first.iter().map(|own| &own.attribute), second.iter().map(|own| &own.attribute));
    let mut second: Vec<_> = second.into_iter().map(Some).collect();
    let join = |(own, place): (Summary, Option<usize>)| match place.and_then(|place| second[place].take()) {
        Some(other) => Summary {
            attribute: own.attribute.common(&other.attribute),
            range: own.range.union(other.range),
            partial: own.partial || other.partial,
            long_integers: own.long_integers || other.long_integers,
        },
        None => Summary { partial: true, ..own },
    };
    let mut all: Vec<_> = first.into_iter().zip(places).map(join).collect();
    all.extend(second.into_iter().flatten().map(|own| Summary { partial: true, ..own }));
    all
}
