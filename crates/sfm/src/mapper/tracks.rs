//! Joining matches into tracks, and choosing a few tracks that cover every photo.

use std::cmp::Reverse;

use tiepoint_scene::{Observation, Tracks};

use super::group::Group;
use super::sets::DisjointSets;

/// Each photo is cut into this many cells along each side.
const GRID: usize = 8;

/// The tracks of the `matches` of some pairs, each pair with its two images. The most trusted pairs come first.
///
/// A match is left out if its track would then have two keypoints in one photo, as look-alikes would give it.
pub fn build<'m>(group: &Group, matches: impl Iterator<Item = ([usize; 2], &'m [[u32; 2]])>) -> Tracks {
    let (mut starts, mut image_of) = (Vec::new(), Vec::new());
    for (index, image) in group.images.iter().enumerate() {
        starts.push(image_of.len());
        image_of.resize(image_of.len() + image.view.keypoints.len(), index as u32);
    }
    // The keypoints of a track are also a ring, in which each names the next.
    let (mut sets, mut next) = (DisjointSets::new(image_of.len()), Vec::from_iter(0..image_of.len() as u32));
    let (mut last_seen, mut attempt) = (vec![0_u64; group.images.len()], 0);
    for (images, matches) in matches {
        for features in matches {
            let [a, b] = [0, 1].map(|side| {
                sets.root(starts[images[side]] + group.images[images[side]].place(features[side]))
            });
            if a == b {
                continue;
            }
            attempt += 1;
            ring(&next, a).for_each(|keypoint| last_seen[image_of[keypoint] as usize] = attempt);
            if ring(&next, b).all(|keypoint| last_seen[image_of[keypoint] as usize] != attempt) {
                sets.join([a, b]);
                next.swap(a, b);
            }
        }
    }
    let observation = |keypoint: usize| {
        let image = image_of[keypoint];
        let feature = keypoint - starts[image as usize];
        let own = &group.images[image as usize];
        let [x, y, _] = own.view.keypoints[feature];
        Observation { image, feature: feature as u32, pixel: [x, y], deviation: own.deviation(feature) }
    };
    let (mut tracks, mut members) = (Tracks::default(), Vec::new());
    for first in (0..next.len()).filter(|&first| next[first] as usize != first && sets.root(first) == first) {
        members.extend(ring(&next, first));
        members.sort_unstable();
        tracks.push(members.drain(..).map(observation));
    }
    tracks
}

fn ring(next: &[u32], first: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(first), move |&keypoint| {
        Some(next[keypoint] as usize).filter(|&following| following != first)
    })
}

/// The index of the cell in which a `pixel` lies, in a photo of `size` with `grid` cells along each side.
pub fn cell(pixel: [f32; 2], size: [usize; 2], grid: usize) -> usize {
    let [column, row] =
        [0, 1].map(|axis| ((pixel[axis] * grid as f32 / size[axis] as f32) as usize).min(grid - 1));
    row * grid + column
}

/// The indices of enough `tracks` to give each cell of each photo `per_cell` observations, where it has them. Long tracks are preferred.
pub fn cover(group: &Group, tracks: &Tracks, per_cell: u32) -> Vec<usize> {
    let sizes: Vec<_> =
        group.images.iter().map(|image| group.cameras[image.camera].intrinsics.size()).collect();
    let slot = |own: &Observation| {
        own.image as usize * GRID * GRID + cell(own.pixel, sizes[own.image as usize], GRID)
    };
    let (mut counts, mut order) = (vec![0; sizes.len() * GRID * GRID], Vec::from_iter(0..tracks.len()));
    // Equals are shuffled, or each photo would be tied to those before it alone.
    order.sort_unstable_by_key(|&index| (Reverse(tracks[index].len()), (index as u32).reverse_bits()));
    order.retain(|&index| {
        let is_needed = tracks[index].iter().any(|own| counts[slot(own)] < per_cell);
        tracks[index].iter().filter(|_| is_needed).for_each(|own| counts[slot(own)] += 1);
        is_needed
    });
    order.sort_unstable();
    order
}
