//! The library's results as NumPy arrays, which take over their memory.

use numpy::{Element, IntoPyArray, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tiepoint::request::Data;
use tiepoint::{Attribute, Image, Mesh, Values, Vertices};
use tiepoint_image::with_samples;

use crate::call::Call;
use crate::cloud::described;
use crate::dlpack::GpuArray;

type Any<'py> = Bound<'py, PyAny>;

impl<'py> Call<'py> {
    /// Sets the field `name` of the result. A mesh sets those of Python's `Mesh` instead.
    pub fn set_data(&self, name: &str, data: Option<Data>) -> PyResult<()> {
        match data {
            None => self.set(name, self.py.None()),
            Some(Data::Array(values, shape)) => self.set(name, self.values(values, &shape)?),
            Some(Data::Flags(flags)) => self.set(name, self.column(flags)?),
            Some(Data::Image(image)) => self.set(name, self.pixels(image)?),
            Some(Data::GpuImage(image)) => self.set(name, GpuArray(image)),
            Some(Data::Clouds(clouds)) => self.set(
                name,
                clouds.into_iter().map(|cloud| described(self, cloud)).collect::<PyResult<Vec<_>>>()?,
            ),
            Some(Data::Mesh(mesh)) => self.set_mesh(mesh),
        }
    }

    pub fn set_mesh(&self, mesh: Mesh) -> PyResult<()> {
        let corners = PyDict::new(self.py);
        let vertices = match mesh.vertices {
            Vertices::Single(rows) => self.table(rows)?,
            Vertices::Double(rows) => self.table(rows)?,
        };
        self.set("vertices", vertices)?;
        self.set("triangles", self.table(mesh.triangles)?)?;
        self.set_attribute("normals", mesh.normals, &corners)?;
        self.set_attribute("uvs", mesh.uvs, &corners)?;
        self.set_attribute("colours", mesh.colours, &corners)?;
        self.set("corners", corners)
    }

    fn set_attribute<T: Element, const N: usize>(
        &self,
        name: &str,
        attribute: Option<Attribute<[T; N]>>,
        corners: &Bound<PyDict>,
    ) -> PyResult<()> {
        let Some(attribute) = attribute else { return self.set(name, self.py.None()) };
        attribute.corners.into_iter().try_for_each(|indices| corners.set_item(name, self.table(indices)?))?;
        self.set(name, self.table(attribute.values)?)
    }

    /// An array of `shape`. One length may be 0, and is then found.
    pub fn array<T: Element>(&self, values: Vec<T>, shape: &[usize]) -> PyResult<Any<'py>> {
        let rest = values.len() / shape.iter().filter(|&&length| length > 0).product::<usize>();
        let shape: Vec<_> = shape.iter().map(|&length| if length > 0 { length } else { rest }).collect();
        values.into_pyarray(self.py).reshape(shape)?.into_bound_py_any(self.py)
    }

    /// As [`array`](Self::array), of any type.
    pub fn values(&self, values: Values, shape: &[usize]) -> PyResult<Any<'py>> {
        match values {
            Values::U8(list) => self.array(list, shape),
            Values::I8(list) => self.array(list, shape),
            Values::U16(list) => self.array(list, shape),
            Values::I16(list) => self.array(list, shape),
            Values::U32(list) => self.array(list, shape),
            Values::I32(list) => self.array(list, shape),
            Values::U64(list) => self.array(list, shape),
            Values::I64(list) => self.array(list, shape),
            Values::F32(list) => self.array(list, shape),
            Values::F64(list) => self.array(list, shape),
            // As objects, one long text does not set the size of all.
            Values::Text(texts) => self.py.import("numpy")?.call_method1("array", (texts, "object")),
        }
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
