//! Files that are wrong, cut short or spoilt.

use std::fs;

use rand::Rng;
use tiepoint_core::{Error, seeded_rng};
use tiepoint_io::read_mesh;
use tiepoint_mesh::Mesh;

use crate::meshes::others::{FACET, XYZ};
use crate::meshes::{Folder, SQUARE, WRITTEN, assert_refused, read_bytes, textured};

fn encode(folder: &Folder, extension: &str, mesh: &Mesh) -> Vec<u8> {
    folder.save_mesh(&format!("a.{extension}"), mesh);
    fs::read(folder.path(&format!("a.{extension}"))).unwrap()
}

#[test]
fn an_error_in_text_names_its_line() {
    let ply = |counts: [u64; 2], rows| {
        let faces = format!("element face {}\nproperty list uchar int vertex_indices", counts[1]);
        format!(
            "ply\nformat ascii 1.0\nelement vertex {}\n{XYZ}{faces}\nend_header\n0 0 0\n1 0 0\n{rows}",
            counts[0]
        )
    };
    let cases = [
        ("obj", format!("{SQUARE}f 1 2 5\nf 1 2 3\n"), "line 6 has the vertex index 5"),
        ("obj", format!("{SQUARE}f 1 2 -5\n"), "line 6 has the vertex index -5"),
        ("obj", format!("{SQUARE}f 0 1 2\n"), "line 6 has the vertex index 0"),
        ("obj", format!("{SQUARE}f 1 2 4294967297\n"), "index 4294967297"),
        ("obj", format!("{SQUARE}vt 0 0\nf 1/1 2/2 3/1\n"), "line 7 has the UV index 2"),
        ("obj", format!("{SQUARE}f 1 2 3.5\n"), "line 6 has \"3.5\""),
        ("obj", format!("v 0 nan 0\n{SQUARE}"), "line 1 has the coordinate NaN"),
        ("obj", format!("{SQUARE}f 1 3"), "truncated: its last line, line 6"),
        ("obj", "v 0 0 0\n".into(), "no faces"),
        ("ply", ply([3, 1], "0 1 0\n3 0 1 3\n"), "line 13 has the vertex index 3"),
        ("ply", ply([3, 1], "0 1 0\n3 0 -1 2\n"), "line 13 has the vertex index -1"),
        ("ply", ply([3, 1], "0 inf 0\n3 0 1 2\n"), "line 12 has the coordinate inf"),
        ("ply", ply([3, 1], "0 1 0\n4000000000 0 1 2\n"), "line 13 has too few"),
        ("ply", ply([u64::MAX, 1], "0 1 0\n"), "ends at vertex 3 of"),
        ("ply", ply([2, 0], ""), "no faces"),
        ("ply", ply([2, (1 << 30) + 1], ""), "has 1073741825 triangles"),
        ("off", "OFF\n3 4000000000000 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n".into(), "ends at face 1 of"),
        ("off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 1 2 3\n".into(), "line 6 has the vertex index 3"),
        ("off", "OFF BINARY\n".into(), "binary OFF"),
        ("stl", format!("solid\n{FACET}"), "ends at line 8 with no endsolid"),
        ("stl", format!("solid\n{}endsolid\n", FACET.replace("vertex 1 0 0\n", "")), "line 6"),
        ("stl", "solid a\nendsolid a\n".into(), "no faces"),
        ("glb", "<html></html>".into(), "is not an OBJ"),
    ];
    for (extension, text, cause) in cases {
        assert_refused(read_bytes(extension, text), cause);
    }
}

#[test]
fn an_error_in_binary_names_its_element() {
    let (folder, mesh) =
        (Folder::new(), Mesh::new(vec![[0f32; 3], [1.0; 3], [7.5; 3]], vec![[0, 1, 1], [0, 1, 2]]));
    let (last, nan) = (7.5f32.to_le_bytes(), f32::NAN.to_le_bytes());
    let cases = [
        ("ply", last, nan, "vertex 2 has the coordinate NaN"),
        ("stl", last, nan, "triangle 1 has the coordinate NaN"),
        ("glb", last, nan, "vertex 2 of primitive 0 of mesh 0 has"),
        ("ply", [2, 0, 0, 0], [3, 0, 0, 0], "face 1 has the vertex index 3"),
        ("glb", [2, 0, 0, 0], [3, 0, 0, 0], "corner 5 of primitive 0 of mesh 0 has the vertex index 3"),
        ("stl", [2, 0, 0, 0], [255; 4], "ends at triangle 2 of 4294967295"),
    ];
    for (extension, old, new, cause) in cases {
        let mut bytes = encode(&folder, extension, &mesh);
        let at = bytes.windows(4).rposition(|word| word == old).unwrap();
        bytes[at..at + 4].copy_from_slice(&new);
        assert_refused(read_bytes(extension, bytes), cause);
    }
}

#[test]
fn a_binary_file_that_is_cut_anywhere_is_refused() {
    let folder = Folder::new();
    for extension in ["ply", "stl", "glb"] {
        let bytes = encode(&folder, extension, &textured(2, [0.0; 3]));
        for length in (4..bytes.len()).rev().step_by(3) {
            let found = read_mesh(&folder.file(&format!("cut.{extension}"), &bytes[..length]));
            let in_header =
                extension == "ply" && !bytes[..length].windows(10).any(|word| word == b"end_header");
            assert_refused(found, if in_header { "" } else { "truncated" });
        }
    }
}

#[test]
fn a_spoilt_file_gives_a_sound_mesh_or_an_error_about_it() {
    let (folder, mut rng) = (Folder::new(), seeded_rng(3));
    for extension in WRITTEN {
        let whole = encode(&folder, extension, &textured(2, [0.0; 3]));
        for _ in 0..1000 {
            let mut bytes = whole.clone();
            for _ in 0..rng.random_range(1..4) {
                let likely = b"0123456789-/ \n\\e"[rng.random_range(0..16)];
                bytes[rng.random_range(0..whole.len())] =
                    if rng.random_bool(0.7) { likely } else { rng.random() };
            }
            match read_mesh(&folder.file(&format!("spoilt.{extension}"), bytes)) {
                Ok(found) => found.mesh.validate().unwrap(),
                Err(error) => {
                    assert!(matches!(error, Error::File { .. }) && error.to_string().lines().count() == 1)
                }
            }
        }
    }
}
