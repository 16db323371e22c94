//! The format that an output's name asks for.

use std::path::Path;

use tiepoint_core::{Error, Result};

/// A format that images are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageFormat {
    /// `.png`
    Png,
    /// `.jpg`, `.jpeg`, `.jpe`, `.jfif` or `.mpo`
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
            ("jpe", Self::Jpeg),
            ("jfif", Self::Jpeg),
            ("mpo", Self::Jpeg),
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

/// A format that point clouds are written in. PTX is only read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CloudFormat {
    /// `.ply`
    Ply,
    /// `.pcd`
    Pcd,
    /// `.las`
    Las,
    /// `.laz`
    Laz,
    /// `.e57`
    E57,
    /// `.xyz`, `.txt` or `.asc`: numbers between spaces.
    Xyz,
    /// `.csv`: numbers between commas, under their names.
    Csv,
    /// `.pts`: Leica's text, which starts with the number of points.
    Pts,
}

impl CloudFormat {
    /// The format that the extension of `path` names, in any letter case.
    pub fn of(path: &Path) -> Result<Self> {
        if has_extension(path, "ptx") {
            let problem = "PTX is read but not written; .e57 also keeps scans apart";
            return Err(Error::InvalidOption(format!("{}: {problem}", path.display())));
        }
        let known = [
            ("ply", Self::Ply),
            ("pcd", Self::Pcd),
            ("las", Self::Las),
            ("laz", Self::Laz),
            ("e57", Self::E57),
            ("xyz", Self::Xyz),
            ("txt", Self::Xyz),
            ("asc", Self::Xyz),
            ("csv", Self::Csv),
            ("pts", Self::Pts),
        ];
        choose(path, &known)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ply => "PLY",
            Self::Pcd => "PCD",
            Self::Las => "LAS",
            Self::Laz => "LAZ",
            Self::E57 => "E57",
            Self::Xyz => "text",
            Self::Csv => "CSV",
            Self::Pts => "PTS",
        }
    }
}

/// A format that meshes are written in. A `.gltf` file is only read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MeshFormat {
    /// `.obj`, with an MTL file and textures beside it.
    Obj,
    /// `.ply`, with textures beside it.
    Ply,
    /// `.stl`
    Stl,
    /// `.off`
    Off,
    /// `.glb`: glTF in one file.
    Glb,
}

impl MeshFormat {
    /// The format that the extension of `path` names, in any letter case.
    pub fn of(path: &Path) -> Result<Self> {
        choose(
            path,
            &[
                ("obj", Self::Obj),
                ("ply", Self::Ply),
                ("stl", Self::Stl),
                ("off", Self::Off),
                ("glb", Self::Glb),
            ],
        )
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Obj => "OBJ",
            Self::Ply => "PLY",
            Self::Stl => "STL",
            Self::Off => "OFF",
            Self::Glb => "GLB",
        }
    }
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|given| given.eq_ignore_ascii_case(extension))
}

/// Fails with [`Error::InvalidOption`] unless `path` has `extension` (given without its dot), in any letter case.
pub fn require_extension(path: &Path, extension: &str) -> Result<()> {
    choose(path, &[(extension, ())])
}

pub(crate) fn choose<T: Copy>(path: &Path, known: &[(&str, T)]) -> Result<T> {
    let found = known.iter().find(|(extension, _)| has_extension(path, extension));
    found.map(|&(_, format)| format).ok_or_else(|| {
        let list = known.iter().map(|(extension, _)| format!(".{extension}")).collect::<Vec<_>>().join(", ");
        let one_of = if known.len() > 1 { "one of " } else { "" };
        Error::InvalidOption(format!(
            "{}: the extension names no format for this output; end the name in {one_of}{list}",
            path.display()
        ))
    })
}
