// Images that another library keeps on a GPU, in any sample type and layout. Grey levels round as in grey.rs.
#include "common.cuh"

constexpr int THREADS = 256;
// As in planar.rs and grey.rs.
constexpr double FILL_VALUE = 1e30;
constexpr float LEAST_LEVEL = -1024.0f, GREATEST_LEVEL = 3072.0f;

enum Type : u32 { U8, I8, U16, I16, U32, I32, F32, F64 };

template <typename T>
DEVICE void put_nearest(char* at, double value, double least, double greatest) {
    *reinterpret_cast<T*>(at) = isnan(value) ? T(0) : T(rint(fmin(fmax(value, least), greatest)));
}

// Mirrors `View` in mod.rs.
struct View {
    char* address;
    long long strides[3];
    u32 width, height, bands;
    Type type;

    DEVICE u64 pixels() const { return u64(width) * height; }

    DEVICE char* at(u32 pixel, u32 band) const {
        return address + pixel % width * strides[0] + pixel / width * strides[1] + band * strides[2];
    }

    DEVICE double load(u32 pixel, u32 band) const {
        const char* from = at(pixel, band);
        switch (type) {
            case U8: return *reinterpret_cast<const u8*>(from);
            case I8: return *reinterpret_cast<const signed char*>(from);
            case U16: return *reinterpret_cast<const u16*>(from);
            case I16: return *reinterpret_cast<const short*>(from);
            case U32: return *reinterpret_cast<const u32*>(from);
            case I32: return *reinterpret_cast<const int*>(from);
            case F32: return *reinterpret_cast<const float*>(from);
            default: return *reinterpret_cast<const double*>(from);
        }
    }

    DEVICE void store(u32 pixel, u32 band, double value) const {
        char* to = at(pixel, band);
        switch (type) {
            case U8: return put_nearest<u8>(to, value, 0.0, 255.0);
            case I8: return put_nearest<signed char>(to, value, -128.0, 127.0);
            case U16: return put_nearest<u16>(to, value, 0.0, 65535.0);
            case I16: return put_nearest<short>(to, value, -32768.0, 32767.0);
            case U32: return put_nearest<u32>(to, value, 0.0, 4294967295.0);
            case I32: return put_nearest<int>(to, value, -2147483648.0, 2147483647.0);
            case F32: *reinterpret_cast<float*>(to) = value; return;
            default: *reinterpret_cast<double*>(to) = value;
        }
    }

    DEVICE double luma(u32 pixel) const {
        if (bands == 3) {
            const double red = load(pixel, 0), green = load(pixel, 1), blue = load(pixel, 2);
            if (type == U8) return (19595 * u32(red) + 38470 * u32(green) + 7471 * u32(blue) + 0x8000) >> 16;
            return 0.299 * red + 0.587 * green + 0.114 * blue;
        }
        double mean = 0.0;
        for (u32 band = 0; band < bands; ++band) mean += bands == 1 ? load(pixel, band) : load(pixel, band) / bands;
        return type == U8 ? rint(mean) : mean;
    }
};

// Rounds to multiples of `step`, unless that is 0.
KERNEL(THREADS) copy(View from, View to, float step) {
    const u32 pixel = thread_in_grid();
    if (pixel >= to.pixels()) return;
    for (u32 band = 0; band < to.bands; ++band) {
        const double value = from.load(pixel, band);
        to.store(pixel, band, step == 0.0f ? value : rintf(float(value) / step) * step);
    }
}

KERNEL(THREADS) grey(View from, View to, double low, double gain) {
    const u32 pixel = thread_in_grid();
    if (pixel < to.pixels()) to.store(pixel, 0, fminf(fmaxf((from.luma(pixel) - low) * gain, LEAST_LEVEL), GREATEST_LEVEL));
}

KERNEL(THREADS) gather(View from, const u32* pixels, double* lumas, u32 count) {
    const u32 at = thread_in_grid();
    if (at < count) lumas[at] = from.luma(pixels[at]);
}

KERNEL(THREADS) find_missing(View from, u32* found) {
    const u32 pixel = thread_in_grid();
    if (pixel >= from.pixels()) return;
    for (u32 band = 0; band < from.bands; ++band) {
        if (!(fabs(from.load(pixel, band)) < FILL_VALUE)) atomicOr(found, 1u);
    }
}
