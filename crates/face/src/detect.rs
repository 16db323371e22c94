//! Where faces may be: SeetaFace's funnel-structured cascade (Wu, Kan, He, Shan and Chen, 2017), by the `rustface` crate.
//!
//! Its threshold is set low, to catch turned heads. What it finds is only a start, which the shape model must confirm.

use std::sync::LazyLock;

use rayon::prelude::*;
use tiepoint_image::pyramid::Pyramid;

use crate::frame::{Frame, Point, distance};

static CASCADE: LazyLock<rustface::Model> = LazyLock::new(|| {
    rustface::read_model(&include_bytes!("../data/seeta_fd_frontal_v1.0.bin")[..])
        .expect("the embedded cascade is whole")
});
/// The long side of the photo in each pass. The smallest face of a pass is 40 pixels wide.
const SIDES: [f32; 3] = [280.0, 700.0, 1600.0];
/// The cascade bears a roll of about 15°.
const ROLLS: [f32; 3] = [0.0, -0.45, 0.45];
/// Around the photo, for a face that fills it.
const MARGIN: f32 = 24.0;
/// The most places that a pass gives.
const MOST: usize = 12;

/// A square around a face, from the brows to the mouth.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    /// From the unit square around the origin.
    pub frame: Frame,
    pub score: f64,
}

/// The places of each pass, the likeliest first. Later passes find smaller faces, and take longer.
pub fn passes(photo: &Pyramid<1>) -> impl Iterator<Item = Vec<Spot>> {
    let long = photo.size()[0].max(photo.size()[1]) as f32;
    let useful = (0..SIDES.len()).take_while(move |&pass| pass == 0 || SIDES[pass - 1] < long);
    useful.map(move |pass| {
        let rolls = if pass + 1 < SIDES.len() { &ROLLS[..] } else { &ROLLS[..1] };
        let largest = pass.checked_sub(1).map(|before| 80.0 * SIDES[pass] / SIDES[before]);
        let mut spots: Vec<Spot> =
            rolls.par_iter().flat_map_iter(|&roll| scan(photo, long / SIDES[pass], roll, largest)).collect();
        spots.sort_by(|a, b| b.score.total_cmp(&a.score));
        spots.truncate(MOST);
        spots
    })
}

/// Whether two squares are around one face.
pub fn overlap(a: &Frame, b: &Frame) -> bool {
    distance(a.origin, b.origin) < 0.5 * a.scale().max(b.scale())
}

fn scan(photo: &Pyramid<1>, step: f32, roll: f32, largest: Option<f32>) -> Vec<Spot> {
    let half = |size: [usize; 2]| Point::new(size[0] as f32 - 1.0, size[1] as f32 - 1.0) / 2.0;
    let size = photo.size().map(|side| (side as f32 / step + 2.0 * MARGIN) as usize);
    let rolled = Frame::polar(step, roll, half(photo.size()));
    let frame = rolled.after(&Frame::polar(1.0, 0.0, -half(size)));
    // The cascade skips windows of low contrast.
    let levels = Frame::polar(photo.size()[0].min(photo.size()[1]) as f32, 0.0, rolled.origin).levels(photo);
    let window = frame.window(photo, size, (200.0 / levels[levels.len() * 9 / 10]).clamp(1.0, 8.0));
    let mut detector = rustface::create_detector_with_model(CASCADE.clone());
    detector.set_score_thresh(0.1);
    detector
        .set_slide_window_step(if largest.is_some() { 4 } else { 2 }, if largest.is_some() { 4 } else { 2 });
    largest.into_iter().for_each(|largest| detector.set_max_face_size(largest as u32));
    let found = detector.detect(&rustface::ImageData::new(
        window.pixels.as_flattened(),
        size[0] as u32,
        size[1] as u32,
    ));
    let spot = |face: &rustface::FaceInfo| {
        let (corner, side) =
            (Point::new(face.bbox().x() as f32, face.bbox().y() as f32), face.bbox().width() as f32);
        Spot {
            frame: frame.after(&Frame::polar(side, 0.0, corner + Point::new(side, side) / 2.0)),
            score: face.score(),
        }
    };
    found.iter().map(spot).collect()
}
