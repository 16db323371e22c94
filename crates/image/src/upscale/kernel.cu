// The steps of `steps.rs`, which names the constants. They round as those of `cpu.rs` do.
#include "common.cuh"

constexpr int THREADS = 256, CELLS_PER_THREAD = 4;
constexpr float FAR_WEIGHT = 0.25f, DAMPING = 0.9f, RIDGE = 0.004f, TINY = 1e-30f;

struct Step {
    const float* inputs[18];
    float* outputs[3];
    float numbers[7];
    int count;
};

struct Window {
    const float* values;
    int width, height, left, top;
};

// Shows `make` the inputs and the outputs of each of this thread's cells. All are loaded before any is stored.
template <int INPUTS, int OUTPUTS, typename Make>
DEVICE void each(const Step& step, bool reads_outputs, Make make) {
    const int first = blockIdx.x * THREADS * CELLS_PER_THREAD + threadIdx.x;
    float outputs[CELLS_PER_THREAD][OUTPUTS] = {};
#pragma unroll
    for (int item = 0; item < CELLS_PER_THREAD; ++item) {
        const int cell = min(first + item * THREADS, step.count - 1);
        float inputs[INPUTS];
#pragma unroll
        for (int i = 0; i < INPUTS; ++i) inputs[i] = __ldg(step.inputs[i] + cell);
#pragma unroll
        for (int i = 0; i < OUTPUTS; ++i) {
            if (reads_outputs) outputs[item][i] = step.outputs[i][cell];
        }
        make(inputs, outputs[item]);
    }
#pragma unroll
    for (int item = 0; item < CELLS_PER_THREAD; ++item) {
#pragma unroll
        for (int i = 0; i < OUTPUTS; ++i) {
            if (first + item * THREADS < step.count) step.outputs[i][first + item * THREADS] = outputs[item][i];
        }
    }
}

DEVICE float cubic(const float* line) {
    const float inner = line[1] + line[2];
    return inner * 0.5f + (inner - (line[0] + line[3])) * 0.0625f;
}

DEVICE float2 second_differences(const float* star) {
    const float twice = star[0] + star[0];
    return {twice - (star[1] + star[2]), twice - (star[3] + star[4])};
}

DEVICE float mixed(const float* star, float share) {
    const auto [a, b] = second_differences(star);
    return b + (a - b) * share;
}

DEVICE float sum(const float* values, const Step& step) {
    float total = values[0] * step.numbers[0];
#pragma unroll
    for (int i = 1; i < 6; ++i) total += values[i] * step.numbers[i];
    return total;
}

DEVICE float arms(float share) { return (share - 1) * share * 4 + 2; }

#define STEP(name) KERNEL(THREADS) name(const __grid_constant__ Step step)

STEP(start_cubic) {
    each<4, 1>(step, false, [](const float* line, float* pixel) { *pixel = cubic(line); });
}

STEP(add_moments) {
    each<5, 3>(step, step.numbers[0] != 0, [](const float* star, float* moments) {
        const auto [a, b] = second_differences(star);
        const float weight = 1 / (fabsf(a) + fabsf(b) + TINY), first = a * weight * a, second = b * weight * b;
        moments[0] += (a - b) * weight * (a - b), moments[1] += second - first, moments[2] += first + second;
    });
}

STEP(sum_row) {
    each<6, 1>(step, false, [&](const float* values, float* total) { *total = sum(values, step); });
}

STEP(fit_share) {
    each<18, 2>(step, false, [&](const float* moments, float* fit) {
        const float apart = sum(moments, step), inverse = 1 / (apart + sum(moments + 12, step) * RIDGE + TINY);
        fit[0] = fminf(fmaxf(sum(moments + 6, step) * inverse * (step.numbers[6] / 2) + 0.5f, -0.5f), 1.5f);
        fit[1] = apart * inverse;
    });
}

STEP(find_misfit) {
    each<6, 1>(step, false, [&](const float* star, float* misfit) { *misfit = mixed(star, star[5]) * step.numbers[0]; });
}

STEP(relax) {
    each<12, 1>(step, true, [&](const float* stars, float* pixel) {
        const float gradient = mixed(stars, stars[10]) + mixed(stars + 5, stars[11]) * FAR_WEIGHT;
        *pixel -= gradient * DAMPING / (arms(stars[10]) * step.numbers[0] + (arms(stars[11]) + 4) * FAR_WEIGHT + 4);
    });
}

STEP(settle) {
    each<9, 1>(step, true, [](const float* values, float* pixel) {
        const float start = cubic(values), a = values[4], b = values[5], c = values[6], d = values[7];
        const float least = fminf(fminf(a, b), fminf(c, d)), most = fmaxf(fmaxf(a, b), fmaxf(c, d));
        *pixel = fminf(fmaxf(start + (*pixel - start) * values[8], least), most);
    });
}

// Outside the image stands its nearest pixel.
KERNEL(THREADS) pad(Window image, float* plane, int width, int height) {
    const int cell = thread_in_grid();
    const int x = clamp(image.left + cell % width, 0, image.width - 1), y = clamp(image.top + cell / width, 0, image.height - 1);
    if (cell < width * height) plane[cell] = image.values[y * image.width + x];
}

// `sites` is the first of a band's four planes.
KERNEL(THREADS) weave(Window sites, float2* pixels, int width, int height) {
    const int x = thread_in_grid() % width, y = thread_in_grid() / width, plane = sites.width * sites.height;
    if (y >= height) return;
    const float* cell = sites.values + (sites.top + y) * sites.width + sites.left + x;
    pixels[2 * y * width + x] = {cell[0], cell[plane]};
    pixels[(2 * y + 1) * width + x] = {cell[2 * plane], cell[3 * plane]};
}
