//! Pinned slots between ordinary memory and the GPU.
//!
//! The GPU copies pinned memory about ten times as fast as one thread can fill it. So a large transfer is
//! cut into chunks, and each thread moves its chunks through a slot of its own.

use std::collections::VecDeque;
use std::mem::MaybeUninit;

use parking_lot::Mutex;

use super::DevicePointer;
use super::driver::{self, DriverError, Handle, output};

const SLOT_BYTES: usize = 1 << 20;
/// A smaller chunk is not worth waking a thread for.
const LEAST_CHUNK_BYTES: usize = 1 << 18;
/// A transfer has this many chunks until they fill their slots. More would queue for the driver's lock.
const LEAST_CHUNKS: usize = 4;
/// With this many slots waiting for the GPU, a thread waits too instead of making another.
const MAX_QUEUED: usize = 16;

/// The size of the chunks to cut a transfer into.
pub(super) fn chunk_bytes(total: usize) -> usize {
    total.div_ceil(LEAST_CHUNKS).next_multiple_of(4096).clamp(LEAST_CHUNK_BYTES, SLOT_BYTES)
}

struct Slot {
    memory: *mut u8,
    /// Fires when the last copy from or to the slot has ended.
    event: Handle,
}

impl Slot {
    fn new() -> Result<Self, DriverError> {
        // SAFETY: the context is current, and each call writes its output. With no flag the memory is cached, so the
        // host reads it quickly too.
        unsafe {
            let event = output(|event| driver::event_create(event, driver::EVENT_DISABLE_TIMING))?;
            Ok(Self {
                memory: output(|memory| driver::allocate_pinned(memory, SLOT_BYTES, 0))?.cast(),
                event,
            })
        }
    }

    fn is_free(&self) -> bool {
        // SAFETY: the event lives as long as the slot.
        unsafe { driver::event_query(self.event) }.is_ok()
    }

    fn wait(&self) -> Result<(), DriverError> {
        // SAFETY: the event lives as long as the slot.
        unsafe { driver::event_synchronize(self.event) }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.wait().ok();
        // SAFETY: the event and the memory are ours, and the last copy has ended.
        unsafe {
            driver::event_destroy(self.event).ok();
            driver::free_pinned(self.memory.cast()).ok();
        }
    }
}

/// The slots that no thread holds, the longest unused first. They are made as they are needed.
///
/// The GPU's context must be current for every call, and for the drop.
#[derive(Default)]
pub(super) struct Staging(Mutex<VecDeque<Slot>>);

impl Staging {
    fn through_slot(&self, copy: impl FnOnce(&Slot) -> Result<(), DriverError>) -> Result<(), DriverError> {
        let mut slots = self.0.lock();
        let reuse = slots.len() >= MAX_QUEUED || slots.front().is_some_and(Slot::is_free);
        let oldest = if reuse { slots.pop_front() } else { None };
        drop(slots);
        let slot = oldest.map_or_else(Slot::new, Ok)?;
        slot.wait()?;
        copy(&slot)?;
        self.0.lock().push_back(slot);
        Ok(())
    }

    /// Queues a copy of one chunk, given in `pieces`, which may be dropped as soon as this returns.
    ///
    /// # Safety
    /// `target` has room for all pieces, and `stream` belongs to the current context.
    pub(super) unsafe fn upload<'a>(
        &self,
        pieces: impl Iterator<Item = &'a [u8]>,
        target: DevicePointer,
        stream: Handle,
    ) -> Result<(), DriverError> {
        // SAFETY: the slot is this thread's alone and free, and the chunk fits both ends.
        self.through_slot(|slot| unsafe {
            let mut length = 0;
            for piece in pieces {
                assert!(length + piece.len() <= SLOT_BYTES);
                slot.memory.add(length).copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                length += piece.len();
            }
            driver::upload_async(target.0, slot.memory.cast(), length, stream)?;
            driver::event_record(slot.event, stream)
        })
    }

    /// Fills one chunk from `source`, after the work queued on `stream`.
    ///
    /// # Safety
    /// `source` holds as many bytes as `chunk`, and `stream` belongs to the current context.
    pub(super) unsafe fn download(
        &self,
        source: DevicePointer,
        chunk: &mut [MaybeUninit<u8>],
        stream: Handle,
    ) -> Result<(), DriverError> {
        assert!(chunk.len() <= SLOT_BYTES);
        // SAFETY: the slot is this thread's alone, the chunk fits both ends, and the slot is read only after its event.
        self.through_slot(|slot| unsafe {
            driver::download_async(slot.memory.cast(), source.0, chunk.len(), stream)?;
            driver::event_record(slot.event, stream)?;
            slot.wait()?;
            slot.memory.copy_to_nonoverlapping(chunk.as_mut_ptr().cast(), chunk.len());
            Ok(())
        })
    }

    pub(super) fn release(&self) {
        self.0.lock().clear();
    }
}
