//! What the files beside an image are called, in any letter case.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::is_same_file;

/// These follow the image's whole name.
pub const AUXILIARY: &str = ".aux.xml";
pub const MASK: &str = ".msk";
/// All that GDAL reads under an image's whole name. We do not read overviews, but viewers would show them.
pub const OWN_SUFFIXES: [&str; 5] = [AUXILIARY, MASK, ".ovr", ".msk.ovr", ".msk.aux.xml"];
/// As in GDAL, a larger folder is not listed, and only suffixes all in small or all in capital letters are found.
const MOST_LISTED: usize = 1000;

/// The folder of an image.
pub struct Neighbours<'a> {
    image: &'a Path,
    /// Empty if names may not be compared without their case.
    listing: Vec<OsString>,
}

impl<'a> Neighbours<'a> {
    pub fn of(image: &'a Path) -> Self {
        let folder = image.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let entries = folder.read_dir().into_iter().flatten().flatten().take(MOST_LISTED + 1);
        let mut listing: Vec<_> = entries.map(|entry| entry.file_name()).collect();
        let name = image.file_name().unwrap_or_default();
        // Beside both `A.tif` and `a.tif`, the case of a side file says whose it is.
        let has_twin = listing.iter().any(|other| other != name && other.eq_ignore_ascii_case(name));
        if listing.len() > MOST_LISTED || has_twin {
            listing.clear();
        }
        listing.sort();
        Self { image, listing }
    }

    /// The file whose name is the image's whole name and `suffix`.
    pub fn with_suffix(&self, suffix: &str) -> Option<PathBuf> {
        self.find(self.image.file_name()?, suffix)
    }

    /// The file with the image's stem and `extension`.
    pub fn with_extension(&self, extension: &str) -> Option<PathBuf> {
        self.find(self.image.file_stem()?, &format!(".{extension}"))
    }

    /// The image's world files, in GDAL's order.
    pub fn world_files(&self) -> impl Iterator<Item = PathBuf> {
        world_extensions(self.image).into_iter().filter_map(|extension| self.with_extension(&extension))
    }

    /// Its file of RPCs.
    pub fn rpc_file(&self) -> Option<PathBuf> {
        let stem = self.image.file_stem()?;
        [".rpb", "_rpc.txt", ".rpc"].into_iter().find_map(|suffix| self.find(stem, suffix))
    }

    pub fn mapinfo_file(&self) -> Option<PathBuf> {
        self.with_extension("tab")
    }

    /// The files that may be its Erdas `.aux` file.
    pub fn erdas_files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        self.with_extension("aux").into_iter().chain(self.with_suffix(".aux"))
    }

    fn find(&self, start: &OsStr, suffix: &str) -> Option<PathBuf> {
        let spellings = [suffix.to_lowercase(), suffix.to_uppercase()]
            .map(|suffix| [start, suffix.as_ref()].join(OsStr::new("")));
        let listed = self.listing.iter().find(|name| name.eq_ignore_ascii_case(&spellings[0]));
        spellings.iter().chain(listed).map(|name| self.image.with_file_name(name)).find(|path| path.is_file())
    }
}

/// The first and last letter of the image's extension and `w`; all of it and `w`; for JPEG `jpw`; and `wld`.
pub fn world_extensions(image: &Path) -> Vec<String> {
    let own = image.extension().and_then(OsStr::to_str).unwrap_or_default().to_lowercase();
    let mut extensions = Vec::new();
    if let [first, .., last] = own.chars().collect::<Vec<_>>()[..] {
        extensions.extend([format!("{first}{last}w"), format!("{own}w")]);
    }
    if matches!(own.as_str(), "jpg" | "jpeg" | "jpe" | "jfif" | "mpo") {
        extensions.extend(["jpw", "jgw"].map(String::from));
    }
    extensions.push("wld".into());
    extensions.retain(|extension| *extension != own);
    extensions
}

/// Whether `file`, under any name, is a side file of `image`.
pub fn is_side_file_of(file: &Path, image: &Path) -> bool {
    let neighbours = Neighbours { image, listing: Vec::new() };
    let own = [AUXILIARY, MASK].into_iter().filter_map(|suffix| neighbours.with_suffix(suffix));
    let foreign = neighbours.erdas_files().chain(neighbours.mapinfo_file()).chain(neighbours.rpc_file());
    own.chain(foreign).chain(neighbours.world_files()).any(|side| is_same_file(&side, file))
}
