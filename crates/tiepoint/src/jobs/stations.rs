//! The scans of a survey's files, read one at a time.

use std::path::{Path, PathBuf};

use tiepoint_io::{CloudFile, is_same_file};

use super::CloudInput;
use crate::{Cloud, CoordinateSystem, Error, Result};

/// One scan of one file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Station {
    /// As the caller named it.
    pub file: PathBuf,
    /// Its place in the file, from 0.
    pub scan: usize,
    /// What the file calls it, if anything.
    pub name: Option<String>,
    /// What messages call it: the file's name, with `:` and its place if the file has several.
    pub label: String,
}

pub(super) struct Stations {
    pub files: Vec<CloudFile>,
    pub all: Vec<Station>,
    /// For each of `all`, its place in `files`.
    pub places: Vec<usize>,
}

impl Stations {
    pub fn open(inputs: &[CloudInput]) -> Result<Self> {
        let paths: Vec<PathBuf> = inputs.iter().map(|input| input.path().to_owned()).collect();
        let (mut files, mut all, mut places) = (Vec::new(), Vec::new(), Vec::new());
        // Only files of one age need to be opened and compared.
        let ages: Vec<_> =
            paths.iter().map(|path| path.metadata().and_then(|own| own.modified()).ok()).collect();
        for (place, path) in paths.iter().enumerate() {
            if path.is_dir() {
                return Err(Error::file(path, "is a directory; name the scans in it, as in scans/*.e57"));
            }
            let is_same = |other: usize| ages[other] == ages[place] && is_same_file(&paths[other], path);
            if (0..place).any(|other| paths[other] == *path || is_same(other)) {
                return Err(Error::InvalidOption(format!(
                    "{} is named twice; name each file once",
                    path.display()
                )));
            }
            let file = inputs[place].open()?;
            let shared = paths.iter().filter(|other| other.file_name() == path.file_name()).count() > 1;
            let stem = if shared { path.as_os_str() } else { path.file_name().unwrap_or_default() }
                .to_string_lossy();
            for (scan, header) in file.headers().iter().enumerate() {
                let label =
                    if file.headers().len() > 1 { format!("{stem}:{scan}") } else { stem.to_string() };
                all.push(Station { file: path.clone(), scan, name: header.name.clone(), label });
                places.push(place);
            }
            let count = all.len();
            Error::require(
                count <= crate::MAX_SCANS,
                "the number of scans",
                format_args!("{count} or more"),
                &format!("at most {}", crate::MAX_SCANS),
            )?;
            files.push(file);
        }
        Error::require(all.len() >= 2, "the number of scans", all.len(), "at least 2")?;
        Ok(Self { files, all, places })
    }

    /// The system that a station's cloud will have.
    pub fn system(&self, station: usize) -> Option<&CoordinateSystem> {
        self.files[self.places[station]].coordinate_system()
    }

    /// The station whose system the others are converted to: the first that is tied to the Earth, or else the first
    /// that has any.
    pub fn reference(&self) -> Option<usize> {
        let first = |holds: fn(&CoordinateSystem) -> bool| {
            (0..self.all.len()).find(|&own| self.system(own).is_some_and(holds))
        };
        first(|system| !system.is_local()).or_else(|| first(|_| true))
    }

    pub fn read(&self, station: usize) -> Result<Cloud> {
        let Station { file, scan, .. } = &self.all[station];
        read_station(&self.files[self.places[station]], file, *scan)
    }

    /// The stations that are called `typed`: by label, name, path or stem, in any letter case. A bare number could count from 0 or from 1, so it too
    /// must be one of those.
    fn matching(&self, typed: &str) -> Vec<usize> {
        let answers = |station: &Station| {
            let of_file =
                [Some(station.file.as_os_str()), station.file.file_name(), station.file.file_stem()];
            let names = of_file
                .into_iter()
                .flatten()
                .map(|name| name.to_string_lossy().into_owned())
                .chain(station.name.clone());
            names
                .flat_map(|name| [format!("{name}:{}", station.scan), name])
                .any(|name| name.to_lowercase() == typed.to_lowercase())
        };
        (0..self.all.len()).filter(|&own| answers(&self.all[own])).collect()
    }

    /// The one station that is [called](Self::matching) `typed`.
    pub fn named(&self, typed: &str) -> Result<usize, String> {
        let found = self.matching(typed);
        match found[..] {
            [only] => Ok(only),
            [] => Err(format!("no scan is called {typed:?}; name it as in {:?}", self.all[0].label)),
            [first, ..] => Err(format!(
                "{} scans are called {typed:?}; name one as in {:?}",
                found.len(),
                self.all[first].label
            )),
        }
    }
}

/// The index among all scans of `inputs` of each station in `names`, for [`RegisterOptions::fixed`](crate::RegisterOptions::fixed).
///
/// A station is named as in a control table: by its label, its name in the file, or its file. A file of several
/// scans stands for all of them.
pub fn find_stations(inputs: &[CloudInput], names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let stations = Stations::open(inputs)?;
    let mut found = Vec::new();
    for name in names.iter().map(AsRef::as_ref) {
        match stations.matching(name)[..] {
            // The name of a file stands for all its scans.
            ref all @ [first, ..]
                if all.len() == stations.files[stations.places[first]].headers().len()
                    && all.iter().all(|&own| stations.places[own] == stations.places[first]) =>
            {
                found.extend(all)
            }
            _ => found.push(
                stations.named(name).map_err(|problem| Error::InvalidOption(format!("fixed: {problem}")))?,
            ),
        }
    }
    Ok(found)
}

/// Scan `scan` of `file`, which lies at `path`. It has a finite point.
pub(super) fn read_station(file: &CloudFile, path: &Path, scan: usize) -> Result<Cloud> {
    let cloud = file.read(scan)?;
    if cloud.finite_points().next().is_none() {
        return Err(Error::file(
            path,
            format!("scan {scan} has no points with finite coordinates; export the file without it"),
        ));
    }
    Ok(cloud)
}
