//! The features of one image as verification uses them, and a link between two features.

use nalgebra::Matrix2;
use tiepoint_image::Grey;

use super::grid::Point;
use crate::geometry::{Frame, Match};
use crate::sift::Keypoint;

/// One image of the pair.
pub struct Side<'a> {
    pub grey: &'a Grey<'a>,
    pub keypoints: Vec<Keypoint>,
}

impl Side<'_> {
    /// The first feature at the same place as this one. The others differ from it in direction only.
    pub fn place(&self, index: usize) -> usize {
        let keypoints = &self.keypoints;
        index
            - keypoints[..index]
                .iter()
                .rev()
                .take_while(|earlier| earlier.same_place(&keypoints[index]))
                .count()
    }

    pub fn is_clear(&self, index: usize) -> bool {
        self.keypoints[index].is_clear(self.grey)
    }
}

/// A feature of A and a feature of B that may show the same point.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The [places](Side::place) in A and B.
    pub places: [usize; 2],
    pub a: Point,
    pub b: Point,
    /// The turn and zoom from A to B that the two features' directions and sizes suggest.
    pub similarity: Matrix2<f32>,
    /// The smaller of their sizes.
    pub size: f32,
    /// Between their descriptors.
    pub distance: f32,
}

impl Link {
    pub fn new(sides: &[Side; 2], indices: [usize; 2], distance: f32) -> Self {
        let [a, b]: [&Keypoint; 2] = [0, 1].map(|side| &sides[side].keypoints[indices[side]]);
        let (sine, cosine) = (b.angle - a.angle).to_radians().sin_cos();
        Self {
            places: [0, 1].map(|side| sides[side].place(indices[side])),
            a: a.position().into(),
            b: b.position().into(),
            similarity: Matrix2::new(cosine, -sine, sine, cosine) * (b.size / a.size),
            size: a.size.min(b.size),
            distance,
        }
    }

    pub fn in_frame(&self, frame: &Frame) -> Match {
        frame.pair(self.a.into(), self.b.into())
    }
}

/// The places of each image that a link holds already.
pub struct Taken([Vec<bool>; 2]);

impl Taken {
    pub fn none(sides: &[Side; 2]) -> Self {
        Self(sides.each_ref().map(|side| vec![false; side.keypoints.len()]))
    }

    pub fn holds(&self, side: usize, place: usize) -> bool {
        self.0[side][place]
    }

    /// Takes both places of `link`, if both are free.
    pub fn claim(&mut self, link: &Link) -> bool {
        let free = !self.holds(0, link.places[0]) && !self.holds(1, link.places[1]);
        if free {
            [0, 1].into_iter().for_each(|side| self.0[side][link.places[side]] = true);
        }
        free
    }
}
