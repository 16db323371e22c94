//! The features of one image as verification uses them, and a link between two features.

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};
use nalgebra::Matrix2;
use tiepoint_core::Result;
use tiepoint_image::Grey;

use super::grid::Point;
use crate::geometry::{Frame, Match};
use crate::sift::{DeviceFeatures, Keypoint};

/// Links nearer than this in pixels are the same point, found at two scales. Mirrors `pair.cuh`.
pub const SAME_POINT: f32 = 0.75;

/// One image of the pair.
pub struct Side<'a> {
    pub grey: &'a Grey<'a>,
    pub features: &'a DeviceFeatures,
    /// Those of `features`, on the host.
    pub keypoints: Cow<'a, [Keypoint]>,
}

impl<'a> Side<'a> {
    pub fn new(grey: &'a Grey<'a>, features: &'a DeviceFeatures) -> Result<Self> {
        Ok(Self { grey, features, keypoints: features.keypoints.read()? })
    }

    /// The first feature at the same place as this one. The others differ from it in direction only.
    fn place(&self, index: usize) -> u32 {
        let earlier = self.keypoints[..index].iter().rev();
        (index - earlier.take_while(|earlier| earlier.same_place(&self.keypoints[index])).count()) as u32
    }
}

/// A feature of A and a feature of B that may show the same point. Mirrors `Link` in `pair.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    /// The [places](Side::place) in A and B.
    places: [u32; 2],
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
    /// `None` if either feature lies next to pixels without data.
    pub fn new(sides: &[Side; 2], indices: [usize; 2], distance: f32) -> Option<Self> {
        let [a, b] = [0, 1].map(|side| &sides[side].keypoints[indices[side]]);
        let (sine, cosine) = (b.angle - a.angle).to_radians().sin_cos();
        (a.is_clear(sides[0].grey) && b.is_clear(sides[1].grey)).then(|| Self {
            places: [0, 1].map(|side| sides[side].place(indices[side])),
            a: a.position().into(),
            b: b.position().into(),
            similarity: Matrix2::new(cosine, -sine, sine, cosine) * (b.size / a.size),
            size: a.size.min(b.size),
            distance,
        })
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

    /// Takes both places of `link`, if both are free.
    pub fn claim(&mut self, link: &Link) -> bool {
        let ([in_a, in_b], [a, b]) = (&mut self.0, link.places.map(|place| place as usize));
        let free = !in_a[a] && !in_b[b];
        if free {
            (in_a[a], in_b[b]) = (true, true);
        }
        free
    }
}
