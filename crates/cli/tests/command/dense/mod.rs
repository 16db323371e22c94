//! `dense` from files to files: its outputs here, and its inputs and interrupted runs in the submodules.

mod inputs;
mod interruptions;

use std::fmt::Write;
use std::fs;
use std::sync::LazyLock;

use nalgebra::Vector3;
use serde_json::Value;
use tiepoint::jobs::{
    self, DenseOptions, DenseOutputs, ModelInput, Quality, SfmOptions, SfmOutputs, Verdict,
};
use tiepoint::{Cloud, Context, Image, Samples};
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_io::ModelFiles;
use tiepoint_scene::SparseModel;
use tiepoint_synthetic::{Survey, View, Village, true_model};

use crate::Desk;

const SIZE: [usize; 2] = [256, 192];
const COUNT: usize = 4;
/// In metres. A pixel covers 0.07.
const TOLERANCE: f64 = 0.3;
const COMMAND: &str = "dense photos --cameras model --device cpu";

static PHOTOS: LazyLock<Vec<Image>> =
    LazyLock::new(|| survey().views().iter().map(|view| view.photo()).collect());
/// The PLY file of a plain run.
static PLAIN: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let desk = photographed();
    desk.dense("-o cloud.ply");
    desk.read("cloud.ply")
});

fn survey() -> Survey {
    Survey::arc(SIZE, COUNT)
}

fn model() -> SparseModel {
    let mut model = true_model(&survey().views(), 0);
    model.images.iter_mut().enumerate().for_each(|(number, image)| image.name = format!("{number}.png"));
    model
}

/// With the folders `photos` and `model`.
fn photographed() -> Desk {
    let desk = Desk::new();
    ["photos", "model"].iter().for_each(|folder| fs::create_dir(desk.path(folder)).unwrap());
    PHOTOS.iter().enumerate().for_each(|(number, photo)| desk.save(&format!("photos/{number}.png"), photo));
    desk.save_model(&model());
    desk
}

impl Desk {
    /// As text, with no points.
    fn save_model(&self, model: &SparseModel) {
        let words = |numbers: &[f64]| Vec::from_iter(numbers.iter().map(f64::to_string)).join(" ");
        let (mut cameras, mut images) = (String::new(), String::new());
        for (id, camera) in model.cameras.iter().enumerate() {
            let (name, [width, height]) = (camera.model().name(), camera.size());
            writeln!(cameras, "{id} {name} {width} {height} {}", words(camera.parameters())).unwrap();
        }
        for (id, image) in model.images.iter().enumerate() {
            let (q, t) = (image.camera_from_world.rotation, image.camera_from_world.translation);
            let pose = words(&[q.w, q.i, q.j, q.k, t.x, t.y, t.z]);
            writeln!(images, "{id} {pose} {} {}\n", image.camera, image.name).unwrap();
        }
        fs::write(self.path("model/cameras.txt"), cameras).unwrap();
        fs::write(self.path("model/images.txt"), images).unwrap();
    }

    /// The report of a run that must succeed.
    fn dense(&self, options: &str) -> Value {
        self.json(&format!("{COMMAND} {options}"), 0)
    }

    fn dense_cloud(&self, name: &str) -> Cloud {
        tiepoint::read_cloud(&self.path(name)).unwrap()
    }
}

/// Asserts that a `cloud`, which is moved by `offset`, has many points and that they lie on the village.
#[track_caller]
fn assert_on_the_village(cloud: &Cloud, offset: [f64; 3]) {
    let is_near =
        |point: &&[f64; 3]| Village::distance(&(Vector3::from(**point) - Vector3::from(offset))) < TOLERANCE;
    let (near, count) = (cloud.points.iter().filter(is_near).count(), cloud.points.len());
    assert!(count > SIZE[0] * SIZE[1] / 20 && near * 10 > count * 9, "{near} of {count} points are right");
}

#[test]
fn a_plain_run_is_reported_and_leaves_only_its_cloud() {
    let desk = photographed();
    let report = desk.dense("-o cloud.ply");
    assert_eq!([&report["images"], &report["used"], &report["depth_maps"]], [COUNT; 3]);
    assert!(report["scale"] == 1.0 && report["crs"].is_null() && report["warnings"] == Value::Array(vec![]));
    assert_eq!(report["points"], desk.dense_cloud("cloud.ply").points.len());
    assert_eq!(desk.files(), ["a.tif", "b.tif", "cloud.ply", "model", "photos"]);
}

#[test]
fn threads_and_memory_change_no_byte_of_a_block_that_no_cache_holds() {
    let (desk, views) = (photographed(), Survey::aerial([80, 60], 36).views());
    let model = true_model(&views, 0);
    // Their decoder uses several threads, unlike those of JPEG and PNG.
    let save = |(number, view): (usize, &View<Village>)| {
        desk.save(&format!("photos/{number:04}.tif"), &view.photo())
    };
    views.iter().enumerate().for_each(save);
    desk.save_model(&model);
    let clouds = ["--threads 5", "--threads 1 --memory 1500K"].map(|options| {
        assert!(desk.dense(&format!("-o cloud.ply {options}"))["used"].as_u64() > Some(32));
        desk.read("cloud.ply")
    });
    assert!(clouds[0] == clouds[1]);
}

#[test]
fn every_format_gets_one_scan_in_map_coordinates() {
    let (desk, offset) = (photographed(), [465_000.0, 5_250_000.0, 520.0]);
    let place = format!(r#"{{"version": 1, "crs": "EPSG:32632", "offset": {offset:?}}}"#);
    fs::write(desk.path("model/georeference.json"), place).unwrap();
    for extension in ["ply", "pcd", "las", "laz", "e57", "xyz", "csv"] {
        let name = format!("cloud.{extension}");
        let report = desk.dense(&format!("-o {name} --work-folder kept"));
        let (cloud, info) = (desk.dense_cloud(&name), desk.json(&format!("info {name}"), 0));
        assert_on_the_village(&cloud, offset);
        assert!(report["crs"] == "EPSG:32632" && report["points"] == info["points"], "{name}");
        assert!(
            cloud.colours.is_some() && cloud.normals.is_some() && cloud.attribute("confidence").is_some()
        );
        assert_eq!(cloud.coordinate_system.is_some(), ["las", "laz", "e57"].contains(&extension));
    }
}

#[test]
fn the_maps_and_their_model_give_points_of_the_scene() {
    let desk = photographed();
    desk.dense("-o cloud.ply --maps maps --preview preview.png");
    assert!(desk.read("cloud.ply") == *PLAIN && desk.image("preview.png").width() > 500);
    let views = ModelFiles::find(&desk.path("maps")).unwrap().read().unwrap();
    let image = views.images.iter().find(|image| image.name == "1.png.tif").unwrap();
    let camera = &views.cameras[image.camera];
    let [depths, normals, confidences] = ["depth", "normal", "confidence"].map(|kind| {
        let map = desk.image(&format!("maps/{kind}/{}", image.name));
        assert!([map.width(), map.height()] == camera.size() && map.nodata.is_some_and(f64::is_nan));
        let Samples::F32(values) = map.into_samples() else { panic!("{kind} has no floats") };
        values
    });
    let mut points = Vec::new();
    for (index, depth) in depths.iter().enumerate().filter(|(_, depth)| depth.is_finite()) {
        let pixel = [index % camera.size()[0], index / camera.size()[0]].map(|at| at as f64 + 0.5);
        let ray = camera.unproject(&pixel.into()).unwrap();
        let normal = Vector3::from_column_slice(&normals[3 * index..][..3]);
        assert!((normal.norm() - 1.0).abs() < 1e-3 && (0.0..=1.0).contains(&confidences[index]));
        points.push(
            image.camera_from_world.inverse_transform_point(&(ray * f64::from(*depth) / ray.z).into()).into(),
        );
    }
    assert!(views.images.len() == COUNT && points.len() < depths.len(), "the sky has no depth");
    assert_on_the_village(&Cloud::new(points), [0.0; 3]);

    let onto_the_model = desk.run(&format!("{COMMAND} -o cloud.ply --maps model --overwrite"));
    assert!(onto_the_model.status == 1 && onto_the_model.stderr.contains("is also an input"));
}

#[test]
fn a_panorama_gets_a_numbered_map_for_each_of_its_views() {
    let (desk, camera) =
        (photographed(), Intrinsics::new(CameraModel::Equirectangular, [480, 240], &[480.0, 240.0]));
    let views = Survey { camera, ..Survey::arc(SIZE, 2) }.views();
    for (number, view) in views.iter().enumerate() {
        desk.save(&format!("photos/{number:04}.png"), &view.photo());
    }
    desk.save_model(&true_model(&views, 0));
    let report = desk.dense("-o cloud.ply --maps maps");
    assert!(report["used"] == 2 && report["depth_maps"] == 12, "{report}");
    assert!((0..6).all(|face| desk.path(&format!("maps/depth/0001.png.{face}.tif")).exists()));
}

#[test]
fn a_lower_quality_is_reported() {
    let (desk, larger) = (photographed(), Survey::arc(SIZE.map(|side| 2 * side), COUNT));
    for (number, view) in larger.views().iter().enumerate() {
        desk.save(&format!("photos/{number}.png"), &view.photo());
    }
    let report = desk.dense("-o cloud.ply --quality medium --work-folder kept");
    assert!(
        (report["scale"].as_f64().unwrap() - 0.5).abs() < 0.02 && report["map_size"][0] == SIZE[0],
        "{report}"
    );
    assert_on_the_village(&desk.dense_cloud("cloud.ply"), [0.0; 3]);
    let summary = desk.run(&format!("{COMMAND} -o cloud.ply --quality medium --work-folder kept")).stdout;
    assert!(summary.contains("reduced to 50%") && summary.contains("resumed"), "{summary}");
}

fn sfm_hands_its_model_on_in_memory(context: &Context) {
    let (desk, device) = (Desk::new(), context.device());
    fs::create_dir(desk.path("photos")).unwrap();
    for (number, view) in Survey::arc([400, 300], COUNT).views().iter().enumerate() {
        desk.save(&format!("photos/{number}.png"), &view.photo());
    }
    let (photos, mut options) = ([desk.path("photos")], SfmOptions::default());
    options.matching.single_camera = true;
    let found = jobs::sfm(context.options(), &photos, &SfmOutputs::of(desk.path("model")), &options).unwrap();
    let Verdict::Trusted(mut sparse) = found.result else { panic!("{:?}", found.refusal) };
    let (model, mut options) =
        (ModelInput::given("model", sparse.groups.remove(0).into()), DenseOptions::default());
    options.quality = Quality::Low;
    let found = jobs::dense(context.options(), &photos, model, &DenseOutputs::default(), &options).unwrap();
    let Verdict::Trusted(dense) = found.result else { panic!("{:?}", found.refusal) };
    let from_files =
        desk.json(&format!("dense photos --cameras model -o cloud.ply --quality low --device {device}"), 0);
    let (in_memory, written) =
        (dense.cloud.unwrap().points.len() as f64, from_files["points"].as_f64().unwrap());
    assert!(found.device == device && in_memory > 5_000.0 && (in_memory / written - 1.0).abs() < 0.02);
}

tiepoint_core::device_tests!(pipeline: sfm_hands_its_model_on_in_memory);
