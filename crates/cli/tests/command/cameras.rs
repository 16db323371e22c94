//! The cameras and priors that `match-all` finds in photos' tags, and the layouts of its database.

use std::f64::consts::{PI, TAU};
use std::fs;
use std::sync::LazyLock;

use nalgebra::{Matrix3, Rotation3, Vector3};
use rusqlite::Connection;
use rusqlite::types::FromSql;
use serde_json::Value;
use tiepoint::Image;
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_synthetic::Flight;

use self::Field::{Long, Rationals, Short, Text};
use crate::Desk;

static FLIGHT: LazyLock<Flight> = LazyLock::new(|| Flight::new([240, 180], 9));
const COMMAND: &str = "match-all photos --device cpu -o b.db";
const SPHERE: &str = r#"GPano:ProjectionType="equirectangular""#;
const RTK: &str = r#"drone-dji:RelativeAltitude="+40.10" drone-dji:GimbalPitchDegree="-89.90" drone-dji:RtkFlag="50"
    drone-dji:RtkStdLon="0.5" drone-dji:RtkStdLat="0.25" drone-dji:RtkStdHgt="2""#;

// The numbers of EXIF tags.
const FOCAL_LENGTH: u16 = 0x920A;
const FOCAL_PLANE_RESOLUTION: u16 = 0xA20E;
const DIGITAL_ZOOM: u16 = 0xA404;
const EQUIVALENT_FOCAL_LENGTH: u16 = 0xA405;
const WIDE: (u16, Field) = (EQUIVALENT_FOCAL_LENGTH, Short(20));
/// What that is in a photo of the flight, in pixels.
const WIDE_PIXELS: f64 = 139.0;

#[derive(Clone, Copy)]
pub enum Field {
    Short(u16),
    Long(u32),
    Text(&'static str),
    /// Whole numbers.
    Rationals(&'static [u32]),
}

/// Adds a directory to a little-endian TIFF `block`, and gives its offset.
fn add_directory(block: &mut Vec<u8>, fields: &[(u16, Field)]) -> u32 {
    let mut entries = (fields.len() as u16).to_le_bytes().to_vec();
    for &(tag, field) in fields {
        let (kind, count, mut value): (u16, usize, Vec<u8>) = match field {
            Short(value) => (3, 1, value.to_le_bytes().into()),
            Long(value) => (4, 1, value.to_le_bytes().into()),
            Text(text) => (2, text.len() + 1, [text.as_bytes(), &[0]].concat()),
            Rationals(all) => {
                (5, all.len(), all.iter().flat_map(|&one| [one, 1]).flat_map(u32::to_le_bytes).collect())
            }
        };
        if value.len() > 4 {
            let offset = block.len() as u32;
            block.append(&mut value);
            value = offset.to_le_bytes().into();
        }
        value.resize(4, 0);
        entries.extend(
            [&tag.to_le_bytes()[..], &kind.to_le_bytes(), &(count as u32).to_le_bytes(), &value].concat(),
        );
    }
    let offset = block.len() as u32;
    block.extend([&entries[..], &[0; 4]].concat());
    offset
}

/// The EXIF block of an upright photo with these `fields`, taken at 46° 30′ N, 7° E and 900 m if it `has_position`.
pub fn exif(fields: &[(u16, Field)], has_position: bool) -> Vec<u8> {
    let mut block = b"II*\0\0\0\0\0".to_vec();
    let mut first = vec![(0x0110, Text("Model 7")), (0x0112, Short(1))];
    first.push((0x8769, Long(add_directory(&mut block, fields))));
    if has_position {
        let gps = [(2, Rationals(&[46, 30, 0])), (4, Rationals(&[7, 0, 0])), (6, Rationals(&[900]))];
        first.push((0x8825, Long(add_directory(&mut block, &gps))));
    }
    let offset = add_directory(&mut block, &first);
    block[4..8].copy_from_slice(&offset.to_le_bytes());
    block
}

/// `jpeg` with an EXIF block, and an XMP packet that has these `attributes`.
pub fn tagged(jpeg: &[u8], exif: &[u8], attributes: &str) -> Vec<u8> {
    let xmp = format!("http://ns.adobe.com/xap/1.0/\0<rdf:Description {attributes}/>");
    let segments = [[b"Exif\0\0", exif].concat(), xmp.into_bytes()]
        .map(|body| [&[0xFF, 0xE1][..], &(body.len() as u16 + 2).to_be_bytes(), &body].concat());
    [&jpeg[..2], &segments.concat(), &jpeg[2..]].concat()
}

impl Desk {
    fn add_photo(&self, name: &str, image: &Image, exif: &[u8], attributes: &str) {
        self.save("plain.jpg", image);
        fs::create_dir_all(self.path("photos")).unwrap();
        fs::write(self.path(&format!("photos/{name}")), tagged(&self.read("plain.jpg"), exif, attributes))
            .unwrap();
    }

    fn execute(&self, statements: &str) {
        Connection::open(self.path("b.db")).unwrap().execute_batch(statements).unwrap();
    }

    fn column<T: FromSql>(&self, query: &str) -> Vec<T> {
        let database = Connection::open(self.path("b.db")).unwrap();
        database
            .prepare(query)
            .unwrap()
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    fn blobs(&self, query: &str) -> Vec<Vec<f64>> {
        let numbers = |blob: Vec<u8>| blob.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect();
        self.column(query).into_iter().map(numbers).collect()
    }

    /// For each photo by name: its camera, and that camera's focal prior.
    fn cameras(&self) -> Vec<(i64, Option<f64>)> {
        let of = |column| format!("SELECT {column} FROM images JOIN cameras USING (camera_id) ORDER BY name");
        let priors =
            self.blobs(&of("params")).into_iter().zip(self.column::<bool>(&of("prior_focal_length")));
        let priors = priors.map(|(parameters, is_known)| is_known.then(|| parameters[0].round()));
        self.column(&of("camera_id")).into_iter().zip(priors).collect()
    }
}

fn reason<'a>(report: &'a Value, name: &str) -> &'a str {
    let is_named = |entry: &&Value| entry["file"].as_str().unwrap().ends_with(name);
    report["skipped"].as_array().unwrap().iter().find(is_named).expect(name)["reason"].as_str().unwrap()
}

#[test]
fn every_name_of_a_jpeg_is_read_and_raw_and_heif_photos_are_named() {
    let desk = Desk::new();
    for (view, name) in ["0.jpg", "1.MPO", "2.jfif", "3.jpe"].into_iter().enumerate() {
        desk.add_photo(name, &FLIGHT.view(view).photo(), &exif(&[WIDE], false), "");
    }
    fs::write(desk.path("photos/1.MPO"), [desk.read("photos/1.MPO"), desk.read("plain.jpg")].concat())
        .unwrap();
    fs::create_dir(desk.path("photos/raw")).unwrap();
    fs::copy(desk.path("a.tif"), desk.path("photos/raw/0.DNG")).unwrap();
    for name in ["raw/1.CR3", "4.heif", "5.HEIC"] {
        fs::write(desk.path(&format!("photos/{name}")), b"\0\0\0\x18ftypmif1").unwrap();
    }
    let report = desk.json(COMMAND, 0);
    assert_eq!(desk.cameras(), [(1, Some(WIDE_PIXELS)); 4]);
    for (name, cause) in [("0.DNG", "raw"), ("1.CR3", "raw"), ("4.heif", "HEIF"), ("5.HEIC", "HEIF")] {
        assert!(reason(&report, name).contains(cause));
    }
    for only_raw in ["photos/raw", "photos/raw/0.DNG"] {
        assert!(reason(&desk.json(&format!("match-all {only_raw} -o c.db"), 3), "0.DNG").contains("raw"));
    }
}

/// Two plain photos, one with a digital zoom, one with stale tags and a partial panorama.
fn mixed_block() -> Desk {
    let (desk, zoom) = (Desk::new(), (DIGITAL_ZOOM, Rationals(&[2])));
    let stale = [(FOCAL_LENGTH, Rationals(&[50])), (FOCAL_PLANE_RESOLUTION, Rationals(&[2540]))];
    desk.add_photo("0.jpg", &FLIGHT.view(0).photo(), &exif(&[WIDE], true), RTK);
    desk.add_photo("1.jpg", &FLIGHT.view(1).photo(), &exif(&[WIDE], false), "");
    desk.add_photo("2.jpg", &FLIGHT.view(2).photo(), &exif(&[zoom, WIDE], true), "");
    desk.add_photo("3.jpg", &FLIGHT.view(3).photo(), &exif(&stale, true), "");
    desk.add_photo("4.jpg", &FLIGHT.view(4).photo(), &exif(&[WIDE], true), SPHERE);
    desk
}

/// Checks the priors of a [`mixed_block`], as each version of COLMAP reads them.
fn assert_priors(desk: &Desk) {
    let database = Connection::open(desk.path("b.db")).unwrap();
    let early = database.query_one("SELECT * FROM images WHERE image_id = 1", [], |row| {
        (3..10).map(|column| row.get(column)).collect::<Result<Vec<Option<f64>>, _>>()
    });
    assert_eq!(early.unwrap(), [None, None, None, None, Some(46.5), Some(7.0), Some(900.0)]);
    let late = |image: i64| {
        database.query_one("SELECT * FROM pose_priors WHERE image_id = ?", [image], |row| {
            Ok((row.get::<_, Vec<u8>>(1)?, row.get::<_, i64>(2)?, row.get::<_, Vec<u8>>(3)?))
        })
    };
    let bytes = |numbers: &[f64]| numbers.iter().flat_map(|number| number.to_ne_bytes()).collect::<Vec<_>>();
    let covariance = [0.25, 0.0, 0.0, 0.0, 0.0625, 0.0, 0.0, 0.0, 4.0];
    assert_eq!(late(1).unwrap(), (bytes(&[46.5, 7.0, 900.0]), 0, bytes(&covariance)));
    assert!(late(2).is_err(), "COLMAP 3 must not find a prior without a position");
    // COLMAP 4 rewrites a table with a column of exactly this name.
    assert!(
        !desk
            .column::<String>("SELECT name FROM pragma_table_info('pose_priors')")
            .contains(&"image_id".into())
    );
    let gravity = "SELECT gravity FROM pose_priors JOIN images ON corr_data_id = images.image_id AND corr_sensor_id = camera_id";
    assert_eq!(desk.blobs(gravity), [[0.0, 1.0, 0.0]; 4]);
    let drone =
        "SELECT relative_height + gimbal_pitch + rtk_flag + rtk_std_up FROM tiepoint_tags WHERE image_id = 1";
    assert!((desk.column::<f64>(drone)[0] - 2.2).abs() < 1e-9);
}

#[test]
fn tags_give_cameras_and_priors_that_every_colmap_reads() {
    let desk = mixed_block();
    assert!(reason(&desk.json(COMMAND, 0), "4.jpg").contains("panorama"));
    assert_eq!(desk.cameras(), [(1, Some(WIDE_PIXELS)), (1, Some(WIDE_PIXELS)), (2, None), (3, None)]);
    assert_priors(&desk);
    desk.execute(
        "INSERT INTO pose_priors (image_id, position, coordinate_system) VALUES (2, zeroblob(24), 1)",
    );
    let added = "SELECT gravity FROM pose_priors WHERE corr_data_id = 2 AND corr_sensor_id = 1 AND coordinate_system = 1";
    assert_eq!(desk.blobs(added), [[0.0, 1.0, 0.0]]);
}

const COLMAP_4_PRIORS: &str =
    "CREATE TABLE theirs AS SELECT pose_prior_id, corr_data_id, corr_sensor_id, corr_sensor_type,
    position, position_covariance, gravity, coordinate_system FROM pose_priors;
    DROP TABLE pose_priors; ALTER TABLE theirs RENAME TO pose_priors;";

#[test]
fn a_run_goes_on_from_the_priors_of_either_colmap_and_restores_their_gravity() {
    let desk = mixed_block();
    desk.json(COMMAND, 0);
    for rewrite in [
        "CREATE TABLE theirs AS SELECT corr_data_id AS image_id, position, coordinate_system, position_covariance
        FROM pose_priors WHERE coordinate_system = 0; DROP TABLE pose_priors; ALTER TABLE theirs RENAME TO pose_priors",
        &format!("{COLMAP_4_PRIORS} UPDATE pose_priors SET gravity = x'{}'", "ff".repeat(24)),
    ] {
        desk.execute(rewrite);
        assert_eq!(desk.json(COMMAND, 0)["pairs_tried"], 0);
        assert_priors(&desk);
    }
}

/// The block that the first release wrote, as `b.db` and `photos`.
fn stored_block() -> Desk {
    let (desk, stored) = (Desk::new(), format!("{}/../../api/formats/0.1", env!("CARGO_MANIFEST_DIR")));
    fs::create_dir(desk.path("photos")).unwrap();
    for (from, to) in [("block.db", "b.db"), ("next.png", "next.png")] {
        fs::write(desk.path(to), fs::read(format!("{stored}/{from}")).unwrap()).unwrap();
    }
    for name in ["photos/0.png", "photos/1.png", "photos/2.png"] {
        fs::copy(format!("{stored}/{name}"), desk.path(name)).unwrap();
    }
    desk
}

#[test]
fn a_database_of_version_1_keeps_its_work_and_takes_a_new_photo() {
    let (desk, command) = (stored_block(), format!("{COMMAND} --max-keypoints 100"));
    let work = || {
        let blobs = [
            "data FROM keypoints",
            "data FROM descriptors",
            "data FROM two_view_geometries",
            "params FROM cameras",
        ];
        (desk.cameras(), blobs.map(|blobs| desk.column::<Vec<u8>>(&format!("SELECT {blobs}"))))
    };
    let stored = desk.read("b.db");
    assert!(
        desk.run("match-all a.tif -o b.db --max-keypoints 100").status == 1 && desk.read("b.db") == stored
    );
    let (before, report) = (work(), desk.json(&command, 0));
    assert!(
        work() == before
            && report["pairs_tried"] == 0
            && !report["warnings"].to_string().contains("upgraded")
    );
    assert_eq!(desk.column::<i64>("SELECT format_version FROM tiepoint_block"), [3]);
    assert_eq!(
        desk.column::<Option<f64>>("SELECT prior_tz FROM images JOIN tiepoint_tags USING (image_id)"),
        [None; 3]
    );
    fs::rename(desk.path("next.png"), desk.path("photos/3.png")).unwrap();
    assert_eq!(desk.json(&command, 0)["pairs_tried"], 3);
}

/// Makes the database of a [`mixed_block`] what version 1 would have written, with this first focal length.
fn downgrade(desk: &Desk, first_focal: f64) {
    let hex = |numbers: &[f64]| -> String {
        numbers.iter().flat_map(|number| number.to_ne_bytes()).map(|byte| format!("{byte:02x}")).collect()
    };
    let [wide, stale] = [first_focal, 5000.0].map(|focal| hex(&[focal, 120.0, 90.0, 0.0]));
    let columns = ["qw", "qx", "qy", "qz", "tx", "ty", "tz"]
        .map(|name| format!("ALTER TABLE images DROP prior_{name};"));
    desk.execute(&format!(
        "{COLMAP_4_PRIORS} {} DROP TABLE tiepoint_tags; UPDATE tiepoint_block SET format_version = 1;
        UPDATE pose_priors SET position_covariance = x'{}';
        UPDATE tiepoint_photos SET latitude = NULL WHERE image_id = 1;
        UPDATE pose_priors SET coordinate_system = -1 WHERE corr_data_id = 1;
        UPDATE images SET camera_id = 1 WHERE camera_id = 2; UPDATE frames SET rig_id = 1 WHERE rig_id = 2;
        UPDATE frame_data SET sensor_id = 1 WHERE sensor_id = 2;
        UPDATE pose_priors SET corr_sensor_id = 1 WHERE corr_sensor_id = 2;
        DELETE FROM rigs WHERE rig_id = 2; DELETE FROM tiepoint_cameras WHERE camera_id = 2;
        DELETE FROM cameras WHERE camera_id = 2; UPDATE tiepoint_cameras SET key = 'old ' || camera_id;
        UPDATE cameras SET params = iif(camera_id = 1, x'{wide}', x'{stale}'), prior_focal_length = 1;",
        columns.concat(),
        hex(&[f64::NAN; 9])
    ));
}

#[test]
fn the_cameras_of_version_1_follow_todays_rules_unless_the_user_has_set_them() {
    for focal in [20.0 / 43.267 * 300.0, 151.0] {
        let desk = mixed_block();
        desk.json(COMMAND, 0);
        downgrade(&desk, focal);
        desk.add_photo("5.jpg", &FLIGHT.view(5).photo(), &exif(&[WIDE], false), "");
        let report = desk.json(COMMAND, 0);
        assert!(
            report["pairs_tried"] == 4 && report["warnings"].to_string().contains("2 of its photos"),
            "{report}"
        );
        let wide = (1, Some(f64::round(focal)));
        assert_eq!(desk.cameras(), [wide, wide, (4, None), (3, None), wide]);
        let rigs =
            "SELECT ref_sensor_id FROM rigs JOIN frames USING (rig_id) JOIN frame_data USING (frame_id)
            WHERE sensor_id = ref_sensor_id ORDER BY data_id";
        assert_eq!(desk.column::<i64>(rigs), [1, 1, 4, 3, 1]);
        fs::remove_file(desk.path("photos/5.jpg")).unwrap();
        assert!(!desk.json(COMMAND, 0)["warnings"].to_string().contains("upgraded"));
        assert_priors(&desk);
    }
}

/// What a camera at `centre` sees of a textured room, along the ray that `ray` gives for each pixel.
fn room(
    [width, height]: [usize; 2],
    centre: Vector3<f64>,
    ray: impl Fn(f64, f64) -> Vector3<f64> + Sync,
) -> Image {
    render(width, height, |x, y| {
        let ray = ray(x + 0.5, y + 0.5);
        let (axis, distance) = ray.zip_map(&centre, |along, from| (along.signum() - from) / along).argmin();
        let [u, v] = [1, 2].map(|step| 128.0 * (centre + distance * ray)[(axis + step) % 3]);
        Texture(2 * axis as u64 + u64::from(ray[axis] > 0.0)).at(u, v) as u8
    })
}

fn sphere(centre: Vector3<f64>, world_from_camera: Rotation3<f64>) -> Image {
    room([800, 400], centre, |x, y| {
        let (azimuth, depression) = (TAU * (x / 800.0 - 0.5), PI * (y / 400.0 - 0.5));
        let across = depression.cos();
        world_from_camera * Vector3::new(across * azimuth.sin(), depression.sin(), across * azimuth.cos())
    })
}

#[test]
fn spheres_get_a_spherical_camera_and_the_true_geometry() {
    let (desk, tags) = (Desk::new(), exif(&[WIDE], false));
    let (turned, moved) = (Rotation3::from_euler_angles(0.1, 0.9, 0.0), Vector3::new(0.25, 0.05, 0.1));
    desk.add_photo("0.jpg", &sphere(Vector3::zeros(), Rotation3::identity()), &tags, SPHERE);
    // This one is known by its pixels.
    desk.save("photos/1.png", &sphere(moved, turned));
    desk.add_photo("2.jpg", &sphere(Vector3::zeros(), turned), &tags, SPHERE);
    let focal = 20.0 / 43.267 * 500.0;
    let flat = room([400, 300], moved, |x, y| turned * Vector3::new(x - 200.0, y - 150.0, focal));
    desk.add_photo("3.jpg", &flat, &tags, "");
    let report = desk.json(COMMAND, 0);
    assert!(
        report["pairs_verified"] == 6 && report["warnings"].to_string().contains("COLMAP 4.1"),
        "{report}"
    );
    let check = || {
        assert_eq!(
            desk.blobs("SELECT params FROM cameras JOIN images USING (camera_id) WHERE model = 17"),
            [[800.0, 400.0]; 3]
        );
        let essential = turned.inverse() * moved.cross_matrix();
        for (other, column, truth) in
            [(2, "E", essential), (4, "E", essential), (3, "H", turned.inverse().into())]
        {
            let query = format!(
                "SELECT {column} FROM two_view_geometries WHERE pair_id = 2147483647 + {other} AND rows > 50"
            );
            let agreement =
                Matrix3::from_row_slice(&desk.blobs(&query)[0]).normalize().dot(&truth.normalize());
            assert!(agreement.abs() > 0.995, "{other}: {agreement}");
        }
    };
    check();
    // Version 1 gave them pinhole cameras.
    desk.execute("DROP TABLE tiepoint_tags; UPDATE tiepoint_block SET format_version = 1; UPDATE cameras SET model = 2;
        UPDATE tiepoint_cameras SET key = 'old ' || camera_id");
    assert_eq!(desk.json(COMMAND, 0)["pairs_tried"], 6);
    check();
}
