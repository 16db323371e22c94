//! Labelled faces, as training keeps them.

use tiepoint_core::{Error, Result};
use tiepoint_image::Image;
use tiepoint_image::pyramid::Pyramid;

use crate::asm::SQUARE;
use crate::asm::shape::ShapeModel;
use crate::frame::{Frame, Point, centroid, distance};
use crate::{Facing, detect};

/// The fewest and the most points of a layout.
pub const MIN_POINTS: usize = 3;
pub const MAX_POINTS: usize = 512;
/// The side of what is kept of a photo, in pixels.
const KEPT: usize = 420;

/// A labelled face. It keeps a small grey part of its photo.
pub struct Example {
    picture: Pyramid<1>,
    pub(super) points: Vec<Point>,
    visible: Vec<bool>,
    pub(super) facing: Facing,
    /// The detector's square, if it found the face.
    square: Option<Frame>,
}

impl Example {
    /// The face with these `points` in `photo`. `visible` says which are in sight, or is empty if all are.
    pub fn new(photo: &Image, points: &[[f64; 2]], visible: &[bool], facing: Facing) -> Result<Self> {
        let refuse = |problem: String| Err(Error::InvalidInput(problem));
        if !(MIN_POINTS..=MAX_POINTS).contains(&points.len()) || ![0, points.len()].contains(&visible.len()) {
            return refuse(format!(
                "{} points with {} marks of visibility were given; a layout has from {} to {} points",
                points.len(),
                visible.len(),
                MIN_POINTS,
                MAX_POINTS
            ));
        }
        let (width, height) = (photo.width() as f32, photo.height() as f32);
        let points: Vec<Point> = points.iter().map(|&[x, y]| Point::new(x as f32, y as f32)).collect();
        let near =
            |point: &Point| (point.re / width - 0.5).abs() < 1.0 && (point.im / height - 0.5).abs() < 1.0;
        let middle = centroid(&points);
        let radius = points.iter().map(|&point| distance(point, middle)).fold(0.0, f32::max);
        if let Some(Point { re, im }) = points.iter().find(|point| !near(point)) {
            return refuse(format!(
                "the point ({re}, {im}) is far outside the photo of {width} x {height} pixels"
            ));
        }
        if radius < 4.0 {
            return refuse(format!(
                "the points do not span a face in the photo of {width} x {height}; give them in its pixels"
            ));
        }
        let photo = Pyramid::grey(photo);
        let is_this = |square: &Frame| {
            distance(square.origin, middle) < 0.4 * square.scale() && radius < 1.5 * square.scale()
        };
        let square =
            detect::passes(&photo).find_map(|spots| spots.iter().map(|spot| spot.frame).find(is_this));
        let step = square.map_or(1.8 * radius, |square| square.scale()).max(1.3 * radius) / (1.2 * SQUARE);
        let kept = Frame::polar(step, 0.0, middle - Point::new(step, step) * (KEPT / 2) as f32);
        Ok(Self {
            picture: Pyramid::new(kept.window(&photo, [KEPT; 2], 1.0)),
            points: points.iter().map(|&point| kept.inner(point)).collect(),
            visible: if visible.is_empty() { vec![true; points.len()] } else { visible.to_vec() },
            facing,
            square: square.map(|square| Frame::new(square.linear / step, kept.inner(square.origin))),
        })
    }
}

/// An example, or its mirror image with the points renamed.
pub struct Labelled<'a> {
    pub(super) picture: &'a Pyramid<1>,
    /// In the picture.
    pub(super) points: Vec<Point>,
    pub(super) visible: Vec<bool>,
    detected: Option<Frame>,
    mirrored: bool,
}

impl<'a> Labelled<'a> {
    /// Mirrored by `partners`, unless they are none.
    pub fn of(example: &'a Example, partners: &[u32]) -> Self {
        let (mirrored, count) = (!partners.is_empty(), example.points.len());
        let order = || (0..count).map(|point| if mirrored { partners[point] as usize } else { point });
        Self {
            picture: &example.picture,
            points: order().map(|point| example.points[point]).collect(),
            visible: order().map(|point| example.visible[point]).collect(),
            detected: example.square.map(|square| Frame { mirrored, ..square }),
            mirrored,
        }
    }

    /// The points as they appear.
    fn shape(&self) -> Vec<Point> {
        self.points.iter().map(|&point| if self.mirrored { -point.conj() } else { point }).collect()
    }

    /// Where the detector's square would be, for a face of the `mean` shape.
    pub fn square(&self, mean: &[Point]) -> Frame {
        Frame { mirrored: self.mirrored, ..Frame::polar(1.0, 0.0, Point::default()) }
            .after(&Frame::fit(mean, &self.shape()))
    }

    pub fn picture_centre(&self) -> Point {
        Point::new(0.5, 0.5) * KEPT as f32
    }
}

/// The mean shape of `faces`, in the unit of the detector's square.
pub fn mean_shape(faces: &[Labelled]) -> Result<Vec<Point>> {
    let found: Vec<_> = faces.iter().filter_map(|face| Some((face, face.detected?))).collect();
    if found.is_empty() {
        return Err(Error::InvalidInput(
            "no face is detected at the points of any photo of one view; check the labels".into(),
        ));
    }
    let mean = |point: usize| {
        found.iter().map(|(face, square)| square.inner(face.points[point])).sum::<Point>()
            / found.len() as f32
    };
    let (start, shapes): (Vec<Point>, Vec<_>) =
        ((0..faces[0].points.len()).map(mean).collect(), faces.iter().map(Labelled::shape).collect());
    Ok(ShapeModel::mean_of(&shapes.iter().map(Vec::as_slice).collect::<Vec<_>>(), &start))
}

/// The examples whose labels look wrong: no face is detected there, or a point is far from where the others put it.
pub fn doubtful_examples(examples: &[Example]) -> Vec<usize> {
    let mut doubtful = Vec::new();
    for facing in [Facing::Front, Facing::Left, Facing::Right] {
        let alike = |index: &usize| {
            examples[*index].facing == facing && examples[*index].points.len() == examples[0].points.len()
        };
        let indices: Vec<usize> = (0..examples.len()).filter(alike).collect();
        let faces: Vec<_> = indices.iter().map(|&index| Labelled::of(&examples[index], &[])).collect();
        let mean = mean_shape(&faces).unwrap_or_default();
        let fits = |face: &Labelled, detected: Frame| {
            let square = face.square(&mean);
            let is_near = |(&point, &usual): (&Point, &Point)| distance(square.inner(point), usual) < 0.25;
            (square.scale() / detected.scale()).ln().abs() < 0.5 && face.points.iter().zip(&mean).all(is_near)
        };
        let is_sound = |face: &Labelled| face.detected.is_some_and(|detected| fits(face, detected));
        doubtful
            .extend(indices.into_iter().zip(&faces).filter(|(_, face)| !is_sound(face)).map(|each| each.0));
    }
    doubtful.sort_unstable();
    doubtful
}
