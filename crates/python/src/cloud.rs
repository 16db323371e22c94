//! A cloud as the fields of Python's `Cloud`, and back.

use numpy::{Element, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tiepoint::{Cloud, CoordinateSystem, Number, PointAttribute as Attribute, Pose, Values, WithheldPoint};

use crate::arguments::{Arguments, convert};
use crate::arrays::rows;
use crate::call::{Call, exception};

type Any<'py> = Bound<'py, PyAny>;

/// What a cloud's file held besides its arrays, such as its records and images, and how it stored each attribute.
#[pyclass(frozen, module = "tiepoint._native")]
pub struct CloudDetails(Cloud);

/// The fields of Python's `Cloud`. Arrays whose values need no scaling keep their memory.
pub fn described<'py>(call: &Call<'py>, mut cloud: Cloud) -> PyResult<Bound<'py, PyDict>> {
    let (attributes, withheld) = (PyDict::new(call.py), std::mem::take(&mut cloud.withheld));
    for attribute in &mut cloud.attributes {
        let emptied = attribute.without_values();
        let whole = std::mem::replace(attribute, emptied);
        attributes.set_item(&attribute.name, array(call, whole)?)?;
    }
    let rows = withheld.iter().map(|point| point.index);
    let positions = withheld.iter().map(|point| point.position);
    let withheld =
        if withheld.is_empty() { None } else { Some((call.column(rows)?, call.table(positions)?)) };
    let fields = PyDict::new(call.py);
    fields.set_item("points", call.table(std::mem::take(&mut cloud.points))?)?;
    fields.set_item("normals", cloud.normals.take().map(|rows| call.table(rows)).transpose()?)?;
    fields.set_item("colours", cloud.colours.take().map(|rows| call.table(rows)).transpose()?)?;
    fields
        .set_item("intensities", cloud.intensities.take().map(|values| call.column(values)).transpose()?)?;
    fields.set_item("classes", cloud.classes.take().map(|values| call.column(values)).transpose()?)?;
    fields.set_item("viewpoint", cloud.viewpoint)?;
    fields.set_item("coordinate_system", system_text(&cloud))?;
    fields.set_item("attributes", attributes)?;
    fields.set_item("withheld", withheld)?;
    fields.set_item("name", cloud.metadata.name.clone())?;
    fields.set_item("pose", cloud.metadata.pose.map(|pose| call.table(pose.matrix())).transpose()?)?;
    fields.set_item("_details", Bound::new(call.py, CloudDetails(cloud))?)?;
    Ok(fields)
}

fn system_text(cloud: &Cloud) -> Option<String> {
    cloud.coordinate_system.as_ref().and_then(|system| system.to_wkt().or_else(|| system.name()))
}

/// What an attribute's values mean: doubles if they are scaled or some are missing, and else their own type.
fn array<'py>(call: &Call<'py>, attribute: Attribute) -> PyResult<Any<'py>> {
    let (count, shape) =
        (attribute.values.len(), if attribute.width == 1 { vec![0] } else { vec![0, attribute.width] });
    let has_gaps = attribute.no_data.is_some() && (0..count).any(|index| attribute.value(index).is_none());
    if attribute.is_scaled() || has_gaps {
        let value = |index| attribute.value(index).map_or(f64::NAN, Number::to_f64);
        return call.array((0..count).map(value).collect::<Vec<f64>>(), &shape);
    }
    call.values(attribute.values, &shape)
}

/// A copy of the cloud whose fields are `given`, in the types that `_cloud.packed` gives them.
pub fn cloud_from(name: &str, given: &Any) -> PyResult<Cloud> {
    let given = Arguments(convert(name, given)?);
    let mut cloud =
        given.get::<Bound<CloudDetails>>("_details")?.map(|own| own.get().0.clone()).unwrap_or_default();
    cloud.points = triples(&given, "points")?.unwrap_or_default();
    (cloud.normals, cloud.colours) = (triples(&given, "normals")?, triples(&given, "colours")?);
    (cloud.intensities, cloud.classes) = (list(&given, "intensities")?, list(&given, "classes")?);
    (cloud.viewpoint, cloud.metadata.name) = (given.get("viewpoint")?, given.get("name")?);
    // A system that is unchanged keeps the spelling of its file.
    let system: Option<String> = given.get("coordinate_system")?;
    if system != system_text(&cloud) {
        cloud.coordinate_system = system.map(CoordinateSystem::Text);
    }
    let (pose, stored) = (given.get::<[[f64; 4]; 4]>("pose")?, cloud.metadata.pose);
    cloud.metadata.pose =
        pose.map(|rows| stored.filter(|own| own.matrix() == rows).unwrap_or(Pose::from_matrix(&rows)));
    let rows: Vec<u32> = list(&given, "withheld_rows")?.unwrap_or_default();
    let positions: Vec<[f64; 3]> = triples(&given, "withheld_points")?.unwrap_or_default();
    cloud.withheld =
        rows.into_iter().zip(positions).map(|(index, position)| WithheldPoint { index, position }).collect();
    let mut attributes = Vec::new();
    for (name, values) in given.need::<Vec<(String, Any)>>("attributes")? {
        let plain = attribute(name, &values)?;
        attributes.push(match cloud.attribute(&plain.name) {
            Some(stored) => plain.stored_like(stored),
            None => plain,
        });
    }
    cloud.attributes = attributes;
    cloud.warnings.clear();
    cloud.validate().map(|()| cloud).map_err(exception)
}

/// Of an array with a row for each point, or of a list of texts.
fn attribute(name: String, values: &Any) -> PyResult<Attribute> {
    fn typed<T: Element + Copy>(values: &Any) -> Option<(Values, usize)>
    where
        Values: From<Vec<T>>,
    {
        let array = values.cast::<PyArrayDyn<T>>().ok()?;
        Some((Values::from(array.to_vec().ok()?), array.shape().get(1).copied().unwrap_or(1)))
    }
    type Reader = fn(&Any) -> Option<(Values, usize)>;
    let readers: [Reader; 10] = [
        typed::<u8>,
        typed::<i8>,
        typed::<u16>,
        typed::<i16>,
        typed::<u32>,
        typed::<i32>,
        typed::<u64>,
        typed::<i64>,
        typed::<f32>,
        typed::<f64>,
    ];
    let (values, width) = match readers.iter().find_map(|read| read(values)) {
        Some(numbers) => numbers,
        None => (Values::Text(convert(&name, values)?), 1),
    };
    let mut attribute = Attribute::new(name, values);
    attribute.width = width;
    Ok(attribute)
}

fn list<T: Element + Copy>(given: &Arguments, name: &str) -> PyResult<Option<Vec<T>>> {
    given.get::<Any>(name)?.map(|array| rows::<T, 1>(name, &array).map(Vec::into_flattened)).transpose()
}

fn triples<T: Element + Copy>(given: &Arguments, name: &str) -> PyResult<Option<Vec<[T; 3]>>> {
    given.get::<Any>(name)?.map(|array| rows(name, &array)).transpose()
}
