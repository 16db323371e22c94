//! Photos that are copies of others, even if they were saved again or resized.
//!
//! A copy adds nothing to a model, and does harm. Its matches to the original give no points, so that both seem to fit
//! badly, and it passes for the third photo that fixes the length of a baseline.

use nalgebra::Vector2;
use tiepoint_core::quantile;
use tiepoint_scene::{ViewGraph, ViewPair};

/// A copy matches at least this share of the keypoints.
const MIN_MATCHED_SHARE: f64 = 0.4;
/// So many of those matches have moved by less than this share of the photo's width and height.
const STILL_QUANTILE: f64 = 0.9;
const MAX_MOTION: f64 = 5e-4;

/// For each view that is a copy, its original. That is the larger of the two, or else the first by name.
pub fn originals(graph: &ViewGraph) -> Vec<Option<usize>> {
    let width = |view: usize| size(graph, view).x;
    let copies = graph.pairs.iter().filter(|pair| is_copy(graph, pair)).map(|pair| pair.views);
    let mut copies: Vec<_> = copies.map(|[a, b]| if width(a) < width(b) { [b, a] } else { [a, b] }).collect();
    copies.sort_by(|a, b| width(b[0]).total_cmp(&width(a[0])));
    let mut originals = vec![None; graph.views.len()];
    for [original, copy] in copies {
        // Each frame of a slow video is like the next, and yet the camera moves.
        if originals[original].is_none() {
            originals[copy].get_or_insert(original);
        }
    }
    originals
}

fn is_copy(graph: &ViewGraph, ViewPair { views, matches, .. }: &ViewPair) -> bool {
    let keypoints = views.map(|view| &graph.views[view].keypoints);
    let place = |side: usize, feature: u32| {
        let [x, y, _] = keypoints[side][feature as usize];
        Vector2::new(x, y).cast().component_div(&size(graph, views[side]))
    };
    let motions = matches.iter().map(|&[a, b]| (place(0, a) - place(1, b)).norm());
    matches.len() as f64 >= MIN_MATCHED_SHARE * keypoints[0].len().min(keypoints[1].len()) as f64
        && quantile(motions, STILL_QUANTILE).is_some_and(|motion| motion < MAX_MOTION)
}

fn size(graph: &ViewGraph, view: usize) -> Vector2<f64> {
    Vector2::from(graph.cameras[graph.views[view].camera].intrinsics.size()).cast()
}
