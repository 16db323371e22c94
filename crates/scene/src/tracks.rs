//! The observations of many points, each in several images.

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector2;

/// Where one image shows a point.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Observation {
    /// The image's index.
    pub image: u32,
    /// The keypoint's index in that image.
    pub feature: u32,
    /// The centre of the first pixel is at (0.5, 0.5).
    pub pixel: [f32; 2],
    /// Its standard deviation over that of the most precise observations. An adjustment divides its residual by this.
    pub deviation: f32,
}

impl Observation {
    /// The [`pixel`](Self::pixel) as a vector.
    #[inline]
    pub fn position(&self) -> Vector2<f64> {
        Vector2::from(self.pixel).cast()
    }
}

/// One list of observations for each point. The lists lie one after another in memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Tracks {
    starts: Vec<u32>,
    observations: Vec<Observation>,
}

impl Default for Tracks {
    fn default() -> Self {
        Self { starts: vec![0], observations: Vec::new() }
    }
}

impl Tracks {
    /// Adds one track.
    ///
    /// # Panics
    /// Past 2³² observations in all.
    pub fn push(&mut self, track: impl IntoIterator<Item = Observation>) {
        self.observations.extend(track);
        self.starts.push(u32::try_from(self.observations.len()).expect("fewer than 2³² observations"));
    }

    /// The number of tracks.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there is no track.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each track in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Observation]> + Clone {
        (0..self.len()).map(|point| &self[point])
    }

    /// Those of all tracks.
    pub fn observations(&self) -> &[Observation] {
        &self.observations
    }

    /// Those of all tracks, to be changed.
    pub fn observations_mut(&mut self) -> &mut [Observation] {
        &mut self.observations
    }

    /// Where each track starts among the [`observations`](Self::observations), and where the last one ends.
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }
}

impl std::ops::Index<usize> for Tracks {
    type Output = [Observation];

    #[inline]
    fn index(&self, point: usize) -> &[Observation] {
        &self.observations[self.starts[point] as usize..self.starts[point + 1] as usize]
    }
}
