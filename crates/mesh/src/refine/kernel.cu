// The rules of refine/mod.rs. A thread takes one face of the parent.
#include "halfedge.cuh"

constexpr int THREADS = 128;
constexpr int FANS = 1, EDGES = 2;

template <int N>
struct Children {
    u32 triangles[N][3], twins[N][3], edges[N][3];
    u8 owners[N];
};

struct Face {
    u32 index, vertices[3], twins[3], edges[3], owners;

    // The threads past the last face repeat it, and store nothing. Twins are read only if something needs them.
    DEVICE Face(const Faces& parent, bool linked) : index(min(u32(thread_in_grid()), parent.count - 1)) {
        owners = linked ? parent.owned(index) : 0;
#pragma unroll
        for (int k = 0; k < 3; ++k) {
            vertices[k] = parent.vertex(4 * index + k);
            edges[k] = parent.edge(4 * index + k);
            twins[k] = linked ? parent.twin(4 * index + k) : NONE;
        }
    }

    DEVICE u32 falls(int k) const { return vertices[k] > vertices[(k + 1) % 3]; }
    DEVICE u32 owns_edge(int k) const { return owners >> k & 1; }
    DEVICE u32 owns_vertex(int k) const { return owners >> (OWNS_VERTEX + k) & 1; }
    DEVICE u32 across(int k, u32 piece) const { return twins[k] == NONE ? NONE : piece; }
};

DEVICE void set(u32 (&row)[3], u32 first, u32 second, u32 third) { row[0] = first, row[1] = second, row[2] = third; }
DEVICE u32 with_vertex(u32 edges) { return edges | edges << OWNS_VERTEX; }

// Writes the rows of a whole warp through shared memory, so that each store fills its sectors.
template <int N>
DEVICE void store_rows(const u32 (&rows)[N][3], const u32* list, u32 parents) {
    constexpr int WORDS = 3 * N;
    __shared__ __align__(16) u32 staged[THREADS / WARP][WARP * WORDS];
    u32* words = staged[warp_index()];
    const u32 first = thread_in_grid() - lane_index();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < WORDS; ++i) words[lane_index() * WORDS + i] = rows[i / 3][i % 3];
    __syncwarp();
    u32* target = const_cast<u32*>(list) + u64(first) * WORDS;
    if (first + WARP <= parents) {
#pragma unroll
        for (int i = lane_index(); i < WARP * WORDS / 4; i += WARP) {
            reinterpret_cast<uint4*>(target)[i] = reinterpret_cast<const uint4*>(words)[i];
        }
    } else if (first < parents) {
        for (u32 i = lane_index(); i < (parents - first) * WORDS; i += WARP) target[i] = words[i];
    }
}

template <int N>
DEVICE void store(const Children<N>& children, const Faces& parent, const Faces& level, int detail) {
    store_rows(children.triangles, level.vertices, parent.count);
    if (detail >= FANS) store_rows(children.twins, level.twins, parent.count);
    if (detail >= EDGES) store_rows(children.edges, level.edges, parent.count);
    if (detail >= FANS && thread_in_grid() < parent.count) {
#pragma unroll
        for (int i = 0; i < N; ++i) const_cast<u8*>(level.owners)[thread_in_grid() * N + i] = children.owners[i];
    }
}

KERNEL(THREADS) split_in_four(Faces parent, Faces level, int detail) {
    const Face own(parent, detail >= FANS);
    const auto middle = [&](int k) { return parent.vertex_count + own.edges[k]; };
    const auto inner = [&](int k) { return 2 * parent.edge_count + 3 * own.index + k; };
    const auto corner = [&](int child, int k) { return 16 * own.index + 4 * child + k; };
    Children<4> children;
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        const int after = (k + 1) % 3, before = (k + 2) % 3;
        auto &triangle = children.triangles[k], &twins = children.twins[k], &edges = children.edges[k];
        triangle[k] = own.vertices[k], triangle[after] = middle(k), triangle[before] = middle(before);
        twins[k] = own.across(k, next(own.twins[k]) << 2 | (own.twins[k] & 3));
        twins[after] = corner(3, before);
        twins[before] = own.across(before, own.twins[before] << 2 | (own.twins[before] & 3));
        edges[k] = 2 * own.edges[k] + own.falls(k);
        edges[after] = inner(before);
        edges[before] = 2 * own.edges[before] + 1 - own.falls(before);
        children.owners[k] = (own.owners & with_vertex(1 << k)) | with_vertex(own.owns_edge(before) << before);
        children.triangles[3][k] = middle(k);
        children.twins[3][k] = corner(after, before);
        children.edges[3][k] = inner(k);
    }
    children.owners[3] = 7;
    store(children, parent, level, detail);
}

KERNEL(THREADS) split_in_three(Faces parent, Faces level, int detail) {
    const Face own(parent, true);
    const auto centre = [&](u32 corner) { return parent.vertex_count + (corner >> 2); };
    const auto child = [](u32 corner) { return 4 * slot(corner); };
    Children<3> children = {};
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        const u32 corner = 4 * own.index + k, twin = own.twins[k], before = own.twins[(k + 2) % 3];
        set(children.triangles[k], own.vertices[k], twin == NONE ? own.vertices[(k + 1) % 3] : centre(twin),
            centre(corner));
        set(children.twins[k], own.across(k, child(next(twin)) + 2),
            twin == NONE ? child(next(corner)) + 2 : child(twin) + 1,
            before == NONE ? child(previous(corner)) + 1 : child(before));
        children.owners[k] = (own.owns_vertex(k) | (k == 0) << 2) << OWNS_VERTEX;
    }
    store(children, parent, level, detail);
}

KERNEL(THREADS) split_in_nine(Faces parent, Faces level, int detail) {
    const Face own(parent, detail >= FANS);
    const u32 centre = parent.vertex_count + own.index;
    const auto thirds = [&](int k) { return parent.vertex_count + parent.count + 2 * own.edges[k]; };
    const auto family = [](u32 corner) { return 12 * slot(corner); };
    const auto inner = [&](int k) { return 3 * parent.edge_count + 9 * own.index + 3 * k; };
    Children<9> children;
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        const int after = (k + 1) % 3, before = (k + 2) % 3, first = 3 * k;
        const u32 p = thirds(k) + own.falls(k), q = thirds(k) + 1 - own.falls(k);
        const u32 q_before = thirds(before) + 1 - own.falls(before), here = family(4 * own.index + k);
        set(children.triangles[first], own.vertices[k], p, q_before);
        set(children.triangles[first + 1], p, q, centre);
        set(children.triangles[first + 2], p, centre, q_before);
        set(children.twins[first], own.across(k, family(next(own.twins[k])) + 2), here + 10,
            own.across(before, family(own.twins[before])));
        set(children.twins[first + 1], own.across(k, family(own.twins[k]) + 4), family(4 * own.index + after) + 9,
            here + 8);
        set(children.twins[first + 2], here + 6, family(4 * own.index + before) + 5, here + 1);
        set(children.edges[first], 3 * own.edges[k] + 2 * own.falls(k), inner(k) + 2,
            3 * own.edges[before] + 2 - 2 * own.falls(before));
        set(children.edges[first + 1], 3 * own.edges[k] + 1, inner(after) + 1, inner(k));
        set(children.edges[first + 2], inner(k), inner(k) + 1, inner(k) + 2);
        children.owners[first] =
            own.owns_edge(k) | own.owns_vertex(k) << OWNS_VERTEX | with_vertex(own.owns_edge(before) << 2);
        children.owners[first + 1] = with_vertex(own.owns_edge(k));
        children.owners[first + 2] = 7 | (k == 0) << (OWNS_VERTEX + 1);
    }
    store(children, parent, level, detail);
}
