//! A kernel from source that is only known at run time.

use std::ffi::CStr;

use super::driver::{self, Handle, output};
use super::function::Function;
use super::{Gpu, KernelArgument, Text};
use crate::Result;

/// One kernel on a GPU. Unlike a [`Module`](super::Module), it is unloaded when it is dropped.
pub struct Program {
    gpu: Gpu,
    module: Handle,
    kernel: &'static CStr,
}

// SAFETY: the module's handle may be used from any thread once the context is current there, which
// `Gpu::call` sees to.
unsafe impl Send for Program {}
// SAFETY: as for `Send`; the driver's calls are thread-safe.
unsafe impl Sync for Program {}

impl Program {
    /// Compiles `text`, or takes it from the cache. `kernel` is an `extern "C"` name in it.
    ///
    /// Source that does not compile is [`Error::InvalidInput`](crate::Error::InvalidInput), with the
    /// compiler's message.
    pub fn load(gpu: &Gpu, text: Text, kernel: &'static CStr) -> Result<Self> {
        let code = gpu.code(text)?;
        // SAFETY: `code` is a whole cubin, or PTX with its terminating NUL, as NVRTC made it.
        let module =
            gpu.call(|| unsafe { output(|module| driver::module_load(module, code.as_ptr().cast())) })?;
        Ok(Self { gpu: gpu.clone(), module, kernel })
    }

    /// Queues the kernel on `blocks` blocks of `threads`.
    ///
    /// # Safety
    /// As for [`Gpu::launch`], and `blocks` is not 0.
    pub unsafe fn launch(
        &self,
        blocks: usize,
        threads: usize,
        arguments: &[&dyn KernelArgument],
    ) -> Result<()> {
        // SAFETY: the module stays loaded as long as `self`, and the caller vouches for the rest.
        unsafe {
            let function = self.gpu.call(|| Function::find(self.module, self.kernel, arguments.len()))?;
            self.gpu.queue(&function, [blocks, 1], threads, arguments)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.gpu.wait().ok();
        // SAFETY: no queued launch is left that uses the module, and it is unloaded once.
        self.gpu.call(|| unsafe { driver::module_unload(self.module) }).ok();
    }
}
