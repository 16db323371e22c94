use nalgebra::{Isometry3, Vector3};
use tiepoint_core::{Context, device_tests};

use super::NONE;
use crate::synthetic::terrain;
use crate::{Cloud, NeighbourIndex};

/// Dense near the origin, with duplicates, a gap and a stray.
fn uneven(count: usize) -> Cloud {
    let mut cloud = terrain(count, 10.0, 3);
    cloud.points.iter_mut().for_each(|point| *point = [point[0].powi(3) / 100.0 + 5e5, point[1], point[2]]);
    cloud.points.extend_from_within(..count / 50);
    cloud.points.extend([[f64::NAN; 3], [501_000.0, 0.0, 0.0]]);
    cloud
}

/// Every point's distance from `query`, nearest first.
fn distances(cloud: &Cloud, query: [f64; 3]) -> Vec<f64> {
    let mut all: Vec<f64> =
        cloud.finite_points().map(|&point| (Vector3::from(point) - Vector3::from(query)).norm()).collect();
    all.sort_by(f64::total_cmp);
    all
}

fn searches_find_what_a_look_at_every_point_does(context: &Context) {
    for count in [2, 31, 1100, 40_000] {
        let cloud = uneven(count);
        let index = NeighbourIndex::new(context, &cloud).unwrap();
        let mut queries: Vec<[f64; 3]> = cloud.points.iter().rev().step_by(count / 40 + 1).copied().collect();
        queries.extend([[5e5 - 20.0, 3.0, 50.0], [f64::NAN; 3]]);
        let wanted: Vec<Vec<f64>> = queries.iter().map(|&query| distances(&cloud, query)).collect();
        let nearest =
            [1, 16, 30, 100].map(|count| (index.nearest(&queries, count).unwrap(), count, f64::INFINITY));
        for (found, most, radius) in
            nearest.into_iter().chain([(index.within(&queries, 0.7).unwrap(), usize::MAX, 0.7)])
        {
            for ((list, all), query) in found.iter().zip(&wanted).zip(&queries) {
                assert_eq!(
                    list.len(),
                    all.iter().take_while(|&&distance| distance < radius).count().min(most)
                );
                for (near, wanted) in list.iter().zip(all) {
                    let real =
                        (Vector3::from(cloud.points[near.index as usize]) - Vector3::from(*query)).norm();
                    assert!((real - wanted).abs() < 1e-3 && (f64::from(near.distance) - wanted).abs() < 1e-3);
                }
            }
        }
    }
}

fn moved_queries_find_their_nearest(context: &Context) {
    let [target, source] = [(5000, 1), (333, 2)]
        .map(|(count, seed)| NeighbourIndex::new(context, &terrain(count, 10.0, seed)).unwrap());
    let poses = [Isometry3::identity(), Isometry3::new(Vector3::new(1.0, 0.0, 0.3), Vector3::z() * 0.8)];
    let found = target.index.nearest(context, &source.index, &poses.map(Into::into), 0.5).unwrap();
    let [targets, sources] = [&target, &source].map(|own| own.points.read().unwrap());
    for (place, &position) in found.iter().enumerate() {
        let query = poses[place / 333].cast::<f32>().transform_point(&sources[place % 333].at.into()).coords;
        let least = targets.iter().map(|point| (point.at - query).norm()).fold(0.5, f32::min);
        let own = if position == NONE { 0.5 } else { (targets[position as usize].at - query).norm() };
        assert!((own - least).abs() < 1e-4);
    }
    assert!((50..600).contains(&found.iter().filter(|&&position| position == NONE).count()));
}

device_tests!(searches_find_what_a_look_at_every_point_does, moved_queries_find_their_nearest);
