//! The three schemes as their papers state them, one level at a time, on an oriented manifold mesh.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};

use nalgebra::Vector3;

use super::Scheme;
use crate::Mesh;

type Point = Vector3<f64>;

pub struct Plain {
    pub points: Vec<Point>,
    pub triangles: Vec<[usize; 3]>,
    /// The third corner of the triangle that runs from one vertex to another.
    apex: BTreeMap<(usize, usize), usize>,
}

impl Plain {
    pub fn of(mesh: &Mesh) -> Self {
        let points: Vec<Point> = mesh.vertices.iter().map(Point::from).collect();
        let first = |vertex: u32| points.iter().position(|point| *point == points[vertex as usize]).unwrap();
        let triangles = mesh.triangles.iter().map(|triangle| triangle.map(first)).collect();
        Self::new(points, triangles)
    }

    fn new(points: Vec<Point>, triangles: Vec<[usize; 3]>) -> Self {
        let apex = triangles.iter().flat_map(|&[a, b, c]| [((a, b), c), ((b, c), a), ((c, a), b)]).collect();
        Self { points, triangles, apex }
    }

    pub fn subdivided(self, scheme: Scheme, levels: u32) -> Self {
        (0..levels).fold(self, |mesh, level| match scheme {
            Scheme::Loop => mesh.quartered(Self::loop_vertex, Self::loop_edge),
            Scheme::Butterfly => mesh.quartered(|mesh, a| mesh.points[a], Self::butterfly_edge),
            Scheme::Sqrt3 => mesh.sqrt3(level % 2 == 1),
        })
    }

    fn is_boundary(&self, a: usize, b: usize) -> bool {
        !self.apex.contains_key(&(a, b)) || !self.apex.contains_key(&(b, a))
    }

    /// The neighbours in order, from one boundary neighbour to the other; and whether there are such.
    fn ring(&self, a: usize) -> (Vec<usize>, bool) {
        let all: Vec<usize> = self.apex.range((a, 0)..(a + 1, 0)).map(|(edge, _)| edge.1).collect();
        let open = all.iter().copied().find(|&b| self.is_boundary(a, b));
        let first = open.or(all.first().copied());
        let ring = std::iter::successors(first, |&b| self.apex.get(&(a, b)).copied());
        (ring.take(all.len() + usize::from(open.is_some())).collect(), open.is_some())
    }

    fn sum<const N: usize>(&self, weights: [f64; N], vertices: [usize; N]) -> Point {
        weights.iter().zip(vertices).map(|(weight, vertex)| *weight * self.points[vertex]).sum::<Point>()
            / weights.iter().sum::<f64>()
    }

    /// The vertex, moved by `pull` of the cosine of its valence, or with `boundary` weights.
    fn relaxed(&self, a: usize, pull: fn(f64) -> f64, boundary: [f64; 3]) -> Point {
        match self.ring(a) {
            (ring, true) => self.sum(boundary, [ring[0], a, ring[ring.len() - 1]]),
            (ring, false) => {
                let mean = ring.iter().map(|&b| self.points[b]).sum::<Point>() / ring.len() as f64;
                self.points[a].lerp(&mean, pull((TAU / ring.len() as f64).cos()))
            }
        }
    }

    fn loop_vertex(&self, a: usize) -> Point {
        self.relaxed(a, |cosine| 5.0 / 8.0 - (3.0 / 8.0 + cosine / 4.0).powi(2), [1.0, 6.0, 1.0])
    }

    fn loop_edge(&self, a: usize, b: usize) -> Point {
        if self.is_boundary(a, b) {
            return self.sum([1.0; 2], [a, b]);
        }
        self.sum([3.0, 3.0, 1.0, 1.0], [a, b, self.apex[&(a, b)], self.apex[&(b, a)]])
    }

    /// The boundary neighbour of `a` that is not `b`.
    fn past(&self, a: usize, b: usize) -> usize {
        let ring = self.ring(a).0;
        ring[0] + ring[ring.len() - 1] - b
    }

    fn butterfly_end(&self, a: usize, b: usize) -> Option<Point> {
        let (ring, open) = self.ring(a);
        let (n, i) = (ring.len(), ring.iter().position(|&vertex| vertex == b).unwrap());
        let weight = |j: usize| match (open, n) {
            (false, 3) => [5.0, -1.0, -1.0][(j + n - i) % n] / 12.0,
            (false, 4) => [3.0, 0.0, -1.0, 0.0][(j + n - i) % n] / 8.0,
            (false, _) => {
                let angle = TAU * (j as f64 - i as f64) / n as f64;
                (0.25 + angle.cos() + (2.0 * angle).cos() / 2.0) / n as f64
            }
            (true, _) => {
                let (k, t) = ((n - 1) as f64, PI / (n - 1) as f64);
                let (it, jt) = (i as f64 * t, j as f64 * t);
                let end =
                    (it.cos() - (2.0 * t).sin() * (2.0 * it).sin() / (t.cos() - (2.0 * t).cos()) / k) / 4.0;
                let inner = (it.sin() * jt.sin() + (2.0 * it).sin() * (2.0 * jt).sin() / 2.0) / k;
                if j == 0 {
                    end
                } else if j == n - 1 {
                    -end
                } else {
                    inner
                }
            }
        };
        let spokes = (0..n).map(|j| weight(j) * (self.points[ring[j]] - self.points[a]));
        (n != if open { 4 } else { 6 }).then(|| self.points[a] + spokes.sum::<Point>())
    }

    fn butterfly_edge(&self, a: usize, b: usize) -> Point {
        if self.is_boundary(a, b) {
            return self.sum([-1.0, 9.0, 9.0, -1.0], [self.past(a, b), a, b, self.past(b, a)]);
        }
        let ends: Vec<Point> =
            [self.butterfly_end(a, b), self.butterfly_end(b, a)].into_iter().flatten().collect();
        if !ends.is_empty() {
            return ends.iter().sum::<Point>() / ends.len() as f64;
        }
        let (c, d) = (self.apex[&(a, b)], self.apex[&(b, a)]);
        let interior_crease = |vertices| self.sum([6.0, 10.0, 1.0, 3.0, -1.0, -1.0, -2.0], vertices);
        match [(a, c), (c, b), (b, d), (d, a)].map(|side| self.apex.get(&side).copied()) {
            [Some(ac), Some(cb), Some(bd), Some(da)] => {
                self.sum([8.0, 8.0, 2.0, 2.0, -1.0, -1.0, -1.0, -1.0], [a, b, c, d, ac, cb, bd, da])
            }
            [None, Some(cb), Some(bd), Some(da)] => interior_crease([a, b, c, d, da, cb, bd]),
            [Some(ac), Some(cb), Some(bd), None] => interior_crease([a, b, d, c, ac, bd, cb]),
            [None, None, Some(bd), Some(da)] => self.sum([4.0, 4.0, 2.0, -1.0, -1.0], [a, b, d, bd, da]),
            [None, _, None, _] | [_, None, _, None] => self.sum([1.0; 2], [a, b]),
            _ => self.butterfly_edge(b, a),
        }
    }

    fn quartered(&self, vertex: fn(&Self, usize) -> Point, edge: fn(&Self, usize, usize) -> Point) -> Self {
        let mut points: Vec<Point> = (0..self.points.len()).map(|a| vertex(self, a)).collect();
        let mut middles = BTreeMap::new();
        let mut middle = |a: usize, b: usize| {
            *middles.entry((a.min(b), a.max(b))).or_insert_with(|| push(&mut points, edge(self, a, b)))
        };
        let children = |&[a, b, c]: &[usize; 3]| {
            let (ab, bc, ca) = (middle(a, b), middle(b, c), middle(c, a));
            [[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]]
        };
        let triangles = self.triangles.iter().flat_map(children).collect();
        Self::new(points, triangles)
    }

    /// At every `second` step, a triangle on the boundary has its boundary edge cut in three, and gets no centre.
    fn sqrt3(&self, second: bool) -> Self {
        let boundary = if second { [4.0, 19.0, 4.0] } else { [0.0, 1.0, 0.0] };
        let pull = |cosine: f64| (4.0 - 2.0 * cosine) / 9.0;
        let mut points: Vec<Point> =
            (0..self.points.len()).map(|a| self.relaxed(a, pull, boundary)).collect();
        let (mut inside, mut triangles) = (BTreeMap::new(), Vec::new());
        for &[a, b, c] in &self.triangles {
            if second && self.is_boundary(a, b) {
                let [p, q] = [(a, b), (b, a)].map(|(near, far)| {
                    push(&mut points, self.sum([1.0, 16.0, 10.0], [self.past(near, far), near, far]))
                });
                inside.extend([((c, a), p), ((b, c), q)]);
                triangles.push([p, q, c]);
            } else {
                let centre = push(&mut points, self.sum([1.0; 3], [a, b, c]));
                inside.extend([((a, b), centre), ((b, c), centre), ((c, a), centre)]);
            }
        }
        triangles
            .extend(inside.iter().map(|(&(a, b), &own)| [a, inside.get(&(b, a)).copied().unwrap_or(b), own]));
        Self::new(points, triangles)
    }
}

fn push(points: &mut Vec<Point>, point: Point) -> usize {
    points.push(point);
    points.len() - 1
}
