#include "common.cuh"

KERNEL(256) scan(u32* values, int count, u32* total) {
    const u32 sum = block_scan_in_place(values, count);
    if (threadIdx.x == 0) *total = sum;
}
