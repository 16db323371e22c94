//! One winding for each connected piece.

use super::table::Table;
use crate::halfedge::{NONE, slot};

/// Flips the faces that are wound against most of their piece, and returns which. Where a piece has only one
/// side, as a Möbius strip, a crease is left across it.
pub fn orient(table: &mut Table) -> Vec<bool> {
    let clashes = |table: &Table| {
        table.pairs_where(|edge, twin| table.faces().vertex(edge) == table.faces().vertex(twin))
    };
    if clashes(table).is_empty() {
        return vec![false; table.triangles.len()];
    }
    let flipped = minority(table);
    // With corners 1 and 2 exchanged, half-edge k becomes 2 - k.
    let moved = |edge: u32| {
        if edge != NONE && flipped[edge as usize >> 2] { (edge & !3) + 2 - (edge & 3) } else { edge }
    };
    for (face, &is_flipped) in flipped.iter().enumerate() {
        table.twins[face] = table.twins[face].map(moved);
        if is_flipped {
            table.triangles[face].swap(1, 2);
            table.twins[face].reverse();
            table.edges[face].reverse();
            table.owners[face] = table.owners[face].reverse_bits() >> 5;
        }
    }
    table.crease(&clashes(table));
    flipped
}

fn minority(table: &Table) -> Vec<bool> {
    let (faces, count) = (table.faces(), table.triangles.len());
    let (mut flipped, mut seen, mut piece) = (vec![false; count], vec![false; count], Vec::new());
    for seed in 0..count {
        if std::mem::replace(&mut seen[seed], true) {
            continue;
        }
        piece.clear();
        piece.push(seed);
        let mut done = 0;
        while let Some(&face) = piece.get(done) {
            done += 1;
            for (&twin, &vertex) in table.twins[face].iter().zip(&table.triangles[face]) {
                let other = twin as usize >> 2;
                if twin != NONE && !std::mem::replace(&mut seen[other], true) {
                    flipped[other] = flipped[face] != (faces.vertices[slot(twin)] == vertex);
                    piece.push(other);
                }
            }
        }
        if 2 * piece.iter().filter(|&&face| flipped[face]).count() > piece.len() {
            piece.iter().for_each(|&face| flipped[face] ^= true);
        }
    }
    flipped
}
