//! A loaded kernel, and the check of a launch's arguments against its parameters.

use std::ffi::{CStr, c_void};

use bytemuck::Pod;

use super::driver::{self, DriverError, Handle, output};

const MOST_ARGUMENTS: usize = 32;

/// A value that a kernel takes by copy.
pub trait KernelArgument {
    /// As the kernel gets it.
    fn bytes(&self) -> &[u8];
}

impl<T: Pod> KernelArgument for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

/// The size in bytes of each parameter of a kernel, and then zeros. No parameter of CUDA C++ is empty.
type Sizes = [usize; MOST_ARGUMENTS];

#[derive(Clone, Copy)]
pub(super) struct Function {
    handle: Handle,
    /// `None` with a driver before CUDA 12.4, which does not tell them.
    parameter_sizes: Option<Sizes>,
}

impl Function {
    /// With the sizes of its first `count` parameters. The driver tells that there are no more only by an error, which
    /// compute-sanitizer would report for every kernel.
    ///
    /// # Safety
    /// `module` is loaded in the current context.
    pub(super) unsafe fn find(module: Handle, name: &CStr, count: usize) -> Result<Self, DriverError> {
        // SAFETY: the caller vouches for the module, and the driver writes the handle.
        let handle = unsafe { output(|function| driver::module_function(function, module, name.as_ptr())) }?;
        // SAFETY: the driver writes the size if it succeeds, and fails for an index past the last parameter.
        let size = |index| unsafe { output(|size| driver::parameter_info(handle, index, &mut 0, size)) };
        let mut sizes = Sizes::default();
        for (index, own) in sizes[..count].iter_mut().enumerate() {
            *own = match size(index) {
                Err(DriverError::MISSING) => return Ok(Self { handle, parameter_sizes: None }),
                found => found.unwrap_or(0),
            };
        }
        Ok(Self { handle, parameter_sizes: Some(sizes) })
    }

    /// Queues it on `stream`. Panics if one of the `arguments` has no parameter of its size.
    ///
    /// # Safety
    /// As for [`Gpu::launch`](super::Gpu::launch). Its module is still loaded in the current context, which `stream`
    /// belongs to, and the grid is not empty.
    pub(super) unsafe fn launch(
        &self,
        stream: Handle,
        blocks: [usize; 2],
        threads: usize,
        arguments: &[&dyn KernelArgument],
    ) -> Result<(), DriverError> {
        let (mut addresses, mut sizes) = ([std::ptr::null::<c_void>(); MOST_ARGUMENTS], Sizes::default());
        for (place, bytes) in arguments.iter().map(|argument| argument.bytes()).enumerate() {
            (addresses[place], sizes[place]) = (bytes.as_ptr().cast(), bytes.len());
        }
        if let Some(expected) = self.parameter_sizes {
            assert_eq!(
                sizes, expected,
                "the sizes of a launch's arguments are not those of the kernel's parameters"
            );
        }
        let ([across, down], threads) = (blocks.map(|count| count as u32), threads as u32);
        let (arguments, extra) = (addresses.as_mut_ptr().cast(), std::ptr::null_mut());
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        unsafe { driver::launch(self.handle, across, down, 1, threads, 1, 1, 0, stream, arguments, extra) }
    }
}
