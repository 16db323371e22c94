//! What takes files alone: readers, commands whose JSON is their whole result, and a cluster's tasks.

mod cloud;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tiepoint::Result;

pub use self::cloud::{cloud_from, described};
use crate::call::{Call, fields};

fn read<T: Send>(call: &Call, reader: fn(&Path) -> Result<T>) -> PyResult<T> {
    let path: PathBuf = call.arguments.need("path")?;
    call.run(|_| reader(&path))
}

pub fn read_image(call: &mut Call) -> PyResult<()> {
    call.set("image", call.pixels(read(call, tiepoint::read_image)?)?)
}

pub fn read_cloud(call: &mut Call) -> PyResult<()> {
    let cloud = read(call, tiepoint::read_cloud)?;
    fields!(call: warnings = &cloud.warnings);
    call.set("cloud", described(call, cloud)?)
}

pub fn write_cloud(call: &mut Call) -> PyResult<()> {
    let path: PathBuf = call.arguments.need("path")?;
    let cloud = cloud_from("cloud", &call.arguments.need("cloud")?)?;
    call.set("warnings", call.run(|_| tiepoint::write_cloud(&path, &cloud))?)
}

pub fn read_mesh(call: &mut Call) -> PyResult<()> {
    let file = read(call, tiepoint::read_mesh)?;
    fields!(call: warnings = file.warnings);
    super::meshes::describe(call, file.mesh)
}

pub fn command(call: &mut Call) -> PyResult<()> {
    let words: Vec<OsString> = call.arguments.need("words")?;
    let line = ["tiepoint".into(), format!("--seed={}", call.seed).into()].into_iter().chain(words);
    call.set("json", call.run(|context| tiepoint_cli::report(line, context))?)
}

pub fn perform(call: &mut Call) -> PyResult<()> {
    let (task, needs): (Bound<PyBytes>, Vec<Bound<PyBytes>>) =
        (call.arguments.need("task")?, call.arguments.need("needs")?);
    let (task, needs): (_, Vec<_>) = (task.as_bytes(), needs.iter().map(|bytes| bytes.as_bytes()).collect());
    call.set(
        "result",
        PyBytes::new(call.py, &call.run(|context| tiepoint::jobs::perform(context, task, &needs))?),
    )
}
