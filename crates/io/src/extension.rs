//! The format that an output's name asks for.

use std::path::Path;

use tiepoint_core::{Error, Result};

/// A format that images are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageFormat {
    /// `.png`
    Png,
    /// `.jpg` or `.jpeg`
    Jpeg,
    /// `.pgm`: always grey.
    Pgm,
    /// `.ppm`: always RGB.
    Ppm,
    /// `.pnm`: grey or RGB, as the image is.
    Pnm,
    /// `.tif` or `.tiff`
    Tiff,
    /// `.npy`
    Npy,
}

impl ImageFormat {
    /// The format that the extension of `path` names, in any letter case.
    pub fn of(path: &Path) -> Result<Self> {
        let known = [
            ("png", Self::Png),
            ("jpg", Self::Jpeg),
            ("jpeg", Self::Jpeg),
            ("pgm", Self::Pgm),
            ("ppm", Self::Ppm),
            ("pnm", Self::Pnm),
            ("tif", Self::Tiff),
            ("tiff", Self::Tiff),
            ("npy", Self::Npy),
        ];
        choose(path, &known)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Png => "PNG",
            Self::Jpeg => "JPEG",
            Self::Pgm => "PGM",
            Self::Ppm => "PPM",
            Self::Pnm => "PNM",
            Self::Tiff => "TIFF",
            Self::Npy => "NPY",
        }
    }
}

/// Fails with [`Error::InvalidOption`] unless `path` has `extension` (given without its dot), in any letter case.
pub fn require_extension(path: &Path, extension: &str) -> Result<()> {
    choose(path, &[(extension, ())])
}

fn choose<T: Copy>(path: &Path, known: &[(&str, T)]) -> Result<T> {
    let given = path.extension().unwrap_or_default();
    let found = known.iter().find(|(extension, _)| given.eq_ignore_ascii_case(extension));
    found.map(|&(_, format)| format).ok_or_else(|| {
        let list = known.iter().map(|(extension, _)| format!(".{extension}")).collect::<Vec<_>>().join(", ");
        let one_of = if known.len() > 1 { "one of " } else { "" };
        Error::InvalidOption(format!(
            "{}: the extension names no format for this output; end the name in {one_of}{list}",
            path.display()
        ))
    })
}
