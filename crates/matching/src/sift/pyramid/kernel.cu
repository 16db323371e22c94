// Separable blurs. Each thread blurs one column in registers, straight from global memory; the block then
// blurs along the rows from shared memory, four pixels to a thread.
#include "sift.cuh"

constexpr int THREADS = 256;
// Columns on each side of a tile. More than any radius, so that tiles start on cache lines.
constexpr int MARGIN = 16;
constexpr int TILE_WIDTH = THREADS - 2 * MARGIN;
constexpr int TILE_HEIGHT = 32;

struct Taps {
    float weights[11];
};

// An index so far out that one mirroring does not bring it in is read but never used.
DEVICE int mirror(int index, int size) { return max(min(abs(index), 2 * size - 2 - abs(index)), 0); }

template <int RADIUS>
DEVICE float weigh(const Taps& taps, const float* centre) {
    float sum = centre[0] * taps.weights[0];
#pragma unroll
    for (int step = 1; step <= RADIUS; ++step) sum = fmaf(centre[-step] + centre[step], taps.weights[step], sum);
    return sum;
}

// Writes the even pixels of the piece's core among the four at (x, y) to the next octave.
DEVICE void store_half(float* workspace, const Piece& piece, int x, int y, float4 four) {
    const u32 row = (y - piece.core_start[1]) >> 1, column = (x - piece.core_start[0]) >> 1;
    if (y % 2 != 0 || row >= piece.half.height) return;
    float* target = workspace + piece.half.offset + row * piece.half.pitch;
    if (column < piece.half.width) target[column] = four.x;
    if (column + 1 < piece.half.width) target[column + 1] = four.z;
}

// One array for all the blurs of a kernel.
DEVICE auto& shared_rows() {
    __shared__ __align__(16) float rows[TILE_HEIGHT][THREADS];
    return rows;
}

// `load(x, top, column)` fills `column` with TILE_HEIGHT + 2 * RADIUS rows from `top` down.
template <int LEVEL, int RADIUS, typename Load>
DEVICE void blur(float* workspace, const Piece& piece, const Taps& taps, int tile_row, Load load) {
    auto& rows = shared_rows();
    const View& view = piece.first;
    const int left = blockIdx.x * TILE_WIDTH, top = tile_row * TILE_HEIGHT, own = int(threadIdx.x) - MARGIN;
    if (own >= -RADIUS && own < TILE_WIDTH + RADIUS && left + own < view.width + RADIUS) {
        float column[TILE_HEIGHT + 2 * RADIUS];
        load(left + own, top - RADIUS, column);
#pragma unroll
        for (int row = 0; row < TILE_HEIGHT; ++row) rows[row][threadIdx.x] = weigh<RADIUS>(taps, column + RADIUS + row);
    }
    __syncthreads();

    constexpr int GROUPS = TILE_WIDTH / 4, REACH = (RADIUS + 3) / 4;
    float* target = workspace + view.offset + LEVEL * piece.level_floats() + top * view.pitch + left;
#pragma unroll
    for (int first = 0; first < TILE_HEIGHT * GROUPS; first += THREADS) {
        const int item = first + threadIdx.x, row = item / GROUPS, x = item % GROUPS * 4;
        if (row >= TILE_HEIGHT || top + row >= view.height || left + x >= view.width) continue;
        float4 window[2 * REACH + 1];
#pragma unroll
        for (int i = -REACH; i <= REACH; ++i) window[REACH + i] = reinterpret_cast<const float4*>(&rows[row][MARGIN + x])[i];
        const float* centre = &window[REACH].x;
        const float4 four = {weigh<RADIUS>(taps, centre), weigh<RADIUS>(taps, centre + 1), weigh<RADIUS>(taps, centre + 2),
                             weigh<RADIUS>(taps, centre + 3)};
        *reinterpret_cast<float4*>(target + row * int(view.pitch) + x) = four;
        if (LEVEL == LEVELS_PER_OCTAVE) store_half(workspace, piece, left + x, top + row, four);
    }
}

template <int LEVEL, int RADIUS>
DEVICE void next_level(float* workspace, const Piece& piece, const Taps& taps, int tile_row) {
    constexpr int ROWS = TILE_HEIGHT + 2 * RADIUS;
    if (blockIdx.x * TILE_WIDTH >= piece.first.width) return;
    blur<LEVEL, RADIUS>(workspace, piece, taps, tile_row, [&](int x, int top, float* column) {
        const View& view = piece.first;
        const float* source = workspace + view.offset + (LEVEL - 1) * piece.level_floats() + mirror(x, view.width);
        const int pitch = view.pitch;
        if (top >= 0 && top + ROWS <= view.height) {
            source += top * view.pitch;
#pragma unroll
            for (int row = 0; row < ROWS; ++row) column[row] = __ldg(source + row * pitch);
        } else {
            // With one kind of load, newer compilers merge the branches, and then hold all addresses at once.
#pragma unroll
            for (int row = 0; row < ROWS; ++row) column[row] = __ldca(source + mirror(top + row, view.height) * pitch);
        }
    });
}

// The doubled image is never stored. Tiles start on even rows and the radius is even, so `top` is a row of the input.
template <typename T>
DEVICE void first_level(float* workspace, const Piece& piece, const Taps& taps, const T* image, int width, int height) {
    constexpr int RADIUS = 4, PAIRS = TILE_HEIGHT / 2 + RADIUS;
    blur<0, RADIUS>(workspace, piece, taps, blockIdx.y, [&](int x, int top, float* column) {
        const int doubled = mirror(piece.origin[0] + x, 2 * width - 1), first_row = (piece.origin[1] + top) >> 1;
        const int west = doubled / 2, east = (doubled + 1) / 2;
        float rows[PAIRS + 1];
#pragma unroll
        for (int row = 0; row <= PAIRS; ++row) {
            const int start = mirror(first_row + row, height) * width;
            rows[row] = float(__ldg(image + start + west) + __ldg(image + start + east)) * 0.5f;
        }
#pragma unroll
        for (int row = 0; row < PAIRS; ++row) {
            column[2 * row] = rows[row];
            column[2 * row + 1] = (rows[row] + rows[row + 1]) * 0.5f;
        }
    });
}

#define BLUR_KERNEL KERNEL_RESIDENT(THREADS, 4)

BLUR_KERNEL level_0_from_bytes(float* workspace, Piece piece, Taps taps, const u8* image, int width, int height) {
    first_level(workspace, piece, taps, image, width, height);
}

BLUR_KERNEL level_0_from_floats(float* workspace, Piece piece, Taps taps, const float* image, int width, int height) {
    first_level(workspace, piece, taps, image, width, height);
}

// A level of `piece`, and the third after it of the octave `above`, whose tiles come first. Either may be empty.
template <int LEVEL, int RADIUS, int RADIUS_ABOVE>
DEVICE void two_levels(float* workspace, const Piece& piece, const Taps& taps, const Piece& above, const Taps& taps_above) {
    const int tile_row = int(blockIdx.y) - (above.first.height + TILE_HEIGHT - 1) / TILE_HEIGHT;
    if (tile_row < 0) {
        next_level<LEVEL + LEVELS_PER_OCTAVE, RADIUS_ABOVE>(workspace, above, taps_above, blockIdx.y);
    } else {
        next_level<LEVEL, RADIUS>(workspace, piece, taps, tile_row);
    }
}

// The radii are RADII in mod.rs.
BLUR_KERNEL levels_1_and_4(float* workspace, Piece piece, Taps taps, Piece above, Taps taps_above) {
    two_levels<1, 4, 8>(workspace, piece, taps, above, taps_above);
}

BLUR_KERNEL levels_2_and_5(float* workspace, Piece piece, Taps taps, Piece above, Taps taps_above) {
    two_levels<2, 5, 10>(workspace, piece, taps, above, taps_above);
}

BLUR_KERNEL level_3(float* workspace, Piece piece, Taps taps) { next_level<3, 6>(workspace, piece, taps, blockIdx.y); }

KERNEL(THREADS) copy(float* workspace, View from, View to) {
    const int x = blockIdx.x * TILE_WIDTH + threadIdx.x, top = blockIdx.y * TILE_HEIGHT;
    if (threadIdx.x >= TILE_WIDTH || x >= to.width) return;
    for (int y = top; y < min(top + TILE_HEIGHT, to.height); ++y) {
        workspace[to.offset + y * to.pitch + x] = __ldg(workspace + from.offset + y * from.pitch + x);
    }
}
