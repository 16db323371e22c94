//! Writes an OBJ file, with an MTL file and the textures beside it.

use std::io::{self, Write};
use std::ops::Range;

use foldhash::HashSet;
use tiepoint_core::Result;
use tiepoint_mesh::{Material, Mesh, Texture};

use super::{COLOUR_MAP, NO_GROUP, NORMAL_MAP};
use crate::Pending;
use crate::mesh::gltf;
use crate::mesh::precision::spell;
use crate::mesh::stream::{stream, stream_lines};
use crate::mesh::write::{Writing, is_translucent};

pub fn write(writing: &mut Writing) -> Result<Pending> {
    let (mesh, colours) = (writing.mesh, writing.paint(false).vertices);
    if colours.as_deref().is_some_and(is_translucent) {
        writing.lose("cannot hold the opacity of vertices; .ply and .glb can");
    }
    // Nothing ends a `usemtl`, so triangles that follow one with no material get a plain one.
    let mut after_first = mesh.parts.iter().skip_while(|part| part.material.is_none());
    let plain = after_first.any(|part| part.material.is_none()).then(|| Material::new("plain"));
    let materials: Vec<_> = mesh.materials.iter().chain(&plain).collect();
    let (names, mut text) = (distinct_names(&materials), String::new());
    for (material, name) in materials.iter().zip(&names) {
        text += &format!("\nnewmtl {name}\n{}", definition(material, writing)?);
    }
    let library = (!materials.is_empty()).then(|| writing.beside.library(&text)).transpose()?;
    writing.output.write(|writer| {
        writeln!(
            writer,
            "# {} vertices and {} triangles, written by tiepoint",
            mesh.vertices.len(),
            mesh.triangles.len()
        )?;
        library.iter().try_for_each(|name| writeln!(writer, "mtllib {name}"))?;
        write_values(writer, mesh, colours.as_deref())?;
        write_parts(writer, mesh, &names)
    })
}

/// `text` as the rest of one line, which does not go on in the next.
fn on_one_line(text: &str) -> String {
    let breaks = |letter: char| letter.is_control() || letter.is_whitespace();
    text.replace(breaks, " ").trim_start().trim_end_matches(['\\', ' ']).into()
}

fn distinct_names(materials: &[&Material]) -> Vec<String> {
    let mut taken = HashSet::default();
    let name = |(index, material): (usize, &&Material)| {
        let mut name = on_one_line(&material.name);
        while matches!(&name[..], "" | "(null)") || !taken.insert(name.clone()) {
            name = format!("{}_{index}", if name.is_empty() { "material" } else { &name });
        }
        name
    };
    materials.iter().enumerate().map(name).collect()
}

/// The statements of a material. Its textures are put beside the file.
fn definition(material: &Material, writing: &mut Writing) -> Result<String> {
    let [red, green, blue, opacity] = material.colour;
    let (mut text, mut options) = (format!("Kd {red} {green} {blue}\nd {opacity}\n"), "");
    let mut statements: Vec<(&str, &str, Option<&Texture>)> = Vec::new();
    for setting in &material.settings {
        match &setting.key[..] {
            COLOUR_MAP => options = &setting.value,
            gltf::NORMAL_MAP => statements.push((NORMAL_MAP, "", setting.texture.as_ref())),
            _ if setting.is_gltf() => writing.lose_setting(setting),
            key => statements.push((key, &setting.value, setting.texture.as_ref())),
        }
    }
    statements.extend(material.texture.as_ref().map(|texture| (COLOUR_MAP, options, Some(texture))));
    for (key, value, texture) in statements {
        let Some(name) = texture.map_or(Ok(Some(String::new())), |texture| writing.place(texture))? else {
            continue;
        };
        let words: Vec<_> = [key, value, &name].into_iter().filter(|word| !word.is_empty()).collect();
        text += &(on_one_line(&words.join(" ")) + "\n");
    }
    Ok(text)
}

fn write_values(
    writer: &mut (impl Write + Send),
    mesh: &Mesh,
    colours: Option<&[[u8; 4]]>,
) -> io::Result<()> {
    // Rounded up, so that readers which cut off the fraction of a level get it right too.
    let fractions: Vec<_> =
        (0..=255).map(|level| ((f64::from(level) * 1e3 / 255.0).ceil() / 1e3).to_string()).collect();
    stream_lines(writer, mesh.vertices.len(), |vertex, line| {
        line.cell("v");
        spell(line, &mesh.vertices, vertex);
        if let Some(colours) = colours {
            colours[vertex][..3].iter().for_each(|&level| line.cell(&fractions[usize::from(level)]));
        }
    })?;
    mesh.uvs.iter().try_for_each(|uvs| write_list(writer, "vt", &uvs.values))?;
    mesh.normals.iter().try_for_each(|normals| write_list(writer, "vn", &normals.values))
}

fn write_list<const N: usize>(
    writer: &mut (impl Write + Send),
    keyword: &str,
    values: &[[f32; N]],
) -> io::Result<()> {
    stream_lines(writer, values.len(), |index, line| {
        line.cell(keyword);
        values[index].into_iter().for_each(|value| line.float(value));
    })
}

/// The last of `materials` is for parts that have none, if any needs it.
fn write_parts(writer: &mut (impl Write + Send), mesh: &Mesh, materials: &[String]) -> io::Result<()> {
    if mesh.parts.is_empty() {
        return write_faces(writer, mesh, 0..mesh.triangles.len());
    }
    let (mut name, mut material) = ("", None);
    for part in mesh.parts.iter().filter(|part| !part.triangles.is_empty()) {
        let renamed = std::mem::replace(&mut name, &part.name) != part.name;
        if renamed {
            let text = on_one_line(name);
            writeln!(writer, "o {}", if text.is_empty() { NO_GROUP } else { &text })?;
        }
        let due = part.material.or(material.map(|_| mesh.materials.len()));
        if let Some(index) = due.filter(|_| renamed || due != material) {
            writeln!(writer, "usemtl {}", materials[index])?;
        }
        material = due;
        write_faces(writer, mesh, part.triangles.clone())?;
    }
    Ok(())
}

fn write_faces(writer: &mut (impl Write + Send), mesh: &Mesh, range: Range<usize>) -> io::Result<()> {
    let uvs = mesh.uvs.as_ref().map(|uvs| uvs.indices(&mesh.triangles));
    let normals = mesh.normals.as_ref().map(|normals| normals.indices(&mesh.triangles));
    let lists = [(b' ', Some(&mesh.triangles[..])), (b'/', uvs), (b'/', normals)];
    let lists = &lists[..if normals.is_some() { 3 } else { 1 + usize::from(uvs.is_some()) }];
    stream(writer, range.len(), |index, bytes| {
        bytes.push(b'f');
        for side in 0..3 {
            for &(separator, list) in lists {
                bytes.push(separator);
                if let Some(list) = list {
                    let number = u64::from(list[range.start + index][side]) + 1;
                    bytes.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
                }
            }
        }
        bytes.push(b'\n');
    })
}
