// Places along a Hilbert curve; see mod.rs.
#include "index.cuh"

constexpr int THREADS = 256;
constexpr int MAX_DEPTH = 21;

struct Lattice {
    // Column after column.
    float cells_from_point[3][3];
    int depth;
};

// With two zeros after each bit.
DEVICE u64 spaced(u64 bits) {
    bits = (bits | bits << 32) & 0x001f00000000ffffull;
    bits = (bits | bits << 16) & 0x001f0000ff0000ffull;
    bits = (bits | bits << 8) & 0x100f00f00f00f00full;
    bits = (bits | bits << 4) & 0x10c30c30c30c30c3ull;
    return (bits | bits << 2) & 0x1249249249249249ull;
}

KERNEL(THREADS) hilbert_keys(const Point* points, u32 count, Lattice lattice, u64* keys) {
    const u32 place = thread_in_grid();
    if (place >= count) return;
    const float3 at = points[place].at;
    const auto& m = lattice.cells_from_point;
    const int half = 1 << (lattice.depth - 1);
    u32 cell[3];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        cell[axis] = clamp(__float2int_rd(m[0][axis] * at.x + m[1][axis] * at.y + m[2][axis] * at.z), -half, half - 1) + half;
    }
    for (u32 bit = half; bit > 1; bit /= 2) {
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
            const u32 inverted = cell[axis] & bit ? bit - 1 : 0, swapped = (cell[0] ^ cell[axis]) & (bit - 1) & ~inverted;
            cell[axis] ^= swapped, cell[0] ^= inverted ^ swapped;
        }
    }
    u64 key = spaced(cell[0]) << 2 | spaced(cell[1]) << 1 | spaced(cell[2]);
#pragma unroll
    for (int shift = 1; shift < 64; shift *= 2) key ^= key >> shift;
    keys[place] = key;
}

KERNEL(THREADS) gather(const Point* points, const u32* places, u32 count, Point* sorted) {
    if (const u32 place = thread_in_grid(); place < count) sorted[place] = points[places[place]];
}

KERNEL(THREADS) count_steps(const u64* keys, u32 count, u32* steps) {
    __shared__ u32 counts[MAX_DEPTH];
    if (threadIdx.x < MAX_DEPTH) counts[threadIdx.x] = 0;
    __syncthreads();
    for (u32 place = thread_in_grid() + 1; place < count; place += threads_in_grid()) {
        if (const u64 changed = keys[place - 1] ^ keys[place]) atomicAdd(&counts[(63 - __clzll(changed)) / 3], 1);
    }
    __syncthreads();
    if (threadIdx.x < MAX_DEPTH) atomicAdd(&steps[threadIdx.x], counts[threadIdx.x]);
}
