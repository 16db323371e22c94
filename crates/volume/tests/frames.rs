//! A `Carver` allocates nothing for a frame. This is a program of its own, as it counts all allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tiepoint_core::testing::reopen;
use tiepoint_core::{Context, device_tests};
use tiepoint_volume::hull::{Carver, HullOptions, Occupancy};
use tiepoint_volume::synthetic::{Ball, cameras_around, silhouette};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

device_tests!(pipeline: frames_allocate_nothing);

fn frames_allocate_nothing(context: &Context) {
    let (context, cameras) = (reopen(context, Some(1), None), cameras_around(8, 4.0, [160, 120]));
    let frames = [0.0, 0.05, 0.1, 0.15].map(|x| {
        let ball = Ball { centre: [x, 0.0, 0.0], radius: 0.6 + x / 4.0, density: 1.0 };
        cameras.iter().map(|camera| silhouette(camera, [160, 120], &[ball])).collect::<Vec<_>>()
    });
    let mut options = HullOptions::default();
    options.bounds = Some([[-1.0; 3], [1.0; 3]]);
    // On the context's one thread, where all the work is done.
    context.install(|| {
        let (mut carver, mut voxels) =
            (Carver::new(&context, &cameras, &frames[0], &options).unwrap(), Occupancy::default());
        let counts = frames.each_ref().map(|frame| {
            let before = ALLOCATIONS.get();
            assert!(carver.carve(frame).unwrap() > 0 && !carver.mesh().unwrap().triangles.is_empty());
            carver.read_voxels(&mut voxels).unwrap();
            ALLOCATIONS.get() - before
        });
        assert!(counts[0] > 0 && counts[1..] == [0; 3], "{counts:?}");
    });
}
