// One pass of a stable radix sort. A block has a tile of keys, and a thread for each digit.
#include "common.cuh"

constexpr int DIGITS = 256, ITEMS = 8, TILE = ITEMS * DIGITS, WARPS = DIGITS / WARP;

// Each warp has a stretch of the tile, and takes 32 keys of it at a time.
DEVICE u32 place_of(int item) { return blockIdx.x * TILE + (warp_index() * ITEMS + item) * WARP + lane_index(); }

KERNEL(DIGITS) count_digits(const u64* keys, u32 count, u32 shift, u32* table) {
    __shared__ u32 counts[DIGITS];
    counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
        if (place_of(item) < count) atomicAdd(&counts[u8(keys[place_of(item)] >> shift)], 1);
    }
    __syncthreads();
    table[threadIdx.x * gridDim.x + blockIdx.x] = counts[threadIdx.x];
}

KERNEL(DIGITS) scan_digits(u32* table, u32 tiles, u32* totals) {
    const u32 total = block_scan_in_place(table + blockIdx.x * tiles, tiles);
    if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

// Without `places`, each key comes from where it is.
KERNEL(DIGITS)
scatter(const u64* keys, const u32* places, u32 count, u32 shift, const u32* table, const u32* totals, u64* new_keys, u32* new_places) {
    __shared__ u32 starts[WARPS][DIGITS];
    for (auto& of_warp : starts) of_warp[threadIdx.x] = 0;
    u64 own[ITEMS];
    u32 ranks[ITEMS], all, *counts = starts[warp_index()];
    // Keys past the end have the last digit, and so come after all others of their tile.
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) own[item] = place_of(item) < count ? keys[place_of(item)] : ~0ull;
    u32 start = block_exclusive_sum(totals[threadIdx.x], all) + table[threadIdx.x * gridDim.x + blockIdx.x];
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
        const u32 digit = u8(own[item] >> shift), alike = __match_any_sync(ALL_LANES, digit);
        const u32 before = __popc(alike & ((1u << lane_index()) - 1));
        ranks[item] = counts[digit] + before;
        __syncwarp();
        if (before == 0) counts[digit] += __popc(alike);
        __syncwarp();
    }
    __syncthreads();
    for (auto& of_warp : starts) {
        const u32 counted = of_warp[threadIdx.x];
        of_warp[threadIdx.x] = start, start += counted;
    }
    __syncthreads();
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
        if (place_of(item) >= count) break;
        const u32 to = counts[u8(own[item] >> shift)] + ranks[item];
        new_keys[to] = own[item], new_places[to] = places ? places[place_of(item)] : place_of(item);
    }
}
