use nalgebra::{Matrix3, Vector3};
use tiepoint_core::{Context, device_tests};

use super::{NormalOptions, normals, spreads};
use crate::index::Reach;
use crate::synthetic::terrain;
use crate::{Cloud, NeighbourIndex};

fn covariance(points: &[Vector3<f64>]) -> Matrix3<f64> {
    let mean = points.iter().sum::<Vector3<f64>>() / points.len() as f64;
    points.iter().map(|point| (point - mean) * (point - mean).transpose()).sum::<Matrix3<f64>>()
        / points.len() as f64
}

fn normals_and_spreads_are_those_of_the_covariance(context: &Context) {
    let mut cloud = terrain(3000, 10.0, 4);
    cloud.viewpoint = Some([5.0, 5.0, -1e3]);
    let (found, indexed) = (
        normals(context, &cloud, &NormalOptions::default()).unwrap(),
        NeighbourIndex::new(context, &cloud).unwrap(),
    );
    let spreads = spreads(context, &indexed.index, Reach::Nearest(30)).unwrap();
    let spreads = indexed.in_input_order(|position| spreads[position], Default::default()).unwrap();
    for own in (0..3000).step_by(29) {
        let (at, mut near) = (
            Vector3::from(cloud.points[own]),
            cloud.points.iter().map(|&point| Vector3::from(point)).collect::<Vec<_>>(),
        );
        near.sort_by(|a, b| (a - at).norm().total_cmp(&(b - at).norm()));
        let mut eigen = covariance(&near[..30]).symmetric_eigen();
        let wanted = eigen.eigenvectors.column(eigen.eigenvalues.imin());
        assert!((Vector3::from(found[own]).cast() + wanted * wanted.z.signum()).norm() < 1e-4);
        eigen.eigenvalues.as_mut_slice().sort_by(f64::total_cmp);
        assert!(
            (Vector3::from(spreads[own].variances).cast() - eigen.eigenvalues).norm() < 1e-4
                && spreads[own].count == 30
        );
        assert!(
            (f64::from(spreads[own].distances)
                - near[..30].iter().map(|point| (point - at).norm()).sum::<f64>())
            .abs()
                < 1e-3
        );
    }
}

fn without_a_viewpoint_ground_faces_up_and_objects_out(context: &Context) {
    let ground = normals(context, &terrain(70_000, 30.0, 5), &NormalOptions::default()).unwrap();
    assert!(ground.iter().all(|normal| normal[2] > 0.0));
    let angles = (0..12_000).map(|step| (f64::from(step) * 0.0005236, f64::from(step) * 2.399_963));
    let (points, wanted): (Vec<[f64; 3]>, Vec<Vector3<f64>>) = angles
        .map(|(around, through)| {
            let out = Vector3::new(around.cos(), around.sin(), 0.0);
            let normal = out * through.cos() + Vector3::z() * through.sin();
            (<[f64; 3]>::from(out * 3.0 + normal), normal)
        })
        .unzip();
    let ring = normals(context, &Cloud::new(points), &NormalOptions::default()).unwrap();
    assert!(
        ring.iter().zip(wanted).all(|(normal, wanted)| Vector3::from(*normal).cast().dot(&wanted) > 0.95)
    );
}

fn lines_and_lone_points_get_some_unit_normal(context: &Context) {
    for count in [1, 2, 100] {
        let mut cloud =
            Cloud::new((0..count).map(|step| [1.0, 2.0, 3.0].map(|rate| rate * f64::from(step))).collect());
        cloud.points.push([f64::NAN; 3]);
        let found = normals(context, &cloud, &NormalOptions::default()).unwrap();
        assert!(
            found[..count as usize].iter().all(|&normal| (Vector3::from(normal).norm() - 1.0).abs() < 1e-5)
        );
        assert_eq!(found[count as usize], [0.0; 3]);
    }
}

device_tests!(normals_and_spreads_are_those_of_the_covariance, lines_and_lone_points_get_some_unit_normal);
device_tests!(pipeline: without_a_viewpoint_ground_faces_up_and_objects_out);
