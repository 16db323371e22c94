//! Reads the default scene of a glTF file as one mesh, with a copy for each instance.

use std::io::Read;

use nalgebra::{Matrix3, Matrix4, Point3, Quaternion, UnitQuaternion, Vector3};
use serde_json::Value;
use tiepoint_mesh::{MAX_TRIANGLES, Mesh};

use super::container::Document;
use super::materials::{self, Mapping};
use super::schema::{self, Attributes, Node, Primitive, Root, pick};
use crate::cloud::Input;
use crate::mesh::colours::{UNCOLOURED, in_other_space, srgb_from_linear};
use crate::mesh::corners::unit;
use crate::mesh::draft::{Draft, Mark, fan, fill_from, too_large};
use crate::mesh::precision::Stored;
use crate::mesh::rows::{Slip, finite};
use crate::mesh::sources::Sources;
use crate::problem::{Problem, Reading};

// The modes of primitives that have faces.
const TRIANGLES: u32 = 4;
const STRIP: u32 = 5;
const FAN: u32 = 6;

/// A node that has a mesh.
struct Placed<'a> {
    node: &'a Node,
    mesh: &'a schema::Mesh,
    /// The index of the mesh.
    number: usize,
    world_from_node: Matrix4<f64>,
}

struct Reader<'a> {
    document: &'a Document<'a>,
    /// For each material.
    mappings: Vec<Mapping>,
    draft: Draft,
}

pub fn read(input: &Input, sources: &mut Sources) -> Reading<Mesh> {
    let mut file = Vec::with_capacity(input.length as usize);
    input.from(0).read_to_end(&mut file)?;
    let document = Document::open(&file, sources)?;
    let placed = place(&document.root)?;
    let (mut materials, mappings) = materials::read(&document, sources)?;
    let mut reader = Reader { document: &document, mappings, draft: Draft::default() };
    reader.reserve(&placed)?;
    for one in &placed {
        reader.draft.mark(Mark::Name(one.node.name.clone().or(one.mesh.name.clone()).unwrap_or_default()));
        for node_from_mesh in instances(&document, one.node)? {
            reader.add_mesh(one, &(one.world_from_node * node_from_mesh))?;
        }
    }
    reader.name_the_rest(sources);
    let mut draft = reader.draft;
    if !draft.uvs.is_empty() {
        draft.uvs.resize(draft.positions.len(), [0.0; 2]);
    }
    if !draft.normals.is_empty() {
        draft.normals.resize(draft.positions.len(), [0.0; 3]);
    }
    if draft.colours.iter().any(|colour| colour[3] < 1.0) {
        materials::state_opacity(&mut materials);
    }
    draft.finish(Stored::Doubles, materials, sources)
}

/// The triangles of a strip, all wound as the first.
pub fn strip(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    corners
        .windows(3)
        .enumerate()
        .map(|(index, three)| [three[0], three[1 + index % 2], three[2 - index % 2]])
}

fn transform(
    translation: Option<[f64; 3]>,
    rotation: Option<[f64; 4]>,
    scale: Option<[f64; 3]>,
) -> Matrix4<f64> {
    let rotation = rotation.and_then(|rotation| UnitQuaternion::try_new(Quaternion::from(rotation), 0.0));
    Matrix4::new_translation(&translation.unwrap_or_default().into())
        * rotation.unwrap_or_default().to_homogeneous()
        * Matrix4::new_nonuniform_scaling(&scale.unwrap_or([1.0; 3]).into())
}

/// The scene's nodes that have meshes, in the order of its tree. A file with no scene shows all its trees.
fn place(root: &Root) -> Reading<Vec<Placed<'_>>> {
    let tops = if root.scenes.is_empty() {
        let children: foldhash::HashSet<_> = root.nodes.iter().flat_map(|node| &node.children).collect();
        (0..root.nodes.len()).filter(|index| !children.contains(index)).collect()
    } else {
        pick(&root.scenes, root.scene.unwrap_or(0), "scene")?.nodes.clone()
    };
    let mut waiting: Vec<_> = tops.into_iter().rev().map(|index| (index, Matrix4::identity())).collect();
    let (mut placed, mut seen) = (Vec::new(), vec![false; root.nodes.len()]);
    while let Some((index, world_from_parent)) = waiting.pop() {
        let node = pick(&root.nodes, index, "node")?;
        if std::mem::replace(&mut seen[index], true) {
            return Err(Problem::damaged(format!("node {index} has two parents, or is its own ancestor")));
        }
        let matrix = node.matrix.map(|columns| Matrix4::from_column_slice(&columns));
        let world_from_node = world_from_parent
            * matrix.unwrap_or_else(|| transform(node.translation, node.rotation, node.scale));
        waiting.extend(node.children.iter().rev().map(|&child| (child, world_from_node)));
        if let Some(number) = node.mesh {
            placed.push(Placed { node, mesh: pick(&root.meshes, number, "mesh")?, number, world_from_node });
        }
    }
    Ok(placed)
}

fn instance_count(document: &Document, node: &Node) -> Reading<usize> {
    let first = node.extensions.instances.as_ref().and_then(|instances| instances.attributes.values().next());
    first.map_or(Ok(1), |&accessor| document.count(accessor))
}

/// Where the copies of a node's mesh lie in it.
fn instances(document: &Document, node: &Node) -> Reading<impl Iterator<Item = Matrix4<f64>>> {
    fn list<const N: usize>(document: &Document, node: &Node, name: &str) -> Reading<Vec<[f64; N]>> {
        let accessor =
            node.extensions.instances.as_ref().and_then(|instances| instances.attributes.get(name));
        accessor.map_or(Ok(Vec::new()), |&accessor| document.values(accessor, |value| value))
    }
    let (translations, rotations, scales) = (
        list(document, node, "TRANSLATION")?,
        list(document, node, "ROTATION")?,
        list(document, node, "SCALE")?,
    );
    let at = move |index: usize| {
        transform(translations.get(index).copied(), rotations.get(index).copied(), scales.get(index).copied())
    };
    Ok((0..instance_count(document, node)?).map(at))
}

/// The primitives that have faces, each with its number and the accessor of its positions.
fn surfaces(mesh: &schema::Mesh) -> impl Iterator<Item = (usize, &Primitive, usize)> {
    let all = mesh.primitives.iter().enumerate().filter(|(_, primitive)| has_faces(primitive));
    all.filter_map(|(number, primitive)| Some((number, primitive, *primitive.attributes.get("POSITION")?)))
}

fn has_faces(primitive: &Primitive) -> bool {
    matches!(primitive.mode, None | Some(TRIANGLES | STRIP | FAN))
}

impl Reader<'_> {
    /// A small file can ask for any number of copies, so they are counted before the first is made.
    fn reserve(&mut self, placed: &[Placed]) -> Reading<()> {
        let (mut triangles, mut vertices) = (0usize, 0usize);
        for one in placed {
            let (copies, mut seen) = (instance_count(self.document, one.node)?, foldhash::HashSet::default());
            for (_, primitive, positions) in surfaces(one.mesh) {
                let corners = self.document.count(primitive.indices.unwrap_or(positions))?;
                let own = if matches!(primitive.mode, Some(STRIP | FAN)) {
                    corners.saturating_sub(2)
                } else {
                    corners / 3
                };
                triangles = triangles.saturating_add(own.saturating_mul(copies));
                if seen.insert(&primitive.attributes) {
                    vertices =
                        vertices.saturating_add(self.document.count(positions)?.saturating_mul(copies));
                }
            }
        }
        let fits = triangles <= MAX_TRIANGLES
            && u32::try_from(vertices).is_ok()
            && self.draft.triangles.try_reserve_exact(triangles).is_ok()
            && self.draft.positions.try_reserve_exact(vertices).is_ok();
        if fits { Ok(()) } else { Err(too_large(triangles as u64)) }
    }

    fn mapping(&self, primitive: &Primitive) -> Reading<Mapping> {
        primitive
            .material
            .map_or(Ok(Mapping::of(&Value::Null)), |index| pick(&self.mappings, index, "material").copied())
    }

    fn add_mesh(&mut self, placed: &Placed, world_from_mesh: &Matrix4<f64>) -> Reading<()> {
        let mirrors = world_from_mesh.fixed_view::<3, 3>(0, 0).determinant() < 0.0;
        // Primitives that have the same vertices share them.
        let mut added = foldhash::HashMap::<&Attributes, (Mapping, usize)>::default();
        for (number, primitive, positions) in surfaces(placed.mesh) {
            let place = |item: String| format!("{item} of primitive {number} of mesh {}", placed.number);
            let (mapping, count) = (self.mapping(primitive)?, self.document.count(positions)?);
            let known = added.get(&primitive.attributes).filter(|(other, _)| *other == mapping);
            let first = known.map_or(self.draft.positions.len(), |&(_, first)| first);
            if known.is_none() {
                self.add_vertices(&primitive.attributes, mapping, world_from_mesh, &place)?;
                added.insert(&primitive.attributes, (mapping, first));
            }
            let corners = match primitive.indices {
                Some(accessor) => self
                    .document
                    .values(accessor, |[index]| if index >= 0.0 { index as u32 } else { u32::MAX })?,
                None => (0..count as u32).collect(),
            };
            if let Some(at) = corners.iter().position(|&index| index as usize >= count) {
                return Err(
                    Slip::out_of_range("vertex", corners[at], count as u64).at(place(format!("corner {at}")))
                );
            }
            self.draft.mark(Mark::Material(primitive.material));
            let moved = |[a, b, c]: [u32; 3]| {
                (if mirrors { [a, c, b] } else { [a, b, c] }).map(|index| index + first as u32)
            };
            match (primitive.mode, corners.as_chunks()) {
                (Some(STRIP), _) => self.draft.triangles.extend(strip(&corners).map(moved)),
                (Some(FAN), _) => self.draft.triangles.extend(fan(&corners).map(moved)),
                (_, (triangles, [])) => self.draft.triangles.extend(triangles.iter().copied().map(moved)),
                (_, (whole, _)) => {
                    return Err(Slip::too_short().at(place(format!("triangle {}", whole.len()))));
                }
            }
        }
        Ok(())
    }

    fn add_vertices(
        &mut self,
        attributes: &Attributes,
        mapping: Mapping,
        world_from_mesh: &Matrix4<f64>,
        place: &dyn Fn(String) -> String,
    ) -> Reading<()> {
        let (document, draft) = (self.document, &mut self.draft);
        let moved = |position: [f64; 3]| world_from_mesh.transform_point(&Point3::from(position)).into();
        let (first, positions) = (draft.positions.len(), document.values(attributes["POSITION"], moved)?);
        for (index, &position) in positions.iter().enumerate() {
            draft.positions.push(finite(position).map_err(|slip| slip.at(place(format!("vertex {index}"))))?);
        }
        let accessor = |name: &str| match attributes.get(name) {
            Some(&index) if document.count(index)? != positions.len() => {
                Err(Problem::damaged(place(format!("the vertices differ in number from the {name}"))))
            }
            found => Ok(found.copied()),
        };
        if let Some(index) = accessor("NORMAL")? {
            let linear: Matrix3<f64> = world_from_mesh.fixed_view::<3, 3>(0, 0).into();
            let normal_matrix = linear.try_inverse().unwrap_or_default().transpose();
            let transformed = |normal| {
                Some(normal_matrix * Vector3::from(normal))
                    .filter(|normal| normal.norm() > 0.0)
                    .map_or([0.0; 3], unit)
            };
            fill_from(&mut draft.normals, first, [0.0; 3], document.values(index, transformed)?);
        }
        if let Some(index) = accessor(&format!("TEXCOORD_{}", mapping.set))? {
            fill_from(&mut draft.uvs, first, [0.0; 2], document.values(index, mapping.function())?);
        }
        if let Some(index) = accessor("COLOR_0")? {
            let colour =
                |colour: [f64; 4]| in_other_space(colour.map(|level| level as f32), srgb_from_linear);
            fill_from(&mut draft.colours, first, UNCOLOURED, document.values(index, colour)?);
        }
        Ok(())
    }

    fn name_the_rest(&self, sources: &mut Sources) {
        let root = &self.document.root;
        let primitives = || root.meshes.iter().flat_map(|mesh| &mesh.primitives);
        let others = [
            (root.scenes.len() > 1, "other scenes"),
            (!root.skins.is_empty(), "skins"),
            (!root.animations.is_empty(), "animations"),
            (primitives().any(|primitive| !primitive.targets.is_empty()), "morph targets"),
            (!primitives().all(has_faces), "points and lines"),
        ];
        others.into_iter().filter(|&(present, _)| present).for_each(|(_, what)| sources.leave_out(what));
        for primitive in primitives() {
            let uvs = format!("TEXCOORD_{}", self.mapping(primitive).map_or(0, |mapping| mapping.set));
            let rest = primitive
                .attributes
                .keys()
                .filter(|name| !["POSITION", "NORMAL", "COLOR_0", &uvs].contains(&&name[..]));
            rest.for_each(|name| sources.leave_out(name));
        }
    }
}
