//! The focal lengths of simulated blocks.

use tiepoint_geometry::CameraPrior;
use tiepoint_geometry::two_view::focal::estimate;

use crate::block::simulated::{SIZE, View, scatter};

/// Each view has a camera of its own, which states nothing.
fn estimated(views: &[View]) -> Vec<CameraPrior> {
    let pairs = (0..views.len()).flat_map(|a| (0..a).map(move |b| ([a, b], views[a].matrix_to(&views[b]))));
    let mut cameras = vec![CameraPrior::pinhole(SIZE, None); views.len()];
    estimate(&mut cameras, &pairs.collect::<Vec<_>>());
    cameras
}

#[test]
fn each_lens_is_found_whether_the_cameras_move_or_only_rotate() {
    for reach in [3.0, 0.0] {
        let focal = |index: usize| if index % 4 == 3 { 2600.0 } else { 700.0 };
        let view = |index| View::new(focal(index), (reach * scatter(4, index)).into(), 8.0 * index as f64);
        for (index, camera) in estimated(&(0..9).map(view).collect::<Vec<_>>()).iter().enumerate() {
            let error = (camera.focal_length.unwrap() / focal(index)).ln().abs();
            assert!(error < 0.06 && camera.focal_uncertainty < 0.3, "{reach} {index}: {camera:?}");
        }
    }
}

#[test]
fn a_pure_translation_leaves_the_guess_and_its_uncertainty() {
    let first = View::new(700.0, [0.0; 3], 0.0);
    let views: Vec<_> = (0..6).map(|index| View { centre: scatter(4, index), ..first }).collect();
    for camera in estimated(&views) {
        assert!(
            (camera.focal_length.unwrap() / 1440.0 - 1.0).abs() < 0.05 && camera.focal_uncertainty == 1.0
        );
    }
}
