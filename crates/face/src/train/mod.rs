//! A landmark model from labelled photos, in any layout of points.
//!
//! Frontal photos give one view and turned heads another. If the layout is symmetric, mirror images double the first
//! and join both sides in the second.

mod augment;
mod stages;

use rand::Rng;
use rayon::prelude::*;
use tiepoint_core::{Context, Error, Result, seeded_rng};
use tiepoint_image::Image;

use self::augment::Head;
pub(crate) use self::augment::normal;
use crate::asm::shape::ShapeModel;
use crate::asm::{LandmarkModel, SQUARE};
use crate::frame::{Frame, Point, centroid, distance};
use crate::pyramid::Pyramid;
use crate::{Facing, detect};

/// The fewest and the most points of a layout.
const POINTS: [usize; 2] = [3, 512];
/// The fewest photos of a view.
const LEAST_PHOTOS: usize = 4;
/// The side of what is kept of a photo, in pixels.
const KEPT: usize = 420;
const SAMPLE_BYTES: usize = 100_000;
/// What a turned head is taken to be turned by, in radians. It sets only the depth by which samples are turned further.
const USUAL_TURN: f32 = 0.7;

/// How to train.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TrainOptions {
    /// The altered copies of photos that each view learns from, at 100 KB each; 8,000 by default.
    pub samples: usize,
    /// Seeds the alterations.
    pub seed: u64,
}

impl Default for TrainOptions {
    fn default() -> Self {
        Self { samples: 8000, seed: 0 }
    }
}

impl TrainOptions {
    /// Fails if an option is out of its range.
    pub fn check(&self) -> Result<()> {
        Error::require((200..=100_000).contains(&self.samples), "samples", self.samples, "from 200 to 100000")
    }
}

/// A labelled face. It keeps a small grey part of its photo.
pub struct Example {
    picture: Pyramid<1>,
    points: Vec<Point>,
    visible: Vec<bool>,
    facing: Facing,
    /// The detector's square, if it found the face.
    square: Option<Frame>,
}

impl Example {
    /// The face with these `points` in `photo`. `visible` says which are in sight, or is empty if all are.
    pub fn new(photo: &Image, points: &[[f64; 2]], visible: &[bool], facing: Facing) -> Result<Self> {
        let refuse = |problem: String| Err(Error::InvalidInput(problem));
        if !(POINTS[0]..=POINTS[1]).contains(&points.len()) || ![0, points.len()].contains(&visible.len()) {
            return refuse(format!(
                "{} points with {} marks of visibility were given; a layout has from {} to {} points",
                points.len(),
                visible.len(),
                POINTS[0],
                POINTS[1]
            ));
        }
        let (width, height) = (photo.width() as f32, photo.height() as f32);
        let points: Vec<Point> = points.iter().map(|&[x, y]| Point::new(x as f32, y as f32)).collect();
        let near =
            |point: &Point| (point.re / width - 0.5).abs() < 1.0 && (point.im / height - 0.5).abs() < 1.0;
        let middle = centroid(&points);
        let radius = points.iter().map(|&point| distance(point, middle)).fold(0.0, f32::max);
        if !points.iter().all(near) || radius < 4.0 {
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
            picture: Pyramid::new(photo.window(&kept, [KEPT; 2], 1.0)),
            points: points.iter().map(|&point| kept.inner(point)).collect(),
            visible: if visible.is_empty() { vec![true; points.len()] } else { visible.to_vec() },
            facing,
            square: square.map(|square| Frame::new(square.turn / step, kept.inner(square.origin))),
        })
    }
}

/// An example, or its mirror image with the points renamed.
pub(crate) struct Labelled<'a> {
    picture: &'a Pyramid<1>,
    /// In the picture.
    points: Vec<Point>,
    visible: Vec<bool>,
    detected: Option<Frame>,
    mirrored: bool,
}

impl<'a> Labelled<'a> {
    /// Mirrored by `partners`, unless they are none.
    fn of(example: &'a Example, partners: &[u32]) -> Self {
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
    fn square(&self, mean: &[Point]) -> Frame {
        Frame { mirrored: self.mirrored, ..Frame::polar(1.0, 0.0, Point::default()) }
            .after(&Frame::fit(mean, &self.shape()))
    }

    fn picture_centre(&self) -> Point {
        Point::new(0.5, 0.5) * KEPT as f32
    }
}

/// The mean shape of `faces`, in the unit of the detector's square.
fn mean_shape(faces: &[Labelled]) -> Result<Vec<Point>> {
    let found: Vec<_> = faces.iter().filter_map(|face| Some((face, face.detected?))).collect();
    if found.is_empty() {
        return Err(Error::InvalidInput("the detector finds no face at the points of any photo of one view; check that they are the photos' own".into()));
    }
    let mean = |point: usize| {
        found.iter().map(|(face, square)| square.inner(face.points[point])).sum::<Point>()
            / found.len() as f32
    };
    let (start, shapes): (Vec<Point>, Vec<_>) =
        ((0..faces[0].points.len()).map(mean).collect(), faces.iter().map(Labelled::shape).collect());
    Ok(ShapeModel::mean_of(&shapes.iter().map(Vec::as_slice).collect::<Vec<_>>(), &start))
}

/// Each point's partner across the middle of a frontal `mean`; none if some point has no partner.
fn partners(mean: &[Point]) -> Vec<u32> {
    let (count, middle) = (mean.len(), centroid(mean));
    let mut pairs: Vec<(f32, usize, usize)> = (0..count)
        .flat_map(|a| (a..count).map(move |b| (distance(mean[a] - middle, -(mean[b] - middle).conj()), a, b)))
        .filter(|pair| pair.0 < 0.06)
        .collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut partners = vec![None; count];
    for (_, a, b) in pairs {
        if partners[a].or(partners[b]).is_none() {
            (partners[a], partners[b]) = (Some(b as u32), Some(a as u32));
        }
    }
    partners.into_iter().collect::<Option<_>>().unwrap_or_default()
}

/// Each point's depth in the view of `turn`, from the means of the front and of a turned view; 0 without both.
fn depths(means: &[(i32, Vec<Point>)], turn: i32) -> Vec<f32> {
    let [(0, front), (side, turned), ..] = means else { return vec![0.0; means[0].1.len()] };
    let centred = |shape: &[Point]| {
        let middle = centroid(shape);
        let height = shape.iter().map(|point| (point.im - middle.im).powi(2)).sum::<f32>().sqrt();
        (shape.iter().map(|point| point.re - middle.re).collect::<Vec<_>>(), height)
    };
    let ((front, height), (turned, turned_height)) = (centred(front), centred(turned));
    let ((sine, cosine), own) = ((*side as f32 * USUAL_TURN).sin_cos(), turn as f32 * USUAL_TURN);
    let depth = |(x, seen): (&f32, &f32)| {
        (seen * height / turned_height - x * cosine) / sine * own.cos() - x * own.sin()
    };
    front.iter().zip(&turned).map(depth).collect()
}

/// Trains a model on the CPU.
pub fn train(context: &Context, examples: &[Example], options: &TrainOptions) -> Result<LandmarkModel> {
    options.check()?;
    if options.samples * SAMPLE_BYTES > context.memory() {
        let needed = options.samples * SAMPLE_BYTES / 1_000_000;
        return Err(Error::OutOfMemory(format!(
            "{} samples need {needed} MB; lower --samples or raise --memory",
            options.samples
        )));
    }
    if examples.is_empty() || examples.iter().any(|example| example.points.len() != examples[0].points.len())
    {
        return Err(Error::InvalidInput(
            "training needs photos that all have the same number of points".into(),
        ));
    }
    let facing = |facing: Facing, partners: &[u32]| -> Vec<Labelled> {
        examples
            .iter()
            .filter(|example| example.facing == facing)
            .map(|example| Labelled::of(example, partners))
            .collect()
    };
    let fronts = facing(Facing::Front, &[]);
    let mirror = if fronts.is_empty() { Vec::new() } else { partners(&mean_shape(&fronts)?) };
    let mut groups = vec![(0, fronts), (1, facing(Facing::Right, &[]))];
    if mirror.is_empty() {
        groups.push((-1, facing(Facing::Left, &[])));
    } else {
        groups[0].1.extend(facing(Facing::Front, &mirror));
        groups[1].1.extend(facing(Facing::Left, &mirror));
    }
    groups.retain(|(_, faces)| !faces.is_empty());
    if let Some((turn, _)) = groups.iter().find(|(_, faces)| faces.len() < LEAST_PHOTOS) {
        let view = if *turn == 0 { "frontal" } else { "turned" };
        return Err(Error::InvalidInput(format!(
            "there are too few {view} photos; give {LEAST_PHOTOS} at the least, or none"
        )));
    }
    let means =
        groups.iter().map(|(turn, faces)| Ok((*turn, mean_shape(faces)?))).collect::<Result<Vec<_>>>()?;
    let view = |((turn, faces), (_, mean)): (&(i32, Vec<Labelled>), &(i32, Vec<Point>))| {
        let is_seen =
            |&point: &u32| 2 * faces.iter().filter(|face| face.visible[point as usize]).count() > faces.len();
        let seen: Vec<u32> = (0..mean.len() as u32).filter(is_seen).collect();
        if seen.len() < POINTS[0] {
            return Err(Error::InvalidInput(
                "nearly all points are marked hidden; 1 marks one that is in sight".into(),
            ));
        }
        let yaws = [[-0.2, 0.35], [-0.28, 0.28], [-0.35, 0.2]][(turn + 1) as usize];
        let head = Head { mean, depths: &depths(&means, *turn), seen: &seen, yaws };
        let sample = |index: usize| {
            let mut rng = seeded_rng(options.seed ^ (index as u64) << 24);
            let other = faces[rng.random_range(0..faces.len())].picture;
            context.step("augment", index, options.samples)?;
            Ok(augment::sample(&mut rng, &head, &faces[index * faces.len() / options.samples], other))
        };
        let samples: Vec<_> = context
            .stage("augment", || (0..options.samples).into_par_iter().map(sample).collect::<Result<_>>())?;
        context.stage("train", || stages::learn(context, &samples, *turn, mean, seen.clone(), options.seed))
    };
    Ok(LandmarkModel { views: groups.iter().zip(&means).map(view).collect::<Result<_>>()?, mirror })
}
