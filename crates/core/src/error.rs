//! The one error type. Each message is a single line that gives the cause and, where there is one, the cure.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The result of any tiepoint call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file, as the caller named it.
        path: PathBuf,
        /// The cause and the cure.
        problem: String,
    },
    /// Data in memory is not what the operation takes.
    #[error("{0}")]
    InvalidInput(String),
    /// An option is out of its range.
    #[error("{0}")]
    InvalidOption(String),
    /// A device cannot be used, or failed.
    #[error("{0}")]
    Device(String),
    /// The job does not fit the device's memory or the memory budget.
    #[error("{0}")]
    OutOfMemory(String),
    /// The job ran and found nothing that it can trust. Holds the reason.
    #[error("{0}")]
    NoReliableResult(String),
    /// What [`NoReliableResult`](Self::NoReliableResult) is inside the library. No promised function returns it.
    #[doc(hidden)]
    #[error("{0}")]
    Refused(crate::Refusal),
    /// [`Cancel::cancel`](crate::Cancel::cancel) was called.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// An error about one file.
    pub fn file(path: &Path, problem: impl Display) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }

    /// Fails with [`Error::InvalidOption`] unless `holds`.
    #[doc(hidden)]
    pub fn require(holds: bool, name: &str, value: impl Display, rule: &str) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(Self::InvalidOption(format!("{name} is {value}, but must be {rule}")))
        }
    }
}
