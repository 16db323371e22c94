use serde_json::Value;
use tiepoint::Cloud;
use tiepoint_cloud::synthetic::{Site, terrain};

use crate::Desk;

const PICKED: [[f64; 3]; 4] = [[15.0, 6.0, 2.5], [4.0, 7.0, 6.0], [19.0, -4.0, 5.0], [9.0, 12.0, 0.0]];
const MAP: [f64; 3] = [465_000.0, 5_250_000.0, 520.0];

/// With stations `s0.ply` to `s2.ply`, which have missed returns, and `hill.ply` from elsewhere.
fn desk() -> Desk {
    let (desk, site) = (Desk::new(), Site::building(1));
    for number in 0..3 {
        let mut cloud = site.scan(&Site::station(number, 16), 200_000, 0.002, 0);
        cloud.points.extend(vec![[0.0; 3]; 5000]);
        cloud.classes = Some(vec![number as u8; cloud.points.len()]);
        tiepoint::write_cloud(&desk.path(&format!("s{number}.ply")), &cloud).unwrap();
    }
    tiepoint::write_cloud(&desk.path("hill.ply"), &terrain(20_000, 60.0, 1)).unwrap();
    desk
}

fn cloud(desk: &Desk, name: &str) -> Cloud {
    tiepoint::read_cloud(&desk.path(name)).unwrap()
}

fn near(found: &Value, wanted: f64) -> bool {
    (found.as_f64().unwrap() - wanted).abs() < 0.005
}

#[test]
fn a_pair_is_written_only_if_it_is_aligned_and_its_matrix_reads_back() {
    let desk = desk();
    let report = desk.json("register s1.ply s0.ply -o moved.las --preview p.png", 0);
    let truth = Site::station(0, 16).inv_mul(&Site::station(1, 16));
    assert!(
        report["verdict"] == "aligned"
            && (0..3)
                .all(|axis| near(&report["target_from_source"][axis][3], truth.translation.vector[axis]))
    );
    let (before, after) = (cloud(&desk, "s1.ply"), cloud(&desk, "moved.las"));
    assert!(
        after.points.len() + 5000 == before.points.len()
            && after.classes.unwrap()[9] == 1
            && desk.image("p.png").width() > 1000
    );
    assert!(
        (truth.transform_point(&before.points[9].into()) - nalgebra::Point3::from(after.points[9])).norm()
            < 0.005
    );

    let printed = desk.run("register s1.ply s0.ply").stdout;
    let pose = format!("\u{feff}{}", printed.lines().skip(1).take(4).collect::<Vec<_>>().join("\r\n"));
    // As PowerShell saves what a command prints.
    std::fs::write(desk.path("pose.txt"), pose.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    assert!(near(
        &desk.json("register s1.ply s0.ply --init pose.txt --metric point-to-plane", 0)["target_from_source"]
            [0][3],
        truth.translation.x
    ));
    for form in ["", " --json"] {
        std::fs::write(desk.path("pose.txt"), desk.run(&format!("register s1.ply s0.ply{form}")).stdout)
            .unwrap();
        let again = desk.json("register s1.ply s0.ply --init pose.txt -o moved.pcd", 0);
        assert!(near(&again["target_from_source"][0][3], truth.translation.x));
    }
    let scanner = tiepoint::read_cloud(&desk.path("moved.pcd")).unwrap().viewpoint.unwrap();
    assert!(near(&scanner[0].into(), truth.translation.x));
    assert_eq!(desk.run("register s1.ply s0.ply --init 1,2,3").status, 2);

    let refused = desk.json("register hill.ply s0.ply -o no.ply", 3);
    assert!(refused["verdict"] == "failed" && refused["reason"].is_string() && !desk.path("no.ply").exists());
}

#[test]
fn a_survey_goes_to_the_map_and_names_what_it_left_out() {
    let desk = desk();
    let table = |columns: &str| {
        let row = |(number, place): (usize, &[f64; 3])| {
            let local = Site::station(number % 3, 16).inverse_transform_point(&(*place).into());
            let [east, north, height] = [0, 1, 2].map(|axis| MAP[axis] + place[axis]);
            format!(
                "S{};{};{};{};{east};{north};{height};{}\n",
                number % 3,
                local.x,
                local.y,
                local.z,
                if number == 3 { "check" } else { "" }
            )
        };
        let rows: String = PICKED.iter().enumerate().map(row).collect();
        std::fs::write(desk.path("points.csv"), format!("scan;x;y;z;{columns};height;role\n{rows}")).unwrap();
    };
    let line = "register-all hill.ply s0.ply s1.ply s2.ply -o site.e57 --control points.csv";
    table("northing;easting");
    assert!(desk.run(line).stderr.contains("swapped") && !desk.path("site.e57").exists());

    table("easting;northing");
    let report = desk.json(line, 0);
    assert!(
        report["scans"][0]["world_from_scan"].is_null()
            && report["warnings"][0].as_str().unwrap().contains("hill.ply is not placed")
    );
    assert!(near(&report["scans"][2]["world_from_scan"][1][3], MAP[1] + Site::station(1, 16).translation.y));
    assert!(near(&report["control"]["check_rmse"], 0.0) && report["links"].as_array().unwrap().len() >= 2);
    let [low, _] = cloud(&desk, "site.e57").bounds().unwrap();
    assert!((low[2] - MAP[2]).abs() < 0.02);

    assert!(
        desk.run("register-all hill.ply s1.ply --control points.csv")
            .stderr
            .contains("no scan is called \"S0\"")
    );
    assert!(desk.json("register-all hill.ply s1.ply", 3)["scans"][1]["reason"].is_string());
    assert_eq!(desk.run("register-all s1.ply").status, 2);
    assert!(desk.run("register-all s1.ply ./s1.ply").stderr.contains("named twice"));
}

/// A PTX scan of station `number`, whose stored pose is `offset` metres off along x.
fn ptx_station(number: usize, offset: f64) -> String {
    let truth = Site::station(number, 16);
    let points = Site::building(1).scan(&truth, 60_000, 0.002, 0).points;
    let stored = (nalgebra::Isometry3::translation(offset, 0.0, 0.0) * truth).to_homogeneous();
    let column = |own: usize| format!("{} {} {}", stored[(0, own)], stored[(1, own)], stored[(2, own)]);
    let [x, y, z, position] = [0, 1, 2, 3].map(column);
    let rows: String = points.iter().map(|[x, y, z]| format!("{x:.4} {y:.4} {z:.4} 0.5\n")).collect();
    format!("{}\n1\n{position}\n{x}\n{y}\n{z}\n{x} 0\n{y} 0\n{z} 0\n{position} 1\n{rows}", points.len())
}

#[test]
fn stored_poses_are_confirmed_held_or_ignored_and_each_station_has_its_status() {
    let desk = Desk::new();
    std::fs::write(desk.path("site.ptx"), ptx_station(0, 0.0) + &ptx_station(1, 0.25)).unwrap();
    std::fs::write(desk.path("twin.ptx"), ptx_station(15, 400.0)).unwrap();
    let statuses =
        |report: &Value| [0, 1].map(|own| report["scans"][own]["status"].as_str().unwrap().to_owned());

    let report = desk.json("register-all site.ptx --fixed site.ptx:1", 0);
    assert!(statuses(&report) == ["confirmed", "fixed"] && near(&report["scans"][0]["moved_distance"], 0.25));
    assert!(
        near(&report["scans"][0]["world_from_scan"][0][3], 0.25)
            && report["scans"][1]["moved_degrees"] == 0.0
    );
    assert_eq!(statuses(&desk.json("register-all site.ptx --fixed SITE", 0)), ["fixed"; 2]);
    let unknown = desk.run("register-all site.ptx --fixed other");
    assert!(
        unknown.status == 2 && unknown.stderr.contains("no scan is called \"other\""),
        "{}",
        unknown.stderr
    );

    std::fs::write(desk.path("one.ptx"), ptx_station(0, 0.0)).unwrap();
    let done = desk.run("register-all one.ptx twin.ptx -o both.laz");
    assert!(
        done.status == 0
            && done.stdout.contains("twin.ptx: unconfirmed, 0.0000 and 0.000° from its stored pose")
    );
    assert!(done.stderr.contains("it would fit one.ptx if it moved by ") && desk.path("both.laz").exists());
    let report = desk.json("register-all one.ptx twin.ptx --ignore-stored-poses", 0);
    assert!(statuses(&report) == ["linked"; 2] && report["scans"][1]["moved_distance"].is_null());
}

#[test]
fn fixed_stations_that_contradict_each_other_are_named_and_nothing_is_written() {
    let desk = Desk::new();
    let stations = ptx_station(0, 0.0) + &ptx_station(1, 0.0) + &ptx_station(2, 1.0);
    std::fs::write(desk.path("site.ptx"), stations).unwrap();
    let refused = desk.run("register-all site.ptx --fixed site.ptx:0 --fixed site.ptx:2 -o no.laz");
    let names_both =
        ["site.ptx:0", "site.ptx:2", "contradict"].iter().all(|word| refused.stderr.contains(word));
    assert!(refused.status == 3 && names_both && !desk.path("no.laz").exists(), "{}", refused.stderr);
}

#[test]
fn a_cloud_is_cleaned_and_described() {
    let (desk, mut ground) = (Desk::new(), terrain(20_000, 10.0, 1));
    ground.points.push([5.0, 5.0, 30.0]);
    tiepoint::write_cloud(&desk.path("in.ply"), &ground).unwrap();
    let report = desk.json("clean in.ply -o out.ply --voxel 0.2 --radius 0.5 --viewpoint -5,5,-1000", 0);
    let cleaned = cloud(&desk, "out.ply");
    assert!(
        report["outliers"] == 1 && report["points"] == cleaned.points.len() && cleaned.points.len() < 5000
    );
    assert!(cleaned.normals.unwrap().iter().all(|normal| normal[2] < 0.0));
    assert_eq!(desk.run("clean in.ply -o none.ply --radius 0.000001").status, 3);

    assert_eq!(desk.json("fpfh in.ply -o f.npy --radius 0.3 --convention PCL", 0)["points"], 20_001);
    assert_eq!([desk.image("f.npy").width(), desk.image("f.npy").height()], [33, 20_001]);
    assert_eq!(desk.run("fpfh in.ply -o f.npy --radius -1").status, 2);
}
