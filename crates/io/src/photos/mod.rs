//! The photos of a block on disk: finding and naming them, and reading one as it is stored.

mod colours;
pub mod masks;
mod names;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use tiepoint_core::{Error, Result};
use tiepoint_image::Image;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

pub use self::colours::{ColourPhoto, KeypointColours};
use crate::checksum::xxh3_of;
use crate::extension::has_extension;
use crate::image::{decode_stored_grey, decode_stored_ycbcr, image_size};
use crate::problem::Problem;
use crate::tags::{Tags, has_shape_of_sphere};

/// The last few cannot be read, but a user should hear of that.
pub(crate) const EXTENSIONS: [&str; 17] = [
    "jpg", "jpeg", "jpe", "jfif", "jif", "mpo", "png", "tif", "tiff", "jp2", "pgm", "ppm", "pnm", "bmp",
    "webp", "heic", "avif",
];
/// Many of these are TIFF files whose first image is a small preview, so only the name shows what they are.
const RAW_EXTENSIONS: [&str; 32] = [
    "3fr", "ari", "arw", "bay", "cr2", "cr3", "crw", "dcr", "dng", "eip", "erf", "fff", "gpr", "iiq", "insp",
    "k25", "kdc", "mef", "mos", "mrw", "nef", "nrw", "orf", "pef", "raf", "raw", "rw2", "rwl", "sr2", "srf",
    "srw", "x3f",
];
const HEIF_EXTENSIONS: [&str; 5] = ["heic", "heif", "hif", "heics", "heifs"];
const MAX_FILE_BYTES: u64 = 1 << 31;

/// A file that may be a photo.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PhotoFile {
    /// Absolute.
    pub path: PathBuf,
    /// From the block's folder, with `/` between its parts.
    pub name: String,
    /// An image that is black where the photo is to be left out.
    pub mask: Option<PathBuf>,
}

/// What [`find_photos`] found.
pub struct Folder {
    /// The deepest folder that holds all inputs.
    pub root: PathBuf,
    /// By name, with numbers in their order.
    pub photos: Vec<PhotoFile>,
    /// What could not be looked at or named, each as an [`Error::File`].
    pub problems: Vec<Error>,
    /// The raw and HEIF photos under the folders, likewise, which are not among `photos`.
    pub unsupported: Vec<Error>,
}

/// The files among `inputs`, and those under its folders that have a photo's extension and are not hidden.
///
/// It stops after one more than `most`.
pub fn find_photos(inputs: &[PathBuf], most: usize) -> Result<Folder> {
    let inputs: Vec<PathBuf> = inputs
        .iter()
        .map(|input| resolve(input).map_err(|error| Problem::from(error).about(input)))
        .collect::<Result<_>>()?;
    let folders =
        || inputs.iter().map(|input| if input.is_dir() { input } else { input.parent().unwrap_or(input) });
    let root = folders()
        .next()
        .and_then(|first| first.ancestors().find(|root| folders().all(|folder| folder.starts_with(root))));
    let root =
        root.ok_or_else(|| Error::InvalidOption("name photos that lie under one folder".into()))?.to_owned();
    let mut folder = Folder { root, photos: Vec::new(), problems: Vec::new(), unsupported: Vec::new() };
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in inputs.iter().flat_map(|input| {
        WalkDir::new(input).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown)
    }) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.depth() == 0 || has_photo_extension(entry.path()) => {
                folder.add(entry.into_path())
            }
            Err(error) if error.path().is_some_and(|path| !path.is_dir() && !has_photo_extension(path)) => {}
            Err(error) => {
                let path = error.path().unwrap_or(&folder.root).to_owned();
                folder.problems.extend(error.into_io_error().map(|error| Problem::from(error).about(&path)));
            }
            Ok(entry) => folder.unsupported.extend(check_format(entry.path()).err()),
        }
        if folder.photos.len() > most {
            break;
        }
    }
    folder.photos.sort_by(|a, b| by_name(&a.name, &b.name));
    folder.photos.dedup_by(|a, b| a.name == b.name);
    Ok(folder)
}

/// The order of photos, which is taken for that of their flight.
pub(crate) fn by_name(a: &str, b: &str) -> std::cmp::Ordering {
    natord::compare(a, b).then(a.cmp(b))
}

/// Absolute, and without `..`. Links keep their own names, except before a `..`.
fn resolve(input: &Path) -> std::io::Result<PathBuf> {
    let absolute = fs::metadata(input).and(std::path::absolute(input))?;
    match absolute.ancestors().find(|part| part.ends_with("..")) {
        Some(up) => Ok(up
            .canonicalize()?
            .components()
            .chain(absolute.components().skip(up.components().count()))
            .collect()),
        None => Ok(absolute.components().collect()),
    }
}

fn has_photo_extension(path: &Path) -> bool {
    EXTENSIONS.iter().any(|known| has_extension(path, known))
}

/// Fails if `path` has the name of a raw or HEIF photo.
fn check_format(path: &Path) -> Result<()> {
    let is_among = |extensions: &[&str]| extensions.iter().any(|known| has_extension(path, known));
    if is_among(&RAW_EXTENSIONS) {
        Err(Error::file(path, "is a camera's raw file, which is not supported; develop it to JPEG or TIFF"))
    } else if is_among(&HEIF_EXTENSIONS) && image_size(path).is_err() {
        Err(Error::file(path, "is a HEIF (HEIC) photo, which is not supported; convert it to JPEG or TIFF"))
    } else {
        Ok(())
    }
}

impl Folder {
    fn add(&mut self, path: PathBuf) {
        let parts: Option<Vec<&str>> =
            path.iter().skip(self.root.iter().count()).map(|part| part.to_str()).collect();
        match parts.map(|parts| parts.join("/")) {
            Some(name) => self.photos.push(PhotoFile { path, name, mask: None }),
            None => self.problems.push(Error::file(&path, "has a name that is not UTF-8; rename it")),
        }
    }
}

/// What shows that a file has changed. With a mask, the time and the hash are mixed with those of the mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Its length, and when it was last written in nanoseconds since 1970.
    pub stamp: [i64; 2],
    /// The XXH3 of its bytes.
    pub hash: i64,
}

/// A photo that has been read.
pub struct StoredPhoto {
    /// As stored, whatever its orientation tag says. A JPEG gives only its luma.
    pub image: Image,
    /// Its EXIF and XMP tags.
    pub tags: Tags,
    /// Of the bytes that gave both.
    pub fingerprint: Fingerprint,
    /// All three bands of a JPEG whose colours were asked for.
    ycbcr: Option<Image>,
}

impl PhotoFile {
    /// Its width and height as it is stored. Fails unless it is in a known format, and has at most `most_pixels`.
    pub fn size(&self, most_pixels: usize) -> Result<[usize; 2]> {
        check_format(&self.path)?;
        let (width, height) = image_size(&self.path)?;
        if width.saturating_mul(height) > most_pixels {
            return Err(Error::file(
                &self.path,
                format!(
                    "has {width} x {height} pixels, past the limit of {most_pixels} for a photo; reduce it"
                ),
            ));
        }
        Ok([width, height])
    }

    /// Reads a photo of at most `most_pixels`, and applies its mask. Its image is the same `with_colours` or without.
    pub fn read(&self, most_pixels: usize, with_colours: bool) -> Result<StoredPhoto> {
        self.size(most_pixels)?;
        let (bytes, fingerprint) = self.bytes()?;
        let about = |problem: Problem| problem.about(&self.path);
        let ycbcr = if with_colours { decode_stored_ycbcr(&self.path, &bytes).map_err(about)? } else { None };
        let mut image = match &ycbcr {
            Some(ycbcr) => colours::luma(ycbcr)?,
            None => decode_stored_grey(&self.path, &bytes).map_err(about)?,
        };
        let tags = Tags::of_photo(&bytes, &image);
        self.mask.iter().try_for_each(|mask| masks::apply(mask, &mut image, &tags))?;
        Ok(StoredPhoto { image, tags, fingerprint, ycbcr })
    }

    /// The tags that [`read`](Self::read) would give, if the file can be read and still has the `known` hash.
    pub fn tags(&self, known: Fingerprint) -> Option<Tags> {
        let (bytes, _) = self.bytes().ok().filter(|(_, now)| now.hash == known.hash)?;
        let size = image_size(&self.path).ok()?.into();
        if !has_shape_of_sphere(size) {
            return Some(Tags::read(&bytes, size));
        }
        Some(Tags::of_photo(&bytes, &decode_stored_grey(&self.path, &bytes).ok()?))
    }

    /// Why it cannot be used, if it is [another panorama](crate::Projection::OtherPanorama) than a whole sphere.
    pub fn panorama_refusal(&self) -> Error {
        let cause =
            "is a panorama, but not an equirectangular one of the whole sphere, so no camera model fits it";
        Error::file(&self.path, format!("{cause}; use the photos that it was stitched from"))
    }

    /// The file's fingerprint now. It is read only if its stamp is not that of the `known` one.
    pub fn fingerprint(&self, known: Fingerprint) -> Result<Fingerprint> {
        if self.stamp()? == known.stamp {
            Ok(known)
        } else {
            self.bytes().map(|(_, fingerprint)| fingerprint)
        }
    }

    /// As in a [`Fingerprint`]. It takes little memory.
    pub fn hash(&self) -> Result<i64> {
        self.mask.iter().chain([&self.path]).try_fold(0, |hash, path| {
            let own =
                fs::File::open(path).and_then(xxh3_of).map_err(|error| Problem::from(error).about(path))?;
            Ok(hash ^ own as i64)
        })
    }

    /// As in a [`Fingerprint`].
    pub fn stamp(&self) -> Result<[i64; 2]> {
        let [length, written] = stamp(&self.path)?;
        let of_mask = self.mask.as_deref().map(stamp).transpose()?;
        Ok([length, written ^ of_mask.map_or(0, |stamp| xxh3_64(bytemuck::bytes_of(&stamp)) as i64)])
    }

    /// All of the file.
    pub fn bytes(&self) -> Result<(Arc<[u8]>, Fingerprint)> {
        let stamp = self.stamp()?;
        if stamp[0] as u64 > MAX_FILE_BYTES {
            return Err(Error::file(&self.path, "is past the limit of 2 GiB for a photo; reduce it"));
        }
        let read = |path: &Path| fs::read(path).map_err(|error| Problem::from(error).about(path));
        let (bytes, mask) = (read(&self.path)?, self.mask.as_deref().map(read).transpose()?);
        let hash = xxh3_64(&bytes) ^ mask.map_or(0, |mask| xxh3_64(&mask));
        Ok((bytes.into(), Fingerprint { stamp, hash: hash as i64 }))
    }
}

fn stamp(path: &Path) -> Result<[i64; 2]> {
    let file = crate::problem::open_file(path).and_then(|(file, length)| Ok((file.metadata()?, length)));
    let (metadata, length) = file.map_err(|problem| problem.about(path))?;
    let written =
        metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    Ok([length as i64, written.as_nanos() as i64])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_count_from_the_common_folder_and_sort_by_number() {
        let desk = tempfile::tempdir().unwrap();
        for name in [
            "b/IMG_10.JPG",
            "b/IMG_9.jpg",
            "b/._IMG_9.jpg",
            "b/notes.txt",
            "b/.thumbs/x.jpg",
            "a/é 'x'/1.Tif",
            "c/odd.dat",
        ] {
            fs::create_dir_all(desk.path().join(name).parent().unwrap()).unwrap();
            fs::write(desk.path().join(name), "x").unwrap();
        }
        let names = |inputs: &[&str]| {
            let found =
                find_photos(&inputs.iter().map(|input| desk.path().join(input)).collect::<Vec<_>>(), 9)
                    .unwrap();
            found.photos.into_iter().map(|photo| photo.name).collect::<Vec<_>>()
        };
        assert_eq!(names(&["b/../b", "b/IMG_9.jpg"]), ["IMG_9.jpg", "IMG_10.JPG"]);
        assert_eq!(names(&["c/odd.dat", "a"]), ["a/é 'x'/1.Tif", "c/odd.dat"]);
    }
}
