// Kernels that do nothing but read, or multiply and add.
#include "common.cuh"

constexpr int THREADS = 256, CHAINS = 8, ROUNDS = 4096;

// The values are zeros, so nothing is written; the compiler cannot know.
KERNEL(THREADS) read_all(float4* values, u32 count) {
    float sum = 0;
#pragma unroll 4
    for (u32 index = thread_in_grid(); index < count; index += threads_in_grid()) {
        const float4 four = values[index];
        sum += four.x + four.y + four.z + four.w;
    }
    if (sum == 1) values->x = sum;
}

KERNEL(THREADS) multiply_add(float4* values, u32) {
    const float factor = values->y;
    float chains[CHAINS], sum = 0;
#pragma unroll
    for (int i = 0; i < CHAINS; ++i) chains[i] = threadIdx.x + i;
#pragma unroll 64
    for (int round = 0; round < ROUNDS; ++round) {
#pragma unroll
        for (float& chain : chains) chain = fmaf(chain, factor, 2);
    }
#pragma unroll
    for (float chain : chains) sum += chain;
    if (sum == 1) values->x = sum;
}
