use nalgebra::{Matrix3, Matrix3x6, Matrix6, Vector3, Vector6};
use tiepoint_cloud::Point;
use tiepoint_cloud::curve::{Curve, Lattice};
use tiepoint_cloud::index::Reach;
use tiepoint_cloud::synthetic::terrain;
use tiepoint_core::{Context, device_tests};

use super::{Metric, Pairing, Stage, Surface, linearise, run};
use crate::rigid::{Pose, distance};

const METRICS: [Metric; 3] = [Metric::PointToPoint, Metric::PointToPlane, Metric::Generalised];

fn surface(context: &Context, points: &[[f64; 3]]) -> Surface {
    let points: Vec<Point> = points
        .iter()
        .map(|&at| Point { at: (Vector3::from(at) - Vector3::new(5.0, 5.0, 0.0)).cast(), number: 0 })
        .collect();
    let curve =
        Curve::new(context, &context.upload(&points).unwrap(), Lattice::for_points(points.len(), 10.0))
            .unwrap();
    Surface::fit(context, curve.points, Reach::Nearest(16)).unwrap()
}

fn pairing(metric: Metric) -> Pairing {
    Pairing { metric, reach: 0.5, overhang: 0.5, least_cosine: 0.0, rough: f32::INFINITY }
}

/// The papers' equations, with every pair looked for among all points.
fn reference(
    [source, target]: [&Surface; 2],
    metric: Metric,
    pose: &Pose,
    scale: f64,
) -> (Matrix6<f64>, Vector6<f64>) {
    let (mut hessian, mut gradient) = (Matrix6::zeros(), Vector6::zeros());
    for (point, own) in source.points.iter().zip(source.host_normals()) {
        let at = pose.transform_point(&point.at.cast().into()).coords;
        let gaps = target.points.iter().map(|other| at - other.at.cast()).zip(target.host_normals());
        let Some((gap, other)) =
            gaps.filter(|(gap, _)| gap.norm() < 0.5).min_by(|a, b| a.0.norm().total_cmp(&b.0.norm()))
        else {
            continue;
        };
        let (own, other) = (pose * own.direction.cast(), other.direction.cast::<f64>());
        let disc = |normal: Vector3<f64>| Matrix3::identity() - normal * normal.transpose() * 0.999;
        let (weight, error) = match metric {
            Metric::PointToPoint => (Matrix3::identity(), gap.norm()),
            Metric::PointToPlane => (other * other.transpose(), gap.dot(&other)),
            Metric::Generalised => (
                (disc(own) + disc(other)).try_inverse().unwrap() * 0.002 - Matrix3::identity() * 0.001,
                gap.dot(&(other + own * own.dot(&other).signum()).normalize()),
            ),
        };
        let mut slope = Matrix3x6::zeros();
        slope.fixed_columns_mut::<3>(0).copy_from(&-at.cross_matrix());
        slope.fixed_columns_mut::<3>(3).fill_with_identity();
        let weight = weight * (1.0 + (error / scale).powi(2)).powi(-2);
        (hessian, gradient) =
            (hessian + slope.transpose() * weight * slope, gradient + slope.transpose() * weight * gap);
    }
    (hessian, gradient)
}

fn each_metric_sums_its_own_equations(context: &Context) {
    let [source, target] =
        [(700, 1), (3000, 2)].map(|(count, seed)| surface(context, &terrain(count, 10.0, seed).points));
    // More poses than one launch takes.
    let at: Vec<(Pose, f64)> = (0..34)
        .map(|step| (Pose::new(Vector3::new(0.1, 0.0, 0.01 * f64::from(step)), Vector3::z() * 0.02), 0.2))
        .collect();
    for metric in METRICS {
        let found = linearise(context, [&source, &target], &pairing(metric), &at).unwrap();
        for own in [0, 33] {
            let (hessian, gradient) = reference([&source, &target], metric, &at[own].0, 0.2);
            let errors = [
                (found[own].hessian - hessian).norm() / hessian.norm(),
                (found[own].gradient - gradient).norm() / gradient.norm(),
            ];
            assert!(errors.iter().all(|&error| error < 5e-3), "{metric:?}: {errors:?}");
        }
    }
}

fn each_metric_finds_the_pose_past_clutter(context: &Context) {
    let mut points = terrain(4000, 10.0, 3).points;
    let target = surface(context, &points);
    points.iter_mut().filter(|point| point[0] < 2.0).for_each(|point| point[2] += 0.25);
    let (source, start) =
        (surface(context, &points), Pose::new(Vector3::new(0.06, -0.04, 0.1), Vector3::new(0.01, 0.0, 0.01)));
    for metric in METRICS {
        let stage = Stage {
            pairing: pairing(metric),
            scales: [0.1, 0.002],
            steps: 60,
            settled: 0.01,
            levelled: false,
        };
        let fits =
            run(context, [&source, &target], &[start, Pose::translation(0.0, 0.0, 99.0)], &stage).unwrap();
        assert!(distance(&fits[0].pose, &Pose::identity(), 7.0) < 1e-3, "{metric:?}: {}", fits[0].pose);
        assert!(fits[1].equations.pairs == 0 && fits[1].pose.translation.z == 99.0);
    }
}

device_tests!(each_metric_sums_its_own_equations, each_metric_finds_the_pose_past_clutter);
