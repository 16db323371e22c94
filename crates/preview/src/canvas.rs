//! An RGB picture, and the shapes that are drawn on it. Whatever falls outside is clipped.

use rayon::prelude::*;
use tiepoint_image::Image;

/// Red, green and blue, in sRGB.
pub type Colour = [u8; 3];

pub const PAPER: Colour = [255, 255, 255];
/// Behind what a panel shows.
pub const BACKDROP: Colour = [246, 247, 249];
pub const INK: Colour = [28, 32, 38];
pub const FAINT_INK: Colour = [104, 112, 122];

const ROWS_FOR_A_THREAD: usize = 32;

/// Whole pixels of a picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rectangle {
    pub left: usize,
    pub top: usize,
    pub width: usize,
    pub height: usize,
}

pub struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<Colour>,
}

/// The colour that is `share` (0 to 1) of the way from `under` to `over`.
pub fn mix(under: Colour, over: Colour, share: f32) -> Colour {
    std::array::from_fn(|band| {
        (f32::from(under[band]) * (1.0 - share) + f32::from(over[band]) * share + 0.5) as u8
    })
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, pixels: vec![PAPER; width * height] }
    }

    pub fn blend(&mut self, x: i64, y: i64, colour: Colour, opacity: f32) {
        if (0..self.width as i64).contains(&x) && (0..self.height as i64).contains(&y) {
            let pixel = &mut self.pixels[y as usize * self.width + x as usize];
            *pixel = mix(*pixel, colour, opacity.clamp(0.0, 1.0));
        }
    }

    /// Gives each pixel of `area` the colour for its column and row within it.
    pub fn fill(&mut self, area: Rectangle, colour_at: impl Fn(usize, usize) -> Colour + Sync) {
        let rows = self.pixels.par_chunks_exact_mut(self.width).skip(area.top).take(area.height);
        rows.enumerate().with_min_len(ROWS_FOR_A_THREAD).for_each(|(y, row)| {
            for (x, pixel) in row.iter_mut().skip(area.left).take(area.width).enumerate() {
                *pixel = colour_at(x, y);
            }
        });
    }

    /// An anti-aliased disc. Its centre must be near the picture.
    pub fn disc(&mut self, [centre_x, centre_y]: [f32; 2], radius: f32, colour: Colour, opacity: f32) {
        let span = |centre: f32| (centre - radius).floor() as i64..=(centre + radius).floor() as i64;
        for y in span(centre_y) {
            for x in span(centre_x) {
                let distance =
                    ((x as f32 + 0.5 - centre_x).powi(2) + (y as f32 + 0.5 - centre_y).powi(2)).sqrt();
                self.blend(x, y, colour, opacity * (radius + 0.5 - distance).min(1.0));
            }
        }
    }

    /// An anti-aliased line of one pixel. Its ends must be near the picture.
    pub fn line(&mut self, [from, to]: [[f32; 2]; 2], colour: Colour, opacity: f32) {
        let along = usize::from((to[1] - from[1]).abs() > (to[0] - from[0]).abs());
        let slope = (to[1 - along] - from[1 - along]) / (to[along] - from[along]);
        for step in from[along].min(to[along]) as i64..from[along].max(to[along]) as i64 {
            let across = from[1 - along] + slope * (step as f32 + 0.5 - from[along]) - 0.5;
            for (side, share) in [(0, 1.0 - across.fract()), (1, across.fract())] {
                let at = [step, across as i64 + side];
                self.blend(at[along], at[1 - along], colour, opacity * share);
            }
        }
    }

    pub fn into_image(self) -> Image {
        Image::new(self.width, self.height, 3, self.pixels.into_flattened())
            .expect("a picture is within the limits")
    }
}
