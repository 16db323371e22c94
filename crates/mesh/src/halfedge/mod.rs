//! Half-edges without pointers.
//!
//! Corner `k` of face `f` has the number `4f + k`, and so has the half-edge that leaves it. The next and the
//! previous one follow from that number. Only what crosses an edge is stored.
//!
//! A *crease* is an edge whose half-edges have no twin: a boundary, a sharp edge, or one of many faces. A *fan* is
//! the faces around a vertex that are joined by twins. An open fan starts at the half-edge that has no twin.
//!
//! Each edge is *owned* by one of its half-edges, and each vertex by the first corner of one of its fans. Work is
//! shared out by faces, and a face computes what it owns.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::Buffer;
use tiepoint_core::cuda::DevicePointer;

/// The twin of a crease's half-edge.
pub const NONE: u32 = u32::MAX;
/// In a face's byte of owners, bit `k` is for its edge `k`, and bit `OWNS_VERTEX + k` for its vertex `k`.
pub const OWNS_VERTEX: u32 = 3;
/// The same, for kernels.
pub const HEADER: (&str, &str) = ("halfedge.cuh", include_str!("halfedge.cuh"));

#[inline(always)]
pub fn next(corner: u32) -> u32 {
    corner + 1 - 3 * (corner >> 1 & 1)
}

#[inline(always)]
pub fn previous(corner: u32) -> u32 {
    corner + 2 - 3 * ((corner | corner >> 1) & 1)
}

/// Where a corner is, in a list of three values for each face.
#[inline(always)]
pub fn slot(corner: u32) -> usize {
    (corner - (corner >> 2)) as usize
}

/// The inverse of [`slot`].
pub fn corner_at(slot: u32) -> u32 {
    slot + slot / 3
}

/// All corners of so many faces.
pub fn corners(faces: usize) -> impl DoubleEndedIterator<Item = u32> {
    (0..3 * faces as u32).map(corner_at)
}

/// The connectivity of one level, on the device. The finest level leaves out what nothing reads.
pub struct Level {
    pub triangles: Buffer<[u32; 3]>,
    pub twins: Buffer<[u32; 3]>,
    pub owners: Buffer<u8>,
    /// The number of each half-edge's edge.
    pub edges: Buffer<[u32; 3]>,
    pub vertex_count: usize,
    pub edge_count: usize,
    /// Whether its faces are those of a coarser level, each split in four.
    pub quartered: bool,
}

impl Level {
    pub fn host(&self) -> Faces<'_> {
        Faces {
            vertices: self.triangles.host().as_flattened(),
            twins: self.twins.host().as_flattened(),
            owners: self.owners.host(),
            edges: self.edges.host().as_flattened(),
            vertex_count: self.vertex_count as u32,
            edge_count: self.edge_count as u32,
            quartered: self.quartered,
        }
    }

    pub fn on_gpu(&self) -> GpuFaces {
        GpuFaces {
            lists: [
                self.triangles.pointer(),
                self.twins.pointer(),
                self.owners.pointer(),
                self.edges.pointer(),
            ],
            counts: [self.triangles.len(), self.vertex_count, self.edge_count, 0].map(|count| count as u32),
        }
    }
}

/// `Faces` of `halfedge.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct GpuFaces {
    lists: [DevicePointer; 4],
    counts: [u32; 4],
}

/// A level's connectivity, to read on the host.
#[derive(Clone, Copy)]
pub struct Faces<'a> {
    pub vertices: &'a [u32],
    pub twins: &'a [u32],
    pub owners: &'a [u8],
    pub edges: &'a [u32],
    pub vertex_count: u32,
    pub edge_count: u32,
    pub quartered: bool,
}

impl Faces<'_> {
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.vertices.len() as u32 / 3
    }

    #[inline(always)]
    pub fn vertex(&self, corner: u32) -> u32 {
        self.vertices[slot(corner)]
    }

    #[inline(always)]
    pub fn twin(&self, corner: u32) -> u32 {
        self.twins[slot(corner)]
    }

    #[inline(always)]
    pub fn edge(&self, corner: u32) -> u32 {
        self.edges[slot(corner)]
    }

    /// The vertex that the half-edge goes to.
    #[inline(always)]
    pub fn ahead(&self, corner: u32) -> u32 {
        self.vertex(next(corner))
    }

    /// The vertex that faces the half-edge.
    #[inline(always)]
    pub fn apex(&self, corner: u32) -> u32 {
        self.vertex(previous(corner))
    }

    /// Calls `visit` with each half-edge of `face` that owns its edge.
    #[inline(always)]
    pub fn owned_edges(&self, face: u32, visit: impl FnMut(u32)) {
        each_bit(face, self.owners[face as usize] & 7, visit);
    }

    /// Calls `visit` with each corner of `face` that owns its vertex.
    #[inline(always)]
    pub fn owned_vertices(&self, face: u32, visit: impl FnMut(u32)) {
        each_bit(face, self.owners[face as usize] >> OWNS_VERTEX, visit);
    }

    /// Visits the corners of a fan from `first` on, anticlockwise. Returns the last one if the fan is open.
    #[inline(always)]
    pub fn walk(&self, first: u32, mut visit: impl FnMut(u32)) -> Option<u32> {
        if self.quartered && next(first) & 3 == first >> 2 & 3 {
            // The middle of a split edge has three faces on each side, which are found with no chain of reads.
            let outer = |corner: u32| (corner & !15) + 5 * (corner & 3);
            let across = self.twin(outer(first));
            for side in [first, across] {
                if side == NONE {
                    return Some(next(outer(first)));
                }
                visit(side);
                visit(side | 12);
                visit(next(outer(side)));
            }
            return None;
        }
        let mut corner = first;
        loop {
            visit(corner);
            match self.twin(previous(corner)) {
                NONE => return Some(corner),
                across if across == first => return None,
                across => corner = across,
            }
        }
    }

    /// The vertices before and after the half-edge of a crease, along the crease.
    pub fn beyond(&self, crease: u32) -> [u32; 2] {
        let last = self.walk(crease, |_| ()).expect("a fan that starts at a crease is open");
        let mut onward = next(crease);
        while self.twin(onward) != NONE {
            onward = next(self.twin(onward));
        }
        [self.apex(last), self.ahead(onward)]
    }
}

#[inline(always)]
fn each_bit(face: u32, mut bits: u8, mut visit: impl FnMut(u32)) {
    while bits != 0 {
        visit(4 * face + bits.trailing_zeros());
        bits &= bits - 1;
    }
}
