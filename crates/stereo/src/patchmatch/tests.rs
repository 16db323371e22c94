use nalgebra::{UnitQuaternion, Vector3};
use tiepoint_core::{quantile, testing};
use tiepoint_geometry::{CameraModel, Intrinsics};

use super::*;
use crate::testing::{WALL_NORMAL, model, of_task, pyramids, row, wall_depth, wall_picture};
use crate::{Photo, Picture, Plan};

type Paint = fn(&Vector3<f64>) -> Option<[f64; 3]>;
/// The inverse depth of one pixel of disparity between neighbours.
const DISPARITY_UNIT: f64 = 1.0 / (150.0 * 0.7);

/// The view and the depth map of the middle one of so many photos of the wall.
fn matched(context: &Context, count: usize, paint: Paint) -> (View, DepthMap) {
    let mut plan = Plan::new(&row(count), 3200).unwrap();
    let pyramids = pyramids(context, plan.views().iter().map(|view| wall_picture(view, paint)));
    let tasks: Vec<_> = (0..count).map(|view| plan.task(view)).collect();
    let coarse = |task: &Task| coarse_depth_map(context, task, &of_task(task, &pyramids), 0).unwrap();
    let coarse: Vec<_> = tasks.iter().map(|task| DeviceMap::new(context, coarse(task)).unwrap()).collect();
    let coverage = |task: &Task| fuse(context, task, &of_task(task, &coarse)).unwrap().coverage(task);
    plan.revise(&tasks.iter().map(coverage).collect::<Vec<_>>()).unwrap();
    let task = plan.task(count / 2);
    (
        task.views[0],
        depth_map(context, &task, &of_task(&task, &pyramids), &of_task(&task, &coarse), 0).unwrap(),
    )
}

/// In pixels of disparity, within `reach` of the middle; infinite where there is no depth.
fn errors((view, map): &(View, DepthMap), reach: i32) -> Vec<f64> {
    let error = |(at, pixel): ([i32; 2], &DepthPixel)| match pixel.is_valid() {
        true => (f64::from(pixel.inverse_depth) - wall_depth(view, 0, at).1.recip()).abs() / DISPARITY_UNIT,
        false => f64::INFINITY,
    };
    let camera = Pinhole::new(view, 0);
    camera
        .pixels()
        .zip(&map.pixels)
        .filter(|([x, y], _)| (x - 80).abs().max((y - 60).abs()) <= reach)
        .map(error)
        .collect()
}

fn a_slanted_wall_is_found_to_a_tenth_of_a_pixel(context: &Context) {
    for count in [2, 4] {
        let found = matched(context, count, |_| None);
        let [median, worst] =
            [0.5, 0.99].map(|share| quantile(errors(&found, 50).into_iter(), share).unwrap());
        assert!(median < 0.05 && worst < 0.3, "{count} photos: {median} {worst}");
        let angles =
            found.1.pixels.iter().map(|pixel| pixel.unit_normal().cast().angle(&WALL_NORMAL).to_degrees());
        let angle = quantile(angles, 0.5).unwrap();
        assert!(angle < 10.0, "{count} photos: {angle}");
    }
}

fn a_blank_panel_takes_the_plane_of_its_rim(context: &Context) {
    let found = matched(context, 3, |point| (point.xy().amax() < 1.0).then_some([170.0, 160.0, 150.0]));
    let worst = quantile(errors(&found, 24).into_iter(), 0.98).unwrap();
    assert!(worst < 0.3, "{worst}");
}

fn sky_in_an_opening_stays_empty(context: &Context) {
    let found = matched(context, 3, |point| (point.xy().amax() < 1.0).then_some([150.0, 190.0, 240.0]));
    assert!(errors(&found, 25).iter().all(|error| error.is_infinite()));
    assert!(quantile(errors(&found, 50).into_iter(), 0.5).unwrap() < 0.1);
}

fn a_camera_that_is_tilted_by_a_few_pixels_fits_no_source(context: &Context) {
    let plan = Plan::new(&row(2), 3200).unwrap();
    let pyramids = pyramids(context, plan.views().iter().map(|view| wall_picture(view, |_| None)));
    let valid_pixels = |tilt_px: f64| {
        let mut task = plan.task(0);
        task.views[1]
            .camera_from_world
            .append_rotation_mut(&UnitQuaternion::new(Vector3::x() * tilt_px / 150.0));
        let map = coarse_depth_map(context, &task, &of_task(&task, &pyramids), 0).unwrap();
        map.pixels.iter().filter(|pixel| pixel.is_valid()).count()
    };
    assert!(valid_pixels(0.3) > 3000);
    assert_eq!([2.5, 20.0].map(valid_pixels), [0, 0]);
}

fn tiny_blank_and_masked_photos_give_no_depth(context: &Context) {
    for (size, is_valid) in [([1, 1], true), ([7, 2], true), ([40, 30], true), ([40, 30], false)] {
        let camera = Intrinsics::new(
            CameraModel::SimplePinhole,
            size,
            &[40.0, size[0] as f64 / 2.0, size[1] as f64 / 2.0],
        );
        let views = crate::view::views_of(&model(camera, &[[0.0; 3], [0.1, 0.0, 0.0]]), 3200);
        let task = Task { views, scales: vec![1.0; 2], inverse_depths: [0.0, 1.0], ties: Vec::new() };
        let (colours, validity) = (vec![[90; 3]; size[0] * size[1]], vec![is_valid; size[0] * size[1]]);
        let photo = Photo { camera: &camera, colours: &colours, validity: Some(&validity) };
        let pyramids = pyramids(context, task.views.iter().map(|view| Picture::new(view, photo).into()));
        let coarse = coarse_depth_map(context, &task, &of_task(&task, &pyramids), 0).unwrap();
        let coarse = [DeviceMap::new(context, coarse).unwrap()];
        let map = depth_map(context, &task, &of_task(&task, &pyramids), &of_task(&task, &coarse), 0).unwrap();
        assert!(map.size == size && !map.pixels.iter().any(DepthPixel::is_valid));
    }
}

fn the_threads_change_no_byte(context: &Context) {
    let [one, three] = [1, 3].map(|threads| testing::reopen(context, Some(threads), None));
    assert!(one.install(|| matched(&one, 3, |_| None)) == three.install(|| matched(&three, 3, |_| None)));
}

tiepoint_core::device_tests!(a_slanted_wall_is_found_to_a_tenth_of_a_pixel);
tiepoint_core::device_tests!(
    pipeline: a_blank_panel_takes_the_plane_of_its_rim,
    sky_in_an_opening_stays_empty,
    a_camera_that_is_tilted_by_a_few_pixels_fits_no_source,
    tiny_blank_and_masked_photos_give_no_depth,
    the_threads_change_no_byte,
);

tiepoint_core::cuda_test! {
    fn the_gpu_agrees_with_the_cpu() {
        let [cpu, gpu] = [testing::cpu(), testing::cuda()].map(|context| matched(&context, 4, |_| None).1.pixels);
        let differences = cpu.iter().zip(&gpu).map(|(a, b)| f64::from((a.inverse_depth - b.inverse_depth).abs()) / DISPARITY_UNIT);
        let [median, most] = [0.5, 0.95].map(|share| quantile(differences.clone(), share).unwrap());
        assert!(median < 0.02 && most < 0.1, "{median} {most}");
    }
}
