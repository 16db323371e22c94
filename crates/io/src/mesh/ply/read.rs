//! Reads the vertices and faces of a PLY file, and the textures that its comments name.

use tiepoint_mesh::{Material, Mesh};

use super::items::{Body, Item, Piece};
use crate::cloud::ply::header::{Element, Encoding, Header};
use crate::cloud::slots::{COLOUR, NORMAL, POSITION, Slots};
use crate::cloud::{Input, Scalar};
use crate::mesh::colours::UNSTATED;
use crate::mesh::draft::{Draft, Mark, check_count, fan, fill_from};
use crate::mesh::gltf::strip;
use crate::mesh::precision::Stored;
use crate::mesh::rows::{Slip, finite, keyword, vertex_index};
use crate::mesh::sources::Sources;
use crate::problem::{Problem, Reading};
use crate::text::Lines;

const UV_NAMES: [[&str; 2]; 4] =
    [["s", "t"], ["u", "v"], ["texture_u", "texture_v"], ["texture_s", "texture_t"]];

/// Finds an element's properties by their names, and remembers which were asked for.
struct Finder<'a> {
    element: &'a Element,
    slots: Slots,
    found: Vec<usize>,
}

/// Which properties hold a colour, and what brings them to a scale of 255 or leaves them as fractions.
struct Colour {
    levels: [usize; 3],
    opacity: Option<usize>,
    scale: f64,
    /// Whether they are whole numbers, which must not pass for fractions.
    whole: bool,
}

struct VertexProperties {
    position: [usize; 3],
    normal: Option<[usize; 3]>,
    colour: Option<Colour>,
    uv: Option<[usize; 2]>,
}

struct FaceProperties {
    corners: usize,
    uvs: Option<usize>,
    texture: Option<usize>,
    colour: Option<Colour>,
    /// Whether each item is strips of triangles, with −1 between them.
    strips: bool,
    /// What the indices must be less than.
    vertices: u64,
    textures: usize,
}

fn is_faces(element: &Element) -> bool {
    matches!(&element.name[..], "face" | "tristrips") && element.count > 0
}

pub fn has_faces(input: &Input) -> bool {
    let header = input.lines(0).and_then(|mut lines| Header::read(&mut lines));
    header.is_ok_and(|header| header.elements.iter().any(is_faces))
}

pub fn read(input: &Input, sources: &mut Sources) -> Reading<Mesh> {
    let mut lines = input.lines(0)?;
    let header = Header::read(&mut lines)?;
    if !header.elements.iter().any(is_faces) {
        return Err(Problem::NoFaces);
    }
    header.elements.iter().filter(|own| is_faces(own)).try_for_each(|faces| check_count(faces.count))?;
    let vertex = header.elements.iter().find(|element| element.name == "vertex");
    let vertex = vertex.ok_or_else(|| Problem::damaged("it has no vertices"))?;
    let materials = materials(input, sources)?;
    let (mut body, mut draft, mut stored) =
        (Body::new(input, lines, header.encoding), Draft::default(), Stored::Text);
    draft.mark(Mark::Material((!materials.is_empty()).then_some(0)));
    for element in &header.elements {
        let mut finder = Finder::new(element);
        if std::ptr::eq(element, vertex) {
            let properties = VertexProperties::find(&mut finder)?;
            if header.encoding != Encoding::Ascii {
                let floats =
                    properties.position.iter().all(|&axis| element.properties[axis].scalar == Scalar::F32);
                stored = if floats { Stored::Floats } else { Stored::Doubles };
            }
            body.read(element, &mut draft, |piece| properties.take(piece))?;
            finder.name_the_rest(sources);
        } else if is_faces(element) {
            let properties = FaceProperties::find(&mut finder, vertex.count, materials.len())?;
            body.read(element, &mut draft, |piece| properties.take(piece))?;
            finder.name_the_rest(sources);
            if properties.colour.is_some() && draft.triangle_colours.is_empty() {
                sources.leave_out("face colours, since their rows are longer than declared");
            }
        } else if element.count > 0 {
            body.read(element, &mut draft, |_| Ok(()))?;
            sources.leave_out(&format!("{} elements", element.name));
        }
    }
    body.surplus()?.into_iter().for_each(|warning| sources.warn(warning));
    draft.finish(stored, materials, sources)
}

/// One for each `comment TextureFile`. The header is read again, for the exact bytes of the files' names.
fn materials(input: &Input, sources: &mut Sources) -> Reading<Vec<Material>> {
    let (mut lines, mut materials) = (Lines::new(input.from(0))?, Vec::new());
    while let Some(line) = lines.line()?.filter(|&line| line != b"end_header") {
        let (first, rest) = keyword(line);
        let (second, name) = keyword(rest);
        if first == b"comment" && second.eq_ignore_ascii_case(b"TextureFile") && !name.is_empty() {
            let mut material = Material::new(format!("material_{}", materials.len()));
            material.texture = sources.texture(sources.folder(), name);
            materials.push(material);
        }
    }
    Ok(materials)
}

impl<'a> Finder<'a> {
    fn new(element: &'a Element) -> Self {
        let names =
            element.properties.iter().map(|property| property.length.map_or(&property.name[..], |_| ""));
        Self { element, slots: Slots::named(&names.collect::<Vec<_>>()), found: Vec::new() }
    }

    fn named(&mut self, names: &[&str], is_list: bool) -> Option<usize> {
        let index = self.element.properties.iter().position(|property| {
            property.length.is_some() == is_list
                && names.iter().any(|name| property.name.eq_ignore_ascii_case(name))
        });
        self.found.extend(index);
        index
    }

    fn three(&mut self, slot: usize) -> Option<[usize; 3]> {
        let three = [self.slots.0[slot]?, self.slots.0[slot + 1]?, self.slots.0[slot + 2]?];
        self.found.extend(three);
        Some(three)
    }

    fn colour(&mut self) -> Option<Colour> {
        let levels = self.three(COLOUR)?;
        let scalar = self.element.properties[levels[0]].scalar;
        let scale = if scalar == Scalar::U16 { 1.0 / 257.0 } else { 1.0 };
        Some(Colour {
            levels,
            opacity: self.named(&["alpha", "diffuse_alpha"], false),
            scale,
            whole: !scalar.is_float(),
        })
    }

    fn name_the_rest(self, sources: &mut Sources) {
        let rest =
            self.element.properties.iter().enumerate().filter(|(index, _)| !self.found.contains(index));
        rest.for_each(|(_, property)| sources.leave_out(&property.name));
    }
}

impl Colour {
    #[inline]
    fn of(&self, item: &Item) -> [f32; 4] {
        let level = |property| (item.scalar(property) * self.scale) as f32;
        let [red, green, blue] = self.levels.map(level);
        [red, green, blue, self.opacity.map_or(if self.whole { 255.0 } else { UNSTATED }, level)]
    }
}

impl VertexProperties {
    fn find(finder: &mut Finder) -> Reading<Self> {
        let position =
            finder.three(POSITION).ok_or_else(|| Problem::damaged("its vertices have no x, y and z"))?;
        let uv =
            UV_NAMES.iter().find_map(|[u, v]| Some([finder.named(&[u], false)?, finder.named(&[v], false)?]));
        Ok(Self { position, normal: finder.three(NORMAL), colour: finder.colour(), uv })
    }

    #[inline]
    fn take(&self, Piece { item, draft, .. }: &mut Piece) -> Result<(), Slip> {
        let float = |property| item.scalar(property) as f32;
        draft.positions.push(finite(self.position.map(|property| item.scalar(property)))?);
        draft.normals.extend(self.normal.map(|normal| normal.map(float)));
        draft.colours.extend(self.colour.as_ref().map(|colour| colour.of(item)));
        draft.uvs.extend(self.uv.map(|uv| uv.map(float)));
        Ok(())
    }
}

impl FaceProperties {
    fn find(finder: &mut Finder, vertices: u64, textures: usize) -> Reading<Self> {
        let corners = finder.named(&["vertex_indices", "vertex_index"], true);
        Ok(Self {
            corners: corners.ok_or_else(|| Problem::damaged("its faces have no list of vertex_indices"))?,
            uvs: finder.named(&["texcoord"], true),
            texture: finder.named(&["texnumber"], false),
            colour: finder.colour(),
            strips: finder.element.name == "tristrips",
            vertices,
            textures,
        })
    }

    #[inline]
    fn take(&self, Piece { item, draft, corners }: &mut Piece) -> Result<(), Slip> {
        let first = draft.triangles.len();
        if let Some(property) = self.texture {
            let number = item.scalar(property);
            let material = (0.0..self.textures as f64).contains(&number).then_some(number as usize);
            if !matches!(draft.marks.last(), Some((_, Mark::Material(last))) if *last == material) {
                draft.mark(Mark::Material(material));
            }
        }
        for run in item.list(self.corners).split(|&index| self.strips && index == -1.0) {
            corners.clear();
            for &index in run {
                corners.push(vertex_index(index, self.vertices)?);
            }
            if self.strips {
                draft.triangles.extend(strip(corners));
            } else {
                draft.face(corners);
            }
        }
        if let Some(uvs) =
            self.uvs.map(|property| item.list(property)).filter(|uvs| !uvs.is_empty() && !self.strips)
        {
            if uvs.len() != 2 * corners.len() {
                return Err(Slip(format!("{} texture coordinates for {} corners", uvs.len(), corners.len())));
            }
            let triangles = fan(uvs.as_chunks::<2>().0).map(|uvs| uvs.map(|uv| uv.map(|value| value as f32)));
            fill_from(&mut draft.triangle_uvs, first, [[0.0; 2]; 3], triangles);
        }
        // Where MeshLab writes more than it declares, a list that it does not declare is in the colour's place.
        if let Some(colour) = self.colour.as_ref().filter(|_| !item.is_overlong) {
            draft.paint(first, colour.of(item));
        }
        Ok(())
    }
}
