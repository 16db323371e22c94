//! An active shape model: each point looks around itself and votes for a move, and the shape model decides.
//!
//! A [`Stage`] has a linear model for each point, from the [descriptor](descriptor) around it to its votes. A learned
//! gain weighs all votes and the present coefficients into one move, so that a point on a bare cheek counts for little.
//! The result is brought back within the [shape model](shape)'s bounds. Stages go from coarse to fine.

pub mod descriptor;
mod file;
pub mod shape;

use nalgebra::{DMatrix, DVector, DVectorView};
use tiepoint_image::pyramid::Pyramid;

use self::descriptor::describe;
use self::shape::{ShapeModel, as_points};
use crate::frame::{Frame, Point};

/// The search works on a window of this side, in which the detector's square has a side of [`SQUARE`].
pub const WINDOW: usize = 272;
pub const SQUARE: f32 = 180.0;
/// The window's median grey within the square.
pub const EXPOSURE: f32 = 120.0;

/// What brings the `square` of `photo` to that grey.
pub fn gain(photo: &Pyramid<1>, square: &Frame) -> f32 {
    let levels = square.levels(photo);
    EXPOSURE / levels[levels.len() / 2].max(4.0)
}

/// From the detector's square to the window.
pub fn window_from_square() -> Frame {
    Frame::polar(SQUARE, 0.0, Point::new(0.5, 0.47) * WINDOW as f32)
}

/// From the window to the photo in which the detector's square is at `square`.
pub fn photo_from_window(square: &Frame) -> Frame {
    let inner = window_from_square();
    square.after(&Frame::polar(1.0 / SQUARE, 0.0, inner.inner(Point::default())))
}

/// A trained model that finds landmarks.
#[derive(Clone, Debug, PartialEq)]
#[doc(alias("active shape model", "ASM"))]
pub struct LandmarkModel {
    /// Each point's partner in a mirror; empty if the layout is not symmetric.
    pub(crate) mirror: Vec<u32>,
    pub(crate) views: Vec<View>,
}

/// The model for heads that are turned one way.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// 0 from the front, 1 with the nose to the right, −1 to the left.
    pub yaw_sign: i32,
    pub shape: ShapeModel,
    /// The points that are mostly in sight, in rising order. Only they vote.
    pub seen: Vec<u32>,
    pub stages: Vec<Stage>,
    pub judge: Judge,
}

/// One step of the search.
#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    /// Between the samples of a patch, in the shape model's unit.
    pub step: f32,
    /// For each point that is seen, some columns that turn its descriptor into votes.
    pub voters: DMatrix<f32>,
    /// From all votes, the coefficients and 1 to the move of each point.
    pub gain: DMatrix<f32>,
}

/// Says whether points are where they belong.
#[derive(Clone, Debug, PartialEq)]
pub struct Judge {
    pub step: f32,
    /// For each point that is seen, a column that turns its descriptor into about 1 in place and 0 elsewhere.
    pub voters: DMatrix<f32>,
    /// The mean of those for a usual fit of a training photo.
    pub usual: f32,
}

impl View {
    /// The votes of the points of `shape`, for one column or several of `voters` each.
    fn votes(&self, picture: &Pyramid<1>, shape: &[Point], step: Point, voters: &DMatrix<f32>) -> Vec<f32> {
        let (each, mut votes) = (voters.ncols() / self.seen.len(), Vec::with_capacity(voters.ncols()));
        for &point in &self.seen {
            let descriptor = describe(picture, shape[point as usize], step);
            let descriptor = DVectorView::from_slice(&descriptor, descriptor.len());
            (0..each).for_each(|_| votes.push(voters.column(votes.len()).dot(&descriptor)));
        }
        votes
    }

    /// What the gain of a stage takes.
    pub fn evidence(votes: impl Iterator<Item = f32>, coefficients: &DVector<f32>) -> DVector<f32> {
        DVector::from_vec(votes.chain(coefficients.iter().copied()).chain([1.0]).collect())
    }

    /// `shape`, which lies at `frame`, after `moves`.
    pub fn moved(&self, shape: &[Point], frame: &Frame, moves: &[f32]) -> Vec<Point> {
        let moved: Vec<Point> =
            shape.iter().zip(as_points(moves)).map(|(point, by)| point + frame.linear * by).collect();
        self.shape.constrain(&moved)
    }

    /// Runs `stages` from `shape`.
    pub fn search(&self, picture: &Pyramid<1>, stages: &[Stage], shape: Vec<Point>) -> Vec<Point> {
        stages.iter().fold(shape, |shape, stage| {
            let (frame, coefficients) = self.shape.parameters(&shape);
            let votes = self.votes(picture, &shape, frame.linear * stage.step, &stage.voters);
            self.moved(
                &shape,
                &frame,
                (&stage.gain * Self::evidence(votes.into_iter(), &coefficients)).as_slice(),
            )
        })
    }

    /// About 1 for a fit as good as those of the training photos, and 0 where there is no face.
    pub fn score(&self, picture: &Pyramid<1>, shape: &[Point]) -> f32 {
        let step = Frame::fit(&self.shape.mean, shape).linear * self.judge.step;
        let votes = self.votes(picture, shape, step, &self.judge.voters);
        votes.iter().sum::<f32>() / votes.len() as f32 / self.judge.usual
    }
}

impl LandmarkModel {
    /// The number of its points.
    pub fn points(&self) -> usize {
        self.views[0].shape.mean.len()
    }

    /// What the points of a mirror image are in the photo itself.
    pub(crate) fn unmirrored<T: Copy>(&self, points: &[T]) -> Vec<T> {
        self.mirror.iter().map(|&partner| points[partner as usize]).collect()
    }
}
