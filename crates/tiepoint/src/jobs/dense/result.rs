//! What became of a block.

use std::fmt;

use tiepoint_stereo::View;

use super::block::PosedBlock;
use crate::jobs::Skipped;
use crate::{Cloud, CoordinateSystem};

/// What [`dense`](super::dense) found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dense {
    /// The number of the model's images.
    pub images: usize,
    /// How many of them were used. The others are `skipped`.
    pub used: usize,
    /// The number of the cloud's points.
    pub points: u64,
    /// The share of the depth maps' pixels that other photos confirm. The sky and a backdrop count against it.
    pub coverage: f64,
    /// The number of depth maps: one for each photo, or several for one with a very wide lens.
    pub depth_maps: usize,
    /// How many of them an earlier run had finished.
    pub resumed: usize,
    /// The width and the height of the largest.
    pub map_size: [usize; 2],
    /// The resolution of the depth maps over that of the photos, where it was reduced the most; 1 if it was not.
    pub scale: f64,
    /// That of the cloud, if the model is on a map.
    pub crs: Option<CoordinateSystem>,
    /// The images that were left out, each with the cause.
    pub skipped: Vec<Skipped>,
    /// The points with their colours, normals and the attribute `confidence`, unless they went to a file.
    pub cloud: Option<Cloud>,
}

impl Dense {
    /// It has no points yet. `unconfirmed` are the photos that agree with no other.
    pub(super) fn new(block: &PosedBlock, views: &[View], unconfirmed: &[usize]) -> Self {
        let reason = "no other photo confirms what it shows; it overlaps too little, is too blank, or has a wrong pose or mask";
        let skipped =
            |&photo: &usize| Skipped { file: block.photos[photo].file.path.clone(), reason: reason.into() };
        Self {
            images: block.photos.len() + block.skipped.len(),
            used: block.photos.len() - unconfirmed.len(),
            points: 0,
            coverage: 0.0,
            depth_maps: views.len(),
            resumed: 0,
            map_size: views
                .iter()
                .map(|view| view.size)
                .max_by_key(|size| size[0] * size[1])
                .unwrap_or_default(),
            scale: views.iter().map(|view| view.reduction.recip()).fold(1.0, f64::min),
            crs: block.frame.as_ref().and_then(|frame| frame.crs.clone()),
            skipped: block.skipped.iter().cloned().chain(unconfirmed.iter().map(skipped)).collect(),
            cloud: None,
        }
    }
}

impl fmt::Display for Dense {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} points from {} of {} photos", self.points, self.used, self.images)
    }
}
