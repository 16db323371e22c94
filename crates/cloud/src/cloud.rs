//! Points on the host, with what a scanner records of each.

use nalgebra::{Matrix4, Point3, Vector3};
use rayon::prelude::*;
use tiepoint_core::{Error, Result};
use tiepoint_crs::CoordinateSystem;

/// Points in any unit. Each list that is present has one entry for each point.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cloud {
    /// x, y and z. A point that is not finite is a missed return, and takes part in nothing.
    pub points: Vec<[f64; 3]>,
    /// Red, green and blue, from 0 to 65,535.
    pub colours: Option<Vec<[u16; 3]>>,
    /// The strength of each return, on the file's own scale.
    pub intensities: Option<Vec<f32>>,
    /// Unit vectors across the surface.
    pub normals: Option<Vec<[f32; 3]>>,
    /// Classes, numbered as in LAS.
    pub classes: Option<Vec<u8>>,
    /// Where the scanner stood, if that is known.
    pub viewpoint: Option<[f64; 3]>,
    /// What the coordinates mean, if that is known.
    pub coordinate_system: Option<CoordinateSystem>,
}

impl Cloud {
    /// A cloud of points alone.
    pub fn new(points: Vec<[f64; 3]>) -> Self {
        Self { points, ..Self::default() }
    }

    /// Fails if a list has another length than the points.
    pub fn validate(&self) -> Result<()> {
        let lists = [
            ("colours", self.colours.as_ref().map(Vec::len)),
            ("intensities", self.intensities.as_ref().map(Vec::len)),
            ("normals", self.normals.as_ref().map(Vec::len)),
            ("classes", self.classes.as_ref().map(Vec::len)),
        ];
        let points = self.points.len();
        match lists.into_iter().find(|(_, length)| length.is_some_and(|length| length != points)) {
            Some((name, Some(length))) => Err(Error::InvalidInput(format!(
                "a cloud of {points} points has {length} {name}; give one for each point"
            ))),
            _ => Ok(()),
        }
    }

    /// The points that are finite.
    pub fn finite_points(&self) -> impl Iterator<Item = &[f64; 3]> {
        self.points.iter().filter(|point| point.iter().all(|value| value.is_finite()))
    }

    /// The least and the greatest coordinates of the finite points, if there are any.
    pub fn bounds(&self) -> Option<[[f64; 3]; 2]> {
        let corners = self.finite_points().map(|&point| [Vector3::from(point); 2]);
        corners.reduce(|a, b| [a[0].inf(&b[0]), a[1].sup(&b[1])]).map(|corners| corners.map(Into::into))
    }

    /// The points at `indices`, in that order, with all that belongs to them.
    ///
    /// # Panics
    /// If an index is past the end of a list.
    pub fn select(&self, indices: &[u32]) -> Self {
        fn pick<T: Copy>(values: &[T], indices: &[u32]) -> Vec<T> {
            indices.iter().map(|&index| values[index as usize]).collect()
        }
        Self {
            points: pick(&self.points, indices),
            colours: self.colours.as_deref().map(|values| pick(values, indices)),
            intensities: self.intensities.as_deref().map(|values| pick(values, indices)),
            normals: self.normals.as_deref().map(|values| pick(values, indices)),
            classes: self.classes.as_deref().map(|values| pick(values, indices)),
            viewpoint: self.viewpoint,
            coordinate_system: self.coordinate_system.clone(),
        }
    }

    /// Moves the points, normals and viewpoint by a rigid motion, which may have a uniform scale.
    pub fn transform(&mut self, rows: &[[f64; 4]; 4]) {
        let matrix = Matrix4::from(*rows).transpose();
        let linear = matrix.fixed_view::<3, 3>(0, 0).into_owned();
        let turn = (linear / linear.determinant().cbrt()).cast::<f32>();
        let shift = |point: &mut [f64; 3]| *point = matrix.transform_point(&Point3::from(*point)).into();
        self.points.par_iter_mut().with_min_len(1 << 14).for_each(shift);
        self.viewpoint.iter_mut().for_each(shift);
        for normal in self.normals.iter_mut().flatten() {
            *normal = (turn * Vector3::from(*normal)).into();
        }
    }
}
