//! Lists of values in the type that their file stored them in.

use serde::{Deserialize, Serialize};

/// How the values of an [`Attribute`](crate::Attribute) are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum ValueType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
    Text,
}

/// A list of values of one type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Values {
    U8(Vec<u8>),
    I8(Vec<i8>),
    U16(Vec<u16>),
    I16(Vec<i16>),
    U32(Vec<u32>),
    I32(Vec<i32>),
    U64(Vec<u64>),
    I64(Vec<i64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Text(Vec<String>),
}

/// A number of any [`ValueType`], held exactly.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    /// A value of an integer type.
    Integer(i128),
    /// A value of a floating-point type.
    Float(f64),
}

/// Evaluates `$numbers` with `$list` bound to the vector in a [`Values`] of numbers, or else `$text`.
#[doc(hidden)]
#[macro_export]
macro_rules! with_values {
    ($values:expr, $list:ident => $numbers:expr, $texts:pat => $text:expr) => {
        match $values {
            $crate::Values::U8($list) => $numbers,
            $crate::Values::I8($list) => $numbers,
            $crate::Values::U16($list) => $numbers,
            $crate::Values::I16($list) => $numbers,
            $crate::Values::U32($list) => $numbers,
            $crate::Values::I32($list) => $numbers,
            $crate::Values::U64($list) => $numbers,
            $crate::Values::I64($list) => $numbers,
            $crate::Values::F32($list) => $numbers,
            $crate::Values::F64($list) => $numbers,
            $crate::Values::Text($texts) => $text,
        }
    };
    ($values:expr, $list:ident => $any:expr) => {
        $crate::with_values!($values, $list => $any, $list => $any)
    };
}

/// A type of number that [`Values`] can hold.
trait Stored: Copy {
    fn number(self) -> Number;
    /// The nearest value of this type.
    fn nearest(number: Number) -> Self;
}

macro_rules! stored {
    ($kind:ident, $round:expr, $($variant:ident $type:ty),*) => {$(
        impl Stored for $type {
            #[inline]
            fn number(self) -> Number {
                Number::$kind(self.into())
            }

            #[inline]
            fn nearest(number: Number) -> Self {
                match number {
                    Number::Integer(value) => value.clamp(<$type>::MIN as i128, <$type>::MAX as i128) as $type,
                    Number::Float(value) => $round(value) as $type,
                }
            }
        }

        impl From<Vec<$type>> for Values {
            fn from(list: Vec<$type>) -> Self {
                Self::$variant(list)
            }
        }
    )*};
}

stored!(Integer, f64::round, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64);
stored!(Float, std::convert::identity::<f64>, F32 f32, F64 f64);

impl From<Vec<String>> for Values {
    fn from(list: Vec<String>) -> Self {
        Self::Text(list)
    }
}

impl ValueType {
    /// The integer types, from the smallest.
    const INTEGERS: [Self; 8] =
        [Self::U8, Self::I8, Self::U16, Self::I16, Self::U32, Self::I32, Self::I64, Self::U64];

    /// The bytes of one value, or 0 for text.
    pub fn bytes(self) -> usize {
        match self {
            Self::Text => 0,
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether it is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The least and the greatest value, if it is an integer type.
    pub fn integer_range(self) -> Option<[i128; 2]> {
        let values = 1i128 << (8 * self.bytes());
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some([0, values - 1]),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Some([-values / 2, values / 2 - 1]),
            _ => None,
        }
    }

    /// The smallest integer type that holds `least` and `most`, if any does.
    pub fn holding(least: i128, most: i128) -> Option<Self> {
        let holds = |own: &Self| own.integer_range().is_some_and(|[low, high]| low <= least && most <= high);
        Self::INTEGERS.into_iter().find(holds)
    }

    /// The smallest type for the values of both. It is `F64` where no type holds them all exactly.
    pub fn common(self, other: Self) -> Self {
        match (self.integer_range(), other.integer_range()) {
            _ if self == other => self,
            _ if self == Self::Text || other == Self::Text => Self::Text,
            (Some(a), Some(b)) => Self::holding(a[0].min(b[0]), a[1].max(b[1])).unwrap_or(Self::F64),
            _ if [self, other].iter().all(|&own| own == Self::F32 || own.bytes() <= 2) => Self::F32,
            _ => Self::F64,
        }
    }

    /// Starts `bytes` with the little-endian value of this type that is nearest to `number`.
    #[doc(hidden)]
    #[inline]
    pub fn put(self, number: Number, bytes: &mut [u8]) {
        macro_rules! put {
            ($type:ty) => {
                bytes[..size_of::<$type>()].copy_from_slice(&<$type>::nearest(number).to_le_bytes())
            };
        }
        match self {
            Self::U8 => put!(u8),
            Self::I8 => put!(i8),
            Self::U16 => put!(u16),
            Self::I16 => put!(i16),
            Self::U32 => put!(u32),
            Self::I32 => put!(i32),
            Self::U64 => put!(u64),
            Self::I64 => put!(i64),
            Self::F32 => put!(f32),
            Self::F64 => put!(f64),
            Self::Text => {}
        }
    }

    /// As [`put`](Self::put), at the end of `bytes`.
    #[doc(hidden)]
    #[inline]
    pub fn encode(self, number: Number, bytes: &mut Vec<u8>) {
        let mut value = [0; 8];
        self.put(number, &mut value);
        bytes.extend_from_slice(&value[..self.bytes()]);
    }
}

impl Number {
    /// The nearest `f64`.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            // Converting 128 bits takes a call, and 64 bits one instruction.
            Self::Integer(value) => i64::try_from(value).map_or(value as u64 as f64, |value| value as f64),
            Self::Float(value) => value,
        }
    }
}

impl Values {
    /// A list with no values.
    #[inline]
    pub fn empty(value_type: ValueType) -> Self {
        match value_type {
            ValueType::U8 => Self::U8(Vec::new()),
            ValueType::I8 => Self::I8(Vec::new()),
            ValueType::U16 => Self::U16(Vec::new()),
            ValueType::I16 => Self::I16(Vec::new()),
            ValueType::U32 => Self::U32(Vec::new()),
            ValueType::I32 => Self::I32(Vec::new()),
            ValueType::U64 => Self::U64(Vec::new()),
            ValueType::I64 => Self::I64(Vec::new()),
            ValueType::F32 => Self::F32(Vec::new()),
            ValueType::F64 => Self::F64(Vec::new()),
            ValueType::Text => Self::Text(Vec::new()),
        }
    }

    /// A list of zeros or of empty texts, or `None` if there is no memory for it.
    pub fn zeros(value_type: ValueType, length: usize) -> Option<Self> {
        let mut values = Self::empty(value_type);
        with_values!(
            &mut values,
            list => *list = bytemuck::try_zeroed_vec(length).ok()?,
            texts => texts.resize(length, String::new())
        );
        Some(values)
    }

    /// The type of the values.
    pub fn value_type(&self) -> ValueType {
        match self {
            Self::U8(_) => ValueType::U8,
            Self::I8(_) => ValueType::I8,
            Self::U16(_) => ValueType::U16,
            Self::I16(_) => ValueType::I16,
            Self::U32(_) => ValueType::U32,
            Self::I32(_) => ValueType::I32,
            Self::U64(_) => ValueType::U64,
            Self::I64(_) => ValueType::I64,
            Self::F32(_) => ValueType::F32,
            Self::F64(_) => ValueType::F64,
            Self::Text(_) => ValueType::Text,
        }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        with_values!(self, list => list.len())
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value at `index`, unless it is text.
    ///
    /// # Panics
    /// If `index` is past the end of a list of numbers.
    #[inline]
    pub fn number(&self, index: usize) -> Option<Number> {
        with_values!(self, list => Some(list[index].number()), _ => None)
    }

    /// Adds the value of this type that is nearest to `number`. In text, NaN is an empty text.
    #[inline]
    pub fn push(&mut self, number: Number) {
        with_values!(self, list => list.push(Stored::nearest(number)), texts => texts.push(match number {
            Number::Integer(value) => value.to_string(),
            Number::Float(value) if value.is_nan() => String::new(),
            Number::Float(value) => value.to_string(),
        }))
    }

    /// The memory of the numbers. Text has none.
    #[doc(hidden)]
    pub fn bytes(&self) -> &[u8] {
        with_values!(self, list => bytemuck::cast_slice(list), _ => &[])
    }

    /// The memory of the numbers, to be filled.
    #[doc(hidden)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        with_values!(self, list => bytemuck::cast_slice_mut(list), _ => &mut [])
    }

    /// The rows of `width` values at `indices`.
    pub(crate) fn select(&self, indices: &[u32], width: usize) -> Self {
        fn rows<T: Clone>(list: &[T], indices: &[u32], width: usize) -> Vec<T> {
            let mut rows = Vec::with_capacity(indices.len() * width);
            match width {
                1 => rows.extend(indices.iter().map(|&row| list[row as usize].clone())),
                _ => indices
                    .iter()
                    .for_each(|&row| rows.extend_from_slice(&list[row as usize * width..][..width])),
            }
            rows
        }
        with_values!(self, list => rows(list, indices, width).into())
    }

    /// Adds the values of a list of the same type.
    pub(crate) fn extend(&mut self, more: &Self) {
        with_values!(self, list => list.extend_from_slice(bytemuck::cast_slice(more.bytes())), texts => {
            if let Self::Text(more) = more {
                texts.extend_from_slice(more);
            }
        })
    }
}
