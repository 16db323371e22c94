// Marching cubes, with a block of threads for each brick. See mod.rs for the order and cases.rs for the table.
//
// `emit` gives each thread a vertex and then a triangle, which it finds by bisection among the rows, so that threads are
// equally busy however the surface lies.
//
// A module declares the kernels with MARCHING_CUBES_KERNELS(Field). As in bricks.rs, a field has
//   counts(), rows()      the bricks' bits;
//   corner(brick)         a brick's first point;
//   brick(x, y, z)        the brick of a point, or -1;
//   placer(corner)        what places a brick's vertices: (start, axis, starts_inside) gives the share of the edge.
//                         The whole block calls `placer`, once.
#pragma once
#include "bricks.cuh"

constexpr int THREADS = 256;
constexpr int ROWS_EACH = ROWS / THREADS;
constexpr int PATCH = SIDE + 2;

struct Surface {
    const u64* cases;
    u32* row_starts;
    uint2* starts;
    float3* vertices;
    uint3* triangles;
};

template <typename Field>
DEVICE u32 count_of(const Field& field, int brick) { return brick < 0 ? 0 : field.counts()[brick]; }

template <typename Field>
DEVICE u32 word_of(const Field& field, int x, int y, int z) {
    const int brick = field.brick(x, y, z);
    const u32 count = count_of(field, brick);
    return count == 0 ? 0 : count == FULL ? ~0u : field.rows()[u64(brick) * ROWS + z % SIDE * SIDE + y % SIDE];
}

// The position of the set bit that has `before` set bits below it.
DEVICE int nth_bit(u32 bits, int before) {
    for (; before > 0; --before) bits &= bits - 1;
    return __ffs(bits) - 1;
}

// The rows of a brick and the two layers beyond. Each runs on through the next brick along x.
struct Patch {
    u64 rows[PATCH][PATCH];

    template <typename Field>
    DEVICE void load(const Field& field, int3 corner) {
        for (int at = threadIdx.x; at < PATCH * PATCH; at += THREADS) {
            const int y = corner.y + at % PATCH, z = corner.z + at / PATCH;
            rows[at / PATCH][at % PATCH] = word_of(field, corner.x, y, z) | u64(word_of(field, corner.x + SIDE, y, z)) << SIDE;
        }
        __syncthreads();
    }

    // For each axis, the 32 points from `shift` on whose edge along it is cut.
    DEVICE uint3 edges(int y, int z, int shift = 0) const {
        const u64 own = rows[z][y];
        return make_uint3((own ^ own >> 1) >> shift, (own ^ rows[z][y + 1]) >> shift, (own ^ rows[z + 1][y]) >> shift);
    }

    DEVICE u32 cut_cells(int y, int z) const {
        const u64 a = rows[z][y], b = rows[z][y + 1], c = rows[z + 1][y], d = rows[z + 1][y + 1];
        const u64 any = a | b | c | d, all = a & b & c & d;
        return (any | any >> 1) & ~(all & all >> 1);
    }

    DEVICE u32 case_of(int x, int y, int z) const {
        const auto pair = [&](u64 row) { return u32(row >> x) & 3; };
        return pair(rows[z][y]) | pair(rows[z][y + 1]) << 2 | pair(rows[z + 1][y]) << 4 | pair(rows[z + 1][y + 1]) << 6;
    }

    DEVICE u32 vertex_count(int row) const {
        const uint3 cut = edges(row % SIDE, row / SIDE);
        return __popc(cut.x) + __popc(cut.y) + __popc(cut.z);
    }

    DEVICE u32 triangle_count(const u64* cases, int row) const {
        u32 count = 0;
        for (u32 cells = cut_cells(row % SIDE, row / SIDE); cells != 0; cells &= cells - 1) {
            count += cases[case_of(__ffs(cells) - 1, row % SIDE, row / SIDE)] >> 60;
        }
        return count;
    }
};

// Writes the sum of `count` over the rows before each row, and returns that over all.
template <typename Count>
DEVICE u32 number_rows(u32* starts, Count count) {
    u32 counts[ROWS_EACH], sum = 0, total;
#pragma unroll
    for (int i = 0; i < ROWS_EACH; ++i) sum += counts[i] = count(threadIdx.x * ROWS_EACH + i);
    u32 before = block_exclusive_sum(sum, total);
#pragma unroll
    for (int i = 0; i < ROWS_EACH; before += counts[i++]) starts[threadIdx.x * ROWS_EACH + i] = before;
    __syncthreads();
    return total;
}

// The last row that starts at or before `item`.
DEVICE int row_of(const u32* starts, u32 item) {
    int row = 0;
#pragma unroll
    for (int step = ROWS / 2; step > 0; step /= 2) row += starts[row + step] <= item ? step : 0;
    return row;
}

template <typename Field>
DEVICE void count_brick(const Field& field, const Surface& surface) {
    __shared__ Patch patch;
    const int3 corner = field.corner(blockIdx.x);
    const int near = lane_index() % 8;
    const u32 own = field.counts()[blockIdx.x];
    const int neighbour = field.brick(corner.x + near % 2 * SIDE, corner.y + near / 2 % 2 * SIDE, corner.z + near / 4 * SIDE);
    uint2 totals = {};
    if (__any_sync(ALL_LANES, own % FULL != 0 || count_of(field, neighbour) != own)) {
        patch.load(field, corner);
        totals.x = number_rows(surface.row_starts + u64(blockIdx.x) * ROWS, [&](int row) { return patch.vertex_count(row); });
        u32 triangles = 0;
        for (int row = threadIdx.x; row < ROWS; row += THREADS) triangles += patch.triangle_count(surface.cases, row);
        block_exclusive_sum(triangles, totals.y);
    }
    if (threadIdx.x == 0) surface.starts[blockIdx.x] = totals;
}

DEVICE float3 point_on_edge(int3 start, int axis, float share) {
    return make_float3(start.x + (axis == 0) * share, start.y + (axis == 1) * share, start.z + (axis == 2) * share);
}

// The vertex of a row that has `before` others before it.
template <typename Placer>
DEVICE float3 place_vertex(const Placer& placer, const Patch& patch, int3 corner, int row, int before) {
    const int y = row % SIDE, z = row / SIDE;
    const uint3 cut = patch.edges(y, z);
    const int first_y = __popc(cut.x), first_z = first_y + __popc(cut.y), axis = (before >= first_y) + (before >= first_z);
    const int x = nth_bit(axis == 0 ? cut.x : axis == 1 ? cut.y : cut.z, before - (axis == 0 ? 0 : axis == 1 ? first_y : first_z));
    const int3 start = make_int3(corner.x + x, corner.y + y, corner.z + z);
    return point_on_edge(start, axis, placer(start, axis, patch.rows[z][y] >> x & 1));
}

// The number of the vertex on an edge of the cell at (x, y, z).
template <typename Field>
DEVICE u32 vertex_on(const Field& field, const Surface& surface, const Patch& patch, int3 corner, int x, int y, int z, int edge) {
    const int axis = edge / 4, a = edge % 2, b = edge / 2 % 2;
    x += axis == 0 ? 0 : a, y += axis == 0 ? a : axis == 1 ? 0 : b, z += axis == 2 ? 0 : b;
    uint3 cut = patch.edges(y, z, x & SIDE);
    // The patch ends one point short of the next brick's last edge.
    if (x == SIDE) cut.x ^= word_of(field, corner.x + 2 * SIDE, corner.y + y, corner.z + z) << (SIDE - 1);
    const int brick = field.brick(corner.x + x, corner.y + y, corner.z + z);
    const u32 first = surface.starts[brick].x + surface.row_starts[u64(brick) * ROWS + z % SIDE * SIDE + y % SIDE];
    const u32 along = axis == 0 ? cut.x : axis == 1 ? cut.y : cut.z;
    return first + (axis > 0) * __popc(cut.x) + (axis > 1) * __popc(cut.y) + __popc(along & ((1u << x % SIDE) - 1));
}

template <typename Field>
DEVICE void emit_brick(const Field& field, const Surface& surface) {
    __shared__ Patch patch;
    __shared__ u32 starts[ROWS];
    const uint2 first = surface.starts[blockIdx.x], end = surface.starts[blockIdx.x + 1];
    if (first.y == end.y) return;
    const int3 corner = field.corner(blockIdx.x);
    const auto placer = field.placer(corner);
    patch.load(field, corner);

    number_rows(starts, [&](int row) { return patch.vertex_count(row); });
    for (u32 vertex = threadIdx.x; vertex < end.x - first.x; vertex += THREADS) {
        const int row = row_of(starts, vertex);
        surface.vertices[first.x + vertex] = place_vertex(placer, patch, corner, row, vertex - starts[row]);
    }

    number_rows(starts, [&](int row) { return patch.triangle_count(surface.cases, row); });
    for (u32 triangle = threadIdx.x; triangle < end.y - first.y; triangle += THREADS) {
        const int row = row_of(starts, triangle), y = row % SIDE, z = row / SIDE;
        u32 before = triangle - starts[row], cells = patch.cut_cells(y, z);
        u64 found;
        for (; before >= (found = surface.cases[patch.case_of(__ffs(cells) - 1, y, z)]) >> 60; cells &= cells - 1) before -= found >> 60;
        const auto vertex = [&](int at) {
            return vertex_on(field, surface, patch, corner, __ffs(cells) - 1, y, z, found >> 4 * (3 * before + at) & 15);
        };
        surface.triangles[first.y + triangle] = make_uint3(vertex(0), vertex(1), vertex(2));
    }
}

#define MARCHING_CUBES_KERNELS(Field)                                                    \
    KERNEL(THREADS) count(Field field, Surface surface) { count_brick(field, surface); } \
    KERNEL(THREADS) emit(Field field, Surface surface) { emit_brick(field, surface); }
