//! What kind of place each vertex is.

use tiepoint_core::{Context, Result};

use super::table::Table;
use crate::halfedge::{Level, OWNS_VERTEX, previous, slot};
use crate::stencil::{IRREGULAR, Marks, STARTS_IRREGULAR};

/// The faces around a vertex.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// One closed fan.
    Smooth,
    /// One fan, in which one crease ends.
    Dart,
    /// Every fan lies between the creases to these two vertices.
    Crease([u32; 2]),
    /// Anything else.
    Corner,
}

/// The fans of all vertices.
#[derive(Default)]
pub struct Stars {
    pub kinds: Vec<Kind>,
    /// Whether each has more than one.
    pub divided: Vec<bool>,
    /// The first corner of the first of each.
    firsts: Vec<Option<u32>>,
    fans: Vec<u8>,
    valence: usize,
}

impl Stars {
    pub fn of(table: &Table) -> Self {
        let (faces, count) = (table.faces(), table.vertex_count);
        let (mut kinds, mut divided, mut firsts) =
            (vec![Kind::Corner; count], vec![false; count], vec![None; count]);
        let (mut fans, mut valence) = (vec![0; 3 * table.triangles.len()], 0);
        table.each_fan(|fan| {
            let (first, vertex) = (fan.corners[0], faces.vertex(fan.corners[0]) as usize);
            let kind = match fan.last.map(|last| (faces.ahead(first), faces.vertex(previous(last)))) {
                None => Kind::Smooth,
                Some((a, b)) if a == b => Kind::Dart,
                Some((a, b)) => Kind::Crease([a.min(b), a.max(b)]),
            };
            divided[vertex] = *firsts[vertex].get_or_insert(first) != first;
            let fits = !divided[vertex] || (kind == kinds[vertex] && matches!(kind, Kind::Crease(_)));
            kinds[vertex] = if fits { kind } else { Kind::Corner };
            if fan.corners.len() != if fan.last.is_some() { 3 } else { 6 } {
                fan.corners.iter().for_each(|&corner| fans[slot(corner)] = IRREGULAR);
                fans[slot(first)] = STARTS_IRREGULAR;
            }
            valence = valence.max(fan.corners.len());
        });
        Self { kinds, divided, firsts, fans, valence }
    }

    /// Puts `table` on the device, with the mark that `pin` gives each vertex.
    pub fn upload(
        &self,
        context: &Context,
        table: &Table,
        pin: impl Fn(Kind) -> u8,
    ) -> Result<(Level, Marks)> {
        let mut owners = table.owners.clone();
        self.firsts
            .iter()
            .flatten()
            .for_each(|first| owners[*first as usize >> 2] |= 1 << (OWNS_VERTEX + (first & 3)));
        let level = Level {
            triangles: context.upload(&table.triangles)?,
            twins: context.upload(&table.twins)?,
            owners: context.adopt(owners)?,
            edges: context.upload(&table.edges)?,
            vertex_count: table.vertex_count,
            edge_count: table.uses.len(),
            quartered: false,
        };
        let pinned = self.kinds.iter().map(|&kind| pin(kind)).collect();
        Ok((
            level,
            Marks {
                pinned: context.adopt(pinned)?,
                fans: context.upload(&self.fans)?,
                valence: self.valence,
            },
        ))
    }
}
