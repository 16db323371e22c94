//! A tomogram: slices through its middle, over a chart.

use tiepoint_image::{Image, Samples};

use crate::canvas::{Canvas, Rectangle};
use crate::chart::{Chart, SIZE, chart};
use crate::layout::MARGIN;
use crate::legend::NAME;
use crate::thumbnail::alike;

const PANEL: usize = (SIZE[0] - 4 * MARGIN) / 3;
const TOP: usize = 58;

/// Three slices under their captions, at one scale and in one stretch, and then any `curve`.
pub fn tomogram(slices: [(&Image, &str); 3], curve: Option<&Chart>) -> Image {
    let longest = slices.iter().map(|(slice, _)| slice.width().max(slice.height())).max().unwrap_or(1);
    let scaled = |side: usize| (side * PANEL).div_ceil(longest);
    let sized = slices.map(|(slice, _)| (slice, [slice.width(), slice.height()].map(scaled)));
    let bottom = TOP + sized.iter().map(|(_, size)| size[1]).max().unwrap_or(1) + MARGIN;
    let mut canvas = Canvas::new(SIZE[0], bottom + curve.map_or(0, |_| SIZE[1]));
    for (index, greys) in alike(&sized).iter().enumerate() {
        let (left, [width, height]) = (MARGIN + index * (PANEL + MARGIN), sized[index].1);
        NAME.draw(&mut canvas, slices[index].1, left as f32, TOP - 14);
        canvas.fill(Rectangle { left, top: TOP, width, height }, |x, y| {
            [(255.0 * greys[y * width + x] + 0.5) as u8; 3]
        });
    }
    if let Some(Samples::U8(values)) = curve.map(chart).as_ref().map(Image::samples) {
        let area = Rectangle { left: 0, top: bottom, width: SIZE[0], height: SIZE[1] };
        canvas.fill(area, |x, y| values.as_chunks().0[y * SIZE[0] + x]);
    }
    canvas.into_image()
}
