//! Versions of one small part of an image, side by side and enlarged so that each pixel shows.

use tiepoint_image::Image;

use crate::canvas::{Canvas, Rectangle};
use crate::layout::MARGIN;
use crate::legend::{NAME, NO_DATA, NUMBER};
use crate::thumbnail::alike;

const SIDE: usize = 512;
const GAP: usize = 20;
const TOP: usize = 92;

/// One version.
pub struct Closeup {
    /// At most 512 pixels on a side.
    pub image: Image,
    /// The first line above it.
    pub name: String,
    /// The second.
    pub note: String,
}

/// A picture of `versions` in grey, all with the stretch of the first.
pub fn closeups(versions: &[Closeup]) -> Image {
    let mut canvas = Canvas::new(2 * MARGIN + versions.len() * (SIDE + GAP) - GAP, TOP + SIDE + MARGIN);
    let sized = versions.iter().map(|Closeup { image, .. }| (image, [image.width(), image.height()]));
    let greys = alike(&sized.collect::<Vec<_>>());
    for ((Closeup { image, name, note }, grey), left) in
        versions.iter().zip(greys).zip((MARGIN..).step_by(SIDE + GAP))
    {
        let zoom = SIDE / image.width().max(image.height());
        let panel = Rectangle { left, top: TOP, width: zoom * image.width(), height: zoom * image.height() };
        canvas.fill(panel, |x, y| match grey[y / zoom * image.width() + x / zoom] {
            level if level.is_nan() => NO_DATA,
            level => [(255.0 * level).round() as u8; 3],
        });
        NAME.draw(&mut canvas, name, left as f32, 44);
        NUMBER.draw(&mut canvas, note, left as f32, 76);
    }
    canvas.into_image()
}

#[cfg(test)]
mod tests {
    use tiepoint_image::Samples;

    use super::*;

    #[test]
    fn versions_share_the_first_ones_stretch() {
        let version = |values: Vec<u8>| Closeup {
            image: Image::new(2, 1, 1, values).unwrap(),
            name: "a".into(),
            note: "b".into(),
        };
        let picture = closeups(&[version(vec![10, 20]), version(vec![12, 99])]);
        let Samples::U8(values) = picture.samples() else { panic!() };
        let level = |x: usize| values[3 * (TOP * picture.width() + MARGIN + x)];
        assert_eq!([0, SIDE - 1, SIDE + GAP, 2 * SIDE].map(level), [0, 255, 51, 255]);
    }
}
