// The weighted window around a pixel, and its correlation with a source, as in cpu/window.rs. It stays in registers.
#pragma once
#include "types.cuh"

constexpr int SAMPLES = 24, INNER_SAMPLES = 8;
constexpr float LARGE = 1e30f;

// The loops over samples are unrolled, so these cost nothing.
DEVICE int2 sample_offset(int sample) {
    constexpr int ACROSS[SAMPLES] = {-1, 0, 1, -1, 1, -1, 0, 1, -2, -1, 0, 1, 2, -2, 2, -2, 2, -2, 2, -2, -1, 0, 1, 2};
    constexpr int DOWN[SAMPLES] = {-1, -1, -1, 0, 0, 1, 1, 1, -2, -2, -2, -2, -2, -1, -1, 0, 0, 1, 1, 2, 2, 2, 2, 2};
    return {ACROSS[sample], DOWN[sample]};
}

// A grey level in a pixel's luma, and in what a texture gives.
constexpr float LUMA_UNIT = 256.0f, TEXTURE_UNIT = LUMA_UNIT / 65535.0f;

// Zero outside.
DEVICE u32 reference_pixel(const Pinhole& camera, const Images& images, int2 at) {
    return camera.has(at) ? __ldg(images.reference + (at.y * int(images.stride) + at.x)) : 0;
}

// A 16-bit number as a float, without the slow unit that converts.
DEVICE float small_float(u32 value) { return __uint_as_float(value | 0x4b000000u) - 8388608.0f; }

DEVICE bool has_data(u32 pixel) { return (pixel & 0xffffu) != 0; }

DEVICE float grey_level(u32 pixel) { return small_float(pixel & 0xffffu) * (1.0f / LUMA_UNIT); }

DEVICE float colour_difference(u32 a, u32 b) {
    return small_float(__vsadu4(a >> 16, b >> 16)) + fabsf(grey_level(a) - grey_level(b));
}

struct Window {
    float weights[SAMPLES], deviations[SAMPLES];
    float mean, variance, colour_range, spacing;

    // False if no sample is like the `centre`.
    DEVICE bool read(const Stage& stage, const Images& images, int2 at, u32 centre, int step) {
        const Costs& costs = stage.costs;
        float inner = 0.0f;
#pragma unroll
        for (int sample = 0; sample < SAMPLES; ++sample) {
            const int2 place{at.x + step * sample_offset(sample).x, at.y + step * sample_offset(sample).y};
            const u32 pixel = reference_pixel(stage.camera, images, place);
            const float difference = colour_difference(pixel, centre);
            const bool is_missing = !has_data(pixel);
            deviations[sample] = grey_level(pixel) - grey_level(centre);
            weights[sample] = is_missing ? LARGE : difference;
            if (sample < INNER_SAMPLES && !is_missing) inner += difference;
        }
        colour_range = fmaf(costs.colour_range_gain, inner * (1.0f / INNER_SAMPLES), costs.min_colour_range);
        const float fall = -quick_reciprocal(colour_range);
        float total = 0.0f, sum = 0.0f;
#pragma unroll
        for (int sample = 0; sample < SAMPLES; ++sample) {
            const float likeness = __saturatef(fmaf(weights[sample], fall, 1.0f));
            weights[sample] = likeness * likeness;
            total += weights[sample], sum = fmaf(weights[sample], deviations[sample], sum);
        }
        const float scale = 1.0f / total, offset = sum * scale;
        variance = 0.0f;
#pragma unroll
        for (int sample = 0; sample < SAMPLES; ++sample) {
            const float level = deviations[sample] - offset;
            weights[sample] *= scale;
            deviations[sample] = weights[sample] * level;
            variance = fmaf(deviations[sample], level, variance);
        }
        mean = offset + grey_level(centre), spacing = step;
        return total > 0.0f;
    }

    DEVICE float correlation(const Costs& costs, cudaTextureObject_t source, Vector2 centre, Vector2 across, Vector2 down) const {
        centre = centre + Vector2{0.5f, 0.5f}, across = across * spacing, down = down * spacing;
        float samples[SAMPLES], sum = 0.0f, squares = 0.0f, products = 0.0f;
#pragma unroll
        for (int sample = 0; sample < SAMPLES; ++sample) {
            const auto [dx, dy] = sample_offset(sample);
            const Vector2 row = dy == 0 ? centre : centre.plus(down, dy);
            const auto [x, y] = dx == 0 ? row : row.plus(across, dx);
            samples[sample] = tex2D<float2>(source, x, y).x;
        }
        // From the last on, so that the compiler must start all fetches before it waits for one.
#pragma unroll
        for (int sample = SAMPLES - 1; sample >= 0; --sample) {
            const float level = fmaf(samples[sample], 1.0f / TEXTURE_UNIT, -mean), weighted = weights[sample] * level;
            sum += weighted, squares = fmaf(weighted, level, squares), products = fmaf(deviations[sample], level, products);
        }
        const float other_variance = fmaxf(fmaf(-sum, sum, squares), 0.0f);
        return products * rsqrtf((variance + costs.variance_floor) * (other_variance + costs.variance_floor));
    }
};
