//! The CUDA backend: the driver and NVRTC are loaded at run time, so neither is needed to build or start.

mod cache;
mod card;
mod gpu;
mod memory;
mod nvrtc;
mod program;
mod staging;
#[cfg(test)]
mod tests;

pub(crate) use card::Card;
pub use gpu::{Gpu, Kernel, KernelArgument};
pub use memory::{DeviceBuffer, DevicePointer};
pub use nvrtc::{Module, Nvrtc, PREFIX, Target, Text};
pub use program::Program;

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

use crate::Error;

fn driver_error(error: DriverError) -> Error {
    let text =
        error.error_string().map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into());
    match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory(
            "the card is out of memory; close what else uses it, or use --device cpu".into(),
        ),
        _ => {
            Error::Device(format!("CUDA failed: {text}; check the card with nvidia-smi, or use --device cpu"))
        }
    }
}
