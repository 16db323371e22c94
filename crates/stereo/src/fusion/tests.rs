use super::*;
use crate::Plan;
use crate::testing::{SIZE, WALL_NORMAL, of_task, row, wall_map, wall_picture};

/// The middle one of five views, and a square of its pixels that all others see.
const MIDDLE: usize = 2;
const SQUARE: std::ops::Range<usize> = 60..80;

fn fused(context: &Context, count: usize, change: impl Fn(&View, &mut DepthMap)) -> (Plan, Vec<Fused>) {
    let plan = Plan::new(&row(count), 3200).unwrap();
    let map = |view: &View| {
        let mut map = wall_map(view);
        change(view, &mut map);
        DeviceMap::new(context, map).unwrap()
    };
    let maps: Vec<_> = plan.views().iter().map(map).collect();
    let tasks = (0..count).map(|view| plan.fusion_task(view));
    let fused = tasks.map(|task| fuse(context, &task, &of_task(&task, &maps)).unwrap()).collect();
    (plan, fused)
}

/// The indices of the square, as the view `number` sees it at a `disparity` from one view to the next.
fn square(number: usize, disparity: usize) -> impl Iterator<Item = usize> {
    SQUARE.flat_map(move |y| SQUARE.map(move |x| y * SIZE[0] + x + MIDDLE * disparity - number * disparity))
}

fn each_point_of_a_wall_is_given_once(context: &Context) {
    let (plan, fused) = fused(context, 5, |_, _| {});
    let offset = Vector3::new(500_000.0, 5_000_000.0, 100.0);
    let cloud = |(view, fused): (&View, &Fused)| {
        fused.cloud(view, &wall_picture(view, |_| Some([200.0, 100.0, 50.0])), &offset)
    };
    let clouds: Vec<_> = plan.views().iter().zip(&fused).map(cloud).collect();
    let points = || clouds.iter().flat_map(|cloud| &cloud.points).map(|&point| Vector3::from(point) - offset);
    assert!(points().all(|point| (WALL_NORMAL.dot(&point) + 5.0).abs() < 1e-3));
    // A view has 30 pixels to a metre there.
    let in_square_metre = points().filter(|point| point.xy().amax() < 0.5).count();
    assert!((850..950).contains(&in_square_metre), "{in_square_metre}");
    let normals = clouds.iter().flat_map(|cloud| cloud.normals.as_ref().unwrap());
    assert!(normals.into_iter().all(|&normal| Vector3::from(normal).cast().angle(&WALL_NORMAL) < 0.02));
    let [red, green, blue] =
        clouds.iter().find_map(|cloud| cloud.colours.as_ref()?.first().copied()).unwrap().map(f64::from);
    assert!((red / green - 2.0).abs() < 0.1 && (green / blue - 2.0).abs() < 0.2);
}

fn depths_that_agree_are_averaged(context: &Context) {
    let raise = |view: &View, map: &mut DepthMap| {
        map.pixels
            .iter_mut()
            .for_each(|pixel| pixel.inverse_depth *= if view.index == MIDDLE { 1.01 } else { 1.0 });
    };
    let (plan, fused) = fused(context, 5, raise);
    let truth = wall_map(&plan.views()[MIDDLE]);
    for index in square(MIDDLE, 0) {
        let ratio = fused[MIDDLE].map.pixels[index].inverse_depth / truth.pixels[index].inverse_depth;
        assert!((ratio - 1.002).abs() < 2e-4, "{ratio}");
    }
}

fn a_surface_that_two_views_invent_and_three_see_through_is_dropped(context: &Context) {
    // At a depth of 3.5, the disparity is 30 pixels.
    let ghost = DepthPixel { inverse_depth: 1.0 / 3.5, normal: [0, 0, -127], confidence: 255 };
    let haunt = |count: usize| {
        move |view: &View, map: &mut DepthMap| {
            if view.index == MIDDLE || view.index == MIDDLE - 1 {
                square(view.index, 30).for_each(|index| map.pixels[index] = ghost);
            } else if count == 2 {
                map.pixels.fill(DepthPixel::default());
            }
        }
    };
    let kept = |count| {
        let map = &fused(context, 5, haunt(count)).1[MIDDLE].map;
        square(MIDDLE, 0).filter(|&index| map.pixels[index].is_valid()).count()
    };
    assert_eq!([kept(2), kept(5)], [SQUARE.len().pow(2), 0]);
}

fn specks_are_dropped(context: &Context) {
    let thin = |view: &View, map: &mut DepthMap| {
        for (index, pixel) in map.pixels.iter_mut().enumerate() {
            if view.index == MIDDLE && [index / SIZE[0] % 10, index % SIZE[0] % 10] != [0, 0] {
                *pixel = DepthPixel::default();
            }
        }
    };
    let (plan, fused) = fused(context, 5, thin);
    let [thinned, next] = [MIDDLE, MIDDLE - 1].map(|view| fused[view].coverage(&plan.task(view)).share);
    assert!(thinned == 0.0 && next > 0.9, "{thinned} {next}");
}

tiepoint_core::device_tests!(
    each_point_of_a_wall_is_given_once,
    depths_that_agree_are_averaged,
    a_surface_that_two_views_invent_and_three_see_through_is_dropped,
    specks_are_dropped,
);
