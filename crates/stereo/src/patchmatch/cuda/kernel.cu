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
    pixels[camera.index(at)] = is_kept ? DepthPixel::of(inverse_depth, normal, own.confidence) : DepthPixel{};
}
