use tiepoint_image::synthetic::Texture;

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
    assert_eq!(desk.read("ties.csv"), b"old");
    assert_eq!(desk.files(), ["a.tif", "b.tif", "other.png", "ties.csv"]);
}
