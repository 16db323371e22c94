//! OBJ and MTL files as programs write them.

use std::fs;

use crate::meshes::{Folder, SQUARE, assert_warned, corners, read_bytes, spread, texture};

#[test]
fn spellings_of_one_square_agree() {
    let plain = read_bytes("obj", format!("{SQUARE}f 1 3 4\n")).unwrap().mesh;
    for text in [
        "\u{feff}v 0 0 0\r\nv 1 0 0 1.0\r\n\r\nv\t1 1 0 # third\r\n  v 0 1e0 0\r\nf -4 -3 -2 -1",
        "# from C:\\models\\\nv 0 0 0\nv 1 \\\n0 0\nv 1 1 0\nv 0 1 0\ns off\ng\nf 1 2 \\\r\n 3 \\\n 4\n",
        "f 1/ 2/ 3/ 4/\rv 0,0 0 0\rv 1,0 0 0\rv 1 1 0\rv 0 1 0\r",
    ] {
        let found = read_bytes("obj", text).unwrap();
        assert!(found.mesh == plain && found.warnings.is_empty(), "{text:?}");
    }
}

#[test]
fn negative_indices_and_continued_lines_hold_across_a_large_file() {
    let triangle = |x| format!("v {x} 0 0\nv {x} 1 0\nv {x} \\\n\\\n0 1\nf -3 \\\n-2 \\\n-1\n");
    let text: String = (0..120_000).map(triangle).collect();
    let wanted = (0..120_000).map(f64::from).flat_map(|x| [[x, 0.0, 0.0], [x, 1.0, 0.0], [x, 0.0, 1.0]]);
    assert!(corners(&read_bytes("obj", &text).unwrap().mesh).into_iter().eq(wanted));
    crate::meshes::assert_refused(read_bytes("obj", text + "v 1 2 x\n"), "line 960001 has \"x\"");
}

#[test]
fn faces_may_lack_the_uvs_normals_and_colours_that_others_have() {
    let text = "v 0 0 0 1 0 0.5\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0.5 0.25 0\nvn 0 1 0\nf 1 2 3\nf 1/1/1 3/1/1 4/1/1\nf 1 2\nl 1 2\n";
    let found = read_bytes("obj", text).unwrap();
    let mesh = &found.mesh;
    assert_eq!(spread(&mesh.uvs, mesh), [[[0.0; 2]; 3], [[0.5, 0.25]; 3]].concat());
    assert_eq!(spread(&mesh.normals, mesh), [[[0.0, 0.0, 1.0]; 3], [[0.0, 1.0, 0.0]; 3]].concat());
    assert_eq!(spread(&mesh.colours, mesh)[..2], [[255, 0, 128, 255], [255; 4]]);
    assert_warned(&found.warnings, &["fewer than three corners", "not carried over: lines"]);
}

#[test]
fn textures_are_found_by_paths_from_other_machines_and_settings_are_written_again() {
    let folder = Folder::new();
    fs::create_dir(folder.path("maps")).unwrap();
    let files = [("maps/Old Wood.png", 0), ("bumps.png", 1)]
        .map(|(name, seed)| folder.file(name, texture("", seed).bytes));
    let library = folder.file(
        "my things.mtl",
        "newmtl Material #25\r\nKd 0 0 0\r\nKs 0.5 0.5 0.5\r\nTr 1\r\n\
         map_Kd -s 2 2 -clamp on C:\\Users\\me\\MAPS\\old wood.PNG\r\nmap_Bump -bm 0.3 /home/me/bumps.png\r\n\
         newmtl glass\nKd 0.25 0.5 1\nd 0.5\nnewmtl unused\nmap_Kd absent.png\n",
    );
    folder.file("a.obj", format!("mtllib my things.mtl\no a box\nusemtl Material #25\n{SQUARE}vt 0 0\nusemtl glass\nf 1/1 3/1 4/1\n"));
    let found = folder.read_mesh("a.obj");
    assert_warned(&found.warnings, &[]);
    assert_eq!(found.companions, [&[library][..], &files].concat());
    let [wood, glass] = &found.mesh.materials[..] else { panic!("two materials are used") };
    assert_eq!(
        (wood.colour, &wood.texture, glass.colour),
        ([1.0; 4], &Some(texture("Old Wood.png", 0)), [0.25, 0.5, 1.0, 0.5])
    );

    let copy = Folder::new();
    assert_warned(&copy.save_mesh("b.obj", &found.mesh), &[]);
    let text = copy.text("b.mtl");
    assert!(
        ["Ks 0.5 0.5 0.5\n", "map_Bump -bm 0.3 bumps.png\n", "map_Kd -s 2 2 -clamp on Old Wood.png\n"]
            .iter()
            .all(|line| text.contains(line)),
        "{text}"
    );
    assert_eq!(copy.read_mesh("b.obj").mesh.parts, found.mesh.parts);
    assert_warned(&copy.save_mesh("b.glb", &found.mesh), &["Ks, the options of map_Kd, map_Bump"]);
}

#[test]
fn what_is_missing_or_no_image_is_a_warning() {
    let folder = Folder::new();
    folder.file("notes.tga", "a private note, which is longer than the header of an image");
    folder.file("a.mtl", "newmtl a\nmap_Kd notes.tga\nnorm absent.png\n");
    folder.file("a.obj", format!("mtllib a.mtl absent.mtl\nusemtl a\n{SQUARE}usemtl b\nf 1 3 4\n"));
    let found = folder.read_mesh("a.obj");
    assert_warned(
        &found.warnings,
        &["\"absent.mtl\" is missing", "\"notes.tga\" is not an image", "\"absent.png\" is missing"],
    );
    assert!(
        found
            .mesh
            .materials
            .iter()
            .all(|material| material.texture.is_none() && material.settings.is_empty())
    );
}

/// macOS and Windows have no file names that are not Unicode.
#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_are_compared_as_bytes() {
    use std::os::unix::ffi::OsStrExt;
    let folder = Folder::new();
    let write = |name: &[u8], bytes: &[u8]| {
        fs::write(folder.0.path().join(std::ffi::OsStr::from_bytes(name)), bytes).unwrap()
    };
    write(b"gr\xfcn.png", &texture("", 0).bytes);
    write(b"gr\xf6n.png", &texture("", 1).bytes);
    write(b"\xe4.mtl", b"newmtl Gr\xfcn\nmap_Kd gr\xfcn.png\nnewmtl Gr\xf6n\nmap_Kd GR\xf6N.PNG\n");
    write(
        b"a.obj",
        &[
            b"mtllib \xe4.mtl\no \xfc\nusemtl Gr\xfcn\n",
            SQUARE.as_bytes(),
            b"o \xf6\nusemtl Gr\xf6n\nf 1 3 4\n",
        ]
        .concat(),
    );
    assert_warned(&folder.save_mesh("b.obj", &folder.read_mesh("a.obj").mesh), &[]);
    let mesh = folder.read_mesh("b.obj").mesh;
    assert!(mesh.parts.iter().map(|part| &part.name).eq(["%FC", "%F6"]));
    for (material, seed) in mesh.materials.iter().zip([0, 1]) {
        assert!(material.texture.as_ref().unwrap().bytes == texture("", seed).bytes);
    }
}
