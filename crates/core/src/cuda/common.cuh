// Types and warp- and block-wide helpers for every kernel. NVRTC has no standard headers.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
// As KERNEL, with registers limited so that `blocks` blocks fit a multiprocessor: 1024 threads at the most.
#define KERNEL_RESIDENT(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)
#define DEVICE __device__ __forceinline__

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

DEVICE int lane_index() { return threadIdx.x % WARP; }
DEVICE int warp_index() { return threadIdx.x / WARP; }
DEVICE int thread_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }
DEVICE int threads_in_grid() { return gridDim.x * blockDim.x; }
DEVICE int clamp(int value, int low, int high) { return min(max(value, low), high); }

// One instruction each, good to about two units in the last place.
DEVICE float quick_sqrt(float value) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

DEVICE float quick_reciprocal(float value) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

// `sum` plus the products of four pairs of bytes. NVRTC 12.0 cannot link __dp4a.
DEVICE u32 byte_dot(u32 a, u32 b, u32 sum) {
    asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

// Combines the values of all lanes, in a fixed order. Every lane gets the result.
template <typename T, typename Combine>
DEVICE T warp_reduce(T value, Combine combine) {
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    }
    return value;
}

template <typename T>
DEVICE T warp_sum(T value) {
    return warp_reduce(value, [](T a, T b) { return a + b; });
}

template <typename T>
DEVICE T warp_max(T value) {
    return warp_reduce(value, [](T a, T b) { return max(a, b); });
}

DEVICE u32 warp_union(u32 bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(ALL_LANES, bits);
#else
    return warp_reduce(bits, [](u32 a, u32 b) { return a | b; });
#endif
}

// The sum over this lane and those before it.
template <typename T>
DEVICE T warp_inclusive_sum(T value) {
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        const T before = __shfl_up_sync(ALL_LANES, value, distance);
        if (lane_index() >= distance) value += before;
    }
    return value;
}

// The sum over the threads before this one; `total` is that over the block. All threads must call it.
template <typename T>
DEVICE T block_exclusive_sum(T value, T& total) {
    __shared__ T warp_totals[WARP];
    const T inclusive = warp_inclusive_sum(value);
    if (lane_index() == WARP - 1) warp_totals[warp_index()] = inclusive;
    __syncthreads();
    const T warps = warp_inclusive_sum(lane_index() < blockDim.x / WARP ? warp_totals[lane_index()] : T(0));
    __syncthreads();
    total = __shfl_sync(ALL_LANES, warps, WARP - 1);
    const T through_own_warp = __shfl_sync(ALL_LANES, warps, warp_index());
    return through_own_warp - __shfl_sync(ALL_LANES, inclusive, WARP - 1) + inclusive - value;
}

// One block replaces `values` by their exclusive prefix sums, and returns the total.
DEVICE u32 block_scan_in_place(u32* values, int count) {
    constexpr int ITEMS = 8;
    u32 carried = 0;
    for (int start = 0; start < count; start += blockDim.x * ITEMS) {
        const int first = start + threadIdx.x * ITEMS;
        // Four at a time where possible, since one multiprocessor makes all these transfers.
        const bool whole = first + ITEMS <= count && u64(values) % sizeof(uint4) == 0;
        __align__(16) u32 items[ITEMS];
        uint4 *own = reinterpret_cast<uint4*>(items), *stored = reinterpret_cast<uint4*>(values + first);
        if (whole) own[0] = stored[0], own[1] = stored[1];
        u32 sum = 0, total;
#pragma unroll
        for (int i = 0; i < ITEMS; ++i) {
            const u32 item = whole ? items[i] : first + i < count ? values[first + i] : 0;
            items[i] = sum, sum += item;
        }
        const u32 before = carried + block_exclusive_sum(sum, total);
#pragma unroll
        for (int i = 0; i < ITEMS; ++i) {
            items[i] += before;
            if (!whole && first + i < count) values[first + i] = items[i];
        }
        if (whole) stored[0] = own[0], stored[1] = own[1];
        carried += total;
    }
    return carried;
}
