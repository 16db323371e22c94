use serde_json::Value;
use tiepoint::{Image, Sample, Samples};
use tiepoint_image::synthetic::{Texture, render};

use crate::Desk;

/// How far the matrix of `report` takes `from` from `to`.
fn miss(report: &Value, from: [f64; 2], to: [f64; 2]) -> f64 {
    let matrix: [[f64; 3]; 3] = serde_json::from_value(report["model"]["matrix"].clone()).unwrap();
    let [x, y] =
        [0, 1].map(|row| matrix[row][0] * from[0] + matrix[row][1] * from[1] + matrix[row][2] - to[row]);
    x.hypot(y)
}

#[test]
fn the_sample_pair_is_laid_together_with_the_georeferencing_of_a() {
    let desk = Desk::new();
    let report =
        desk.json("align a.tif b.tif --model rigid --warp c.tif --resample nearest --preview p.png", 0);
    assert!(
        miss(&report, [132.0, 86.0], [0.0, 0.0]) < 0.1 && miss(&report, [575.0, 511.0], [443.0, 425.0]) < 0.1
    );
    assert!(report["model"]["kind"] == "rigid" && report["error_px"].as_f64().unwrap() < 0.2);
    assert!(report["map_shift"]["x"].as_f64().unwrap().abs() < 3.0 && report["map_shift"]["unit"] == "m");

    let [a, b, warped] = ["a.tif", "b.tif", "c.tif"].map(|name| desk.image(name));
    let (Samples::U16(source), Samples::U16(laid)) = (b.samples(), warped.samples()) else { panic!() };
    assert!(a.georeference.is_some() && warped.georeference == a.georeference);
    assert!((100..500).all(|y| laid[y * 576 + 140..][..400] == source[(y - 86) * 576 + 8..][..400]));
    assert_eq!(desk.image("p.png").bands(), 3);
}

#[test]
fn match_points_to_align_which_heeds_the_band() {
    let desk = Desk::new();
    desk.save("a.png", &Texture(1).image(200, 180));
    // The second band is A inverted and turned by a quarter.
    let level = |index: usize| {
        let (x, y) = ((index / 2 % 170) as f64, (index / 340) as f64);
        f32::nearest(-Texture([2, 1][index % 2]).at(y + 9.0, 175.0 - x))
    };
    desk.save("b.npy", &Image::new(170, 190, 2, (0..170 * 190 * 2).map(level).collect()).unwrap());
    assert!(
        desk.json("match a.png b.npy --band 1,2", 3)["reason"].as_str().unwrap().contains("tiepoint align")
    );
    let report = desk.json("align a.png b.npy --band 1,2", 0);
    assert!(
        miss(&report, [9.0, 175.0], [0.0, 0.0]) < 0.1 && miss(&report, [199.0, 0.0], [175.0, 190.0]) < 0.1
    );
    let summary = desk.run("align a.png b.npy --band 1,2 -o c.npy").stdout;
    assert!(summary.contains("rigid model, turned 90.0") && summary.contains("wrote c.npy"), "{summary}");
    assert_eq!(desk.image("c.npy").bands(), 2);
}

#[test]
fn a_refusal_gives_its_reason_and_writes_nothing() {
    let desk = Desk::new();
    desk.save("other.png", &Texture(1).image(500, 500));
    desk.save("all.png", &render(500, 500, |_, _| 1u8));
    let files = desk.files();
    for (more, part) in [("", "chance"), (" --mask-b all.png", "masked")] {
        let report =
            desk.json(&format!("align a.tif other.png --model rigid --warp c.tif --preview p.png{more}"), 3);
        assert!(report["reason"].as_str().unwrap().contains(part) && report["model"].is_null());
    }
    for (more, status) in [("--band 2", 2), ("--mask all.png", 1), ("--tolerance nan", 2)] {
        assert_eq!(desk.run(&format!("align a.tif other.png {more}")).status, status);
    }
    assert_ne!(desk.run("align a.tif b.tif --warp a.tif").status, 0);
    assert_eq!(desk.files(), files);
}
