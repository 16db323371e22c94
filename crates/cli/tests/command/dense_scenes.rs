//! The clouds of `dense` against the truth of the rendered village.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use nalgebra::Vector3;
use tiepoint::Context;
use tiepoint_core::device_tests;
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_io::{OutputFolder, write_model};
use tiepoint_scene::SparseModel;
use tiepoint_synthetic::{Part, Survey, Tags, View, Village, true_model};

use crate::Desk;

const SIZE: [usize; 2] = [320, 240];
const POINTS_PER_PHOTO: usize = 50;
/// A point is on a surface if it is within this many pixels of it, at its distance from the nearest camera.
/// Between two neighbours on the arc, that is an error of 0.3 pixels in the disparity.
const STRICT_TOLERANCE_PX: f64 = 3.0;
/// The tests that are about cameras, and not about noise, allow half a pixel in the disparity.
const TOLERANCE_PX: f64 = 5.0;
const MAX_STRAY_SHARE: f64 = 0.005;
/// The surface that must be found is within this many metres of the origin, and is tried at every so many pixels.
const SITE_RADIUS: f64 = 12.0;
const PIXEL_STEP: usize = 3;
/// A point of that surface is found if the cloud has one in the same cube or the next. Their side is this many pixels.
const CUBE_PX: f64 = 1.5;
const TEXTURED: [Part; 3] = [Part::Ground, Part::Wall, Part::Roof];

/// A folder with the photos of `views`, and with a `model`.
fn photographed(views: &[View<Village>], model: &SparseModel) -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path("photos")).unwrap();
    for (view, image) in views.iter().zip(&model.images) {
        fs::write(desk.path("photos").join(&image.name), Tags::default().jpeg(&view.photo())).unwrap();
    }
    let output = OutputFolder::claim(&desk.path("model"), &[], false).unwrap();
    let files = write_model(&output, Path::new(""), model, &[], None).unwrap();
    output.commit(files.into_iter().map(|file| output.stage(file).unwrap()).collect()).unwrap();
    desk
}

fn command(context: &Context) -> String {
    format!("dense photos --cameras model -o cloud.ply --device {}", context.device())
}

/// A cloud, and the views that it was made from.
struct Outcome {
    views: Vec<View<Village>>,
    points: Vec<Vector3<f64>>,
    tolerance_px: f64,
}

impl Outcome {
    /// From the true cameras, with so many sparse points.
    fn of(context: &Context, views: Vec<View<Village>>, points_per_photo: usize) -> Self {
        let desk = photographed(&views, &true_model(&views, points_per_photo));
        let report = desk.json(&command(context), 0);
        let cloud = tiepoint::read_cloud(&desk.path("cloud.ply")).unwrap();
        assert_eq!(report["points"], cloud.points.len());
        Self {
            views,
            points: cloud.points.into_iter().map(Vector3::from).collect(),
            tolerance_px: TOLERANCE_PX,
        }
    }

    fn strictly(self) -> Self {
        Self { tolerance_px: STRICT_TOLERANCE_PX, ..self }
    }

    /// The metres that a pixel covers at a `point`, in the photo where they are fewest.
    fn pixel_size(&self, point: &Vector3<f64>) -> f64 {
        let sizes = self.views.iter().map(|view| (point - view.centre()).norm() * view.pixel_angle());
        sizes.fold(f64::INFINITY, f64::min)
    }

    fn middle(&self) -> &View<Village> {
        &self.views[self.views.len() / 2]
    }

    /// The numbers of points that lie off every true surface, by what the middle photo shows in their direction.
    fn strays(&self) -> HashMap<Option<Part>, usize> {
        let mut counts = HashMap::new();
        for point in &self.points {
            if Village::distance(point) > self.tolerance_px * self.pixel_size(point) {
                *counts.entry(self.middle().part_towards(point)).or_default() += 1;
            }
        }
        counts
    }

    /// The points of `parts` in the site that the middle photo shows, and two others too if there are so many.
    fn visible(&self, parts: &[Part]) -> impl Iterator<Item = Vector3<f64>> {
        let middle = self.middle();
        let [columns, rows] = middle.camera.size().map(|side| (0..side).step_by(PIXEL_STEP));
        let pixels = rows.flat_map(move |y| columns.clone().map(move |x| [x as f64, y as f64]));
        let shown = pixels.filter(|&pixel| middle.part(pixel).is_some_and(|part| parts.contains(&part)));
        shown.filter_map(|pixel| middle.point(pixel)).filter(|point| {
            let photos = self.views.iter().filter_map(|view| view.pixel(point)).count();
            point.norm() < SITE_RADIUS && photos >= self.views.len().min(3)
        })
    }

    /// The share of the visible points of `parts` that are found.
    fn found_share(&self, parts: &[Part]) -> f64 {
        let side = CUBE_PX * self.pixel_size(&Vector3::zeros());
        let cube = |point: &Vector3<f64>| point.map(|coordinate| (coordinate / side).round() as i64);
        let filled: HashSet<_> = self.points.iter().map(cube).collect();
        let steps = (0..27).map(|index| Vector3::new(index % 3, index / 3 % 3, index / 9).add_scalar(-1));
        let is_found = |point| steps.clone().any(|step| filled.contains(&(cube(&point) + step)));
        let found = Vec::from_iter(self.visible(parts).map(is_found));
        assert!(found.len() > 50, "the middle photo shows too little of {parts:?}");
        found.iter().filter(|&&is_found| is_found).count() as f64 / found.len() as f64
    }

    /// Few points are strays, and at least this share of `parts` is found.
    #[track_caller]
    fn expect(&self, parts: &[Part], least_share: f64) {
        let (strays, found, count) = (self.strays(), self.found_share(parts), self.points.len());
        let stray = strays.values().sum::<usize>() as f64 / count as f64;
        let figures =
            format!("{found:.3} of {parts:?} is found; {stray:.4} of {count} points are strays: {strays:?}");
        println!("{figures}");
        assert!(stray < MAX_STRAY_SHARE && found >= least_share, "{figures}");
    }
}

fn through(camera: Intrinsics, survey: Survey) -> Vec<View<Village>> {
    Survey { camera, ..survey }.views()
}

fn sky_and_a_moving_cart_give_no_points_and_a_blank_wall_is_found(context: &Context) {
    let outcome = Outcome::of(context, Survey::arc(SIZE, 7).views(), POINTS_PER_PHOTO).strictly();
    outcome.expect(&TEXTURED, 0.8);
    outcome.expect(&[Part::BlankWall], 0.6);
}

fn a_model_without_points_gives_the_ground_and_the_roofs_but_not_the_water(context: &Context) {
    let outcome = Outcome::of(context, Survey::aerial(SIZE, 8).views(), 0).strictly();
    outcome.expect(&TEXTURED, 0.8);
    // Only the bank is within reach of the ground's points.
    assert!(outcome.found_share(&[Part::Pond]) < 0.4, "{}", outcome.found_share(&[Part::Pond]));
}

fn a_distorted_lens_needs_no_undistortion(context: &Context) {
    let parameters = [310.0, 316.0, 166.0, 115.0, -0.25, 0.08, 0.004, -0.003];
    let views = through(Intrinsics::new(CameraModel::OpenCv, SIZE, &parameters), Survey::arc(SIZE, 5));
    Outcome::of(context, views, POINTS_PER_PHOTO).expect(&TEXTURED, 0.8);
}

fn a_fisheye_works(context: &Context) {
    let parameters = [150.0, 150.0, 163.0, 118.0, 0.03, -0.01, 0.0, 0.0];
    let views = through(Intrinsics::new(CameraModel::OpenCvFisheye, SIZE, &parameters), Survey::arc(SIZE, 5));
    Outcome::of(context, views, POINTS_PER_PHOTO).expect(&TEXTURED, 0.7);
}

fn panoramas_give_points_all_around(context: &Context) {
    let camera = Intrinsics::new(CameraModel::Equirectangular, [720, 360], &[720.0, 360.0]);
    let outcome = Outcome::of(context, through(camera, Survey::arc(SIZE, 4)), POINTS_PER_PHOTO);
    outcome.expect(&TEXTURED, 0.7);
    let behind = outcome.points.iter().filter(|point| point.y < outcome.views[1].centre().y - 1.0).count();
    assert!(behind > outcome.points.len() / 10, "{behind}");
}

fn photos_may_differ_in_size(context: &Context) {
    let sizes = [SIZE, [480, 320], [240, 320], [256, 192], SIZE];
    let views = sizes.iter().enumerate().map(|(number, &size)| Survey::arc(size, sizes.len()).view(number));
    Outcome::of(context, views.collect(), POINTS_PER_PHOTO).expect(&TEXTURED, 0.7);
}

fn exposure_may_change_threefold(context: &Context) {
    let exposed = |(view, exposure)| View { exposure, ..view };
    let views = Survey::arc(SIZE, 5).views().into_iter().zip([1.0, 0.4, 1.2, 0.6, 0.9]).map(exposed);
    Outcome::of(context, views.collect(), POINTS_PER_PHOTO).expect(&TEXTURED, 0.8);
}

fn two_photos_are_enough(context: &Context) {
    Outcome::of(context, Survey::arc(SIZE, 2).views(), 0).expect(&TEXTURED, 0.7);
}

/// The command ends with exit 3 and a reason that has these `words`, and writes no cloud.
#[track_caller]
fn expect_refusal(context: &Context, desk: &Desk, words: &str) {
    let done = desk.run(&command(context));
    assert!(done.status == 3 && done.stderr.contains(words), "exit {}: {}", done.status, done.stderr);
    assert!(!desk.path("cloud.ply").exists());
}

fn cameras_with_no_baseline_are_refused(context: &Context) {
    let mut views = Survey::arc(SIZE, 4).views();
    let tripod = views[1].world_from_camera.translation;
    views.iter_mut().for_each(|view| view.world_from_camera.translation = tripod);
    for points_per_photo in [0, POINTS_PER_PHOTO] {
        expect_refusal(context, &photographed(&views, &true_model(&views, points_per_photo)), "baseline");
    }
}

fn cameras_of_other_photos_are_refused(context: &Context) {
    let [arc, aerial] = [Survey::arc, Survey::aerial].map(|survey| survey(SIZE, 5).views());
    let shuffled = [3, 0, 4, 1, 2].map(|number| arc[number]);
    for (photos, cameras) in [(&arc[..], &aerial), (&aerial, &arc), (&shuffled, &arc)] {
        expect_refusal(context, &photographed(photos, &true_model(cameras, POINTS_PER_PHOTO)), "cameras");
    }
}

device_tests!(pipeline:
    sky_and_a_moving_cart_give_no_points_and_a_blank_wall_is_found,
    a_model_without_points_gives_the_ground_and_the_roofs_but_not_the_water,
    a_distorted_lens_needs_no_undistortion,
    a_fisheye_works,
    panoramas_give_points_all_around,
    photos_may_differ_in_size,
    exposure_may_change_threefold,
    two_photos_are_enough,
    cameras_with_no_baseline_are_refused,
    cameras_of_other_photos_are_refused,
);
