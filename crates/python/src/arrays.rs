//! NumPy arrays as the library's inputs, and its results as arrays. Neither way copies.

use std::borrow::Borrow;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;

use numpy::{Element, IntoPyArray, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tiepoint::jobs::{CloudInput, ImageInput, Input, MeshInput};
use tiepoint::{Cloud, Header, Image, Mesh, Rect, Sample, SampleType, Samples, Source, Vertices};
use tiepoint_image::with_samples;

use crate::arguments::convert;
use crate::call::{Call, exception};
use crate::operations::cloud_from;

type Any<'py> = Bound<'py, PyAny>;

/// A value whose vectors lie in the memory of arrays. It is only ever read, and never dropped.
struct Lent<T> {
    value: ManuallyDrop<T>,
    _arrays: Py<PyAny>,
}

impl<T> Lent<T> {
    fn new(value: T, arrays: &Any) -> Arc<Self> {
        Arc::new(Self { value: ManuallyDrop::new(value), _arrays: arrays.clone().unbind() })
    }
}

impl<T> Borrow<T> for Lent<T> {
    fn borrow(&self) -> &T {
        &self.value
    }
}

impl Source for Lent<Image> {
    fn header(&self) -> Header {
        self.value.header()
    }

    fn read(&self, window: Rect) -> tiepoint::Result<Image> {
        self.value.read(window)
    }

    fn in_memory(&self) -> Option<&Image> {
        Some(&self.value)
    }
}

/// The rows of `N` elements of a C-contiguous array of `T`, if `array` is one.
///
/// # Safety
/// The vector is not dropped, changed or resized, and is read only while `array` lives.
unsafe fn rows<T: Element, const N: usize>(array: &Any) -> Option<ManuallyDrop<Vec<[T; N]>>> {
    let array = array.cast::<PyArrayDyn<T>>().ok()?;
    let (first, count) = (array.data().cast::<[T; N]>(), array.len() / N);
    // SAFETY: these are so many aligned rows. A vector asks where its memory came from only to free or resize it, which
    // the caller rules out.
    let lend = || ManuallyDrop::new(unsafe { Vec::from_raw_parts(first, count, count) });
    (array.is_c_contiguous() && first.is_aligned() && !first.is_null() && array.len() % N == 0).then(lend)
}

fn unexpected(name: &str) -> PyErr {
    PyTypeError::new_err(format!("{name}: expected a path or a contiguous array of numbers"))
}

fn lend_image(name: &str, array: &Any) -> PyResult<Arc<dyn Source>> {
    fn typed<T: Sample + Element>(
        _: Vec<T>,
        array: &Any,
        [height, width, bands]: [usize; 3],
    ) -> Option<Image> {
        // SAFETY: the vector goes into an image, which goes into a `Lent` with its array. Making the image cannot fail, as
        // its size has been checked, and flattening frees nothing.
        let values = ManuallyDrop::into_inner(
            unsafe { rows::<T, 1>(array) }.filter(|rows| rows.len() == width * height * bands)?,
        );
        Image::new(width, height, bands, values.into_flattened()).ok()
    }
    let shape @ [height, width, bands]: [usize; 3] = convert(name, &array.getattr("shape")?)?;
    let dtype = array.getattr("dtype")?;
    let size: usize = dtype.getattr("itemsize")?.extract()?;
    let sample_type = sample_type(dtype.getattr("kind")?.extract()?, size).ok_or_else(|| unexpected(name))?;
    Image::check_size(width as u64, height as u64, bands as u64, sample_type)
        .map_err(|error| exception(tiepoint::Error::InvalidInput(format!("{name}: {error}"))))?;
    let image = with_samples!(Samples::empty(sample_type), none => typed(none, array, shape));
    Ok(Lent::new(image.ok_or_else(|| unexpected(name))?, array))
}

/// The type of NumPy's `kind`, of so many bytes.
pub fn sample_type(kind: char, bytes: usize) -> Option<SampleType> {
    use SampleType::*;
    [U8, I8, U16, I16, U32, I32, F32, F64]
        .into_iter()
        .find(|own| own.name().starts_with(kind) && own.bytes() == bytes)
}

/// The path that `value` is, or else what `data` makes of it. Python has turned every path into a string.
pub fn input<T>(name: &str, value: &Any, data: impl FnOnce() -> PyResult<T>) -> PyResult<Input<T>> {
    match value.is_instance_of::<pyo3::types::PyString>() {
        true => Ok(convert::<PathBuf>(name, value)?.into()),
        false => data().map(|data| Input::given(name, data)),
    }
}

impl<'py> Call<'py> {
    /// Of an array of shape (height, width, bands), or of one on a card.
    pub fn source(&mut self, name: &str, value: &Any<'py>) -> PyResult<Arc<dyn Source>> {
        match value.is_instance_of::<numpy::PyUntypedArray>() {
            true => lend_image(name, value),
            false => Ok(Arc::new(self.card_image(name, value)?)),
        }
    }

    pub fn image_of(&mut self, name: &str, value: &Any<'py>) -> PyResult<ImageInput> {
        input(name, value, || self.source(name, value))
    }

    pub fn optional_image(&mut self, name: &str) -> PyResult<Option<ImageInput>> {
        self.arguments.get::<Any>(name)?.map(|value| self.image_of(name, &value)).transpose()
    }

    pub fn image(&mut self, name: &str) -> PyResult<ImageInput> {
        self.image_of(name, &self.arguments.need(name)?)
    }

    /// An array of `shape`. One length may be 0, and is then found.
    pub fn array<T: Element>(&self, values: Vec<T>, shape: &[usize]) -> PyResult<Any<'py>> {
        let rest = values.len() / shape.iter().filter(|&&length| length > 0).product::<usize>();
        let shape: Vec<_> = shape.iter().map(|&length| if length > 0 { length } else { rest }).collect();
        Ok(values.into_pyarray(self.py).reshape(shape)?.into_any())
    }

    pub fn table<T: Element, const N: usize>(
        &self,
        rows: impl IntoIterator<Item = [T; N]>,
    ) -> PyResult<Any<'py>> {
        // Collecting a vector's own iterator keeps its memory.
        self.array(rows.into_iter().collect::<Vec<_>>().into_flattened(), &[0, N])
    }

    pub fn column<T: Element>(&self, values: impl IntoIterator<Item = T>) -> PyResult<Any<'py>> {
        self.array(values.into_iter().collect(), &[0])
    }

    /// Of shape (height, width, bands); a masked array if the image has a mask band.
    pub fn pixels(&self, image: Image) -> PyResult<Any<'py>> {
        let shape = [image.height(), image.width(), image.bands()];
        let mask = image.mask().is_some().then(|| image.explicit_mask(image.bands()));
        let values = with_samples!(image.into_samples(), values => self.array(values, &shape))?;
        let Some(mask) = mask else { return Ok(values) };
        let missing = self.array(mask.into_iter().map(|valid| !valid).collect::<Vec<bool>>(), &shape)?;
        self.py.import("numpy.ma")?.call_method1("masked_array", (values, missing))
    }
}

/// Of a path; of points with their normals and their scanner's place, either of which may be `None`; or of all the
/// fields of a `Cloud`, which are copied.
pub fn cloud(name: &str, value: &Any) -> PyResult<CloudInput> {
    input(name, value, || {
        if value.is_instance_of::<pyo3::types::PyDict>() {
            return Ok(Arc::new(cloud_from(name, value)?) as Arc<dyn Borrow<Cloud> + Send + Sync>);
        }
        let (points, normals, viewpoint, system): (Any, Option<Any>, Option<[f64; 3]>, Option<String>) =
            convert(name, value)?;
        // SAFETY: the vectors go into a `Lent` with the tuple of their arrays, and nothing fails once they are unwrapped.
        let (points, normals) =
            unsafe { (rows(&points), normals.map(|normals| rows(&normals).ok_or_else(|| unexpected(name)))) };
        let (points, normals) = (points.ok_or_else(|| unexpected(name))?, normals.transpose()?);
        let mut cloud = Cloud::new(ManuallyDrop::into_inner(points));
        (cloud.normals, cloud.viewpoint) = (normals.map(ManuallyDrop::into_inner), viewpoint);
        cloud.coordinate_system = system.map(tiepoint::CoordinateSystem::Text);
        Ok(Lent::new(cloud, value) as _)
    })
}

/// Of a path, or of vertices and triangles.
pub fn mesh(name: &str, value: &Any) -> PyResult<MeshInput> {
    input(name, value, || {
        let (vertices, triangles): (Any, Any) = convert(name, value)?;
        // SAFETY: as in `cloud`.
        let (single, double, triangles) = unsafe { (rows(&vertices), rows(&vertices), rows(&triangles)) };
        let (triangles, unwrap) =
            (triangles.ok_or_else(|| unexpected("triangles"))?, ManuallyDrop::into_inner);
        let vertices = match (single, double) {
            (Some(single), _) => Vertices::Single(ManuallyDrop::into_inner(single)),
            (_, double) => {
                Vertices::Double(ManuallyDrop::into_inner(double.ok_or_else(|| unexpected(name))?))
            }
        };
        Ok(Lent::new(Mesh::new(vertices, unwrap(triangles)), value) as _)
    })
}
