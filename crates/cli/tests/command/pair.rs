use tiepoint::{Image, Sample, Samples};
use tiepoint_image::synthetic::{Texture, render};

use crate::Desk;

#[test]
fn the_sample_pair_gives_its_known_shift() {
    let desk = Desk::new();
    let report = desk.json("match a.tif b.tif -o TIES.CSV --preview ties.png", 0);
    assert_eq!(report["model"]["kind"], "translation");
    let shift = [0, 1].map(|row| report["model"]["matrix"][row][2].as_f64().unwrap());
    assert!((shift[0] + 132.0).hypot(shift[1] + 86.0) < 0.1, "{shift:?}");

    let text = String::from_utf8(desk.read("TIES.CSV")).unwrap();
    assert_eq!(text.lines().next(), Some("x1,y1,x2,y2,score,residual,map_x1,map_y1,map_x2,map_y2"));
    let rows: Vec<Vec<f64>> = text
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect())
        .collect();
    assert!(rows.len() > 500 && report["tie_points"] == rows.len());
    for row in &rows {
        assert!(
            ((row[0] + shift[0] - row[2]).hypot(row[1] + shift[1] - row[3]) - row[5]).abs() < 0.003
                && row[5] < 1.5
        );
    }
    assert_eq!(desk.image("ties.png").bands(), 3);
}

#[test]
fn the_summary_tells_a_person_what_matters() {
    let done = Desk::new().run("match a.tif b.tif --device CPU --model Affine --wallis on --memory 64M");
    for part in ["tie points, RMS 0.", "covering ", "affine model", "s on cpu"] {
        assert!(done.stdout.contains(part), "{}", done.stdout);
    }
    assert_eq!((done.status, &*done.stderr), (0, ""));
}

#[test]
fn correlation_lays_the_sample_pair_together_and_tells_the_shift_on_the_map() {
    let desk = Desk::new();
    let report = desk.json("match a.tif b.tif --method ncc --warp c.tif --gcps b.vrt --resample nearest", 0);
    let shift = &report["map_shift"];
    assert!(shift["x"].as_f64().unwrap().hypot(shift["y"].as_f64().unwrap()) < 6.0 && shift["unit"] == "m");
    assert_eq!(report["tie_points"], String::from_utf8(desk.read("b.vrt")).unwrap().matches("<GCP ").count());

    let [a, b, warped] = ["a.tif", "b.tif", "c.tif"].map(|name| desk.image(name));
    let (Samples::U16(source), Samples::U16(laid)) = (b.samples(), warped.samples()) else { panic!() };
    assert!(warped.georeference == a.georeference && warped.nodata.is_none() && !warped.mask().unwrap()[0]);
    assert!((100..500).all(|y| laid[y * 576 + 140..][..400] == source[(y - 86) * 576 + 8..][..400]));
}

#[test]
fn masks_and_bands_are_heeded() {
    let desk = Desk::new();
    let bands = |shift: f64| {
        let level = |index: usize| {
            u8::nearest(
                Texture([index as u64, 1][index % 2])
                    .at((index / 2 % 300) as f64 + shift, (index / 600) as f64),
            )
        };
        Image::new(300, 200, 2, (0..120_000).map(level).collect()).unwrap()
    };
    desk.save("a.npy", &bands(0.0));
    desk.save("b.npy", &bands(7.0));
    desk.save("cloud.png", &render(300, 200, |x, _| u8::from(x < 150.0)));
    let report = desk.json("match a.npy b.npy --method ncc --band 2 --mask cloud.png -o t.csv", 0);
    let text = String::from_utf8(desk.read("t.csv")).unwrap();
    assert!(report["rms_px"].as_f64().unwrap() < 0.02);
    assert!(text.lines().skip(1).all(|line| line.split(',').next().unwrap().parse::<f64>().unwrap() > 155.0));
    desk.json("match a.npy b.npy --band 2,1", 3);

    let corners = desk.json("harris a.npy -o c.csv --band 2 --mask cloud.png --cell 50", 0);
    assert!(corners["corners"] == 12 && desk.read("c.csv").starts_with(b"x,y,response\n"));
}

#[test]
fn threads_change_no_byte() {
    let desk = Desk::new();
    for threads in [1, 3] {
        desk.json(
            &format!(
                "match a.tif b.tif --device cpu --threads {threads} -o {threads}.csv --preview {threads}.png"
            ),
            0,
        );
    }
    assert!(desk.read("1.csv") == desk.read("3.csv") && desk.read("1.png") == desk.read("3.png"));
}

#[test]
fn a_refusal_gives_its_reason_and_keeps_the_old_output() {
    let desk = Desk::new();
    desk.save("other.png", &Texture(1).image(300, 200));
    std::fs::write(desk.path("ties.csv"), "old").unwrap();
    let report = desk.json("match a.tif other.png -o ties.csv --preview ties.png", 3);
    assert!(report["reason"].as_str().unwrap().contains("different scenes"));
    assert_eq!(report["kind"], "no_overlap");
    assert_eq!(desk.read("ties.csv"), b"old");
    assert_eq!(desk.files(), ["a.tif", "b.tif", "other.png", "ties.csv"]);
}
