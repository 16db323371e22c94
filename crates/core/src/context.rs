//! An open device with its threads, memory budget, stage timings and cancellation.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use fearless_simd::Level;
use parking_lot::Mutex;

use crate::cluster::{Cluster, Remote};
use crate::cuda::Gpu;
use crate::pages::prefer_huge;
use crate::queue::DeviceStats;
use crate::{Buffer, Cancel, Device, DeviceWork, Error, Progress, ProgressCallback, Result, Runtime};

/// What opening a GPU and loading cached kernels costs a process, with some margin.
const GPU_START_UP: Duration = Duration::from_millis(400);
/// What a job must take for a GPU that will stay open to be worth its launches.
const OPEN_GPU_START_UP: Duration = Duration::from_millis(1);
const MAX_DEVICES: usize = 64;

/// Fails a shared task in place of its device, given the device's place in its list, the stage and the task.
pub type FaultInjector = Arc<dyn Fn(usize, &'static str, usize) -> Result<()> + Send + Sync>;

/// How to open a [`Context`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ContextOptions {
    /// Where work runs. A named device that cannot be used is an error.
    pub device: Device,
    /// Further devices, which share the work that can be divided. A GPU may be named twice, but `Auto` not at all.
    pub more_devices: Vec<Device>,
    /// CPU threads; all of the machine's by default. Results do not depend on it.
    pub threads: Option<usize>,
    /// Working memory on each device in bytes; half of what is free by default. Results do not depend on it.
    pub memory: Option<u64>,
    /// How long all the work would take on one CPU thread. [`Device::Auto`] leaves the GPU closed for
    /// less than its start-up. `None` means that much work is to come.
    pub expected_work: Option<Duration>,
    /// Told of each stage and tile.
    pub progress: Option<ProgressCallback>,
    /// Stops the work.
    pub cancel: Cancel,
    /// Folders besides a mesh's own from which its textures, MTL files and buffers may be read.
    pub allowed_folders: Vec<std::path::PathBuf>,
    /// Threads and GPUs to use in place of new ones, for the Python package. It overrides `threads`.
    #[doc(hidden)]
    pub runtime: Option<Arc<Runtime>>,
    /// Takes the tasks of the jobs that can use one.
    #[doc(hidden)]
    pub cluster: Option<Arc<dyn Cluster>>,
    /// Whether the process is the command line, so that a job may change how all of it allocates.
    #[doc(hidden)]
    pub owns_process: bool,
    /// For tests.
    #[doc(hidden)]
    pub fault_injector: Option<FaultInjector>,
}

/// The device of a [`Context`], as operations dispatch on it.
#[derive(Clone)]
pub enum Backend {
    /// The CPU, with the instruction set to use.
    Cpu(Level),
    /// A GPU.
    Cuda(Gpu),
}

/// An open device. Keep one for many calls: kernels and memory are reused.
pub struct Context {
    backend: Backend,
    threads: Arc<rayon::ThreadPool>,
    memory: usize,
    /// What gives these devices and threads again.
    options: Arc<ContextOptions>,
    progress: Option<ProgressCallback>,
    cancel: Cancel,
    timings: Arc<Mutex<Vec<(&'static str, Duration)>>>,
    stats: Arc<DeviceStats>,
    remote: Option<Remote>,
    /// Each device as a queue's tasks see it, this one first. They report no progress, and have no further devices themselves.
    devices: Vec<Context>,
}

impl Context {
    /// Opens `device` with the default options.
    pub fn on(device: Device) -> Result<Self> {
        Self::new(&ContextOptions { device, ..ContextOptions::default() })
    }

    /// Opens a device.
    pub fn new(options: &ContextOptions) -> Result<Self> {
        Self::open_during(options, || ()).map(|(context, ())| context)
    }

    /// Opens a device, while `work` runs on the new context's threads.
    #[doc(hidden)]
    pub fn open_during<T: Send>(
        options: &ContextOptions,
        work: impl FnOnce() -> T + Send,
    ) -> Result<(Self, T)> {
        let runtime =
            options.runtime.clone().map_or_else(|| Runtime::new(options.threads).map(Arc::new), Ok)?;
        let (threads, count) = (&runtime.threads, runtime.threads.current_num_threads());
        let start_up = if options.runtime.is_some() { OPEN_GPU_START_UP } else { GPU_START_UP };
        let budget = options.memory.map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        // Threads past the first are taken to run at half speed: memory and serial stages hold them back.
        let short = options.expected_work.is_some_and(|work| work / (count as u32 + 1) < start_up / 2);
        let named: Vec<Device> =
            [options.device].into_iter().chain(options.more_devices.iter().copied()).collect();
        Error::require(named.len() <= MAX_DEVICES, "the number of devices", named.len(), "at most 64")?;
        if named.len() > 1 && named.contains(&Device::Auto) {
            return Err(Error::InvalidOption(
                "auto cannot be part of a list of devices; name each one".into(),
            ));
        }
        let mut done = None;
        let open = |(slot, &device): (usize, &Device)| match device {
            Device::Auto if short => Ok(None),
            _ => runtime.gpu(slot, device, budget),
        };
        let gpus: Vec<Option<Gpu>> = threads.in_place_scope(|scope| {
            scope.spawn(|_| done = Some(work()));
            named.iter().enumerate().map(open).collect::<Result<_>>()
        })?;
        let mut opened =
            gpus.iter().map(|gpu| gpu.as_ref().map_or(Device::Cpu, |gpu| Device::Cuda(gpu.index())));
        let again = Arc::new(ContextOptions {
            device: opened.next().expect("there is a first device"),
            more_devices: opened.collect(),
            runtime: Some(Arc::clone(&runtime)),
            ..options.clone()
        });
        let timings = Arc::default();
        let member = |(slot, gpu): (usize, Option<Gpu>)| Self {
            memory: gpu.as_ref().map_or_else(|| budget.unwrap_or(runtime.free_host_memory / 2), Gpu::budget),
            backend: gpu.map_or_else(|| Backend::Cpu(Level::new()), Backend::Cuda),
            threads: Arc::clone(threads),
            options: Arc::clone(&again),
            progress: None,
            cancel: options.cancel.clone(),
            timings: Arc::clone(&timings),
            stats: Arc::new(DeviceStats::new(options.fault_injector.clone(), slot)),
            remote: None,
            devices: Vec::new(),
        };
        let devices: Vec<Self> = gpus.into_iter().enumerate().map(member).collect();
        let first = devices[0].quiet();
        let context = Self { progress: options.progress.clone(), devices, ..first };
        Ok((context, done.expect("the scope waits for the work")))
    }

    /// The device in use, or the first of several; never [`Device::Auto`].
    pub fn device(&self) -> Device {
        match &self.backend {
            Backend::Cpu(_) => Device::Cpu,
            Backend::Cuda(gpu) => Device::Cuda(gpu.index()),
        }
    }

    /// Options that stand for this context. A job that is given them opens nothing: it runs on these devices and
    /// threads, with their kernels and their memory budget. Run one such job at a time.
    pub fn options(&self) -> &ContextOptions {
        &self.options
    }

    /// The working-memory budget in bytes.
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// The most memory held on one GPU so far, in bytes; `None` with no GPU.
    pub fn peak_device_bytes(&self) -> Option<usize> {
        let peak = |device: &Self| match &device.backend {
            Backend::Cpu(_) => None,
            Backend::Cuda(gpu) => Some(gpu.peak_memory()),
        };
        self.devices().iter().filter_map(peak).max()
    }

    /// What each device has done so far of the work that was shared out.
    pub fn work(&self) -> Vec<DeviceWork> {
        self.devices().iter().map(|device| device.stats.work(device.device())).collect()
    }

    /// The time spent in each stage since the last call, in the order of first use.
    pub fn take_timings(&self) -> Vec<(&'static str, Duration)> {
        std::mem::take(&mut self.timings.lock())
    }
}

/// For operations; not part of the promised API.
#[doc(hidden)]
impl Context {
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The instruction set for steps that run on the host whatever the device.
    pub fn simd(&self) -> Level {
        match self.backend {
            Backend::Cpu(level) => level,
            Backend::Cuda(_) => Level::new(),
        }
    }

    /// Moves the context to the CPU, at a given instruction set.
    pub fn with_simd(self, level: Level) -> Self {
        let devices = self.devices.into_iter().map(|device| device.with_simd(level)).collect();
        Self { backend: Backend::Cpu(level), devices, ..self }
    }

    /// Has operations send their tasks to `remote`, whose workers know their input.
    pub fn send_to(&mut self, remote: Option<Remote>) {
        self.remote = remote;
    }

    pub fn remote(&self) -> Option<&Remote> {
        self.remote.as_ref()
    }

    /// The devices that a [`Queue`](crate::queue::Queue) shares work among.
    pub fn devices(&self) -> &[Self] {
        if self.devices.is_empty() { std::slice::from_ref(self) } else { &self.devices }
    }

    /// The same devices, reporting no progress: for a queue within a stage that reports its own.
    pub fn quiet(&self) -> Self {
        Self {
            backend: self.backend.clone(),
            threads: Arc::clone(&self.threads),
            memory: self.memory,
            options: Arc::clone(&self.options),
            progress: None,
            cancel: self.cancel.clone(),
            timings: Arc::clone(&self.timings),
            stats: Arc::clone(&self.stats),
            remote: None,
            devices: self.devices.iter().map(Self::quiet).collect(),
        }
    }

    /// The first device that has not failed, for work that is not divided.
    pub fn lead(&self) -> &Self {
        if self.has_failed() {
            self.devices.iter().find(|device| !device.has_failed()).unwrap_or(self)
        } else {
            self
        }
    }

    /// Buffers may be used by contexts of the same number.
    pub fn id(&self) -> u64 {
        self.stats.id
    }

    pub fn has_failed(&self) -> bool {
        self.stats.failure().is_some()
    }

    /// Has queues pass this device by.
    pub fn retire(&self, reason: &Error) {
        self.stats.fail(reason);
    }

    pub(crate) fn stats(&self) -> &DeviceStats {
        &self.stats
    }

    pub fn threads(&self) -> usize {
        self.threads.current_num_threads()
    }

    /// Runs `work` with rayon bound to this context's threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.threads.install(work)
    }

    /// Runs one named stage on this context's threads, and books its time, the device's included.
    pub fn stage<T: Send>(&self, name: &'static str, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.step(name, 0, 1)?;
        let start = Instant::now();
        let result = self.install(|| work().and_then(|value| self.lead().wait().map(|()| value)));
        self.book(name, start.elapsed());
        result
    }

    /// Adds time to a stage.
    pub fn book(&self, name: &'static str, time: Duration) {
        let mut timings = self.timings.lock();
        match timings.iter_mut().find(|(stage, _)| *stage == name) {
            Some((_, total)) => *total += time,
            None => timings.push((name, time)),
        }
    }

    /// Reports progress, and fails if the job has been cancelled.
    pub fn step(&self, stage: &'static str, done: usize, total: usize) -> Result<()> {
        if let Some(report) = &self.progress {
            report(Progress { stage, done, total });
        }
        if self.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Waits for the work queued on the device.
    pub fn wait(&self) -> Result<()> {
        match &self.backend {
            Backend::Cpu(_) => Ok(()),
            Backend::Cuda(gpu) => gpu.wait(),
        }
    }

    /// Copies `values` to the device.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        self.upload_rows(&[values])
    }

    /// As [`upload`](Self::upload), with no copy on the CPU.
    pub fn adopt<T: Pod>(&self, values: Vec<T>) -> Result<Buffer<T>> {
        match &self.backend {
            Backend::Cpu(_) => Ok(Buffer::Host(values)),
            Backend::Cuda(_) => self.upload(&values),
        }
    }

    /// As [`adopt`](Self::adopt), on the calling thread alone. That takes up no other work meanwhile, so it may hold a lock.
    pub fn adopt_alone<T: Pod>(&self, values: Vec<T>) -> Result<Buffer<T>> {
        match &self.backend {
            Backend::Cpu(_) => Ok(Buffer::Host(values)),
            Backend::Cuda(gpu) => gpu.upload_in_runs(&[&values], usize::MAX).map(Buffer::Cuda),
        }
    }

    /// Copies `rows`, which are of one length, to the device, one after the other.
    pub fn upload_rows<T: Pod>(&self, rows: &[&[T]]) -> Result<Buffer<T>> {
        match &self.backend {
            Backend::Cpu(_) => Ok(Buffer::Host(rows.concat())),
            Backend::Cuda(gpu) => gpu.upload_rows(rows).map(Buffer::Cuda),
        }
    }

    /// A buffer on the device, of unspecified content.
    pub fn allocate<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        match &self.backend {
            Backend::Cpu(_) => {
                let mut values = bytemuck::try_zeroed_vec(len).map_err(|()| {
                    let size = bytesize::ByteSize(len.saturating_mul(size_of::<T>()) as u64);
                    Error::OutOfMemory(format!(
                        "out of host memory for {size}; lower --memory or use smaller input"
                    ))
                })?;
                prefer_huge(&mut values);
                Ok(Buffer::Host(values))
            }
            Backend::Cuda(gpu) => gpu.allocate(len).map(Buffer::Cuda),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_job_stays_on_the_cpu() {
        let options = ContextOptions { expected_work: Some(Duration::from_millis(5)), ..Default::default() };
        assert_eq!(Context::new(&options).unwrap().device(), Device::Cpu);
    }

    #[test]
    fn a_named_gpu_never_falls_back() {
        assert!(matches!(Context::on(Device::Cuda(999)), Err(Error::Device(_))));
    }

    fn its_options_open_nothing_again(context: &Context) {
        let again = Context::new(context.options()).unwrap();
        assert!(Arc::ptr_eq(&again.threads, &context.threads) && again.memory() == context.memory());
        match (again.backend(), context.backend()) {
            (Backend::Cuda(again), Backend::Cuda(first)) => assert!(again.is(first)),
            _ => assert_eq!([again.device(), context.device()], [Device::Cpu; 2]),
        }
    }

    crate::device_tests!(pipeline: its_options_open_nothing_again);

    #[test]
    fn stages_are_reported_timed_and_cancellable() {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&seen);
        let options = ContextOptions {
            device: Device::Cpu,
            progress: Some(Arc::new(move |progress| log.lock().push(progress.stage))),
            ..Default::default()
        };
        let context = Context::new(&options).unwrap();
        for name in ["one", "two", "one"] {
            context.stage(name, || Ok(())).unwrap();
        }
        assert_eq!(*seen.lock(), ["one", "two", "one"]);
        assert_eq!(context.take_timings().iter().map(|timing| timing.0).collect::<Vec<_>>(), ["one", "two"]);
        options.cancel.cancel();
        assert!(matches!(context.stage("three", || Ok(())), Err(Error::Cancelled)));
    }
}
