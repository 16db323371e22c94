//! The images of a model, paired with their photos.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tiepoint_geometry::Intrinsics;
use tiepoint_io::{Folder, MapFrame, ModelFiles, PhotoFile};
use tiepoint_matching::block::MAX_PHOTO_PIXELS;
use tiepoint_scene::{Observation, PosedImage, SparseModel};

use super::ModelInput;
use crate::jobs::Skipped;
use crate::{Error, RefusalKind, Result};

/// Warnings name this many of the photos that are left out for one cause.
const NAMED_PHOTOS: usize = 10;

/// A model as the user gave it.
pub(super) struct Model<'a> {
    sparse: Cow<'a, SparseModel>,
    frame: Option<MapFrame>,
    /// Those that it was read from.
    files: Vec<PathBuf>,
}

impl<'a> Model<'a> {
    pub fn read(input: &'a ModelInput) -> Result<Self> {
        if let Some(group) = input.data() {
            return Ok(Self { sparse: Cow::Borrowed(&group.model), frame: group.frame(), files: Vec::new() });
        }
        let path = input.path();
        let cure = "name the folder of a COLMAP model, which `tiepoint sfm` writes";
        let cause = if path.exists() { "is no COLMAP model" } else { "no such folder" };
        let files = ModelFiles::find(path).ok_or_else(|| Error::file(path, format!("{cause}; {cure}")))?;
        let sparse = files.read()?;
        if !sparse.cameras.iter().all(|camera| camera.calibration().diagonal().min() > 0.0) {
            return Err(Error::file(&files.cameras, "has a camera with no focal length; calibrate it first"));
        }
        let (frame, georeference) =
            (tiepoint_io::read_map_frame(path)?, tiepoint_io::georeference_file(path));
        let files = vec![files.cameras, files.images, files.points, georeference];
        Ok(Self { sparse: Cow::Owned(sparse), frame, files })
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }
}

/// A photo that suits its camera.
pub(super) struct PosedPhoto {
    pub file: PhotoFile,
    /// Whether its camera describes it after its EXIF orientation, and not as it is stored.
    pub upright: bool,
    /// The size that it has in the given model, if it has been resized since.
    resized_from: Option<[usize; 2]>,
}

/// The photos that can be used.
pub(super) struct PosedBlock {
    /// It has one image for each of them, whose camera has the photo's size.
    pub model: SparseModel,
    pub photos: Vec<PosedPhoto>,
    pub frame: Option<MapFrame>,
    /// The other images of the given model.
    pub skipped: Vec<Skipped>,
}

impl PosedBlock {
    pub fn new(given: &Model, folder: &Folder) -> Result<Self> {
        let (model, photos, skipped) = Default::default();
        let (mut block, sparse) =
            (Self { model, photos, frame: given.frame.clone(), skipped }, &*given.sparse);
        let names: Vec<&str> = sparse.images.iter().map(|image| image.name.as_str()).collect();
        let (mut cameras, mut places) = (HashMap::new(), vec![None; names.len()]);
        for ((image, file), place) in sparse.images.iter().zip(folder.photos_named(&names)).zip(&mut places) {
            let camera = &sparse.cameras[image.camera];
            let Some(file) = file else {
                let reason = "the model names it, but it is not among the photos".into();
                block.skipped.push(Skipped { file: folder.root.join(&image.name), reason });
                continue;
            };
            match fit(file, camera)? {
                Err(reason) => block.skipped.push(Skipped { file: file.path.clone(), reason }),
                Ok((photo, size)) => {
                    let camera = *cameras.entry((image.camera, size)).or_insert_with(|| {
                        block.model.cameras.push(camera.resized(size));
                        block.model.cameras.len() - 1
                    });
                    *place = Some(block.photos.len());
                    block.model.images.push(PosedImage { camera, ..image.clone() });
                    block.photos.push(photo);
                }
            }
        }
        block.add_points(sparse, &places);
        Ok(block)
    }

    /// Adds those of the `given` model. `places` has the place here of each of its images.
    fn add_points(&mut self, given: &SparseModel, places: &[Option<usize>]) {
        for (point, track) in given.points.iter().zip(given.tracks.iter()) {
            let moved = |seen: &Observation| {
                let image = places[seen.image as usize]?;
                let size = self.camera(image).size();
                let given_size = self.photos[image].resized_from.unwrap_or(size);
                let pixel =
                    [0, 1].map(|axis| seen.pixel[axis] * (size[axis] as f32 / given_size[axis] as f32));
                Some(Observation { image: image as u32, pixel, ..*seen })
            };
            let track: Vec<_> = track.iter().filter_map(moved).collect();
            if !track.is_empty() {
                self.model.points.push(*point);
                self.model.tracks.push(track);
            }
        }
    }

    /// Refuses fewer than two photos.
    pub fn require_pair(&self) -> Result<()> {
        let (usable, named) = (self.photos.len(), self.photos.len() + self.skipped.len());
        match self.skipped.first() {
            _ if usable >= 2 => Ok(()),
            None => Err(RefusalKind::Degenerate.error("the model has one image; depth needs at least two")),
            Some(Skipped { file, reason }) => Err(RefusalKind::InconsistentInput.error(format!(
                "only {usable} of the model's {named} images can be used ({}: {reason}); \
                 give the photos that the model was made from",
                file.display()
            ))),
        }
    }

    pub fn camera(&self, photo: usize) -> &Intrinsics {
        &self.model.cameras[self.model.images[photo].camera]
    }

    /// The photos and their masks.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let used = self.photos.iter().flat_map(|photo| photo.file.mask.iter().chain([&photo.file.path]));
        used.chain(self.skipped.iter().map(|skipped| &skipped.file)).map(PathBuf::as_path)
    }

    /// About the pixels of all photos, once none has more than `max_side` on a side.
    pub fn pixels(&self, max_side: usize) -> f64 {
        let sizes = (0..self.photos.len()).map(|photo| self.camera(photo).size());
        sizes.map(|[width, height]| (width.min(max_side) * height.min(max_side)) as f64).sum()
    }

    pub fn warnings(&self) -> Vec<String> {
        let photos = self.photos.iter().enumerate();
        let resized: Vec<_> =
            photos.filter_map(|(place, photo)| Some((place, photo.resized_from?))).collect();
        let scaled = resized.first().map(|&(place, [from_width, from_height])| {
            let (name, [width, height]) = (&self.photos[place].file.name, self.camera(place).size());
            format!(
                "photos are taken to have been resized, and their cameras are scaled: {}, such as {name} \
                 from {from_width} x {from_height} to {width} x {height}",
                resized.len()
            )
        });
        let unmasked: Vec<_> = self.photos.iter().filter(|photo| photo.file.mask.is_none()).collect();
        let whole = unmasked.first().filter(|_| unmasked.len() < self.photos.len()).map(|first| {
            format!("photos without a mask are used whole: {}, such as {}", unmasked.len(), first.file.name)
        });
        left_out(&self.skipped).chain(scaled).chain(whole).collect()
    }
}

/// The warnings for some `skipped` photos.
pub(super) fn left_out(skipped: &[Skipped]) -> impl Iterator<Item = String> {
    let (named, others) = skipped.split_at(skipped.len().min(NAMED_PHOTOS));
    let more = (!others.is_empty())
        .then(|| format!("left out {} more photos, which `skipped` in the JSON lists", others.len()));
    named.iter().map(|Skipped { file, reason }| format!("left out {}: {reason}", file.display())).chain(more)
}

/// How a `file` suits its `camera` and the size that it has then, or else why it does not.
fn fit(file: &PhotoFile, camera: &Intrinsics) -> Result<Result<(PosedPhoto, [usize; 2]), String>> {
    let [width, height] = file.size(MAX_PHOTO_PIXELS)?;
    let upright = !is_scaled([width, height], camera.size());
    if upright && !(is_scaled([height, width], camera.size()) && file.lies_on_its_side([width, height])?) {
        let [camera_width, camera_height] = camera.size();
        return Ok(Err(format!(
            "it has {width} x {height} pixels and its camera {camera_width} x {camera_height}, \
             so it has been cropped or rotated; use the original"
        )));
    }
    let size = if upright { [height, width] } else { [width, height] };
    let resized_from = (size != camera.size()).then(|| camera.size());
    Ok(Ok((PosedPhoto { file: file.clone(), upright, resized_from }, size)))
}

/// Whether one factor turns the `original` size into `size`, if each side may be rounded either way.
fn is_scaled(size: [usize; 2], original: [usize; 2]) -> bool {
    let [[width, height], [original_width, original_height]] =
        [size, original].map(|own| own.map(|side| side as f64));
    (width * original_height - height * original_width).abs() < original_width + original_height
}
