//! The CUDA backend: the driver and NVRTC are loaded at run time, so neither is needed to build or start.

mod cache;
mod card;
mod driver;
mod function;
mod gpu;
mod memory;
mod nvrtc;
mod program;
mod staging;
#[cfg(test)]
mod tests;

pub(crate) use card::Card;
pub use function::KernelArgument;
pub use gpu::{Gpu, Kernel};
pub use memory::{DeviceBuffer, DevicePointer};
pub use nvrtc::{Module, Nvrtc, PREFIX, Target, Text};
pub use program::Program;
