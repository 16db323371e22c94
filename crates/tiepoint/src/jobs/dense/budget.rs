//! How many tasks run at once, and how much the caches keep.
//!
//! One task must fit the memory budget. What is left is shared out, up to fixed limits, so that memory grows neither
//! with the block nor with the machine.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use tiepoint_scene::DepthPixel;

use super::pictures::PhotoSource;
use crate::{Context, ContextOptions, Device, Error, Result};

/// The most that is used of a larger budget, unless that is less than two tasks need.
const MAX_HOST_BYTES: usize = 6_500_000_000;
const MAX_GPU_BYTES: usize = 4_800_000_000;
/// The most values in a cache, however small they are. That is about twice what one task takes.
const MAX_CACHED: usize = 32;
/// The most photos that are kept for the CPU alone, which decodes one far faster than it matches it.
const MAX_CPU_PHOTOS: usize = 12;
/// The most views of a task that makes a depth map, and of one that fuses them.
const MATCHED_VIEWS: usize = 9;
const FUSED_VIEWS: usize = 17;
/// The coarse maps in a cache take about as much as this many full ones.
const COARSE_MAPS_AS_FULL: usize = 2;
/// A GPU has this many tasks under way, so that it is busy while some read and write. On the CPU, each uses all threads.
const MAX_GPU_TASKS: usize = 6;
const MAX_CPU_TASKS: usize = 2;
/// For each pixel of a photo while it is decoded: its file, its colours and its mask.
const DECODING_BYTES: usize = 6;
/// For each pixel of a view while its points are made and packed.
const POINT_BYTES: usize = 48;
/// Freed memory goes back to the system after so many tasks, or pieces of the cloud.
const STEPS_BETWEEN_RELEASES: usize = 16;

/// Before the step with this `number`. A short job is over before that pays.
pub(super) fn release_now_and_then(number: usize) {
    if (number + 1).is_multiple_of(STEPS_BETWEEN_RELEASES) {
        tiepoint_core::release_freed_memory();
    }
}

/// For a block of so many `views`. One that fits the caches is over before the threads' heaps have grown.
pub(super) fn limit_heaps(options: &ContextOptions, views: usize) {
    if options.owns_process && views > MAX_CACHED {
        tiepoint_core::keep_little_freed_memory();
    }
}

/// The bytes of the largest thing of each kind in a block.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Sizes {
    views: usize,
    picture: usize,
    /// Of all views of a photo.
    photo_pictures: usize,
    decoding: usize,
    map: usize,
    /// Of one task, besides its pictures and maps.
    working: usize,
}

/// What the host keeps of the photos.
pub(super) struct HostLimits {
    pub cached_photos: usize,
    /// How many photos may be waiting to be decoded ahead of the tasks, or under way.
    pub pending_photos: usize,
}

/// What a device keeps and does.
pub(super) struct DeviceLimits {
    pub tasks: usize,
    pub pyramids: usize,
    /// Coarse ones, and later those at full size.
    pub maps: usize,
    /// How many of those maps have room beside the pyramids, so that they stay from when they are made.
    pub fresh_maps: usize,
}

impl Sizes {
    pub fn of<'a>(photos: impl Iterator<Item = &'a PhotoSource>) -> Self {
        let mut sizes = Self::default();
        for photo in photos {
            let pictures: usize = photo.views.iter().map(|view| view.picture_bytes()).sum();
            sizes.photo_pictures = sizes.photo_pictures.max(pictures);
            sizes.decoding = sizes.decoding.max(photo.pixels() * DECODING_BYTES + pictures);
            for view in &photo.views {
                let pixels = view.size[0] * view.size[1];
                sizes.views += 1;
                sizes.picture = sizes.picture.max(view.picture_bytes());
                sizes.map = sizes.map.max(pixels * size_of::<DepthPixel>());
                sizes.working = sizes.working.max(view.working_bytes()).max(pixels * POINT_BYTES);
            }
        }
        sizes
    }

    /// With all that it reads.
    fn one_task(&self) -> usize {
        let matching = self.views.min(MATCHED_VIEWS) * self.picture + COARSE_MAPS_AS_FULL * self.map;
        let fusing = self.views.min(FUSED_VIEWS) * self.map;
        self.decoding + self.working + matching.max(fusing)
    }

    /// Fails unless one task fits a budget of `memory`.
    pub fn require(&self, memory: usize) -> Result<()> {
        if memory >= self.one_task() {
            return Ok(());
        }
        let [need, budget] = [self.one_task(), memory].map(|bytes| ByteSize(bytes as u64));
        Err(Error::OutOfMemory(format!(
            "one depth map of these photos needs about {need}, and the memory budget is {budget}; \
             raise --memory or lower --quality"
        )))
    }

    /// What one task leaves of a budget of `memory`, of which at most `most` is used.
    fn spare(&self, memory: usize, most: usize) -> usize {
        memory.min(most.max(2 * self.one_task())).saturating_sub(self.one_task())
    }

    /// They take half of the host's spare memory.
    pub fn on_host(&self, options: &ContextOptions) -> HostLimits {
        let memory =
            options.memory.map_or_else(|| tiepoint_core::free_host_memory() / 2, |bytes| bytes as usize);
        let spare = self.spare(memory, MAX_HOST_BYTES) / 2;
        let is_cpu_alone =
            options.more_devices.iter().chain([&options.device]).all(|&own| own == Device::Cpu);
        let most = if is_cpu_alone { MAX_CPU_PHOTOS } else { MAX_CACHED };
        let cached_photos = (1 + spare / 2 / self.photo_pictures).min(most);
        HostLimits { cached_photos, pending_photos: spare / 2 / self.decoding }
    }

    /// On the CPU, tasks take the other half. Loading costs it little beside matching, so its caches hold one task's
    /// inputs only. On a GPU, tasks and caches take half of what is spare each.
    pub fn on_device(&self, device: &Context) -> DeviceLimits {
        let is_cpu = device.device() == Device::Cpu;
        let half = self.spare(device.memory(), if is_cpu { MAX_HOST_BYTES } else { MAX_GPU_BYTES }) / 2;
        let (max_tasks, for_caches) = if is_cpu { (MAX_CPU_TASKS, 0) } else { (MAX_GPU_TASKS, half) };
        // Tasks that run together are neighbours, and share all but about two of their views.
        let further_task = self.working + 2 * self.picture.max(self.map);
        let further_views = for_caches / (self.picture + self.map);
        DeviceLimits {
            tasks: (1 + half / further_task).min(max_tasks),
            pyramids: (MATCHED_VIEWS + further_views).min(MAX_CACHED),
            maps: (FUSED_VIEWS + further_views).min(MAX_CACHED),
            fresh_maps: further_views.min(MAX_CACHED),
        }
    }
}
