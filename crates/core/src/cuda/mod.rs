//! The CUDA backend: the driver and NVRTC are loaded at run time, so neither is needed to build or start.

mod cache;
mod driver;
mod function;
mod gpu;
mod info;
mod memory;
mod nvrtc;
mod program;
mod staging;
#[cfg(test)]
mod tests;
mod texture;

pub use function::KernelArgument;
pub use gpu::{Gpu, Kernel};
pub(crate) use info::GpuInfo;
pub use memory::{DeviceBuffer, DevicePointer};
pub use nvrtc::{Module, Nvrtc, PREFIX, Target, Text};
pub use program::Program;
pub use texture::Texture;
