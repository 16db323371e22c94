//! The files that whole commands are timed on. Scenes too large for memory are written while they are made.

use std::path::Path;

use tiepoint::{Context, Header, Image, Rect, Result, Sample, SampleType, Source};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_io::Output;

use crate::scenes::SHIFT;

/// A 16-bit texture, shifted.
struct Scene {
    side: usize,
    shift: [f64; 2],
}

impl Source for Scene {
    fn header(&self) -> Header {
        Header::new([self.side; 2], 1, SampleType::U16)
    }

    fn read(&self, window: Rect) -> Result<Image> {
        let ([width, height], [left, top]) =
            (window.size(), [0, 1].map(|axis| window.start[axis] as f64 + self.shift[axis]));
        Ok(render(width, height, |x, y| u16::nearest(2000.0 + 8.0 * Texture(0).at(x + left, y + top))))
    }
}

/// Writes `a.tif` and `b.tif` to `folder`.
pub fn write(context: &Context, folder: &Path, side: usize) -> Result<()> {
    [("a.tif", [0.0; 2]), ("b.tif", SHIFT)].into_iter().try_for_each(|(name, shift)| {
        let output = Output::create(&folder.join(name), &[])?;
        context.install(|| tiepoint_io::write_source(context, &output, &Scene { side, shift }))?.0.commit()
    })
}

/// Writes `front.jpg` and `side.jpg` to `folder`.
pub fn write_head(context: &Context, folder: &Path) -> Result<()> {
    let head = tiepoint_face::synthetic::Head::new(context, 3)?;
    [("front.jpg", 0.0), ("side.jpg", 42.0)].into_iter().try_for_each(|(name, yaw)| {
        tiepoint::write_image(&folder.join(name), &head.photo(yaw, [3000, 4000]).0).map(drop)
    })
}
