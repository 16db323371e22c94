//! The triangles of a cell, for each choice of its corners that lie inside.
//!
//! Corner `x + 2y + 4z` is a bit of the case. Edge `4 axis + a + 2b` runs along `axis`, at a and b on the other two.
//! On each face the surface cuts off every run of inside corners by itself. That depends on the face alone, so
//! neighbouring cells agree, also where the face is ambiguous. The cuts join into loops, which are filled by fans that
//! lay no side in a face: each side of a triangle so belongs to exactly two.

use std::sync::LazyLock;

/// For each case, four bits for each corner of each triangle, and their number in the top four.
pub(super) static CASES: LazyLock<[u64; 256]> = LazyLock::new(|| std::array::from_fn(triangles));

pub(super) fn triangle_count(case: u64) -> u32 {
    (case >> 60) as u32
}

/// The corner at which an edge starts.
#[inline(always)]
pub(super) fn start_of(edge: usize) -> [usize; 3] {
    let (a, b) = (edge & 1, edge >> 1 & 1);
    [[0, a, b], [a, 0, b], [a, b, 0]][edge / 4]
}

fn edge_between(from: usize, to: usize) -> usize {
    let (axis, start) = ((from ^ to).ilog2() as usize, [0, 1, 2].map(|bit| (from & to) >> bit & 1));
    (4 * axis..4 * axis + 4).find(|&edge| start_of(edge) == start).expect("the corners are neighbours")
}

fn share_a_face(a: usize, b: usize) -> bool {
    (0..3).any(|axis| axis != a / 4 && axis != b / 4 && start_of(a)[axis] == start_of(b)[axis])
}

/// For each edge that the surface crosses, the next of its loop, anticlockwise as seen from outside the object.
fn cuts(case: usize) -> [Option<usize>; 12] {
    let (mut next, inside) = ([None; 12], |corner: usize| case >> corner & 1 == 1);
    for (axis, side) in (0..3).flat_map(|axis| [(axis, 0), (axis, 1)]) {
        let (u, v) = (1 << ((axis + 1) % 3), 1 << ((axis + 2) % 3));
        let round = if side == 1 { [0, u, u | v, v] } else { [0, v, u | v, u] };
        let corner = |step: usize| round[step % 4] | side << axis;
        for enter in (0..4).filter(|&step| !inside(corner(step)) && inside(corner(step + 1))) {
            let leave = (enter + 1..).find(|&step| !inside(corner(step + 1))).expect("a corner is outside");
            next[edge_between(corner(enter), corner(enter + 1))] =
                Some(edge_between(corner(leave), corner(leave + 1)));
        }
    }
    next
}

fn triangles(case: usize) -> u64 {
    let (mut next, mut corners) = (cuts(case), Vec::new());
    for first in 0..12 {
        let mut edges: Vec<_> =
            std::iter::successors(Some(first), |&edge| next[edge].take()).skip(1).collect();
        let count = edges.len();
        if count > 0 {
            let is_apex = |&apex: &usize| {
                (2..count - 1).all(|step| !share_a_face(edges[apex], edges[(apex + step) % count]))
            };
            let apex = (0..count).find(is_apex).expect("every loop has such a fan");
            edges.rotate_left(apex);
            corners.extend(edges[1..].windows(2).flat_map(|side| [edges[0], side[0], side[1]]));
        }
    }
    corners.iter().rev().fold(0, |packed, &edge| packed << 4 | edge as u64) | (corners.len() as u64 / 3) << 60
}
