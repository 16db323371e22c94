use serde_json::json;
use tiepoint::{Image, Samples};

use crate::Desk;

#[test]
fn devices_lists_the_cpu_and_gives_a_reason_for_each_that_is_unusable() {
    let report = Desk::new().json("devices", 0);
    let devices = report["devices"].as_array().unwrap();
    assert!(devices[0]["name"] == "cpu" && devices[0]["usable"] == true && devices[1]["name"] == "cuda:0");
    assert!(devices.iter().all(|device| (device["usable"] == false) == device["reason"].is_string()));
}

#[test]
fn convert_keeps_the_values_and_warns_of_the_rest() {
    let desk = Desk::new();
    let report = desk.json("convert a.tif -o a.png", 0);
    assert!(report["warnings"].to_string().contains("georeferencing"));
    std::fs::rename(desk.path("a.png"), desk.path("misnamed.jpg")).unwrap();
    assert!(desk.image("misnamed.jpg").samples() == desk.image("a.tif").samples());
    let info = desk.json("info misnamed.jpg", 0);
    let fields = ["kind", "width", "height", "bands", "dtype", "valid_pixels"].map(|field| &info[field]);
    assert_eq!(json!(fields), json!(["image", 576, 512, 1, "uint16", 576 * 512]));
}

#[test]
fn a_scene_larger_than_the_memory_gives_the_same_files() {
    let desk = Desk::new();
    let values = (0..900 * 700).map(|index| if index % 900 < 50 { 0 } else { 1 + (index * 7 % 4093) as u16 });
    let mut scene = Image::new(900, 700, 1, values.collect()).unwrap();
    (scene.nodata, scene.georeference) = (Some(0.0), desk.image("a.tif").georeference);
    desk.save("scene.tif", &scene);
    for command in ["convert", "wallis"] {
        desk.json(&format!("{command} scene.tif -o whole.tif --device cpu"), 0);
        desk.json(&format!("{command} scene.tif -o tiled.tif --device cpu --memory 1M --threads 3"), 0);
        assert!(desk.read("whole.tif") == desk.read("tiled.tif"), "{command}");
        assert_eq!(desk.image("tiled.tif").georeference, scene.georeference);
    }
    let info = desk.json("info scene.tif --memory 1M", 0);
    assert!(info["valid_pixels"] == 850 * 700 && info["coordinate_system"] == "EPSG:32621", "{info}");
}

/// A limit on the size of files fails a write as a full disk does.
#[cfg(unix)]
#[test]
fn a_write_that_fails_halfway_leaves_no_output() {
    let desk = Desk::new();
    let script = r#"trap '' XFSZ; ulimit -f 100; exec "$0" convert a.tif -o out.tif --memory 1M"#;
    let mut shell = std::process::Command::new("sh");
    let done = shell
        .args(["-c", script, env!("CARGO_BIN_EXE_tiepoint")])
        .current_dir(desk.path(""))
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&done.stderr).contains("out.tif: cannot be written"), "{done:?}");
    assert!(done.status.code() == Some(1) && desk.files() == ["a.tif", "b.tif"]);
}

#[test]
fn wallis_takes_a_negative_mean() {
    let desk = Desk::new();
    desk.save("flat.npy", &Image::new(4, 3, 1, vec![9.0f32; 12]).unwrap());
    desk.json("wallis flat.npy -o out.npy --mean -2.5 --window 3", 0);
    assert_eq!(desk.image("out.npy").samples(), &Samples::F32(vec![-2.5; 12]));
}

#[test]
fn sift_writes_as_many_features_as_it_reports() {
    let desk = Desk::new();
    let count = desk.json("sift a.tif -o f.npz --max-keypoints 300", 0)["features"].as_u64().unwrap();
    let archive = String::from_utf8_lossy(&desk.read("f.npz")).into_owned();
    assert!((300..450).contains(&count) && archive.contains(&format!("({count}, 128")), "{count}");
}
