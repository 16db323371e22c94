//! Masks and nodata, band by band.

use tiepoint::Image;
use tiepoint_image::synthetic::render;

use super::{SIDE, ground, scene, values};
use crate::Desk;

fn is_outside_hole(pixel: usize) -> bool {
    !((60..140).contains(&(pixel % SIDE)) && (100..200).contains(&(pixel / SIDE)))
}

const VALID: usize = SIDE * SIDE - 80 * 100;

fn valid_in(image: &Image, band: usize) -> usize {
    image
        .band_validity(band)
        .map_or(image.width() * image.height(), |valid| valid.iter().filter(|&&valid| valid).count())
}

#[test]
fn a_mask_band_counts_in_every_command_and_at_any_budget() {
    let (desk, mut image) = (Desk::new(), scene([0.0; 2]));
    image.set_mask(Some((0..SIDE * SIDE).map(is_outside_hole).collect())).unwrap();
    desk.save("in.tif", &image);
    assert_eq!(desk.json("info in.tif", 0)["valid_pixels"], VALID);
    let counts = desk.json("histogram in.tif", 0)["counts"][0].clone();
    assert_eq!(
        counts.as_array().unwrap().iter().map(|count| count.as_u64().unwrap()).sum::<u64>(),
        VALID as u64
    );
    let commands = [
        ("convert", VALID),
        ("wallis", VALID),
        ("convolve --gaussian 1", SIDE * SIDE - 88 * 108),
        ("upscale", 4 * SIDE * SIDE - 161 * 201),
        ("lapped forward --no-overlap --block 4", VALID),
    ];
    for (command, valid) in commands {
        desk.json(&format!("{command} in.tif -o whole.tif"), 0);
        desk.json(&format!("{command} in.tif -o tiled.tif --memory 1M"), 0);
        assert_eq!(desk.image("whole.tif").valid_pixels(), valid, "{command}");
        assert!(desk.read("whole.tif") == desk.read("tiled.tif"), "{command}");
    }
    desk.json("harris in.tif -o corners.csv", 0);
    let corners = String::from_utf8(desk.read("corners.csv")).unwrap();
    let pixel = |line: &str| {
        line.split(',')
            .zip([1, SIDE])
            .map(|(at, step)| at.parse::<f64>().unwrap().round() as usize * step)
            .sum()
    };
    assert!(corners.lines().count() > 20 && corners.lines().skip(1).map(pixel).all(is_outside_hole));

    desk.json("convert in.tif -o out.png", 0);
    assert_eq!(desk.image("out.png").valid_pixels(), VALID);
    assert!(desk.run("convert in.tif -o out.npy").stderr.contains("cannot hold the mask"));
}

#[test]
fn a_hole_in_one_band_stays_in_that_band() {
    let desk = Desk::new();
    for nodata in [-9999.0, f32::NAN] {
        let level = |pixel: usize| f32::from(ground((pixel % SIDE) as f64, (pixel / SIDE) as f64));
        let pixels =
            (0..SIDE * SIDE).flat_map(|at| [level(at), if is_outside_hole(at) { level(at) } else { nodata }]);
        let mut image = Image::new(SIDE, SIDE, 2, pixels.collect()).unwrap();
        image.nodata = Some(nodata.into());
        desk.save("in.tif", &image);
        assert_eq!(desk.json("info in.tif", 0)["valid_pixels"], SIDE * SIDE);
        desk.json("wallis in.tif -o out.tif", 0);
        let filtered = desk.image("out.tif");
        assert_eq!([0, 1].map(|band| valid_in(&filtered, band)), [SIDE * SIDE, VALID]);
        assert!(filtered.mask().is_none() && filtered.nodata.is_some());
    }
}

#[test]
fn a_result_that_lands_on_nodata_stays_there_and_gets_a_mask() {
    let desk = Desk::new();
    let mut image = render(SIDE, SIDE, |x, y| {
        if is_outside_hole(y as usize * SIDE + x as usize) { ground(x, y).max(1) } else { 0 }
    });
    image.nodata = Some(0.0);
    desk.save("in.tif", &image);
    desk.json("wallis in.tif -o out.tif --mean 0", 0);
    let filtered = desk.image("out.tif");
    assert!(filtered.nodata.is_none() && filtered.valid_pixels() == VALID);
    assert!(values(&filtered).iter().filter(|&&value| value == 0.0).count() > SIDE * SIDE / 3);

    let mut crossing = Image::new(3, 1, 1, vec![-2i16, 2, 0]).unwrap();
    crossing.nodata = Some(0.0);
    desk.save("in.tif", &crossing);
    desk.json("upscale in.tif -o out.tif", 0);
    let large = desk.image("out.tif");
    assert!(
        values(&large)[1] == 0.0 && large.mask().unwrap()[..6] == [true, true, true, false, false, false]
    );
}

#[test]
fn a_warp_keeps_the_zeros_of_a_band_of_flags() {
    let desk = Desk::new();
    let with_flags = values(&scene([5.0, 3.0])).into_iter().flat_map(|level| [level as u8, 0]);
    desk.save("a.npy", &scene([0.0; 2]));
    desk.save("b.npy", &Image::new(SIDE, SIDE, 2, with_flags.collect()).unwrap());
    for command in ["match", "align"] {
        desk.json(&format!("{command} a.npy b.npy --band 1 --warp out.tif --resample nearest"), 0);
        let warped = desk.image("out.tif");
        assert!(values(&warped).iter().skip(1).step_by(2).all(|&flag| flag == 0.0));
        assert_eq!((warped.nodata, valid_in(&warped, 1)), (None, (SIDE - 5) * (SIDE - 3)));
    }
}

#[test]
fn a_pixel_without_data_in_a_mask_masks_nothing() {
    let desk = Desk::new();
    desk.save("a.tif", &scene([0.0; 2]));
    desk.save("b.tif", &scene([5.0, 3.0]));
    let ties = |clear: f32, nodata: Option<f64>| {
        let mut clouds = render(SIDE, SIDE, |x, _| if x < 100.0 { 1.0 } else { clear });
        clouds.nodata = nodata;
        desk.save("clouds.tif", &clouds);
        desk.json("match a.tif b.tif --method ncc --mask clouds.tif", 0)["tie_points"].as_u64().unwrap()
    };
    let masked = ties(0.0, None);
    assert!(masked < desk.json("match a.tif b.tif --method ncc", 0)["tie_points"].as_u64().unwrap());
    assert_eq!([ties(f32::NAN, None), ties(255.0, Some(255.0))], [masked; 2]);
}
