//! A mesh cannot have files read from outside its own folder.

use std::fs;

use tiepoint_io::read_mesh_allowing;

use crate::meshes::others::XYZ;
use crate::meshes::{Folder, SQUARE, assert_refused, assert_warned, texture};

/// A folder with `private.png` and `private.mtl`, and with an empty folder `model`.
fn home() -> Folder {
    let folder = Folder::new();
    folder.file("private.png", texture("", 0).bytes);
    folder.file("private.mtl", "newmtl a\nNs 7\n");
    fs::create_dir(folder.path("model")).unwrap();
    folder
}

#[test]
fn a_texture_from_outside_is_read_only_if_its_folder_is_allowed() {
    let folder = home();
    let mut names = vec![
        "../private.png".into(),
        "..\\private.png".into(),
        folder.path("private.png").display().to_string(),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../private.png", folder.path("model/link.png")).unwrap();
        std::os::unix::fs::symlink("..", folder.path("model/maps")).unwrap();
        names.extend(["link.png", "LINK.PNG", "maps/private.png"].map(String::from));
    }
    folder.file("model/a.obj", format!("mtllib a.mtl\nusemtl a\n{SQUARE}"));
    for name in names {
        folder.file("model/a.mtl", format!("newmtl a\nmap_Kd {name}\n"));
        let faces = "element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n";
        folder.file(
            "model/a.ply",
            format!("ply\nformat ascii 1.0\ncomment TextureFile {name}\nelement vertex 3\n{XYZ}{faces}"),
        );
        let gltf = serde_json::json!({
            "asset": {}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
            "buffers": [{"uri": format!("data:;base64,{}", "A".repeat(48))}], "bufferViews": [{"buffer": 0, "byteLength": 36}],
            "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
            "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
            "textures": [{"source": 0}], "images": [{"uri": name.replace("..", "%2E%2E")}],
        });
        folder.file("model/a.gltf", gltf.to_string());
        for mesh in ["model/a.obj", "model/a.ply", "model/a.gltf"] {
            let found = folder.read_mesh(mesh);
            assert!(
                found.mesh.materials[0].texture.is_none() && found.warnings[0].contains("--allow-folder"),
                "{mesh} {name}"
            );
            let allowed = read_mesh_allowing(&folder.path(mesh), &[folder.path("")]).unwrap();
            assert!(allowed.mesh.materials[0].texture.as_ref().unwrap().bytes == texture("", 0).bytes);
        }
    }
    assert_refused(read_mesh_allowing(&folder.path("model/a.obj"), &[folder.path("absent")]), "not a folder");
}

#[test]
fn no_material_file_from_outside_is_read_and_no_path_is_passed_on() {
    let folder = home();
    folder.file("model/a.obj", format!("mtllib ../private.mtl\nusemtl a\n{SQUARE}"));
    let found = folder.read_mesh("model/a.obj");
    assert_warned(&found.warnings, &["outside its folder"]);
    assert!(found.mesh.materials[0].settings.is_empty());
    folder.file("model/private.mtl", "newmtl a\nNs 1.e2\nKs spectral glass.rfl\nnormal ../private.png\n");
    let found = folder.read_mesh("model/a.obj");
    assert_warned(&found.warnings, &["Ks statements that name a file, normal statements"]);
    assert!(found.mesh.materials[0].settings.iter().map(|setting| &setting.value).eq(["1.e2"]));
}
