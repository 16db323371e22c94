//! Rasters mean to every command what they mean to GDAL.

mod gaps;
mod grids;
mod stacks;

use tiepoint::{Georeference, Image, Sample, Source};
use tiepoint_image::synthetic::{Texture, render};

use crate::Desk;

const SIDE: usize = 256;

/// The ground at a place in the pixels of scene A.
fn ground(x: f64, y: f64) -> u8 {
    u8::nearest(Texture(1).at(x, y))
}

/// A scene in UTM of `SIDE` pixels of 10 m, which is truly `shift` pixels right of and below where it is labelled.
fn scene(shift: [f64; 2]) -> Image {
    let mut image = render(SIDE, SIDE, |x, y| ground(x + shift[0], y + shift[1]));
    image.georeference = Some(placed([5e5, 10.0, 0.0, 4e6, 0.0, -10.0]));
    image
}

fn placed(geotransform: [f64; 6]) -> Georeference {
    let mut place = Georeference::default();
    place.keys = [[1, 1, 0, 2], [1024, 0, 1, 1], [3072, 0, 1, 32633]].concat();
    place.set_geotransform(geotransform);
    place
}

fn values(image: &Image) -> Vec<f64> {
    fn widened<T: Sample>(values: &[T]) -> Vec<f64> {
        values.iter().map(|&value| value.into()).collect()
    }
    tiepoint_image::with_samples!(image.samples(), values => widened(values))
}

impl Desk {
    /// Runs a command that must fail with one line that has `cause`.
    #[track_caller]
    fn assert_refuses_raster(&self, line: &str, cause: &str) {
        let done = self.run(line);
        assert!(done.status == 1 && done.stderr.contains(cause), "{line}: {}", done.stderr);
        assert_eq!(done.stderr.lines().count(), 1);
    }
}

#[test]
fn colours_go_along_through_every_filter() {
    let desk = Desk::new();
    let mut image = Image::new(16, 16, 4, (0..1024).map(|index| (index * 7) as u8).collect()).unwrap();
    for colours in [["Red", "Green", "Blue", "Undefined"], ["Blue", "Green", "Red", "NIR"]] {
        image.labels = vec![Default::default(); 4];
        image.labels.iter_mut().zip(colours).for_each(|(label, colour)| label.colour = colour.into());
        desk.save("in.tif", &image);
        for command in ["convert", "wallis", "upscale", "convolve --gaussian 1", "lapped forward"] {
            desk.json(&format!("{command} in.tif -o out.tif"), 0);
            let header = desk.image("out.tif").header();
            assert!([0, 1, 2, 3].map(|band| header.colour(band)) == colours && !header.alpha, "{command}");
        }
    }
}

#[test]
fn lapped_coefficients_in_a_tiff_know_their_options() {
    let (desk, image) = (Desk::new(), render(93, 75, ground));
    desk.save("in.tif", &image);
    desk.json("lapped forward in.tif --no-overlap --block 16 -o c.tif", 0);
    desk.json("convert c.tif -o copy.tif", 0);
    for options in ["", " --block 16", " --no-overlap --size 93x75"] {
        desk.json(&format!("lapped inverse copy.tif -o back.tif{options}"), 0);
        let back = desk.image("back.tif");
        assert!(back.lapped.is_none() && [back.width(), back.height()] == [93, 75]);
        assert!(values(&back).iter().zip(values(&image)).all(|(back, given)| (back - given).abs() < 0.01));
    }
    desk.assert_refuses_raster("lapped inverse c.tif -o o.npy --block 8", "blocks of 16, not 8");
    desk.assert_refuses_raster("lapped inverse c.tif -o o.npy --size 96x80", "93 x 75");
    desk.assert_refuses_raster("lapped forward in.tif --step 8 -o d.tif --preview d.tif", "two outputs");
    desk.json("lapped forward in.tif -o d.tif", 0);
    desk.assert_refuses_raster("lapped inverse d.tif -o o.npy --no-overlap", "with overlap");

    let mut bare = desk.image("c.tif");
    bare.lapped = None;
    desk.save("version1.tif", &bare);
    desk.json("lapped inverse version1.tif -o old.tif --block 16 --no-overlap --size 93x75", 0);
    assert!(desk.image("old.tif") == desk.image("back.tif"));
}
