//! One vertex for each position, and the triangles that have three.

use rayon::prelude::*;
use tiepoint_core::{Context, Result, sort};

use crate::halfedge::NONE;
use crate::{Mesh, Vertices};

/// How the faces and vertices that are subdivided stand to those of the input.
pub struct Welded {
    /// The input's first vertex at each position that a face uses, in rising order.
    pub vertices: Vec<u32>,
    /// The input's triangle for each face.
    pub triangles: Vec<u32>,
    /// Each other triangle of the input, with a vertex that it may shrink to.
    pub collapsed: Vec<(u32, u32)>,
    /// The vertices that repeat an earlier position.
    pub repeated: usize,
}

impl Welded {
    /// Also returns the faces.
    pub fn of(context: &Context, mesh: &Mesh, within: Option<f64>) -> Result<(Self, Vec<[u32; 3]>)> {
        let firsts = match within.filter(|&distance| distance > 0.0) {
            Some(distance) => super::near::leaders(mesh.vertices.iter(), distance),
            None => firsts(context, &mesh.vertices)?,
        };
        let joined = |triangle: u32| mesh.triangles[triangle as usize].map(|vertex| firsts[vertex as usize]);
        let (triangles, collapsed): (Vec<u32>, Vec<u32>) =
            (0..mesh.triangles.len() as u32).partition(|&triangle| {
                let [a, b, c] = joined(triangle);
                a != b && b != c && c != a
            });
        let mut numbers = vec![NONE; firsts.len()];
        triangles
            .iter()
            .flat_map(|&triangle| joined(triangle))
            .for_each(|vertex| numbers[vertex as usize] = 0);
        let vertices: Vec<u32> =
            (0..firsts.len() as u32).filter(|&vertex| numbers[vertex as usize] == 0).collect();
        vertices.iter().zip(0..).for_each(|(&vertex, number)| numbers[vertex as usize] = number);
        let face = |triangle: u32| joined(triangle).map(|vertex| numbers[vertex as usize]);
        let faces = triangles.par_iter().with_min_len(super::TASK).map(|&triangle| face(triangle)).collect();
        let rest = |triangle: u32| {
            (triangle, face(triangle).into_iter().find(|&vertex| vertex != NONE).unwrap_or(0))
        };
        let repeated = firsts.iter().zip(0..).filter(|&(&first, vertex)| first != vertex).count();
        Ok((
            Self { vertices, triangles, collapsed: collapsed.into_iter().map(rest).collect(), repeated },
            faces,
        ))
    }

    /// Puts the collapsed triangles back among the children of the faces, each as `growth` triangles that have shrunk
    /// to the index that `point` gives for its vertex.
    pub fn restore(
        &self,
        mut children: Vec<[u32; 3]>,
        growth: usize,
        point: fn(u32) -> u32,
    ) -> Vec<[u32; 3]> {
        let mut end = children.len();
        children.reserve_exact(self.collapsed.len() * growth);
        children.resize(end + self.collapsed.len() * growth, [0; 3]);
        for (earlier, &(triangle, vertex)) in self.collapsed.iter().enumerate().rev() {
            let (start, place) = ((triangle as usize - earlier) * growth, triangle as usize * growth);
            children.copy_within(start..end, place + growth);
            children[place..place + growth].fill([point(vertex); 3]);
            end = start;
        }
        children
    }
}

/// For each vertex, the first that has its position.
fn firsts(context: &Context, vertices: &Vertices) -> Result<Vec<u32>> {
    const BITS: u32 = 32;
    // Adding zero makes −0 and 0 the same.
    let bits = |vertex: u32| vertices.at(vertex as usize).map(|coordinate| (coordinate + 0.0).to_bits());
    let hash = |vertex: u32| xxhash_rust::xxh3::xxh3_64(bytemuck::bytes_of(&bits(vertex))) >> (64 - BITS);
    let all = 0..vertices.len() as u32;
    let hashes = all.clone().into_par_iter().with_min_len(super::TASK).map(hash).collect();
    let (hashes, order) = sort::sort(context, context.adopt(hashes)?, BITS)?;
    let (hashes, mut order, mut firsts) = (hashes.into_vec()?, order.into_vec()?, all.collect::<Vec<_>>());
    let mut rest = &mut order[..];
    for run in hashes.chunk_by(|a, b| a == b) {
        let alike = rest.split_off_mut(..run.len()).expect("there is a place for each hash");
        if alike.len() > 1 {
            alike.sort_unstable_by_key(|&vertex| (bits(vertex), vertex));
            for equal in alike.chunk_by(|&a, &b| bits(a) == bits(b)) {
                equal.iter().for_each(|&vertex| firsts[vertex as usize] = equal[0]);
            }
        }
    }
    Ok(firsts)
}
