//! PLY, STL and OFF files as programs write them.

use crate::meshes::{Folder, assert_warned, corners, read_bytes, spread, texture};

pub const XYZ: &str = "property float x\nproperty float y\nproperty float z\n";
pub const FACET: &str =
    "facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\n";

#[test]
fn meshlab_ply_has_textures_on_its_faces_and_rows_longer_than_declared() {
    let folder = Folder::new();
    folder.file("b b.png", texture("", 0).bytes);
    folder.file("a.ply", format!(
        "ply\nformat ascii 1.0\ncomment TextureFile a.png\ncomment TextureFile   b b.png \nelement vertex 4\n{XYZ}\
         element face 2\nproperty list uchar int vertex_indices\nproperty list uchar float texcoord\nproperty int texnumber\n\
         property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n\
         3 0 1 2 6 0 0 1 0 1 1 0 9 1 1 1 1 1 1 1 1 1\n3 0 2 3 6 0 0 0.5 0.5 0 1 1 9 1 1 1 1 1 1 1 1 1\n"
    ));
    let found = folder.read_mesh("a.ply");
    let mesh = &found.mesh;
    assert_warned(&found.warnings, &["\"a.png\" is missing", "not carried over: face colours"]);
    assert_eq!(
        spread(&mesh.uvs, mesh),
        [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 0.0], [0.5, 0.5], [0.0, 1.0]]
    );
    assert_eq!((mesh.uvs.as_ref().unwrap().values.len(), &mesh.colours), (5, &None));
    assert_eq!(mesh.materials[mesh.material_of(1).unwrap()].texture, Some(texture("b b.png", 0)));
}

#[test]
fn big_endian_ply_may_have_its_faces_first_and_other_elements() {
    let mut bytes = format!(
        "ply\nformat binary_big_endian 1.0\nelement face 1\nproperty uchar flags\nproperty list int ushort vertex_index\n\
         element edge 1\nproperty short a\nelement vertex 4\n{XYZ}property float u\nproperty float v\nend_header\n"
    )
    .into_bytes();
    bytes.extend([7, 0, 0, 0, 4, 0, 0, 0, 1, 0, 2, 0, 3, 9, 9]);
    let dart = [[0.0f32, 0.0], [2.0, 1.0], [4.0, 0.0], [2.0, 4.0]];
    bytes.extend(dart.iter().flat_map(|&[x, y]| [x, y, 0.0, x, y]).flat_map(f32::to_be_bytes));
    let found = read_bytes("ply", bytes).unwrap();
    assert_eq!(
        (found.mesh.triangles, found.mesh.uvs.unwrap().values),
        (vec![[0, 1, 3], [1, 2, 3]], dart.into())
    );
    assert_warned(&found.warnings, &["not carried over: flags, edge elements"]);
}

#[test]
fn ply_strips_keep_their_winding() {
    let header = format!(
        "ply\nformat ascii 1.0\nelement vertex 4\n{XYZ}element tristrips 1\nproperty list int int vertex_indices\nend_header\n"
    );
    let found = read_bytes("ply", header + "0 0 0\n1 0 0\n0 1 0\n1 1 0\n8 0 1 2 3 -1 3 2 0\n").unwrap();
    assert_eq!(found.mesh.triangles, [[0, 1, 2], [1, 3, 2], [3, 2, 0]]);
}

#[test]
fn stl_is_welded_across_its_solids() {
    let second = FACET
        .replace("vertex 0 0 0", "vertex 1 1 -0")
        .replace("vertex 1 0 0", "vertex 1.0e+000 -0 0")
        .to_uppercase();
    let mesh =
        read_bytes("stl", format!("solid a vertex\n{FACET}endsolid a vertex\r\nSOLID b\n{second}ENDSOLID"))
            .unwrap()
            .mesh;
    assert_eq!((mesh.vertices.len(), &mesh.triangles[..]), (4, &[[0, 1, 2], [3, 1, 2]][..]));
    assert_eq!(mesh.parts.iter().map(|part| &part.name).collect::<Vec<_>>(), ["a vertex", "b"]);
    let large = read_bytes("stl", format!("solid\n{}endsolid\n", FACET.repeat(40_000))).unwrap().mesh;
    assert!(large.triangles == [[0, 1, 2]; 40_000]);
}

#[test]
fn binary_stl_may_start_with_solid_and_lack_its_count() {
    for (count, warnings) in [(1u32, &[][..]), (0, &["counts 0 triangles, but it has 1"])] {
        let values = (0..12u8).flat_map(|value| f32::from(value).to_le_bytes());
        let bytes: Vec<_> = format!("{:80}", "solid part")
            .bytes()
            .chain(count.to_le_bytes())
            .chain(values)
            .chain([0; 2])
            .collect();
        let found = read_bytes("STL", bytes).unwrap();
        assert_eq!(corners(&found.mesh), [[3.0, 4.0, 5.0], [6.0, 7.0, 8.0], [9.0, 10.0, 11.0]]);
        assert_warned(&found.warnings, warnings);
    }
}

#[test]
fn off_has_comments_prefixes_and_colours_in_either_scale() {
    let cases = [
        "# first\nOFF\n\n# counts\n3 1 0\n0 0 0 # one\n1 0 0\n\n0 1 0\n3 0 1 2 1.0 0.2 0\n",
        "OFF3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2 255 51 0 255",
        "3 1 3\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2 255 51 0\n",
        "STCNOFF\n3 1 0\n0 0 0 0 0 1 1 .2 0 1 0 0\n1 0 0 0 0 1 1 .2 0 1 1 0\n0 1 0 0 0 1 1 .2 0 1 0 1\n3 0 1 2\n",
    ];
    for text in cases {
        let mesh = read_bytes("off", text).unwrap().mesh;
        assert_eq!(corners(&mesh), [[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
        assert_eq!(spread(&mesh.colours, &mesh), [[255, 51, 0, 255]; 3], "{text}");
        assert_eq!(spread(&mesh.uvs, &mesh).last(), text.starts_with("ST").then_some(&[0.0, 1.0]));
    }
    assert_warned(
        &read_bytes("off", format!("{}3 2 1 0\n", cases[2])).unwrap().warnings,
        &["from line 6 on"],
    );
}
