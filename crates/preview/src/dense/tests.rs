use tiepoint_image::Samples;
use tiepoint_scene::DepthPixel;

use super::sample::MAX_POINTS;
use super::*;
use crate::canvas::{BACKDROP, Colour};
use crate::is_graph;
use crate::legend::NO_DATA;

const RED: Colour = [200, 0, 0];

/// A level, red square of `side` × `side` points, one unit wide, east of those of the earlier views.
fn square(view: usize, side: usize) -> Cloud {
    let point =
        |index: usize| [view * side + index % side, index / side, 0].map(|at| at as f64 / side as f64);
    let mut cloud = Cloud::new((0..side * side).map(point).collect());
    cloud.colours = Some(vec![RED.map(|level| u16::from(level) * 257); side * side]);
    cloud.normals = Some(vec![[0.0, 0.0, 1.0]; side * side]);
    cloud
}

fn drawn(preview: &DensePreview, is_upright: bool) -> Vec<Colour> {
    let picture =
        preview.draw(&DenseScene { model: &SparseModel::default(), unit: Some("m"), is_upright }, "a");
    assert!(is_graph(&picture));
    let Samples::U8(levels) = picture.samples() else { panic!() };
    levels.as_chunks().0.to_vec()
}

fn count(pixels: &[Colour], area: Rectangle, is_counted: impl Fn(Colour) -> bool) -> usize {
    let rows = pixels.chunks(SIZE[0]).skip(area.top).take(area.height);
    rows.flat_map(|row| &row[area.left..][..area.width]).filter(|&&pixel| is_counted(pixel)).count()
}

#[test]
fn the_sample_is_bounded_and_even_and_does_not_depend_on_the_order() {
    let sampled = |views: [usize; 3]| {
        let mut sample = Sample::default();
        views.into_iter().for_each(|view| sample.add(view, &square(view, 700 + 300 * view)));
        Vec::from_iter(sample.points().map(|point| point.position))
    };
    let positions = sampled([0, 1, 2]);
    assert!((MAX_POINTS / 2..=MAX_POINTS).contains(&positions.len()) && positions == sampled([2, 0, 1]));
    assert!(positions.iter().filter(|position| position.x < 1.0).count().abs_diff(700 * 700 / 4) < 10);
}

#[test]
fn the_picture_shows_colours_holes_and_a_floating_point() {
    let pixels = [0.0, 0.5].map(|inverse_depth| DepthPixel { inverse_depth, ..Default::default() }).into();
    let (map, mut preview) = (DepthMap { size: [2, 1], pixels }, DensePreview::new(2));
    preview.add(0, "first", &map, &square(0, 300));
    let plain = drawn(&preview, true);
    assert!(count(&plain, COLOURED_VIEW, |pixel| pixel == RED) > 50_000);
    assert_eq!(count(&plain, SHADED_VIEW, |pixel| pixel == RED), 0);
    assert_eq!(count(&plain, MAPS, |pixel| pixel == NO_DATA), 148 * 148);

    preview.add(1, "second", &map, &Cloud::new(vec![[0.5, 0.5, 0.03]]));
    let under_label =
        Rectangle { top: SIDE_VIEW.top + LABEL_HEIGHT, height: SIDE_VIEW.height - LABEL_HEIGHT, ..SIDE_VIEW };
    let marked = |pixels: &[Colour]| count(pixels, under_label, |pixel| pixel != BACKDROP);
    assert_eq!(marked(&drawn(&preview, true)), marked(&plain) + 1);
}

#[test]
fn no_points_and_a_single_point_give_a_picture() {
    let mut preview = DensePreview::new(1);
    assert_eq!(count(&drawn(&preview, false), MAPS, |pixel| pixel == NO_DATA), 0);
    preview.add(0, "", &DepthMap::default(), &square(0, 1));
    assert!(count(&drawn(&preview, true), COLOURED_VIEW, |pixel| pixel == RED) > 0);
}
