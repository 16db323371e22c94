// The order and the cap; see mod.rs. Atomics hand out slots, but no result depends on which.
#include "sift.cuh"

constexpr int THREADS = 128;
constexpr int SINGLE_BLOCK_THREADS = 1024;
constexpr u32 CELL_BITS = 0xfff;
constexpr float PRIORITY_SCALE = 1.0f / 64;
constexpr float FULL_SIZE = 4.0f;

struct Selection {
    float cells_per_pixel;
    u32 columns, cells, cap, floor;

    DEVICE u32 cell(const Keypoint& keypoint) const {
        return u32(keypoint.y * cells_per_pixel) * columns + u32(keypoint.x * cells_per_pixel);
    }
};

struct Lists {
    Counts* counts;
    // As detected at first, and in order at the end.
    Keypoint* candidates;
    Keypoint* by_cell;
    u32* cell_starts;
    // Each candidate's slot in its cell; later the bits of each strength in `by_cell`, or 0 for a repeat.
    u32* slots;
    u32* priorities;
};

#define FOR_EACH_CANDIDATE(index) \
    for (u32 index = thread_in_grid(), count = lists.counts->candidates; index < count; index += threads_in_grid())

KERNEL(THREADS) count_cells(Selection selection, Lists lists) {
    FOR_EACH_CANDIDATE(index) lists.slots[index] = atomicAdd(&lists.cell_starts[selection.cell(lists.candidates[index])], 1);
}

KERNEL(SINGLE_BLOCK_THREADS) scan_cells(Selection selection, Lists lists) {
    block_scan_in_place(lists.cell_starts, selection.cells + 1);
}

KERNEL(THREADS) gather_cells(Selection selection, Lists lists) {
    FOR_EACH_CANDIDATE(index) {
        const Keypoint candidate = lists.candidates[index];
        lists.by_cell[lists.cell_starts[selection.cell(candidate)] + lists.slots[index]] = candidate;
    }
}

// Two extrema can be refined to one keypoint.
KERNEL(THREADS) mark_repeats(Selection selection, Lists lists) {
    FOR_EACH_CANDIDATE(index) {
        const Keypoint own = lists.by_cell[index];
        bool repeat = false;
#pragma unroll 8
        for (u32 other = lists.cell_starts[selection.cell(own)]; other < index; ++other) {
            const Keypoint& earlier = lists.by_cell[other];
            repeat |= (earlier.response == own.response) & (earlier.x == own.x) & (earlier.y == own.y) & (earlier.size == own.size);
        }
        lists.slots[index] = repeat ? 0 : __float_as_uint(own.response * (fminf(own.size, FULL_SIZE) / FULL_SIZE));
        lists.priorities[index] = 0;
    }
}

DEVICE bool lies_before(const Keypoint& a, const Keypoint& b) {
    return a.y != b.y ? a.y < b.y : a.x != b.x ? a.x < b.x : a.size < b.size;
}

// Repeats leave slots of priority 0 at the end of their cell.
KERNEL(THREADS) rank(Selection selection, Lists lists) {
    FOR_EACH_CANDIDATE(index) {
        const Keypoint own = lists.by_cell[index];
        const u32 strength = lists.slots[index], cell = selection.cell(own);
        if (strength == 0) continue;
        const u32 start = lists.cell_starts[cell], end = lists.cell_starts[cell + 1];
        u32 before = 0, equal = 0;
#pragma unroll 8
        for (u32 other = start; other < end; ++other) {
            before += lists.slots[other] > strength;
            equal += lists.slots[other] == strength;
        }
        for (u32 other = start; equal > 1 && other < end; ++other) {
            before += lists.slots[other] == strength && lies_before(lists.by_cell[other], own);
        }
        lists.candidates[start + before] = own;
        lists.priorities[start + before] = (__float_as_uint(__uint_as_float(strength) / sqrtf(float(before + 1)) * PRIORITY_SCALE) & ~CELL_BITS) | (cell & CELL_BITS);
    }
}

// Finds the priority that `cap` others precede, ten bits at a time. Priorities are floats below 1, so have 30 bits.
KERNEL(SINGLE_BLOCK_THREADS) cut(Selection selection, Lists lists) {
    __shared__ u32 histogram[SINGLE_BLOCK_THREADS], chosen[2];
    const u32 count = lists.counts->candidates, own_digit = SINGLE_BLOCK_THREADS - 1 - threadIdx.x;
    u32 prefix = 0, to_skip = selection.cap;
    for (int shift = 20; shift >= 0 && count > selection.cap; shift -= 10) {
        histogram[threadIdx.x] = 0;
        __syncthreads();
#pragma unroll 4
        for (u32 index = threadIdx.x; index < count; index += SINGLE_BLOCK_THREADS) {
            const u32 digits = lists.priorities[index] >> shift;
            if (digits >> 10 == prefix) atomicAdd(&histogram[digits % SINGLE_BLOCK_THREADS], 1);
        }
        __syncthreads();
        u32 total;
        const u32 own = histogram[own_digit], higher = block_exclusive_sum(own, total);
        if (higher <= to_skip && to_skip < higher + own) chosen[0] = own_digit, chosen[1] = higher;
        __syncthreads();
        prefix = prefix << 10 | chosen[0];
        to_skip -= chosen[1];
    }
    if (threadIdx.x == 0) lists.counts->floor = max(prefix, selection.floor);
}
