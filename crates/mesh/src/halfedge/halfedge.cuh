// Half-edges, as halfedge/mod.rs describes them.
#pragma once
#include "common.cuh"

constexpr u32 NONE = 0xffffffffu;
constexpr int OWNS_VERTEX = 3;

DEVICE u32 next(u32 corner) { return (corner & 3) == 2 ? corner - 2 : corner + 1; }
DEVICE u32 previous(u32 corner) { return (corner & 3) == 0 ? corner + 2 : corner - 1; }
DEVICE u32 slot(u32 corner) { return corner - (corner >> 2); }

template <typename Visit>
DEVICE void each_bit(u32 face, u32 bits, Visit visit) {
    for (; bits != 0; bits &= bits - 1) visit(4 * face + __ffs(bits) - 1);
}

struct Faces {
    const u32* vertices;
    const u32* twins;
    const u8* owners;
    const u32* edges;
    u32 count, vertex_count, edge_count;

    DEVICE u32 vertex(u32 corner) const { return __ldg(vertices + slot(corner)); }
    DEVICE u32 twin(u32 corner) const { return __ldg(twins + slot(corner)); }
    DEVICE u32 edge(u32 corner) const { return __ldg(edges + slot(corner)); }
    DEVICE u32 owned(u32 face) const { return __ldg(owners + face); }
    DEVICE u32 ahead(u32 corner) const { return vertex(next(corner)); }
    DEVICE u32 apex(u32 corner) const { return vertex(previous(corner)); }

    template <typename Visit>
    DEVICE void owned_edges(u32 face, Visit visit) const {
        each_bit(face, owned(face) & 7, visit);
    }

    template <typename Visit>
    DEVICE void owned_vertices(u32 face, Visit visit) const {
        each_bit(face, owned(face) >> OWNS_VERTEX, visit);
    }

    // Returns the last corner of an open fan, and NONE for a closed one.
    template <typename Visit>
    DEVICE u32 walk(u32 first, Visit visit) const {
        for (u32 corner = first;;) {
            const u32 across = twin(previous(corner));
            visit(corner);
            if (across == NONE) return corner;
            if (across == first) return NONE;
            corner = across;
        }
    }

    // The vertices before and after the half-edge of a crease, along the crease.
    DEVICE uint2 beyond(u32 crease) const {
        u32 onward = next(crease);
        while (twin(onward) != NONE) onward = next(twin(onward));
        return make_uint2(apex(walk(crease, [](u32) {})), ahead(onward));
    }
};
