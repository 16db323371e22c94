//! One call from Python: its settings, running its job without the GIL, and its errors.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyo3::exceptions::*;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use tiepoint::jobs::{Report, Verdict};
use tiepoint::{ContextOptions, Device, Error, Progress, Result};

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
    progress: Option<Py<PyAny>>,
    lease: Lease,
    start: Instant,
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
        context.kept = Some(lease.kept.clone());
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
            lease.kept.threads().in_place_scope(|scope| {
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
            (_, Ok(Err(Error::NoReliableResult(reason)))) => Err(self.refusal(&reason)),
            (_, Ok(result)) => result.map_err(exception),
        }
    }

    /// As [`run`](Self::run), and sets the fields that every result has.
    pub fn job<T: Send>(&self, job: impl FnOnce(&ContextOptions) -> Result<Report<T>> + Send) -> PyResult<T> {
        let Report { result, device, timings, warnings, .. } = self.run(job)?;
        let stages = timings.into_iter().chain([("total", self.start.elapsed())]);
        self.set(
            "timings_ms",
            stages.map(|(stage, time)| (stage, time.as_micros() as f64 / 1e3)).into_py_dict(self.py)?,
        )?;
        self.set("device", device.to_string())?;
        self.set("warnings", warnings).map(|()| result)
    }

    /// As [`job`](Self::job), for one that may be refused.
    pub fn judged<T: Send>(
        &self,
        job: impl FnOnce(&ContextOptions) -> Result<Report<Verdict<T>>> + Send,
    ) -> PyResult<T> {
        match self.job(job)? {
            Verdict::Trusted(result) => Ok(result),
            Verdict::Refused(reason) => Err(self.refusal(&reason)),
        }
    }

    /// A `NoReliableResult` whose report is the fields so far.
    pub fn refusal(&self, reason: &str) -> PyErr {
        let class =
            self.set("reason", reason).and_then(|()| self.py.import("tiepoint")?.getattr("NoReliableResult"));
        class
            .and_then(|class| class.call1((reason, &self.fields)))
            .map_or_else(|error| error, PyErr::from_value)
    }

    pub fn set(&self, name: &str, value: impl IntoPyObject<'py>) -> PyResult<()> {
        self.fields.set_item(name, value)
    }
}

/// Sets fields of a [`Call`]'s result or, after `in`, makes a dictionary of them.
macro_rules! fields {
    ($call:ident: $($name:ident = $value:expr),* $(,)?) => {{
        $($call.set(stringify!($name), $value)?;)*
    }};
    (in $call:ident: $($name:ident = $value:expr),* $(,)?) => {{
        let fields = pyo3::types::PyDict::new($call.py);
        $(fields.set_item(stringify!($name), $value)?;)*
        fields
    }};
}

pub(crate) use fields;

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
