//! Photos and models that are unusual, or that do not fit each other.

use std::fs;

use serde_json::Value;
use tiepoint::{Image, Samples};
use tiepoint_image::synthetic::Texture;
use tiepoint_synthetic::Survey;

use super::{COMMAND, COUNT, PHOTOS, PLAIN, SIZE, assert_on_the_village, model, photographed};
use crate::Desk;
use crate::cameras::tagged;

const WIDTH: usize = SIZE[0];
const HEIGHT: usize = SIZE[1];

fn colours(number: usize) -> &'static [[u8; 3]] {
    let Samples::U8(levels) = PHOTOS[number].samples() else { panic!("photos have 8 bits") };
    levels.as_chunks().0
}

/// The names of the photos that a `report` lists as skipped, each of which a warning must name too.
fn skipped(report: &Value) -> Vec<&str> {
    let files = report["skipped"].as_array().unwrap().iter().map(|photo| photo["file"].as_str().unwrap());
    let files = files.inspect(|file| assert!(report["warnings"].to_string().contains(file)));
    files.map(|file| file.rsplit('/').next().unwrap()).collect()
}

/// The `kind` and the `reason` of a run that must refuse, and leave no file.
fn refusal(desk: &Desk) -> [String; 2] {
    let (before, report) = (desk.files(), desk.json(&format!("{COMMAND} -o cloud.ply --maps maps"), 3));
    assert_eq!(desk.files(), before);
    ["kind", "reason"].map(|field| report[field].as_str().unwrap().into())
}

#[test]
fn a_missing_and_a_cropped_photo_are_named_and_the_others_used() {
    let desk = photographed();
    fs::remove_file(desk.path("photos/0.png")).unwrap();
    let cropped = colours(3)[..WIDTH * (HEIGHT - 20)].concat();
    desk.save("photos/3.png", &Image::new(WIDTH, HEIGHT - 20, 3, cropped).unwrap());
    let report = desk.dense("-o cloud.ply");
    assert_eq!(skipped(&report), ["0.png", "3.png"]);
    assert!(report["images"] == COUNT && report["used"] == 2);
    assert!(
        report["skipped"][1]["reason"]
            .as_str()
            .unwrap()
            .contains("256 x 172 pixels and its camera 256 x 192")
    );
    assert_on_the_village(&desk.dense_cloud("cloud.ply"), [0.0; 3]);

    fs::remove_file(desk.path("photos/1.png")).unwrap();
    let [kind, reason] = refusal(&desk);
    assert!(
        kind == "inconsistent_input" && reason.contains("only 1 of") && reason.contains("0.png"),
        "{reason}"
    );
}

#[test]
fn a_photo_that_no_other_confirms_is_named() {
    let desk = photographed();
    desk.save("photos/3.png", &Texture(5).image(WIDTH, HEIGHT));
    assert_eq!(skipped(&desk.dense("-o cloud.ply")), ["3.png"]);
    assert_on_the_village(&desk.dense_cloud("cloud.ply"), [0.0; 3]);
}

#[test]
fn cameras_with_no_baseline_or_of_other_photos_are_refused() {
    let (desk, mut on_a_tripod) = (photographed(), model());
    on_a_tripod.images.iter_mut().for_each(|image| image.camera_from_world.translation = [0.0; 3].into());
    desk.save_model(&on_a_tripod);
    assert_eq!(refusal(&desk)[0], "degenerate");

    desk.save_model(&model());
    for number in 0..COUNT {
        desk.save(&format!("photos/{number}.png"), &Texture(number as u64).image(WIDTH, HEIGHT));
    }
    assert!(refusal(&desk)[1].contains("photos"));
}

#[test]
fn bad_files_and_options_are_errors_that_name_the_cause() {
    let desk = photographed();
    let fails = |line: &str, words: &str| {
        let done = desk.run(&format!("{line} -o cloud.ply"));
        assert!(done.status == 1 && done.stderr.contains(words), "{line}: {}", done.stderr);
        assert!(done.stderr.lines().count() == 1 && !desk.path("cloud.ply").exists());
    };
    fails("dense photos --cameras nowhere", "nowhere: no such folder");
    fails("dense photos --cameras photos", "photos: has no cameras.txt");
    desk.save("photos/unregistered.png", &PHOTOS[0]);
    fails(&format!("{COMMAND} --preview photos/unregistered.png"), "is also an input");
    fails(&format!("{COMMAND} --work-folder a.tif"), "a.tif: is a file");
    fails(
        &format!("{COMMAND} --memory 1M"),
        "MiB, and the memory budget is 1.0 MiB; raise --memory or lower",
    );
    let whole = desk.read("photos/2.png");
    fs::write(desk.path("photos/2.png"), &whole[..whole.len() / 2]).unwrap();
    fails(COMMAND, "2.png: is truncated");
    fs::write(desk.path("model/cameras.txt"), "0 SIMPLE_PINHOLE 256 192 0 128 96").unwrap();
    fails(COMMAND, "cameras.txt: ");
}

#[test]
fn resized_grey_and_16_bit_photos_mix() {
    let (desk, larger) = (photographed(), Survey::arc([WIDTH * 3 / 2, HEIGHT * 3 / 2], COUNT));
    desk.save("photos/0.png", &larger.view(0).photo());
    let greens = colours(1).iter().map(|colour| colour[1]).collect();
    desk.save("photos/1.png", &Image::new(WIDTH, HEIGHT, 1, greens).unwrap());
    let deep = colours(2).as_flattened().iter().map(|&level| 257 * u16::from(level)).collect();
    fs::remove_file(desk.path("photos/2.png")).unwrap();
    desk.save("photos/2.tif", &Image::new(WIDTH, HEIGHT, 3, deep).unwrap());
    let report = desk.dense("-o cloud.ply");
    assert!(
        report["used"] == COUNT
            && report["warnings"].to_string().contains("0.png from 256 x 192 to 384 x 288")
    );
    assert_on_the_village(&desk.dense_cloud("cloud.ply"), [0.0; 3]);
}

#[test]
fn masks_and_transparency_leave_out_the_same_pixels() {
    let desk = photographed();
    let levels =
        Vec::from_iter((0..WIDTH * HEIGHT).map(|index| if index % WIDTH < WIDTH / 2 { 0 } else { u8::MAX }));
    desk.save("mask.png", &Image::new(WIDTH, HEIGHT, 1, levels.clone()).unwrap());
    desk.dense("-o masked.ply --masks mask.png");
    let (cloud, model) = (desk.dense_cloud("masked.ply"), model());
    assert_on_the_village(&cloud, [0.0; 3]);
    for &point in &cloud.points {
        let pixels = (0..COUNT).filter_map(|image| model.project(image, &point.into()));
        assert!(pixels.filter(|pixel| pixel.x > (WIDTH / 2 - 3) as f64).count() >= 2, "{point:?} is masked");
    }

    for number in 0..COUNT {
        let pixels = colours(number).iter().zip(&levels).flat_map(|(&[r, g, b], &alpha)| [r, g, b, alpha]);
        let mut photo = Image::new(WIDTH, HEIGHT, 4, pixels.collect()).unwrap();
        photo.alpha = true;
        desk.save(&format!("photos/{number}.png"), &photo);
    }
    desk.dense("-o transparent.ply");
    assert!(desk.read("transparent.ply") == desk.read("masked.ply") && desk.read("masked.ply") != *PLAIN);
}

#[test]
fn exif_orientation_counts_only_where_the_camera_needs_it() {
    let desk = photographed();
    let save = |number: usize, photo: &Image, orientation: u8| {
        let exif =
            [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[orientation; 1][..], &[0; 7]].concat();
        desk.save("plain.jpg", photo);
        fs::remove_file(desk.path(&format!("photos/{number}.png"))).unwrap();
        fs::write(desk.path(&format!("photos/{number}.jpg")), tagged(&desk.read("plain.jpg"), &exif, ""))
            .unwrap();
    };
    // Orientation 6 asks for a quarter turn clockwise, so this is the photo after one the other way.
    let on_its_side = |number: usize| {
        let pixel = |index: usize| colours(number)[index % HEIGHT * WIDTH + WIDTH - 1 - index / HEIGHT];
        Image::new(HEIGHT, WIDTH, 3, (0..WIDTH * HEIGHT).flat_map(pixel).collect()).unwrap()
    };
    save(0, &PHOTOS[0], 6);
    save(1, &on_its_side(1), 6);
    save(2, &PHOTOS[2], 3);
    save(3, &on_its_side(3), 1);
    assert_eq!(skipped(&desk.dense("-o cloud.ply")), ["3.jpg"]);
    assert_on_the_village(&desk.dense_cloud("cloud.ply"), [0.0; 3]);
}
