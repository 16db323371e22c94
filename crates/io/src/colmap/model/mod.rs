//! A COLMAP model: the files `cameras`, `images` and `points3D` of one folder.
//!
//! | File | Does |
//! |---|---|
//! | `binary`, `text` | Read those two forms |
//! | `draft` | Joins what they read into a [`SparseModel`] |
//! | `write` | Writes the binary form |
//! | `georeference` | Reads and writes the file that places a model on a map |
//!
//! COLMAP 3.12 added `rigs` and `frames`. They are neither read nor written, since `images` still gives each image's
//! whole pose, and COLMAP opens a model without them.

mod binary;
mod draft;
mod georeference;
mod text;
mod write;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tiepoint_core::{Error, Result};
use tiepoint_geometry::Intrinsics;
use tiepoint_scene::{PosedImage, SparseModel};

use self::draft::Draft;
pub use self::georeference::{MapFrame, georeference_file, read_map_frame};
pub use self::write::write_model;
use crate::extension::has_extension;
use crate::problem::{Problem, Reading};

const MAX_CAMERAS: usize = 1 << 20;
const STEMS: [&str; 5] = ["cameras", "images", "points3D", "rigs", "frames"];
/// A model's text keeps this share of a number at least.
const TEXT_PRECISION: f64 = 1e-4;

/// The names of all files that may belong to a model.
pub fn model_file_names() -> Vec<String> {
    let names = STEMS.iter().flat_map(|stem| [format!("{stem}.bin"), format!("{stem}.txt")]);
    names.chain([georeference::NAME.into()]).collect()
}

/// Fails if there are more cameras or images than the limit.
pub fn check_count(count: usize) -> Reading<()> {
    match count {
        ..=MAX_CAMERAS => Ok(()),
        _ => Err(Problem::Mistyped(format!("has more cameras than the limit of {MAX_CAMERAS}"))),
    }
}

/// The files of a model in one form. They need not exist.
pub struct ModelFiles {
    /// `cameras.bin` or `cameras.txt`.
    pub cameras: PathBuf,
    /// `images`, likewise.
    pub images: PathBuf,
    /// `points3D`, likewise.
    pub points: PathBuf,
    /// The folder, if it was named instead of a file.
    folder: Option<PathBuf>,
}

impl ModelFiles {
    /// Those of the model that `path` is the folder or a file of; `None` if it is some other file.
    pub fn find(path: &Path) -> Option<Self> {
        if path.is_dir() {
            let [text, binary] = ["txt", "bin"].map(|extension| Self::in_folder(path, extension));
            let is_binary = !text.has_poses() && (binary.cameras.exists() || binary.images.exists());
            return Some(Self { folder: Some(path.to_owned()), ..if is_binary { binary } else { text } });
        }
        let (stem, extension) = (path.file_stem()?.to_str()?, path.extension()?.to_str()?);
        let files = Self::in_folder(path.parent()?, extension);
        let is_model = extension == "bin" || extension == "txt" && files.has_poses();
        (is_model && STEMS.contains(&stem)).then_some(files)
    }

    fn in_folder(folder: &Path, extension: &str) -> Self {
        let [cameras, images, points, ..] = STEMS.map(|stem| folder.join(stem).with_extension(extension));
        Self { cameras, images, points, folder: None }
    }

    fn has_poses(&self) -> bool {
        self.cameras.is_file() && self.images.is_file()
    }

    /// The whole model. It has no points if their file is missing or empty.
    ///
    /// A folder that has both forms is refused unless their cameras and poses agree.
    pub fn read(&self) -> Result<SparseModel> {
        self.read_checked(self.points.metadata().is_ok_and(|file| file.len() > 0))
    }

    /// As [`read`](Self::read), without the points.
    pub fn read_poses(&self) -> Result<SparseModel> {
        self.read_checked(false)
    }

    fn read_checked(&self, with_points: bool) -> Result<SparseModel> {
        let Some(folder) = &self.folder else { return self.read_form(with_points) };
        if !self.cameras.exists() {
            let cure = "name the folder of a COLMAP model, such as sparse/0";
            return Err(Error::file(folder, format!("has no cameras.txt or cameras.bin; {cure}")));
        }
        let (model, binary) = (self.read_form(with_points)?, Self::in_folder(folder, "bin"));
        if binary.cameras != self.cameras && binary.has_poses() && !agree(&model, &binary.read_form(false)?) {
            let cure = "name its cameras.txt or its cameras.bin";
            return Err(Error::file(folder, format!("holds a model as text and another in binary; {cure}")));
        }
        Ok(model)
    }

    fn read_form(&self, with_points: bool) -> Result<SparseModel> {
        let mut draft = Draft::default();
        draft.read(&self.cameras, binary::read_cameras, text::read_cameras)?;
        if with_points {
            draft.read(&self.points, binary::read_points, text::read_points)?;
        }
        draft.read(&self.images, binary::read_images, text::read_images)?;
        if draft.model.images.is_empty() {
            return Err(Error::file(&self.images, "has no cameras; name a model that has registered images"));
        }
        Ok(draft.finish())
    }
}

/// The cameras in a `cameras.txt` or `cameras.bin` of any name, without poses.
pub fn read_intrinsics(path: &Path) -> Result<Vec<Intrinsics>> {
    let mut draft = Draft::default();
    draft.read(path, binary::read_cameras, text::read_cameras).map(|()| draft.model.cameras)
}

type Reader = fn(&Path, &mut Draft) -> Reading<()>;

impl Draft {
    /// Adds what one file holds, with the reader of its form.
    fn read(&mut self, path: &Path, binary: Reader, text: Reader) -> Result<()> {
        let read = if has_extension(path, "bin") { binary } else { text };
        read(path, self).map_err(|problem| problem.about(path))
    }
}

/// Whether two models differ only in their order and by the digits of a text file.
fn agree(text: &SparseModel, binary: &SparseModel) -> bool {
    let by_name: HashMap<_, _> = binary.images.iter().map(|image| (&image.name, image)).collect();
    let is_close = |own: &[f64], other: &[f64]| {
        let largest = own.iter().fold(0.0, |largest, value| value.abs().max(largest));
        own.iter().zip(other).all(|(own, other)| (own - other).abs() <= TEXT_PRECISION * largest)
    };
    let has_twin = |own: &PosedImage| {
        by_name.get(&own.name).is_some_and(|other| {
            let [own_pose, other_pose] = [own, other].map(|image| image.camera_from_world.to_matrix());
            is_close(text.cameras[own.camera].parameters(), binary.cameras[other.camera].parameters())
                && is_close(own_pose.as_slice(), other_pose.as_slice())
        })
    };
    text.images.len() == binary.images.len() && text.images.iter().all(has_twin)
}
