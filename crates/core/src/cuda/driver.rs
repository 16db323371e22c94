//! The functions of the CUDA driver API that are used, loaded at run time.
//!
//! The driver is opened by its versioned name alone. `libcuda.so` is also the name of the toolkit's stub, which is only
//! for linking, and which hides every GPU if its folder is on the loader's path.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::sync::{LazyLock, OnceLock};

use libloading::Library;

use crate::Error;

const LIBRARY_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

// The values of these are those of cuda.h.
pub const MULTIPROCESSOR_COUNT: c_int = 16;
pub const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub const COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_DISABLE_TIMING: c_uint = 2;

pub type DeviceHandle = c_int;
/// A context, stream, event, module or function.
pub type Handle = *mut c_void;

/// A `CUresult` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DriverError(c_int);

impl DriverError {
    const OUT_OF_MEMORY: Self = Self(2);
    const STUB_LIBRARY: Self = Self(34);
    pub const NO_DEVICE: Self = Self(100);
    /// There is no driver, or it lacks the function. No `CUresult` is negative.
    pub const MISSING: Self = Self(-1);

    /// With its cause and its cure.
    pub fn explained(self) -> Error {
        let problem = match self {
            Self::OUT_OF_MEMORY => {
                return Error::OutOfMemory(
                    "the GPU is out of memory; close what else uses it, or use --device cpu".into(),
                );
            }
            Self::MISSING => "no NVIDIA driver is installed; install version 525 or later".into(),
            Self::NO_DEVICE => {
                "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES".into()
            }
            Self::STUB_LIBRARY => format!(
                "{LIBRARY_NAME} is the CUDA toolkit's stub, and not the driver; take its folder off LD_LIBRARY_PATH"
            ),
            // SAFETY: the driver's messages are static strings.
            _ => match unsafe {
                output(|text| get_error_string(self.0, text)).map(|text| CStr::from_ptr(text))
            } {
                Ok(text) => {
                    format!("CUDA failed: {}; check the GPU with nvidia-smi", text.to_string_lossy())
                }
                Err(_) => format!("CUDA failed with error {}; check the GPU with nvidia-smi", self.0),
            },
        };
        Error::Device(format!("{problem}, or use --device cpu"))
    }
}

// SAFETY: the driver's initialisers have no preconditions.
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(LIBRARY_NAME) }.ok());

/// Declares functions by their symbols and their parameters in cuda.h. To call one is as unsafe as it is in C.
macro_rules! functions {
    ($($name:ident = $symbol:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[allow(clippy::too_many_arguments, reason = "the signature is CUDA's")]
        pub unsafe fn $name($($argument: $type),*) -> Result<(), DriverError> {
            static FUNCTION: OnceLock<Option<unsafe extern "C" fn($($type),*) -> c_int>> = OnceLock::new();
            // SAFETY: the symbol has this signature, and the library is never unloaded.
            let find = || unsafe { LIBRARY.as_ref()?.get(stringify!($symbol)).ok().map(|symbol| *symbol) };
            let function = FUNCTION.get_or_init(find).ok_or(DriverError::MISSING)?;
            // SAFETY: the caller vouches for the arguments.
            match unsafe { function($($argument),*) } {
                0 => Ok(()),
                code => Err(DriverError(code)),
            }
        }
    )*};
}

functions! {
    init = cuInit(flags: c_uint);
    get_version = cuDriverGetVersion(version: *mut c_int);
    get_error_string = cuGetErrorString(error: c_int, text: *mut *const c_char);
    device_count = cuDeviceGetCount(count: *mut c_int);
    device_get = cuDeviceGet(device: *mut DeviceHandle, index: c_int);
    device_attribute = cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: DeviceHandle);
    device_name = cuDeviceGetName(name: *mut c_char, room: c_int, device: DeviceHandle);
    device_memory = cuDeviceTotalMem_v2(bytes: *mut usize, device: DeviceHandle);
    primary_context_retain = cuDevicePrimaryCtxRetain(context: *mut Handle, device: DeviceHandle);
    primary_context_release = cuDevicePrimaryCtxRelease_v2(device: DeviceHandle);
    context_get_current = cuCtxGetCurrent(context: *mut Handle);
    context_set_current = cuCtxSetCurrent(context: Handle);
    context_synchronize = cuCtxSynchronize();
    memory_info = cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    allocate = cuMemAlloc_v2(address: *mut u64, bytes: usize);
    free = cuMemFree_v2(address: u64);
    allocate_pinned = cuMemHostAlloc(memory: *mut *mut c_void, bytes: usize, flags: c_uint);
    free_pinned = cuMemFreeHost(memory: *mut c_void);
    fill_async = cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Handle);
    upload_async = cuMemcpyHtoDAsync_v2(target: u64, source: *const c_void, bytes: usize, stream: Handle);
    download_async = cuMemcpyDtoHAsync_v2(target: *mut c_void, source: u64, bytes: usize, stream: Handle);
    stream_create = cuStreamCreate(stream: *mut Handle, flags: c_uint);
    stream_destroy = cuStreamDestroy_v2(stream: Handle);
    stream_synchronize = cuStreamSynchronize(stream: Handle);
    event_create = cuEventCreate(event: *mut Handle, flags: c_uint);
    event_destroy = cuEventDestroy_v2(event: Handle);
    event_record = cuEventRecord(event: Handle, stream: Handle);
    event_query = cuEventQuery(event: Handle);
    event_synchronize = cuEventSynchronize(event: Handle);
    event_elapsed = cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    texture_create = cuTexObjectCreate(
        texture: *mut u64, resource: *const c_void, sampling: *const c_void, view: *const c_void
    );
    texture_destroy = cuTexObjectDestroy(texture: u64);
    module_load = cuModuleLoadData(module: *mut Handle, code: *const c_void);
    module_unload = cuModuleUnload(module: Handle);
    module_function = cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    parameter_info = cuFuncGetParamInfo(function: Handle, index: usize, offset: *mut usize, size: *mut usize);
    launch = cuLaunchKernel(
        function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared_bytes: c_uint, stream: Handle, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
}

/// The value that `call` writes through its pointer.
///
/// # Safety
/// `call` writes a valid `T` whenever it succeeds.
pub unsafe fn output<T>(call: impl FnOnce(*mut T) -> Result<(), DriverError>) -> Result<T, DriverError> {
    let mut value = MaybeUninit::uninit();
    // SAFETY: the caller vouches that it was written.
    call(value.as_mut_ptr()).map(|()| unsafe { value.assume_init() })
}

/// Keeps a context current on this thread, and then puts back the one that was, or none.
///
/// Other CUDA libraries take the thread's context for their current GPU, so a call must leave it as it was.
pub struct CurrentContext {
    previous: Handle,
}

impl CurrentContext {
    /// # Safety
    /// `context` is live until the result is dropped.
    pub unsafe fn set(context: Handle) -> Result<Self, DriverError> {
        // SAFETY: the driver writes the handle, and the caller vouches for `context`.
        unsafe {
            let previous = output(|previous| context_get_current(previous))?;
            context_set_current(context).map(|()| Self { previous })
        }
    }
}

impl Drop for CurrentContext {
    fn drop(&mut self) {
        // SAFETY: it is null, or was current on this thread a moment ago.
        unsafe { context_set_current(self.previous) }.ok();
    }
}
