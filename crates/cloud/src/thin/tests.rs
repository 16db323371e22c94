use std::collections::HashSet;

use tiepoint_core::{Context, Error, device_tests};

use super::thin;
use crate::synthetic::terrain;
use crate::{Cloud, Extent};

fn the_point_nearest_to_each_mean_stays(context: &Context) {
    let xs = [0.0, 0.1, 0.2, 0.9, f64::NAN, -0.5, -3.1, -3.3, -3.4, 1e9];
    let mut cloud = Cloud::new(xs.map(|x| [x + 5e5, 7.0, 7.0]).into());
    cloud.classes = Some((0..10).collect());
    assert_eq!(
        thin(context, &cloud.select(&[0, 1, 2, 3, 4, 5, 6, 7, 8]), 1.0).unwrap().classes.unwrap(),
        [2, 5, 7]
    );
    assert!(matches!(thin(context, &cloud, 1.0), Err(Error::InvalidOption(_))));
    assert!(thin(context, &cloud, f64::NAN).is_err() && thin(context, &cloud, -1e9).is_err());
}

fn every_voxel_keeps_one_point(context: &Context) {
    let mut cloud = terrain(30_000, 10.0, 2);
    cloud.points.extend([[4e6, 0.0, 0.0], [5e6, 0.0, 0.0]]);
    let centre = Extent::of(&cloud).unwrap().centre;
    for side in [0.0625, 1.0, 64.0] {
        let voxels = |cloud: &Cloud| -> HashSet<[i64; 3]> {
            let voxel = |point: &[f64; 3]| {
                [0, 1, 2].map(|axis| ((point[axis] - centre[axis]) as f32 / side).floor() as i64)
            };
            cloud.points.iter().map(voxel).collect()
        };
        let thinned = thin(context, &cloud, side.into()).unwrap();
        assert!(voxels(&thinned) == voxels(&cloud) && thinned.points.len() == voxels(&cloud).len());
    }
}

device_tests!(pipeline: the_point_nearest_to_each_mean_stays, every_voxel_keeps_one_point);
