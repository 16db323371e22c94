//! What all jobs share: starting, writing and reporting.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use tiepoint_image::Source;
use tiepoint_io::{Output, Pending};

use super::{BandInput, Filtered, ImageInput};
use crate::{Context, ContextOptions, Device, DeviceWork, Error, Mesh, Refusal, Result};

/// The share of the memory budget in which the inputs keep their decoded tiles, all together.
const CACHE_SHARE: u64 = 3;
/// What each input may keep if no budget is given. The default one is not known until the device is open.
const DEFAULT_CACHE_BYTES: usize = 1 << 28;
const MASK_CACHE_BYTES: usize = 1 << 26;

/// What a job did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report<T> {
    /// What it found.
    pub result: T,
    /// Where it ran; the first device of several.
    pub device: Device,
    /// What each device did of the work that was shared out.
    pub work: Vec<DeviceWork>,
    /// The time of each stage, in order.
    pub timings: Vec<(&'static str, Duration)>,
    /// The most GPU memory that it held, in bytes; `None` on the CPU.
    pub peak_device_bytes: Option<usize>,
    /// What the user should know, one line each.
    pub warnings: Vec<String>,
    /// Why it found nothing that it can trust, if that is so. The result holds the same reason.
    pub refusal: Option<Refusal>,
}

/// The end of a job that may find nothing it can trust.
#[derive(Clone, Debug)]
pub enum Verdict<T> {
    /// The result. The outputs are written.
    Trusted(T),
    /// The reason why there is none. No output is written.
    Refused(String),
}

impl<T> Report<T> {
    /// The same report of another view of its result.
    pub(crate) fn map<U>(self, view: impl FnOnce(T) -> U) -> Report<U> {
        let Self { result, device, work, timings, peak_device_bytes, warnings, refusal } = self;
        Report { result: view(result), device, work, timings, peak_device_bytes, warnings, refusal }
    }
}

/// Where a job's work runs.
pub(super) enum Work {
    /// On the CPU, whatever the device. One that is named must still be usable.
    Host,
    /// On the device. One CPU thread would take this many nanoseconds for each pixel of the input.
    PerPixel(u64),
    /// On the device. One CPU thread would take this long, whatever the input.
    Fixed(Duration),
}

/// An image that is written or in memory.
pub(super) struct Made(Filtered, Option<(Pending, Vec<String>)>);

/// A job under way.
pub(super) struct Run {
    pub context: Context,
    pub warnings: Vec<String>,
    pending: Vec<Pending>,
}

impl Run {
    /// Opens the device, and reads the images whole.
    pub fn start<const N: usize>(
        options: &ContextOptions,
        work: Work,
        inputs: [&ImageInput; N],
    ) -> Result<(Self, [Arc<dyn Source>; N])> {
        Self::begin(options, work, inputs, ImageInput::load)
    }

    /// Opens the device, and the images to be read by windows. Small ones are read whole.
    pub fn open<const N: usize>(
        options: &ContextOptions,
        work: Work,
        inputs: [&ImageInput; N],
    ) -> Result<(Self, [Arc<dyn Source>; N])> {
        Self::begin(options, work, inputs, |input| input.open(cache_bytes(options, N)))
    }

    fn begin<T: Send, const N: usize>(
        options: &ContextOptions,
        work: Work,
        inputs: [&ImageInput; N],
        load: impl Fn(&ImageInput) -> Result<T> + Sync,
    ) -> Result<(Self, [T; N])> {
        let mut pixels = 0u64;
        for input in inputs {
            let [width, height] = input.size()?;
            pixels = pixels.saturating_add((width as u64).saturating_mul(height as u64));
        }
        let work = match work {
            Work::Host => None,
            Work::PerPixel(cost) => Some(Duration::from_nanos(cost.saturating_mul(pixels))),
            Work::Fixed(time) => Some(time),
        };
        let read = || inputs.par_iter().map(|input| load(input)).collect::<Vec<_>>().into_iter().collect();
        let (run, images): (Self, Vec<T>) = Self::during(options, work, read)?;
        Ok((run, images.try_into().ok().expect("there is one image for each path")))
    }

    /// Opens the device while `read` runs, for `work` of one CPU thread's time. With none, the job stays on the host.
    pub fn during<T: Send>(
        options: &ContextOptions,
        work: Option<Duration>,
        read: impl FnOnce() -> Result<T> + Send,
    ) -> Result<(Self, T)> {
        let mut options = options.clone();
        match work {
            None => {
                std::mem::replace(&mut options.device, Device::Cpu).check()?;
                options.more_devices.drain(..).try_for_each(Device::check)?;
            }
            Some(work) => _ = options.expected_work.get_or_insert(work),
        }
        let start = Instant::now();
        let (context, (input, reading)) = Context::open_during(&options, || (read(), start.elapsed()))?;
        context.book("read", reading);
        context.book("open", start.elapsed() - reading);
        Ok((Self { context, warnings: Vec::new(), pending: Vec::new() }, input?))
    }

    /// Writes one output under a temporary name, as the stage `name`.
    pub fn write(
        &mut self,
        name: &'static str,
        write: impl FnOnce() -> Result<Pending> + Send,
    ) -> Result<()> {
        self.pending.push(self.context.stage(name, write)?);
        Ok(())
    }

    /// Writes an image as its windows are read, and warns of what its format cannot hold.
    pub fn write_source(&mut self, output: &Output, source: &dyn Source) -> Result<()> {
        self.write_apart(output, source).map(|written| self.keep(written))
    }

    /// Writes a mesh and what goes beside it, and warns of what its format cannot hold.
    pub fn write_mesh(&mut self, output: &Output, mesh: &Mesh) -> Result<()> {
        let (files, losses) = self.context.stage("write", || tiepoint_io::write_mesh(output, mesh))?;
        self.pending.extend(files);
        self.warnings.extend(losses);
        Ok(())
    }

    /// The first half of [`write_source`](Self::write_source), for a source that borrows the context.
    pub fn write_apart(&self, output: &Output, source: &dyn Source) -> Result<(Pending, Vec<String>)> {
        self.context.stage("write", || tiepoint_io::write_source(&self.context, output, source))
    }

    /// The second half: keeps a written file and its warnings for [`finish`](Self::finish).
    pub fn keep(&mut self, (pending, warnings): (Pending, Vec<String>)) {
        self.pending.push(pending);
        self.warnings.extend(warnings);
    }

    /// Writes `source` as [`write_apart`](Self::write_apart) does or, with no output, reads it whole.
    pub fn make(&self, output: Option<&Output>, source: &dyn Source) -> Result<Made> {
        let header = source.header();
        let whole = || source.read(header.rect()).map(|pixels| header.describe(pixels));
        let image = output.is_none().then(|| self.context.install(whole)).transpose()?;
        // What is written or gathered has a mask only if it needs one.
        let header = image.as_ref().map_or(header, Source::header);
        Ok(Made(
            Filtered { header, image },
            output.map(|output| self.write_apart(output, source)).transpose()?,
        ))
    }

    /// The second half of [`make`](Self::make).
    pub fn take(&mut self, Made(filtered, written): Made) -> Filtered {
        written.into_iter().for_each(|written| self.keep(written));
        filtered
    }

    /// Gives the outputs their names, unless the job has been cancelled.
    pub fn finish<T>(self, result: T) -> Result<Report<T>> {
        let Self { context, mut warnings, pending } = self;
        context.step("write", 1, 1)?;
        Pending::commit_all(pending)?;
        let (device, peak_device_bytes) = (context.device(), context.peak_device_bytes());
        let work = context.work();
        let dropped = |work: &DeviceWork| {
            Some(format!(
                "{} was dropped, and the other devices did its work: {}",
                work.device,
                work.failure.as_ref()?
            ))
        };
        warnings.extend(work.iter().filter_map(dropped));
        let timings = context.take_timings();
        Ok(Report { result, device, work, timings, peak_device_bytes, warnings, refusal: None })
    }

    /// Ends the job as refused if `error` is a refusal, and else fails with it.
    pub fn refuse<T>(self, error: Error) -> Result<Report<Verdict<T>>> {
        self.refuse_as(error, |refusal| Verdict::Refused(refusal.reason))
    }

    /// As [`refuse`](Self::refuse), for a result that has its own `view` of a refusal.
    pub fn refuse_as<T>(self, error: Error, view: impl FnOnce(Refusal) -> T) -> Result<Report<T>> {
        let refusal = error.into_refusal()?;
        let report = self.finish(view(refusal.clone()))?;
        Ok(Report { refusal: Some(refusal), ..report })
    }
}

/// What each of so many `inputs` may keep of its decoded tiles.
pub(super) fn cache_bytes(options: &ContextOptions, inputs: usize) -> usize {
    let share = |memory: u64| usize::try_from(memory / CACHE_SHARE / inputs as u64).unwrap_or(usize::MAX);
    options.memory.map_or(DEFAULT_CACHE_BYTES, share)
}

/// Opens the mask of `input`, if it has one.
pub(super) fn open_mask(run: &Run, input: &BandInput) -> Result<Option<Arc<dyn Source>>> {
    let open = |mask: &ImageInput| run.context.stage("read", || mask.open(MASK_CACHE_BYTES));
    input.mask.as_ref().map(open).transpose()
}

/// Has a complaint about data name its file.
pub(super) fn about(path: &Path, error: Error) -> Error {
    if matches!(error, Error::InvalidInput(_)) { Error::file(path, error) } else { error }
}
