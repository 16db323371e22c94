//! The results of `sfm` against the truth of rendered blocks.

use std::fmt::Write;
use std::fs;

use nalgebra::{Matrix4, Vector2, Vector3};
use serde_json::Value;
use tiepoint::Samples;
use tiepoint_geometry::{CameraModel, Intrinsics, Similarity};
use tiepoint_image::bilinear::Cell;
use tiepoint_image::synthetic::Texture;
use tiepoint_io::ModelFiles;
use tiepoint_synthetic::{Flight, Tags, Terrain, Turntable, site};

use crate::Desk;

const SIZE: [usize; 2] = [320, 240];
const STRIP: usize = 4;
const PHOTOS: usize = 3 * STRIP;
/// In metres. A pixel covers 0.05 on the ground, and the drone flies at 16.
const RTK_DEVIATION: f64 = 0.01;
const GPS_DEVIATION: f64 = 0.5;

/// Through a lens with barrel distortion, whose focal length the tags give to 1%.
fn flight() -> Flight {
    let camera = Intrinsics::new(CameraModel::SimpleRadial, SIZE, &[320.0, 160.0, 120.0, -0.08]);
    Flight { camera, tilt: 0.15, ..Flight::new(SIZE, STRIP) }
}

/// The error of a photo's position, with this standard deviation along each axis.
fn position_error(number: usize, deviation: f64) -> Vector3<f64> {
    Vector3::from_fn(|axis, _| 12f64.sqrt() * deviation * Texture(7).noise(number as i64, axis as i64))
}

fn name(number: usize) -> String {
    format!("{number:02}.jpg")
}

fn photographed(flight: &Flight, tags: impl Fn(usize) -> Tags) -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path("photos")).unwrap();
    for number in 0..PHOTOS {
        let file = tags(number).jpeg(&flight.view(number).photo());
        fs::write(desk.path("photos").join(name(number)), file).unwrap();
    }
    desk
}

/// Writes `gcp_list.txt`, in which the `points` are named P0, P1 and so on, and have the coordinates that are `listed`.
fn list_control(desk: &Desk, system: &str, points: &[Vector3<f64>], listed: impl Fn(usize) -> Vector3<f64>) {
    let mut text = format!("{system}\n");
    for (index, point) in points.iter().enumerate() {
        let [east, north, height] = listed(index).into();
        for number in 0..PHOTOS {
            let Some([x, y]) = flight().view(number).pixel(point) else { continue };
            writeln!(text, "{east:.3} {north:.3} {height:.3} {x:.1} {y:.1} {} P{index}", name(number))
                .unwrap();
        }
    }
    fs::write(desk.path("gcp_list.txt"), text).unwrap();
}

/// The report of a run that registers every photo.
fn sfm(desk: &Desk, options: &str) -> Value {
    let report = desk.json(format!("sfm photos --device cpu -o model {options}").trim(), 0);
    assert!(report["registered"] == report["images"] && number(&report["rms_px"]) < 0.5, "{report}");
    report
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn vector(value: &Value) -> Vector3<f64> {
    Vector3::from_fn(|axis, _| number(&value[axis]))
}

fn rms(lengths: impl Iterator<Item = f64>) -> f64 {
    let squares: Vec<f64> = lengths.map(|length| length * length).collect();
    (squares.iter().sum::<f64>() / squares.len() as f64).sqrt()
}

/// Each photo's reported projection centre, and its `true_centre`.
fn centres(report: &Value, true_centre: impl Fn(usize) -> Vector3<f64>) -> Vec<[Vector3<f64>; 2]> {
    let photos = report["photos"].as_array().unwrap().iter().enumerate();
    photos.map(|(number, photo)| [vector(&photo["centre"]), true_centre(number)]).collect()
}

/// The RMS distance of the reported centres from the true ones, on the map.
fn error_on_map(report: &Value) -> f64 {
    assert_eq!(report["crs"], format!("EPSG:{}", site::EPSG));
    let centres = centres(report, |number| site::on_map(&flight().centre(number)));
    rms(centres.iter().map(|[found, truth]| (found - truth).norm()))
}

/// The same after the best similarity, and the scale of that.
fn error_of_shape(report: &Value, true_centre: impl Fn(usize) -> Vector3<f64>) -> (f64, f64) {
    let centres = centres(report, true_centre);
    let similarity = Similarity::fit(&centres, None, false);
    (similarity.rmse(&centres), similarity.scale)
}

fn focal_length(report: &Value) -> f64 {
    number(&report["lenses"][0]["values"][0])
}

#[test]
fn rtk_positions_put_the_cameras_and_the_ground_on_the_map() {
    let rtk_deviations = Some([RTK_DEVIATION; 3]);
    let tags =
        |number| Tags { rtk_deviations, ..flight().tags(number, position_error(number, RTK_DEVIATION)) };
    let desk = photographed(&flight(), tags);
    let points = flight().control_points(PHOTOS, [2, 2]);
    list_control(&desk, "EPSG:32632", &points, |index| site::on_map(&points[index]));
    let report = sfm(&desk, "--gcp gcp_list.txt --check-points P0,P1,P2,P3");
    assert!(error_on_map(&report) < 3.0 * RTK_DEVIATION && report["gps"][0]["kind"] == "rtk", "{report}");
    assert!(number(&report["control"]["check_rmse"]) < 3.0 * Terrain::PIXEL, "{report}");
}

#[test]
fn a_table_of_positions_replaces_those_of_the_tags() {
    let desk = photographed(&flight(), |number| flight().tags(number, position_error(number, GPS_DEVIATION)));
    let mut table = "photo,latitude,longitude,height,sde,sdn,sdu\n".to_owned();
    for number in 0..PHOTOS {
        let [latitude, longitude, height] =
            site::geodetic(&(flight().centre(number) + position_error(number, RTK_DEVIATION)));
        let deviations = format!(",{RTK_DEVIATION}").repeat(3);
        writeln!(table, "{},{latitude:.9},{longitude:.9},{height:.4}{deviations}", name(number)).unwrap();
    }
    fs::write(desk.path("ppk.csv"), table).unwrap();
    let errors = ["--database block.db", "--database block.db --positions ppk.csv"]
        .map(|options| error_on_map(&sfm(&desk, options)));
    assert!(
        (3.0 * RTK_DEVIATION..2.0 * GPS_DEVIATION).contains(&errors[0]) && errors[1] < 3.0 * RTK_DEVIATION,
        "{errors:?}"
    );
}

#[test]
fn gnss_heights_that_are_40_m_from_those_of_the_control_bend_nothing() {
    let (geoid, rtk_deviations) = (Vector3::new(0.0, 0.0, 40.0), Some([RTK_DEVIATION; 3]));
    let tags = |number| Tags {
        rtk_deviations,
        ..flight().tags(number, geoid + position_error(number, RTK_DEVIATION))
    };
    let desk = photographed(&flight(), tags);
    let points = flight().control_points(PHOTOS, [3, 2]);
    list_control(&desk, "WGS84 UTM 32N", &points, |index| site::on_map(&points[index]));
    let report = sfm(&desk, "--gcp gcp_list.txt");
    assert!(
        error_on_map(&report) < 3.0 * Terrain::PIXEL && number(&report["control"]["rmse"]) < Terrain::PIXEL,
        "{report}"
    );
    assert!((vector(&report["gps_shifts"][0]["shift"]) - geoid).norm() < 3.0 * Terrain::PIXEL, "{report}");
    assert!(report["heights"].as_str().unwrap().contains("control"), "{report}");
}

#[test]
fn a_check_point_shows_its_error_and_moves_nothing() {
    let desk = photographed(&flight(), |_| Tags::of(&flight().camera));
    let points = flight().control_points(PHOTOS, [3, 3]);
    let run = |error: f64| {
        let listed =
            |index: usize| site::on_map(&points[index]) + Vector3::x() * error * f64::from(index == 3);
        list_control(&desk, "EPSG:32632", &points, listed);
        (
            sfm(&desk, "--database block.db --gcp gcp_list.txt --check-points P1,P3,P5"),
            desk.read("model/images.bin"),
        )
    };
    let ((right, right_poses), (wrong, wrong_poses)) = (run(0.0), run(0.5));
    assert!(
        error_on_map(&right) < 3.0 * Terrain::PIXEL
            && number(&right["control"]["check_rmse"]) < Terrain::PIXEL,
        "{right}"
    );
    let point = &wrong["control"]["points"][3];
    assert!(
        point["check"] == true && (vector(&point["residual"]).norm() - 0.5).abs() < Terrain::PIXEL,
        "{point}"
    );
    assert!(right_poses == wrong_poses);
}

#[test]
fn scale_bars_give_a_block_its_size() {
    let desk = photographed(&flight(), |_| Tags::of(&flight().camera));
    let points = flight().control_points(PHOTOS, [2, 2]);
    list_control(&desk, "local", &points, |_| Vector3::repeat(f64::NAN));
    let bar = |[from, to]: [usize; 2]| format!("P{from} P{to} {:.4}\n", (points[from] - points[to]).norm());
    fs::write(desk.path("bars.txt"), [[0, 1], [1, 3]].map(bar).concat()).unwrap();
    let report = sfm(&desk, "--gcp gcp_list.txt --scale-bars bars.txt");
    let (error, scale) = error_of_shape(&report, |number| flight().centre(number));
    assert!(error < Terrain::PIXEL && (scale - 1.0).abs() < 0.003, "{error} {scale}");
    assert!(
        (0..2).all(|bar| number(&report["scale_bars"][bar]["residual"]).abs() < Terrain::PIXEL),
        "{report}"
    );
}

#[test]
fn a_fisheye_lens_is_recognised_and_calibrated() {
    let parameters = [170.0, 170.0, 160.0, 120.0, 0.03, 0.0, 0.0, 0.0];
    let flight =
        Flight { camera: Intrinsics::new(CameraModel::OpenCvFisheye, SIZE, &parameters), ..flight() };
    let desk = photographed(&flight, |_| Tags::of(&flight.camera));
    for options in ["--database block.db", "--database block.db --camera-model OPENCV_FISHEYE"] {
        let report = sfm(&desk, options);
        assert!(report["lenses"][0]["model"].as_str().unwrap().contains("FISHEYE"), "{report}");
        let (error, _) = error_of_shape(&report, |number| flight.centre(number));
        assert!(
            error < Terrain::PIXEL && (focal_length(&report) / parameters[0] - 1.0).abs() < 0.02,
            "{error} {report}"
        );
    }
}

#[test]
fn masks_leave_out_the_still_background_of_a_turntable() {
    let (desk, table) = (Desk::new(), Turntable::new([400, 300], 18));
    ["photos", "masks"].iter().for_each(|folder| fs::create_dir(desk.path(folder)).unwrap());
    for number in 0..table.steps {
        let view = table.view(number);
        fs::write(desk.path("photos").join(name(number)), Tags::of(&table.camera).jpeg(&view.photo()))
            .unwrap();
        desk.save(&format!("masks/{}.png", name(number)), &view.mask());
    }
    let report = sfm(&desk, "--masks masks");
    let (error, _) = error_of_shape(&report, |number| table.view(number).centre());
    assert!(error < 0.005 * table.view(0).centre().norm(), "{error}");
}

/// The level of a grey image at a pixel, with the centre of the first at (0.5, 0.5).
fn level_at(image: &tiepoint::Image, pixel: Vector2<f64>) -> Option<f64> {
    let Samples::U8(levels) = image.samples() else { panic!("not 8 bits") };
    let cell = Cell::inside([image.width(), image.height()], pixel.add_scalar(-0.5).cast().into())?;
    let corners = cell.indices().map(|index| f32::from(levels[index * image.bands()]));
    Some(tiepoint_image::bilinear::interpolate(corners, cell.fractions).into())
}

#[test]
fn transforms_json_projects_the_points_onto_their_places_in_the_undistorted_photos() {
    let desk = photographed(&flight(), |number| flight().tags(number, position_error(number, GPS_DEVIATION)));
    sfm(&desk, "--transforms");
    let transforms: Value = serde_json::from_slice(&desk.read("model/transforms.json")).unwrap();
    let in_folder = |path: &Value| format!("model/{}", path.as_str().unwrap());
    let cloud = tiepoint::read_cloud(&desk.path(&in_folder(&transforms["ply_file_path"]))).unwrap();
    let model = ModelFiles::find(&desk.path("model")).unwrap().read().unwrap();
    let [focal, centre] =
        [["fl_x", "fl_y"], ["cx", "cy"]].map(|keys| Vector2::from(keys.map(|key| number(&transforms[key]))));
    let (mut misses, mut level_gaps) = (Vec::new(), Vec::new());
    for (image, frame) in transforms["frames"].as_array().unwrap().iter().enumerate() {
        let world_from_camera =
            Matrix4::from_fn(|row, column| number(&frame["transform_matrix"][row][column]));
        let camera_from_world = world_from_camera.try_inverse().unwrap();
        let (original, undistorted) =
            (desk.image(&format!("photos/{}", name(image))), desk.image(&in_folder(&frame["file_path"])));
        for (point, track) in cloud.points.iter().zip(model.tracks.iter()) {
            let Some(observed) = track.iter().find(|seen| seen.image as usize == image) else { continue };
            // The camera looks along −z, with y up.
            let local = camera_from_world * Vector3::from(*point).push(1.0);
            let projected = Vector2::new(local.x, -local.y).component_mul(&focal) / -local.z + centre;
            let ray = model.cameras[0].unproject(&observed.position()).unwrap();
            misses.push((ray.xy().component_mul(&focal) / ray.z + centre - projected).norm());
            let levels = level_at(&original, observed.position()).zip(level_at(&undistorted, projected));
            level_gaps.extend(levels.map(|(before, after)| before - after));
        }
    }
    assert!(misses.len() == model.tracks.observations().len() && 2 * level_gaps.len() > misses.len());
    let (miss, level_gap) = (rms(misses.into_iter()), rms(level_gaps.into_iter()));
    assert!(miss < 0.5 && level_gap < 5.0, "{miss} {level_gap}");
}
