//! The types of a request's fields that are more than a number, with their spellings for clap and for serde.

use std::ffi::OsString;
use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::builder::{PathBufValueParser, TypedValueParser, ValueParser, ValueParserFactory};
use clap::{Args, ValueEnum};
use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};

use crate::{CoordinateSystem, Error, Result};

/// A file, or the name of an input that is [given](super::Given). serde reads a `PathBuf` only if it is UTF-8.
#[derive(Clone)]
pub struct FilePath(PathBuf);

impl Deref for FilePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl From<&str> for FilePath {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl ValueParserFactory for FilePath {
    type Parser = ValueParser;

    fn value_parser() -> ValueParser {
        PathBufValueParser::new().map(Self).into()
    }
}

impl<'de> Deserialize<'de> for FilePath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PathVisitor;

        impl Visitor<'_> for PathVisitor {
            type Value = FilePath;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a path")
            }

            fn visit_str<E>(self, text: &str) -> Result<FilePath, E> {
                Ok(text.into())
            }

            #[cfg(unix)]
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<FilePath, E> {
                Ok(FilePath(<OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes.into()).into()))
            }
        }

        deserializer.deserialize_bytes(PathVisitor)
    }
}

/// An optional file, as the jobs' outputs hold it.
pub fn owned(path: &Option<FilePath>) -> Option<PathBuf> {
    path.as_deref().map(Path::to_owned)
}

/// Fails as wrong usage.
pub fn refuse_option<T>(problem: &str) -> Result<T> {
    Err(Error::InvalidOption(problem.into()))
}

/// Declares the words of an option, each with its help and with what it stands for in the library.
macro_rules! choice {
    ($name:ident: $meaning:ty { $($(#[$attribute:meta])* $word:ident => $value:expr,)* }) => {
        #[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
        pub enum $name {
            $($(#[$attribute])* $word,)*
        }

        impl From<$name> for $meaning {
            fn from(word: $name) -> Self {
                match word {
                    $($name::$word => $value,)*
                }
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                crate::request::one_of(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
            }
        }
    };
}

pub(crate) use choice;

/// The `word` of a choice, in any letter case and with `_` for `-`.
pub fn one_of<T: ValueEnum>(word: &str) -> Result<T, String> {
    T::from_str(&word.replace('_', "-"), true).map_err(|_| {
        let known: Vec<_> = words::<T>().map(|known| format!("'{known}'")).collect();
        format!("expected one of {}, not '{word}'", known.join(", "))
    })
}

fn words<T: ValueEnum>() -> impl Iterator<Item = String> {
    Vec::from_iter(T::value_variants().iter().filter_map(T::to_possible_value))
        .into_iter()
        .map(|value| value.get_name().to_owned())
}

/// A number, or one of the words of `W`.
#[derive(Clone, Copy)]
pub enum NumberOr<W> {
    Number(f64),
    Word(W),
}

/// The word of a [`NumberOr`] that leaves the number to the job.
#[derive(Clone, Copy, ValueEnum)]
pub enum Auto {
    Auto,
}

impl<W> NumberOr<W> {
    /// `None` for a word.
    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

impl<W: ValueEnum> FromStr for NumberOr<W> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        one_of(text).map(Self::Word).or_else(|_| text.parse().map(Self::Number)).map_err(|_| {
            format!("give a number with a decimal point, or {}", Vec::from_iter(words::<W>()).join(" or "))
        })
    }
}

impl<'de, W: ValueEnum> Deserialize<'de> for NumberOr<W> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a number or a word")]
        enum Either {
            Number(f64),
            Text(String),
        }

        match Either::deserialize(deserializer)? {
            Either::Number(number) => Ok(Self::Number(number)),
            Either::Text(text) => text.parse().map_err(de::Error::custom),
        }
    }
}

/// Exactly `N` numbers, between any of the marks that a list or a matrix is printed with.
pub fn numbers<const N: usize>(text: &str) -> Result<[f64; N], String> {
    let words = text.split(|mark: char| mark.is_whitespace() || ",;[]()\"".contains(mark));
    let cure = format!("give {N} numbers with decimal points, between commas or spaces");
    let number = |word: &str| {
        word.replace('\u{2212}', "-").parse().map_err(|_| format!("{word:?} is no number; {cure}"))
    };
    let numbers: Vec<f64> = words.filter(|word| !word.is_empty()).map(number).collect::<Result<_, _>>()?;
    numbers.try_into().map_err(|all: Vec<f64>| format!("it has {}; {cure}", all.len()))
}

/// The option that names a missing coordinate system.
#[derive(Args, Deserialize)]
pub struct Crs {
    /// The coordinate system of an input that has none: a code such as EPSG:32633, well-known text, a PROJ string, a .prj file, or `local`
    #[arg(long, value_name = "SYSTEM", value_parser = coordinate_system)]
    #[serde(default, deserialize_with = "named_system")]
    crs: Option<CoordinateSystem>,
}

impl Crs {
    pub fn get(&self) -> Option<CoordinateSystem> {
        self.crs.clone()
    }
}

/// A coordinate system as it is typed, or the `.prj` or `.wkt` file that holds one.
pub fn coordinate_system(text: &str) -> Result<CoordinateSystem> {
    let is_file = [".prj", ".wkt"].iter().any(|extension| text.to_lowercase().ends_with(extension));
    if is_file { crate::read_crs(text.as_ref()) } else { CoordinateSystem::parse(text) }
}

pub fn named_system<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<CoordinateSystem>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    text.as_deref().map(coordinate_system).transpose().map_err(de::Error::custom)
}
