use tiepoint_core::{Context, device_tests};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Band, Grey, Image, Sample};

use super::{Cells, Corner, HarrisOptions, corners, harris};

fn found(context: &Context, image: &Image, cell: usize) -> Vec<Corner> {
    harris(context, Band::of(image), &HarrisOptions { cell }).unwrap()
}

/// The definition, at one pixel.
fn response(level: &impl Fn(f64, f64) -> f64, x: f64, y: f64) -> f64 {
    let (mut xx, mut xy, mut yy, mut total) = (0.0, 0.0, 0.0, 0.0);
    for (u, v) in (0..81).map(|index| (f64::from(index % 9 - 4), f64::from(index / 9 - 4))) {
        let sobel = |[a, b]: [f64; 2]| {
            let difference = |side: f64| {
                level(x + u + a + side * b, y + v + b + side * a)
                    - level(x + u - a + side * b, y + v - b + side * a)
            };
            (difference(-1.0) + 2.0 * difference(0.0) + difference(1.0)) / 8.0
        };
        let (weight, across, down) = ((-(u * u + v * v) / 4.5).exp(), sobel([1.0, 0.0]), sobel([0.0, 1.0]));
        (xx, xy, yy, total) = (
            xx + weight * across * across,
            xy + weight * across * down,
            yy + weight * down * down,
            total + weight,
        );
    }
    (xx * yy - xy * xy - 0.04 * (xx + yy).powi(2)) / (total * total)
}

fn each_cell_gets_the_best_maximum_of_the_definition(context: &Context) {
    let (level, [width, height]) = (|x, y| Texture(1).at(x, y).round().clamp(0.0, 255.0), [251, 47]);
    let table: Vec<Vec<f64>> =
        (0..height).map(|y| (0..width).map(|x| response(&level, x as f64, y as f64)).collect()).collect();
    let leads = |&(x, y): &(usize, usize)| {
        table[y][x] > 0.0 && (0..9).all(|at| table[y + at / 3 - 1][x + at % 3 - 1] <= table[y][x])
    };
    let mut wanted: Vec<_> =
        (6..height - 6).flat_map(|y| (6..width - 6).map(move |x| (x, y))).filter(leads).collect();
    wanted.sort_by(|a, b| {
        (a.1 / 20, a.0 / 20).cmp(&(b.1 / 20, b.0 / 20)).then(table[b.1][b.0].total_cmp(&table[a.1][a.0]))
    });
    wanted.dedup_by_key(|(x, y)| (*x / 20, *y / 20));
    for (image, gain) in [
        (Texture(1).image(width, height), 1f64),
        (render(width, height, |x, y| u16::nearest(60_000.0 + 3.0 * level(x, y))), 3.0),
    ] {
        let ours = found(context, &image, 20);
        assert_eq!(ours.len(), wanted.len());
        for (corner, &(x, y)) in ours.iter().zip(&wanted) {
            let vertex =
                |before: f64, after: f64| 0.5 * (after - before) / (2.0 * table[y][x] - before - after);
            assert!(
                (corner.x - x as f64 - vertex(table[y][x - 1], table[y][x + 1])).abs() < 0.02,
                "{corner:?}"
            );
            assert!(
                (corner.y - y as f64 - vertex(table[y - 1][x], table[y + 1][x])).abs() < 0.02,
                "{corner:?}"
            );
            assert!((corner.response / gain.powi(4) / table[y][x] - 1.0).abs() < 1e-3);
        }
    }
}

fn tiles_neither_lose_nor_double_a_corner(context: &Context) {
    let image =
        render(4500, 1200, |x, y| u8::nearest(128.0 + 250.0 * Texture(2).noise(x as i64 / 3, y as i64 / 3)));
    let plane = Grey::of(&image).upload(context).unwrap();
    assert!(
        found(context, &image, 25)
            == corners(context, &plane, &Cells { origin: [0, 0], side: 25, count: [180, 48] }).unwrap()
    );
}

fn gaps_edges_and_flat_ground_have_none(context: &Context) {
    let holed = render(120, 90, |x, y| {
        if (x - 60.0).hypot(y - 45.0) < 20.0 { f32::NAN } else { Texture(3).at(x, y) as f32 }
    });
    let ours = found(context, &holed, 4);
    assert!(ours.len() > 50 && ours.iter().all(|corner| (corner.x - 60.0).hypot(corner.y - 45.0) > 24.0));
    for image in [
        render(64, 64, |_, _| 9u8),
        render(64, 64, |x, _| if x < 30.0 { 0u8 } else { 200 }),
        Texture(3).image(1, 1),
        Texture(3).image(5000, 12),
    ] {
        assert_eq!(found(context, &image, 8), []);
    }
}

device_tests!(
    each_cell_gets_the_best_maximum_of_the_definition,
    tiles_neither_lose_nor_double_a_corner,
    gaps_edges_and_flat_ground_have_none
);
