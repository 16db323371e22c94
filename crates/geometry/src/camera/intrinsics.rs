//! A camera model with its parameters.

use nalgebra::{Matrix2, Matrix3, SMatrix, Vector2, Vector3};

use super::lens::TERMS;
use super::{Camera, CameraModel, Lens, Projected};
use crate::rigid::Pose;

/// A camera as COLMAP has it, with no pose. The centre of the first pixel is at (0.5, 0.5).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Intrinsics {
    model: CameraModel,
    size: [usize; 2],
    parameters: [f64; Self::MAX_PARAMETERS],
    // The same numbers, as a projection uses them.
    focal_lengths: Vector2<f64>,
    principal_point: Vector2<f64>,
    lens: Lens,
}

impl Intrinsics {
    /// The most parameters that a model has.
    pub const MAX_PARAMETERS: usize = 16;

    /// For images of `size`, with the `parameters` in COLMAP's order.
    ///
    /// # Panics
    /// Unless there are as many as the model [has](CameraModel::parameter_count).
    pub fn new(model: CameraModel, size: [usize; 2], parameters: &[f64]) -> Self {
        let (layout, mut all) = (model.layout(), [0.0; Self::MAX_PARAMETERS]);
        all[..model.parameter_count()].copy_from_slice(parameters);
        let (focal, rest) = all.split_at(layout.focal_lengths);
        let focal_lengths = Vector2::new(focal[0], focal[focal.len() - 1]);
        let principal_point = match model {
            CameraModel::Equirectangular => focal_lengths / 2.0,
            _ => Vector2::new(rest[0], rest[1]),
        };
        let mut lens = Lens { kind: layout.kind, terms: [0.0; TERMS] };
        layout.terms.iter().zip(&rest[2..]).for_each(|(&term, &value)| lens.terms[term] = value);
        Self { model, size, parameters: all, focal_lengths, principal_point, lens }
    }

    /// Its model.
    pub fn model(&self) -> CameraModel {
        self.model
    }

    /// The width and height of its images.
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// In COLMAP's order.
    pub fn parameters(&self) -> &[f64] {
        &self.parameters[..self.model.parameter_count()]
    }

    /// The camera of the same photo when that is stretched to another `size`. Every ray keeps its place in the photo.
    ///
    /// A model with one focal length has square pixels, and so gets the mean of the two factors. That is exact only if
    /// the photo keeps its shape.
    pub fn resized(&self, size: [usize; 2]) -> Self {
        let [across, down] = [0, 1].map(|axis| size[axis] as f64 / self.size[axis] as f64);
        let factor = |name: &str| match name {
            "fx" | "cx" | "w" => across,
            "fy" | "cy" | "h" => down,
            "f" => (across + down) / 2.0,
            _ => 1.0,
        };
        let terms = self.model.parameter_names().split(' ').zip(self.parameters());
        Self::new(self.model, size, &Vec::from_iter(terms.map(|(name, value)| value * factor(name))))
    }

    /// Whether a `pixel` lies in its images.
    #[inline]
    pub fn contains(&self, pixel: &Vector2<f64>) -> bool {
        (0..2).all(|axis| (0.0..self.size[axis] as f64).contains(&pixel[axis]))
    }

    /// The part of it that comes before K.
    pub fn lens(&self) -> &Lens {
        &self.lens
    }

    /// K, from normalised coordinates (x, y, 1) to a pixel.
    pub fn calibration(&self) -> Matrix3<f64> {
        Matrix3::new_nonuniform_scaling(&self.focal_lengths).append_translation(&self.principal_point)
    }

    /// The pixel of a `point` in the camera's frame; `None` where the [lens](Lens::project) has none.
    #[inline(always)]
    pub fn project(&self, point: &Vector3<f64>) -> Option<Vector2<f64>> {
        Some(self.pixel(&self.lens.project(point)?))
    }

    /// As [`project`](Self::project), with the Jacobians by the point and by the [parameters](Self::parameters).
    #[inline(always)]
    pub fn project_with_jacobians(
        &self,
        point: &Vector3<f64>,
    ) -> Option<Projected<{ Self::MAX_PARAMETERS }>> {
        let (seen, layout) = (self.lens.project_with_jacobians(point)?, self.model.layout());
        let (focal, mut by_parameters) = (
            Matrix2::from_diagonal(&self.focal_lengths),
            SMatrix::<f64, 2, { Self::MAX_PARAMETERS }>::zeros(),
        );
        for axis in 0..2 {
            let own_focal = axis.min(layout.focal_lengths - 1);
            by_parameters[(axis, own_focal)] = seen.position[axis];
            match self.model {
                CameraModel::Equirectangular => by_parameters[(axis, own_focal)] += 0.5,
                _ => by_parameters[(axis, layout.focal_lengths + axis)] = 1.0,
            }
        }
        for (&term, column) in layout.terms.iter().zip(layout.focal_lengths + 2..) {
            by_parameters.set_column(column, &(focal * seen.by_parameters.column(term)));
        }
        Some(Projected {
            position: self.pixel(&seen.position),
            by_point: focal * seen.by_point,
            by_parameters,
        })
    }

    /// The unit ray of a `pixel`; `None` where the [lens](Lens::unproject) has none.
    #[inline]
    pub fn unproject(&self, pixel: &Vector2<f64>) -> Option<Vector3<f64>> {
        self.lens.unproject(&(pixel - self.principal_point).component_div(&self.focal_lengths))
    }

    /// With a name and a pose; `None` unless its model [is polynomial](CameraModel::is_polynomial).
    pub fn posed(&self, name: String, camera_from_world: &Pose) -> Option<Camera> {
        Some(Camera {
            name,
            intrinsics: self.calibration().append_translation(&Vector2::repeat(-0.5)).transpose().into(),
            camera_from_world: camera_from_world.to_matrix().fixed_rows::<3>(0).transpose().into(),
            distortion: self.lens.distortion()?,
            size: Some(self.size),
        })
    }

    #[inline]
    fn pixel(&self, normalized: &Vector2<f64>) -> Vector2<f64> {
        normalized.component_mul(&self.focal_lengths) + self.principal_point
    }
}
