use nalgebra::{Rotation3, SVector, Vector2, Vector3};
use tiepoint_core::cuda::{Kernel, Module};
use tiepoint_core::{Backend, Context, device_tests};

use super::*;
use crate::rigid::Pose;

const SIZE: [usize; 2] = [640, 480];
const POINTS: [Vector3<f64>; 4] = [
    Vector3::new(0.9, -0.5, 1.3),
    Vector3::new(-2.0, -3.0, 7.0),
    Vector3::new(0.03, 0.02, 1.0),
    Vector3::new(0.0, 0.0, 2.0),
];

static KERNELS: Module =
    Module { name: "lens-test", source: include_str!("test.cu"), headers: &[LENS_HEADER] };

/// A camera of each model, and the pixels that pycolmap gives for [`POINTS`].
fn references() -> impl Iterator<Item = (Intrinsics, Vec<f64>)> {
    let numbers = |cell: &str| cell.split(' ').map(|number| number.parse().unwrap()).collect::<Vec<f64>>();
    include_str!("pycolmap.txt").lines().filter(|line| !line.starts_with('#')).map(move |line| {
        let cells: Vec<&str> = line.split("; ").collect();
        let model = CameraModel::from_id(cells[0].parse().unwrap()).unwrap();
        assert_eq!([&model.id().to_string(), model.name(), model.parameter_names()], cells[..3]);
        assert_eq!(CameraModel::from_name(&cells[1].to_lowercase()), Some(model));
        (Intrinsics::new(model, SIZE, &numbers(cells[3])), numbers(cells[4]))
    })
}

/// Those, and the cases that a formula treats apart.
fn cameras() -> impl Iterator<Item = Intrinsics> {
    let fov = [0.0, 0.005]
        .map(|omega| Intrinsics::new(CameraModel::Fov, SIZE, &[500.0, 510.0, 321.0, 238.0, omega]));
    references().map(|(camera, _)| camera).chain(fov)
}

/// Whether `analytic` is the derivative at zero of the pixel that is `moved`.
fn is_derivative(analytic: Vector2<f64>, moved: impl Fn(f64) -> Vector2<f64>) -> bool {
    const STEP: f64 = 1e-6;
    ((moved(STEP) - moved(-STEP)) / (2.0 * STEP) - analytic).norm() < 1e-6 * analytic.norm().max(1.0)
}

#[test]
fn every_model_projects_as_pycolmap_does() {
    for (camera, pixels) in references() {
        for (point, pixel) in POINTS.iter().zip(pixels.chunks(2).map(Vector2::from_column_slice)) {
            assert!((camera.project(point).unwrap() - pixel).norm() < 1e-8, "{camera:?} {point}");
            assert!(
                (camera.unproject(&pixel).unwrap() - point.normalize()).norm() < 1e-10,
                "{camera:?} {point}"
            );
        }
    }
    let count = references().count() as i64;
    assert_eq!((count, CameraModel::from_id(count), CameraModel::from_id(-1)), (18, None, None));
}

#[test]
fn a_resized_camera_keeps_each_ray_at_its_place_in_the_photo() {
    for camera in cameras() {
        let is_square = camera.model().parameter_names().starts_with("f ");
        let factors = Vector2::new(0.25, if is_square { 0.25 } else { 0.5 });
        let resized = camera.resized([160, (480.0 * factors.y) as usize]);
        for point in &POINTS {
            let (own, pixel) = (camera.project(point).unwrap(), resized.project(point).unwrap());
            assert!((own.component_mul(&factors) - pixel).norm() < 1e-9, "{camera:?}");
            assert_eq!(camera.contains(&own), resized.contains(&pixel));
        }
        assert!(resized.contains(&Vector2::zeros()) && !resized.contains(&Vector2::new(160.0, 1.0)));
    }
}

#[test]
fn the_jacobians_are_those_of_finite_differences() {
    for (camera, point) in cameras().flat_map(|camera| POINTS.map(|point| (camera, point))) {
        let found = camera.project_with_jacobians(&point).unwrap();
        assert_eq!(Some(found.position), camera.project(&point));
        for (axis, column) in found.by_point.column_iter().enumerate() {
            let moved = |step| camera.project(&(point + Vector3::ith(axis, step))).unwrap();
            assert!(is_derivative(column.into(), moved), "{camera:?} {point} {axis}");
        }
        for (index, column) in found.by_parameters.column_iter().enumerate() {
            let moved = |step| {
                let mut parameters = camera.parameters().to_vec();
                parameters.iter_mut().skip(index).take(1).for_each(|parameter| *parameter += step);
                Intrinsics::new(camera.model(), SIZE, &parameters).project(&point).unwrap()
            };
            assert!(is_derivative(column.into(), moved), "{camera:?} {point} {index}");
        }
    }
}

#[test]
fn only_a_panorama_sees_behind_itself() {
    let behind = Vector3::new(0.3, -0.4, -1.0).normalize();
    for camera in cameras() {
        let ray = camera.project(&behind).map(|pixel| camera.unproject(&pixel).unwrap());
        assert_eq!(ray.is_some(), camera.model() == CameraModel::Equirectangular);
        assert!(ray.is_none_or(|ray| (ray - behind).norm() < 1e-12));
        assert_eq!(camera.project(&Vector3::zeros()), None);
    }
}

#[test]
fn unprojection_reaches_the_rim_of_a_lens_and_nothing_beyond() {
    // r − r³ / 3 turns back at 2 / 3, and an ideal fisheye ends at π / 2.
    for (model, k, rim) in [
        (CameraModel::SimpleRadial, -1.0 / 3.0, 2.0 / 3.0),
        (CameraModel::SimpleRadialFisheye, 0.0, std::f64::consts::FRAC_PI_2),
    ] {
        let camera = Intrinsics::new(model, SIZE, &[1.0, 0.0, 0.0, k]);
        let [inside, outside] = [0.999, 1.001].map(|share| Vector2::new(0.6, 0.8) * rim * share);
        assert!((camera.project(&camera.unproject(&inside).unwrap()).unwrap() - inside).norm() < 1e-12);
        assert_eq!([outside, outside * f64::NAN].map(|pixel| camera.unproject(&pixel)), [None; 2]);
    }
}

#[test]
fn a_posed_camera_is_a_view_of_the_same_model() {
    let pose = Pose::new(Vector3::new(1.0, 2.0, 3.0), Vector3::new(0.3, -0.2, 0.9));
    for camera in cameras() {
        let posed = camera.posed("photo".into(), &pose);
        assert_eq!(posed.is_some(), camera.model().is_polynomial());
        let Some(projection) = posed.map(|posed| Projection::new(&posed, SIZE).unwrap()) else { continue };
        let world = pose.inverse_transform_point(&POINTS[1].into()).coords;
        let pixel = projection.pixel(world.into()).unwrap();
        assert!((Vector2::from(pixel).add_scalar(0.5) - camera.project(&POINTS[1]).unwrap()).norm() < 1e-9);
        let [position, direction] = projection.ray(pixel).unwrap();
        assert!(((world - position).normalize() - direction).norm() < 1e-12);
    }
}

#[test]
fn the_jacobians_of_an_orbit_camera_are_those_of_finite_differences() {
    let camera = OrbitCamera {
        rotation: Rotation3::new(Vector3::new(0.1, 0.7, -0.2)),
        principal_point: Vector2::new(400.0, 300.0),
        translation: Vector2::new(50.0, -80.0),
        scale: 2.5,
        inverse_distance: 0.002,
    };
    let point = Vector3::new(30.0, -60.0, 15.0);
    let found = camera.project_with_jacobians(&point);
    for (index, column) in found.by_parameters.column_iter().enumerate() {
        assert!(is_derivative(column.into(), |step| camera
            .stepped(&SVector::ith(index, step))
            .project(&point)
            .0));
    }
    for (axis, column) in found.by_point.column_iter().enumerate() {
        assert!(is_derivative(column.into(), |step| camera.project(&(point + Vector3::ith(axis, step))).0));
    }
    assert!((found.by_point * camera.towards(&point)).norm() < 1e-12);
}

/// The CPU has a twin only for polynomial lenses, which the GPU must match to the last bit.
fn single_precision_agrees_with_the_host(context: &Context) {
    let cases: Vec<_> = cameras().flat_map(|camera| POINTS.map(|point| (camera, point))).collect();
    let lenses: Vec<_> = cases.iter().map(|(camera, _)| GpuLens::new(camera.lens())).collect();
    let points: Vec<[f32; 3]> = cases.iter().map(|(_, point)| point.cast().into()).collect();
    let on_gpu = match context.backend() {
        Backend::Cpu(_) => Vec::new(),
        Backend::Cuda(gpu) => {
            let (lenses, points) = (gpu.upload(&lenses).unwrap(), gpu.upload(&points).unwrap());
            let (found, kernel) = (gpu.zeros::<[f32; 2]>(cases.len()).unwrap(), Kernel(&KERNELS, "project"));
            // SAFETY: the arguments are those of `project`, and each buffer has an entry for each block.
            unsafe {
                gpu.launch(
                    kernel,
                    [cases.len(), 1],
                    32,
                    &[&lenses.pointer(), &points.pointer(), &found.pointer()],
                )
            }
            .unwrap();
            found.download().unwrap()
        }
    };
    for (index, (camera, point)) in cases.iter().enumerate() {
        let ([x, y, z], exact) = (points[index], camera.lens().project(point).unwrap());
        let on_cpu = camera.model().is_polynomial().then(|| lenses[index].distort_polynomial([x / z, y / z]));
        let found: Vec<[f32; 2]> = on_cpu.into_iter().chain(on_gpu.get(index).copied()).collect();
        let is_right =
            |own: &[f32; 2]| *own == found[0] && (Vector2::from(*own).cast() - exact).norm() < 1e-6;
        assert!(found.iter().all(is_right), "{camera:?} {point} {found:?}");
    }
}

device_tests!(single_precision_agrees_with_the_host);

#[test]
#[ignore = "needs NVRTC"]
fn kernels_compile() {
    tiepoint_core::testing::assert_kernels_compile(&[&KERNELS]);
}
