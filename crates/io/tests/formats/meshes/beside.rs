//! The files that go beside an output.

use std::fs;

use tiepoint_io::{Output, Pending, write_mesh};
use tiepoint_mesh::Texture;

use crate::meshes::{Folder, assert_refused, assert_warned, texture, textured};

#[test]
fn an_identical_file_is_used_and_any_other_is_left_alone() {
    let (folder, mut mesh) = (Folder::new(), textured(2, [0.0; 3]));
    folder.file("north.png", texture("", 1).bytes);
    folder.file("south side.png", "mine");
    folder.file("my_model.mtl", "mine too");
    for red in [1.0, 0.5] {
        mesh.materials[0].colour[0] = red;
        folder.save_mesh("my model.obj", &mesh);
        assert_eq!(
            folder.names(),
            [
                "my model.obj",
                "my_model-2.mtl",
                "my_model.mtl",
                "north.png",
                "south side-2.png",
                "south side.png"
            ]
        );
        assert_eq!(folder.read_mesh("my model.obj").mesh.materials[0].colour[0], red);
    }
    assert_eq!([folder.text("south side.png"), folder.text("my_model.mtl")], ["mine", "mine too"]);
}

#[test]
fn what_is_protected_is_not_replaced_and_nothing_appears_before_the_commit() {
    let (folder, mut mesh) = (Folder::new(), textured(2, [0.0; 3]));
    drop(write_mesh(&folder.output("a.obj"), &mesh).unwrap());
    assert!(folder.names().is_empty());
    folder.save_mesh("a.obj", &mesh);
    let (before, mut output) = (folder.text("a.mtl"), folder.output("a.obj"));
    output.protect(&[folder.path("a.mtl"), folder.path("preview.png")]).unwrap();
    mesh.materials[0].texture = Some(texture("preview.png", 7));
    write_mesh(&output, &mesh).unwrap().0.into_iter().try_for_each(Pending::commit).unwrap();
    assert!(folder.text("a.mtl") == before && folder.text("a-2.mtl").contains("map_Kd preview-2.png"));
    assert_refused(
        Output::create(&folder.path("a.obj"), &[]).unwrap().protect(&[folder.path("a.obj")]),
        "also an input",
    );
}

#[test]
fn two_runs_at_once_share_a_texture_only_if_it_is_the_same() {
    let (folder, mut mesh) = (Folder::new(), textured(2, [0.0; 3]));
    let [first, alike] = ["a.obj", "b.obj"].map(|name| write_mesh(&folder.output(name), &mesh).unwrap().0);
    mesh.materials[0].texture = Some(texture("north.png", 7));
    let other = write_mesh(&folder.output("c.obj"), &mesh).unwrap().0;
    first.into_iter().chain(alike).try_for_each(Pending::commit).unwrap();
    assert_refused(other.into_iter().try_for_each(Pending::commit), "run the command again");
    assert!(
        fs::read(folder.path("north.png")).unwrap() == *texture("", 1).bytes
            && !folder.path("c.obj").exists()
    );
}

#[test]
fn a_name_cannot_lead_out_of_the_folder_or_make_a_script() {
    let (folder, mut mesh) = (Folder::new(), textured(2, [0.0; 3]));
    fs::create_dir(folder.path("out")).unwrap();
    let absolute = folder.path("absolute.png").display().to_string();
    for (name, seed) in
        ["../up.png", "..\\back.png", &absolute, "..", "run.sh", "-s 1\nKd 0.png", "NORTH.png"]
            .into_iter()
            .zip(2..)
    {
        mesh.materials[0].texture = Some(texture(name, seed));
        assert_warned(&folder.save_mesh("out/a.obj", &mesh), &[]);
        let found = folder.read_mesh("out/a.obj").mesh.materials.remove(0).texture.unwrap();
        assert!(found.name.ends_with(".png") && found.bytes == texture("", seed).bytes, "{name}");
    }
    assert_eq!(folder.names(), ["out"]);
    mesh.materials[0].texture = Some(Texture::new("text.png", &b"no image"[..]));
    assert_warned(&folder.save_mesh("out/a.obj", &mesh), &["not an image"]);
}

#[cfg(unix)]
#[test]
fn a_link_in_the_way_is_not_written_through() {
    let (folder, elsewhere) = (Folder::new(), Folder::new());
    std::os::unix::fs::symlink(elsewhere.path("target"), folder.path("north.png")).unwrap();
    folder.save_mesh("a.ply", &textured(2, [0.0; 3]));
    assert!(elsewhere.names().is_empty() && folder.text("a.ply").contains("TextureFile north-2.png"));
}

#[test]
fn one_objs_materials_never_replace_anothers() {
    let (folder, mut mesh) = (Folder::new(), textured(2, [0.0; 3]));
    let mut save = |name: &str, red: f32| {
        mesh.materials[0].colour[0] = red;
        folder.save_mesh(name, &mesh);
    };
    let red = |name: &str| folder.read_mesh(name).mesh.materials[0].colour[0];
    let long = "north_facade_".repeat(5);
    for [first, second] in
        [[format!("{long}1.obj"), format!("{long}2.obj")], ["a#.obj".into(), "a$.obj".into()]]
    {
        save(&first, 0.25);
        [0.25, 0.5, 0.75].into_iter().for_each(|red| save(&second, red));
        assert_eq!([red(&first), red(&second)], [0.25, 0.75]);
    }
    save("b.obj", 0.25);
    fs::copy(folder.path("b.obj"), folder.path("copy.OBJ")).unwrap();
    [0.5, 0.75].into_iter().for_each(|red| save("b.obj", red));
    assert!([red("copy.OBJ"), red("b.obj")] == [0.25, 0.75] && !folder.path("b-3.mtl").exists());
}
