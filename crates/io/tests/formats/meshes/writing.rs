//! What each format gives back, and what it says it loses.

use tiepoint_io::{check_mesh_size, decode_texture, encode_texture, is_cloud, is_mesh, write_mesh};
use tiepoint_mesh::{Attribute, Material, Mesh, Part, Texture, Vertices};

use crate::meshes::{
    Folder, UTM, WRITTEN, assert_near, assert_refused, assert_warned, corners, picture, read_bytes, spread,
    terrain, textured,
};

#[test]
fn a_large_mesh_in_map_coordinates_keeps_its_millimetres_and_attributes() {
    let (folder, mesh) = (Folder::new(), terrain(380, UTM));
    for (extension, tolerance) in [("obj", 0.0), ("ply", 0.0), ("off", 0.0), ("glb", 1e-4)] {
        let name = format!("a.{extension}");
        assert_warned(&folder.save_mesh(&name, &mesh), &[]);
        let found = folder.read_mesh(&name).mesh;
        assert!(found.triangles == mesh.triangles && found.colours == mesh.colours, "{name}");
        assert_near(&corners(&found), &corners(&mesh), tolerance);
        assert_near(&spread(&found.normals, &found), &spread(&mesh.normals, &mesh), 1e-6);
    }
    assert_warned(&folder.save_mesh("a.stl", &mesh), &["single precision", "colours"]);
    let found = folder.read_mesh("a.stl").mesh;
    assert_eq!(found.vertices.len(), mesh.vertices.len());
    assert_near(&corners(&found), &corners(&mesh), 0.25);
}

#[test]
fn floats_stay_floats_and_the_bytes_do_not_depend_on_the_threads() {
    let (folder, mut mesh) = (Folder::new(), terrain(150, [0.1; 3]));
    mesh.vertices =
        Vertices::Single(mesh.vertices.iter().map(|position| position.map(|value| value as f32)).collect());
    for name in WRITTEN.map(|extension| format!("a.{extension}")) {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| folder.save_mesh(&name, &mesh));
            std::fs::read(folder.path(&name)).unwrap()
        });
        let found = folder.read_mesh(&name).mesh;
        assert!(
            one == three
                && matches!(found.vertices, Vertices::Single(_))
                && corners(&found) == corners(&mesh),
            "{name}"
        );
    }
}

#[test]
fn text_is_single_only_where_that_keeps_its_digits() {
    for (x, single) in [("0.1", true), ("0.123456789", false), ("465000.12", false)] {
        let mesh = read_bytes("obj", format!("v {x} 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3")).unwrap().mesh;
        let folder = Folder::new();
        folder.save_mesh("a.obj", &mesh);
        assert_eq!(matches!(mesh.vertices, Vertices::Single(_)), single);
        assert!(folder.text("a.obj").contains(&format!("\nv {x} 0")));
    }
}

#[test]
fn seams_and_textures_survive() {
    let (folder, mesh) = (Folder::new(), textured(6, [0.0; 3]));
    for (name, vertices, losses) in
        [("a.obj", 49, &[][..]), ("a.ply", 49, &["names of parts"]), ("a.glb", 56, &[])]
    {
        assert_warned(&folder.save_mesh(name, &mesh), losses);
        let found = folder.read_mesh(name).mesh;
        assert_eq!(
            (found.vertices.len(), spread(&found.uvs, &found)),
            (vertices, spread(&mesh.uvs, &mesh)),
            "{name}"
        );
        assert_near(&corners(&found), &corners(&mesh), 1e-6);
        for triangle in [0, 35, 36, 71] {
            let [a, b] =
                [&found, &mesh].map(|mesh| &mesh.materials[mesh.material_of(triangle).unwrap()].texture);
            assert_eq!(a, b, "{name}");
        }
        assert!(
            name == "a.ply" || (found.parts == mesh.parts && found.materials == mesh.materials),
            "{name}"
        );
    }
    assert_warned(&folder.save_mesh("a.off", &mesh), &["several UVs at one vertex", "materials"]);
}

#[test]
fn values_at_corners_are_kept_or_their_loss_is_told() {
    let (folder, mut mesh) = (Folder::new(), terrain(1, [0.0; 3]));
    let corners = Some(vec![[0; 3], [1; 3]]);
    mesh.normals =
        Some(Attribute { values: vec![[0.0, 0.0, 1.0], [0.0, 1.0, 0.0]], corners: corners.clone() });
    mesh.colours = Some(Attribute { values: vec![[200, 0, 1, 255], [0, 100, 1, 255]], corners });
    for (name, losses) in [
        ("a.glb", &[][..]),
        ("a.obj", &["their mean"]),
        ("a.ply", &["several normals"]),
        ("a.off", &["several normals"]),
    ] {
        assert_warned(&folder.save_mesh(name, &mesh), losses);
        let found = folder.read_mesh(name).mesh;
        assert!(
            losses == ["several normals"] || spread(&found.normals, &found) == spread(&mesh.normals, &mesh),
            "{name}"
        );
        let colours = spread(&found.colours, &found);
        assert!(
            if name == "a.obj" {
                colours[0] == [100, 50, 1, 255]
            } else {
                colours == spread(&mesh.colours, &mesh)
            },
            "{name}"
        );
    }
}

#[test]
fn names_stay_on_their_lines_and_a_part_may_have_no_material() {
    let (folder, mut mesh) = (Folder::new(), terrain(2, [0.0; 3]));
    mesh.materials = ["a\nv 9 9 9\\", "", "twin", "twin"].map(Material::new).into();
    mesh.parts = [Some(0), Some(1), Some(2), Some(3), None]
        .into_iter()
        .zip(0..)
        .map(|(material, at)| Part::new(material, at..at + 1))
        .collect();
    (mesh.parts[0].name, mesh.parts[4].triangles.end) = ("x\r\nf 1 1 1\u{2028}\\".into(), 8);
    folder.save_mesh("a.obj", &mesh);
    let found = folder.read_mesh("a.obj");
    assert_warned(&found.warnings, &[]);
    assert!(found.mesh.vertices == mesh.vertices && found.mesh.triangles == mesh.triangles);
    let names: Vec<_> = found.mesh.materials.iter().map(|material| &material.name).collect();
    assert_eq!(names, ["a v 9 9 9", "material_1", "twin", "twin_3", "plain"]);
    assert_eq!([0, 1].map(|part| &found.mesh.parts[part].name), ["x  f 1 1 1", ""]);
}

#[test]
fn glb_says_what_is_too_wide_or_too_large_for_it() {
    let folder = Folder::new();
    let wide =
        |reach: f64| Mesh::new(vec![[0.0; 3], [reach, 0.0, 0.0], [reach / 7.0, 1.0, 0.0]], vec![[0, 1, 2]]);
    assert_warned(&folder.save_mesh("a.glb", &wide(16_000.001)), &[]);
    assert_warned(&folder.save_mesh("a.glb", &wide(400_000.01)), &["moves vertices by up to 0.00"]);
    assert_refused(write_mesh(&folder.output("a.glb"), &wide(1e300)), "past single precision");
    assert_refused(check_mesh_size("a.glb".as_ref(), &wide(1.0), 1 << 28, 1 << 29), "at least 9.00 GiB");
    check_mesh_size("a.ply".as_ref(), &wide(1.0), 1 << 28, 1 << 29).unwrap();
}

#[test]
fn meshes_are_known_by_their_content() {
    let folder = Folder::new();
    for name in ["a.ply", "a.stl", "a.off", "a.glb"] {
        folder.save_mesh(name, &terrain(2, [0.0; 3]));
        std::fs::rename(folder.path(name), folder.path("unnamed")).unwrap();
        assert!(is_mesh(&folder.path("unnamed")) && is_cloud(&folder.path("unnamed")) == (name == "a.ply"));
        assert_eq!(folder.read_mesh("unnamed").mesh.triangles.len(), 8);
    }
    assert!(!is_mesh(
        &folder.file("cloud.ply", "ply\nformat ascii 1.0\nelement vertex 1\nelement face 0\nend_header\n")
    ));
    assert!(!is_mesh(&folder.file("picture.obj", crate::meshes::texture("", 0).bytes)));
}

#[test]
fn textures_are_coded_by_their_names_and_glb_takes_others_as_png() {
    let pixels = |texture: &Texture| decode_texture(texture).unwrap().into_samples();
    assert_eq!(pixels(&encode_texture("a.PNG", &picture(3)).unwrap()), picture(3).into_samples());
    let jpeg = encode_texture("a.jpg", &picture(3)).unwrap();
    assert!(jpeg.bytes.starts_with(&[0xFF, 0xD8]) && decode_texture(&jpeg).unwrap().width() == 4);
    assert!(encode_texture("a.tif", &picture(3)).is_err());

    let (folder, mut mesh) = (Folder::new(), textured(2, [0.0; 3]));
    tiepoint_io::write_image(&folder.output("a.tif"), &picture(0)).unwrap().0.commit().unwrap();
    let mut tga = vec![0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 0, 2, 0, 24, 32];
    tga.extend((0..24).map(|index| (index / 3 * 3 + 2 - index % 3) * 9 + 1));
    mesh.materials[0].texture = Some(Texture::new("a.tif", std::fs::read(folder.path("a.tif")).unwrap()));
    mesh.materials[1].texture = Some(Texture::new("b.tga", tga));
    assert_warned(&folder.save_mesh("a.glb", &mesh), &[]);
    for (material, seed) in folder.read_mesh("a.glb").mesh.materials.iter().zip(0..) {
        let texture = material.texture.as_ref().unwrap();
        assert!(texture.bytes.starts_with(b"\x89PNG") && pixels(texture) == picture(seed).into_samples());
    }
}
