//! Each operation: its arguments to a job's options, and the job's result to fields.

mod clouds;
mod files;
mod filters;
mod images;
mod meshes;
mod swarm;
mod volumes;

use pyo3::PyResult;
use pyo3::exceptions::PyValueError;

pub use self::files::cloud_from;
use crate::call::Call;

pub fn named(name: &str) -> PyResult<fn(&mut Call) -> PyResult<()>> {
    Ok(match name {
        "match" => images::match_pair,
        "align" => images::align,
        "sift" => images::sift,
        "harris" => images::harris,
        "histogram" => images::histogram,
        "wallis" => filters::wallis,
        "convolve" => filters::convolve,
        "lapped" => filters::lapped,
        "lapped_inverse" => filters::lapped_inverse,
        "upscale" => filters::upscale,
        "register" => clouds::register,
        "register_all" => clouds::register_all,
        "clean" => clouds::clean,
        "fpfh" => clouds::fpfh,
        "subdivide" => meshes::subdivide,
        "landmarks" => meshes::landmarks,
        "face" => meshes::face,
        "hull" => volumes::hull,
        "sirt" => volumes::sirt,
        "swarm" => swarm::swarm,
        "read_image" => files::read_image,
        "read_cloud" => files::read_cloud,
        "write_cloud" => files::write_cloud,
        "read_mesh" => files::read_mesh,
        "command" => files::command,
        "perform" => files::perform,
        _ => return Err(PyValueError::new_err(format!("there is no operation '{name}'"))),
    })
}
