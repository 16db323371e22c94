// Extrema of the difference of Gaussians, and their refinement; see mod.rs and refine.rs.
#include "sift.cuh"

constexpr int THREADS = 128;
// A warp walks down a tile with four columns to a lane. Its outer lanes only supply neighbours.
constexpr int TILE_WIDTH = 4 * (WARP - 2);
constexpr int TILE_HEIGHT = 16;
constexpr int BORDER = 5;
constexpr int MOVES = 2;
constexpr float MOVE_BEYOND = 0.6f;

struct Limits {
    float pixel, vertex, edge;
};

struct FirstWarps {
    u32 of_piece[MAX_PIECES];
};

struct Extremum {
    u32 x;
    u32 y : 24, level : 4, piece : 4;
};

struct Bounds {
    float greatest, least;
};

DEVICE Bounds join(Bounds a, Bounds b) { return {fmaxf(a.greatest, b.greatest), fminf(a.least, b.least)}; }

// One row of a lane: each difference, and the bounds of the 3 x 3 around it along x and in scale.
struct Row {
    float centre[LEVELS_PER_OCTAVE][4];
    Bounds bounds[LEVELS_PER_OCTAVE][4];

    DEVICE void set(const float4 (&levels)[LEVELS]) {
#pragma unroll
        for (int level = 0; level < LEVELS_PER_OCTAVE; ++level) {
            Bounds in_scale[6];
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const auto difference = [&](int at) { return (&levels[at + 1].x)[i] - (&levels[at].x)[i]; };
                const float below = difference(level), here = difference(level + 1), above = difference(level + 2);
                centre[level][i] = here;
                in_scale[i + 1] = join(join({below, below}, {here, here}), {above, above});
            }
            in_scale[0] = {__shfl_up_sync(ALL_LANES, in_scale[4].greatest, 1), __shfl_up_sync(ALL_LANES, in_scale[4].least, 1)};
            in_scale[5] = {__shfl_down_sync(ALL_LANES, in_scale[1].greatest, 1), __shfl_down_sync(ALL_LANES, in_scale[1].least, 1)};
#pragma unroll
            for (int i = 0; i < 4; i += 2) {
                const Bounds shared = join(in_scale[i + 1], in_scale[i + 2]);
                bounds[level][i] = join(in_scale[i], shared);
                bounds[level][i + 1] = join(shared, in_scale[i + 3]);
            }
        }
    }
};

KERNEL_RESIDENT(THREADS, 4)
search(const __grid_constant__ Pyramid pyramid, const __grid_constant__ FirstWarps first_warps, Limits limits, Extremum* extrema,
       u32 capacity, Counts* counts) {
    const u32 warp = thread_in_grid() / WARP;
    int index = 0;
    while (index + 1 < MAX_PIECES && warp >= first_warps.of_piece[index + 1]) ++index;
    const Piece& piece = pyramid.pieces[index];
    const int tile = warp - first_warps.of_piece[index], across = (piece.first.width + TILE_WIDTH - 1) / TILE_WIDTH;
    const int x = tile % across * TILE_WIDTH + 4 * lane_index(), tile_top = tile / across * TILE_HEIGHT;
    const int top = max(tile_top, max(piece.core_start[1], BORDER));
    const int bottom = min(tile_top + TILE_HEIGHT, min(piece.core_end[1], piece.first.height - BORDER));
    if (top >= bottom) return;

    // Bit 4 * level + i says that the lane searches its pixel i at that level.
    u32 searched = 0;
    for (int i = 0; i < 4; ++i) {
        const bool inside = x + i >= max(piece.core_start[0], BORDER) && x + i < min(piece.core_end[0], piece.first.width - BORDER);
        if (inside && lane_index() > 0 && lane_index() < WARP - 1) searched |= 0x111 << i;
    }

    const u64 pitch = piece.first.pitch, plane = piece.level_floats();
    const float* source = pyramid.workspace + piece.first.offset + (top - 1) * pitch + min(x, int(pitch) - 4);
    float4 levels[LEVELS];
    const auto load = [&] {
#pragma unroll
        for (int level = 0; level < LEVELS; ++level) levels[level] = __ldg(reinterpret_cast<const float4*>(source + level * plane));
        source += pitch;
    };

    // `leading` marks the pixels of the previous row that are extreme so far, with only the next row to come.
    Row previous = {}, row;
    u32 leading = 0;
    load();
    for (int y = top - 1; y <= bottom; ++y) {
        row.set(levels);
        if (y < bottom) load();
        u32 found = 0, next_leading = 0;
#pragma unroll
        for (int level = 0; level < LEVELS_PER_OCTAVE; ++level) {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const Bounds both = join(previous.bounds[level][i], row.bounds[level][i]);
                const float upper = previous.centre[level][i], lower = row.centre[level][i];
                const u32 bit = 1 << (4 * level + i);
                if (upper == (upper > 0.0f ? both.greatest : both.least)) found |= bit;
                if (lower == (lower > 0.0f ? both.greatest : both.least) && fabsf(lower) >= limits.pixel) next_leading |= bit;
            }
        }
        for (found &= leading; found != 0; found &= found - 1) {
            const u32 bit = __ffs(found) - 1, slot = atomicAdd(&counts->extrema, 1);
            if (slot < capacity) extrema[slot] = {x + bit % 4, u32(y - 1), bit / 4 + 1, u32(index)};
        }
        leading = y >= top ? next_leading & searched : 0;
        previous = row;
    }
}

// The 3 x 3 x 3 differences around a pixel, as [level][y][x].
struct Cube {
    float at[3][3][3];

    DEVICE void load(const float* workspace, const Piece& piece, int x, int y, int level) {
        const u64 pitch = piece.first.pitch, plane = piece.level_floats();
        const float* corner = workspace + piece.first.offset + (level - 1) * plane + (y - 1) * pitch + x - 1;
#pragma unroll
        for (int i = 0; i < 27; ++i) {
            const float* below = corner + i / 9 * plane + i / 3 % 3 * pitch + i % 3;
            at[i / 9][i / 3 % 3][i % 3] = __ldg(below + plane) - __ldg(below);
        }
    }
};

struct Vertex {
    float x, y, scale, value, trace, determinant;
};

DEVICE Vertex vertex(const Cube& cube) {
    const auto &below = cube.at[0], &here = cube.at[1], &above = cube.at[2];
    const float twice = 2.0f * here[1][1];
    const float gx = 0.5f * (here[1][2] - here[1][0]), gy = 0.5f * (here[2][1] - here[0][1]), gs = 0.5f * (above[1][1] - below[1][1]);
    const float xx = here[1][2] + here[1][0] - twice, yy = here[2][1] + here[0][1] - twice, ss = above[1][1] + below[1][1] - twice;
    const float xy = 0.25f * ((here[2][2] - here[2][0]) - (here[0][2] - here[0][0]));
    const float xs = 0.25f * ((above[1][2] - above[1][0]) - (below[1][2] - below[1][0]));
    const float ys = 0.25f * ((above[2][1] - above[0][1]) - (below[2][1] - below[0][1]));
    const float cxx = yy * ss - ys * ys, cxy = xs * ys - xy * ss, cxs = xy * ys - xs * yy;
    const float cyy = xx * ss - xs * xs, cys = xy * xs - xx * ys, css = xx * yy - xy * xy;
    const float scale = -1.0f / (xx * cxx + xy * cxy + xs * cxs);
    const float x = scale * (cxx * gx + cxy * gy + cxs * gs), y = scale * (cxy * gx + cyy * gy + cys * gs);
    const float s = scale * (cxs * gx + cys * gy + css * gs);
    return {x, y, s, here[1][1] + 0.5f * (gx * x + gy * y + gs * s), xx + yy, css};
}

DEVICE int step(float offset) { return (offset > MOVE_BEYOND) - (offset < -MOVE_BEYOND); }

KERNEL(THREADS)
refine(const __grid_constant__ Pyramid pyramid, Limits limits, const Extremum* extrema, u32 capacity, Counts* counts,
       Keypoint* candidates) {
    const u32 count = counts->extrema <= capacity ? counts->extrema : 0;
    for (u32 index = thread_in_grid(); index < count; index += threads_in_grid()) {
        const Extremum extremum = extrema[index];
        const Piece& piece = pyramid.pieces[extremum.piece];
        int x = extremum.x, y = extremum.y, level = extremum.level;
        bool repeated = false;
        Vertex fit;
        for (int moves = 0;; ++moves) {
            Cube cube;
            cube.load(pyramid.workspace, piece, x, y, level);
#pragma unroll
            for (int i = 0; i < 13; ++i) repeated |= moves == 0 && cube.at[i / 9][i / 3 % 3][i % 3] == cube.at[1][1][1];
            fit = vertex(cube);
            const int next_x = clamp(x + step(fit.x), BORDER, piece.first.width - BORDER - 1);
            const int next_y = clamp(y + step(fit.y), BORDER, piece.first.height - BORDER - 1);
            const int next_level = clamp(level + step(fit.scale), 1, LEVELS_PER_OCTAVE);
            if (moves == MOVES || (next_x == x && next_y == y && next_level == level)) break;
            x = next_x, y = next_y, level = next_level;
        }
        const bool near = fabsf(fit.x) < 1.0f && fabsf(fit.y) < 1.0f && fabsf(fit.scale) < 1.0f;
        if (repeated || !(near && fabsf(fit.value) >= limits.vertex && fit.trace * fit.trace < limits.edge * fit.determinant)) continue;
        const float t = fit.scale * 0.23104906f, level_blur = level == 1 ? 1.259921f : level == 2 ? 1.587401f : 2.0f;
        const float blur = FIRST_BLUR * level_blur * (1.0f + t * (1.0f + t * (0.5f + t * 0.16666667f))), pixel = piece.pixel_size();
        candidates[atomicAdd(&counts->candidates, 1)] = {(float(x + piece.origin[0]) + fit.x) * pixel,
                                                         (float(y + piece.origin[1]) + fit.y) * pixel,
                                                         2.0f * blur * pixel,
                                                         0.0f,
                                                         fabsf(fit.value) / 255.0f,
                                                         u16(piece.octave),
                                                         u16(level)};
    }
}
