//! Welds the vertices of a triangle soup that differ only by rounding.
//!
//! Only vertices on open edges are welded, so a closed surface stays as it is. None moves by more than a small share of
//! its shortest edge, so no triangle collapses, however small it is.

use crate::cage::leaders;

/// The farthest that a vertex is moved, as a share of its shortest edge.
const EDGE_SHARE: f64 = 0.1;
/// Vertices are welded in rounds, each with a distance this many times the last one's.
const ROUND_FACTOR: f64 = 4.0;
const ROUNDS: i32 = 20;

/// Welds the vertices on open edges that lie within `tolerance` of each other, and renumbers the rest in their order.
pub fn close_cracks(positions: &mut Vec<[f64; 3]>, triangles: &mut [[u32; 3]], tolerance: f64) {
    let mut open = open_vertices(positions.len(), triangles);
    if open.is_empty() || !tolerance.is_normal() {
        return;
    }
    let mut reach = reaches(positions, triangles, tolerance);
    // Each vertex names itself, or an earlier one that it has been welded to.
    let mut targets: Vec<u32> = (0..positions.len() as u32).collect();
    for distance in (0..ROUNDS).rev().map(|round| tolerance / ROUND_FACTOR.powi(round)) {
        // A round is needed only if it is some vertex's last.
        if !open.iter().any(|&vertex| (distance..ROUND_FACTOR * distance).contains(&reach[vertex as usize])) {
            continue;
        }
        open.retain(|&vertex| reach[vertex as usize] >= distance && targets[vertex as usize] == vertex);
        let found = leaders(open.iter().map(|&vertex| positions[vertex as usize]), distance);
        for (&vertex, leader) in open.iter().zip(found) {
            let leader = open[leader as usize];
            targets[vertex as usize] = leader;
            reach[leader as usize] = reach[leader as usize].min(reach[vertex as usize]);
        }
    }
    renumber(positions, triangles, targets);
}

/// The vertices that have an edge with an odd number of triangles.
///
/// Each edge toggles a hash of one end at the other, so the hashes cancel around a vertex that is surrounded.
fn open_vertices(count: usize, triangles: &[[u32; 3]]) -> Vec<u32> {
    let mut toggled = vec![0u64; count];
    for &[a, b, c] in triangles {
        let [of_a, of_b, of_c] = [a, b, c].map(|vertex| xxhash_rust::xxh3::xxh3_64(&vertex.to_le_bytes()));
        toggled[a as usize] ^= of_b ^ of_c;
        toggled[b as usize] ^= of_c ^ of_a;
        toggled[c as usize] ^= of_a ^ of_b;
    }
    (0..count as u32).filter(|&vertex| toggled[vertex as usize] != 0).collect()
}

/// How far each vertex may move.
fn reaches(positions: &[[f64; 3]], triangles: &[[u32; 3]], tolerance: f64) -> Vec<f64> {
    let mut reach = vec![tolerance; positions.len()];
    for ends in triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).filter(|[a, b]| a != b) {
        let [from, to] = ends.map(|vertex| nalgebra::Vector3::from(positions[vertex as usize]));
        let most = EDGE_SHARE * (to - from).norm();
        ends.iter().for_each(|&vertex| reach[vertex as usize] = reach[vertex as usize].min(most));
    }
    reach
}

/// Drops the vertices whose `targets` are earlier ones.
fn renumber(positions: &mut Vec<[f64; 3]>, triangles: &mut [[u32; 3]], mut targets: Vec<u32>) {
    let mut kept = 0;
    for vertex in 0..targets.len() {
        let target = targets[vertex] as usize;
        if target == vertex {
            (positions[kept], targets[vertex]) = (positions[vertex], kept as u32);
            kept += 1;
        } else {
            targets[vertex] = targets[target];
        }
    }
    positions.truncate(kept);
    triangles.as_flattened_mut().iter_mut().for_each(|corner| *corner = targets[*corner as usize]);
}
