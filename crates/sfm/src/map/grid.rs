//! From the Cartesian frame of the adjustment to the map's grid.
//!
//! No similarity leads there, since a grid has a scale of its own and lays the Earth flat, and only a similarity keeps
//! a photo's rays straight. So each camera gets the similarity that holds where it looks, and each point the mean of
//! those of its cameras. What remains is the grid's scale in the heights within one photo: 4 mm in 10 m for UTM at most
//! places, and as much for a camera's height above the ground.

use nalgebra::Vector3;
use tiepoint_crs::TangentFrame;
use tiepoint_geometry::Similarity;
use tiepoint_geometry::shape::mean;
use tiepoint_scene::SparseModel;

/// The metres to each side of a place over which its similarity is fitted.
const REACH: f64 = 10.0;

/// Takes a `model` from the `frame` to its map, less the `offset`. `None` if it reaches outside the projection.
pub fn flatten(model: &mut SparseModel, frame: &TangentFrame, offset: [f64; 3]) -> Option<()> {
    let near = |place: Vector3<f64>| {
        let around =
            [Vector3::x(), Vector3::y(), -Vector3::x(), -Vector3::y()].map(|side| place + side * REACH);
        let pairs = around
            .map(|point| Some([point, Vector3::from(frame.to_map(point.into())?) - Vector3::from(offset)]));
        Some(Similarity::fit(&pairs.into_iter().collect::<Option<Vec<_>>>()?, None, false))
    };
    let similarities = scene_centres(model).into_iter().map(near).collect::<Option<Vec<_>>>()?;
    for (point, track) in model.points.iter_mut().zip(model.tracks.iter()) {
        *point = mean(track.iter().map(|seen| similarities[seen.image as usize].apply(point)));
    }
    for (image, Similarity { pose, scale }) in model.images.iter_mut().zip(similarities) {
        image.camera_from_world.translation.vector *= scale;
        image.camera_from_world *= pose.inverse();
    }
    Some(())
}

/// The middle of each image's points. Near ones count for more, so the horizon does not draw it away.
fn scene_centres(model: &SparseModel) -> Vec<Vector3<f64>> {
    let centres: Vec<_> = model.images.iter().map(|image| image.centre()).collect();
    let mut sums = vec![(Vector3::zeros(), 0.0); centres.len()];
    for (point, track) in model.points.iter().zip(model.tracks.iter()) {
        for image in track.iter().map(|seen| seen.image as usize) {
            let weight = (point - centres[image]).norm().recip();
            sums[image] = (sums[image].0 + point * weight, sums[image].1 + weight);
        }
    }
    sums.into_iter()
        .zip(centres)
        .map(|((sum, weight), centre)| if weight > 0.0 { sum / weight } else { centre })
        .collect()
}
