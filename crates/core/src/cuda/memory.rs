//! GPU memory: a pool of plain allocations under a budget.
//!
//! All work of one [`Gpu`] runs on one stream, so a block can be handed out again as soon as its buffer is
//! dropped: whatever still reads it is queued before whatever will write it.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use bytesize::ByteSize;

use super::Gpu;
use super::driver::{self, DriverError, output};
use crate::{Error, Result};

/// An address on a GPU, as a kernel takes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct DevicePointer(pub(super) u64);

impl DevicePointer {
    /// As other libraries take it.
    pub fn address(self) -> u64 {
        self.0
    }

    /// The address `count` elements of `T` further on.
    pub fn offset<T>(self, count: usize) -> Self {
        Self(self.0 + (count * size_of::<T>()) as u64)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    address: u64,
    bytes: usize,
}

/// The GPU's context must be current for every call.
pub(super) struct Pool {
    pub(super) budget: usize,
    pub(super) peak: usize,
    held: usize,
    idle: Vec<Block>,
}

impl Pool {
    pub(super) fn new(budget: usize) -> Self {
        Self { budget, peak: 0, held: 0, idle: Vec::new() }
    }

    pub(super) fn in_use(&self) -> usize {
        self.held - self.idle.iter().map(|block| block.bytes).sum::<usize>()
    }

    pub(super) fn take(&mut self, bytes: usize) -> Result<Block> {
        let bytes = size_class(bytes);
        if let Some(index) = self.idle.iter().rposition(|block| block.bytes == bytes) {
            return Ok(self.idle.remove(index));
        }
        if self.held.saturating_add(bytes) > self.budget {
            self.release_idle();
        }
        if self.held.saturating_add(bytes) > self.budget {
            let [needed, budget] =
                [self.held.saturating_add(bytes), self.budget].map(|size| ByteSize(size as u64));
            return Err(Error::OutOfMemory(format!(
                "out of memory on the GPU: the job needs at least {needed} and may use {budget}; \
                 raise --memory or use --device cpu"
            )));
        }
        // SAFETY: the context is current, and the memory is only ever read as plain data.
        let allocate = || unsafe { output(|address| driver::allocate(address, bytes)) };
        let address = allocate().or_else(|_| {
            self.release_idle();
            allocate().map_err(DriverError::explained)
        })?;
        self.held += bytes;
        self.peak = self.peak.max(self.held);
        Ok(Block { address, bytes })
    }

    pub(super) fn give(&mut self, block: Block) {
        self.idle.push(block);
    }

    pub(super) fn release_idle(&mut self) {
        // SAFETY: this only waits.
        unsafe { driver::context_synchronize() }.ok();
        for block in self.idle.drain(..) {
            // SAFETY: the block came from `driver::allocate`, no buffer holds it, and queued work has ended.
            unsafe { driver::free(block.address) }.ok();
            self.held -= block.bytes;
        }
    }
}

/// Rounds up by at most an eighth, so that jobs of similar size reuse each other's blocks.
fn size_class(bytes: usize) -> usize {
    let step = (1 << bytes.max(1).ilog2().saturating_sub(3)).max(512);
    bytes.max(1).checked_next_multiple_of(step).unwrap_or(usize::MAX)
}

/// An array in a GPU's memory, aligned to 256 bytes. Dropping it returns the memory to the pool.
pub struct DeviceBuffer<T> {
    gpu: Gpu,
    block: Block,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> DeviceBuffer<T> {
    pub(super) fn new(gpu: Gpu, block: Block, len: usize) -> Self {
        Self { gpu, block, len, element: PhantomData }
    }

    /// The number of elements.
    #[expect(clippy::len_without_is_empty, reason = "only bounds are asked for")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The address of the first element.
    pub fn pointer(&self) -> DevicePointer {
        DevicePointer(self.block.address)
    }

    /// Waits for queued work, and copies the elements to the host.
    pub fn download(&self) -> Result<Vec<T>> {
        self.download_first(self.len)
    }

    /// As [`download`](Self::download), for the first `count` elements.
    pub fn download_first(&self, count: usize) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.download_into(count, &mut values).map(|()| values)
    }

    pub(crate) fn download_into(&self, count: usize, values: &mut Vec<T>) -> Result<()> {
        assert!(count <= self.len);
        self.gpu.download(self.pointer(), count, values)
    }

    pub(crate) fn write(&mut self, values: &[T]) -> Result<()> {
        assert!(values.len() <= self.len);
        self.gpu.write(self.pointer(), values)
    }
}

impl<T> Drop for DeviceBuffer<T> {
    fn drop(&mut self) {
        self.gpu.give_back(self.block);
    }
}
