//! A photo to its landmarks: detection, a search from several starts for each view, and a verdict.

use rayon::prelude::*;
use tiepoint_core::{Context, Error, RefusalKind, Result};
use tiepoint_image::Image;
use tiepoint_image::pyramid::Pyramid;

use crate::asm::{LandmarkModel, View, WINDOW, gain, photo_from_window, window_from_square};
use crate::detect::{self, overlap};
use crate::frame::{Frame, Point, distance};

/// How a square differs from another.
#[derive(Clone, Copy)]
struct Perturbation {
    /// In sides of the square.
    offset: Point,
    /// In radians.
    roll: f32,
    scale: f32,
}

impl Perturbation {
    fn frame(self) -> Frame {
        Frame::polar(self.scale, self.roll, self.offset)
    }
}

/// Starts around the detector's square.
const STARTS: [Perturbation; 5] = [
    Perturbation { offset: Point::new(0.0, 0.0), roll: 0.0, scale: 1.0 },
    Perturbation { offset: Point::new(-0.12, 0.0), roll: 0.0, scale: 0.92 },
    Perturbation { offset: Point::new(0.12, 0.0), roll: 0.0, scale: 0.92 },
    Perturbation { offset: Point::new(0.0, -0.1), roll: 0.0, scale: 1.1 },
    Perturbation { offset: Point::new(0.0, 0.1), roll: 0.0, scale: 1.1 },
];
/// The best fit is repeated on windows that are a little apart, and the results are averaged.
const REPEATS: [Perturbation; 4] = [
    Perturbation { offset: Point::new(0.02, 0.02), roll: 0.03, scale: 1.03 },
    Perturbation { offset: Point::new(-0.02, 0.02), roll: -0.03, scale: 0.97 },
    Perturbation { offset: Point::new(0.02, -0.02), roll: -0.03, scale: 1.03 },
    Perturbation { offset: Point::new(-0.02, -0.02), roll: 0.03, scale: 0.97 },
];
/// Repeats that are further apart than this, in sides of the square, had a poor start, and are run again.
const SETTLED: f32 = 0.008;
/// Below this confidence a fit is not taken for a face. Other things score up to 0.33, and a face upside down 0.42.
const LEAST_CONFIDENCE: f32 = 0.48;
/// Once a face has this confidence, no smaller ones are sought.
pub(crate) const SURE: f32 = 0.6;
/// Below these there is a warning, for a frontal head and for a turned one.
const DOUBTFUL_FRONTAL: f64 = 0.75;
const DOUBTFUL_TURNED: f64 = 0.65;
/// The least side of the detector's square, in pixels. The pupils are about 0.4 of it apart.
const LEAST_SIDE: f32 = 60.0;

/// Which way a head is turned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias("yaw", "head pose"))]
pub enum Facing {
    /// To the camera.
    Front,
    /// The nose points to the photo's left.
    Left,
    /// The nose points to the photo's right.
    Right,
}

impl Facing {
    /// As a [`View`] has it.
    pub(crate) fn yaw_sign(self) -> i32 {
        i32::from(self == Self::Right) - i32::from(self == Self::Left)
    }

    /// `front`, `left` or `right`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Front => "front",
            Self::Left => "left",
            Self::Right => "right",
        }
    }
}

/// The points of a face in a photo.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Landmarks {
    /// In pixels, in the model's order.
    pub points: Vec<[f64; 2]>,
    /// False for each point that a head turned this way mostly hides, or that is outside the photo. Its place is a guess.
    pub visible: Vec<bool>,
    /// Which of the model's views fitted best.
    pub facing: Facing,
    /// 1 for a face that looks at its points as the training photos do. Below 0.48 there is no result.
    pub confidence: f64,
    /// The faces that were found. These are the points of the largest.
    pub faces: usize,
    /// The points that would be in sight, but are outside the photo.
    pub cut_off: usize,
}

/// A view of the model, fitted to a photo or to its mirror image.
#[derive(Clone)]
struct Fit<'a> {
    view: &'a View,
    /// Where the mean shape lies in the photo.
    frame: Frame,
    /// In the photo, in the view's order.
    points: Vec<Point>,
    score: f32,
}

/// Finds the landmarks of the largest face in `photo`, on the CPU.
///
/// Fails with [`Error::NoReliableResult`] and advice if there is no face, or it is too small or turned too far.
pub fn landmarks(context: &Context, model: &LandmarkModel, photo: &Image) -> Result<Landmarks> {
    landmarks_with_kind(context, model, photo).map_err(Error::without_kind)
}

/// As [`landmarks`], with the kind of a refusal.
pub fn landmarks_with_kind(context: &Context, model: &LandmarkModel, photo: &Image) -> Result<Landmarks> {
    context.stage("landmarks", || locate(model, &Pyramid::grey(photo)))
}

pub(crate) fn locate(model: &LandmarkModel, photo: &Pyramid<1>) -> Result<Landmarks> {
    let mut faces = Vec::<Fit>::new();
    for spots in detect::passes(photo)
        .map(|spots| spots.iter().map(|spot| spot.frame).collect())
        .chain([portraits(photo)])
    {
        for spot in spots {
            if !faces.iter().any(|face| face.score >= SURE && overlap(&face.frame, &spot)) {
                let fit = fit(model, photo, &spot);
                let is_beaten = |face: &Fit| overlap(&face.frame, &fit.frame) && face.score >= fit.score;
                if fit.score >= LEAST_CONFIDENCE && !faces.iter().any(is_beaten) {
                    faces.retain(|face| !overlap(&face.frame, &fit.frame));
                    faces.push(fit);
                }
            }
        }
        if faces.iter().any(|face| face.score >= SURE) {
            break;
        }
    }
    let Some(face) = faces.iter().max_by(|a, b| a.frame.scale().total_cmp(&b.frame.scale())) else {
        let advice = match [true, false]
            .map(|frontal| model.views.iter().any(|view| (view.yaw_sign == 0) == frontal))
        {
            [true, true] => "with the head turned by no more than 45° so that both eyes show",
            [true, false] => "from the front, which is all that this model knows",
            [false, _] => "with the head turned, which is all that this model knows",
        };
        return Err(RefusalKind::UnsuitablePhoto
            .error(format!("no face was found; retake the photo upright and in even light, {advice}")));
    };
    if face.frame.scale() < LEAST_SIDE {
        return Err(RefusalKind::UnsuitablePhoto.error(format!(
            "the face is only {:.0} pixels wide, and {LEAST_SIDE} are needed; retake the photo from closer by",
            face.frame.scale()
        )));
    }
    let found = face.landmarks(model, photo.size(), faces.len());
    if 8 * found.cut_off > found.points.len() {
        return Err(RefusalKind::UnsuitablePhoto
            .error("the photo's edge cuts the face; retake it with all of the face in it"));
    }
    Ok(found)
}

/// Where the face of a portrait is, for one that the detector misses.
fn portraits(photo: &Pyramid<1>) -> Vec<Frame> {
    let [width, height] = photo.size().map(|side| side as f32);
    let at = |(x, y, side): (f32, f32, f32)| {
        Frame::polar(side * width.min(height), 0.0, Point::new(x * width, y * height))
    };
    let places = [(0.5, 0.5), (0.5, 0.38), (0.38, 0.48), (0.62, 0.48)];
    [0.42, 0.6, 0.3].into_iter().flat_map(|side| places.map(|(x, y)| at((x, y, side)))).collect()
}

/// The part of a photo that the search sees.
struct Window {
    picture: Pyramid<1>,
    to_photo: Frame,
}

impl Window {
    fn around(photo: &Pyramid<1>, square: &Frame) -> Self {
        let (gain, to_photo) = (gain(photo, square), photo_from_window(square));
        Self { picture: Pyramid::new(to_photo.window(photo, [WINDOW; 2], gain)), to_photo }
    }

    fn search<'a>(&self, view: &'a View, start: &Frame) -> Fit<'a> {
        let shape =
            view.search(&self.picture, &view.stages, view.shape.placed(&window_from_square().after(start)));
        let score = view.score(&self.picture, &shape);
        Fit {
            view,
            frame: self.to_photo.after(&Frame::fit(&view.shape.mean, &shape)),
            points: shape.iter().map(|&point| self.to_photo.outer(point)).collect(),
            score: if score.is_finite() { score } else { 0.0 },
        }
    }
}

fn fit<'a>(model: &'a LandmarkModel, photo: &Pyramid<1>, square: &Frame) -> Fit<'a> {
    let has_mirror = !model.mirror.is_empty();
    let sides = model.views.iter().flat_map(|view| [(view, false), (view, true)]);
    let sides: Vec<_> =
        sides.filter(|&(view, mirrored)| !mirrored || (has_mirror && view.yaw_sign != 0)).collect();
    let best = |a: Fit<'a>, b: Fit<'a>| if b.score > a.score { b } else { a };
    let of_side = |&(view, mirrored): &(&'a View, bool)| {
        let window = Window::around(photo, &Frame { mirrored, ..*square });
        let search = |start: &Perturbation| window.search(view, &start.frame());
        STARTS.par_iter().map(search).reduce_with(best).expect("there are starts")
    };
    let rough = sides.par_iter().map(of_side).reduce_with(best).expect("a model has a view");
    if rough.score < 0.6 * LEAST_CONFIDENCE {
        return rough;
    }
    let (first, spread) = repeated(model, photo, rough);
    if spread > SETTLED { repeated(model, photo, first).0 } else { first }
}

/// The mean of the better repeats around `rough`, and how far the furthest is from it, in sides of the square.
fn repeated<'a>(model: &LandmarkModel, photo: &Pyramid<1>, rough: Fit<'a>) -> (Fit<'a>, f32) {
    let flips: &[bool] =
        if !model.mirror.is_empty() && rough.view.yaw_sign == 0 { &[false, true] } else { &[false] };
    let repeats: Vec<_> = flips.iter().flat_map(|&flip| REPEATS.map(|repeat| (flip, repeat))).collect();
    let repeat = |&(mirrored, repeat): &(bool, Perturbation)| {
        let square = rough.frame.after(&Frame { mirrored, ..repeat.frame() });
        let fit =
            Window::around(photo, &square).search(rough.view, &Frame::polar(1.0, 0.0, Point::default()));
        (if mirrored { model.unmirrored(&fit.points) } else { fit.points }, fit.score)
    };
    let fits: Vec<(Vec<Point>, f32)> = repeats.par_iter().map(repeat).collect();
    let best = fits.iter().map(|fit| fit.1).fold(f32::MIN, f32::max);
    let better: Vec<_> = fits.iter().filter(|fit| fit.1 >= best - 0.1).collect();
    let mean = |point: usize| better.iter().map(|fit| fit.0[point]).sum::<Point>() / better.len() as f32;
    let (points, score): (Vec<Point>, _) = (
        (0..model.points()).map(mean).collect(),
        better.iter().map(|fit| fit.1).sum::<f32>() / better.len() as f32,
    );
    let within: Vec<Point> = points.iter().map(|&point| rough.frame.inner(point)).collect();
    let frame = rough.frame.after(&Frame::fit(&rough.view.shape.mean, &within));
    let apart = |other: &[Point]| {
        other.iter().zip(&points).map(|(&a, &b)| distance(a, b)).sum::<f32>() / points.len() as f32
    };
    let spread = fits.iter().map(|fit| apart(&fit.0)).fold(apart(&rough.points), f32::max) / frame.scale();
    (Fit { view: rough.view, frame, points, score }, spread)
}

impl Fit<'_> {
    fn landmarks(&self, model: &LandmarkModel, size: [usize; 2], faces: usize) -> Landmarks {
        let point = |(point, index): (&Point, u32)| {
            ([point.re.into(), point.im.into()], self.view.seen.contains(&index))
        };
        let points: Vec<([f64; 2], bool)> = self.points.iter().zip(0..).map(point).collect();
        let points = if self.frame.mirrored { model.unmirrored(&points) } else { points };
        let is_inside =
            |point: &[f64; 2]| (0..2).all(|axis| (-0.5..size[axis] as f64).contains(&point[axis]));
        let cut_off = points.iter().filter(|(point, seen)| *seen && !is_inside(point)).count();
        let (points, visible) =
            points.into_iter().map(|(point, seen)| (point, seen && is_inside(&point))).unzip();
        let facing = match self.view.yaw_sign * if self.frame.mirrored { -1 } else { 1 } {
            0 => Facing::Front,
            1 => Facing::Right,
            _ => Facing::Left,
        };
        Landmarks { points, visible, facing, confidence: self.score.min(1.0).into(), faces, cut_off }
    }
}

impl Landmarks {
    /// What the user should know of them, if anything.
    pub fn warning(&self) -> Option<String> {
        let doubtful = if self.facing == Facing::Front { DOUBTFUL_FRONTAL } else { DOUBTFUL_TURNED };
        let warnings = [
            (self.faces > 1, format!("has {} faces, and the largest was taken", self.faces)),
            (self.cut_off > 0, format!("its edge cuts off {} of the points", self.cut_off)),
            (
                self.confidence < doubtful,
                "the points may be off; check them with --preview, or retake it uncovered and in even light"
                    .into(),
            ),
        ];
        warnings
            .into_iter()
            .filter_map(|(holds, warning)| holds.then_some(warning))
            .reduce(|first, second| format!("{first}; {second}"))
    }
}
