//! The files of `sfm`: what it reads, what it writes, and what it leaves alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use nalgebra::Vector3;
use serde_json::{Value, json};
use tiepoint::{Image, Samples};
use tiepoint_image::synthetic::Texture;
use tiepoint_io::ModelFiles;
use tiepoint_scene::SparseModel;
use tiepoint_synthetic::{Flight, Tags};

use crate::Desk;

const SIZE: [usize; 2] = [320, 240];
const COMMAND: &str = "sfm photos --device cpu";
const MODEL: [&str; 4] = ["cameras.bin", "images.bin", "points3D.bin", "tiepoint.json"];

fn flight(seed: u64) -> Flight {
    let mut flight = Flight { tilt: 0.1, ..Flight::new(SIZE, 3) };
    flight.terrain.seed = seed;
    flight
}

fn add_photos(desk: &Desk, prefix: &str, flight: &Flight, count: usize) {
    fs::create_dir_all(desk.path("photos")).unwrap();
    for number in 0..count {
        let file = Tags::of(&flight.camera).jpeg(&flight.view(number).photo());
        fs::write(desk.path(&format!("photos/{prefix}{number}.jpg")), file).unwrap();
    }
}

fn block(count: usize) -> Desk {
    let desk = Desk::new();
    add_photos(&desk, "", &flight(1), count);
    desk
}

/// All files under a `folder`, by their paths from it.
fn tree(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.insert(format!("{name}/"), Vec::new());
            files
                .extend(tree(&entry.path()).into_iter().map(|(own, bytes)| (format!("{name}/{own}"), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

fn names(desk: &Desk, folder: &str) -> Vec<String> {
    tree(&desk.path(folder)).into_keys().collect()
}

#[track_caller]
fn assert_fails(desk: &Desk, options: &str, status: i32, cause: &str) {
    let done = desk.run(&format!("{COMMAND} {options}"));
    assert!(done.status == status && done.stderr.contains(cause), "{}: {}", done.status, done.stderr);
}

fn warns(report: &Value, words: &str) -> bool {
    report["warnings"].to_string().contains(words)
}

/// Black on its left `share`.
fn mask([width, height]: [usize; 2], share: f64) -> Image {
    let level = |index: usize| if ((index % width) as f64) < share * width as f64 { 0_u8 } else { 255 };
    Image::new(width, height, 1, (0..width * height).map(level).collect()).unwrap()
}

fn model(desk: &Desk, folder: &str) -> SparseModel {
    ModelFiles::find(&desk.path(folder)).unwrap().read().unwrap()
}

/// For each image of the model, the least x of its observations.
fn leftmost(desk: &Desk, folder: &str) -> Vec<f32> {
    let model = model(desk, folder);
    let mut least = vec![f32::MAX; model.images.len()];
    for seen in model.tracks.observations() {
        least[seen.image as usize] = least[seen.image as usize].min(seen.pixel[0]);
    }
    least
}

#[test]
fn the_bytes_depend_neither_on_the_threads_nor_on_how_the_database_came_to_be() {
    let desk = block(4);
    desk.json("match-all photos --device cpu --colmap resumed.db", 0);
    add_photos(&desk, "", &flight(1), 6);
    let run = |folder: &str, more: &str| {
        let report =
            desk.json(&format!("{COMMAND} -o {folder} --transforms --poses {folder}/p.csv {more}"), 0);
        assert_eq!(report["registered"], 6);
        tree(&desk.path(folder))
    };
    let alone = run("one", "--threads 1");
    assert!(alone == run("five", "--threads 5") && alone == run("resumed", "--database resumed.db"));
    assert_eq!(desk.files(), ["a.tif", "b.tif", "five", "one", "photos", "resumed", "resumed.db"]);
    assert!(alone.keys().all(|name| !name.starts_with('.')));
}

#[test]
fn strays_are_listed_further_groups_get_subfolders_and_a_rerun_leaves_nothing_stale() {
    let desk = block(6);
    add_photos(&desk, "other", &flight(50), 3);
    desk.save("photos/stray.png", &Texture(9).image(200, 260));
    fs::write(desk.path("photos/cut.jpg"), &desk.read("photos/1.jpg")[..3000]).unwrap();
    let line = format!("{COMMAND} -o photos/model --preview photos/preview.png");
    for _ in 0..2 {
        let report = desk.json(&format!("{line} --transforms"), 0);
        assert_eq!([&report["images"], &report["registered"]], [10, 6], "{report}");
        let (further, stray) = (&report["further_groups"][0], &report["photos"][9]);
        assert!(
            further["folder"] == "group-1" && further["registered"] == 3 && report["photos"][6]["group"] == 1
        );
        assert!(
            stray["group"].is_null() && stray["reason"].is_string() && warns(&report, "left out stray.png")
        );
        assert!(report["skipped"].as_array().unwrap().len() == 1 && warns(&report, "cut.jpg: is truncated"));
    }
    assert_eq!(tiepoint::read_cameras(&desk.path("photos/model/group-1")).unwrap()[0].name, "other0.jpg");

    (0..3).for_each(|number| fs::remove_file(desk.path(&format!("photos/other{number}.jpg"))).unwrap());
    fs::write(desk.path("photos/model/undistorted/notes.txt"), "mine").unwrap();
    assert_eq!(desk.json(&line, 0)["further_groups"], json!([]));
    assert_eq!(
        names(&desk, "photos/model"),
        [&MODEL[..], &["undistorted/", "undistorted/notes.txt"]].concat()
    );
}

#[test]
fn another_programs_model_is_replaced_only_on_request_and_an_input_never() {
    let desk = block(3);
    desk.json(&format!("{COMMAND} -o model"), 0);
    assert_fails(&desk, "-o model --calibration model --overwrite", 1, "is also an input");
    assert_fails(&desk, "-o model --cloud model/points3D.txt", 1, "named for two outputs");
    for name in ["frames.bin", "images.bin"] {
        fs::write(desk.path("model").join(name), "theirs").unwrap();
        let before = tree(&desk.path("model"));
        assert_fails(&desk, "-o model", 1, &format!("holds {name}, which another program"));
        assert!(tree(&desk.path("model")) == before);
        desk.json(&format!("{COMMAND} -o model --overwrite"), 0);
        assert_eq!(names(&desk, "model"), MODEL);
    }
    assert_fails(&desk, "-o a.tif", 1, "is a file");
    assert_fails(&desk, "-o model --database photos/0.jpg", 1, "is also an input");
    assert_fails(&desk, "-o model --database a.tif", 1, "is not a database");
}

#[test]
fn a_killed_run_leaves_the_old_model_and_the_next_run_clears_its_files() {
    let desk = block(6);
    desk.json(&format!("{COMMAND} -o model"), 0);
    let before = tree(&desk.path("model"));
    let mut run =
        desk.command(&format!("{COMMAND} -o model --threads 1")).stdout(Stdio::null()).spawn().unwrap();
    let has_begun = || fs::read_dir(desk.path("model")).unwrap().flatten().any(|entry| entry.path().is_dir());
    while !has_begun() && run.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    let left = tree(&desk.path("model"));
    assert!(left.len() > before.len() && before.iter().all(|(name, bytes)| left[name] == *bytes));
    desk.json(&format!("{COMMAND} -o model"), 0);
    assert!(tree(&desk.path("model")) == before);
}

#[test]
fn photos_that_give_no_model_end_with_a_reason_and_keep_the_old_one() {
    let desk = block(3);
    desk.json(&format!("{COMMAND} -o old"), 0);
    let before = tree(&desk.path("old"));
    desk.save("stray.png", &Texture(9).image(320, 240));
    (1..3).for_each(|copy| {
        _ = fs::copy(desk.path("photos/0.jpg"), desk.path(&format!("copy{copy}.jpg"))).unwrap()
    });
    for (photos, kind) in [
        ("photos/0.jpg", "too_few_features"),
        ("photos/0.jpg stray.png", "no_overlap"),
        ("photos/0.jpg copy1.jpg copy2.jpg", "degenerate"),
    ] {
        for folder in ["new", "old"] {
            assert_eq!(
                desk.json(&format!("sfm {photos} --device cpu -o {folder} --cloud c.ply"), 3)["kind"],
                kind
            );
        }
        assert!(
            !desk.path("new").exists() && !desk.path("c.ply").exists() && tree(&desk.path("old")) == before
        );
    }
}

#[test]
fn masks_leave_out_keypoints_under_each_of_their_names_and_a_database_notices_them() {
    let desk = block(6);
    fs::create_dir(desk.path("photos/masks")).unwrap();
    for name in ["0.jpg.png", "1.png", "2_mask.jpg", "3.jpg.png"] {
        desk.save(&format!("photos/masks/{name}"), &mask(SIZE, 0.25));
    }
    desk.save("photos/masks/4.png", &mask([160, 120], 0.25));
    let options = "-o model --masks photos/masks --database block.db";
    let run = || {
        let report = desk.json(&format!("{COMMAND} {options} --transforms"), 0);
        assert!(report["images"] == 6 && warns(&report, "used whole: 1, such as 5.jpg"));
        leftmost(&desk, "model")
    };
    let least = run();
    assert!(least[..5].iter().all(|x| (80.0..100.0).contains(x)), "{least:?}");
    let Samples::U8(kept) = desk.image("model/undistorted/masks/1.jpg.png").into_samples() else { panic!() };
    assert_eq!([kept[120 * 320 + 60], kept[120 * 320 + 100]], [0, 255]);

    desk.save("photos/masks/1.png", &mask(SIZE, 0.5));
    assert!(run()[1] > 160.0);
    fs::rename(desk.path("photos/masks"), desk.path("masks")).unwrap();
    assert_fails(&desk, "-o model --database block.db", 1, "have another mask");
    fs::create_dir(desk.path("empty")).unwrap();
    assert_fails(&desk, "-o model --masks empty", 1, "no mask for any of the photos");
    assert_fails(&desk, "-o model --masks a.tif", 3, "not the shape of its photo");
}

#[test]
fn transparent_pixels_give_no_keypoints() {
    let desk = Desk::new();
    fs::create_dir(desk.path("photos")).unwrap();
    for number in 0..3 {
        let bands = [flight(1).view(number).photo(), mask(SIZE, 0.25)].map(Image::into_samples);
        let [Samples::U8(grey), Samples::U8(alpha)] = bands else { panic!() };
        let levels: Vec<u8> = grey.into_iter().zip(alpha).flat_map(<[u8; 2]>::from).collect();
        let mut photo = Image::new(SIZE[0], SIZE[1], 2, levels).unwrap();
        photo.alpha = true;
        desk.save(&format!("photos/{number}.png"), &photo);
    }
    assert_eq!(desk.json(&format!("{COMMAND} -o model --single-camera"), 0)["registered"], 3);
    assert!(leftmost(&desk, "model").iter().all(|&x| x > 80.0));
}

#[test]
fn a_model_counts_in_the_stored_pixels_whatever_the_orientation_tag() {
    // An EXIF block whose only field says that the photo is shown rotated clockwise.
    const ON_ITS_SIDE: &[u8] =
        b"\xFF\xD8\xFF\xE1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let desk = Desk::new();
    fs::create_dir(desk.path("photos")).unwrap();
    let names = [0, 1, 2, 3, 4, 5].map(|number| format!("photos/{number}.jpg"));
    (0..6).for_each(|number| desk.save(&names[number], &flight(1).view(number).photo()));
    desk.json(&format!("{COMMAND} -o plain --single-camera"), 0);
    names
        .iter()
        .for_each(|name| fs::write(desk.path(name), [ON_ITS_SIDE, &desk.read(name)[2..]].concat()).unwrap());
    assert_eq!(desk.image(&names[0]).width(), SIZE[1]);
    desk.json(&format!("{COMMAND} -o tagged --single-camera"), 0);
    let [plain, tagged] = ["plain", "tagged"].map(|folder| model(&desk, folder));
    assert!(plain.tracks == tagged.tracks && tagged.cameras[0].size() == SIZE);

    // The left of the upright view is the bottom of the stored one.
    desk.save("upright.png", &mask([SIZE[1], SIZE[0]], 0.25));
    desk.json(&format!("{COMMAND} -o masked --single-camera --masks upright.png"), 0);
    assert!(model(&desk, "masked").tracks.observations().iter().all(|seen| seen.pixel[1] < 180.0));
}

#[test]
fn a_calibration_is_held_and_a_named_model_is_kept() {
    let desk = block(6);
    let line = "7 RADIAL 320 240 320.5 160.25 119.75 0.001 0";
    fs::write(desk.path("lens.txt"), format!("{line}\n8 SIMPLE_PINHOLE 99 99 50 49 49")).unwrap();
    let cameras = |options: &str| {
        let report = desk.json(&format!("{COMMAND} -o model {options}"), 0);
        let model = model(&desk, "model");
        let centre: [f64; 3] = serde_json::from_value(report["photos"][2]["centre"].clone()).unwrap();
        assert!((model.images[2].centre() - Vector3::from(centre)).norm() < 1e-9 && model.cameras.len() == 1);
        model.cameras[0]
    };
    assert_eq!(cameras("--calibration lens.txt").parameters(), [320.5, 160.25, 119.75, 0.001, 0.0]);
    assert_eq!(cameras("--camera-model opencv").model().name(), "OPENCV");
    assert_fails(&desk, "-o model --camera-model wide", 2, "OPENCV_FISHEYE");
    for (text, cause) in [
        (line.replace("320 240", "640 480"), "which none of the photos has"),
        (format!("{line}\n8 SIMPLE_PINHOLE 320 240 300 160 120"), "several cameras that fit 0.jpg"),
        (line.replace("320.5", "0"), "no focal length"),
    ] {
        fs::write(desk.path("lens.txt"), text).unwrap();
        assert_fails(&desk, "-o model --calibration lens.txt", 1, cause);
    }
}
