//! The truth of a block, as structure from motion would hand it over.

use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_scene::{Observation, PosedImage, SparseModel};

use crate::view::{FIRST_CENTRE, chance};
use crate::{Surface, View};

/// The cameras and poses of `views`, whose photos are named `0000.jpg`, `0001.jpg` and so on.
///
/// Each view tries `points_per_view` random pixels, and gives the model those points that another view shows too.
pub fn true_model<S: Surface>(views: &[View<S>], points_per_view: usize) -> SparseModel {
    let mut model = SparseModel::default();
    for (number, view) in views.iter().enumerate() {
        let camera = model.cameras.iter().position(|camera| *camera == view.camera).unwrap_or_else(|| {
            model.cameras.push(view.camera);
            model.cameras.len() - 1
        });
        let camera_from_world = view.world_from_camera.inverse();
        model.images.push(PosedImage { name: format!("{number:04}.jpg"), camera, camera_from_world });
    }
    let points = views.par_iter().flat_map_iter(|view| random_points(view, points_per_view));
    let tracks: Vec<_> = points.map(|point| (point, observations(views, &point))).collect();
    let mut feature_counts = vec![0; views.len()];
    for (point, mut track) in tracks.into_iter().filter(|(_, track)| track.len() >= 2) {
        for observation in &mut track {
            observation.feature = feature_counts[observation.image as usize];
            feature_counts[observation.image as usize] += 1;
        }
        model.points.push(point);
        model.tracks.push(track);
    }
    model
}

fn random_points<S: Surface>(view: &View<S>, tries: usize) -> impl Iterator<Item = Vector3<f64>> {
    let size = view.camera.size();
    let pixel =
        move |index| [0, 1].map(|axis| (1.0 + chance(view.seed, index, axis)) / 2.0 * size[axis] as f64);
    (0..tries).filter_map(move |index| view.point(pixel(index)))
}

/// Their features are not numbered yet.
fn observations<S: Surface>(views: &[View<S>], point: &Vector3<f64>) -> Vec<Observation> {
    let observe = |(view, image): (&View<S>, u32)| {
        let pixel = view.pixel(point)?.map(|coordinate| (coordinate + FIRST_CENTRE) as f32);
        Some(Observation { image, feature: 0, pixel, deviation: 1.0 })
    };
    views.iter().zip(0..).filter_map(observe).collect()
}
