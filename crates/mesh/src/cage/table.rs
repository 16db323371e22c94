//! The half-edges of the coarsest level, while they are built.

use rayon::prelude::*;
use tiepoint_core::{Context, Result, sort};

use crate::halfedge::{Faces, NONE, corner_at, corners, next, slot};

/// The lists of a [`Level`](crate::halfedge::Level), on the host. No corner owns a vertex yet.
#[derive(Clone, Default)]
pub struct Table {
    pub triangles: Vec<[u32; 3]>,
    pub twins: Vec<[u32; 3]>,
    pub owners: Vec<u8>,
    pub edges: Vec<[u32; 3]>,
    pub vertex_count: usize,
    /// The faces at each edge, up to 255.
    pub uses: Vec<u8>,
}

/// The faces around a vertex that are joined by twins.
pub struct Fan<'a> {
    /// In order, from the first.
    pub corners: &'a [u32],
    /// The last corner, if the fan is open.
    pub last: Option<u32>,
}

impl Table {
    /// Numbers the edges by sorting their ends on the device. The two half-edges of an edge become twins, whichever
    /// way they run, unless their faces coincide.
    pub fn pair(context: &Context, triangles: Vec<[u32; 3]>, vertex_count: usize) -> Result<Self> {
        let (count, bits) = (triangles.len(), vertex_count.max(1).ilog2() + 1);
        let key = |a: u32, b: u32| u64::from(a.min(b)) << bits | u64::from(a.max(b));
        let keys: Vec<_> = triangles
            .par_iter()
            .with_min_len(super::TASK)
            .map(|&[a, b, c]| [key(a, b), key(b, c), key(c, a)])
            .collect();
        let (keys, slots) = sort::sort(context, context.adopt(keys.into_flattened())?, 2 * bits)?;
        let (keys, slots) = (keys.into_vec()?, slots.into_vec()?);
        let (mut twins, mut edges) = (vec![[NONE; 3]; count], vec![[0; 3]; count]);
        let (mut owners, mut uses, mut rest) = (vec![0; count], Vec::new(), &slots[..]);
        let apex = |slot: u32| triangles[slot as usize / 3][(slot as usize + 2) % 3];
        for run in keys.chunk_by(|a, b| a == b) {
            let sides = rest.split_off(..run.len()).expect("there is a slot for each key");
            sides.iter().for_each(|&side| edges.as_flattened_mut()[side as usize] = uses.len() as u32);
            // The last face owns the edge, since the others are then more likely to be in the cache.
            let owner = sides[sides.len() - 1];
            owners[owner as usize / 3] |= 1 << (owner % 3);
            uses.push(sides.len().min(255) as u8);
            if let &[one, other] = sides
                && apex(one) != apex(other)
            {
                twins.as_flattened_mut()[one as usize] = corner_at(other);
                twins.as_flattened_mut()[other as usize] = corner_at(one);
            }
        }
        Ok(Self { triangles, twins, owners, edges, vertex_count, uses })
    }

    pub fn faces(&self) -> Faces<'_> {
        Faces {
            vertices: self.triangles.as_flattened(),
            twins: self.twins.as_flattened(),
            owners: &self.owners,
            edges: self.edges.as_flattened(),
            vertex_count: self.vertex_count as u32,
            edge_count: self.uses.len() as u32,
            quartered: false,
        }
    }

    /// The lower half-edge of each pair of twins for which `test` holds.
    pub fn pairs_where(&self, test: impl Fn(u32, u32) -> bool + Sync) -> Vec<u32> {
        let slots = self.twins.as_flattened().par_iter().enumerate().with_min_len(super::TASK);
        let pairs = slots.map(|(slot, &twin)| (corner_at(slot as u32), twin));
        pairs
            .filter(|&(edge, twin)| twin != NONE && edge < twin && test(edge, twin))
            .map(|pair| pair.0)
            .collect()
    }

    /// Makes creases of these half-edges' edges.
    pub fn crease(&mut self, edges: &[u32]) {
        let twins = self.twins.as_flattened_mut();
        for &edge in edges {
            let twin = std::mem::replace(&mut twins[slot(edge)], NONE);
            twins[slot(twin)] = NONE;
        }
    }

    /// Visits every fan: the open ones, and then the closed.
    pub fn each_fan(&self, mut visit: impl FnMut(Fan)) {
        let (faces, count) = (self.faces(), self.triangles.len());
        let (mut seen, mut ring) = (vec![false; 3 * count], Vec::new());
        for first in corners(count).filter(|&corner| faces.twin(corner) == NONE).chain(corners(count).rev()) {
            if !seen[slot(first)] {
                ring.clear();
                let last = faces.walk(first, |corner| {
                    seen[slot(corner)] = true;
                    ring.push(corner);
                });
                visit(Fan { corners: &ring, last });
            }
        }
    }

    /// The same faces, come apart at the creases: each fan has a vertex of its own, and each side of a crease an edge.
    /// Also returns a corner at each vertex.
    pub fn apart(&self) -> (Self, Vec<u32>) {
        let (mut apart, mut firsts) = (Self { uses: Vec::new(), ..self.clone() }, Vec::new());
        self.each_fan(|fan| {
            fan.corners
                .iter()
                .for_each(|&corner| apart.triangles.as_flattened_mut()[slot(corner)] = firsts.len() as u32);
            firsts.push(fan.corners[0]);
        });
        apart.vertex_count = firsts.len();
        apart.owners.fill(0);
        for edge in corners(self.triangles.len()) {
            let (twin, edges) = (self.faces().twin(edge), apart.edges.as_flattened_mut());
            edges[slot(edge)] = if edge < twin { apart.uses.len() as u32 } else { edges[slot(twin)] };
            if edge < twin {
                apart.owners[edge as usize >> 2] |= 1 << (edge & 3);
                apart.uses.push(if twin == NONE { 1 } else { 2 });
            }
        }
        (apart, firsts)
    }

    /// The half-edges that lie on a crease together with others.
    pub fn shared_creases(&self) -> impl Iterator<Item = u32> {
        let faces = self.faces();
        corners(self.triangles.len())
            .filter(move |&edge| faces.twin(edge) == NONE && self.uses[faces.edge(edge) as usize] > 1)
    }

    /// Whether two corners have equal `values` at both ends of the edge between them.
    pub fn agree<T: PartialEq>(edge: u32, twin: u32, value: impl Fn(u32) -> T) -> bool {
        value(edge) == value(next(twin)) && value(next(edge)) == value(twin)
    }
}
