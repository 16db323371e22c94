//! What can be known of a card without opening it.

use std::fmt;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::{Nvrtc, driver_error};
use crate::{Error, Result};

/// Turing: the first cards with 8-bit tensor cores.
pub(super) const OLDEST_ARCHITECTURE: u32 = 75;
const OLDEST_DRIVER: u32 = 12;

pub(crate) struct Card {
    pub(super) handle: sys::CUdevice,
    /// The compute capability times ten.
    pub(super) architecture: u32,
    pub(super) multiprocessors: usize,
    name: String,
    memory: usize,
    /// The major CUDA version of the driver.
    driver: u32,
}

impl Card {
    /// The number of cards; at least 1.
    pub(crate) fn count() -> Result<usize> {
        // SAFETY: this only loads the system's CUDA driver, whose initialisers have no preconditions.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::Device(
                "no NVIDIA driver is installed; install version 525 or later, or use --device cpu".into(),
            ));
        }
        match result::init().and_then(|()| result::device::get_count()) {
            Ok(count) if count > 0 => Ok(count as usize),
            Err(error) if error.0 != CUresult::CUDA_ERROR_NO_DEVICE => Err(driver_error(error)),
            _ => Err(Error::Device(
                "the NVIDIA driver sees no card; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --device cpu".into(),
            )),
        }
    }

    pub(crate) fn find(index: usize) -> Result<Self> {
        let count = Self::count()?;
        if index >= count {
            let last = count - 1;
            return Err(Error::Device(format!("there is no cuda:{index}; the last card is cuda:{last}")));
        }
        let describe = || {
            let handle = result::device::get(index as i32)?;
            let mut version = 0;
            // SAFETY: the driver is initialised, `handle` came from it, and `version` outlives the call.
            unsafe {
                sys::cuDriverGetVersion(&mut version).result()?;
                let get =
                    |attribute| result::device::get_attribute(handle, attribute).map(|value| value as u32);
                Ok(Self {
                    handle,
                    architecture: 10 * get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                        + get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
                    multiprocessors: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
                    name: result::device::get_name(handle)?,
                    memory: result::device::total_mem(handle)?,
                    driver: version as u32 / 1000,
                })
            }
        };
        describe().map_err(driver_error)
    }

    /// The compiler for this card's kernels, or what keeps the card from being used.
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

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (sm_{}, {})", self.name, self.architecture, bytesize::ByteSize(self.memory as u64))
    }
}
