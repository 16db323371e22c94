//! Meshes and faces.

use numpy::Element;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tiepoint::jobs::{self, MeshOutputs};
use tiepoint::*;

use crate::arguments::take;
use crate::arrays::mesh;
use crate::call::{Call, fields};

const SCHEMES: [(&str, Scheme); 3] =
    [("loop", Scheme::Loop), ("butterfly", Scheme::Butterfly), ("sqrt3", Scheme::Sqrt3)];

pub fn outputs(call: &Call) -> PyResult<MeshOutputs> {
    let mut outputs = MeshOutputs::default();
    (outputs.mesh, outputs.preview) = (call.arguments.path("output")?, call.arguments.path("preview")?);
    Ok(outputs)
}

/// Sets the fields of Python's `Mesh`.
pub fn describe(call: &Call, mesh: Mesh) -> PyResult<()> {
    fn attribute<T: Element, const N: usize>(
        call: &Call,
        corners: &Bound<PyDict>,
        name: &str,
        attribute: Option<Attribute<[T; N]>>,
    ) -> PyResult<()> {
        let Some(attribute) = attribute else { return call.set(name, call.py.None()) };
        attribute.corners.into_iter().try_for_each(|indices| corners.set_item(name, call.table(indices)?))?;
        call.set(name, call.table(attribute.values)?)
    }
    let corners = PyDict::new(call.py);
    attribute(call, &corners, "normals", mesh.normals)?;
    attribute(call, &corners, "uvs", mesh.uvs)?;
    attribute(call, &corners, "colours", mesh.colours)?;
    let vertices = match mesh.vertices {
        Vertices::Single(rows) => call.table(rows)?,
        Vertices::Double(rows) => call.table(rows)?,
    };
    fields!(call: vertices = vertices, triangles = call.table(mesh.triangles)?, corners = corners);
    Ok(())
}

pub fn subdivide(call: &mut Call) -> PyResult<()> {
    let (input, outputs) = (mesh("vertices", &call.arguments.need("vertices")?)?, outputs(call)?);
    let mut options = SubdivideOptions::default();
    take!(call => options: levels, limit, interpolate, double; weld, crease_angle);
    (options.scheme, options.normals) =
        (call.arguments.choice("scheme", &SCHEMES)?, !call.arguments.need::<bool>("no_normals")?);
    let made = call.job(|context| jobs::subdivide(context, input, &outputs, &options))?;
    fields!(call:
        input_triangles = made.input_triangles,
        sharp_edges = made.sharp_edges,
        non_manifold_edges = made.census.non_manifold_edges,
        bow_tie_vertices = made.census.bow_tie_vertices,
        repeated_vertices = made.census.repeated_vertices,
        reversed_triangles = made.census.reversed_triangles,
        degenerate_triangles = made.census.degenerate_triangles,
        unused_vertices = made.census.unused_vertices,
    );
    describe(call, made.mesh)
}

fn points<'py>(call: &Call<'py>, found: &Landmarks) -> PyResult<Bound<'py, PyDict>> {
    Ok(fields!(in call:
        points = call.table(found.points.iter().copied())?,
        visible = call.column(found.visible.iter().copied())?,
        facing = found.facing.name(),
        confidence = found.confidence,
        faces = found.faces,
    ))
}

pub fn landmarks(call: &mut Call) -> PyResult<()> {
    let (photo, model, preview) =
        (call.image("photo")?, call.arguments.path("model")?, call.arguments.path("preview")?);
    let found =
        call.judged(|context| jobs::landmarks(context, photo, model.as_deref(), preview.as_deref()))?;
    call.fields.update(points(call, &found)?.as_mapping())
}

pub fn face(call: &mut Call) -> PyResult<()> {
    let photos: Vec<_> = [call.image("front")?].into_iter().chain(call.optional_image("side")?).collect();
    let (model, outputs, mut options) =
        (call.arguments.path("model")?, outputs(call)?, FaceOptions::default());
    take!(call => options: levels, pupil_distance);
    options.scheme = call.arguments.choice("scheme", &SCHEMES)?;
    let face = call.judged(|context| jobs::face(context, &photos, model.as_deref(), &outputs, &options))?;
    let photo = |view: &FaceView| {
        points(call, &view.landmarks)
            .and_then(|photo| photo.set_item("yaw_deg", view.yaw_deg).map(|()| photo))
    };
    fields!(call:
        landmarks_mm = call.table(face.landmarks_mm().iter().copied())?,
        agreement = face.agreement,
        photos = face.views.iter().map(photo).collect::<PyResult<Vec<_>>>()?,
        texture = call.pixels(face.texture)?,
    );
    describe(call, face.mesh)
}
