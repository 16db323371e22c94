//! The features of one image as verification uses them, and a correspondence between two features.

use std::borrow::Cow;
use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use nalgebra::Matrix2;
use tiepoint_core::{Context, Result};
use tiepoint_image::Grey;

use super::grid::{Grid, Point};
use crate::block::Resident;
use crate::descriptors::{DescriptorMatch, mutual_matches};
use crate::geometry::{Frame, Match};
use crate::sift::{DeviceFeatures, Keypoint};

/// Correspondences nearer than this in pixels are the same point, found at two scales. Mirrors `pair.cuh`.
pub const SAME_POINT: f32 = 0.75;
const RATIO: f64 = 0.8;
const DESCRIPTOR_LENGTH: f32 = 512.0;

/// One image of the pair.
pub struct Side<'a> {
    pub size: [usize; 2],
    /// Its pixels, unless all its features are known to lie clear of gaps.
    pub grey: Option<&'a Grey<'a>>,
    pub features: &'a DeviceFeatures,
    /// Those of `features`, on the host.
    pub keypoints: Cow<'a, [Keypoint]>,
    pub grid: OnceLock<Grid>,
}

impl<'a> Side<'a> {
    pub fn new(grey: &'a Grey<'a>, features: &'a DeviceFeatures) -> Result<Self> {
        let keypoints = features.keypoints.read()?;
        Ok(Self { size: grey.size(), grey: Some(grey), features, keypoints, grid: OnceLock::new() })
    }

    /// A photo of a block.
    pub fn of(photo: &'a Resident) -> Self {
        let keypoints = Cow::Borrowed(&photo.keypoints[..]);
        Self { size: photo.size, grey: None, features: &photo.features, keypoints, grid: OnceLock::new() }
    }

    /// Of the keypoints.
    pub fn grid(&self) -> &Grid {
        let points = self.keypoints.iter().map(|keypoint| Point::from(keypoint.position()));
        self.grid.get_or_init(|| Grid::new(self.size, points, 2.0))
    }

    /// The first feature at the same place as this one. The others differ from it in direction only.
    pub fn place(&self, index: usize) -> u32 {
        let earlier = self.keypoints[..index].iter().rev();
        (index - earlier.take_while(|earlier| earlier.same_place(&self.keypoints[index])).count()) as u32
    }
}

/// A feature of A and a feature of B that may show the same point. Mirrors `Correspondence` in `pair.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Correspondence {
    /// The [places](Side::place) in A and B.
    pub places: [u32; 2],
    pub a: Point,
    pub b: Point,
    /// The rotation and scale from A to B that the two features' directions and sizes suggest.
    pub similarity: Matrix2<f32>,
    /// The smaller of their sizes.
    pub size: f32,
    /// How alike they look, up to 1.
    pub score: f32,
}

impl Correspondence {
    /// `None` if either feature lies next to pixels without data.
    pub fn new(sides: &[Side; 2], indices: [usize; 2], distance: f32) -> Option<Self> {
        let [a, b] = [0, 1].map(|side| &sides[side].keypoints[indices[side]]);
        let (sine, cosine) = (b.angle - a.angle).to_radians().sin_cos();
        [a, b].iter().zip(sides).all(|(own, side)| side.grey.is_none_or(|grey| own.is_clear(grey))).then(
            || Self {
                places: [0, 1].map(|side| sides[side].place(indices[side])),
                a: a.position().into(),
                b: b.position().into(),
                similarity: Matrix2::new(cosine, -sine, sine, cosine) * (b.size / a.size),
                size: a.size.min(b.size),
                score: 1.0 - 0.5 * (distance / DESCRIPTOR_LENGTH).powi(2),
            },
        )
    }

    /// `a` or `b`.
    pub fn point(&self, side: usize) -> Point {
        [self.a, self.b][side]
    }
}

pub fn in_frame(frame: &Frame, correspondences: &[Correspondence]) -> Vec<Match> {
    correspondences
        .iter()
        .map(|correspondence| Match {
            a: frame.point(0, correspondence.a.cast()),
            b: frame.point(1, correspondence.b.cast()),
        })
        .collect()
}

/// The features that match by their appearance alone.
pub fn by_descriptors(context: &Context, [a, b]: [&DeviceFeatures; 2]) -> Result<Vec<DescriptorMatch>> {
    mutual_matches(context, &a.descriptors, &b.descriptors, RATIO)
}

/// One correspondence for each place that is `found`, the most distinct first.
pub fn distinct(sides: &[Side; 2], mut found: Vec<DescriptorMatch>) -> Vec<Correspondence> {
    found.sort_by_cached_key(|found| found.ratio.to_bits());
    let mut taken = Taken::none(sides);
    let correspondences =
        found.iter().filter_map(|found| Correspondence::new(sides, [found.a, found.b], found.distance));
    correspondences.filter(|correspondence| taken.claim(correspondence)).collect()
}

/// The places of each image that a correspondence holds already.
pub struct Taken([Vec<bool>; 2]);

impl Taken {
    pub fn none(sides: &[Side; 2]) -> Self {
        Self(sides.each_ref().map(|side| vec![false; side.keypoints.len()]))
    }

    /// Takes both places of `correspondence`, if both are free.
    pub fn claim(&mut self, correspondence: &Correspondence) -> bool {
        let ([in_a, in_b], [a, b]) = (&mut self.0, correspondence.places.map(|place| place as usize));
        let free = !in_a[a] && !in_b[b];
        if free {
            (in_a[a], in_b[b]) = (true, true);
        }
        free
    }
}
