// PatchMatch, with a thread for each pixel, as in cpu/mod.rs.
#include "search.cuh"

// A warp sweeps 16 x 4 pixels, whose windows share most of what they sample.
constexpr int SWEEP_COLUMNS = 8, SWEEP_ROWS = 16;

KERNEL(TILE_THREADS) start(Pinhole camera, Layout layout, Prior prior, Hypothesis* field) {
    const int2 at = pixel_of_thread();
    if (camera.has(at)) field[layout.index(at)] = prior.inherited(at);
}

KERNEL_RESIDENT(SWEEP_COLUMNS * SWEEP_ROWS, 4)
sweep(const __grid_constant__ Stage stage, const __grid_constant__ Moves moves, const __grid_constant__ Images images, Prior prior,
      int colour, u32 seed, Hypothesis* field) {
    const int column = blockIdx.x * SWEEP_COLUMNS + threadIdx.x % SWEEP_COLUMNS, y = blockIdx.y * SWEEP_ROWS + threadIdx.x / SWEEP_COLUMNS;
    const int2 at{2 * column + ((y + colour) & 1), y};
    if (!stage.camera.has(at)) return;
    Hypothesis* own = field + stage.layout.index(at);
    Visit visit{stage, moves, images, field + (1 - colour) * stage.layout.half(), at};
    *own = visit.run(load_whole<uint4>(own), prior, seed);
}

DEVICE float smoothed(const Stage& stage, const Hypothesis* field, int2 at, const Plane& plane) {
    constexpr int2 SMOOTHING_OFFSETS[4] = {{2, 0}, {2, 2}, {0, 2}, {-2, 2}};
    if (stage.costs.smoothing_range == 0.0f) return plane.inverse_depth;
    const float scale = 1.0f / (stage.costs.smoothing_range * stage.disparity_unit);
    float total = 1.0f, sum = 0.0f;
#pragma unroll
    for (const int2 offset : SMOOTHING_OFFSETS) {
        const int2 first{at.x + offset.x, at.y + offset.y}, second{at.x - offset.x, at.y - offset.y};
        if (!stage.camera.has(first) || !stage.camera.has(second)) continue;
        const float ahead = field[stage.layout.index(first)].plane.inverse_depth - plane.inverse_depth;
        const float behind = field[stage.layout.index(second)].plane.inverse_depth - plane.inverse_depth;
        const float rise = plane.gradient.dot(as_vector(offset));
        const float weight = fmaxf(1.0f - fmaxf(fabsf(ahead - rise), fabsf(behind + rise)) * scale, 0.0f);
        total += 2.0f * weight, sum += weight * (ahead + behind);
    }
    return plane.inverse_depth + sum / total;
}

KERNEL(TILE_THREADS) finish(const __grid_constant__ Stage stage, const u32* picture, u32 stride, const u32* void_colours,
                            int void_halvings, int void_width, const Hypothesis* field, DepthPixel* pixels) {
    const int2 at = pixel_of_thread();
    const Pinhole& camera = stage.camera;
    if (!camera.has(at)) return;
    const Hypothesis own = load_whole<uint4>(field + stage.layout.index(at));
    const u32 nearby = void_colours ? void_colours[(at.y >> void_halvings) * void_width + (at.x >> void_halvings)] : 0;
    const bool is_fringe = has_data(nearby) && colour_difference(nearby, picture[at.y * stride + at.x]) < stage.costs.void_range;
    const float inverse_depth = own.plane.inverse_depth;
    const bool is_kept = own.confidence >= stage.costs.min_confidence && inverse_depth > 0.0f && !is_fringe;
    const Vector3 normal = own.plane.normal(camera, camera.ray(as_vector(at))) * (1.0f / inverse_depth);
    pixels[camera.index(at)] = is_kept ? DepthPixel::of(smoothed(stage, field, at, own.plane), normal, own.confidence) : DepthPixel{};
}
