//! A call's arguments by name, with errors that name them.

use std::path::PathBuf;

use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tiepoint::CoordinateSystem;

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

impl<'py> Arguments<'py> {
    /// `None` if it is missing, or is Python's.
    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        self.0.get_item(name)?.filter(|value| !value.is_none()).map(|value| convert(name, &value)).transpose()
    }

    pub fn need<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<T> {
        self.get(name)?.ok_or_else(|| PyTypeError::new_err(format!("{name}: expected a value, not None")))
    }

    pub fn path(&self, name: &str) -> PyResult<Option<PathBuf>> {
        self.get(name)
    }

    /// The argument `crs`: a code, a text or a path, or anything that prints as one, such as pyproj's `CRS`.
    pub fn crs(&self) -> PyResult<Option<CoordinateSystem>> {
        let system =
            self.get::<Bound<PyAny>>("crs")?.map(|value| tiepoint_cli::coordinate_system(&value.to_string()));
        system.transpose().map_err(|problem| PyValueError::new_err(format!("crs: {problem}")))
    }

    /// What the word that is given stands for, in any letter case and with `_` for `-`.
    pub fn choice<T: Copy>(&self, name: &str, known: &[(&str, T)]) -> PyResult<T> {
        let word = self.need::<String>(name)?;
        let found = known.iter().find(|(known, _)| word.replace('_', "-").eq_ignore_ascii_case(known));
        found.map(|found| found.1).ok_or_else(|| {
            let words: Vec<_> = known.iter().map(|known| format!("'{}'", known.0)).collect();
            PyValueError::new_err(format!("{name}: expected one of {}, not '{word}'", words.join(", ")))
        })
    }

    /// A number, or what one of the `known` words stands for.
    pub fn number_or<T: Copy>(
        &self,
        name: &str,
        number: impl Fn(f64) -> T,
        known: &[(&str, T)],
    ) -> PyResult<Option<T>> {
        match self.get::<String>(name) {
            Ok(word) => word.map(|_| self.choice(name, known)).transpose(),
            Err(_) => Ok(self.get(name)?.map(number)),
        }
    }
}

/// Sets each field of `options` to the argument of its name.
macro_rules! take {
    ($call:ident => $options:ident: $($name:ident),* $(; $($optional:ident),*)?) => {
        $($options.$name = $call.arguments.need(stringify!($name))?;)*
        $($($options.$optional = $call.arguments.get(stringify!($optional))?;)*)?
    };
}

pub(crate) use take;
