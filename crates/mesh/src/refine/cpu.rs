//! The rules of refinement on the CPU.

use std::array::from_fn;

use rayon::prelude::*;

use super::Split;
use crate::halfedge::{Faces, Level, NONE, OWNS_VERTEX, next, previous, slot};

const TASK: usize = 1 << 12;

/// What the `N` children of a face are. Each list is written in a pass of its own, which computes no other.
struct Children<const N: usize> {
    triangles: [[u32; 3]; N],
    twins: [[u32; 3]; N],
    owners: [u8; N],
    edges: [[u32; 3]; N],
}

pub fn refine(parent: Faces, split: Split, level: &mut Level) {
    macro_rules! fill {
        ($rule:ident: $($list:ident),+) => {{
            $(fill(level.$list.host_mut(), #[inline(always)] move |face| $rule(&parent, face).$list);)+
        }};
    }
    match split {
        Split::Four => fill!(four: triangles, twins, owners, edges),
        Split::Three => fill!(three: triangles, twins, owners),
        Split::Nine => fill!(nine: triangles, twins, owners, edges),
    }
}

fn fill<T: Send, const N: usize>(list: &mut [T], children: impl Fn(u32) -> [T; N] + Sync) {
    list.as_chunks_mut().0.par_chunks_mut(TASK).enumerate().for_each(|(task, families)| {
        for (face, family) in ((task * TASK) as u32..).zip(families) {
            *family = children(face);
        }
    });
}

/// The lists of one face.
struct Face {
    vertices: [u32; 3],
    twins: [u32; 3],
    edges: [u32; 3],
    owners: u8,
}

impl Face {
    #[inline(always)]
    fn of(parent: &Faces, face: u32) -> Self {
        let row =
            |list: &[u32]| <[u32; 3]>::try_from(&list[3 * face as usize..][..3]).expect("three are three");
        let owners = parent.owners[face as usize];
        Self { vertices: row(parent.vertices), twins: row(parent.twins), edges: row(parent.edges), owners }
    }

    /// 1 if half-edge `k` starts at the higher vertex of its edge.
    #[inline(always)]
    fn falls(&self, k: usize) -> u32 {
        u32::from(self.vertices[k] > self.vertices[(k + 1) % 3])
    }

    #[inline(always)]
    fn owns_edge(&self, k: usize) -> u8 {
        self.owners >> k & 1
    }

    #[inline(always)]
    fn owns_vertex(&self, k: usize) -> u8 {
        self.owners >> OWNS_VERTEX >> k & 1
    }

    /// A piece of the twin of half-edge `k`, if it has one.
    #[inline(always)]
    fn across(&self, k: usize, piece: impl Fn(u32) -> u32) -> u32 {
        if self.twins[k] == NONE { NONE } else { piece(self.twins[k]) }
    }
}

#[inline(always)]
fn four(parent: &Faces, face: u32) -> Children<4> {
    let own = Face::of(parent, face);
    let middles = own.edges.map(|edge| parent.vertex_count + edge);
    let inner = |k: usize| 2 * parent.edge_count + 3 * face + k as u32;
    let corner = |child: usize, k: usize| 16 * face + (4 * child + k) as u32;
    let mut children = Children {
        triangles: [middles; 4],
        twins: [from_fn(|k| corner((k + 1) % 3, (k + 2) % 3)); 4],
        owners: [7; 4],
        edges: [from_fn(inner); 4],
    };
    for k in 0..3 {
        let (after, before) = ((k + 1) % 3, (k + 2) % 3);
        let (triangle, twins, edges) =
            (&mut children.triangles[k], &mut children.twins[k], &mut children.edges[k]);
        (triangle[k], triangle[after], triangle[before]) = (own.vertices[k], middles[k], middles[before]);
        twins[k] = own.across(k, |twin| next(twin) << 2 | twin & 3);
        twins[after] = corner(3, before);
        twins[before] = own.across(before, |twin| twin << 2 | twin & 3);
        edges[k] = 2 * own.edges[k] + own.falls(k);
        edges[after] = inner(before);
        edges[before] = 2 * own.edges[before] + 1 - own.falls(before);
        let owns_middle = own.owns_edge(before) << before;
        children.owners[k] =
            own.owners & (1 | 1 << OWNS_VERTEX) << k | owns_middle | owns_middle << OWNS_VERTEX;
    }
    children
}

#[inline(always)]
fn three(parent: &Faces, face: u32) -> Children<3> {
    let own = Face::of(parent, face);
    let centre = |corner: u32| parent.vertex_count + (corner >> 2);
    let child = |corner: u32| 4 * slot(corner) as u32;
    let twins = |k: usize| {
        let (corner, before) = (4 * face + k as u32, own.twins[(k + 2) % 3]);
        [
            own.across(k, |twin| child(next(twin)) + 2),
            if own.twins[k] == NONE { child(next(corner)) + 2 } else { child(own.twins[k]) + 1 },
            if before == NONE { child(previous(corner)) + 1 } else { child(before) },
        ]
    };
    let second =
        |k: usize| if own.twins[k] == NONE { own.vertices[(k + 1) % 3] } else { centre(own.twins[k]) };
    Children {
        triangles: from_fn(|k| [own.vertices[k], second(k), centre(4 * face)]),
        twins: from_fn(twins),
        owners: from_fn(|k| (own.owns_vertex(k) | u8::from(k == 0) << 2) << OWNS_VERTEX),
        edges: [[NONE; 3]; 3],
    }
}

#[inline(always)]
fn nine(parent: &Faces, face: u32) -> Children<9> {
    let own = Face::of(parent, face);
    let centre = parent.vertex_count + face;
    let thirds = |k: usize| parent.vertex_count + parent.count() + 2 * own.edges[k];
    let (p, q) = (|k: usize| thirds(k) + own.falls(k), |k: usize| thirds(k) + 1 - own.falls(k));
    // The first corner of the first child of a corner; its three children follow each other.
    let family = |corner: u32| 12 * slot(corner) as u32;
    let inner = |k: usize| 3 * parent.edge_count + 9 * face + 3 * k as u32;
    let mut children =
        Children { triangles: [[0; 3]; 9], twins: [[0; 3]; 9], owners: [0; 9], edges: [[0; 3]; 9] };
    for k in 0..3 {
        let (after, before) = ((k + 1) % 3, (k + 2) % 3);
        let [here, ahead, behind] = [k, after, before].map(|k| family(4 * face + k as u32));
        children.triangles.as_chunks_mut().0[k] =
            [[own.vertices[k], p(k), q(before)], [p(k), q(k), centre], [p(k), centre, q(before)]];
        children.twins.as_chunks_mut().0[k] = [
            [own.across(k, |twin| family(next(twin)) + 2), here + 10, own.across(before, family)],
            [own.across(k, |twin| family(twin) + 4), ahead + 9, here + 8],
            [here + 6, behind + 5, here + 1],
        ];
        children.edges.as_chunks_mut().0[k] = [
            [
                3 * own.edges[k] + 2 * own.falls(k),
                inner(k) + 2,
                3 * own.edges[before] + 2 - 2 * own.falls(before),
            ],
            [3 * own.edges[k] + 1, inner(after) + 1, inner(k)],
            [inner(k), inner(k) + 1, inner(k) + 2],
        ];
        let with_vertex = |edges: u8| edges | edges << OWNS_VERTEX;
        children.owners.as_chunks_mut().0[k] = [
            own.owns_edge(k) | own.owns_vertex(k) << OWNS_VERTEX | with_vertex(own.owns_edge(before) << 2),
            with_vertex(own.owns_edge(k)),
            7 | u8::from(k == 0) << (OWNS_VERTEX + 1),
        ];
    }
    children
}
