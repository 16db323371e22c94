use std::f64::consts::PI;

use nalgebra::{SVector, Vector3};
use tiepoint_core::{Context, ContextOptions, Device, cuda_test, device_tests, testing};

use super::{Convention, FpfhOptions, fpfh};
use crate::Cloud;
use crate::synthetic::terrain;

type Feature = SVector<f64, 33>;

/// The paper's formulas, as they stand.
fn reference(cloud: &Cloud, radius: f64, own_share: f64) -> Vec<Feature> {
    let at = |index: usize| Vector3::from(cloud.points[index]);
    let normal =
        |index: usize| Vector3::from(cloud.normals.as_ref().unwrap()[index]).cast::<f64>().normalize();
    let near = |own: usize| {
        (0..cloud.points.len()).filter(move |&other| other != own && (at(other) - at(own)).norm() < radius)
    };
    let pair = |a: usize, b: usize| {
        let Some(step) = (at(b) - at(a)).try_normalize(0.0) else { return [0.0; 3] };
        let (u, n, e) = if normal(a).dot(&step).abs() < normal(b).dot(&step).abs() {
            (normal(b), normal(a), -step)
        } else {
            (normal(a), normal(b), step)
        };
        let v = e.cross(&u).normalize();
        [u.cross(&v).dot(&n).atan2(u.dot(&n)) / PI, v.dot(&n), u.dot(&e)]
    };
    let simple = |own: usize| {
        let mut counts = Feature::zeros();
        for (third, value) in near(own).flat_map(|other| pair(own, other).into_iter().enumerate()) {
            counts[third * 11 + (((value + 1.0) * 5.5) as usize).min(10)] += 1.0;
        }
        counts * 100.0 / near(own).count().max(1) as f64
    };
    let simple: Vec<Feature> = (0..cloud.points.len()).map(simple).collect();
    let weighed = |own: usize| {
        let sum: Feature = near(own)
            .filter(|&other| at(other) != at(own))
            .map(|other| simple[other] / (at(other) - at(own)).norm_squared())
            .sum();
        sum * 300.0 / sum.sum().max(1e-30) + simple[own] * own_share
    };
    (0..cloud.points.len()).map(weighed).collect()
}

fn both_conventions_follow_the_formulas(context: &Context) {
    let mut cloud = terrain(900, 5.0, 8);
    cloud.points.extend([cloud.points[0], [50.0; 3], [f64::NAN; 3]]);
    // Normals that turn every way fill all bins.
    cloud.normals = Some(
        terrain(903, 2.0, 9)
            .points
            .iter()
            .map(|&[x, y, z]| [x - 1.0, y - 1.0, z - 0.6].map(|value| value as f32))
            .collect(),
    );
    for (convention, own_share) in [(Convention::Open3d, 1.0), (Convention::Pcl, 0.0)] {
        let found = fpfh(context, &cloud, 0.6, &FpfhOptions { convention, ..Default::default() }).unwrap();
        let errors = found
            .iter()
            .zip(reference(&cloud, 0.6, own_share))
            .map(|(found, wanted)| (SVector::from(*found).cast() - wanted).abs().mean());
        assert!(errors.sum::<f64>() / 903.0 < 1e-3);
        assert_eq!(found[901..], [[0.0; 33]; 2]);
    }
}

fn a_plane_fills_the_middle_bins_with_normals_of_its_own(context: &Context) {
    let cloud = Cloud::new(terrain(500, 5.0, 10).points.iter().map(|&[x, y, _]| [x, y, 0.3 * x]).collect());
    for feature in fpfh(context, &cloud, 1.0, &FpfhOptions::default()).unwrap() {
        assert!([5, 16, 27].iter().all(|&bin| (feature[bin] - 200.0).abs() < 1e-3));
    }
    let mut with_empty_normals = cloud.clone();
    with_empty_normals.normals = Some([[0.0; 3], [f32::NAN; 3]].repeat(250));
    let [fitted, completed] =
        [&cloud, &with_empty_normals].map(|own| fpfh(context, own, 1.0, &FpfhOptions::default()));
    assert_eq!(fitted.unwrap(), completed.unwrap());
    assert!(fpfh(context, &cloud, -1.0, &FpfhOptions::default()).is_err());
}

device_tests!(both_conventions_follow_the_formulas, a_plane_fills_the_middle_bins_with_normals_of_its_own);

cuda_test! {
    fn a_cloud_that_does_not_fit_the_gpu_goes_in_blocks() {
        // The two lists of histograms alone take 173 MB.
        let cloud = terrain(600_000, 100.0, 11);
        let whole = fpfh(&testing::cuda(), &cloud, 0.4, &FpfhOptions::default()).unwrap();
        for more_devices in [vec![], vec![Device::Cpu]] {
            let mut options = ContextOptions::default();
            (options.device, options.more_devices) = (Device::Cuda(0), more_devices);
            (options.threads, options.memory) = (Some(2), Some(150 << 20));
            let context = Context::new(&options).unwrap();
            let found = fpfh(&context, &cloud, 0.4, &FpfhOptions::default()).unwrap();
            assert_eq!(context.work()[0].tasks, [("fpfh", 5)]);
            let errors = found.iter().zip(&whole).map(|(own, other)| (SVector::from(*own) - SVector::from(*other)).amax());
            assert!(errors.fold(0.0, f32::max) < 0.01);
        }
    }
}
