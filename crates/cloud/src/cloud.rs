//! Points on the host, with what a scanner records of each.

use std::collections::HashSet;

use nalgebra::{Matrix3, Matrix4, Point3, UnitQuaternion, Vector3};
use rayon::prelude::*;
use tiepoint_core::{Error, Result};
use tiepoint_crs::CoordinateSystem;

use crate::{Attribute, Metadata, Pose, Values};

/// The points that one thread moves at a time.
const BLOCK: usize = 1 << 14;
/// The step along x that shows how a map rotates directions. It suits both degrees and metres.
const PROBE: f64 = 1e-3;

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
    /// Whatever else is recorded of each point, such as GPS times.
    pub attributes: Vec<Attribute>,
    /// The points that their file marks as withheld, by rising index. They are NaN in `points`, so that they take
    /// part in nothing, and keep their entries in the other lists. Only LAS is written with them.
    pub withheld: Vec<WithheldPoint>,
    /// What is known of the scan as a whole, such as its name and its pose.
    pub metadata: Metadata,
    /// What was amiss in the file that it was read from, one line each.
    pub warnings: Vec<String>,
}

/// A point that is to be treated as deleted, and yet kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WithheldPoint {
    /// Its place in the cloud's lists.
    pub index: u32,
    /// Its x, y and z.
    pub position: [f64; 3],
}

impl Cloud {
    /// A cloud of points alone.
    pub fn new(points: Vec<[f64; 3]>) -> Self {
        Self { points, ..Self::default() }
    }

    /// Fails if a list has another length than the points, two attributes have one name, or a withheld point is
    /// out of order or not NaN in `points`.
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
            _ => self.validate_attributes().and_then(|()| self.validate_withheld()),
        }
    }

    fn validate_attributes(&self) -> Result<()> {
        let (points, mut names) = (self.points.len(), HashSet::new());
        for Attribute { name, values, width, .. } in &self.attributes {
            if *width == 0 || Some(values.len()) != points.checked_mul(*width) {
                return Err(Error::InvalidInput(format!(
                    "a cloud of {points} points has {} values of {name:?}; give {} for each point",
                    values.len(),
                    width.max(&1)
                )));
            }
            if !names.insert(name) {
                return Err(Error::InvalidInput(format!(
                    "a cloud has two attributes called {name:?}; rename one"
                )));
            }
        }
        Ok(())
    }

    fn validate_withheld(&self) -> Result<()> {
        let is_set_aside =
            |own: &WithheldPoint| self.points.get(own.index as usize).is_some_and(|at| at[0].is_nan());
        if self.withheld.is_sorted_by(|a, b| a.index < b.index) && self.withheld.iter().all(is_set_aside) {
            return Ok(());
        }
        let problem =
            "a cloud's withheld points do not match its points; list them in order, and make each NaN";
        Err(Error::InvalidInput(problem.into()))
    }

    /// The attribute called `name`, if there is one.
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    /// Withholds each finite point whose index `is_withheld` holds for.
    pub fn withhold(&mut self, is_withheld: impl Fn(usize) -> bool) {
        for (index, point) in self.points.iter_mut().enumerate() {
            if is_withheld(index) && point.iter().all(|value| value.is_finite()) {
                let position = std::mem::replace(point, [f64::NAN; 3]);
                self.withheld.push(WithheldPoint { index: index as u32, position });
            }
        }
        self.withheld.sort_by_key(|point| point.index);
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
        let attribute = |own: &Attribute| own.with_values(own.values.select(indices, own.width));
        let withheld = |(old, index): (&u32, u32)| {
            let place = self.withheld.binary_search_by_key(old, |point| point.index).ok()?;
            Some(WithheldPoint { index, ..self.withheld[place] })
        };
        Self {
            points: pick(&self.points, indices),
            colours: self.colours.as_deref().map(|values| pick(values, indices)),
            intensities: self.intensities.as_deref().map(|values| pick(values, indices)),
            normals: self.normals.as_deref().map(|values| pick(values, indices)),
            classes: self.classes.as_deref().map(|values| pick(values, indices)),
            viewpoint: self.viewpoint,
            coordinate_system: self.coordinate_system.clone(),
            attributes: self.attributes.iter().map(attribute).collect(),
            withheld: indices.iter().zip(0..).filter_map(withheld).collect(),
            metadata: Metadata { grid: None, ..self.metadata.clone() },
            warnings: self.warnings.clone(),
        }
    }

    /// What a filter leaves: the points at the rising `indices`, and the withheld ones, which it did not judge.
    pub(crate) fn filtered(&self, mut indices: Vec<u32>) -> Self {
        if !self.withheld.is_empty() {
            indices.extend(self.withheld.iter().map(|point| point.index));
            indices.par_sort();
        }
        self.select(&indices)
    }

    /// Moves the cloud by a rigid motion, which may have a uniform scale: its points, withheld ones too, its
    /// normals, its viewpoint, and the poses of its scanner and images.
    pub fn transform(&mut self, rows: &[[f64; 4]; 4]) {
        let matrix = Matrix4::from(*rows).transpose();
        let linear = matrix.fixed_view::<3, 3>(0, 0).into_owned();
        let moved = |point: [f64; 3]| matrix.transform_point(&Point3::from(point)).into();
        self.points.par_iter_mut().with_min_len(BLOCK).for_each(|point| *point = moved(*point));
        self.other_positions().for_each(|position| *position = moved(*position));
        let rotation = Pose::from_matrix(rows).quaternion();
        self.metadata.poses().for_each(|pose| *pose = pose.moved(rotation, moved(pose.translation)));
        self.rotate_normals(linear / linear.determinant().cbrt());
        self.map_wave_directions(linear);
    }

    /// Takes the cloud to another map whose z is also up, such as another projection or other units.
    ///
    /// `map` is applied to every finite point, to the withheld ones, to the viewpoint, and to the positions of the
    /// scanner and its images. Poses and normals are rotated about z as `map` rotates the x axis near them. After
    /// an error, the cloud is partly moved.
    pub fn map_positions(&mut self, map: impl Fn([f64; 3]) -> Result<[f64; 3]> + Sync) -> Result<()> {
        let rotation_at = |[x, y, z]: [f64; 3]| {
            let (from, to) = (map([x, y, z])?, map([x + PROBE, y, z])?);
            Result::Ok(UnitQuaternion::from_euler_angles(0.0, 0.0, (to[1] - from[1]).atan2(to[0] - from[0])))
        };
        let first = self.finite_points().next().copied();
        if let Some(rotation) = first.map(rotation_at).transpose()? {
            self.rotate_normals(rotation.to_rotation_matrix().into_inner());
            self.map_wave_directions(rotation.to_rotation_matrix().into_inner());
        }
        for pose in self.metadata.poses() {
            *pose = pose.moved(rotation_at(pose.translation)?, map(pose.translation)?);
        }
        let apply = |point: &mut [f64; 3]| match point.iter().all(|value| value.is_finite()) {
            true => map(*point).map(|moved| *point = moved),
            false => Ok(()),
        };
        self.other_positions().try_for_each(apply)?;
        self.points.par_iter_mut().with_min_len(BLOCK).try_for_each(apply)
    }

    fn other_positions(&mut self) -> impl Iterator<Item = &mut [f64; 3]> {
        self.withheld.iter_mut().map(|point| &mut point.position).chain(&mut self.viewpoint)
    }

    fn rotate_normals(&mut self, rotation: Matrix3<f64>) {
        let rotation = rotation.cast::<f32>();
        for normal in self.normals.iter_mut().flatten() {
            *normal = (rotation * Vector3::from(*normal)).into();
        }
    }

    fn map_wave_directions(&mut self, linear: Matrix3<f64>) {
        let places =
            Attribute::WAVE_DIRECTION.map(|name| self.attributes.iter().position(|own| own.name == name));
        let [Some(x), Some(y), Some(z)] = places else { return };
        let lists = self.attributes.get_disjoint_mut([x, y, z]).map(|three| three.map(|own| &mut own.values));
        let Ok([Values::F32(x), Values::F32(y), Values::F32(z)]) = lists else { return };
        for ((x, y), z) in x.iter_mut().zip(y).zip(z) {
            [*x, *y, *z] = (linear.cast::<f32>() * Vector3::new(*x, *y, *z)).into();
        }
    }
}
