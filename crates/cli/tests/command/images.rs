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
