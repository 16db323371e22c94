//! An open GPU: one stream, its memory and its loaded kernels.

use std::collections::HashMap;
use std::ffi::CString;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::driver::{self, CurrentContext, DriverError, Handle, output};
use super::function::{Function, KernelArgument};
use super::info::OLDEST_ARCHITECTURE;
use super::memory::{Block, Pool};
use super::staging::{Staging, chunk_bytes};
use super::{DeviceBuffer, DevicePointer, GpuInfo, Module, Nvrtc, Target, Text, cache};
use crate::Result;

/// Set to 1, kernels are built as for the oldest supported GPU, whatever GPU runs them.
const OLDEST_GPU_SWITCH: &str = "TIEPOINT_CUDA_BASELINE";
/// A budget that holds one tile of any job.
const LEAST_ROOM: usize = 256 << 20;

/// A kernel by its module and its `extern "C"` name.
#[derive(Clone, Copy)]
pub struct Kernel(pub &'static Module, pub &'static str);

/// An open GPU. Clones share one stream, so all work runs in the order it is queued.
#[derive(Clone)]
pub struct Gpu(Arc<Inner>);

struct Inner {
    index: usize,
    info: GpuInfo,
    nvrtc: &'static Nvrtc,
    target: Target,
    context: Handle,
    stream: Handle,
    pool: Mutex<Pool>,
    staging: Staging,
    modules: Mutex<HashMap<&'static str, Handle>>,
    functions: Mutex<HashMap<(&'static str, &'static str), Function>>,
}

// SAFETY: the driver's handles may be used from any thread once the context is current there, which every
// method sees to. A pinned slot is held by one thread at a time.
unsafe impl Send for Inner {}
// SAFETY: as for `Send`; the driver's calls are thread-safe.
unsafe impl Sync for Inner {}

impl Gpu {
    /// The first usable GPU that others have left room on.
    pub(crate) fn open_any(budget: Option<usize>) -> Option<Self> {
        let has_room = |gpu: &Self| gpu.budget() >= budget.unwrap_or(usize::MAX).min(LEAST_ROOM);
        (0..GpuInfo::count().ok()?).find_map(|index| Self::open(index, budget).ok().filter(has_room))
    }

    pub(crate) fn open(index: usize, budget: Option<usize>) -> Result<Self> {
        let info = GpuInfo::find(index)?;
        let nvrtc = info.compiler()?;
        let target = match std::env::var(OLDEST_GPU_SWITCH).as_deref() {
            Ok("1") => Target::Ptx(OLDEST_ARCHITECTURE),
            _ => nvrtc.target_for(info.architecture),
        };
        // SAFETY: the device's handle came from the driver, and each call writes its output. The context is retained
        // until the drop of `Inner`.
        let open = || unsafe {
            let context = output(|context| driver::primary_context_retain(context, info.handle))?;
            let _current = CurrentContext::set(context)?;
            let free = output(|free| driver::memory_info(free, &mut 0))?;
            Ok((context, free, output(|stream| driver::stream_create(stream, driver::STREAM_NON_BLOCKING))?))
        };
        let (context, free, stream) = open().map_err(DriverError::explained)?;
        Ok(Self(Arc::new(Inner {
            index,
            info,
            nvrtc,
            target,
            context,
            stream,
            pool: Mutex::new(Pool::new(budget.map_or(free / 2, |budget| budget.min(free)))),
            staging: Staging::default(),
            modules: Mutex::default(),
            functions: Mutex::default(),
        })))
    }

    /// Whether the two share a stream, and so may share buffers.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Waits for what other libraries have queued on CUDA's legacy default stream, or have had it wait for.
    pub fn wait_for_default_stream(&self) -> Result<()> {
        // SAFETY: the null stream is the legacy default stream of the current context.
        self.call(|| unsafe { driver::stream_synchronize(std::ptr::null_mut()) })
    }

    /// Waits for all work on the GPU, other libraries' too.
    pub fn wait_for_all(&self) -> Result<()> {
        // SAFETY: this only waits.
        self.call(|| unsafe { driver::context_synchronize() })
    }

    /// The GPU's number.
    pub fn index(&self) -> usize {
        self.0.index
    }

    pub(crate) fn budget(&self) -> usize {
        self.0.pool.lock().budget
    }

    pub(crate) fn peak_memory(&self) -> usize {
        self.0.pool.lock().peak
    }

    /// The part of the budget that no buffer holds, in bytes.
    pub fn unused_memory(&self) -> usize {
        let pool = self.0.pool.lock();
        pool.budget - pool.in_use()
    }

    /// The number of streaming multiprocessors.
    pub fn multiprocessors(&self) -> usize {
        self.0.info.multiprocessors
    }

    /// Makes a driver call with the context current on this thread.
    pub(super) fn call<T>(&self, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        let _current = self.make_current()?;
        call().map_err(DriverError::explained)
    }

    fn make_current(&self) -> Result<CurrentContext> {
        // SAFETY: the context lives as long as `self`, and no caller keeps the result beyond its own call.
        unsafe { CurrentContext::set(self.0.context) }.map_err(DriverError::explained)
    }

    /// Waits for all queued work.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        self.call(|| unsafe { driver::stream_synchronize(self.0.stream) })
    }

    /// A buffer of unspecified content.
    pub fn allocate<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let _current = self.make_current()?;
        let block = self.0.pool.lock().take(len.saturating_mul(size_of::<T>()))?;
        Ok(DeviceBuffer::new(self.clone(), block, len))
    }

    /// A buffer of zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let buffer = self.allocate(len)?;
        // SAFETY: the buffer holds that many bytes.
        self.call(|| unsafe {
            driver::fill_async(buffer.pointer().0, 0, len * size_of::<T>(), self.0.stream)
        })?;
        Ok(buffer)
    }

    /// A buffer with a copy of `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<DeviceBuffer<T>> {
        self.upload_rows(&[values])
    }

    /// A buffer with a copy of `rows`, which are of one length, one after the other.
    pub fn upload_rows<T: Pod>(&self, rows: &[&[T]]) -> Result<DeviceBuffer<T>> {
        self.upload_in_runs(rows, 1)
    }

    /// A thread takes at least `chunks` of the transfer.
    pub(crate) fn upload_in_runs<T: Pod>(&self, rows: &[&[T]], chunks: usize) -> Result<DeviceBuffer<T>> {
        let rows: Vec<&[u8]> = rows.iter().map(|row| bytemuck::cast_slice(row)).collect();
        let width = rows.first().map_or(0, |row| row.len());
        let (total, size) = (rows.len() * width, chunk_bytes(rows.len() * width));
        let buffer = self.allocate(total / size_of::<T>())?;
        let target = buffer.pointer();
        (0..total).into_par_iter().step_by(size).with_min_len(chunks).try_for_each(|start| {
            let end = total.min(start + size);
            let piece =
                |row: usize| &rows[row][start.saturating_sub(row * width)..width.min(end - row * width)];
            let pieces = (start / width..end.div_ceil(width)).map(piece);
            // SAFETY: the pieces are the bytes from `start` to `end` of the buffer, and the stream is this context's.
            self.call(|| unsafe { self.0.staging.upload(pieces, target.offset::<u8>(start), self.0.stream) })
        })?;
        Ok(buffer)
    }

    /// `target` must have room for `values`.
    pub(super) fn write<T: Pod>(&self, target: DevicePointer, values: &[T]) -> Result<()> {
        let size = chunk_bytes(size_of_val(values));
        bytemuck::cast_slice::<T, u8>(values).par_chunks(size).enumerate().try_for_each(|(index, chunk)| {
            // SAFETY: the target has room for all chunks, and the stream is this context's.
            self.call(|| unsafe {
                self.0.staging.upload([chunk].into_iter(), target.offset::<u8>(index * size), self.0.stream)
            })
        })
    }

    /// Replaces `values` by `count` elements, which `source` must hold.
    pub(super) fn download<T: Pod>(
        &self,
        source: DevicePointer,
        count: usize,
        values: &mut Vec<T>,
    ) -> Result<()> {
        values.clear();
        values.reserve_exact(count);
        let length = count * size_of::<T>();
        // SAFETY: the vector has room for that many bytes, and nothing else uses it meanwhile.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast::<MaybeUninit<u8>>(), length) };
        crate::pages::prefer_huge(bytes);
        let size = chunk_bytes(length);
        bytes.par_chunks_mut(size).enumerate().try_for_each(|(index, chunk)| {
            // SAFETY: both ends hold `count` elements, and the stream is this context's.
            self.call(|| unsafe {
                self.0.staging.download(source.offset::<u8>(index * size), chunk, self.0.stream)
            })
        })?;
        // SAFETY: all elements have been written, and any bytes are a valid `T`.
        unsafe { values.set_len(count) };
        Ok(())
    }

    pub(super) fn give_back(&self, block: Block) {
        self.0.pool.lock().give(block);
    }

    /// Loads the modules that are not loaded yet, compiling in parallel those that the cache lacks.
    pub fn load(&self, modules: &[&'static Module]) -> Result<()> {
        let missing: Vec<_> =
            modules.iter().filter(|module| !self.0.modules.lock().contains_key(module.name)).collect();
        let (nvrtc, target) = (self.0.nvrtc, self.0.target);
        missing.into_par_iter().try_for_each(|module| {
            let code = cache::code(nvrtc, &module.text(), target, || nvrtc.compile(module, target))?;
            let mut loaded = self.0.modules.lock();
            if !loaded.contains_key(module.name) {
                // SAFETY: `code` is a whole cubin, or PTX with its terminating NUL, as NVRTC made it.
                loaded.insert(
                    module.name,
                    self.call(|| unsafe {
                        output(|module| driver::module_load(module, code.as_ptr().cast()))
                    })?,
                );
            }
            Ok(())
        })
    }

    /// The code of `text` for this GPU.
    pub(super) fn code(&self, text: Text) -> Result<Vec<u8>> {
        let (nvrtc, target) = (self.0.nvrtc, self.0.target);
        cache::code(nvrtc, &text, target, || nvrtc.compile_text(text, target))
    }

    fn function(&self, Kernel(module, name): Kernel, parameters: usize) -> Result<Function> {
        if let Some(&function) = self.0.functions.lock().get(&(module.name, name)) {
            return Ok(function);
        }
        self.load(&[module])?;
        let handle = self.0.modules.lock()[module.name];
        let symbol = CString::new(name).expect("a kernel's name has no NUL");
        // SAFETY: modules stay loaded as long as `self`.
        let function = self.call(|| unsafe { Function::find(handle, &symbol, parameters) })?;
        self.0.functions.lock().insert((module.name, name), function);
        Ok(function)
    }

    /// Queues `kernel` on a grid of `blocks` along x and y, of `threads` each. An empty grid does nothing.
    ///
    /// Shared memory is static, so at most 48 KB, which every supported GPU has. It panics if the driver can tell that
    /// one of the `arguments` has no parameter of its size.
    ///
    /// # Safety
    /// `arguments` match the kernel's parameters in order, size and layout, and the kernel stays inside
    /// the buffers that they point to.
    pub unsafe fn launch(
        &self,
        kernel: Kernel,
        blocks: [usize; 2],
        threads: usize,
        arguments: &[&dyn KernelArgument],
    ) -> Result<()> {
        if blocks.contains(&0) {
            return Ok(());
        }
        // SAFETY: the function is this context's, and the caller vouches for the rest.
        unsafe { self.queue(&self.function(kernel, arguments.len())?, blocks, threads, arguments) }
    }

    /// # Safety
    /// As for [`launch`](Self::launch). `function` is loaded in this context, and the grid is not empty.
    pub(super) unsafe fn queue(
        &self,
        function: &Function,
        blocks: [usize; 2],
        threads: usize,
        arguments: &[&dyn KernelArgument],
    ) -> Result<()> {
        // SAFETY: the stream is this context's, and the caller vouches for the rest.
        self.call(|| unsafe { function.launch(self.0.stream, blocks, threads, arguments) })
    }

    /// The time that the GPU spends on what `work` queues, by CUDA events.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let mark = || {
            // SAFETY: the driver writes the event, and the stream is live.
            self.call(|| unsafe {
                let event = output(|event| driver::event_create(event, 0))?;
                driver::event_record(event, self.0.stream).map(|()| event)
            })
        };
        let start = mark()?;
        let worked = work();
        let end = mark()?;
        // SAFETY: both events were recorded above, and are destroyed once, after their last use.
        let milliseconds = self.call(|| unsafe {
            let elapsed = driver::event_synchronize(end)
                .and_then(|()| output(|time| driver::event_elapsed(time, start, end)));
            driver::event_destroy(start).and(driver::event_destroy(end)).and(elapsed)
        })?;
        worked.map(|()| Duration::from_secs_f32(milliseconds / 1e3))
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // SAFETY: every buffer holds a `Gpu`, so none is left; `release_idle` waits for queued work; each
        // handle is released once, the context last.
        unsafe {
            let current = CurrentContext::set(self.context);
            self.pool.get_mut().release_idle();
            self.staging.release();
            for &module in self.modules.get_mut().values() {
                driver::module_unload(module).ok();
            }
            driver::stream_destroy(self.stream).ok();
            drop(current);
            driver::primary_context_release(self.info.handle).ok();
        }
    }
}
