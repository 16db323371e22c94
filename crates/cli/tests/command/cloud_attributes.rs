//! Attributes, withheld points and stations, through the commands that write clouds.

use serde_json::{Value, json};
use tiepoint_cloud::synthetic::{Site, terrain};
use tiepoint_cloud::{Attribute, Cloud, Pose, Values};

use crate::Desk;

const RAYS: usize = 200_000;

impl Desk {
    fn save_cloud(&self, name: &str, cloud: &Cloud) {
        tiepoint::write_cloud(&self.path(name), cloud).unwrap();
    }

    fn read_cloud(&self, name: &str) -> Cloud {
        tiepoint::read_cloud(&self.path(name)).unwrap()
    }
}

/// Gives each point its row as a time and as a label, and `source` as its source id.
fn labelled(mut cloud: Cloud, source: u16) -> Cloud {
    let count = cloud.points.len();
    cloud.attributes = vec![
        Attribute::new("PointSourceId", vec![source; count]),
        Attribute::new("GpsTime", (0..count).map(|row| row as f64).collect::<Vec<_>>()),
        Attribute::new("label", (0..count as u64).map(|row| u64::MAX - row).collect::<Vec<_>>()),
    ];
    cloud
}

fn station(number: usize) -> Cloud {
    Site::building(1).scan(&Site::station(number, 16), RAYS, 0.002, 0)
}

fn matrix(rows: &Value) -> [[f64; 4]; 4] {
    serde_json::from_value(rows.clone()).unwrap()
}

#[track_caller]
fn assert_close(found: [f64; 3], wanted: [f64; 3]) {
    assert!((0..3).all(|axis| (found[axis] - wanted[axis]).abs() < 1e-4), "{found:?} is not {wanted:?}");
}

#[test]
fn convert_and_clean_keep_every_attribute_and_the_withheld_points() {
    let (desk, mut cloud) = (Desk::new(), labelled(terrain(2000, 10.0, 1), 17));
    cloud.points.iter_mut().step_by(10).for_each(|point| point[2] += 500.0);
    cloud.withhold(|row| row % 10 == 0);
    desk.save_cloud("in.laz", &cloud);
    let given = desk.read_cloud("in.laz");
    for line in ["convert in.laz -o out.las", "clean in.laz --denoise off --normals -o out.las"] {
        assert_eq!(desk.json(line, 0)["warnings"], json!([]));
        let found = desk.read_cloud("out.las");
        assert!(found.attributes == cloud.attributes && found.withheld == given.withheld, "{line}");
    }
    let info = desk.json("info in.laz", 0);
    assert!(info["points"] == 1800 && info["bbox_max"][2].as_f64().unwrap() < 100.0);

    let left = desk.json("clean in.laz --voxel 1 -o out.las", 0)["points"].as_u64().unwrap() as usize;
    let found = desk.read_cloud("out.las");
    assert!(left < 1000 && (found.points.len(), found.withheld.len()) == (left + 200, 200));
    let Values::F64(rows) = &found.attribute("GpsTime").unwrap().values else { panic!() };
    let rows: Vec<_> = rows.iter().map(|&row| row as u32).collect();
    assert!(found.finite_points().eq(given.select(&rows).finite_points()));

    let warnings = desk.json("convert in.laz -o out.csv", 0)["warnings"].to_string();
    assert!(warnings.contains("200 were left out") && desk.read_cloud("out.csv").points.len() == 1800);
}

#[test]
fn every_command_reports_a_count_that_is_too_low() {
    let desk = Desk::new();
    desk.save_cloud("low.las", &terrain(1000, 10.0, 1));
    let mut bytes = desk.read("low.las");
    bytes[247..255].copy_from_slice(&600u64.to_le_bytes());
    std::fs::write(desk.path("low.las"), bytes).unwrap();
    let warning = "low.las: its header counts 600 points, but it holds 1000; all of them were read";
    for line in [
        "info low.las",
        "convert low.las -o a.ply",
        "clean low.las -o a.ply",
        "fpfh low.las --radius 1 -o a.npy",
    ] {
        assert_eq!(desk.json(line, 0)["warnings"], json!([warning]), "{line}");
    }
}

#[test]
fn registration_moves_withheld_points_and_keeps_source_ids() {
    let desk = Desk::new();
    let mut clouds = [labelled(station(0), 31), labelled(station(1), 7)];
    clouds[1].withhold(|row| row % 1000 == 0);
    desk.save_cloud("a.laz", &clouds[0]);
    desk.save_cloud("b.laz", &clouds[1]);
    let mut wanted = clouds[1].clone();
    wanted.transform(&matrix(&desk.json("register b.laz a.laz -o moved.laz", 0)["target_from_source"]));
    let found = desk.read_cloud("moved.laz");
    assert!(found.attributes == wanted.attributes && found.withheld.len() == wanted.withheld.len());
    assert_close(found.withheld[5].position, wanted.withheld[5].position);

    desk.json("register-all a.laz b.laz -o all.laz", 0);
    let (all, [first, second]) = (desk.read_cloud("all.laz"), clouds.map(|cloud| cloud.points.len()));
    assert!(
        all.attribute("PointSourceId").unwrap().values
            == Values::U16([vec![31; first], vec![7; second]].concat())
    );
    assert_eq!(all.withheld.len(), wanted.withheld.len());
}

#[test]
fn a_source_of_several_scans_keeps_its_stations() {
    let desk = Desk::new();
    desk.save_cloud("target.ply", &station(0));
    for number in [1, 2] {
        let mut cloud = station(number);
        (cloud.metadata.name, cloud.metadata.pose) = (Some(format!("S{number}")), Some(Pose::IDENTITY));
        desk.save_cloud(&format!("s{number}.e57"), &cloud);
    }
    let placed = desk.json("register-all s1.e57 s2.e57 -o both.e57", 0);
    let moved = matrix(&desk.json("register both.e57 target.ply -o moved.e57", 0)["target_from_source"]);
    let scans = &desk.json("info moved.e57", 0)["scans"];
    assert_eq!(json!([scans[0]["name"], scans[1]["name"]]), json!(["S1", "S2"]));

    let mut wanted = Cloud::new(Vec::new());
    wanted.metadata.pose = Some(Pose::IDENTITY);
    wanted.transform(&matrix(&placed["scans"][1]["world_from_scan"]));
    wanted.transform(&moved);
    let mut options = tiepoint::ContextOptions::default();
    options.device = tiepoint::Device::Cpu;
    let scans = tiepoint::jobs::clean(&options, desk.path("moved.e57"), None, &Default::default())
        .unwrap()
        .result
        .scans;
    let [found, wanted] = [&scans[1], &wanted].map(|cloud| cloud.metadata.pose.unwrap());
    assert_close(found.translation, wanted.translation);
    assert!(found.rotation.iter().zip(wanted.rotation).all(|(a, b)| (a - b).abs() < 1e-9));
    assert_eq!(scans[1].metadata.guid, desk.read_cloud("s2.e57").metadata.guid);
}
