// Each thread holds a feature, and compares it with a tile of the other side's; see mod.rs.
#include "common.cuh"

constexpr int TILE = 128, LENGTH = 33, QUADS = 9;
constexpr u32 DISTANCE_BITS = 0x7fff8000;

// `best` starts at 0, and holds candidates with their bits inverted.
KERNEL(TILE) nearest_features(const float4* own, u32 own_count, const float4* other, u32 other_count, u32* best) {
    __shared__ float4 tile[TILE * QUADS];
    const u32 first = blockIdx.y * TILE, count = min(other_count - first, TILE), number = thread_in_grid();
    for (u32 i = threadIdx.x; i < count * QUADS; i += TILE) tile[i] = other[first * QUADS + i];
    __syncthreads();
    if (number >= own_count) return;
    float4 mine[QUADS];
#pragma unroll
    for (int i = 0; i < QUADS; ++i) mine[i] = own[number * QUADS + i];
    u32 least = ~0u;
#pragma unroll 2
    for (u32 row = 0; row < count; ++row) {
        float sum = 0.0f;
#pragma unroll
        for (int i = 0; i < QUADS; ++i) {
            const float4 theirs = tile[row * QUADS + i];
#pragma unroll
            for (int part = 0; part < 4 && 4 * i + part < LENGTH; ++part) {
                const float step = (&mine[i].x)[part] - (&theirs.x)[part];
                sum = fmaf(step, step, sum);
            }
        }
        least = min(least, __float_as_uint(sum) & DISTANCE_BITS | first + row);
    }
    atomicMax(best + number, ~least);
}
