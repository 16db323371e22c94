//! Some photos of a view graph with their cameras and pairs, all numbered from 0.

use std::cmp::Reverse;

use nalgebra::{Vector2, Vector3};
use rayon::prelude::*;
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::two_view::Rays;
use tiepoint_scene::{InitialCamera, View, ViewGraph, ViewPair};
use tiepoint_solve::graph::components;

/// A pair of photos that follow each other counts as if it had this many times its matches. Look-alikes seldom do.
const SEQUENCE_BONUS: usize = 2;
/// A keypoint of this size in pixels has twice the variance of the smallest ones.
const DOUBLING_SIZE: f32 = 5.0;

/// One photo.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    /// Its index in the whole graph.
    pub index: usize,
    /// Its camera in the group.
    pub camera: usize,
    pub view: &'a View,
}

impl Image<'_> {
    /// The first of the keypoints that lie where `feature` does. SIFT repeats a keypoint for each of its directions.
    #[inline]
    pub fn place(&self, feature: u32) -> usize {
        let (keypoints, mut place) = (&self.view.keypoints, feature as usize);
        while place > 0 && keypoints[place - 1] == keypoints[place] {
            place -= 1;
        }
        place
    }

    /// The standard deviation of a `feature`'s position, over that of the smallest keypoints.
    #[inline]
    pub fn deviation(&self, feature: usize) -> f32 {
        (1.0 + (self.view.keypoints[feature][2] / DOUBLING_SIZE).powi(2)).sqrt()
    }

    /// The unit ray of a `feature`, if the `camera` has one.
    #[inline]
    pub fn ray(&self, camera: &Intrinsics, feature: usize) -> Option<Vector3<f64>> {
        let [x, y, _] = self.view.keypoints[feature];
        camera.unproject(&Vector2::new(x, y).cast())
    }
}

/// Two photos of a group.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub images: [usize; 2],
    pub verified: &'a ViewPair,
}

impl Pair<'_> {
    /// Whether one photo follows the other by name.
    pub fn is_consecutive(&self) -> bool {
        self.verified.views[0] + 1 == self.verified.views[1]
    }

    /// How far it is believed where pairs contradict each other.
    pub fn trust(&self) -> usize {
        self.verified.matches.len() * if self.is_consecutive() { SEQUENCE_BONUS } else { 1 }
    }

    /// At most `count` of its matches, evenly spread.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = [u32; 2]> {
        let matches = &self.verified.matches;
        let count = count.min(matches.len());
        (0..count).map(move |index| matches[index * matches.len() / count])
    }
}

/// Photos that the mapper solves together.
#[derive(Clone)]
pub struct Group<'a> {
    pub cameras: Vec<InitialCamera>,
    pub images: Vec<Image<'a>>,
    /// The most trusted first.
    pub pairs: Vec<Pair<'a>>,
}

impl<'a> Group<'a> {
    /// The whole `graph`.
    pub fn of(graph: &'a ViewGraph) -> Self {
        let images =
            graph.views.iter().enumerate().map(|(index, view)| Image { index, camera: view.camera, view });
        let mut pairs: Vec<_> =
            graph.pairs.iter().map(|verified| Pair { images: verified.views, verified }).collect();
        pairs.sort_by_key(|pair| Reverse(pair.trust()));
        Self { cameras: graph.cameras.clone(), images: images.collect(), pairs }
    }

    /// The `wanted` images, in the groups that their pairs connect. The largest comes first.
    pub fn split(&self, wanted: impl Fn(usize) -> bool) -> Vec<Self> {
        let pairs = self.pairs.iter().filter(|pair| pair.images.iter().all(|&image| wanted(image)));
        let mut parts = components(self.images.len(), pairs.clone().map(|pair| pair.images));
        parts.retain(|part| wanted(part[0]));
        let mut homes = vec![(0, 0); self.images.len()];
        let group = |(part, members): (usize, &Vec<usize>)| {
            members.iter().enumerate().for_each(|(place, &image)| homes[image] = (part, place));
            self.without_pairs(members)
        };
        let mut groups: Vec<_> = parts.iter().enumerate().map(group).collect();
        for pair in pairs {
            let images = pair.images.map(|image| homes[image].1);
            groups[homes[pair.images[0]].0].pairs.push(Pair { images, ..*pair });
        }
        groups
    }

    fn without_pairs(&self, members: &[usize]) -> Self {
        let mut cameras: Vec<usize> = members.iter().map(|&image| self.images[image].camera).collect();
        cameras.sort_unstable();
        cameras.dedup();
        let renumbered =
            |own: Image<'a>| Image { camera: cameras.partition_point(|&other| other < own.camera), ..own };
        Self {
            images: members.iter().map(|&image| renumbered(self.images[image])).collect(),
            cameras: cameras.iter().map(|&camera| self.cameras[camera]).collect(),
            pairs: Vec::new(),
        }
    }

    /// Up to `count` of the `wanted` images: one of the most trusted pair, and then each with the most matches to those before it.
    pub fn best_tied(&self, count: usize, wanted: impl Fn(&Image) -> bool) -> Vec<usize> {
        let pairs: Vec<_> = self
            .pairs
            .iter()
            .filter(|pair| pair.images.iter().all(|&own| wanted(&self.images[own])))
            .collect();
        let (mut members, mut support) = (Vec::new(), vec![0; self.images.len()]);
        let mut next = pairs.first().map(|pair| pair.images[0]);
        while let Some(image) = next.filter(|_| members.len() < count) {
            members.push(image);
            for pair in pairs.iter().filter(|pair| pair.images.contains(&image)) {
                pair.images.iter().for_each(|&own| support[own] += pair.trust());
            }
            next = (0..support.len())
                .filter(|own| support[*own] > 0 && !members.contains(own))
                .min_by_key(|&own| Reverse(support[own]));
        }
        members
    }

    /// With the same photos, and the pairs that `is_kept` takes. It is also given their places.
    pub fn with_pairs(&self, mut is_kept: impl FnMut(usize, &Pair) -> bool) -> Self {
        let pairs =
            self.pairs.iter().enumerate().filter_map(|(place, pair)| is_kept(place, pair).then_some(*pair));
        Self { cameras: self.cameras.clone(), images: self.images.clone(), pairs: pairs.collect() }
    }

    /// The rays of at most `count` matches of a `pair`, with the two photos' `cameras`.
    pub fn sample_rays(&self, pair: &Pair, cameras: [&Intrinsics; 2], count: usize) -> Vec<Rays> {
        let ray =
            |side: usize, feature: u32| self.images[pair.images[side]].ray(cameras[side], feature as usize);
        pair.sample(count).filter_map(|[a, b]| Some([ray(0, a)?, ray(1, b)?])).collect()
    }

    /// The initial cameras of a `pair`.
    pub fn cameras_of(&self, pair: &Pair) -> [&Intrinsics; 2] {
        pair.images.map(|image| &self.cameras[self.images[image].camera].intrinsics)
    }
}

/// The ray of each keypoint of each photo, in its camera's frame. It is NaN where the lens has none.
pub struct Bearings(Vec<Vec<Vector3<f32>>>);

impl Bearings {
    /// With one of `cameras` for each of the group's.
    pub fn new(group: &Group, cameras: &[Intrinsics]) -> Self {
        let of_image = |image: &Image| {
            let ray = |feature| {
                image.ray(&cameras[image.camera], feature).map_or(Vector3::repeat(f32::NAN), Vector3::cast)
            };
            (0..image.view.keypoints.len()).map(ray).collect()
        };
        Self(group.images.par_iter().map(of_image).collect())
    }

    /// The rays of a match between two `images`.
    #[inline]
    pub fn of(&self, images: [usize; 2], features: [u32; 2]) -> Rays {
        [0, 1].map(|side| self.0[images[side]][features[side] as usize].cast())
    }
}
