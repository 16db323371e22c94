//! trimesh and Khronos's validator read what we write, and we read what trimesh writes.

use std::process::Command;

use tiepoint_mesh::{Attribute, Mesh};

use crate::meshes::{Folder, UTM, WRITTEN, assert_near, corners, gltf, spread, terrain, textured};

#[track_caller]
fn run(folder: &Folder, program: &str, script: &str, arguments: &[String]) {
    let script = format!("{}/{script}", env!("CARGO_MANIFEST_DIR"));
    let done = Command::new(program).arg(script).args(arguments).current_dir(&folder.0).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&[done.stdout, done.stderr].concat()));
}

/// A row of doubles for each corner, which `peers.py` takes as the truth: the position, the UV and the colour.
fn plain_rows(mesh: &Mesh) -> Vec<u8> {
    let rows = corners(mesh).into_iter().zip(spread(&mesh.uvs, mesh)).zip(spread(&mesh.colours, mesh));
    let numbers = rows.flat_map(|((position, uv), colour)| {
        [&position[..], &uv.map(f64::from), &colour.map(f64::from)].concat()
    });
    numbers.flat_map(f64::to_ne_bytes).collect()
}

#[test]
#[cfg_attr(not(mesh_peer_tests), ignore = "needs trimesh and gltf-validator")]
fn trimesh_agrees_with_us() {
    for corner in [[0.0; 3], UTM] {
        let (folder, mesh) = (Folder::new(), textured(8, corner));
        folder.file("truth", plain_rows(&mesh));
        for extension in WRITTEN {
            folder.save_mesh(&format!("textured.{extension}"), &mesh);
            folder.save_mesh(&format!("coloured.{extension}"), &terrain(8, corner));
        }
        run(&folder, "python3", "tests/formats/meshes/peers.py", &[]);
        for extension in WRITTEN {
            let found = folder.read_mesh(&format!("theirs.{extension}")).mesh;
            assert_near(&corners(&found), &corners(&mesh), if corner == UTM { 0.25 } else { 1e-6 });
        }
    }
}

#[test]
#[cfg_attr(not(mesh_peer_tests), ignore = "needs trimesh and gltf-validator")]
fn the_validator_finds_no_error() {
    let (mut odd, mut unmapped) = (terrain(3, [0.0; 3]), textured(3, UTM));
    odd.normals = Some(Attribute {
        values: vec![[0.0; 3], [3.0, 0.0, 0.0], [f32::NAN; 3]],
        corners: Some(vec![[0, 1, 2]; 18]),
    });
    odd.colours.as_mut().unwrap().values[0][3] = 9;
    odd.triangles[0] = [0; 3];
    unmapped.uvs = None;
    let bare = Mesh::new(vec![[0.1f32; 3], [1.0; 3], [0.0, 1e-9, 3e9], [-5.0; 3]], vec![[0, 1, 2]]);
    let folder = Folder::new();
    for (index, mesh) in
        [bare, terrain(200, UTM), textured(5, [0.1; 3]), gltf::rich(), odd, unmapped].iter().enumerate()
    {
        folder.save_mesh(&format!("{index}.glb"), mesh);
    }
    run(&folder, "node", "../../.ci/validate-glb", &folder.names());
}
