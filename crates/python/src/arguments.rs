//! A call's arguments by name, one at a time or as a whole request, with errors that name them.

use std::fmt;
use std::path::PathBuf;

use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, Visitor};
use tiepoint::request::Request;

pub struct Arguments<'py>(pub Bound<'py, PyDict>);

/// `value` as a `T`.
pub fn convert<'py, T: FromPyObjectOwned<'py>>(name: &str, value: &Bound<'py, PyAny>) -> PyResult<T> {
    value.extract::<T>().map_err(|error| {
        let (py, error): (_, PyErr) = (value.py(), error.into());
        let message = format!("{name}: {}", error.value(py));
        if error.is_instance_of::<PyTypeError>(py) {
            PyTypeError::new_err(message)
        } else {
            PyValueError::new_err(message)
        }
    })
}

fn missing(name: &str) -> PyErr {
    PyTypeError::new_err(format!("{name}: expected a value, not None"))
}

impl<'py> Arguments<'py> {
    /// `None` if it is missing, or is Python's.
    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        self.0.get_item(name)?.filter(|value| !value.is_none()).map(|value| convert(name, &value)).transpose()
    }

    pub fn need<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<T> {
        self.get(name)?.ok_or_else(|| missing(name))
    }

    /// The request of a `command`, such as `lapped forward`. Each field is the argument of its name.
    pub fn request(&self, command: &str) -> PyResult<Request> {
        let whole = Field { all: &self.0, name: command, value: None };
        Request::deserialize(whole).map_err(|problem| problem.naming(command))
    }
}

/// A part of a request. With no value it is a group of fields, which lie among `all` arguments as the others do.
#[derive(Clone)]
struct Field<'a, 'py> {
    all: &'a Bound<'py, PyDict>,
    /// For a command, its words that are left.
    name: &'a str,
    value: Option<Bound<'py, PyAny>>,
}

#[derive(Debug)]
enum Problem {
    Named(PyErr),
    /// serde's complaint, which does not know its argument.
    Unnamed(String),
}

impl Problem {
    fn naming(self, name: &str) -> PyErr {
        match self {
            Self::Named(error) => error,
            Self::Unnamed(problem) => PyValueError::new_err(format!("{name}: {problem}")),
        }
    }
}

impl From<PyErr> for Problem {
    fn from(error: PyErr) -> Self {
        Self::Named(error)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Problem {}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self::Unnamed(problem.to_string())
    }

    fn missing_field(name: &'static str) -> Self {
        missing(name).into()
    }
}

impl<'py> Field<'_, 'py> {
    fn get<T: FromPyObjectOwned<'py>>(&self) -> PyResult<T> {
        convert(self.name, self.value.as_ref().ok_or_else(|| missing(self.name))?)
    }

    /// `None` if the value is no sequence, or is a text.
    fn items(&self) -> PyResult<Option<Vec<Self>>> {
        let sequence = self.value.as_ref().filter(|value| !value.is_instance_of::<PyString>());
        let Some(items) = sequence.and_then(|value| value.try_iter().ok()) else { return Ok(None) };
        items.map(|item| Ok(Some(Self { value: Some(item?), ..self.clone() }))).collect()
    }
}

impl IntoDeserializer<'_, Problem> for Field<'_, '_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Has Python convert the value to the type that is asked for.
macro_rules! extract {
    ($($method:ident => $visit:ident,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            visitor.$visit(self.get()?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Field<'_, '_> {
    type Error = Problem;

    extract! {
        deserialize_bool => visit_bool,
        deserialize_u32 => visit_u32,
        deserialize_u64 => visit_u64,
        deserialize_f64 => visit_f64,
        deserialize_string => visit_string,
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 char str byte_buf unit unit_struct newtype_struct tuple_struct map identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.items()? {
            Some(items) => SeqDeserializer::new(items.into_iter()).deserialize_any(visitor),
            None if self.get::<PathBuf>().is_ok() => self.deserialize_bytes(visitor),
            None => self.deserialize_f64(visitor),
        }
    }

    /// A path.
    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.get::<PathBuf>()?.into_os_string().into_string() {
            Ok(text) => visitor.visit_str(&text),
            Err(name) => visitor.visit_bytes(name.as_encoded_bytes()),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.value.is_some() { visitor.visit_some(self) } else { visitor.visit_none() }
    }

    /// One value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        SeqDeserializer::new(self.items()?.unwrap_or_else(|| vec![self]).into_iter()).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let mut fields = Vec::new();
        for &name in names {
            let value = self.all.get_item(name)?;
            // An argument that is `None` counts as left out.
            if !value.as_ref().is_some_and(|value| value.is_none()) {
                fields.push((name, Field { all: self.all, name, value }));
            }
        }
        // serde stops at the field that it complains of.
        let mut last = self.name;
        let read =
            visitor.visit_map(MapDeserializer::new(fields.into_iter().inspect(|field| last = field.0)));
        read.map_err(|problem| problem.naming(last).into())
    }

    /// A command, by its next word.
    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Problem> {
        let (word, name) = self.name.split_once(' ').unwrap_or((self.name, ""));
        let variant = MapDeserializer::new([(word, Field { name, ..self })].into_iter());
        visitor.visit_enum(MapAccessDeserializer::new(variant))
    }
}
