//! `tiepoint._native`: from Python's arguments to the library's requests, and from their replies to dictionaries. It knows no job.
//!
//! The signatures, the docstrings and the result classes are in `python/tiepoint`, which also gives arrays the layouts
//! that are expected here.

mod arguments;
mod arrays;
mod call;
mod cloud;
mod cluster;
mod dlpack;
mod lease;
mod operations;
mod options;
mod results;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use pyo3::types::PyDict;

    use crate::call::Call;
    #[pymodule_export]
    use crate::dlpack::GpuArray;
    #[pymodule_export]
    use crate::options::options;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The fields of the result of the operation `name`.
    #[pyfunction]
    fn run<'py>(name: &str, arguments: Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
        let mut call = Call::new(arguments)?;
        crate::operations::run(name, &mut call)?;
        Ok(call.fields.clone())
    }

    /// Runs a command line, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| tiepoint_cli::run(arguments))
    }

    /// Closes the GPUs and ends the threads that no call is using.
    #[pyfunction]
    fn release(py: Python) {
        py.detach(crate::lease::release);
    }

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        let prefix: PathBuf = module.py().import("sys")?.getattr("prefix")?.extract()?;
        tiepoint_core::cuda::PREFIX.get_or_init(|| prefix);
        Ok(())
    }
}
