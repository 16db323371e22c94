// Evaluates a user's function, a thread for each particle. It includes nothing else, so all names are the user's.
#include "objective.cu"

extern "C" __global__ void tiepoint_evaluate(const double* points, int count, int dimensions, const double* data, double* values) {
    const int particle = blockIdx.x * blockDim.x + threadIdx.x;
    if (particle < count) values[particle] = objective(points + particle * dimensions, dimensions, data);
}
