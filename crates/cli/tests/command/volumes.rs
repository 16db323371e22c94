//! `hull` and `sirt`.

use tiepoint::{Image, Samples, Silhouette, Volume};
use tiepoint_volume::synthetic::{Ball, cameras_around, silhouette, specimen, tilts};

use crate::Desk;

const SIZE: [usize; 2] = [160, 120];

/// Masks of a ball of radius 0.7 in `masks/`, with their cameras in `par.txt`.
fn with_views() -> (Desk, Vec<Silhouette>) {
    let (desk, cameras) = (Desk::new(), cameras_around(16, 4.0, SIZE));
    std::fs::create_dir(desk.path("masks")).unwrap();
    let (mut text, mut masks) = (String::new(), Vec::new());
    for camera in cameras {
        let mask = silhouette(&camera, SIZE, &[Ball { centre: [0.0; 3], radius: 0.7, density: 1.0 }]);
        desk.save(&format!("masks/{}", camera.name.replace('.', "_mask.")), &mask.to_image().unwrap());
        let pose = camera.camera_from_world;
        let numbers = [
            camera.intrinsics.concat(),
            pose.map(|[x, y, z, _]| [x, y, z]).concat(),
            pose.map(|row| row[3]).into(),
        ];
        text += &numbers
            .concat()
            .iter()
            .fold(format!("\n{}", camera.name), |line, number| format!("{line} {number}"));
        masks.push(mask);
    }
    std::fs::write(desk.path("par.txt"), text).unwrap();
    (desk, masks)
}

#[test]
fn a_hull_is_a_closed_mesh_of_the_right_volume() {
    let desk = with_views().0;
    for more in ["--preview p.png", "--bounds -1,-1,-1,1,1,1 --threshold auto"] {
        let report = desk.json(&format!("hull masks --cameras par.txt --resolution 40 -o h.ply {more}"), 0);
        assert!((report["volume"].as_f64().unwrap() / 1.437 - 1.0).abs() < 0.04 && report["views"] == 16);
        let mesh = desk.json("info h.ply", 0);
        assert!(mesh["triangles"] == report["triangles"] && mesh["boundary_edges"] == 0);
    }
    assert_eq!(desk.image("p.png").bands(), 3);
}

#[test]
fn a_hull_lies_on_the_map_of_its_cameras() {
    let desk = with_views().0;
    let line = "hull masks --cameras par.txt --resolution 24 -o h.ply";
    let local = desk.json(&format!("{line} --bounds -1,-1,-1,1,1,1"), 0);
    let place = r#"{"version": 1, "crs": "EPSG:32632", "offset": [465000, 5250000, 500]}"#;
    std::fs::write(desk.path("georeference.json"), place).unwrap();
    let placed = desk.json(&format!("{line} --bounds 464999,5249999,499,465001,5250001,501"), 0);
    assert!(placed["voxels"] == local["voxels"] && placed["bounds"][1] == 5_249_999.0, "{placed}");
    let north = desk.json("info h.ply", 0)["bbox_max"][1].as_f64().unwrap();
    assert!((north - 5_250_000.7).abs() < 0.03, "{north}");
    std::fs::write(desk.path("georeference.json"), place.replace(": 1,", ": 2,")).unwrap();
    assert!(desk.run(line).stderr.contains("georeference.json: version 2"));
}

#[test]
fn a_wrong_mask_is_named() {
    let (desk, masks) = with_views();
    let inverted =
        Silhouette::new(SIZE[0], SIZE[1], |x, y| !masks[3].contains(x, y)).unwrap().to_image().unwrap();
    desk.save("masks/view3_mask.png", &inverted);
    let line = "hull masks --cameras par.txt --resolution 16 -o h.ply";
    assert!(
        desk.json(&format!("{line} --bounds -0.4,-0.4,-0.4,0.4,0.4,0.4"), 3)
            .to_string()
            .contains("view3_mask.png")
    );
    assert!(!desk.path("h.ply").exists());
    desk.json(&format!("{line} --tolerance 1"), 0);
    assert!(desk.run(&line.replace("16", "9999")).stderr.contains("2 to 2048"));
    desk.save("masks/stray.png", &inverted);
    assert!(desk.run(line).stderr.contains("stray.png: has no camera"));
}

/// A series as `s.mrc`, with its angles in `s.rawtlt`.
fn with_series(balls: &[Ball]) -> Desk {
    let (desk, angles) = (Desk::new(), (0..31).map(|tilt| f64::from(5 * tilt - 75)).collect::<Vec<_>>());
    let sums =
        |tilt: &Image| if let Samples::F32(sums) = tilt.samples() { sums.clone() } else { unreachable!() };
    let mut stack =
        Volume::new([48, 70, 31], tilts(balls, [48, 70], &angles).iter().flat_map(sums).collect()).unwrap();
    stack.voxel_size = Some(6.5);
    tiepoint::write_volume(&desk.path("s.mrc"), &stack).unwrap();
    std::fs::write(
        desk.path("s.rawtlt"),
        angles.iter().map(|angle| format!("{angle}\r\n")).collect::<Vec<_>>().concat(),
    )
    .unwrap();
    desk
}

#[test]
fn a_tomogram_is_the_same_in_any_memory() {
    let desk = with_series(&specimen(48));
    let report = desk.json("sirt s.mrc --thickness 44 -o v.mrc --preview p.png", 0);
    assert!(
        report["residual"].as_f64().unwrap() < 0.05 && report["warnings"] == serde_json::json!([]),
        "{report}"
    );
    let info = desk.json("info v.mrc", 0);
    assert!(
        info["width"] == 48 && info["height"] == 70 && info["sections"] == 44 && info["pixel_size"] == 6.5
    );
    desk.json("sirt s.mrc --angles s.rawtlt --thickness 44 --memory 16M -o w.mrc", 0);
    assert!(desk.read("v.mrc") == desk.read("w.mrc") && desk.image("p.png").height() > 1000);
    desk.json("sirt s.mrc --method wbp --preview p.png", 0);
    assert!(desk.image("p.png").height() < 1000);
}

#[test]
fn doubtful_series_are_refused_or_warned_of() {
    let desk = with_series(&specimen(48));
    let said = |more: &str| desk.run(&format!("sirt s.mrc --iterations 30 -o v.mrc {more}")).stderr;
    assert!(said("--axis x --as-given").contains("the residual is high"));
    assert_eq!(desk.run("sirt s.mrc --background 999 -o w.mrc").status, 3);
    std::fs::write(
        desk.path("r.txt"),
        (0..31).map(|tilt| format!("{}\n", f64::from(tilt) / 15.0 - 1.0)).collect::<Vec<_>>().concat(),
    )
    .unwrap();
    assert!(said("--angles r.txt").contains("radians"));
    std::fs::write(desk.path("s.tlt"), "-2\n0\n2\n").unwrap();
    assert!(said("--thickness 9").contains("has 3 angles, but s.mrc has 31 tilts"));
    assert!(desk.run("sirt s.mrc -o s.mrc").stderr.contains("is also an input"));
    assert!(desk.run("sirt v.mrc -o w.mrc").stderr.contains("--angles"));
}

#[test]
fn the_axis_of_a_lopsided_specimen_is_found() {
    let centres = [[-12.0, -8.0, 5.0], [10.0, 3.0, -9.0], [2.0, 12.0, 12.0]];
    let desk = with_series(&centres.map(|centre| Ball { centre, radius: 5.0, density: 1.0 }));
    let [right, wrong] = ["-o v.mrc", "-o w.mrc --axis 60"]
        .map(|more| desk.json(&format!("sirt s.mrc --iterations 5 {more}"), 0));
    assert!(right["axis_corrected"] == false && wrong["axis_corrected"] == true, "{wrong}");
    assert!(wrong["axis"] == 0.0 && wrong["axis_shift"] == 0.0 && desk.read("v.mrc") == desk.read("w.mrc"));

    let shuffled: Vec<_> = (0..31).map(|tilt| format!("{}\n", 5 * (tilt * 12 % 31) - 75)).collect();
    std::fs::write(desk.path("r.txt"), shuffled.concat()).unwrap();
    let refused = desk.json("sirt s.mrc --angles r.txt -o x.mrc", 3);
    assert!(refused["reason"].to_string().contains("order") && !desk.path("x.mrc").exists());
    assert_eq!(refused["kind"], "inconsistent_input");
}
