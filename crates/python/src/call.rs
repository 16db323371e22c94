//! One call from Python: its settings, running its job without the GIL, and its errors.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyo3::exceptions::*;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use tiepoint::{ContextOptions, Device, Error, Progress, Refusal, Result};

use crate::arguments::Arguments;
use crate::cluster::Scheduler;
use crate::lease::Lease;

/// How often Python may handle a signal.
const TICK: Duration = Duration::from_millis(50);
const SETTINGS: [&str; 7] = ["allow_folder", "device", "threads", "memory", "seed", "progress", "_cluster"];

/// The first exception of the Python code that a job has called. The job sees it as a cancellation.
#[derive(Clone, Default)]
pub struct Raised(Arc<Mutex<Option<PyErr>>>);

impl Raised {
    pub fn calling<T>(&self, code: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
        Python::attach(code).map_err(|error| {
            self.0.lock().get_or_insert(error);
            Error::Cancelled
        })
    }
}

pub struct Call<'py> {
    pub py: Python<'py>,
    pub arguments: Arguments<'py>,
    pub context: ContextOptions,
    pub seed: u64,
    /// Of the result.
    pub fields: Bound<'py, PyDict>,
    pub raised: Raised,
    pub start: Instant,
    progress: Option<Py<PyAny>>,
    lease: Lease,
}

impl<'py> Call<'py> {
    pub fn new(arguments: Bound<'py, PyDict>) -> PyResult<Self> {
        let (py, arguments, raised) = (arguments.py(), Arguments(arguments), Raised::default());
        let settings = Arguments(arguments.need("settings")?);
        for name in settings.0.keys() {
            if !SETTINGS.contains(&&*name.extract::<String>()?) {
                return Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'")));
            }
        }
        let mut context = ContextOptions::default();
        if let Some(names) = settings.get::<String>("device")? {
            let devices = names.split(',').map(str::parse).collect::<Result<Vec<Device>>>();
            context.more_devices =
                devices.map_err(|error| PyValueError::new_err(format!("device: {error}")))?;
            context.device = context.more_devices.remove(0);
        }
        if let Some(size) = settings.get::<Bound<PyAny>>("memory")? {
            let bytes = tiepoint_cli::bytes(&size.to_string());
            context.memory =
                Some(bytes.map_err(|problem| PyValueError::new_err(format!("memory: {problem}")))?);
        }
        if let Some(folders) = settings.get::<Bound<PyAny>>("allow_folder")? {
            let several = |_| crate::arguments::convert("allow_folder", &folders);
            context.allowed_folders =
                folders.extract::<std::path::PathBuf>().map(|one| vec![one]).or_else(several)?;
        }
        context.cluster = settings
            .get::<Py<PyAny>>("_cluster")?
            .map(|object| Arc::new(Scheduler(object, raised.clone())) as _);
        let lease = Lease::new(settings.get("threads")?, context.memory).map_err(exception)?;
        context.runtime = Some(lease.runtime.clone());
        let progress = settings.get::<Bound<PyAny>>("progress")?;
        if progress.as_ref().is_some_and(|progress| !progress.is_callable()) {
            return Err(PyTypeError::new_err("progress: expected a function of (stage, done, total)"));
        }
        let (seed, progress) = (settings.get("seed")?.unwrap_or(0), progress.map(Bound::unbind));
        Ok(Self {
            py,
            arguments,
            context,
            seed,
            fields: PyDict::new(py),
            raised,
            progress,
            lease,
            start: Instant::now(),
        })
    }

    /// Runs `work` on the kept threads. This one meanwhile reports progress and lets Python handle signals.
    pub fn run<T: Send>(&self, work: impl FnOnce(&ContextOptions) -> Result<T> + Send) -> PyResult<T> {
        let (Self { raised, progress, lease, .. }, mut context) = (self, self.context.clone());
        let ended = self.py.detach(move || {
            let (sender, news) = mpsc::channel();
            let (reporter, ticks) = mpsc::channel();
            if progress.is_some() {
                context.progress = Some(Arc::new(move |progress| _ = reporter.send(progress)));
            }
            lease.runtime.threads().in_place_scope(|scope| {
                scope.spawn(|_| _ = sender.send(catch_unwind(AssertUnwindSafe(|| work(&context)))));
                loop {
                    let ended = news.recv_timeout(TICK).ok();
                    let attend = |py: Python| {
                        for Progress { stage, done, total, .. } in ticks.try_iter() {
                            progress
                                .iter()
                                .try_for_each(|report| report.call1(py, (stage, done, total)).map(drop))?;
                        }
                        py.check_signals()
                    };
                    if (ended.is_none() || progress.is_some())
                        && !context.cancel.is_cancelled()
                        && raised.calling(attend).is_err()
                    {
                        context.cancel.cancel();
                    }
                    if let Some(ended) = ended {
                        return ended;
                    }
                }
            })
        });
        match (raised.0.lock().take(), ended) {
            (Some(raised), _) => Err(raised),
            (_, Err(_)) => {
                Err(PyRuntimeError::new_err("tiepoint has a bug, and printed where; please report it"))
            }
            (_, Ok(result)) => result.map_err(|error| self.raise(error)),
        }
    }

    /// A refusal that no job has reported, such as a worker's, becomes a `NoReliableResult` too.
    fn raise(&self, error: Error) -> PyErr {
        let refused = |Refusal { kind, reason, .. }| {
            let report = [("kind", kind.name()), ("reason", &reason)].into_py_dict(self.py)?;
            self.py.import("tiepoint")?.call_method1("NoReliableResult", (&reason, report))
        };
        error
            .into_refusal()
            .map_or_else(exception, |refusal| refused(refusal).map_or_else(|error| error, PyErr::from_value))
    }

    pub fn set(&self, name: &str, value: impl IntoPyObject<'py>) -> PyResult<()> {
        self.fields.set_item(name, value)
    }
}

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        // As `Input::given` names an array.
        Error::File { path, .. }
            if path.to_str().is_some_and(|name| name.starts_with('<') && name.ends_with('>')) =>
        {
            PyValueError::new_err(message)
        }
        Error::File { problem, .. }
            if ["no such file", "does not exist"]
                .iter()
                .any(|words| problem.to_lowercase().contains(words)) =>
        {
            PyFileNotFoundError::new_err(message)
        }
        Error::File { .. } => PyOSError::new_err(message),
        Error::InvalidInput(_) | Error::InvalidOption(_) => PyValueError::new_err(message),
        Error::OutOfMemory(_) => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}
