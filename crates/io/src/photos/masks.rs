//! The masks of a block's photos: finding each by its name, and applying it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use tiepoint_core::{Error, Result};
use tiepoint_image::Image;

use super::colours::rgb_pixels;
use super::{EXTENSIONS, Folder, PhotoFile, find_photos, has_photo_extension};
use crate::Tags;
use crate::extension::has_extension;
use crate::image::{Orientation, read_stored_image};

const OTHER_EXTENSIONS: [&str; 10] = ["npy", "exr", "dng", "cr2", "cr3", "nef", "arw", "raf", "orf", "rw2"];
const MARKS: [&str; 3] = ["_mask", "-mask", ".mask"];
/// A mask has its photo's shape if their ratios of width to height differ by less than this share.
const SHAPE_TOLERANCE: f64 = 0.01;
/// JPEG leaves noise in black areas, so its masks are black up to this level.
const JPEG_BLACK: u8 = 127;

/// A file's name as it is compared.
pub struct Key {
    /// In small letters, without extensions of images and without the mark of a mask.
    pub stem: String,
    /// From the innermost on.
    folders: Vec<String>,
    pub marked: bool,
}

impl Key {
    pub fn of(path: &str) -> Self {
        let path = path.to_lowercase();
        let mut parts = path.rsplit(['/', '\\']);
        let (mut stem, mut marked) = (parts.next().unwrap_or_default(), false);
        loop {
            let bare = stem.rsplit_once('.').filter(|(_, extension)| {
                EXTENSIONS.contains(extension) || OTHER_EXTENSIONS.contains(extension)
            });
            let unmarked = MARKS.iter().find_map(|mark| stem.strip_suffix(mark));
            marked |= unmarked.is_some();
            let Some(shorter) = bare.map(|parts| parts.0).or(unmarked) else { break };
            stem = shorter;
        }
        Self { stem: stem.into(), folders: parts.map(Into::into).collect(), marked }
    }

    /// Whether its folders are the innermost ones of `other`.
    pub fn is_within(&self, other: &Self) -> bool {
        other.folders.starts_with(&self.folders)
    }

    pub fn shared_folders(&self, other: &Self) -> usize {
        self.folders.iter().zip(&other.folders).take_while(|(own, other)| own == other).count()
    }
}

/// The item of the highest score, unless there is none or another ties with it.
pub fn only_best<T>(items: impl Iterator<Item = T> + Clone, score: impl Fn(&T) -> usize) -> Option<T> {
    let highest = items.clone().map(|item| score(&item)).max()?;
    let mut best = items.filter(|item| score(item) == highest);
    best.next().filter(|_| best.next().is_none())
}

impl Folder {
    /// Gives each photo its mask from under the folder `masks`, or gives all the one file `masks`.
    ///
    /// Masks that lie among the photos no longer count as photos. Fails if no photo has a mask.
    pub fn add_masks(&mut self, masks: &Path) -> Result<()> {
        let mut found = find_photos(&[masks.to_owned()], usize::MAX)?;
        found.problems.into_iter().next().map_or(Ok(()), Err)?;
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if masks.is_dir() && real(&self.root).starts_with(real(masks)) {
            found.photos.retain(is_named_as_mask);
        }
        let paths: HashSet<PathBuf> = found.photos.iter().map(|mask| real(&mask.path)).collect();
        self.photos.retain(|photo| !paths.contains(&real(&photo.path)));
        if masks.is_dir() {
            self.pair_by_name(&found.photos)?;
        } else {
            let only = found.photos.pop().map(|mask| mask.path);
            self.photos.iter_mut().for_each(|photo| photo.mask.clone_from(&only));
        }
        match self.photos.first() {
            Some(PhotoFile { name, .. }) if self.photos.iter().all(|photo| photo.mask.is_none()) => {
                let cure = format!("name each after its photo, such as {name}.png");
                Err(Error::file(masks, format!("has no mask for any of the photos; {cure}")))
            }
            _ => Ok(()),
        }
    }

    fn pair_by_name(&mut self, masks: &[PhotoFile]) -> Result<()> {
        let mut by_stem = HashMap::<_, Vec<_>>::new();
        for mask in masks {
            let key = Key::of(&mask.name);
            by_stem.entry(key.stem.clone()).or_default().push((key, mask));
        }
        for photo in &mut self.photos {
            let own = Key::of(&photo.name);
            let alike = by_stem.get(&own.stem).into_iter().flatten();
            let fitting =
                alike.filter(|(key, _)| key.shared_folders(&own) == key.folders.len().min(own.folders.len()));
            // COLMAP's name for it comes first, which is the photo's whole name and `.png`.
            let score = |(key, mask): &&(Key, &PhotoFile)| {
                2 * key.shared_folders(&own)
                    + usize::from(mask.name.strip_suffix(".png") == Some(&photo.name))
            };
            let best = only_best(fitting.clone(), score);
            if let (None, [(_, a), (_, b), ..]) = (best, &fitting.collect::<Vec<_>>()[..]) {
                let problem = format!("and {} both fit the photo {}; leave one out", b.name, photo.name);
                return Err(Error::file(&a.path, problem));
            }
            photo.mask = best.map(|(_, mask)| mask.path.clone());
        }
        Ok(())
    }
}

/// Whether it is named as `a_mask.png` or `a.jpg.png` is.
fn is_named_as_mask(file: &PhotoFile) -> bool {
    Key::of(&file.name).marked || has_photo_extension(&file.path.with_extension(""))
}

/// Takes from `photo` the pixels where the mask at `path` is transparent or, if it has no such pixel, black.
pub(super) fn apply(path: &Path, photo: &mut Image, tags: &Tags) -> Result<()> {
    let mask = on_stored_grid(path, photo, tags)?;
    let black = if ["jpg", "jpeg"].iter().any(|known| has_extension(path, known)) { JPEG_BLACK } else { 0 };
    let is_kept = mask.validity().unwrap_or_else(|| {
        rgb_pixels(&mask).iter().map(|pixel| pixel.iter().any(|&level| level > black)).collect()
    });
    let (width, height) = (photo.width(), photo.height());
    let nearest = |at: usize, side: usize, mask_side: usize| (2 * at + 1) * mask_side / (2 * side);
    let columns: Vec<usize> = (0..width).map(|x| nearest(x, width, mask.width())).collect();
    let mut valid = photo.completeness().unwrap_or_else(|| vec![true; width * height]);
    for (y, row) in valid.chunks_exact_mut(width).enumerate() {
        let mask_row = &is_kept[nearest(y, height, mask.height()) * mask.width()..];
        row.iter_mut().zip(&columns).for_each(|(valid, &column)| *valid &= mask_row[column]);
    }
    photo.set_mask(Some(valid))
}

/// The mask at `path`, at any scale. One that was drawn on the upright view of a photo that lies on its side is rotated.
fn on_stored_grid(path: &Path, photo: &Image, tags: &Tags) -> Result<Image> {
    let mask = read_stored_image(path)?;
    let (width, height) = (mask.width(), mask.height());
    let fits = |width: usize, height: usize| {
        ((width * photo.height()) as f64 / (height * photo.width()) as f64 - 1.0).abs() < SHAPE_TOLERANCE
    };
    match tags.down {
        _ if fits(width, height) => Ok(mask),
        // EXIF's orientations 6 and 8 undo each other.
        Some([1.0, _]) if fits(height, width) => Orientation(8).upright(mask),
        Some([-1.0, _]) if fits(height, width) => Orientation(6).upright(mask),
        _ => {
            let shape = format!("its photo's {} x {}", photo.width(), photo.height());
            Err(Error::file(
                path,
                format!("has {width} x {height} pixels, not the shape of {shape}; draw it again"),
            ))
        }
    }
}
