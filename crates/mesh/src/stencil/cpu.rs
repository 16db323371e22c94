//! The stencils on the CPU. Butterfly's are in a file of their own.

use nalgebra::Vector3;
use rayon::prelude::*;

use super::scatter::Scatter;
use super::{CORNER, MOMENTUM, Pass, RESIDUAL_WEIGHT, Rule, Value};
use crate::halfedge::{Faces, NONE, next};

const TASK: u32 = 1 << 12;

#[derive(Clone, Copy)]
pub(super) struct Stencil<'a, V> {
    pub faces: Faces<'a>,
    pub pinned: &'a [u8],
    pub fans: &'a [u8],
    pub depth: u32,
    pub pulls: &'a [f64],
    pub from: &'a [V],
    pub other: &'a [V],
    pub to: Scatter<'a, V>,
}

pub fn run<V: Value>(pass: &Pass<V>, rule: Rule, faces: usize, to: &mut [V]) {
    let stencil = Stencil {
        faces: pass.level.host(),
        pinned: pass.marks.pinned.host(),
        fans: pass.marks.fans.host(),
        depth: pass.depth,
        pulls: pass.pulls.host(),
        from: pass.from.host(),
        other: pass.other.map_or(&[], |other| other.host()),
        to: Scatter::new(to),
    };
    let faces = faces as u32;
    match rule {
        Rule::Loop => each_face(faces, stencil, Stencil::loop_step),
        Rule::Linear => each_face(faces, stencil, Stencil::linear_step),
        Rule::ButterflyEnds => each_face(faces, stencil, Stencil::butterfly_ends),
        Rule::Butterfly => each_face(faces, stencil, Stencil::butterfly_step),
        Rule::Centres => each_face(faces, stencil, Stencil::centres),
        Rule::Thirds => each_face(faces, stencil, Stencil::thirds),
        Rule::Relax => each_face(faces, stencil, Stencil::relax),
        Rule::Settle => each_face(faces, stencil, Stencil::settle),
    }
}

/// Each task has its own copy of `shared`, which then stays in registers across the stores.
fn each_face<T: Copy + Sync>(count: u32, shared: T, work: impl Fn(&T, u32) + Sync) {
    (0..count.div_ceil(TASK)).into_par_iter().for_each(|task| {
        let own = shared;
        for face in task * TASK..count.min((task + 1) * TASK) {
            work(&own, face);
        }
    });
}

impl<V: Value> Stencil<'_, V> {
    #[inline(always)]
    pub fn at(&self, vertex: u32) -> V {
        self.from[vertex as usize]
    }

    #[inline(always)]
    fn is_pinned(&self, vertex: u32) -> bool {
        self.pinned.get(vertex as usize).is_some_and(|&pinned| pinned != 0)
    }

    #[inline(always)]
    fn starts_at_corner(&self, edge: u32) -> bool {
        self.pinned.get(self.faces.vertex(edge) as usize) == Some(&CORNER)
    }

    /// The four values along a crease, around its half-edge.
    pub fn along(&self, crease: u32) -> [V; 4] {
        let (a, b) = (self.faces.vertex(crease), self.faces.ahead(crease));
        let past = |end: u32, other: u32, beyond: u32| {
            if self.is_pinned(end) { self.at(end) + (self.at(end) - self.at(other)) } else { self.at(beyond) }
        };
        let [before, after] = self.faces.beyond(crease);
        [past(a, b, before), self.at(a), self.at(b), past(b, a, after)]
    }

    /// The vertex of `first`, pulled by its `neighbour` in each face, or with `crease_pull` by the two on its crease.
    #[inline(always)]
    fn pulled(&self, first: u32, neighbour: impl Fn(u32) -> u32, crease_pull: f64) -> V {
        let (faces, vertex) = (&self.faces, self.faces.vertex(first));
        let own = self.at(vertex);
        if self.is_pinned(vertex) {
            return own;
        }
        let (mut sum, mut count) = (V::zeroed(), 0);
        let last = faces.walk(
            first,
            #[inline(always)]
            |corner| {
                sum += self.at(neighbour(corner)) - own;
                count += 1;
            },
        );
        match last.map(|last| (faces.ahead(first), faces.apex(last))) {
            // Where one crease ends, both sides of the fan are the same edge, and the vertex is smooth.
            Some((a, b)) if a != b => own + ((self.at(a) - own) + (self.at(b) - own)).times(crease_pull),
            _ => own + sum.times(self.pulls[count]),
        }
    }

    #[inline(always)]
    fn relaxed(&self, first: u32) -> V {
        self.pulled(first, |corner| self.faces.ahead(corner), self.pulls[2])
    }

    /// Gives each vertex that `face` owns the value for its corner.
    #[inline(always)]
    fn set_vertices(&self, face: u32, value: impl Fn(u32) -> V) {
        self.faces.owned_vertices(
            face,
            #[inline(always)]
            |corner| self.to.set(self.faces.vertex(corner), value(corner)),
        );
    }

    #[inline(always)]
    pub fn keep_vertices(&self, face: u32) {
        self.set_vertices(
            face,
            #[inline(always)]
            |corner| self.at(self.faces.vertex(corner)),
        );
    }

    /// Gives the middle of each edge that `face` owns the value for its half-edge and the sum of its ends.
    #[inline(always)]
    pub fn set_middles(&self, face: u32, value: impl Fn(u32, V) -> V) {
        let faces = &self.faces;
        faces.owned_edges(
            face,
            #[inline(always)]
            |edge| {
                let ends = self.at(faces.vertex(edge)) + self.at(faces.ahead(edge));
                self.to.set(faces.vertex_count + faces.edge(edge), value(edge, ends));
            },
        );
    }

    #[inline(always)]
    fn relax(&self, face: u32) {
        self.set_vertices(
            face,
            #[inline(always)]
            |corner| self.relaxed(corner),
        );
    }

    #[inline(always)]
    fn settle(&self, face: u32) {
        self.set_vertices(
            face,
            #[inline(always)]
            |corner| {
                let vertex = self.faces.vertex(corner);
                let (own, residual) = (self.at(vertex), self.other[vertex as usize] - self.relaxed(corner));
                own + residual.times(RESIDUAL_WEIGHT) + (own - self.to.get(vertex)).times(MOMENTUM)
            },
        );
    }

    #[inline(always)]
    fn linear_step(&self, face: u32) {
        self.keep_vertices(face);
        self.set_middles(
            face,
            #[inline(always)]
            |_, ends| ends.times(0.5),
        );
    }

    #[inline(always)]
    fn loop_step(&self, face: u32) {
        self.relax(face);
        self.set_middles(
            face,
            #[inline(always)]
            |edge, ends| match self.faces.twin(edge) {
                NONE => ends.times(0.5),
                _ if self.starts_at_corner(edge) || self.starts_at_corner(next(edge)) => ends.times(0.5),
                twin => {
                    let apices = self.at(self.faces.apex(edge)) + self.at(self.faces.apex(twin));
                    ends.times(0.5) + (apices - ends).times(0.125)
                }
            },
        );
    }

    #[inline(always)]
    fn centres(&self, face: u32) {
        self.set_vertices(
            face,
            #[inline(always)]
            |first| self.pulled(first, |corner| self.faces.ahead(corner), 0.0),
        );
        let corner = |k: u32| self.at(self.faces.vertex(4 * face + k));
        self.to.set(self.faces.vertex_count + face, centroid(corner(0), corner(1), corner(2)));
    }

    #[inline(always)]
    fn thirds(&self, face: u32) {
        let faces = &self.faces;
        let centre_of = |corner: u32| faces.vertex_count + (corner >> 2);
        self.set_vertices(
            face,
            #[inline(always)]
            |first| self.pulled(first, centre_of, 4.0 / 27.0),
        );
        let (centre, mut sum, mut count) = (self.at(centre_of(4 * face)), V::zeroed(), 3);
        for corner in 4 * face..4 * face + 3 {
            sum += self.at(faces.vertex(corner)) - centre;
            if faces.twin(corner) != NONE {
                sum += self.at(centre_of(faces.twin(corner))) - centre;
                count += 1;
            }
        }
        self.to.set(centre_of(4 * face), centre + sum.times(self.pulls[count]));
        faces.owned_edges(
            face,
            #[inline(always)]
            |edge| {
                let (a, b) = (faces.vertex(edge), faces.ahead(edge));
                let (near_a, near_b) = match faces.twin(edge) {
                    NONE => {
                        let [before, a, b, after] = self.along(edge);
                        let third = |back: V, own: V, on: V| {
                            own + ((back - own) + (on - own).times(10.0)).times(1.0 / 27.0)
                        };
                        (third(before, a, b), third(after, b, a))
                    }
                    twin => {
                        let across = self.at(centre_of(twin));
                        (centroid(self.at(a), centre, across), centroid(self.at(b), centre, across))
                    }
                };
                let first = faces.vertex_count + faces.count() + 2 * faces.edge(edge);
                self.to.set(first + u32::from(a > b), near_a);
                self.to.set(first + u32::from(a < b), near_b);
            },
        );
    }
}

#[inline(always)]
fn centroid<V: Value>(a: V, b: V, c: V) -> V {
    a + ((b - a) + (c - a)).times(1.0 / 3.0)
}

pub fn normals<V: Value>(fans: Faces, surface: Faces, positions: &[V], normals: &mut [Vector3<f32>]) {
    each_face(fans.count(), (fans, surface, Scatter::new(normals)), |(fans, surface, normals), face| {
        fans.owned_vertices(
            face,
            #[inline(always)]
            |first| {
                let own = positions[surface.vertex(first) as usize];
                let (mut sum, mut behind) =
                    ([0.0; 3], (positions[surface.ahead(first) as usize] - own).direction());
                fans.walk(
                    first,
                    #[inline(always)]
                    |corner| {
                        let (a, b) = (behind, (positions[surface.apex(corner) as usize] - own).direction());
                        sum[0] += a[1] * b[2] - a[2] * b[1];
                        sum[1] += a[2] * b[0] - a[0] * b[2];
                        sum[2] += a[0] * b[1] - a[1] * b[0];
                        behind = b;
                    },
                );
                // Scaled first, so that the square of a tiny area does not vanish.
                let scaled = Vector3::from(sum) / sum[0].abs().max(sum[1].abs()).max(sum[2].abs());
                let length = scaled.norm();
                normals.set(fans.vertex(first), if length >= 1.0 { scaled / length } else { Vector3::z() });
            },
        );
    });
}
