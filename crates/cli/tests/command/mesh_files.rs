//! `info` and `convert`, on meshes.

use std::fs;

use serde_json::json;

use crate::Desk;

/// A desk with `roof.obj`, which is one quad with `a.tif` for its texture.
fn with_roof() -> Desk {
    let desk = Desk::new();
    let values = "v 0 0 0\nv 2 0 0\nv 2 1 0.5\nv 0 1 0.5\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n";
    fs::write(desk.path("roof.obj"), format!("mtllib roof.mtl\n{values}usemtl tiles\nf 1/1 2/2 3/3 4/4\n"))
        .unwrap();
    fs::write(desk.path("roof.mtl"), "newmtl tiles\nmap_Kd a.tif\n").unwrap();
    desk
}

#[test]
fn convert_keeps_the_shape_and_the_texture_where_it_can() {
    let desk = with_roof();
    fs::create_dir(desk.path("out")).unwrap();
    for (extension, texture) in
        [("OBJ", Some("a.tif")), ("ply", Some("a.tif")), ("glb", Some("a.png")), ("stl", None), ("off", None)]
    {
        let report = desk.json(&format!("convert roof.obj -o out/roof.{extension}"), 0);
        assert_eq!(report["warnings"] == json!([]), texture.is_some(), "{report}");
        let info = desk.json(&format!("info out/roof.{extension}"), 0);
        let found = ["kind", "points", "triangles", "bbox_min", "bbox_max"].map(|field| &info[field]);
        assert_eq!(json!(found), json!(["mesh", 4, 2, [0.0, 0.0, 0.0], [2.0, 1.0, 0.5]]));
        assert_eq!(info["materials"][0]["texture"], json!(texture));
    }
    assert!(desk.run("info roof.obj").stdout.starts_with("mesh of 2 triangles on 4 points"));
}

#[test]
fn a_ply_mesh_gives_its_vertices_to_a_cloud() {
    let desk = with_roof();
    desk.json("convert roof.obj -o roof.ply", 0);
    desk.json("convert roof.ply -o roof.laz", 0);
    let info = desk.json("info roof.laz", 0);
    assert_eq!(json!([info["kind"], info["points"]]), json!(["cloud", 4]));
}

#[test]
fn a_missing_material_file_is_only_a_warning() {
    let desk = with_roof();
    fs::remove_file(desk.path("roof.mtl")).unwrap();
    let done = desk.run("convert roof.obj -o roof.glb");
    assert!(done.status == 0 && done.stderr.contains("\"roof.mtl\" is missing"), "{}", done.stderr);
}

#[test]
fn what_cannot_be_converted_leaves_no_file() {
    let desk = with_roof();
    fs::write(desk.path("a.xyz"), "1 2 3\n").unwrap();
    fs::write(desk.path("bad.obj"), "v 0 0 0\nf 1 2 3\n").unwrap();
    fs::hard_link(desk.path("roof.mtl"), desk.path("link.obj")).unwrap();
    let before = desk.files();
    for (names, status, cause) in [
        ("roof.obj -o out.laz", 2, "roof.obj is a mesh"),
        ("roof.obj -o out.fbx", 2, ".obj, .ply, .stl, .off, .glb"),
        ("a.xyz -o out.obj", 2, "a.xyz is a point cloud"),
        ("a.tif -o out.glb", 2, "a.tif is an image"),
        ("roof.obj -o link.obj", 1, "is also an input"),
        ("bad.obj -o out.obj", 1, "bad.obj: line 2 has"),
        ("absent.stl -o out.obj", 1, "absent.stl: no such file"),
    ] {
        let done = desk.run(&format!("convert {names}"));
        assert_eq!(
            (done.status, done.stderr.contains(cause), desk.files()),
            (status, true, before.clone()),
            "{}",
            done.stderr
        );
    }
}
