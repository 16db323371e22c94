//! A Python object as the library's cluster.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tiepoint::Result;
use tiepoint_core::cluster::Cluster;

use crate::call::Raised;

/// Its object has the trait's methods.
pub struct Scheduler(pub Py<PyAny>, pub Raised);

impl Cluster for Scheduler {
    fn slots(&self) -> Result<usize> {
        self.1.calling(|py| self.0.call_method0(py, "slots")?.extract(py))
    }

    fn submit(&self, key: &str, task: &[u8], needs: &[String]) -> Result<()> {
        self.1.calling(|py| self.0.call_method1(py, "submit", (key, PyBytes::new(py, task), needs)).map(drop))
    }

    fn result(&self, key: &str, keep: bool) -> Result<Option<Vec<u8>>> {
        self.1.calling(|py| {
            let result: Option<Bound<PyBytes>> =
                self.0.bind(py).call_method1("result", (key, keep))?.extract()?;
            Ok(result.map(|bytes| bytes.as_bytes().to_vec()))
        })
    }
}
