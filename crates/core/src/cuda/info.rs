//! What can be known of a GPU without opening it.

use std::ffi::CStr;
use std::fmt;

use super::Nvrtc;
use super::driver::{self, DeviceHandle, DriverError, output};
use crate::{Error, Result};

/// Turing: the first GPUs with 8-bit tensor cores.
pub(super) const OLDEST_ARCHITECTURE: u32 = 75;
const OLDEST_DRIVER: u32 = 12;

pub(crate) struct GpuInfo {
    pub(super) handle: DeviceHandle,
    /// The compute capability times ten.
    pub(super) architecture: u32,
    pub(super) multiprocessors: usize,
    name: String,
    memory: usize,
    /// The major CUDA version of the driver.
    driver: u32,
}

impl GpuInfo {
    /// The number of GPUs; at least 1.
    pub(crate) fn count() -> Result<usize> {
        // SAFETY: the first call has no preconditions, and the second writes the count.
        let count = unsafe { driver::init(0).and_then(|()| output(|count| driver::device_count(count))) };
        match count.map_err(DriverError::explained)? {
            ..=0 => Err(DriverError::NO_DEVICE.explained()),
            count => Ok(count as usize),
        }
    }

    pub(crate) fn find(index: usize) -> Result<Self> {
        let count = Self::count()?;
        if index >= count {
            let last = count - 1;
            return Err(Error::Device(format!("there is no cuda:{index}; the last GPU is cuda:{last}")));
        }
        Self::describe(index).map_err(DriverError::explained)
    }

    fn describe(index: usize) -> Result<Self, DriverError> {
        let mut name = [0u8; 256];
        // SAFETY: the driver is initialised, the handle came from it, and each call writes its output. The name has
        // the room that is stated, and a NUL after it.
        unsafe {
            let handle = output(|handle| driver::device_get(handle, index as i32))?;
            let get = |attribute| output(|value| driver::device_attribute(value, attribute, handle));
            driver::device_name(name.as_mut_ptr().cast(), name.len() as i32 - 1, handle)?;
            Ok(Self {
                handle,
                architecture: (10 * get(driver::COMPUTE_CAPABILITY_MAJOR)?
                    + get(driver::COMPUTE_CAPABILITY_MINOR)?) as u32,
                multiprocessors: get(driver::MULTIPROCESSOR_COUNT)? as usize,
                name: CStr::from_ptr(name.as_ptr().cast()).to_string_lossy().into(),
                memory: output(|bytes| driver::device_memory(bytes, handle))?,
                driver: output(|version| driver::get_version(version))? as u32 / 1000,
            })
        }
    }

    /// The compiler for this GPU's kernels, or what keeps the GPU from being used.
    pub(crate) fn compiler(&self) -> Result<&'static Nvrtc> {
        if self.architecture < OLDEST_ARCHITECTURE {
            return Err(Error::Device(format!(
                "{self} is older than sm_{OLDEST_ARCHITECTURE}; use --device cpu"
            )));
        }
        if self.driver < OLDEST_DRIVER {
            let driver = self.driver;
            return Err(Error::Device(format!(
                "the NVIDIA driver is for CUDA {driver}; update it to 525 or later"
            )));
        }
        Nvrtc::find(self.driver)
    }
}

impl fmt::Display for GpuInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (sm_{}, {})", self.name, self.architecture, bytesize::ByteSize(self.memory as u64))
    }
}
