// The test functions, as an objective. `data` is the function's number in `TestFunction`, whether it is
// rotated, and then the rows of the rotation.
enum Function { SPHERE, ROSENBROCK, RASTRIGIN, ACKLEY, GRIEWANK };

constexpr double TAU = 6.283185307179586, E = 2.718281828459045;

// A coordinate of the point, counted from the minimum and rotated.
__device__ double coordinate(const double* x, int dimensions, const double* data, int axis) {
    const double centre = int(data[0]) == ROSENBROCK ? 1.0 : 0.0;
    if (data[1] == 0.0) return x[axis] - centre;
    double sum = 0.0;
    for (int other = 0; other < dimensions; ++other) sum += data[2 + axis * dimensions + other] * (x[other] - centre);
    return sum;
}

__device__ double objective(const double* x, int dimensions, const double* data) {
    const int function = int(data[0]);
    double squares = 0.0, sum = 0.0, product = 1.0, last = 0.0;
    for (int axis = 0; axis < dimensions; ++axis) {
        const double z = coordinate(x, dimensions, data, axis), valley = z - last * (last + 2.0);
        squares += z * z;
        if (function == ROSENBROCK && axis > 0) sum += 100.0 * (valley * valley) + last * last;
        if (function == RASTRIGIN || function == ACKLEY) sum += 1.0 - cos(TAU * z);
        if (function == GRIEWANK) product *= cos(z / sqrt(axis + 1.0));
        last = z;
    }
    switch (function) {
        case SPHERE: return squares;
        case ROSENBROCK: return sum;
        case RASTRIGIN: return squares + 10.0 * sum;
        case ACKLEY: return -20.0 * expm1(-0.2 * sqrt(squares / dimensions)) - E * expm1(-sum / dimensions);
        default: return squares / 4000.0 + (1.0 - product);
    }
}
