//! Against plain dense least squares.

use super::*;

/// The plain reference: all residuals, and their dense Jacobian by finite differences, without a robust loss.
///
/// The unknowns are those of the poses, all parameters of each camera, and the points.
fn dense_jacobian(model: &SparseModel, positions: &Positions) -> (DVector<f64>, DMatrix<f64>) {
    const STEP: f64 = 1e-5;
    let (poses, parameters) = (6 * model.images.len(), model.cameras[0].parameters().len());
    let first_point = poses + parameters * model.cameras.len();
    let residuals = |unknown: usize, step: f64| {
        let mut model = model.clone();
        if let Some(index) = unknown.checked_sub(first_point) {
            model.points[index / 3][index % 3] += step;
        } else if let Some(index) = unknown.checked_sub(poses) {
            nudge(&mut model.cameras[index / parameters], index % parameters, step);
        } else {
            let pose = &mut model.images[unknown / 6].camera_from_world;
            *pose = rigid::stepped(pose, &Vector6::ith(unknown % 6, step));
        }
        let mut values = Vec::new();
        for (point, track) in model.points.iter().zip(model.tracks.iter()) {
            for observation in track {
                let error =
                    model.project(observation.image as usize, point).unwrap() - observation.position();
                values.extend((error / (NOISE * f64::from(observation.deviation))).iter());
            }
        }
        for (image, measured) in model.images.iter().zip(&positions.measured) {
            values.extend(((image.centre() - measured) / positions.deviation).iter());
        }
        DVector::from_vec(values)
    };
    let column = |unknown| (residuals(unknown, STEP) - residuals(unknown, -STEP)) / (2.0 * STEP);
    let columns: Vec<_> = (0..first_point + 3 * model.points.len()).map(column).collect();
    (residuals(0, 0.0), DMatrix::from_columns(&columns))
}

/// Each camera model, with all its parameters free under priors, and with two cameras that alternate.
fn a_step_and_the_covariance_are_those_of_the_dense_system(context: &Context) {
    for kind in (0..).map_while(CameraModel::from_id) {
        let mut model = orbit(16, 4, camera(kind), 0.01);
        model.cameras.push(model.cameras[0]);
        model.images.iter_mut().step_by(2).for_each(|image| image.camera = 1);
        model.tracks.observations_mut().iter_mut().step_by(3).for_each(|own| own.deviation = 2.0);
        let (count, positions) = (kind.parameter_count(), Positions::of(&model, 0.01));
        let mut adjustment =
            Adjustment { max_iterations: 1, ..freeing(&model, &Vec::from_iter((0..count).rev())) };
        let means = model.cameras[0].parameters().iter().enumerate();
        let deviation = if kind == CameraModel::Equirectangular { 1e-9 } else { 0.1 };
        let priors: Vec<_> =
            means.map(|(parameter, &mean)| ParameterPrior { parameter, mean, deviation }).collect();
        adjustment.cameras.iter_mut().for_each(|free| free.priors = priors.clone());

        let (residuals, jacobian) = dense_jacobian(&model, &positions);
        let (mut hessian, poses) = (jacobian.transpose() * &jacobian, 6 * model.images.len());
        (poses..poses + 2 * count).for_each(|index| hessian[(index, index)] += deviation.powi(-2));
        let inverse = hessian.cholesky().unwrap().inverse();
        let (step, deviations) = (-&inverse * jacobian.tr_mul(&residuals), inverse.diagonal().map(f64::sqrt));

        let wanted: Vec<_> =
            (0..model.images.len()).map(Unknown::Pose).chain([0, 1].map(Unknown::Camera)).collect();
        let found = covariance(context, &model, &adjustment, &positions, &[], &wanted).unwrap();
        let error = found.map_with_location(|row, column, own| {
            (own - inverse[(row, column)]) / (deviations[row] * deviations[column]).max(1e-12)
        });
        assert!(error.amax() < 1e-4, "{kind:?} {}", error.amax());

        let mut stepped = model.clone();
        let summary = adjust(context, &mut stepped, &adjustment, &positions, &mut []).unwrap();
        assert!((summary.initial_cost / residuals.norm_squared() - 1.0).abs() < 1e-9, "{kind:?}");
        let mut taken = Vec::new();
        for (new, old) in stepped.images.iter().zip(&model.images) {
            taken.extend(rigid::to_step(&(new.camera_from_world / old.camera_from_world)).iter());
        }
        for (new, old) in stepped.cameras.iter().zip(&model.cameras) {
            taken.extend(new.parameters().iter().zip(old.parameters()).map(|(new, old)| new - old));
        }
        stepped.points.iter().zip(&model.points).for_each(|(new, old)| taken.extend((new - old).iter()));
        let error = (DVector::from_vec(taken) - &step).component_div(&deviations).amax();
        assert!(error < 0.02 * step.component_div(&deviations).amax(), "{kind:?} {error}");
    }
}

device_tests!(pipeline: a_step_and_the_covariance_are_those_of_the_dense_system);
