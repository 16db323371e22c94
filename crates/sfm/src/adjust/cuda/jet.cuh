// A number with its derivatives by three variables. Arithmetic on it applies the chain rule, so a formula gives its own
// exact Jacobian.
#pragma once
#include "common.cuh"

struct Jet {
    static constexpr int VARIABLES = 3;

    float value, by[VARIABLES];

    DEVICE Jet(float constant = 0.0f) : value(constant), by{} {}
};

// A function's `value`, with its derivatives by its arguments `a` and `b`.
DEVICE Jet chain(float value, float by_a, Jet a, float by_b = 0.0f, Jet b = Jet()) {
    Jet result(value);
#pragma unroll
    for (int i = 0; i < Jet::VARIABLES; ++i) result.by[i] = fmaf(by_a, a.by[i], by_b * b.by[i]);
    return result;
}

DEVICE bool operator<(Jet a, Jet b) { return a.value < b.value; }
DEVICE Jet operator+(Jet a, Jet b) { return chain(a.value + b.value, 1.0f, a, 1.0f, b); }
DEVICE Jet operator-(Jet a, Jet b) { return chain(a.value - b.value, -1.0f, b, 1.0f, a); }
DEVICE Jet operator*(Jet a, Jet b) { return chain(a.value * b.value, b.value, a, a.value, b); }

DEVICE Jet operator/(Jet a, Jet b) {
    const float inverse = 1.0f / b.value, quotient = a.value * inverse;
    return chain(quotient, inverse, a, -quotient * inverse, b);
}

DEVICE Jet sqrt(Jet a) { return chain(sqrtf(a.value), 0.5f / sqrtf(a.value), a); }
DEVICE Jet tan(Jet a) { return chain(tanf(a.value), 1.0f + tanf(a.value) * tanf(a.value), a); }

DEVICE Jet atan2(Jet y, Jet x) {
    const float inverse = 1.0f / (x.value * x.value + y.value * y.value);
    return chain(atan2f(y.value, x.value), x.value * inverse, y, -y.value * inverse, x);
}
