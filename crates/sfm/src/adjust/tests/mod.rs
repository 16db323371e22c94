mod dense;

use nalgebra::Vector2;
use rand::Rng;
use tiepoint_core::testing::{self, reopen};
use tiepoint_core::{device_tests, seeded_rng};
use tiepoint_geometry::{CameraModel, Similarity, rigid};
use tiepoint_scene::{Observation, PosedImage};
use tiepoint_solve::Termination;

use super::*;
use crate::synthetic::{AerialBlock, Imaging, Orbit, gaussian, gaussian_vector, perturb};

const NOISE: f64 = 0.5;
/// So wide that it is plain least squares.
const NO_LOSS: Loss = Loss::Cauchy(1e6);

fn freeing(model: &SparseModel, parameters: &[usize]) -> Adjustment {
    let free = FreeTerms { parameters: parameters.to_vec(), ..FreeTerms::default() };
    let cameras = vec![free; model.cameras.len()];
    Adjustment { cameras, pixel_deviation: NOISE, loss: NO_LOSS, max_iterations: 30, cost_tolerance: 1e-9 }
}

fn orbit(photos: usize, points_per_photo: usize, camera: Intrinsics, noise: f64) -> SparseModel {
    Orbit { photos, imaging: Imaging { camera, points_per_photo, noise, ..Imaging::default() } }.generate()
}

fn aerial(strips: usize, photos_per_strip: usize, points_per_photo: usize) -> SparseModel {
    let imaging = Imaging { points_per_photo, ..Imaging::default() };
    AerialBlock { strips, photos_per_strip, imaging, ..AerialBlock::default() }.generate()
}

/// A camera of any `model`, with some distortion.
fn camera(model: CameraModel) -> Intrinsics {
    let value = |(index, name)| match name {
        "f" | "fx" | "fy" => 1000.0,
        "cx" | "cy" => 400.0,
        "w" | "h" => 800.0,
        "alpha" | "beta" | "omega" => 0.6,
        _ => 0.1 / f64::powi(-2.0, index as i32 - 3),
    };
    let parameters: Vec<f64> = model.parameter_names().split(' ').enumerate().map(value).collect();
    Intrinsics::new(model, [800, 800], &parameters)
}

fn nudge(camera: &mut Intrinsics, parameter: usize, step: f64) {
    let mut parameters = camera.parameters().to_vec();
    parameters[parameter] += step;
    *camera = Intrinsics::new(camera.model(), camera.size(), &parameters);
}

/// The root mean square distance between the projection centres, after the best similarity transform.
fn shape_error(model: &SparseModel, truth: &SparseModel) -> f64 {
    let pairs: Vec<_> =
        model.images.iter().zip(&truth.images).map(|(a, b)| [a.centre(), b.centre()]).collect();
    Similarity::fit(&pairs, None, false).rmse(&pairs)
}

/// The cost over the degrees of freedom, which is near 1 at the minimum.
fn variance_factor(model: &SparseModel, summary: &Summary) -> f64 {
    let unknowns = 3 * model.points.len() + 6 * model.images.len();
    summary.final_cost / (2 * model.tracks.observations().len() - unknowns) as f64
}

/// Measured projection centres. All but the first four are off by the first extra, if there is one.
struct Positions {
    measured: Vec<Vector3<f64>>,
    deviation: f64,
}

impl Positions {
    fn of(model: &SparseModel, deviation: f64) -> Self {
        Self { measured: model.images.iter().map(PosedImage::centre).collect(), deviation }
    }
}

impl Constraints for Positions {
    fn residuals(&self, orientation: &Orientation) -> Vec<Residual> {
        let residual = |(image, (pose, measured)): (usize, (&Pose, &Vector3<f64>))| {
            let (world_from_camera, mut by_pose) = (pose.inverse(), DMatrix::zeros(3, 6));
            by_pose.columns_mut(3, 3).copy_from(world_from_camera.rotation.to_rotation_matrix().matrix());
            let mut error = world_from_camera.translation.vector - measured;
            let mut jacobians = vec![(Unknown::Pose(image), -by_pose / self.deviation)];
            if let Some(shift) = orientation.extras.first().filter(|_| image >= 4) {
                error += shift;
                jacobians.push((Unknown::Extra(0), DMatrix::identity(3, 3) / self.deviation));
            }
            Residual {
                values: DVector::from_column_slice(error.as_slice()) / self.deviation,
                jacobians,
                loss: None,
            }
        };
        orientation.poses.iter().zip(&self.measured).enumerate().map(residual).collect()
    }
}

fn a_free_network_finds_its_shape_and_lens_and_stays_in_place(context: &Context) {
    let truth = orbit(24, 100, camera(CameraModel::OpenCv), NOISE);
    let mut model = truth.clone();
    perturb(&mut model, 0.01, 0.03, 1);
    [(0, 30.0), (1, 30.0), (2, 8.0), (4, 0.05)]
        .iter()
        .for_each(|&(index, step)| nudge(&mut model.cameras[0], index, step));
    let mut adjustment = freeing(&model, &[0, 2, 3, 4, 6, 7]);
    adjustment.cameras[0].square_pixels = true;
    let summary = adjust(context, &mut model, &adjustment, &(), &mut []).unwrap();
    assert!(summary.termination == Termination::CostConverged && summary.iterations <= 8, "{summary:?}");
    assert!((variance_factor(&model, &summary) - 1.0).abs() < 0.05 && shape_error(&model, &truth) < 0.003);
    assert!(
        model
            .images
            .iter()
            .zip(&truth.images)
            .all(|(own, other)| (own.centre() - other.centre()).norm() < 0.15)
    );

    let found = covariance(context, &model, &adjustment, &(), &[], &[Unknown::Camera(0)]).unwrap();
    let (parameters, expected) = (model.cameras[0].parameters(), truth.cameras[0].parameters());
    assert_eq!([parameters[0], found[(0, 0)], found.row(5).norm()], [parameters[1], found[(0, 1)], 0.0]);
    assert!(
        (0..8).all(|index| (parameters[index] - expected[index]).abs() <= 4.0 * found[(index, index)].sqrt())
    );
}

fn the_covariance_of_a_free_network_is_that_of_repeated_trials(context: &Context) {
    const TRIALS: usize = 200;
    let (truth, rng) = (orbit(16, 15, camera(CameraModel::SimpleRadial), 0.0), &mut seeded_rng(2));
    let adjustment = Adjustment { cost_tolerance: 1e-4, ..freeing(&truth, &[0, 1, 2, 3]) };
    let expected = covariance(context, &truth, &adjustment, &(), &[], &[Unknown::Camera(0)]).unwrap();
    let (whitening, mut sum) =
        (expected.cholesky().unwrap().unpack().try_inverse().unwrap(), DMatrix::zeros(4, 4));
    for _ in 0..TRIALS {
        let mut model = truth.clone();
        let pixels =
            model.tracks.observations_mut().iter_mut().flat_map(|observation| &mut observation.pixel);
        pixels.for_each(|coordinate| *coordinate += (NOISE * gaussian(rng)) as f32);
        adjust(context, &mut model, &adjustment, &(), &mut []).unwrap();
        let [found, exact] =
            [&model, &truth].map(|own| DVector::from_column_slice(own.cameras[0].parameters()));
        let error = &whitening * (found - exact);
        sum += &error * error.transpose() / TRIALS as f64;
    }
    assert!((&sum - DMatrix::identity(4, 4)).amax() < 0.3, "{sum}");
}

fn positions_move_a_block_on_the_map_to_the_millimetre(context: &Context) {
    let imaging = Imaging { noise: 0.0, points_per_photo: 50, ..Imaging::default() };
    let mut truth =
        AerialBlock { strips: 4, photos_per_strip: 3, imaging, ..AerialBlock::default() }.generate();
    let mut model = truth.clone();
    let placed =
        |x, z, yaw, scale| Similarity { pose: Pose::new(Vector3::new(x, 5e6, z), Vector3::z() * yaw), scale };
    truth.transform(&placed(4e5, 0.0, 0.0, 1.0));
    model.transform(&placed(4e5 + 30.0, 120.0, 0.1, 1.05));
    let (mut positions, shift) = (Positions::of(&truth, 0.02), Vector3::new(1.0, -2.0, 40.0));
    positions.measured[4..].iter_mut().for_each(|position| *position += shift);
    let (adjustment, mut extras) = (freeing(&model, &[0, 3]), [Vector3::zeros()]);
    let summary = adjust(context, &mut model, &adjustment, &positions, &mut extras).unwrap();
    assert!((extras[0] - shift).norm() < 1e-3, "{summary:?} {extras:?}");
    let worst =
        model.points.iter().zip(&truth.points).map(|(own, other)| (own - other).norm()).fold(0.0, f64::max);
    assert!(worst < 1e-3, "{summary:?} {worst}");
    let found = covariance(context, &model, &adjustment, &positions, &extras, &[Unknown::Extra(0)]).unwrap();
    assert!(found.diagonal().iter().all(|variance| (0.01..0.1).contains(&variance.sqrt())), "{found}");
}

fn blunders_far_points_hidden_points_and_a_lone_image_do_no_harm(context: &Context) {
    let (mut truth, rng) = (aerial(2, 5, 150), &mut seeded_rng(3));
    truth.images.push(truth.images[0].clone());
    let mut model = truth.clone();
    for observation in model.tracks.observations_mut().iter_mut().step_by(50) {
        observation.pixel[rng.random_range(0..2)] += rng.random_range(20.0..200.0);
    }
    let mut add = |point: Vector3<f64>, start: Vector3<f64>, images: &[u32]| {
        let observe = |&image: &u32| {
            let pixel = truth.project(image as usize, &point).unwrap_or(Vector2::zeros())
                + gaussian_vector(rng).xy() * NOISE;
            Observation { image, feature: 0, pixel: pixel.cast().into(), deviation: 1.0 }
        };
        model.tracks.push(images.iter().map(observe));
        model.points.push(start);
    };
    let (ground, sky) = (Vector3::new(5.0, 20.0, 0.0), Vector3::z() * 500.0);
    for index in 0..40 {
        let far = Vector3::new(0.01 * f64::from(index - 20), 0.1, -1.0);
        add(far * 1e8, far * 1e4, &[0, 1, 2]);
        add(far * 2e3, far * 2e5, &[1, 2]);
    }
    [&[][..], &[1], &[1, 1, 2]].iter().for_each(|images| add(ground, ground, images));
    add(sky, sky, &[0, 1]);
    perturb(&mut model, 0.002, 0.2, 4);
    let before = model.clone();
    let adjustment = Adjustment { loss: Loss::Cauchy(2.0), cost_tolerance: 1e-5, ..freeing(&model, &[]) };
    let summary = adjust(context, &mut model, &adjustment, &(), &mut []).unwrap();
    assert_eq!(summary.termination, Termination::CostConverged, "{summary:?}");
    assert_eq!(model.images.last(), before.images.last());
    assert!((model.points[model.points.len() - 1] - sky).norm() < 5.0);
    let found = covariance(context, &model, &adjustment, &(), &[], &[Unknown::Pose(10)]).unwrap();
    assert!(found.diagonal().min() > 1e20);
    model.images.pop();
    assert!(shape_error(&model, &truth) < 0.05, "{summary:?} {}", shape_error(&model, &truth));
    for (point, track) in model.points.iter().zip(model.tracks.iter()).skip(truth.points.len()).take(83) {
        assert!(
            track.iter().all(|own| model.reprojection_error(point, own) < 5.0 * NOISE),
            "{summary:?} {point}"
        );
    }
    let empty =
        adjust(context, &mut SparseModel::default(), &freeing(&SparseModel::default(), &[]), &(), &mut []);
    assert_eq!(empty.unwrap().final_cost, 0.0);
}

/// At the minimum, the plain sum of the losses rises with a small change of the focal length either way.
fn each_loss_is_minimised(context: &Context) {
    for loss in [Loss::Cauchy(1.0), Loss::GemanMcClure(3.0)] {
        let mut model = orbit(16, 10, Imaging::default().camera, NOISE);
        let adjustment = Adjustment { loss, max_iterations: 200, ..freeing(&model, &[0]) };
        let summary = adjust(context, &mut model, &adjustment, &(), &mut []).unwrap();
        let [below, at, above] = [-1e-3, 0.0, 1e-3].map(|step| {
            let mut model = model.clone();
            nudge(&mut model.cameras[0], 0, step);
            let cost = |point, own| loss.cost((model.reprojection_error(point, own) / NOISE).powi(2));
            let tracks = model.points.iter().zip(model.tracks.iter());
            tracks.flat_map(|(point, track)| track.iter().map(move |own| cost(point, own))).sum::<f64>()
        });
        assert!(
            (summary.final_cost / at - 1.0).abs() < 1e-9 && at < below.min(above),
            "{summary:?} {below} {at} {above}"
        );
    }
}

fn flat_ground_leaves_the_focal_length_undetermined(context: &Context) {
    let imaging = Imaging { noise: 0.0, ..Imaging::default() };
    let deviation = |relief, turbulence| {
        let model = AerialBlock { relief, turbulence, imaging, ..AerialBlock::default() }.generate();
        covariance(context, &model, &freeing(&model, &[0, 3]), &(), &[], &[Unknown::Camera(0)]).unwrap()[0]
            .sqrt()
    };
    let (level, tilted) = (deviation(0.0, 0.0), deviation(10.0, 0.1));
    assert!(level > 1e3 && tilted < 5.0, "{level} {tilted}");
}

/// The focal length and the depth of flat ground trade off along a curved valley, which only a prior tilts.
fn a_loose_focal_length_follows_its_prior_in_a_few_steps(context: &Context) {
    let imaging = Imaging { noise: 0.0, ..Imaging::default() };
    let mut model =
        AerialBlock { relief: 0.0, turbulence: 0.0, imaging, ..AerialBlock::default() }.generate();
    let mut adjustment = Adjustment { max_iterations: 6, ..freeing(&model, &[0, 3]) };
    adjustment.cameras[0].priors.push(ParameterPrior { parameter: 0, mean: 1470.0, deviation: 1.0 });
    let summary = adjust(context, &mut model, &adjustment, &(), &mut []).unwrap();
    assert!(
        (model.cameras[0].parameters()[0] - 1470.0).abs() < 0.01 && summary.final_cost < 1e-3,
        "{summary:?}"
    );
}

fn any_number_of_threads_gives_the_same_bytes(context: &Context) {
    let mut start = aerial(16, 16, 40);
    perturb(&mut start, 0.005, 0.5, 5);
    let [one, three] = [1, 3].map(|threads| {
        let mut model = start.clone();
        let summary = adjust(
            &reopen(context, Some(threads), None),
            &mut model,
            &freeing(&start, &[0, 3]),
            &(),
            &mut [],
        );
        (summary.unwrap(), model)
    });
    assert!(one == three);
    let on_cpu =
        adjust(&testing::cpu(), &mut start.clone(), &freeing(&start, &[0, 3]), &(), &mut []).unwrap();
    assert!((on_cpu.final_cost / one.0.final_cost - 1.0).abs() < 1e-9);
}

/// The square block goes to conjugate gradients, and is more than one batch on a GPU. The strip is factorised. The long
/// tracks of the orbit overflow the GPU's first table.
fn large_blocks_reach_the_noise_in_a_few_steps(context: &Context) {
    for (truth, distance) in [
        (aerial(24, 24, 170), 0.2),
        (aerial(1, 400, 60), 0.2),
        (orbit(300, 2, Imaging::default().camera, NOISE), 0.005),
    ] {
        let mut model = truth.clone();
        perturb(&mut model, 0.002, distance, 6);
        let adjustment = Adjustment { cost_tolerance: 1e-5, ..freeing(&model, &[0, 3]) };
        let summary = adjust(context, &mut model, &adjustment, &(), &mut []).unwrap();
        assert!(summary.iterations <= 5 && summary.rejected_steps == 0, "{summary:?}");
        assert!((variance_factor(&model, &summary) - 1.0).abs() < 0.02, "{summary:?}");
    }
}

/// One unknown is solved for by conjugate gradients, and many are worth a factorisation.
fn both_solvers_give_the_same_covariance(context: &Context) {
    let mut model = aerial(16, 16, 40);
    model.cameras.extend([model.cameras[0]; 128]);
    model.images.iter_mut().step_by(2).zip(1..).for_each(|(image, camera)| image.camera = camera);
    let (adjustment, positions) = (freeing(&model, &[0]), Positions::of(&model, 3.0));
    let many: Vec<_> = (0..50).map(Unknown::Camera).collect();
    for constraints in [&() as &dyn Constraints, &positions] {
        let variance =
            |wanted| covariance(context, &model, &adjustment, constraints, &[], wanted).unwrap()[0];
        let (iterated, factorised) = (variance(&many[..1]), variance(&many));
        assert!(
            iterated != factorised && (iterated / factorised - 1.0).abs() < 1e-6,
            "{iterated} {factorised}"
        );
    }
}

fn a_cancelled_adjustment_leaves_the_model_as_it_was(context: &Context) {
    let (context, start) = (reopen(context, None, None), aerial(1, 3, 50));
    let mut model = start.clone();
    context.options().cancel.cancel();
    let result = adjust(&context, &mut model, &freeing(&start, &[0]), &(), &mut []);
    assert!(matches!(result, Err(Error::Cancelled)) && model == start);
}

device_tests!(a_free_network_finds_its_shape_and_lens_and_stays_in_place);
device_tests!(
    pipeline: the_covariance_of_a_free_network_is_that_of_repeated_trials,
    positions_move_a_block_on_the_map_to_the_millimetre,
    blunders_far_points_hidden_points_and_a_lone_image_do_no_harm,
    each_loss_is_minimised,
    flat_ground_leaves_the_focal_length_undetermined,
    a_loose_focal_length_follows_its_prior_in_a_few_steps,
    any_number_of_threads_gives_the_same_bytes,
    large_blocks_reach_the_noise_in_a_few_steps,
    both_solvers_give_the_same_covariance,
    a_cancelled_adjustment_leaves_the_model_as_it_was,
);
#[test]
#[ignore = "needs NVRTC"]
fn kernels_compile() {
    testing::assert_kernels_compile(&[&KERNELS]);
}
