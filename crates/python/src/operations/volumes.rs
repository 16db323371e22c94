//! Hulls and tomograms.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tiepoint::jobs::{self, HullInputs, SirtOutputs, TiltInputs};
use tiepoint::*;

use super::meshes;
use crate::arguments::{convert, take};
use crate::arrays::input;
use crate::call::{Call, fields};

pub fn hull(call: &mut Call) -> PyResult<()> {
    let masks = (0..).zip(call.arguments.need::<Vec<Bound<PyAny>>>("masks")?);
    let masks = masks
        .map(|(number, mask): (usize, _)| call.image_of(&format!("masks[{number}]"), &mask))
        .collect::<PyResult<_>>()?;
    let cameras = call.arguments.need("cameras")?;
    let cameras = input("cameras", &cameras, || {
        let camera = |(number, (intrinsics, pose)): (usize, _)| {
            Camera::new(format!("masks[{number}]"), intrinsics, pose)
        };
        Ok(convert::<Vec<_>>("cameras", &cameras)?.into_iter().enumerate().map(camera).collect())
    })?;
    let (mut inputs, outputs, mut options) =
        (HullInputs::new(masks, cameras), meshes::outputs(call)?, HullOptions::default());
    inputs.threshold =
        call.arguments.number_or("threshold", Threshold::Share, &[("auto", Threshold::Auto)])?;
    take!(call => options: resolution, tolerance; bounds);
    let hull = call.judged(|context| jobs::hull(context, &inputs, &outputs, &options))?;
    fields!(call: views = hull.views, voxels = hull.voxels, volume = hull.volume, bounds = hull.bounds.as_flattened());
    meshes::describe(call, hull.mesh)
}

fn sirt_options(call: &Call) -> PyResult<SirtOptions> {
    let (arguments, mut options) = (&call.arguments, SirtOptions::default());
    take!(call => options: iterations, relaxation, allow_negative, axis_shift, bright_field, as_given; thickness);
    let [quick, started] = [("method", "sirt"), ("start", "zero")]
        .map(|(name, usual)| arguments.choice(name, &[(usual, false), ("wbp", true)]));
    options.method = match (quick?, started?) {
        (false, false) => Reconstruction::Sirt,
        (false, true) => Reconstruction::SirtFromBackprojection,
        (true, false) => Reconstruction::Backprojection,
        (true, true) => return Err(PyValueError::new_err("start: expected only with method='sirt'")),
    };
    options.axis = arguments.number_or("axis", |degrees| degrees, &[("x", 90.0), ("y", 0.0)])?.unwrap_or(0.0);
    options.background = arguments
        .number_or("background", Background::Value, &[("auto", Background::Measured)])?
        .unwrap_or_default();
    Ok(options)
}

pub fn sirt(call: &mut Call) -> PyResult<()> {
    let tilts = call.arguments.need("tilts")?;
    let tilts =
        input("tilts", &tilts, || tilts.try_iter()?.map(|tilt| call.source("tilts", &tilt?)).collect())?;
    let (mut inputs, mut outputs, options) =
        (TiltInputs::new(tilts), SirtOutputs::default(), sirt_options(call)?);
    let angles = call.arguments.get::<Bound<PyAny>>("angles")?;
    inputs.angles =
        angles.map(|angles| input("angles", &angles, || convert("angles", &angles))).transpose()?;
    take!(call => inputs: ; pixel_size);
    (outputs.volume, outputs.preview) = (call.arguments.path("output")?, call.arguments.path("preview")?);
    outputs.in_memory = outputs.volume.is_none();
    let made = call.judged(|context| jobs::sirt(context, &inputs, &outputs, &options))?;
    let [x, y, z] = made.size;
    fields!(call:
        volume = made.volume.map(|volume| call.array(volume.values, &[z, y, x])).transpose()?,
        size = (x, y, z),
        voxel_size = made.voxel_size,
        angles = call.column(made.angles)?,
        residual = made.fit.residual,
        residuals = call.column(made.fit.residuals)?,
        background = made.fit.background,
        axis = made.fit.axis,
        axis_shift = made.fit.axis_shift,
        axis_corrected = made.fit.axis_corrected,
    );
    Ok(())
}
