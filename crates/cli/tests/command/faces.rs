use tiepoint::{Context, Device};
use tiepoint_face::synthetic::Head;

use crate::Desk;

/// Saves a photo of a head, and returns its points.
fn portrait(desk: &Desk, name: &str, seed: u64, yaw: f64) -> Vec<[f64; 2]> {
    let (photo, points) = Head::new(&Context::on(Device::Cpu).unwrap(), seed).unwrap().photo(yaw, [480, 560]);
    desk.save(name, &photo);
    points
}

#[test]
fn two_photos_become_a_textured_face_in_the_units_of_its_format() {
    let desk = Desk::new();
    portrait(&desk, "face.jpg", 1, 0.0);
    portrait(&desk, "side.jpg", 1, -40.0);
    let photo = desk.read("face.jpg");
    for (name, unit) in [("face.obj", 1.0), ("face.glb", 1e-3)] {
        let report = desk.json(&format!("face face.jpg side.jpg -o {name} --preview p.png"), 0);
        assert_eq!([&report["vertices"], &report["triangles"]], [1125, 2176]);
        assert!(
            report["photos"][1]["facing"] == "left"
                && (report["landmarks_mm"][64][0].as_f64().unwrap() - 31.5).abs() < 0.1
        );
        let mesh = tiepoint::read_mesh(&desk.path(name)).unwrap().mesh;
        assert!((60.0..90.0).contains(&(mesh.vertices.bounds()[1][0] / unit)) && mesh.vertices.len() == 1125);
        assert_eq!(
            tiepoint::decode_texture(mesh.materials[0].texture.as_ref().unwrap()).unwrap().width(),
            512
        );
    }
    assert!(desk.read("face.jpg") == photo && desk.image("p.png").width() > 1500);
    if std::env::var_os("TIEPOINT_REQUIRE_MESH_PEERS").is_some() {
        let validator = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/validate-glb");
        assert!(std::process::Command::new(validator).arg(desk.path("face.glb")).status().unwrap().success());
    }
    let refused = desk.json("face face.jpg a.tif -o none.glb", 3);
    assert!(
        refused["reason"].as_str().unwrap().starts_with("a.tif: no face") && !desk.path("none.glb").exists()
    );
    assert_eq!(refused["kind"], "unsuitable_photo");
}

#[test]
fn a_model_is_trained_from_a_table_and_used() {
    let desk = Desk::new();
    let mut table = vec!["Eyes and mouth".to_owned(), "Image;Person;X1;Y1;X2;Y2;X3;Y3;X4;Y4".into()];
    for seed in 0..6 {
        let points = portrait(&desk, &format!("{seed}.png"), seed, 0.0);
        let cells = [39, 64, 49, 74]
            .map(|point| format!("{:.1};{:.1}", points[point][0], points[point][1]).replace('.', ","));
        table.push(format!("{seed}.png;{seed};{}", cells.join(";")));
    }
    let write = |lines: &[String]| std::fs::write(desk.path("labels.csv"), lines.join("\r\n")).unwrap();
    write(&table);
    let report = desk.json("train-asm labels.csv -o own.asm --samples 400 --hold-out 005", 0);
    assert!(
        report["photos"] == 5 && report["missed"] == 0 && report["error"].as_f64().unwrap() < 0.03,
        "{report}"
    );
    assert_eq!(
        desk.json("landmarks 5.png --model own.asm --preview p.png", 0)["points"].as_array().unwrap().len(),
        4
    );

    let refusal = |line: &str, status: i32, words: &str| {
        let done = desk.run(line);
        assert!(done.status == status && done.stderr.contains(words), "{}", done.stderr);
    };
    refusal("face 5.png --model own.asm", 1, "4 points");
    write(&[&table[..], &["1.png;1;20;20;90;20;20;90;90;90".into()]].concat());
    refusal("train-asm labels.csv -o other.asm --samples 200", 0, "check lines 9");
    refusal("train-asm labels.csv -o own.asm --hold-out nobody", 2, "nobody");
    std::fs::write(desk.path("cut.asm"), &desk.read("own.asm")[..999]).unwrap();
    refusal("landmarks 5.png --model cut.asm", 1, "cut.asm: is cut short");
    for (row, words) in
        [("5.png;5;1;2;3;4;5;6", "line 9 has 8 cells"), ("9.png;9;1;2;3;4;5;6;7;8", "line 9: 9.png")]
    {
        write(&[&table[..], &[row.into()]].concat());
        refusal("train-asm labels.csv -o own.asm", 1, words);
    }
}
