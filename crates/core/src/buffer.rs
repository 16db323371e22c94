//! An array that lives on the device of the context that made it.

use std::borrow::Cow;

use bytemuck::Pod;

use crate::Result;
use crate::cuda::{DeviceBuffer, DevicePointer};

/// An array on the host or on a GPU.
///
/// An operation's CPU half calls [`host`](Self::host) and its CUDA half [`pointer`](Self::pointer). They
/// panic on a buffer of the other kind, which only a bug can hand them: buffers are no part of the
/// promised API.
pub enum Buffer<T> {
    /// In ordinary memory.
    Host(Vec<T>),
    /// In a GPU's memory.
    Cuda(DeviceBuffer<T>),
}

impl<T: Pod> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        match self {
            Self::Host(values) => values.len(),
            Self::Cuda(buffer) => buffer.len(),
        }
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements of a host buffer.
    pub fn host(&self) -> &[T] {
        match self {
            Self::Host(values) => values,
            Self::Cuda(_) => panic!("a GPU's buffer reached CPU code"),
        }
    }

    /// The elements of a host buffer, to write.
    pub fn host_mut(&mut self) -> &mut [T] {
        match self {
            Self::Host(values) => values,
            Self::Cuda(_) => panic!("a GPU's buffer reached CPU code"),
        }
    }

    /// The address of a GPU's buffer, for a kernel.
    pub fn pointer(&self) -> DevicePointer {
        match self {
            Self::Host(_) => panic!("a host buffer reached CUDA code"),
            Self::Cuda(buffer) => buffer.pointer(),
        }
    }

    /// The elements on the host: borrowed if they are there already, else downloaded.
    pub fn read(&self) -> Result<Cow<'_, [T]>> {
        match self {
            Self::Host(values) => Ok(Cow::Borrowed(values)),
            Self::Cuda(buffer) => buffer.download().map(Cow::Owned),
        }
    }

    /// Replaces `values` by the first `count` elements, and allocates only if they lack the room.
    pub fn read_into(&self, count: usize, values: &mut Vec<T>) -> Result<()> {
        match self {
            Self::Host(own) => own[..count].clone_into(values),
            Self::Cuda(buffer) => buffer.download_into(count, values)?,
        }
        Ok(())
    }

    /// Replaces the first elements.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        match self {
            Self::Host(own) => own[..values.len()].copy_from_slice(values),
            Self::Cuda(buffer) => buffer.write(values)?,
        }
        Ok(())
    }

    /// The elements on the host, without a copy if they are there already.
    pub fn into_vec(self) -> Result<Vec<T>> {
        match self {
            Self::Host(values) => Ok(values),
            Self::Cuda(buffer) => buffer.download(),
        }
    }
}
