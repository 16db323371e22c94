// Direct sums. A block holds a tile of the padded image in shared memory, and a thread 4 x 4 outputs in registers.
#include "border.cuh"

constexpr int THREADS = 256, WARPS = THREADS / WARP;
constexpr int ACROSS = 4, DOWN = 4;
constexpr int TILE_WIDTH = WARP * ACROSS, TILE_HEIGHT = WARPS * DOWN;

struct Pair {
    int x, y;
};

struct PassedTaps {
    float values[81];
};

// From Ampere on, the copy passes no register and all of a thread's are under way at once.
DEVICE void copy_to_shared(float* target, const float* source) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"((u32)__cvta_generic_to_shared(target)), "l"(source));
#else
    *target = __ldg(source);
#endif
}

DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Shows `visit` this thread's share of the places in a tile.
template <int ROWS, int COLUMNS, typename Visit>
DEVICE void each_place(Visit visit) {
    constexpr int SLOTS = (COLUMNS + WARP - 1) / WARP, ROUNDS = (ROWS + WARPS - 1) / WARPS;
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot) {
            const int x = slot * WARP + lane_index(), y = round * WARPS + warp_index();
            if ((slot < COLUMNS / WARP || x < COLUMNS) && (round < ROWS / WARPS || y < ROWS)) visit(x, y);
        }
    }
}

// Copies the padded pixels from (`left`, `top`) on.
template <int ROWS, int COLUMNS>
DEVICE void stage(float (&tile)[ROWS][COLUMNS], const Padded& padded, int left, int top) {
    if (padded.columns.inside(left, COLUMNS) && padded.rows.inside(top, ROWS)) {
        const float* corner = padded.values + padded.rows.source(top) * padded.width + padded.columns.source(left);
        const u32 width = padded.width;
        each_place<ROWS, COLUMNS>([&](int x, int y) { copy_to_shared(&tile[y][x], corner + y * width + x); });
        await_copies();
    } else {
        each_place<ROWS, COLUMNS>([&](int x, int y) {
            tile[y][x] = padded.at(padded.columns.source(left + x), padded.rows.source(top + y));
        });
    }
    __syncthreads();
}

// Adds the part of the kernel that meets the padded pixels from (`left`, `top`) on.
template <int WIDTH, int HEIGHT>
DEVICE void add_part(float (&sums)[DOWN][ACROSS], const Padded& padded, int left, int top, const float* taps) {
    constexpr int VECTORS = (ACROSS + WIDTH + 2) / 4;
    __shared__ __align__(16) float tile[TILE_HEIGHT + HEIGHT - 1][TILE_WIDTH + 4 * VECTORS - ACROSS];
    stage(tile, padded, left, top);
#pragma unroll
    for (int row = 0; row < DOWN + HEIGHT - 1; ++row) {
        float4 vectors[VECTORS];
        const float4* source = reinterpret_cast<const float4*>(tile[warp_index() * DOWN + row]) + lane_index();
#pragma unroll
        for (int vector = 0; vector < VECTORS; ++vector) vectors[vector] = source[vector];
        const float* values = reinterpret_cast<const float*>(vectors);
#pragma unroll
        for (int y = 0; y < DOWN; ++y) {
            if (row < y || row - y >= HEIGHT) continue;
#pragma unroll
            for (int tap = 0; tap < WIDTH; ++tap) {
#pragma unroll
                for (int x = 0; x < ACROSS; ++x) sums[y][x] = fmaf(values[x + tap], taps[(row - y) * WIDTH + tap], sums[y][x]);
            }
        }
    }
}

DEVICE void store(const float (&sums)[DOWN][ACROSS], float* output, Pair size) {
    const int left = blockIdx.x * TILE_WIDTH + lane_index() * ACROSS, top = blockIdx.y * TILE_HEIGHT + warp_index() * DOWN;
#pragma unroll
    for (int y = 0; y < DOWN; ++y) {
        if (top + y >= size.y || left >= size.x) return;
        float* row = output + (u64)(top + y) * size.x + left;
        if (size.x % ACROSS == 0) {
            *reinterpret_cast<float4*>(row) = make_float4(sums[y][0], sums[y][1], sums[y][2], sums[y][3]);
            continue;
        }
#pragma unroll
        for (int x = 0; x < ACROSS; ++x) {
            if (left + x < size.x) row[x] = sums[y][x];
        }
    }
}

template <int WIDTH, int HEIGHT>
DEVICE void all_parts(float (&sums)[DOWN][ACROSS], const Padded& padded, const float4* __restrict__ parts, Pair counts) {
    for (int down = 0; down < counts.y; ++down) {
        for (int across = 0; across < counts.x; ++across) {
            float4 taps[WIDTH * HEIGHT / 4];
#pragma unroll
            for (float4& four : taps) four = *parts++;
            add_part<WIDTH, HEIGHT>(sums, padded, blockIdx.x * TILE_WIDTH + across * WIDTH,
                                    blockIdx.y * TILE_HEIGHT + down * HEIGHT, reinterpret_cast<const float*>(taps));
            __syncthreads();
        }
    }
}

// Taps among the arguments are operands of the instructions, and take no register.
#define DIRECT(name, blocks, work)                                                                               \
    KERNEL_RESIDENT(THREADS, blocks) name(Padded padded, float* output, Pair size, const float4* parts, Pair counts, \
                                          const __grid_constant__ PassedTaps passed) {                            \
        float sums[DOWN][ACROSS] = {};                                                                            \
        work;                                                                                                     \
        store(sums, output, size);                                                                                \
    }
#define SINGLE(side) \
    DIRECT(direct_##side##x##side, 4, (add_part<side, side>(sums, padded, blockIdx.x * TILE_WIDTH, blockIdx.y * TILE_HEIGHT, passed.values)))

SINGLE(3)
SINGLE(5)
SINGLE(7)
SINGLE(9)
DIRECT(direct_parts, 2, (all_parts<8, 8>(sums, padded, parts, counts)))
DIRECT(direct_rows, 3, (all_parts<16, 1>(sums, padded, parts, counts)))
DIRECT(direct_columns, 3, (all_parts<1, 16>(sums, padded, parts, counts)))
