// Least-squares matching; see mod.rs. The lanes share the patch's pixels, and each solves the same equations.
#include "levels.cuh"

constexpr int THREADS = WARP;
constexpr int RADIUS = 10, SIDE = 2 * RADIUS + 1, PIXELS = SIDE * SIDE;
constexpr int REACH = RADIUS + 2, PITCH = 2 * REACH + 1;
constexpr float WINDOW_SIGMA = 6.0f;
constexpr float STIFFNESS = 0.01f;
constexpr int MAX_STEPS = 10;
constexpr float SETTLED = 0.01f;
constexpr float MAX_MOVE = 3.0f;
constexpr int TERMS = 8;

struct Fitted {
    Pairing pairing;
    float score, error;
};

// The regressors at one pixel, weighed.
struct Pixel {
    float x, y, terms[TERMS];

    DEVICE Pixel(const float* patch, int index) : x(index % SIDE - RADIUS), y(index / SIDE - RADIUS) {
        const float* at = patch + (index / SIDE + 2) * PITCH + index % SIDE + 2;
        const float weight = __expf((x * x + y * y) * (-0.25f / (WINDOW_SIGMA * WINDOW_SIGMA)));
#pragma unroll
        for (int axis = 0; axis < 2; ++axis) {
            const int step = axis ? PITCH : 1;
            terms[axis] = (8.0f * (at[step] - at[-step]) - (at[2 * step] - at[-2 * step])) * (weight * (1.0f / 12));
            terms[2 + axis] = terms[axis] * x * (1.0f / RADIUS), terms[4 + axis] = terms[axis] * y * (1.0f / RADIUS);
        }
        terms[6] = (*at - patch[REACH * PITCH + REACH]) * weight, terms[7] = weight;
    }
};

// Cholesky's factor, with the reciprocals on its diagonal. A matrix that has none gives NaN.
struct Factor {
    float lower[TERMS][TERMS];

    DEVICE void factor() {
#pragma unroll
        for (int row = 0; row < TERMS; ++row) {
#pragma unroll
            for (int column = 0; column <= row; ++column) {
#pragma unroll
                for (int k = 0; k < column; ++k) lower[row][column] = fmaf(-lower[row][k], lower[column][k], lower[row][column]);
                lower[row][column] = column < row ? lower[row][column] * lower[column][column] : lower[row][row] > 0.0f ? rsqrtf(lower[row][row]) : not_a_number();
            }
        }
    }

    DEVICE void solve(float (&values)[TERMS]) const {
#pragma unroll
        for (int row = 0; row < TERMS; ++row) {
#pragma unroll
            for (int k = 0; k < row; ++k) values[row] = fmaf(-lower[row][k], values[k], values[row]);
            values[row] *= lower[row][row];
        }
#pragma unroll
        for (int row = TERMS - 1; row >= 0; --row) {
#pragma unroll
            for (int k = row + 1; k < TERMS; ++k) values[row] = fmaf(-lower[k][row], values[k], values[row]);
            values[row] *= lower[row][row];
        }
    }
};

// Catmull and Rom's cubic convolution, at a step from the pixel (x0, y0).
template <typename T>
DEVICE float cubic(const Levels& levels, int x0, int y0, float2 step) {
    const int x = x0 + __float2int_rd(step.x) - 1, y = y0 + __float2int_rd(step.y) - 1;
    if (x < 0 || y < 0 || x + 3 >= levels.width || y + 3 >= levels.height) return not_a_number();
    const auto weights = [](float t) {
        const float square = t * t, cube = square * t;
        return float4{square - (cube + t) * 0.5f, cube * 1.5f - square * 2.5f + 1.0f, square * 2.0f - cube * 1.5f + t * 0.5f, (cube - square) * 0.5f};
    };
    const float4 across = weights(step.x - floorf(step.x)), down = weights(step.y - floorf(step.y));
    const T* at = static_cast<const T*>(levels.values) + (size_t)y * levels.width + x;
    float sum = 0.0f;
#pragma unroll
    for (int row = 0; row < 4; ++row, at += levels.width) {
        const float along = fmaf(__ldg(at), across.x, fmaf(__ldg(at + 1), across.y, fmaf(__ldg(at + 2), across.z, __ldg(at + 3) * across.w)));
        sum = fmaf(along, (&down.x)[row], sum);
    }
    return sum;
}

// The products of the samples with each regressor; returns that with themselves.
template <typename T>
DEVICE float regress(const Levels& levels, const Pairing& pairing, const float* patch, float (&right)[TERMS]) {
    const int x0 = __float2int_rd(pairing.to[0]), y0 = __float2int_rd(pairing.to[1]);
    const float2 fraction = {pairing.to[0] - x0, pairing.to[1] - y0};
    const float middle = cubic<T>(levels, x0, y0, fraction);
    float squares = 0.0f;
#pragma unroll 2
    for (int index = lane_index(); index < PIXELS; index += WARP) {
        const Pixel pixel(patch, index);
        const float2 step = pairing.step(pixel.x, pixel.y);
        const float sample = (cubic<T>(levels, x0, y0, {step.x + fraction.x, step.y + fraction.y}) - middle) * pixel.terms[7];
        squares = fmaf(sample, sample, squares);
#pragma unroll
        for (int term = 0; term < TERMS; ++term) right[term] = fmaf(sample, pixel.terms[term], right[term]);
    }
#pragma unroll
    for (float& product : right) product = warp_sum(product);
    return warp_sum(squares);
}

// Composes `inner`, a map within the patch, with the inverse of what `solution` found. Returns the step's length.
DEVICE float update(Pairing& inner, const float (&solution)[TERMS]) {
    const float share = 1.0f / solution[6], a = 1.0f + solution[2] * share / RADIUS, c = solution[3] * share / RADIUS;
    const float b = solution[4] * share / RADIUS, d = 1.0f + solution[5] * share / RADIUS, scale = 1.0f / (a * d - b * c);
    const float2 first = inner.step(d * scale, -c * scale), second = inner.step(-b * scale, a * scale);
    inner.affine[0][0] = first.x, inner.affine[0][1] = first.y, inner.affine[1][0] = second.x, inner.affine[1][1] = second.y;
    const float2 step = inner.step(solution[0] * share, solution[1] * share);
    inner.to[0] -= step.x, inner.to[1] -= step.y;
    return hypotf(solution[0], solution[1]) * share;
}

DEVICE Pairing composed(const Pairing& start, const Pairing& inner) {
    const float2 translation = start.step(inner.to[0], inner.to[1]);
    const float2 first = start.step(inner.affine[0][0], inner.affine[0][1]), second = start.step(inner.affine[1][0], inner.affine[1][1]);
    return {{start.from[0], start.from[1]}, {start.to[0] + translation.x, start.to[1] + translation.y}, {{first.x, first.y}, {second.x, second.y}}};
}

DEVICE Fitted fit(const Levels& to, const Pairing& start, const float* patch) {
    Factor normal = {};
    for (int index = lane_index(); index < PIXELS; index += WARP) {
        const Pixel pixel(patch, index);
#pragma unroll
        for (int i = 0; i < TERMS * TERMS; ++i) {
            if (i % TERMS <= i / TERMS) normal.lower[i / TERMS][i % TERMS] = fmaf(pixel.terms[i / TERMS], pixel.terms[i % TERMS], normal.lower[i / TERMS][i % TERMS]);
        }
    }
#pragma unroll
    for (int i = 0; i < TERMS * TERMS; ++i) {
        if (i % TERMS <= i / TERMS) normal.lower[i / TERMS][i % TERMS] = warp_sum(normal.lower[i / TERMS][i % TERMS]);
    }
    const float weight = normal.lower[7][7], patch_sum = normal.lower[7][6], patch_spread = normal.lower[6][6] - patch_sum * patch_sum / weight;
#pragma unroll
    for (int term = 2; term < 6; ++term) normal.lower[term][term] += STIFFNESS * (normal.lower[0][0] + normal.lower[1][1]);
    normal.factor();

    Pairing inner = {{}, {}, {{1.0f, 0.0f}, {0.0f, 1.0f}}};
    for (int steps = 0; steps < MAX_STEPS; ++steps) {
        float right[TERMS] = {}, solution[TERMS], explained = 0.0f;
        const Pairing pairing = composed(start, inner);
        const float squares = to.floats ? regress<float>(to, pairing, patch, right) : regress<u8>(to, pairing, patch, right);
#pragma unroll
        for (int term = 0; term < TERMS; ++term) solution[term] = right[term];
        normal.solve(solution);
        const float step = update(inner, solution);
        bool near = solution[6] > 0.0f;
        for (int axis = 0; axis < 2; ++axis) {
            const float stretch = fabsf(inner.affine[axis][axis] - 1.0f) + fabsf(inner.affine[1 - axis][axis]);
            near &= fabsf(inner.to[axis]) < MAX_MOVE && stretch * RADIUS < MAX_MOVE;
        }
        if (!near) break;
        if (step >= SETTLED) continue;

        float along_x[TERMS] = {1.0f}, along_y[TERMS] = {0.0f, 1.0f};
        normal.solve(along_x), normal.solve(along_y);
#pragma unroll
        for (int term = 0; term < TERMS; ++term) explained = fmaf(solution[term], right[term], explained);
        const float worst = 0.5f * (along_x[0] + along_y[1]) + hypotf(0.5f * (along_x[0] - along_y[1]), along_x[1]);
        const float score = (right[6] - patch_sum * right[7] / weight) / sqrtf(patch_spread * (squares - right[7] * right[7] / weight));
        return {composed(start, inner), score, sqrtf(fmaxf(squares - explained, 0.0f) / weight * worst) / solution[6]};
    }
    return {};
}

KERNEL_RESIDENT(THREADS, 16) refine(Levels from, Levels to, const Pairing* starts, Fitted* fits) {
    __shared__ float patch[PITCH * PITCH];
    const Pairing start = starts[blockIdx.x];
#pragma unroll 5
    for (int index = lane_index(); index < PITCH * PITCH; index += WARP) {
        patch[index] = from.at(int(start.from[0]) - REACH + index % PITCH, int(start.from[1]) - REACH + index / PITCH);
    }
    __syncwarp();
    const Fitted fitted = fit(to, start, patch);
    if (lane_index() == 0) fits[blockIdx.x] = fitted;
}
