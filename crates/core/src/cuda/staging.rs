//! A ring of pinned slots between ordinary memory and the card.
//!
//! The card copies pinned memory about ten times as fast as pageable memory. While it moves one slot,
//! the host fills or empties another.

use cudarc::driver::{DriverError, result, sys};

use super::DevicePointer;

const SLOTS: usize = 4;
const SLOT_BYTES: usize = 1 << 20;

/// The card's context must be current for every call, and for the drop.
pub(super) struct Staging {
    memory: *mut u8,
    /// Each fires when the last copy from or to its slot has ended.
    events: Vec<sys::CUevent>,
    next: usize,
}

impl Staging {
    pub(super) fn new() -> Result<Self, DriverError> {
        // SAFETY: the context is current. With no flag the memory is cached, so the host reads it quickly too.
        let memory = unsafe { result::malloc_host(SLOTS * SLOT_BYTES, 0) }?.cast();
        let mut staging = Self { memory, events: Vec::new(), next: 0 };
        for _ in 0..SLOTS {
            staging.events.push(result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?);
        }
        Ok(staging)
    }

    /// Queues a copy of `bytes`, which may be dropped as soon as this returns.
    ///
    /// # Safety
    /// `target` has room for `bytes`, and `stream` belongs to the current context.
    pub(super) unsafe fn upload(
        &mut self,
        bytes: &[u8],
        target: DevicePointer,
        stream: sys::CUstream,
    ) -> Result<(), DriverError> {
        for (index, chunk) in bytes.chunks(SLOT_BYTES).enumerate() {
            let slot = self.next;
            self.next = (slot + 1) % SLOTS;
            // SAFETY: the slot's last copy has ended before it is filled, and the chunk fits both ends.
            unsafe {
                result::event::synchronize(self.events[slot])?;
                let pinned = self.memory.add(slot * SLOT_BYTES);
                pinned.copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                let address = target.offset::<u8>(index * SLOT_BYTES).0;
                sys::cuMemcpyHtoDAsync_v2(address, pinned.cast(), chunk.len(), stream).result()?;
                result::event::record(self.events[slot], stream)?;
            }
        }
        Ok(())
    }

    /// Copies `bytes` bytes from `source` to `target`, after the work queued on `stream`.
    ///
    /// # Safety
    /// Both ends hold `bytes` bytes, and `stream` is the one that `upload` is given.
    pub(super) unsafe fn download(
        &mut self,
        source: DevicePointer,
        target: *mut u8,
        bytes: usize,
        stream: sys::CUstream,
    ) -> Result<(), DriverError> {
        let chunks = bytes.div_ceil(SLOT_BYTES);
        let length = |chunk: usize| SLOT_BYTES.min(bytes - chunk * SLOT_BYTES);
        let mut queued = 0;
        for chunk in 0..chunks {
            // SAFETY: the stream orders each copy after earlier uses of its slot, the host has emptied a slot
            // before it is queued again, and it reads a slot only after the slot's event.
            unsafe {
                while queued < chunks.min(chunk + SLOTS) {
                    let pinned = self.memory.add(queued % SLOTS * SLOT_BYTES);
                    let address = source.offset::<u8>(queued * SLOT_BYTES).0;
                    sys::cuMemcpyDtoHAsync_v2(pinned.cast(), address, length(queued), stream).result()?;
                    result::event::record(self.events[queued % SLOTS], stream)?;
                    queued += 1;
                }
                result::event::synchronize(self.events[chunk % SLOTS])?;
                let pinned = self.memory.add(chunk % SLOTS * SLOT_BYTES);
                target.add(chunk * SLOT_BYTES).copy_from_nonoverlapping(pinned, length(chunk));
            }
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // SAFETY: the events and the memory are ours, and each slot's last copy has ended before they go.
        unsafe {
            for &event in &self.events {
                result::event::synchronize(event).ok();
                result::event::destroy(event).ok();
            }
            result::free_host(self.memory.cast()).ok();
        }
    }
}
