//! Between values at the corners of triangles and values at vertices.

use std::borrow::Cow;
use std::ops::Range;

use nalgebra::Vector3;
use tiepoint_mesh::{Attribute, Mesh};

const NONE: u32 = u32::MAX;
/// A corner is compared with only this many wedges of its vertex, so that a cone's tip is not quadratic.
const SEARCHED: usize = 32;

/// Numbers the wedges of a mesh: the sets of corners that share a vertex and all their values.
///
/// A corner's number is three times its triangle's, and 0, 1 or 2.
pub struct Wedges {
    /// The first corner of each.
    pub corners: Vec<u32>,
    /// The wedges of the triangles that were added.
    pub triangles: Vec<[u32; 3]>,
    /// Corners that are added join no wedge before this one.
    pub floor: u32,
    /// For each vertex.
    latest: Vec<u32>,
    /// For each wedge, the one before it at its vertex.
    earlier: Vec<u32>,
}

impl Wedges {
    pub fn new(vertices: usize) -> Self {
        let (corners, triangles, earlier) = Default::default();
        Self { corners, triangles, floor: 0, latest: vec![NONE; vertices], earlier }
    }

    /// `alike` says whether two corners of one vertex have the same values.
    pub fn add(&mut self, triangles: &[[u32; 3]], range: Range<usize>, alike: impl Fn(usize, usize) -> bool) {
        self.triangles.reserve(range.len());
        for triangle in range {
            let wedges =
                [0, 1, 2].map(|side| self.wedge(triangles[triangle][side], 3 * triangle + side, &alike));
            self.triangles.push(wedges);
        }
    }

    #[inline]
    fn wedge(&mut self, vertex: u32, corner: usize, alike: impl Fn(usize, usize) -> bool) -> u32 {
        let latest = &mut self.latest[vertex as usize];
        let open = |wedge: u32| (self.floor..NONE).contains(&wedge).then_some(wedge);
        let mut known =
            std::iter::successors(open(*latest), |&wedge| open(self.earlier[wedge as usize])).take(SEARCHED);
        known.find(|&wedge| alike(self.corners[wedge as usize] as usize, corner)).unwrap_or_else(|| {
            self.earlier.push(std::mem::replace(latest, self.corners.len() as u32));
            self.corners.push(corner as u32);
            *latest
        })
    }
}

#[inline]
pub fn at_corner<T: Copy>(attribute: &Attribute<T>, mesh: &Mesh, corner: usize) -> T {
    attribute.values[attribute.indices(&mesh.triangles).as_flattened()[corner] as usize]
}

/// One value for each vertex, if all of its corners agree. An unused vertex gets `filler`.
pub fn at_vertices<'a, T: Copy + PartialEq>(
    attribute: &'a Attribute<T>,
    mesh: &Mesh,
    filler: T,
) -> Option<Cow<'a, [T]>> {
    if attribute.corners.is_none() {
        return Some(Cow::Borrowed(&attribute.values));
    }
    let (mut values, mut seen) = (vec![filler; mesh.vertices.len()], vec![false; mesh.vertices.len()]);
    for (corner, &vertex) in mesh.triangles.as_flattened().iter().enumerate() {
        let (value, vertex) = (at_corner(attribute, mesh, corner), vertex as usize);
        if std::mem::replace(&mut seen[vertex], true) && values[vertex] != value {
            return None;
        }
        values[vertex] = value;
    }
    Some(Cow::Owned(values))
}

/// `direction` at length 1, or the z axis if it is no direction.
#[inline]
pub fn unit(direction: Vector3<f64>) -> [f32; 3] {
    let length = direction.norm();
    if length.is_normal() { (direction / length).cast().into() } else { [0.0, 0.0, 1.0] }
}
