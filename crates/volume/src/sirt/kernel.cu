// The projector, its adjoint and the ramp filter. See geometry.rs for the weights and the borders.
//
// A voxel or ray holds 32 slices in one cache line, and a team of 8 threads reads it as a float4 each. Every sum is
// gathered by the team that owns it, so there are no atomics, and the first-level cache sets the pace.
#include "common.cuh"

constexpr int TEAM = 8;
// A block of `compare` takes this many neighbouring rays of this many neighbouring tilts, which read the same lines.
constexpr int RAY_TEAMS = 16;
constexpr int RAYS_EACH = 2;
constexpr int FAN = 4;
// Lines that a block crosses in step.
constexpr int STRETCH = 16;
// A block of `spread` takes a tile of voxels.
constexpr int TILE_WIDTH = 16;
constexpr int TILE_TEAMS = 2;
constexpr int ROWS_EACH = 8;
constexpr int FILTER_TEAMS = 32;

struct __align__(16) Tilt {
    float origin, per_x, per_z, length;
    float start, per_ray, per_line, end;
    u32 lines, line_stride, stride;
    float share;
};

struct Shape {
    int width, thickness, tilts, groups;

    DEVICE int pitch() const { return width + 3; }
    DEVICE u64 slice(int group) const { return u64(group) * pitch() * (thickness + 3) * TEAM + threadIdx.x % TEAM; }
    DEVICE u64 row(int tilt, int group) const { return (u64(tilt) * groups + group) * pitch() * TEAM + threadIdx.x % TEAM; }
};

DEVICE void add(float4& sum, float weight, float4 value) {
    sum = make_float4(fmaf(weight, value.x, sum.x), fmaf(weight, value.y, sum.y), fmaf(weight, value.z, sum.z),
                      fmaf(weight, value.w, sum.w));
}

// The whole part of `place` once it is clamped to 0 and `end`. Adding 2^23 is quicker than a conversion.
DEVICE u32 split(float place, float end, float& fraction) {
    constexpr float WHOLE = 8388608.0f;
    place = fminf(fmaxf(place, 0.0f), end);
    const float shifted = __fadd_rd(place, WHOLE);
    fraction = place - (shifted - WHOLE);
    return __float_as_uint(shifted) - __float_as_uint(WHOLE);
}

// a - b, or zero where there is no data.
DEVICE float4 known_difference(float4 a, float4 b) {
    const auto known = [](float value) { return isnan(value) ? 0.0f : value; };
    return make_float4(known(a.x - b.x), known(a.y - b.y), known(a.z - b.z), known(a.w - b.w));
}

DEVICE float4 scaled(float4 value, float factor) {
    return make_float4(value.x * factor, value.y * factor, value.z * factor, value.w * factor);
}

KERNEL(RAY_TEAMS * FAN * TEAM) compare(const float4* __restrict__ voxels, const float4* __restrict__ measured,
                                       float4* __restrict__ corrections, float* __restrict__ misfits,
                                       const Tilt* __restrict__ tilts, const float* __restrict__ weights, Shape shape) {
    constexpr int RAYS = RAY_TEAMS * RAYS_EACH;
    const int runs = (shape.width + RAYS - 1) / RAYS, team = threadIdx.x / TEAM;
    const int number = blockIdx.x / runs * FAN + team / RAY_TEAMS;
    const int first_ray = blockIdx.x % runs * RAYS + team % RAY_TEAMS * RAYS_EACH;
    const bool works = number < shape.tilts && first_ray < shape.width;
    const Tilt tilt = tilts[min(number, shape.tilts - 1)];
    const int lines = works ? tilt.lines : 0;
    voxels += shape.slice(blockIdx.y);
    float starts[RAYS_EACH];
    float4 sums[RAYS_EACH] = {};
#pragma unroll
    for (int i = 0; i < RAYS_EACH; ++i) starts[i] = fmaf(first_ray + i, tilt.per_ray, tilt.start);

    const float reach = (STRETCH * fabsf(tilt.per_line) + RAYS_EACH * fabsf(tilt.per_ray)) + tilt.end / 2;
    for (int first = 0; first < max(shape.width, shape.thickness); first += STRETCH) {
        const int last = min(first + STRETCH, lines);
        if (fabsf(fmaf(first, tilt.per_line, starts[0]) - tilt.end / 2) < reach) {
            float along = first;
#pragma unroll 4
            for (int line = first; line < last; ++line, ++along) {
#pragma unroll
                for (int i = 0; i < RAYS_EACH; ++i) {
                    float fraction;
                    const u32 whole = split(fmaf(along, tilt.per_line, starts[i]), tilt.end, fraction);
                    const u32 at = (line + 1) * tilt.line_stride + whole * tilt.stride;
                    add(sums[i], 1.0f - fraction, voxels[u64(at) * TEAM]);
                    add(sums[i], fraction, voxels[u64(at + tilt.stride) * TEAM]);
                }
            }
        }
        __syncthreads();
    }

    float squares = 0.0f, total;
#pragma unroll
    for (int i = 0; i < RAYS_EACH; ++i) {
        const int ray = first_ray + i;
        if (!works || ray >= shape.width) break;
        const u64 at = shape.row(number, blockIdx.y) + (ray + 1) * TEAM;
        const float4 misfit = known_difference(measured[at], scaled(sums[i], tilt.length));
        corrections[at] = scaled(misfit, weights[number * shape.width + ray]);
        squares += misfit.x * misfit.x + misfit.y * misfit.y + misfit.z * misfit.z + misfit.w * misfit.w;
    }
    block_exclusive_sum(squares, total);
    if (threadIdx.x == 0) misfits[blockIdx.y * gridDim.x + blockIdx.x] = total;
}

KERNEL(TILE_WIDTH * TILE_TEAMS * TEAM) spread(float4* __restrict__ voxels, const float4* __restrict__ corrections,
                                              const Tilt* __restrict__ tilts, const float* __restrict__ weights,
                                              Shape shape, float floor) {
    const int across = (shape.width + TILE_WIDTH - 1) / TILE_WIDTH, team = threadIdx.x / TEAM;
    const int x = blockIdx.x % across * TILE_WIDTH + team % TILE_WIDTH;
    const int first_z = (blockIdx.x / across * TILE_TEAMS + team / TILE_WIDTH) * ROWS_EACH;
    if (x >= shape.width || first_z >= shape.thickness) return;
    const float column = x, row = first_z, end = shape.width + 1;
    const float4* rays = corrections + shape.row(0, blockIdx.y);
    float4 sums[ROWS_EACH] = {};
    for (int number = 0; number < shape.tilts; ++number, rays += u64(shape.groups) * shape.pitch() * TEAM) {
        const Tilt& tilt = tilts[number];
        const float shadow = fmaf(row, tilt.per_z, fmaf(column, tilt.per_x, tilt.origin)), rest = 1.0f - tilt.length;
#pragma unroll
        for (int i = 0; i < ROWS_EACH; ++i) {
            float fraction;
            const float4* pair = rays + u64(split(fmaf(i, tilt.per_z, shadow), end, fraction)) * TEAM;
            add(sums[i], __saturatef(fmaf(-fraction, tilt.length, 1.0f)), pair[0]);
            add(sums[i], __saturatef(fmaf(fraction, tilt.length, rest)), pair[TEAM]);
        }
    }
#pragma unroll
    for (int i = 0; i < ROWS_EACH; ++i) {
        const int z = first_z + i;
        if (z >= shape.thickness) break;
        float4& voxel = voxels[shape.slice(blockIdx.y) + u64((z + 1) * shape.pitch() + x + 1) * TEAM];
        float4 value = voxel;
        add(value, weights[z * shape.width + x], sums[i]);
        voxel = make_float4(fmaxf(value.x, floor), fmaxf(value.y, floor), fmaxf(value.z, floor), fmaxf(value.w, floor));
    }
}

// As `filter_row` in cpu.rs.
KERNEL(FILTER_TEAMS * TEAM) filter(const float4* __restrict__ measured, float4* __restrict__ filtered,
                                   const Tilt* __restrict__ tilts, const float2* __restrict__ ramp, Shape shape) {
    const int runs = (shape.width + FILTER_TEAMS - 1) / FILTER_TEAMS, last = shape.width - 1;
    const int number = blockIdx.x / runs, ray = blockIdx.x % runs * FILTER_TEAMS + threadIdx.x / TEAM;
    if (ray > last) return;
    const u64 row = shape.row(number, blockIdx.y) + TEAM;
    const float4 own = measured[row + ray * TEAM];
    float4 sum = {};
    for (int other = 1 - ray % 2; other <= last; other += 2) {
        add(sum, ramp[abs(ray - other)].x, known_difference(measured[row + other * TEAM], own));
    }
    add(sum, ramp[ray].y, known_difference(measured[row], own));
    add(sum, ramp[last - ray].y, known_difference(measured[row + last * TEAM], own));
    filtered[row + ray * TEAM] = scaled(sum, tilts[number].share);
}
