//! A mesh, or a piece of one, as its file spells it.

use tiepoint_mesh::areas::normal_sums;
use tiepoint_mesh::{Attribute, MAX_TRIANGLES, Material, Mesh, Part};

use super::colours::{self, UNCOLOURED};
use super::corners::{Wedges, unit};
use super::polygons::{self, Polygon};
use super::precision::{Stored, narrowed};
use super::sources::Sources;
use crate::problem::{Problem, Reading};

/// The index at a corner that has no UV or no normal.
pub const ABSENT: u32 = u32::MAX;

/// A list that only some vertices or triangles fill may end early. Indices are those of the whole file.
#[derive(Default)]
pub struct Draft {
    pub positions: Vec<[f64; 3]>,
    /// Of the vertices, unless there are `uv_corners`.
    pub uvs: Vec<[f32; 2]>,
    /// Of the vertices, unless there are `normal_corners`.
    pub normals: Vec<[f32; 3]>,
    /// Of the vertices, as [`colours::levels`] takes them.
    pub colours: Vec<[f32; 4]>,
    /// Each polygon as a fan, until the positions are known.
    pub triangles: Vec<[u32; 3]>,
    pub uv_corners: Vec<[u32; 3]>,
    pub normal_corners: Vec<[u32; 3]>,
    pub triangle_uvs: Vec<[[f32; 2]; 3]>,
    pub triangle_colours: Vec<[f32; 4]>,
    pub polygons: Vec<Polygon>,
    /// Each with the first triangle that it holds for.
    pub marks: Vec<(usize, Mark)>,
    /// The number of faces with fewer than three corners.
    pub stumps: usize,
}

/// What the triangles from here on belong to.
pub enum Mark {
    Name(String),
    /// Within the last name.
    Group(String),
    Material(Option<usize>),
}

/// The triangles around a polygon's first corner.
#[inline]
pub fn fan<T: Copy>(corners: &[T]) -> impl Iterator<Item = [T; 3]> {
    (2..corners.len()).map(|last| [corners[0], corners[last - 1], corners[last]])
}

/// Puts `more` into `list` from `start` on, after `filler` for the items that had none.
#[inline]
pub fn fill_from<T: Clone>(list: &mut Vec<T>, start: usize, filler: T, more: impl IntoIterator<Item = T>) {
    list.resize(start, filler);
    list.extend(more);
}

fn join<T: Clone>(list: &mut Vec<T>, start: usize, filler: T, more: Vec<T>) {
    if !more.is_empty() {
        fill_from(list, start, filler, more);
    }
}

fn pad<T: Clone>(list: &mut Vec<T>, length: usize, filler: T) {
    if !list.is_empty() {
        list.resize(length, filler);
    }
}

impl Draft {
    /// Adds a face, and gives the number of its first triangle.
    #[inline]
    pub fn face(&mut self, corners: &[u32]) -> usize {
        let first = self.triangles.len();
        match *corners {
            [a, b, c] => self.triangles.push([a, b, c]),
            [_, _, _, ..] => {
                self.polygons.push(Polygon { first, corners: corners.len() });
                self.triangles.extend(fan(corners));
            }
            _ => self.stumps += 1,
        }
        first
    }

    /// Colours the triangles from `first` on.
    pub fn paint(&mut self, first: usize, colour: [f32; 4]) {
        let colours = std::iter::repeat_n(colour, self.triangles.len() - first);
        fill_from(&mut self.triangle_colours, first, UNCOLOURED, colours);
    }

    pub fn mark(&mut self, mark: Mark) {
        self.marks.push((self.triangles.len(), mark));
    }

    /// Adds the piece that follows in the file.
    pub fn append(&mut self, piece: Self) {
        let (vertices, start) = (self.positions.len(), self.triangles.len());
        self.positions.extend(piece.positions);
        self.uvs.extend(piece.uvs);
        self.normals.extend(piece.normals);
        self.triangles.extend(piece.triangles);
        join(&mut self.colours, vertices, UNCOLOURED, piece.colours);
        join(&mut self.uv_corners, start, [ABSENT; 3], piece.uv_corners);
        join(&mut self.normal_corners, start, [ABSENT; 3], piece.normal_corners);
        join(&mut self.triangle_uvs, start, [[0.0; 2]; 3], piece.triangle_uvs);
        join(&mut self.triangle_colours, start, UNCOLOURED, piece.triangle_colours);
        let moved = |polygon: Polygon| Polygon { first: start + polygon.first, ..polygon };
        self.polygons.extend(piece.polygons.into_iter().map(moved));
        self.marks.extend(piece.marks.into_iter().map(|(first, mark)| (start + first, mark)));
        self.stumps += piece.stumps;
    }

    /// The mesh. All indices must be in range, and all positions finite.
    pub fn finish(
        mut self,
        stored: Stored,
        materials: Vec<Material>,
        sources: &mut Sources,
    ) -> Reading<Mesh> {
        let count = self.triangles.len();
        if count == 0 {
            return Err(Problem::NoFaces);
        }
        check_count(count as u64)?;
        if self.stumps > 0 {
            sources.warn(format!("faces with fewer than three corners are left out: {}", self.stumps));
        }
        pad(&mut self.uv_corners, count, [ABSENT; 3]);
        pad(&mut self.normal_corners, count, [ABSENT; 3]);
        pad(&mut self.triangle_uvs, count, [[0.0; 2]; 3]);
        self.cut_polygons();
        let (uvs, normals, colours) =
            (self.take_uvs(sources), self.take_normals(), self.take_colours(sources));
        let mut mesh = Mesh::new(narrowed(self.positions, stored), self.triangles);
        (mesh.uvs, mesh.normals, mesh.colours) = (uvs, normals, colours);
        (mesh.materials, mesh.parts) = (materials, parts(self.marks, count));
        Ok(mesh)
    }

    fn cut_polygons(&mut self) {
        for cut in polygons::cuts(&self.polygons, &self.triangles, &self.positions) {
            cut.apply(&mut self.triangles);
            cut.apply(&mut self.uv_corners);
            cut.apply(&mut self.normal_corners);
            cut.apply(&mut self.triangle_uvs);
        }
    }

    fn take_uvs(&mut self, sources: &mut Sources) -> Option<Attribute<[f32; 2]>> {
        let (mut values, mut corners) = (std::mem::take(&mut self.uvs), std::mem::take(&mut self.uv_corners));
        if !self.triangle_uvs.is_empty() {
            let (uvs, mut wedges) = (self.triangle_uvs.as_flattened(), Wedges::new(self.positions.len()));
            wedges.add(&self.triangles, 0..self.triangles.len(), |a, b| uvs[a] == uvs[b]);
            values = wedges.corners.iter().map(|&corner| uvs[corner as usize]).collect();
            corners = wedges.triangles;
        }
        if corners.as_flattened().contains(&ABSENT) {
            let origin = values.len() as u32;
            values.push([0.0; 2]);
            corners.as_flattened_mut().iter_mut().for_each(|index| *index = origin.min(*index));
        }
        let broken = values.as_flattened_mut().iter_mut().filter(|value| !value.is_finite());
        if broken.map(|value| *value = 0.0).count() > 0 {
            sources.warn("texture coordinates that are not finite are read as 0");
        }
        self.attribute(values, corners)
    }

    /// A normal that is absent, zero or not finite becomes that of the triangles which use it.
    fn take_normals(&mut self) -> Option<Attribute<[f32; 3]>> {
        let (mut values, mut corners) =
            (std::mem::take(&mut self.normals), std::mem::take(&mut self.normal_corners));
        let is_sound =
            |normal: &[f32; 3]| *normal != [0.0; 3] && normal.iter().all(|value| value.is_finite());
        if !values.iter().any(is_sound) {
            return None;
        }
        for triangle in corners.iter_mut().filter(|triangle| triangle.contains(&ABSENT)) {
            *triangle = triangle.map(|index| index.min(values.len() as u32));
            values.push([0.0; 3]);
        }
        let mut normals = self.attribute(values, corners)?;
        if !normals.values.iter().all(is_sound) {
            let sums = normal_sums(
                &self.positions,
                &self.triangles,
                normals.indices(&self.triangles),
                normals.values.len(),
            );
            for (value, sum) in normals.values.iter_mut().zip(sums).filter(|(value, _)| !is_sound(value)) {
                *value = unit(sum);
            }
        }
        Some(normals)
    }

    /// Those of the vertices, unless they are all alike and the faces' are not.
    fn take_colours(&mut self, sources: &mut Sources) -> Option<Attribute<[u8; 4]>> {
        pad(&mut self.colours, self.positions.len(), UNCOLOURED);
        pad(&mut self.triangle_colours, self.triangles.len(), UNCOLOURED);
        let [of_vertices, of_faces] =
            [&self.colours, &self.triangle_colours].map(|list| colours::levels(list));
        let [vertices_vary, faces_vary] =
            [&of_vertices, &of_faces].map(|list| list.iter().any(|colour| *colour != list[0]));
        if of_vertices.is_empty() || (faces_vary && !vertices_vary) {
            return (!of_faces.is_empty()).then(|| colours::of_triangles(&of_faces));
        }
        if faces_vary {
            sources.leave_out("face colours");
        }
        Some(Attribute::of_vertices(of_vertices))
    }

    fn attribute<T>(&self, values: Vec<T>, corners: Vec<[u32; 3]>) -> Option<Attribute<T>> {
        let of_vertices =
            values.len() == self.positions.len() && (corners.is_empty() || corners == self.triangles);
        (of_vertices || !corners.is_empty())
            .then(|| Attribute { values, corners: (!of_vertices).then_some(corners) })
    }
}

pub fn check_count(triangles: u64) -> Reading<()> {
    if triangles > MAX_TRIANGLES as u64 { Err(too_large(triangles)) } else { Ok(()) }
}

pub fn too_large(triangles: u64) -> Problem {
    Problem::Mistyped(format!(
        "has {triangles} triangles, more than memory or a mesh (2^30) holds; split or simplify it"
    ))
}

/// The runs between `marks`, or none if they say nothing.
fn parts(marks: Vec<(usize, Mark)>, count: usize) -> Vec<Part> {
    let (mut parts, mut open) = (Vec::<Part>::new(), Part::new(None, 0..0));
    let mut object = String::new();
    for (end, mark) in marks.into_iter().chain([(count, Mark::Material(None))]) {
        open.triangles = open.triangles.end..end;
        match parts.last_mut() {
            _ if open.triangles.is_empty() => {}
            Some(last) if (&last.name, last.material) == (&open.name, open.material) => {
                last.triangles.end = end
            }
            _ => parts.push(open.clone()),
        }
        match mark {
            Mark::Name(name) => (open.name, object) = (name.clone(), name),
            Mark::Group(name) if name.is_empty() || name == object => open.name.clone_from(&object),
            Mark::Group(name) => {
                open.name = if object.is_empty() { name } else { format!("{object}/{name}") }
            }
            Mark::Material(material) => open.material = material,
        }
    }
    if parts == [Part::new(None, 0..count)] { Vec::new() } else { parts }
}
