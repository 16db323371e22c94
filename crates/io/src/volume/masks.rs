//! Mask files, and the camera that each belongs to.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use tiepoint_core::{Error, Result};
use tiepoint_geometry::Camera;
use tiepoint_scene::MAX_VIEWS;

use crate::photos::masks::{Key, only_best};
use crate::photos::{PhotoFile, find_photos};

/// A mask, or a photo to make one of, and its camera.
pub struct Mask {
    /// The image.
    pub file: PhotoFile,
    /// Named as that file.
    pub camera: Camera,
}

/// Pairs the images among and under `inputs` with `cameras` by name, in the cameras' order.
///
/// Of a photo and its `_mask` file, the photo is taken if `photos` are wanted, and else the mask.
pub fn find_masks(inputs: &[PathBuf], cameras: &[Camera], photos: bool) -> Result<Vec<Mask>> {
    let folder = find_photos(inputs, 2 * MAX_VIEWS)?;
    folder.problems.into_iter().next().map_or(Ok(()), Err)?;
    let too_many =
        || Error::file(&folder.root, format!("has more masks than the limit of {MAX_VIEWS}; name fewer"));
    match folder.photos.len() {
        0 => return Err(Error::file(&folder.root, "has no images; name the masks or their folder")),
        count if count > 2 * MAX_VIEWS => return Err(too_many()),
        _ => {}
    }
    let keys: Vec<_> = cameras.iter().map(|camera| Key::of(&camera.name)).collect();
    let mut by_stem = HashMap::<_, Vec<_>>::new();
    keys.iter().enumerate().for_each(|(index, key)| by_stem.entry(&key.stem).or_default().push(index));
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for file in folder.photos {
        let key = Key::of(&file.path.to_string_lossy());
        let alike = by_stem.get(&key.stem).into_iter().flatten().copied();
        let Some(index) = only_best(alike.clone(), |&index| key.shared_folders(&keys[index])) else {
            let names: Vec<_> = alike.take(2).map(|index| &*cameras[index].name).collect();
            return Err(Error::file(
                &file.path,
                match (&names[..], cameras.first()) {
                    ([a, b], _) => {
                        format!("fits the cameras of both {a} and {b}; give each camera its own name")
                    }
                    (_, first) => format!(
                        "has no camera; name each mask after its photo, such as {}, or leave this one out",
                        first.map_or("", |camera| &camera.name)
                    ),
                },
            ));
        };
        files.entry(index).or_default().push((key.marked != photos, file));
    }
    if files.len() > MAX_VIEWS {
        return Err(too_many());
    }
    let mask = |(index, files): (usize, Vec<(bool, PhotoFile)>)| {
        let (_, file) = only_best(files.iter(), |(wanted, _)| usize::from(*wanted)).ok_or_else(|| {
            let (other, camera) = (&files[1].1.name, &cameras[index].name);
            Error::file(
                &files[0].1.path,
                format!("and {other} both fit the camera of {camera}; leave one out"),
            )
        })?;
        let mut camera = cameras[index].clone();
        camera.name.clone_from(&file.name);
        Ok(Mask { file: file.clone(), camera })
    };
    files.into_iter().map(mask).collect()
}
