//! The picture of an alignment: one image laid on the other in alternate squares, across which edges must run on.

use tiepoint_image::Image;

use crate::canvas::{Colour, mix};
use crate::layout::{Layout, MARGIN};
use crate::legend::NO_DATA;
use crate::thumbnail::thumbnail;
use crate::ties::{captioned, draw_label};

/// Squares along the longer side of the first image.
const SQUARES: usize = 8;
/// The black and the white of A and of B.
const INKS: [[Colour; 2]; 2] = [[[16, 16, 16], [250, 250, 250]], [[36, 14, 0], [255, 206, 130]]];

/// Draws B as it is, and A with `b_on_a` in alternate squares. A is grey and B amber.
///
/// `images` are A, B and `b_on_a`, which covers the same ground as A. They may be reductions of images of `sizes`.
pub fn overlay([a, b, b_on_a]: [&Image; 3], sizes: [[usize; 2]; 2], caption: &str) -> Image {
    let (mut canvas, Layout { panels: [left, right], .. }) = captioned([sizes[1], sizes[0]], caption, MARGIN);
    let inked = |image: usize, grey: f32| {
        if grey.is_nan() { NO_DATA } else { mix(INKS[image][0], INKS[image][1], grey) }
    };
    let own = thumbnail(b, left.width, left.height);
    draw_label(&mut canvas, left, "B", sizes[1]);
    canvas.fill(left, |x, y| inked(1, own[y * left.width + x]));

    let [under, over] = [a, b_on_a].map(|image| thumbnail(image, right.width, right.height));
    let side = right.width.max(right.height).div_ceil(SQUARES);
    draw_label(&mut canvas, right, "B on A", sizes[0]);
    canvas.fill(right, |x, y| {
        let index = y * right.width + x;
        if (x / side + y / side) % 2 == 1 && !over[index].is_nan() {
            inked(1, over[index])
        } else {
            inked(0, under[index])
        }
    });
    canvas.into_image()
}
