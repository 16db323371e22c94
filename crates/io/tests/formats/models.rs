//! COLMAP models with their points, and the folder that they are written to.

use std::fs;
use std::path::Path;

use tiepoint_core::Result;
use tiepoint_crs::CoordinateSystem;
use tiepoint_io::{MapFrame, ModelFiles, OutputFolder, model_file_names, read_map_frame, write_model};
use tiepoint_scene::SparseModel;

use crate::folder::{Folder, assert_refused};

/// As COLMAP writes it: numbers have gaps, and one keypoint names a point that is gone.
fn text_model() -> Folder {
    let folder = Folder::new();
    folder.file(
        "cameras.txt",
        "# Number of cameras: 2\n9 FOV 64 48 50 51 32 24 0.5\n4 EQUIRECTANGULAR 80 40 80 40\n",
    );
    folder.file(
        "images.txt",
        "# Number of images: 3, mean observations per image: 1\n\
         5 1 0 0 0 0 0 5 4 a b.jpg\n1.5 2.5 -1 3.25 4 70 5 6 12\n\
         6 1 0 0 0 0 0 1 9 none.jpg\n\n\
         2 0.5 0.5 -0.5 0.5 1 2 3 9 day/é.jpg\n7 8 12 9 10 33\n",
    );
    folder
        .file("points3D.txt", "# 3D point list\n70 1 2 3 10 20 30 0.5 5 1\n12 -4 5.5 6 255 0 9 -1 5 2 2 0\n");
    folder
}

fn read(path: &Path) -> Result<SparseModel> {
    ModelFiles::find(path).unwrap().read()
}

fn write(path: &Path, model: &SparseModel, frame: Option<&MapFrame>) -> Result<()> {
    let folder = OutputFolder::claim(path, &model_file_names(), false)?;
    let keypoints: [&[_]; 3] = [&[[1.0; 3]; 3], &[], &[[2.0; 3]; 2]];
    let files = write_model(&folder, "".as_ref(), model, &keypoints, frame)?;
    folder.commit(files.into_iter().map(|file| folder.stage(file)).collect::<Result<_>>()?)
}

#[test]
fn a_text_model_has_its_tracks_and_comes_back_from_binary() {
    let folder = text_model();
    let model = read(folder.0.path()).unwrap();
    assert!(model.images.iter().map(|image| (&*image.name, image.camera)).eq([
        ("a b.jpg", 1),
        ("none.jpg", 0),
        ("day/é.jpg", 0)
    ]));
    assert_eq!((model.points[1].into(), model.colours[1]), ([-4.0, 5.5, 6.0], [255, 0, 9]));
    let track = |point: usize| {
        Vec::from_iter(model.tracks[point].iter().map(|own| (own.image, own.feature, own.pixel)))
    };
    assert_eq!(
        [track(0), track(1)],
        [vec![(0, 1, [3.25, 4.0])], vec![(0, 2, [5.0, 6.0]), (2, 0, [7.0, 8.0])]]
    );

    write(&folder.path("binary"), &model, None).unwrap();
    assert_eq!(read(&folder.path("binary")).unwrap(), model);
    let points = fs::read(folder.path("binary/points3D.bin")).unwrap();
    for length in 1..points.len() {
        folder.file("binary/points3D.bin", &points[..length]);
        assert_refused(read(&folder.path("binary")), "truncated");
    }
    folder.file("points3D.txt", "70 1 2 3 10 20 30 0\n70 1 2 3 10 20 30 0");
    assert_refused(read(folder.0.path()), "line 2 has point 70 again");
    folder.file("points3D.txt", "");
    assert!(read(folder.0.path()).is_ok_and(|bare| bare.points.is_empty() && bare.images == model.images));
}

#[test]
fn a_model_keeps_its_place_on_the_map_until_one_without_replaces_it() {
    let folder = text_model();
    let (model, path) = (read(folder.0.path()).unwrap(), folder.path("binary"));
    for name in ["EPSG:32632", "EPSG:2263+6360", "+proj=tmerc +lon_0=9.5 +ellps=GRS80"] {
        let (crs, offset) = (CoordinateSystem::parse(name).unwrap(), [465_012.1, 5_250_003.4, -0.1]);
        write(&path, &model, Some(&MapFrame { crs: Some(crs.clone()), offset })).unwrap();
        let frame = read_map_frame(&path).unwrap().unwrap();
        assert!(frame.offset == offset && frame.crs.as_ref().unwrap().same_as(&crs), "{frame:?}");
        assert_eq!(frame.crs.unwrap().to_text().unwrap() == name, name.starts_with("EPSG"));
    }
    write(&path, &model, None).unwrap();
    assert_eq!(read_map_frame(&path).unwrap(), None);
    folder.file("binary/georeference.json", r#"{"version": 2}"#);
    assert_refused(read_map_frame(&path), "version 2 is not supported");
}

#[test]
fn a_folder_has_one_writer_and_its_list_reaches_no_file_outside() {
    let folder = text_model();
    let (model, path) = (read(folder.0.path()).unwrap(), folder.path("binary"));
    assert_refused(write(folder.0.path(), &model, None), "holds cameras.txt, which another program");
    let first = OutputFolder::claim(&path, &[], false).unwrap();
    assert_refused(write(&path, &model, None), "another run");
    drop(first);
    assert!(!path.exists());

    fs::create_dir(&path).unwrap();
    let files = [folder.path("images.txt"), "../cameras.txt".into()]
        .map(|name| serde_json::json!({"name": name, "xxh3": ""}));
    folder.file("binary/tiepoint.json", serde_json::json!({"version": 1, "files": files}).to_string());
    OutputFolder::claim(&path, &[], true).and_then(|folder| folder.commit(Vec::new())).unwrap();
    assert_eq!(read(folder.0.path()).unwrap(), model);
}
