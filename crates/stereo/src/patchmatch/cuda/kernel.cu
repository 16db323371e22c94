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

KERNEL(TILE_THREADS) finish(const __grid_constant__ Stage stage, const u32* picture, int stride, const u32* voids, int halvings, int void_width, u32 min_confidence, const Hypothesis* field, DepthPixel* pixels) {
    const int2 at = pixel_of_thread();
    const Pinhole& camera = stage.camera;
    if (!camera.has(at)) return;
    const Hypothesis own = load_whole<uint4>(field + stage.layout.index(at));
    Plane plane = own.plane;
    const u32 nearby = voids[(at.y >> halvings) * void_width + (at.x >> halvings)];
    const bool is_void = (nearby & 0xffffu) != 0 && colour_difference(stage.costs, nearby, picture[at.y * stride + at.x]) < stage.costs.void_range;
    const bool is_kept = !is_void && own.confidence >= min_confidence && plane.inverse_depth > 0.0f;
    if (is_kept && stage.costs.smooth_tol > 0.0f) {
        const float tol = stage.costs.smooth_tol * stage.disparity_unit; const int step = stage.costs.smooth_step;
        float sw = 0, sd = 0; Vector2 sg{}, sxx{stage.costs.ridge, stage.costs.ridge}, mg{};
        for (int dy = -2; dy <= 2; ++dy) for (int dx = -2; dx <= 2; ++dx) {
            const int2 there{at.x + dx * step, at.y + dy * step};
            if (!camera.has(there)) continue;
            const Hypothesis o = load_whole<uint4>(field + stage.layout.index(there));
            const Vector2 off = as_vector({dx * step, dy * step});
            const float d = o.plane.inverse_depth - plane.moved(off).inverse_depth, w = fmaxf(1.0f - fabsf(d) / tol, 0.0f) * o.confidence / 255.0f;
            sw += w, sd += w * (d - 0.5f * (o.plane.gradient - plane.gradient).dot(off)), sg = sg + off * (w * d), sxx = sxx + Vector2{off.x * off.x, off.y * off.y} * w, mg = mg + o.plane.gradient * w;
        }
        plane.inverse_depth += sd / sw;
        plane.gradient = (plane.gradient + Vector2{sg.x / sxx.x, sg.y / sxx.y}) * 0.5f + mg * (0.5f / sw);
    }
    const Vector3 normal = plane.normal(camera, camera.ray(as_vector(at))) * (1.0f / plane.inverse_depth);
    pixels[camera.index(at)] = is_kept ? DepthPixel::of(plane.inverse_depth, normal, own.confidence) : DepthPixel{};
}
