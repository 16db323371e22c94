// RootSIFT descriptors; see mod.rs.
#include "sift.cuh"

constexpr int THREADS = 128;
constexpr int SQUARES = 16;
constexpr int POINTS = SQUARES + 1;
constexpr float STEP_IN_SIGMAS = 0.85f;
constexpr float CLIP = 0.2f;
constexpr float EDGE_GAP = 1.0f / 1024;
// The warp samples a compact patch of the grid at a time, which touches few cache lines at any angle.
constexpr int PATCH_WIDTH = 6, PATCH_HEIGHT = 5;
// Half a row of squares reaches three columns of bins. The odd length keeps lanes in different banks.
constexpr int HALF_ROW_BINS = 3 * 8, HALF_ROW_PITCH = HALF_ROW_BINS + 1;

struct Weights {
    float of[SQUARES][4];
};

DEVICE void sample(const Site& site, float degrees, float* samples) {
    float sine, cosine;
    sincospif(degrees / 180.0f, &sine, &cosine);
    sine = sine * STEP_IN_SIGMAS * site.sigma, cosine = cosine * STEP_IN_SIGMAS * site.sigma;
    const float left = site.left, right = float(site.right) - EDGE_GAP, top = site.top, bottom = float(site.bottom) - EDGE_GAP;
    const int own_column = lane_index() % PATCH_WIDTH, own_row = lane_index() / PATCH_WIDTH;
#pragma unroll
    for (int first_row = 0; first_row < POINTS; first_row += PATCH_HEIGHT) {
#pragma unroll
        for (int first_column = 0; first_column < POINTS; first_column += PATCH_WIDTH) {
            const int column = first_column + own_column, row = first_row + own_row;
            const float u = min(column, SQUARES) - SQUARES / 2, v = min(row, SQUARES) - SQUARES / 2;
            const float x = fminf(fmaxf(fmaf(u, cosine, fmaf(v, -sine, site.fraction_x)), left), right);
            const float y = fminf(fmaxf(fmaf(u, sine, fmaf(v, cosine, site.fraction_y)), top), bottom);
            const int west = __float2int_rd(x), north = __float2int_rd(y);
            const float* at = site.centre + (north * site.pitch + west);
            const auto blend = [](float a, float b, float share) { return a + (b - a) * share; };
            const float upper = blend(__ldg(at), __ldg(at + 1), x - float(west));
            const float lower = blend(__ldg(at + site.pitch), __ldg(at + site.pitch + 1), x - float(west));
            if (own_row < PATCH_HEIGHT && column < POINTS && row < POINTS) samples[row * POINTS + column] = blend(upper, lower, y - float(north));
        }
    }
}

// A lane takes half a row, from the outside in, so that both halves have the same weights.
DEVICE void bin_half_row(const float* samples, const Weights& weights, float (&bins)[HALF_ROW_BINS]) {
    const bool mirrored = lane_index() >= SQUARES;
    const float* row = samples + lane_index() % SQUARES * POINTS;
#pragma unroll
    for (int step = 0; step < SQUARES / 2; ++step) {
        const float* corner = row + (mirrored ? SQUARES - 1 - step : step);
        const float falling = corner[POINTS + 1] - corner[0], rising = corner[1] - corner[POINTS];
        const float x = falling + rising, y = rising - falling;
        const float length = quick_sqrt(fmaf(x, x, y * y)), angle = eighths(x, y);
#pragma unroll
        for (int direction = 0; direction < 8; ++direction) {
            float share = __saturatef(1.0f - fabsf(angle - direction));
            if (direction == 0) share += __saturatef(angle - 7.0f);
#pragma unroll
            for (int bin = 0; bin < 3; ++bin) {
                bins[8 * bin + direction] = fmaf(share, length * weights.of[step][bin], bins[8 * bin + direction]);
            }
        }
    }
}

KERNEL_RESIDENT(THREADS, 8)
describe(const __grid_constant__ Pyramid pyramid, const __grid_constant__ Weights weights, const Keypoint* keypoints, u32 count,
         u8* descriptors) {
    // First the samples, then the bins of the half rows.
    __shared__ float scratches[THREADS / WARP][WARP * HALF_ROW_PITCH];
    float* scratch = scratches[warp_index()];
    const u32 index = blockIdx.x * (THREADS / WARP) + warp_index();
    if (index >= count) return;
    const Keypoint keypoint = keypoints[index];
    sample(Site(keypoint, pyramid), keypoint.angle, scratch);
    __syncwarp();
    float half_row[HALF_ROW_BINS] = {};
    bin_half_row(scratch, weights, half_row);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < HALF_ROW_BINS; ++i) scratch[lane_index() * HALF_ROW_PITCH + i] = half_row[i];
    __syncwarp();

    // A lane now has one direction in one column of bins.
    const int column = lane_index() / 8, direction = lane_index() % 8;
    float bins[4] = {};
#pragma unroll
    for (int row = 0; row < SQUARES; ++row) {
        const float left = column < 3 ? scratch[row * HALF_ROW_PITCH + lane_index()] : 0.0f;
        const float right = column > 0 ? scratch[(SQUARES + row) * HALF_ROW_PITCH + 8 * (3 - column) + direction] : 0.0f;
#pragma unroll
        for (int bin = 0; bin < 4; ++bin) bins[bin] = fmaf(left + right, weights.of[row][bin], bins[bin]);
    }

    const float ceiling = CLIP * quick_sqrt(warp_sum(bins[0] * bins[0] + bins[1] * bins[1] + bins[2] * bins[2] + bins[3] * bins[3]));
#pragma unroll
    for (float& bin : bins) bin = fminf(bin, ceiling);
    const float scale = 512.0f * 512.0f / fmaxf(warp_sum(bins[0] + bins[1] + bins[2] + bins[3]), 1e-20f);
#pragma unroll
    for (int bin = 0; bin < 4; ++bin) {
        descriptors[(size_t)index * 128 + bin * WARP + lane_index()] = u32(fminf(quick_sqrt(bins[bin] * scale), 255.0f) + 0.5f);
    }
}
