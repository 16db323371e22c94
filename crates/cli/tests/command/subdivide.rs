use tiepoint::{Image, Material, Mesh, Part};

use crate::Desk;

/// A textured tetrahedron with a fin on one edge.
fn desk() -> Desk {
    let positions =
        vec![[0f32, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.5, -1.0, -1.0]];
    let mut mesh = Mesh::new(positions, vec![[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3], [0, 1, 4]]);
    mesh.uvs = Some(tiepoint::Attribute::of_vertices(vec![
        [0.0, 0.0],
        [1.0, 0.0],
        [0.0, 1.0],
        [1.0, 1.0],
        [0.5, 0.5],
    ]));
    let mut material = Material::new("red");
    material.texture =
        tiepoint::encode_texture("skin.png", &Image::new(1, 1, 3, vec![250u8, 0, 0]).unwrap()).ok();
    (mesh.materials, mesh.parts) = (vec![material], vec![Part::new(Some(0), 0..5)]);
    let desk = Desk::new();
    tiepoint::write_mesh(&desk.path("in.obj"), &mesh).unwrap();
    desk
}

#[test]
fn a_mesh_is_subdivided_with_its_texture_and_drawn() {
    let desk = desk();
    let report = desk.json("subdivide in.obj -o out.glb --levels 2 --preview p.png", 0);
    assert_eq!([&report["triangles"], &report["non_manifold_edges"]], [80, 1]);
    let mesh = tiepoint::read_mesh(&desk.path("out.glb")).unwrap().mesh;
    assert!(mesh.triangles.len() == 80 && mesh.uvs.is_some() && mesh.normals.is_some());
    assert_eq!(*mesh.materials[0].texture.as_ref().unwrap().bytes, desk.read("skin.png"));
    let info = desk.json("info out.glb", 0);
    assert_eq!([&info["boundary_edges"], &info["non_manifold_edges"]], [8, 4]);
    let tiepoint::Samples::U8(pixels) = desk.image("p.png").into_samples() else {
        panic!("a preview has 8 bits")
    };
    assert!(pixels.chunks(3).filter(|pixel| pixel[0] > 60 && pixel[1] == 0).count() > 20_000);
    let done = desk.run("subdivide in.obj -o out.ply --scheme SQRT3");
    assert!(
        done.stdout.contains("became 15") && done.stdout.contains("creases: 1 non-manifold edge\n"),
        "{}",
        done.stdout
    );
}

#[test]
fn what_cannot_be_subdivided_is_refused_and_nothing_is_written() {
    let desk = desk();
    let before = desk.files();
    for (options, status, words) in [
        ("-o out.obj --levels 20", 1, "5497558138880 triangles"),
        ("-o out.obj --levels 9 --memory 8M", 1, "MiB of memory"),
        ("-o out.glb --levels 13", 1, "GiB"),
        ("-o out.obj --preview skin.png", 1, "also an input"),
        ("-o out.obj --crease-angle -3", 2, "crease angle"),
        ("-o out.laz", 2, ".glb"),
    ] {
        let done = desk.run(&format!("subdivide in.obj --device cpu {options}"));
        assert!(done.status == status && done.stderr.contains(words), "{options}: {}", done.stderr);
    }
    assert_eq!(desk.files(), before);
}
