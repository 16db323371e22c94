//! Finds the photos that a model names.

use std::path::Path;

use tiepoint_io::{Folder, PhotoFile};

fn found(photos: &[&str], names: &[&str]) -> Vec<String> {
    let root = Path::new("/work/left");
    let photo = |name: &&str| PhotoFile { path: root.join(name), name: (*name).into(), mask: None };
    let photos = photos.iter().map(photo).collect();
    let folder = Folder { root: root.into(), photos, problems: Vec::new(), unsupported: Vec::new() };
    let name = |photo: Option<&PhotoFile>| photo.map_or("none".into(), |photo| photo.name.clone());
    folder.photos_named(names).into_iter().map(name).collect()
}

#[test]
fn names_may_count_from_another_folder_and_have_another_extension() {
    assert_eq!(
        found(&["1.jpg", "2.png"], &["left/1.jpg", "right/1.jpg", "2.JPG"]),
        ["1.jpg", "none", "2.png"]
    );
    assert_eq!(found(&["images/1.jpg", "masks/1.png"], &["1.jpg"]), ["images/1.jpg"]);
    assert_eq!(found(&["a/1.jpg", "b/1.jpg", "2_mask.png"], &["1.jpg", "2.jpg"]), ["none", "none"]);
}

#[test]
fn no_photo_stands_for_two_images() {
    assert_eq!(found(&["a/1.jpg"], &["1.jpg", "a\\1.jpg", "a/1.png"]), ["none", "a/1.jpg", "none"]);
    assert_eq!(found(&["1.tif"], &["1.jpg", "1.png"]), ["none", "none"]);
}
