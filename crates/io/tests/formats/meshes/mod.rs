//! Reads and writes mesh files in temporary folders.

mod beside;
mod damage;
mod gltf;
mod obj;
mod others;
mod outside;
mod peers;
mod polygons;
mod welding;
mod writing;

use std::fs;

use rand::Rng;
use tiepoint_core::{Result, seeded_rng};
use tiepoint_image::Image;
use tiepoint_io::{MeshFile, Pending, encode_texture, read_mesh, write_mesh};
use tiepoint_mesh::{Attribute, Material, Mesh, Part, Texture};

use crate::folder::{Folder, assert_refused};

const UTM: [f64; 3] = [465_000.123, 5_250_000.457, 520.0];
const WRITTEN: [&str; 5] = ["obj", "ply", "stl", "off", "glb"];
/// The start of an OBJ file: a square's corners, and one triangle.
const SQUARE: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3\n";

impl Folder {
    /// Gives the warnings.
    fn save_mesh(&self, name: &str, mesh: &Mesh) -> Vec<String> {
        let (files, warnings) = write_mesh(&self.output(name), mesh).unwrap();
        files.into_iter().try_for_each(Pending::commit).unwrap();
        warnings
    }

    fn read_mesh(&self, name: &str) -> MeshFile {
        read_mesh(&self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

fn read_bytes(extension: &str, bytes: impl AsRef<[u8]>) -> Result<MeshFile> {
    read_mesh(&Folder::new().file(&format!("mesh.{extension}"), bytes))
}

/// A picture of 4 × 2 pixels that depends on `seed`.
fn picture(seed: u8) -> Image {
    Image::new(4, 2, 3, (0..24u8).map(|index| index * 9 + seed).collect()).unwrap()
}

fn texture(name: &str, seed: u8) -> Texture {
    Texture::new(name, encode_texture("any.png", &picture(seed)).unwrap().bytes)
}

/// A rough square of `side` × `side` cells from `corner` on, with a normal and a colour at each vertex.
fn terrain(side: u32, corner: [f64; 3]) -> Mesh {
    let (mut rng, row) = (seeded_rng(side.into()), side + 1);
    let place = |index: u32| {
        [
            corner[0] + f64::from(index % row),
            corner[1] + f64::from(index / row),
            corner[2] + rng.random::<f64>(),
        ]
    };
    let positions: Vec<_> = (0..row * row).map(place).collect();
    let firsts = (0..side * side).map(|cell| cell / side * row + cell % side);
    let mut mesh = Mesh::new(
        positions,
        firsts.flat_map(|a| [[a, a + 1, a + row + 1], [a, a + row + 1, a + row]]).collect(),
    );
    let turns = (0..row * row).map(|index| (index as f32).sin_cos());
    mesh.normals =
        Some(Attribute::of_vertices(turns.map(|(sine, cosine)| [0.6 * sine, 0.6 * cosine, 0.8]).collect()));
    mesh.colours = Some(Attribute::of_vertices(
        (0..row * row).map(|_| [rng.random(), rng.random(), rng.random(), 255]).collect(),
    ));
    mesh
}

/// A terrain of two named parts with a texture each, whose UVs have a seam between the parts.
fn textured(side: u32, corner: [f64; 3]) -> Mesh {
    let mut mesh = terrain(side, corner);
    let (count, vertices) = (mesh.triangles.len(), mesh.vertices.len() as u32);
    let values =
        (0..2 * vertices).map(|index| [(index % 61) as f32 / 64.0, (index % 127) as f32 / 128.0]).collect();
    let sides = mesh
        .triangles
        .iter()
        .zip(0..)
        .map(|(triangle, at)| triangle.map(|vertex| vertex + vertices * u32::from(at >= count / 2)));
    mesh.uvs = Some(Attribute { values, corners: Some(sides.collect()) });
    for (index, (name, range)) in
        [("south side", 0..count / 2), ("north", count / 2..count)].into_iter().enumerate()
    {
        let (mut material, mut part) = (Material::new(name), Part::new(Some(index), range));
        (material.texture, part.name) = (Some(texture(&format!("{name}.png"), index as u8)), name.into());
        mesh.materials.push(material);
        mesh.parts.push(part);
    }
    mesh
}

fn corners(mesh: &Mesh) -> Vec<[f64; 3]> {
    mesh.triangles.as_flattened().iter().map(|&vertex| mesh.vertices.at(vertex as usize)).collect()
}

/// An attribute's value at every corner, or none.
fn spread<T: Copy>(attribute: &Option<Attribute<T>>, mesh: &Mesh) -> Vec<T> {
    let Some(own) = attribute else { return Vec::new() };
    own.indices(&mesh.triangles).as_flattened().iter().map(|&index| own.values[index as usize]).collect()
}

#[track_caller]
fn assert_near<T: Copy + Into<f64>, const N: usize>(found: &[[T; N]], wanted: &[[T; N]], tolerance: f64) {
    assert_eq!(found.len(), wanted.len());
    let errors =
        found.as_flattened().iter().zip(wanted.as_flattened()).map(|(&a, &b)| (a.into() - b.into()).abs());
    let worst = errors.max_by(f64::total_cmp).unwrap();
    assert!(worst <= tolerance, "off by {worst}");
}

/// There must be one warning for each of `causes`, in order.
#[track_caller]
fn assert_warned(warnings: &[String], causes: &[&str]) {
    let agree = warnings
        .iter()
        .zip(causes)
        .all(|(warning, cause)| warning.contains(cause) && warning.lines().count() == 1);
    assert!(agree && warnings.len() == causes.len(), "{warnings:#?}");
}
