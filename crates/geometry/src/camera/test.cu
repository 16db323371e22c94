#include "lens.cuh"

// One block for each lens and its point.
KERNEL(32) project(const Lens* lenses, const float3* points, float2* normalized) {
    if (threadIdx.x == 0) normalized[blockIdx.x] = lenses[blockIdx.x].project(points[blockIdx.x]);
}
