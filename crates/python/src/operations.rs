//! What a call can do: run any job's request, read or write a file, or do a cluster's task.

use std::path::{Path, PathBuf};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tiepoint::Result;
use tiepoint::request::Session;

use crate::call::Call;
use crate::cloud::{cloud_from, described};

/// Sets the fields of the result of the operation `name`.
pub fn run(name: &str, call: &mut Call) -> PyResult<()> {
    match name {
        "request" => request(call),
        "perform" => perform(call),
        "read_image" => call.set("image", call.pixels(read(call, tiepoint::read_image)?)?),
        "read_cloud" => {
            let cloud = read(call, tiepoint::read_cloud)?;
            call.set("warnings", &cloud.warnings)?;
            call.set("cloud", described(call, cloud)?)
        }
        "read_mesh" => {
            let file = read(call, tiepoint::read_mesh)?;
            call.set("warnings", file.warnings)?;
            call.set_mesh(file.mesh)
        }
        "write_cloud" => {
            let path: PathBuf = call.arguments.need("path")?;
            let cloud = cloud_from("cloud", &call.arguments.need("cloud")?)?;
            call.set("warnings", call.run(|_| tiepoint::write_cloud(&path, &cloud))?)
        }
        _ => Err(PyValueError::new_err(format!("there is no operation '{name}'"))),
    }
}

/// Runs the request of `_command`, with the inputs in `_given`. Sets `_report` to its JSON, beside its data.
fn request(call: &mut Call) -> PyResult<()> {
    let request = call.arguments.request(&call.arguments.need::<String>("_command")?)?;
    let (given, seed) = (&call.given(call.arguments.need("_given")?)?, call.seed);
    let report = call.run(|context| request.run(&Session { context, seed, given, wants_data: true }))?;
    call.set("_report", report.json(call.start.elapsed()))?;
    report.result.data.into_iter().try_for_each(|(name, data)| call.set_data(name, data))
}

fn read<T: Send>(call: &Call, reader: fn(&Path) -> Result<T>) -> PyResult<T> {
    let path: PathBuf = call.arguments.need("path")?;
    call.run(|_| reader(&path))
}

fn perform(call: &Call) -> PyResult<()> {
    let (task, needs): (Bound<PyBytes>, Vec<Bound<PyBytes>>) =
        (call.arguments.need("task")?, call.arguments.need("needs")?);
    let (task, needs): (_, Vec<_>) = (task.as_bytes(), needs.iter().map(|bytes| bytes.as_bytes()).collect());
    let result = call.run(|context| tiepoint::jobs::perform(context, task, &needs))?;
    call.set("result", PyBytes::new(call.py, &result))
}
