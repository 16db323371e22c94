//! Why a file cannot be read. Each message follows the file's name, and gives the cause and the cure.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use tiepoint_core::Error;

/// The result of reading a part of a file.
pub type Reading<T> = Result<T, Problem>;

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("no such file; check the path")]
    Missing,
    #[error("is a directory; name a file in it")]
    Directory,
    #[error("is not an ordinary file; save its contents to a file and name that")]
    NotAFile,
    #[error("cannot be read: {0}; check its permissions and its disk")]
    Unreadable(io::Error),
    #[error("is empty; copy or download it again")]
    Empty,
    #[error("is not a JPEG, JPEG 2000, PNG, PNM, TIFF or NPY image; convert it to one of these")]
    NotAnImage,
    #[error("is not a PLY, PCD, LAS, LAZ or E57 point cloud; if it is text, end its name in .xyz or .ptx")]
    NotACloud,
    #[error("is not an OBJ, PLY, STL, OFF or glTF mesh; convert it to one of these")]
    NotAMesh,
    #[error("has no faces; export it again as a mesh")]
    NoFaces,
    #[error("has no points with finite coordinates; export it again")]
    NoPoints,
    #[error("has {0} points, more than memory or a cloud (2^30) holds; split or thin it")]
    TooManyPoints(u64),
    /// Text that a person can put right. Holds the cause and the cure.
    #[error("{0}")]
    Mistyped(String),
    #[error("is truncated: it ends before its data does; copy or download it again")]
    CutShort,
    #[error("is truncated or damaged: its header claims more data than it holds; copy or download it again")]
    ClaimsTooMuch,
    #[error("is damaged ({0}); copy or export it again")]
    Damaged(String),
    #[error("{feature} is not supported; {cure}")]
    Unsupported { feature: String, cure: &'static str },
    /// The image is empty or past the limits.
    #[error(transparent)]
    Size(#[from] Error),
}

impl Problem {
    /// Keeps the first line of `cause`, without control characters: decoders quote the file's bytes.
    pub fn damaged(cause: impl Display) -> Self {
        let cause = cause.to_string();
        let line = cause.trim().lines().next().unwrap_or_default().trim_end_matches('.');
        Self::Damaged(line.chars().filter(|letter| !letter.is_control()).take(120).collect())
    }

    pub fn unsupported(feature: impl Display, cure: &'static str) -> Self {
        Self::Unsupported { feature: feature.to_string(), cure }
    }

    /// The error for the file at `path`.
    pub fn about(self, path: &Path) -> Error {
        Error::file(path, self)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::Missing,
            ErrorKind::UnexpectedEof => Self::CutShort,
            // Decompressors report bad data as I/O errors, and a wild offset fails its seek.
            kind if kind == ErrorKind::InvalidInput || error.raw_os_error().is_none() => Self::damaged(error),
            _ => Self::Unreadable(error),
        }
    }
}

/// Opens an ordinary file that is not empty, and gives its length.
pub fn open_file(path: &Path) -> Reading<(File, u64)> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(if metadata.is_dir() { Problem::Directory } else { Problem::NotAFile });
    }
    let file = File::open(path)?;
    if metadata.len() == 0 { Err(Problem::Empty) } else { Ok((file, metadata.len())) }
}

/// The most bytes that one byte of a deflate stream expands to.
pub const DEFLATE_EXPANSION: u64 = 1032;

/// Refuses a claim of `decoded` bytes that `stored` bytes cannot hold, even at their codec's greatest `expansion`.
pub fn check_claim(decoded: u64, stored: u64, expansion: u64) -> Reading<()> {
    if decoded > stored.saturating_mul(expansion) { Err(Problem::ClaimsTooMuch) } else { Ok(()) }
}
