use tiepoint_image::Samples;

use super::*;
use crate::canvas::Colour;
use crate::scale::colour_at;

fn tie_points(images: [&Image; 2], ties: &[Tie], covered: [&Cells; 2], caption: &str) -> Image {
    super::tie_points(images, images.map(|image| [image.width(), image.height()]), ties, covered, caption)
}

fn flat([width, height]: [usize; 2]) -> Image {
    Image::new(width, height, 1, vec![900u16; width * height]).unwrap()
}

fn no_grid() -> Cells {
    Cells { side: 0.0, columns: 0, covered: Vec::new() }
}

/// The colour at `share` of the way across and down panel `index`, in an uncaptioned picture of 40 × 20 images.
fn colour_in(picture: &Image, index: usize, share: [f64; 2]) -> Colour {
    let layout = Layout::of([[40, 20]; 2]);
    let panel = layout.panels[index];
    let top = panel.top + picture.height() - legend::HEIGHT - layout.bottom();
    let (x, y) = (
        panel.left + (share[0] * panel.width as f64) as usize,
        top + (share[1] * panel.height as f64) as usize,
    );
    let Samples::U8(values) = picture.samples() else { panic!("not 8-bit") };
    values.as_chunks().0[y * picture.width() + x]
}

#[test]
fn dots_lie_on_their_points_in_the_colour_of_their_residual() {
    let image = flat([40, 20]);
    let ties = [
        Tie { a: [9.5, 4.5], b: [29.5, 14.5], residual: 1.0 },
        Tie { a: [0.0, 0.0], b: [f64::NAN, 1e300], residual: 0.0 },
    ];
    let picture = tie_points([&image; 2], &ties, [&no_grid(); 2], "");
    assert_eq!(colour_in(&picture, 0, [0.25, 0.25]), colour_at(1.0));
    assert_eq!(colour_in(&picture, 1, [0.75, 0.75]), colour_at(1.0));
    assert_eq!(colour_in(&picture, 0, [0.5 / 40.0, 0.5 / 20.0]), colour_at(0.0));
    assert_eq!(colour_in(&picture, 1, [0.25, 0.25]), [140; 3]);
}

#[test]
fn only_uncovered_cells_are_tinted_and_missing_data_is_shown() {
    let mut empty = flat([40, 20]);
    empty.nodata = Some(900.0);
    let cells = Cells { side: 16.0, columns: 3, covered: vec![true, false, true, true, true, false] };
    let picture = tie_points([&flat([40, 20]), &empty], &[], [&cells; 2], "");
    let tinted = |share| matches!(colour_in(&picture, 0, share), [red, _, blue] if red > blue + 10);
    let places = [[0.39, 0.5], [0.41, 0.5], [0.79, 0.79], [0.81, 0.79], [0.79, 0.81], [0.81, 0.81]];
    assert_eq!(places.map(tinted), [false, true, true, false, false, true]);
    assert_eq!(colour_in(&picture, 1, [0.5, 0.5]), legend::NO_DATA);
}

#[test]
fn any_two_shapes_fit_without_overlap() {
    let sizes = [[1, 1], [10_000, 3], [3, 10_000], [6000, 4000], [4000, 1000], [100, 75]];
    for pair in sizes.into_iter().flat_map(|first| sizes.map(|second| [first, second])) {
        let layout = Layout::of(pair);
        let [first, second] = layout.panels;
        assert!(layout.width <= 2001 && layout.bottom() <= 1800, "{pair:?}");
        assert!(first.left + first.width < second.left || first.top + first.height < second.top, "{pair:?}");
        assert!(
            layout.panels.iter().all(|panel| panel.left + panel.width + MARGIN <= layout.width),
            "{pair:?}"
        );
    }
}

#[test]
fn slivers_and_crowds_are_drawn() {
    let tie =
        |index: i32| Tie { a: [0.0; 2], b: [f64::from(index) / 10.0, 1.0], residual: f64::from(index % 7) };
    let ties: Vec<Tie> = (0..100_000).map(tie).collect();
    let picture =
        tie_points([&flat([1, 1]), &flat([10_000, 3])], &ties, [&no_grid(); 2], &"caption ".repeat(200));
    assert_eq!((picture.width(), picture.bands(), picture.sample_type().name()), (2000, 3, "uint8"));
}
