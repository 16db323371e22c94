//! Large host arrays.

/// Asks for huge pages under `memory`, which is about to be filled: with small ones, the faults of the first
/// pass take longer than the pass.
pub fn prefer_huge<T>(memory: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE: usize = 2 << 20;
        let skipped = memory.as_ptr().addr().wrapping_neg() % HUGE;
        let length = size_of_val(memory).saturating_sub(skipped) / HUGE * HUGE;
        if length > 0 {
            // SAFETY: the range lies within `memory`, and the advice changes none of its bytes.
            unsafe {
                libc::madvise(memory.as_mut_ptr().byte_add(skipped).cast(), length, libc::MADV_HUGEPAGE)
            };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = memory;
}

/// Returns freed memory to the system. glibc keeps it apart for each thread, so a long job that passes large arrays
/// among many threads would come to hold the most that each has ever used.
pub fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches no memory that is in use, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Has glibc keep little at the end of each thread's heap, where [`release_freed_memory`] does not reach. That costs a
/// few percent of time, and holds for the whole process from then on.
pub fn keep_little_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const KEPT_BYTES: i32 = 4_000_000;
        /// Setting the other ends glibc's own choice of this, so it gets the most that glibc would choose.
        const MAX_HEAP_ARRAY_BYTES: i32 = 32 << 20;
        // SAFETY: these only change where later allocations go, and when freed ones are returned.
        unsafe {
            libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT_BYTES);
            libc::mallopt(libc::M_MMAP_THRESHOLD, MAX_HEAP_ARRAY_BYTES);
        }
    }
}

/// The bytes of host memory that can still be taken.
pub fn free_host_memory() -> usize {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    usize::try_from(system.available_memory().min(container)).unwrap_or(usize::MAX)
}
