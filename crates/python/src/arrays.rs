//! NumPy arrays as the library's inputs. An image is borrowed. Clouds and meshes own their vectors, and so are copied.

use std::borrow::Borrow;
use std::ptr::NonNull;
use std::sync::Arc;

use numpy::{Element, PyArray3, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tiepoint::request::{Given, GivenObjective};
use tiepoint::{Camera, Cloud, Header, Image, Mesh, Rect, Sample, SampleType, Samples, Source, Vertices};
use tiepoint_image::{window_of, with_samples};

use crate::arguments::convert;
use crate::call::Call;
use crate::cloud::cloud_from;

type Any<'py> = Bound<'py, PyAny>;

/// An image that stays in its array's memory.
struct LentImage<T> {
    header: Header,
    samples: NonNull<[T]>,
    _array: Py<PyArray3<T>>,
}

// SAFETY: the pointer is only read through, as a shared slice is, and its array may be held by any thread.
unsafe impl<T: Sample> Send for LentImage<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sample> Sync for LentImage<T> {}

impl<T: Sample + Element> LentImage<T> {
    /// `None` unless `array` is aligned, in C order, and of the type of `_samples`.
    fn of(_samples: Vec<T>, array: &Any) -> Option<Arc<dyn Source>> {
        let array = array.cast::<PyArray3<T>>().ok()?;
        let [height, width, bands] = array.shape().try_into().ok()?;
        let first =
            NonNull::new(array.data()).filter(|first| first.is_aligned() && array.is_c_contiguous())?;
        Some(Arc::new(Self {
            header: Header::new([width, height], bands, T::TYPE),
            samples: NonNull::slice_from_raw_parts(first, array.len()),
            _array: array.clone().unbind(),
        }))
    }

    fn samples(&self) -> &[T] {
        // SAFETY: these are all the samples of the array, which is held, and which NumPy does not move while it is.
        // Callers are told not to write to an array during a call.
        unsafe { self.samples.as_ref() }
    }
}

impl<T: Sample + Element> Source for LentImage<T> {
    fn header(&self) -> Header {
        self.header.clone()
    }

    fn read(&self, window: Rect) -> tiepoint::Result<Image> {
        let ([width, height], bands) = (window.size(), self.header.bands);
        Image::new(width, height, bands, window_of(self.samples(), self.header.size[0], bands, window))
    }

    fn lent_bytes(&self) -> Option<&[u8]> {
        (T::TYPE == SampleType::U8).then(|| bytemuck::cast_slice(self.samples()))
    }
}

fn unexpected(name: &str) -> PyErr {
    PyTypeError::new_err(format!("{name}: expected a path or a contiguous array of numbers"))
}

fn lend_image(name: &str, array: &Any) -> PyResult<Arc<dyn Source>> {
    let [height, width, bands]: [u64; 3] = convert(name, &array.getattr("shape")?)?;
    let dtype = array.getattr("dtype")?;
    let size: usize = dtype.getattr("itemsize")?.extract()?;
    let sample_type = sample_type(dtype.getattr("kind")?.extract()?, size).ok_or_else(|| unexpected(name))?;
    Image::check_size(width, height, bands, sample_type)
        .map_err(|error| PyValueError::new_err(format!("{name}: {error}")))?;
    with_samples!(Samples::empty(sample_type), none => LentImage::of(none, array))
        .ok_or_else(|| unexpected(name))
}

/// The type of NumPy's `kind`, of so many bytes.
pub fn sample_type(kind: char, bytes: usize) -> Option<SampleType> {
    use SampleType::*;
    [U8, I8, U16, I16, U32, I32, F32, F64]
        .into_iter()
        .find(|own| own.name().starts_with(kind) && own.bytes() == bytes)
}

/// A copy of the rows of `N` elements of a contiguous array of `T`.
pub fn rows<T: Element + Copy, const N: usize>(name: &str, array: &Any) -> PyResult<Vec<[T; N]>> {
    let array = array.cast::<PyArrayDyn<T>>().ok().and_then(|array| array.try_readonly().ok());
    let values = array.as_ref().and_then(|array| array.as_slice().ok()).ok_or_else(|| unexpected(name))?;
    Ok(values.as_chunks().0.to_vec())
}

/// Of vertices and triangles.
fn mesh(name: &str, value: &Any) -> PyResult<Mesh> {
    let (vertices, triangles): (Any, Any) = convert(name, value)?;
    let vertices = rows(name, &vertices)
        .map(Vertices::Single)
        .or_else(|_| rows(name, &vertices).map(Vertices::Double))?;
    Ok(Mesh::new(vertices, rows("triangles", &triangles)?))
}

/// Of a pair of K and [R | t] for each mask.
fn cameras(name: &str, value: &Any) -> PyResult<Vec<Camera>> {
    let camera =
        |(number, (intrinsics, pose)): (usize, _)| Camera::new(format!("masks[{number}]"), intrinsics, pose);
    Ok(convert::<Vec<_>>(name, value)?.into_iter().enumerate().map(camera).collect())
}

impl<'py> Call<'py> {
    /// The inputs in memory, from the name, the kind and the data of each of Python's `Given`.
    pub fn given(&mut self, inputs: Vec<(String, String, Any<'py>)>) -> PyResult<Given> {
        let mut given = Given::default();
        for (name, kind, value) in &inputs {
            match kind.as_str() {
                "image" => given.add(name, self.image(name, value)?),
                "stack" => {
                    let images = value.try_iter()?.map(|image| self.image(name, &image?));
                    given.add(name, images.collect::<PyResult<Vec<_>>>()?);
                }
                "cloud" => given
                    .add::<Arc<dyn Borrow<Cloud> + Send + Sync>>(name, Arc::new(cloud_from(name, value)?)),
                "mesh" => {
                    given.add::<Arc<dyn Borrow<Mesh> + Send + Sync>>(name, Arc::new(mesh(name, value)?))
                }
                "cameras" => given.add(name, cameras(name, value)?),
                "numbers" => given.add(name, convert::<Vec<f64>>(name, value)?),
                "objective" => given.add(name, self.objective(name, value)?),
                _ => return Err(unexpected(name)),
            }
        }
        Ok(given)
    }

    /// Of an array of shape (height, width, bands), on the host or on a GPU.
    fn image(&mut self, name: &str, value: &Any<'py>) -> PyResult<Arc<dyn Source>> {
        match value.is_instance_of::<numpy::PyUntypedArray>() {
            true => lend_image(name, value),
            false => Ok(Arc::new(self.gpu_image(name, value)?)),
        }
    }

    /// Of a function and its bounds. Python has wrapped it, to take the points in a row and to check what it gives.
    fn objective(&self, name: &str, value: &Any) -> PyResult<GivenObjective> {
        let ((function, bounds), raised): ((Py<PyAny>, _), _) = (convert(name, value)?, self.raised.clone());
        let batch = move |points: &[f64], values: &mut [f64]| {
            raised.calling(|py| {
                let found: PyReadonlyArray1<f64> =
                    function.bind(py).call1((numpy::PyArray1::from_slice(py, points),))?.extract()?;
                values.iter_mut().zip(found.as_array()).for_each(|(value, found)| *value = *found);
                Ok(())
            })
        };
        Ok(GivenObjective(Arc::new(batch), bounds))
    }
}
