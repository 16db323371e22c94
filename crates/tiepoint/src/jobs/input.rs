//! What a job reads: a file, or data in memory in its place.

use std::borrow::Borrow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiepoint_image::with_system;
use tiepoint_io::CloudFile;

use crate::{Cloud, CoordinateSystem, Error, Mesh, Result, Source};

/// A file, or what reading one would give. Any path converts into it.
#[derive(Clone)]
pub struct Input<T> {
    path: PathBuf,
    data: Option<T>,
    crs: Option<CoordinateSystem>,
}

/// An image's file, or an image.
pub type ImageInput = Input<Arc<dyn Source>>;
/// A point cloud's file, or a cloud.
pub type CloudInput = Input<Arc<dyn Borrow<Cloud> + Send + Sync>>;
/// A mesh's file, or a mesh.
pub type MeshInput = Input<Arc<dyn Borrow<Mesh> + Send + Sync>>;

impl<T> Input<T> {
    /// Of data in memory, which messages call `<name>`.
    pub fn given(name: &str, data: T) -> Self {
        Self { path: format!("<{name}>").into(), data: Some(data), crs: None }
    }

    /// Names the coordinate system of a cloud, or of an image's map grid, in case it has none. It keeps one of its own.
    pub fn with_crs(self, crs: impl Into<Option<CoordinateSystem>>) -> Self {
        Self { crs: crs.into(), ..self }
    }

    pub(super) fn crs(&self) -> Option<&CoordinateSystem> {
        self.crs.as_ref()
    }

    /// For a job of this one input, which has turned out to be in `system`: fails if another was named.
    pub(super) fn require_named_system(&self, system: Option<&CoordinateSystem>) -> Result<()> {
        let problem = match (&self.crs, system) {
            (Some(_), None) => "has no map grid, so --crs has nothing to name; give it a world file".into(),
            (Some(named), Some(own)) if named.contradicts(own) => format!(
                "is in {}, and not in {}; --crs only names a system that is missing, and reprojects nothing",
                own.label(),
                named.label()
            ),
            _ => return Ok(()),
        };
        Err(Error::file(&self.path, problem))
    }

    /// The file, or what messages call the data.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The data, if this is no file.
    pub fn data(&self) -> Option<&T> {
        self.data.as_ref()
    }

    /// The data, or else what `read` makes of the file.
    pub(super) fn or_read(&self, read: impl FnOnce(&Path) -> Result<T>) -> Result<T>
    where
        T: Clone,
    {
        self.data.clone().map_or_else(|| read(&self.path), Ok)
    }
}

impl<T, P: AsRef<Path>> From<P> for Input<T> {
    fn from(path: P) -> Self {
        Self { path: path.as_ref().to_owned(), data: None, crs: None }
    }
}

impl<T> std::fmt::Debug for Input<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

impl ImageInput {
    pub(super) fn size(&self) -> Result<[usize; 2]> {
        self.data().map_or_else(
            || tiepoint_io::image_size(&self.path).map(Into::into),
            |image| Ok(image.header().size),
        )
    }

    /// As [`open_image`](crate::open_image).
    pub(super) fn open(&self, cache_bytes: usize) -> Result<Arc<dyn Source>> {
        let source = self.or_read(|path| tiepoint_io::open_image(path, cache_bytes).map(Arc::from))?;
        Ok(self.crs.iter().fold(source, with_system))
    }

    /// With a file read whole.
    pub(super) fn load(&self) -> Result<Arc<dyn Source>> {
        let source = self.or_read(|path| Ok(Arc::new(tiepoint_io::read_image(path)?)))?;
        Ok(self.crs.iter().fold(source, with_system))
    }
}

impl CloudInput {
    pub(super) fn open(&self) -> Result<CloudFile> {
        let mut file = self.data().map_or_else(
            || CloudFile::open(&self.path),
            |cloud| Ok(CloudFile::of(&self.path, cloud.clone())),
        )?;
        self.crs.iter().for_each(|system| file.name_system(system));
        Ok(file)
    }

    /// As [`open`](Self::open), for a job that has no other input.
    pub(super) fn open_alone(&self) -> Result<CloudFile> {
        let file = self.open()?;
        self.require_named_system(file.coordinate_system()).map(|()| file)
    }
}
