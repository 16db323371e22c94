//! Clouds and rasters in other coordinate systems.

use nalgebra::{Matrix4, Point3, Vector3};
use serde_json::Value;
use tiepoint::{Cloud, CoordinateSystem, Reprojection};
use tiepoint_cloud::synthetic::{Site, terrain};

use crate::Desk;

/// A place on Long Island, in UTM zone 18.
const ORIGIN: [f64; 3] = [600_000.0, 4_510_000.0, 30.0];
const UTM: &str = "EPSG:26918";
const DEGREES: &str = "EPSG:4269";
const FEET: &str = "EPSG:2263";
const FEET_AND_METRES: &str = "EPSG:2263+5703";
/// What a source's stated place is off by, in metres.
const ERROR: [f64; 3] = [0.8, -0.5, 0.3];

fn system(text: &str) -> CoordinateSystem {
    CoordinateSystem::parse(text).unwrap()
}

fn in_system(mut cloud: Cloud, name: &str) -> Cloud {
    cloud.reproject(&system(name)).unwrap();
    cloud
}

/// `cloud`, which lies around the origin, on the map and `error` from its true place.
fn on_map(mut cloud: Cloud, error: [f64; 3]) -> Cloud {
    cloud.transform(
        &Matrix4::new_translation(&(Vector3::from(ORIGIN) + Vector3::from(error))).transpose().into(),
    );
    cloud.coordinate_system = Some(system(UTM));
    cloud
}

/// A station in the site's frame.
fn station(number: usize) -> Cloud {
    let pose = Site::station(number, 16);
    let mut cloud = Site::building(1).scan(&pose, 100_000, 0.002, 0);
    cloud.viewpoint = Some([0.0; 3]);
    cloud.transform(&pose.to_homogeneous().transpose().into());
    cloud
}

fn save(desk: &Desk, name: &str, cloud: &Cloud) {
    tiepoint::write_cloud(&desk.path(name), cloud).unwrap();
}

fn load(desk: &Desk, name: &str) -> Cloud {
    tiepoint::read_cloud(&desk.path(name)).unwrap()
}

#[track_caller]
fn assert_within(found: &[[f64; 3]], expected: &[[f64; 3]], limit: f64) {
    let distance = |(a, b): (&[f64; 3], &[f64; 3])| (Vector3::from(*a) - Vector3::from(*b)).norm();
    let worst = found.iter().zip(expected).map(distance).fold(0.0, f64::max);
    assert!(found.len() == expected.len() && worst < limit, "{worst} off");
}

fn moved(cloud: &Cloud, pose: &Value) -> Vec<[f64; 3]> {
    let matrix = Matrix4::from_fn(|row, column| pose[row][column].as_f64().unwrap());
    cloud.points.iter().map(|&point| matrix.transform_point(&Point3::from(point)).into()).collect()
}

#[test]
fn a_source_is_brought_into_the_target_s_system_and_units() {
    let (desk, truth) = (Desk::new(), on_map(station(1), [0.0; 3]));
    let pairs = [("EPSG:26917", UTM), (FEET, UTM), (DEGREES, FEET), (UTM, FEET_AND_METRES), (FEET, DEGREES)];
    for (from, to) in pairs {
        let source = in_system(on_map(station(1), ERROR), from);
        save(&desk, "source.e57", &source);
        save(&desk, "target.e57", &in_system(on_map(station(0), [0.0; 3]), to));
        let report = desk.json("register source.e57 target.e57 -o moved.las", 0);
        let written = load(&desk, "moved.las");
        assert!(written.coordinate_system.as_ref().unwrap().same_as(&system(to)), "{from} to {to}");
        assert!(report["warnings"].to_string().contains(&format!("converted from {from}")), "{report}");
        // The pose applies to the source as it is in the system that the report names.
        let named = report["coordinate_system"].as_str().unwrap();
        let expected = in_system(truth.clone(), named);
        assert_within(
            &moved(&in_system(source, named), &report["target_from_source"]),
            &expected.points,
            0.05,
        );
        assert_eq!(named.starts_with("+proj=tmerc"), to == DEGREES);
        assert_within(&in_system(written, UTM).points, &truth.points, 0.015);
    }
}

#[test]
fn crs_names_a_missing_system_and_one_that_cannot_be_transformed_is_refused() {
    let desk = Desk::new();
    let mut source = in_system(on_map(station(1), ERROR), FEET);
    source.coordinate_system = None;
    save(&desk, "feet.ply", &source);
    save(&desk, "target.e57", &on_map(station(0), [0.0; 3]));
    desk.json(&format!("register feet.ply target.e57 --crs {FEET} -o moved.ply"), 0);
    assert_within(&load(&desk, "moved.ply").points, &on_map(station(1), [0.0; 3]).points, 0.015);

    let refused = desk.run("register feet.ply target.e57 --crs EPSG:32018 -o no.ply");
    assert!(refused.status == 1 && refused.stderr.contains("EPSG:32018") && refused.stderr.contains("NAD27"));
    assert_eq!(desk.run("register feet.ply target.e57 --crs UTM18").status, 2);

    std::fs::write(desk.path("feet.prj"), system(FEET).to_wkt().unwrap()).unwrap();
    desk.json("convert feet.ply --crs feet.prj -o feet.laz", 0);
    assert_eq!(desk.json("info feet.laz", 0)["coordinate_system"], FEET);
    desk.json(&format!("convert feet.laz --crs {FEET} -o again.laz"), 0);
    let contradicted = desk.run(&format!("convert feet.laz --crs {UTM} -o no.laz"));
    assert!(contradicted.status == 1 && contradicted.stderr.contains(FEET) && !desk.path("no.laz").exists());
}

#[test]
fn a_survey_in_three_systems_is_merged_in_the_first() {
    let desk = Desk::new();
    for (number, name) in [DEGREES, FEET_AND_METRES, UTM].into_iter().enumerate() {
        let error = ERROR.map(|own| own * number as f64);
        save(&desk, &format!("{number}.e57"), &in_system(on_map(station(number), error), name));
    }
    let report = desk.json("register-all 0.e57 1.e57 2.e57 -o all.laz", 0);
    let merged = load(&desk, "all.laz");
    assert!(report["placed"] == 3 && merged.coordinate_system.as_ref().unwrap().same_as(&system(DEGREES)));
    let truth: Vec<_> = (0..3).flat_map(|number| on_map(station(number), [0.0; 3]).points).collect();
    assert_within(&in_system(merged, UTM).points, &truth, 0.015);
}

#[test]
fn control_in_degrees_or_in_feet_is_fitted_in_lengths() {
    let desk = Desk::new();
    (0..2).for_each(|number| save(&desk, &format!("{number}.e57"), &station(number)));
    // Lengths on the ground are those of a projection that is centred on the site.
    let ground = system("+proj=tmerc +lat_0=40.7 +lon_0=-73.8 +datum=NAD83");
    let table = |header: &str, name: &str| {
        let to_map = Reprojection::new(&ground, &system(name)).unwrap();
        let row = |[x, y, z]: [f64; 3]| {
            let [east, north, up] = to_map.apply([x, y, z]).unwrap();
            format!("0.e57,{x},{y},{z},{east},{north},{up}\n")
        };
        let rows =
            [[50.0, 6.0, 2.5], [4.0, 70.0, 6.0], [19.0, -40.0, 5.0], [-60.0, 12.0, 0.0]].map(row).concat();
        std::fs::write(desk.path("control.csv"), format!("scan,x,y,z,{header}\n{rows}")).unwrap();
    };
    let line = "register-all 0.e57 1.e57 --control control.csv -o all.laz";
    table("longitude,latitude,height", DEGREES);
    assert!(desk.run(line).stderr.contains("--crs EPSG:4326"));
    let report = desk.json(&format!("{line} --crs {DEGREES}"), 0);
    assert!(
        report["coordinate_system"] == UTM && report["control"]["rmse"].as_f64().unwrap() < 0.002,
        "{report}"
    );
    let mut truth = Cloud::new([0, 1].map(|number| station(number).points).concat());
    truth.coordinate_system = Some(ground.clone());
    assert_within(&load(&desk, "all.laz").points, &in_system(truth.clone(), UTM).points, 0.015);

    table("easting,northing,height", FEET_AND_METRES);
    desk.json(&format!("{line} --crs {FEET_AND_METRES} --scale 3.280833"), 0);
    let merged = load(&desk, "all.laz");
    assert_eq!(merged.coordinate_system.as_ref().unwrap().name().unwrap(), FEET_AND_METRES);
    assert_within(&in_system(merged, UTM).points, &in_system(truth, UTM).points, 0.015);
}

#[test]
fn control_takes_the_units_of_its_header_and_of_the_scans() {
    let (desk, foot) = (Desk::new(), 0.3048);
    let truth = [0, 1].map(|number| on_map(station(number), [0.0; 3]));
    let marks = || {
        on_map(
            Cloud::new(vec![
                [50.0, 6.0, 2.5],
                [4.0, 70.0, 6.0],
                [19.0, -40.0, 5.0],
                [-60.0, 12.0, 0.0],
                [9.0, 9.0, 9.0],
            ]),
            [0.0; 3],
        )
    };
    for scans in ["EPSG:26917", "EPSG:3857", FEET_AND_METRES] {
        (0..2).for_each(|number| {
            save(&desk, &format!("{number}.e57"), &in_system(truth[number].clone(), scans))
        });
        let pairs = in_system(marks(), scans).points.into_iter().zip(in_system(marks(), DEGREES).points);
        let rows = pairs.zip(["yes", "yes", "yes", "yes", "no"]).map(
            |(([x, y, z], [longitude, latitude, up]), enabled)| {
                format!("0.e57,{x},{y},{z},{longitude},{latitude},{},{enabled}\n", up / foot)
            },
        );
        let table =
            format!("scan,x,y,z,longitude,latitude,Elevation (ft),enabled\n{}", rows.collect::<String>());
        std::fs::write(desk.path("control.csv"), table).unwrap();
        let report = desk
            .json(&format!("register-all 0.e57 1.e57 --control control.csv --crs {DEGREES} -o all.laz"), 0);
        assert_within(
            &load(&desk, "all.laz").points,
            &[&truth[0].points[..], &truth[1].points].concat(),
            0.015,
        );
        assert!(report["control"]["points"][4]["residual"][0].as_f64().unwrap().abs() < 0.01, "{report}");
    }
    std::fs::write(desk.path("control.csv"), "scan,x,y,z,easting,northing,height\n0.e57,0,0,0,0,0,0\n")
        .unwrap();
    let refused = desk.run("register-all 0.e57 1.e57 --control control.csv");
    assert!(refused.status == 1 && refused.stderr.contains("another unit"), "{}", refused.stderr);

    std::fs::write(desk.path("cloud.csv"), "lon,lat,Elevation (ft)\n-73.1,40.2,100\n-73.2,40.3,120\n")
        .unwrap();
    desk.json("convert cloud.csv --crs EPSG:4326 -o cloud.laz", 0);
    assert_eq!(desk.json("info cloud.laz", 0)["coordinate_system"], "EPSG:4326, with heights in ft");
}

#[test]
fn lengths_are_never_applied_to_degrees() {
    let (desk, metres) = (Desk::new(), on_map(terrain(30_000, 60.0, 1), [0.0; 3]));
    let kept = |line: &str| {
        desk.json(&format!("clean {line} --denoise off --normals -o out.e57"), 0)["points"].as_f64().unwrap()
    };
    save(&desk, "metres.laz", &metres);
    let (expected, upright) = (kept("metres.laz --voxel 1"), load(&desk, "out.e57").normals.unwrap());
    let mean_up =
        |normals: &[[f32; 3]]| normals.iter().map(|normal| normal[2]).sum::<f32>() / normals.len() as f32;
    for (name, voxel) in [(DEGREES, 1.0), (FEET_AND_METRES, 3.2808)] {
        save(&desk, "in.e57", &in_system(metres.clone(), name));
        assert!((kept(&format!("in.e57 --voxel {voxel}")) / expected - 1.0).abs() < 0.05, "{name}");
        let (before, after) = (load(&desk, "in.e57"), load(&desk, "out.e57"));
        assert!(after.points.iter().step_by(97).all(|point| before.points.contains(point)));
        assert!((mean_up(&after.normals.unwrap()) - mean_up(&upright)).abs() < 0.01);
    }

    let mut bare = in_system(metres, DEGREES);
    bare.coordinate_system = None;
    save(&desk, "bare.ply", &bare);
    for line in
        ["clean bare.ply -o out.ply", "fpfh bare.ply --radius 1 -o f.npy", "register bare.ply metres.laz"]
    {
        let refused = desk.run(line);
        assert!(refused.status == 1 && refused.stderr.contains("seem to be degrees"), "{}", refused.stderr);
    }
    assert!((kept("bare.ply --voxel 1 --crs EPSG:4326") / expected - 1.0).abs() < 0.05);
    assert!(kept("bare.ply --voxel 1 --crs local") < 100.0);
}

#[test]
fn rasters_in_one_system_are_matched_on_the_map_however_each_spells_it() {
    let desk = Desk::new();
    let shift = |line: &str| {
        desk.json(&format!("match a.tif {line} --method ncc --points 200"), 0)["map_shift"].clone()
    };
    let (expected, mut b) = (shift("b.tif"), desk.image("b.tif"));
    let place = b.georeference.as_mut().unwrap();
    let wkt = place.system().unwrap().to_wkt().unwrap();
    // As ArcGIS writes it: a model of the user's own, and the system in a citation.
    place.text = format!("ESRI PE String = {}|", wkt.replace("AUTHORITY", "REMARK"));
    place.keys = vec![
        1,
        1,
        0,
        3,
        1024,
        0,
        1,
        32767,
        1025,
        0,
        1,
        place_kind(place),
        3073,
        34737,
        place.text.len() as u16,
        0,
    ];
    desk.save("esri.tif", &b);
    assert_eq!(desk.json("info esri.tif", 0)["coordinate_system"], "EPSG:32621");
    assert!(expected["unit"] == "m" && shift("esri.tif") == expected);

    let place = b.georeference.as_mut().unwrap();
    (place.keys, place.text) = (vec![1, 1, 0, 1, 1025, 0, 1, place_kind(place)], String::new());
    desk.save("bare.tif", &b);
    assert_eq!(shift("bare.tif --crs EPSG:32621"), expected);
    desk.json("convert bare.tif --crs EPSG:32621 -o named.tif", 0);
    assert_eq!(shift("named.tif"), expected);
}

/// The value of the key that says whether pixels are areas or points.
fn place_kind(place: &tiepoint::Georeference) -> u16 {
    place.keys.chunks(4).find(|key| key[0] == 1025).map_or(1, |key| key[3])
}
