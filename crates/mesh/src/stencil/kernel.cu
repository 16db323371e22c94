// The stencils of cpu.rs and butterfly.rs, for vectors of NUMBERS numbers of type Real. A thread takes one face.
#include "halfedge.cuh"

constexpr int THREADS = 256;
constexpr u8 CORNER = 2, STARTS_IRREGULAR = 2;

struct Value {
    Real numbers[NUMBERS];
};

template <typename Number>
DEVICE Value value_of(Number number) {
    Value value;
#pragma unroll
    for (int i = 0; i < NUMBERS; ++i) value.numbers[i] = number(i);
    return value;
}

DEVICE Value operator+(Value a, Value b) { return value_of([&](int i) { return a.numbers[i] + b.numbers[i]; }); }
DEVICE Value operator-(Value a, Value b) { return value_of([&](int i) { return a.numbers[i] - b.numbers[i]; }); }
DEVICE Value operator*(Value a, Real weight) { return value_of([&](int i) { return a.numbers[i] * weight; }); }
DEVICE Value load(const Value* value) { return value_of([&](int i) { return __ldg(value->numbers + i); }); }
DEVICE Value centroid(Value a, Value b, Value c) { return a + ((b - a) + (c - a)) * (1.0 / 3); }

struct Stencil {
    Faces faces;
    const u8 *pinned, *fans;
    const double* pulls;
    const Value *from, *other;
    Value* to;
    double heavy_ball[2];
    u32 tasks, coarse_vertices, depth;

    DEVICE Value at(u32 vertex) const { return load(from + vertex); }
    DEVICE bool is_pinned(u32 vertex) const { return vertex < coarse_vertices && pinned[vertex] != 0; }
    DEVICE bool is_corner(u32 vertex) const { return vertex < coarse_vertices && pinned[vertex] == CORNER; }

    // The values before and after the half-edge of a crease.
    DEVICE void along(u32 crease, Value& before, Value& after) const {
        const u32 a = faces.vertex(crease), b = faces.ahead(crease);
        const uint2 beyond = faces.beyond(crease);
        before = is_pinned(a) ? at(a) + (at(a) - at(b)) : at(beyond.x);
        after = is_pinned(b) ? at(b) + (at(b) - at(a)) : at(beyond.y);
    }

    template <typename Neighbour>
    DEVICE Value pulled(u32 first, Neighbour neighbour, Real crease_pull) const {
        const u32 vertex = faces.vertex(first);
        const Value own = at(vertex);
        if (is_pinned(vertex)) return own;
        Value sum = {};
        u32 count = 0;
        const u32 last = faces.walk(first, [&](u32 corner) { sum = sum + (at(neighbour(corner)) - own), ++count; });
        if (last != NONE && faces.ahead(first) != faces.apex(last)) {
            return own + ((at(faces.ahead(first)) - own) + (at(faces.apex(last)) - own)) * crease_pull;
        }
        return own + sum * __ldg(pulls + count);
    }

    DEVICE Value relaxed(u32 first, Real crease_pull) const {
        return pulled(first, [&](u32 corner) { return faces.ahead(corner); }, crease_pull);
    }

    template <typename Of>
    DEVICE void set_vertices(u32 face, Of value) const {
        faces.owned_vertices(face, [&](u32 corner) { to[faces.vertex(corner)] = value(corner); });
    }

    template <typename Of>
    DEVICE void set_middles(u32 face, Of value) const {
        faces.owned_edges(face, [&](u32 edge) {
            to[faces.vertex_count + faces.edge(edge)] = value(edge, at(faces.vertex(edge)) + at(faces.ahead(edge)));
        });
    }

    DEVICE void keep_vertices(u32 face) const {
        set_vertices(face, [&](u32 corner) { return at(faces.vertex(corner)); });
    }

    DEVICE void relax(u32 face) const {
        set_vertices(face, [&](u32 corner) { return relaxed(corner, __ldg(pulls + 2)); });
    }

    DEVICE void settle(u32 face) const {
        set_vertices(face, [&](u32 corner) {
            const u32 vertex = faces.vertex(corner);
            const Value own = at(vertex), residual = other[vertex] - relaxed(corner, pulls[2]);
            return own + residual * heavy_ball[0] + (own - to[vertex]) * heavy_ball[1];
        });
    }

    DEVICE void linear_step(u32 face) const {
        keep_vertices(face);
        set_middles(face, [](u32, Value ends) { return ends * 0.5; });
    }

    DEVICE void loop_step(u32 face) const {
        relax(face);
        set_middles(face, [&](u32 edge, Value ends) {
            const u32 twin = faces.twin(edge);
            if (twin == NONE || is_corner(faces.vertex(edge)) || is_corner(faces.ahead(edge))) return ends * 0.5;
            return ends * 0.5 + (at(faces.apex(edge)) + at(faces.apex(twin)) - ends) * 0.125;
        });
    }

    DEVICE void centres(u32 face) const {
        set_vertices(face, [&](u32 corner) { return relaxed(corner, 0); });
        const auto corner = [&](int k) { return at(faces.vertex(4 * face + k)); };
        to[faces.vertex_count + face] = centroid(corner(0), corner(1), corner(2));
    }

    DEVICE void thirds(u32 face) const {
        const auto centre_of = [&](u32 corner) { return faces.vertex_count + (corner >> 2); };
        set_vertices(face, [&](u32 first) { return pulled(first, centre_of, 4.0 / 27); });
        const Value centre = at(centre_of(4 * face));
        Value sum = {};
        u32 count = 3;
#pragma unroll
        for (int k = 0; k < 3; ++k) {
            const u32 twin = faces.twin(4 * face + k);
            sum = sum + (at(faces.vertex(4 * face + k)) - centre);
            if (twin != NONE) sum = sum + (at(centre_of(twin)) - centre), ++count;
        }
        to[centre_of(4 * face)] = centre + sum * __ldg(pulls + count);
        faces.owned_edges(face, [&](u32 edge) {
            const u32 a = faces.vertex(edge), b = faces.ahead(edge), twin = faces.twin(edge);
            Value near_a, near_b;
            if (twin == NONE) {
                const auto third = [](Value back, Value own, Value on) {
                    return own + ((back - own) + (on - own) * 10) * (1.0 / 27);
                };
                along(edge, near_a, near_b);
                near_a = third(near_a, at(a), at(b)), near_b = third(near_b, at(b), at(a));
            } else {
                const Value across = at(centre_of(twin));
                near_a = centroid(at(a), centre, across), near_b = centroid(at(b), centre, across);
            }
            Value* first = to + faces.vertex_count + faces.count + 2 * faces.edge(edge);
            first[a > b] = near_a, first[a < b] = near_b;
        });
    }

    DEVICE u32 coarse_slot(u32 corner) const { return slot(corner >> (2 * depth)); }

    // Visits each corner of a fan with 1, cos, sin, cos 2 and sin 2 of its angle.
    template <typename Visit>
    DEVICE void around(u32 first, double2 rotation, Visit visit) const {
        double x = 1, y = 0;
        faces.walk(first, [&](u32 corner) {
            const Real harmonics[5] = {1, Real(x), Real(y), Real(x * x - y * y), Real(2 * x * y)};
            visit(corner, harmonics);
            const double rotated = x * rotation.x - y * rotation.y;
            y = x * rotation.y + y * rotation.x, x = rotated;
        });
    }

    DEVICE void irregular_ends(u32 first) const {
        const Value own = at(faces.vertex(first));
        double count = 0;
        const u32 last = faces.walk(first, [&](u32) { count += 1; });
        double2 rotation;
        sincospi((last == NONE ? 2 : 1) / count, &rotation.y, &rotation.x);
        Value terms[5] = {};
        around(first, rotation, [&](u32 corner, const Real(&harmonics)[5]) {
            const Value spoke = at(faces.ahead(corner)) - own;
#pragma unroll
            for (int i = 0; i < 5; ++i) terms[i] = terms[i] + spoke * harmonics[i];
        });
        const double second = last == NONE ? min((count - 3) / 4, 0.5) : 0.5;
#pragma unroll
        for (int i = 0; i < 5; ++i) terms[i] = terms[i] * ((i == 0 ? 0.25 : i < 3 ? 1 : second) / count);
        if (last != NONE) {
            const Value chord = at(faces.ahead(first)) - at(faces.apex(last));
            const double bend = 2 * rotation.x * rotation.y / (rotation.x - (rotation.x * rotation.x - rotation.y * rotation.y)) / (4 * count);
            terms[0] = terms[3] = {}, terms[1] = chord * 0.25, terms[4] = terms[4] - chord * bend;
        }
        around(first, rotation, [&](u32 corner, const Real(&harmonics)[5]) {
            Value point = {};
#pragma unroll
            for (int i = 0; i < 5; ++i) point = point + terms[i] * harmonics[i];
            to[coarse_slot(corner)] = own + point;
        });
    }

    DEVICE void butterfly_ends(u32 face) const {
        u32 starts = 0;
        for (int k = 0; k < 3; ++k) starts |= (fans[3 * face + k] == STARTS_IRREGULAR) << k;
        each_bit(face, starts, [&](u32 corner) {
            for (u32 split = 0; split < depth; ++split) corner = corner << 2 | (corner & 3);
            irregular_ends(corner);
        });
    }

    DEVICE bool starts_irregular(u32 edge) const {
        return faces.vertex(edge) < coarse_vertices && fans[coarse_slot(edge)] != 0;
    }

    DEVICE Value bulge(u32 edge, u32 twin) const {
        const Value c = at(faces.apex(edge)), d = at(faces.apex(twin));
        const u32 ca = faces.twin(previous(edge)), db = faces.twin(previous(twin));
        const u32 bc = faces.twin(next(edge)), ad = faces.twin(next(twin));
        if ((ca == NONE && db == NONE) || (bc == NONE && ad == NONE)) return {};
        const auto wing = [&](u32 side) { return at(faces.apex(side)); };
        const auto pair = [&](u32 c_side, u32 d_side, u32 start, u32 end) {
            if (c_side != NONE && d_side != NONE) return wing(c_side) + wing(d_side);
            const Value reach = (at(faces.vertex(start)) - at(faces.vertex(end))) * 2 + (c - d);
            return c_side == NONE ? wing(d_side) * 2 + reach : wing(c_side) * 2 - reach;
        };
        return (c + d - pair(ca, db, edge, twin)) + (c + d - pair(bc, ad, twin, edge));
    }

    DEVICE void butterfly_step(u32 face) const {
        keep_vertices(face);
        set_middles(face, [&](u32 edge, Value ends) {
            const u32 twin = faces.twin(edge);
            if (twin == NONE) {
                Value before, after;
                along(edge, before, after);
                return ends * 0.5 + (ends - (before + after)) * (1.0 / 16);
            }
            const bool first = starts_irregular(edge), second = starts_irregular(twin);
            if (!first && !second) return ends * 0.5 + bulge(edge, twin) * (1.0 / 16);
            return (other[coarse_slot(first ? edge : twin)] + other[coarse_slot(second ? twin : edge)]) * 0.5;
        });
    }
};

#define EACH_FACE(rule)                                                       \
    KERNEL(THREADS) rule(const Stencil stencil) {                             \
        if (thread_in_grid() < stencil.tasks) stencil.rule(thread_in_grid()); \
    }

EACH_FACE(loop_step)
EACH_FACE(linear_step)
EACH_FACE(butterfly_ends)
EACH_FACE(butterfly_step)
EACH_FACE(centres)
EACH_FACE(thirds)
EACH_FACE(relax)
EACH_FACE(settle)

KERNEL(THREADS) normals(Faces fans, Faces surface, const Value* positions, float3* normals) {
    if (thread_in_grid() >= fans.count) return;
    fans.owned_vertices(thread_in_grid(), [&](u32 first) {
        const Value own = load(positions + surface.vertex(first));
        const auto spoke = [&](u32 vertex) {
            const Value to = load(positions + vertex) - own;
            return make_float3(to.numbers[0], to.numbers[1], NUMBERS > 2 ? to.numbers[2 % NUMBERS] : 0);
        };
        float3 a = spoke(surface.ahead(first));
        float x = 0, y = 0, z = 0;
        fans.walk(first, [&](u32 corner) {
            const float3 b = spoke(surface.apex(corner));
            x += a.y * b.z - a.z * b.y, y += a.z * b.x - a.x * b.z, z += a.x * b.y - a.y * b.x;
            a = b;
        });
        const float most = fmaxf(fmaxf(fabsf(x), fabsf(y)), fabsf(z));
        x /= most, y /= most, z /= most;
        const float length = sqrtf(x * x + y * y + z * z);
        normals[fans.vertex(first)] =
            length >= 1 ? make_float3(x / length, y / length, z / length) : make_float3(0, 0, 1);
    });
}
