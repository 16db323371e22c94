//! The observation equations of all that is not a tie point.

use nalgebra::{DMatrix, DVector, Matrix3, Matrix3x6, Matrix6x2, SMatrix, SVector, Vector3};
use tiepoint_geometry::rigid::gradient_by_step;

use super::Mark;
use crate::adjust::{Orientation, Residual, Unknown};

/// A point whose position is among the unknowns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node {
    /// The projection centre of this image.
    Centre(usize),
    /// One of the [`Orientation::extras`].
    Extra(usize),
}

/// What is observed.
#[derive(Clone, Copy, Debug)]
pub enum Measurement {
    /// A node, moved by the extra `shift` if there is one, is at a position.
    Position { node: Node, shift: Option<usize>, position: Vector3<f64> },
    /// An image with this `camera` shows an extra at a pixel.
    Pixel { extra: usize, camera: usize, mark: Mark },
    /// Two nodes are so far apart.
    Distance { nodes: [Node; 2], length: f64 },
    /// A direction in an image's frame is this one in the world.
    Direction { image: usize, in_camera: Vector3<f64>, in_world: Vector3<f64> },
}

impl Node {
    /// Its position, and the Jacobian by its unknowns.
    pub fn locate(self, orientation: &Orientation) -> (Vector3<f64>, (Unknown, DMatrix<f64>)) {
        match self {
            Self::Centre(image) => {
                let world_from_camera = orientation.poses[image].inverse();
                let rotation = world_from_camera.rotation.to_rotation_matrix().into_inner();
                (world_from_camera.translation.vector, by_pose(image, Matrix3::zeros(), -rotation))
            }
            Self::Extra(extra) => {
                (orientation.extras[extra], (Unknown::Extra(extra), DMatrix::identity(3, 3)))
            }
        }
    }
}

impl Measurement {
    /// The computed less the observed values, in their own units.
    pub fn evaluate(&self, orientation: &Orientation) -> Residual {
        match *self {
            Self::Position { node, shift, position } => {
                let nodes = [Some(node), shift.map(Node::Extra)].into_iter().flatten();
                let (parts, jacobians): (Vec<_>, _) = nodes.map(|node| node.locate(orientation)).unzip();
                residual(parts.iter().sum::<Vector3<f64>>() - position, jacobians)
            }
            Self::Pixel { extra, camera, mark } => pixel(orientation, extra, camera, &mark),
            Self::Distance { nodes, length } => distance(orientation, nodes, length),
            Self::Direction { image, in_camera, in_world } => {
                let rotation = orientation.poses[image].rotation.inverse().to_rotation_matrix().into_inner();
                let jacobian = by_pose(image, rotation * in_camera.cross_matrix(), Matrix3::zeros());
                residual(rotation * in_camera - in_world, vec![jacobian])
            }
        }
    }
}

fn pixel(orientation: &Orientation, extra: usize, camera: usize, mark: &Mark) -> Residual {
    let (pose, intrinsics) = (&orientation.poses[mark.image], &orientation.cameras[camera]);
    let point = pose.rotation * orientation.extras[extra] + pose.translation.vector;
    // A point that a trial step puts behind the camera misses by a whole photo.
    let (miss, by_point, by_parameters) = match intrinsics.project_with_jacobians(&point) {
        Some(seen) => (seen.position - mark.pixel, seen.by_point, seen.by_parameters),
        None => (SVector::from(intrinsics.size()).cast(), SMatrix::zeros(), SMatrix::zeros()),
    };
    let by_step = [0, 1].map(|axis| gradient_by_step(&point, 1.0, &by_point.row(axis).transpose()));
    let jacobians = vec![
        (Unknown::Pose(mark.image), dynamic(Matrix6x2::from_columns(&by_step).transpose())),
        (Unknown::Camera(camera), dynamic(by_parameters).columns(0, intrinsics.parameters().len()).into()),
        (Unknown::Extra(extra), dynamic(by_point * pose.rotation.to_rotation_matrix().into_inner())),
    ];
    residual(miss, jacobians)
}

fn distance(orientation: &Orientation, nodes: [Node; 2], length: f64) -> Residual {
    let [(to, by_to), (from, by_from)] = nodes.map(|node| node.locate(orientation));
    let row = dynamic((to - from).normalize().transpose());
    let jacobians = vec![(by_to.0, &row * by_to.1), (by_from.0, -row * by_from.1)];
    residual([(to - from).norm() - length].into(), jacobians)
}

fn by_pose(image: usize, by_rotation: Matrix3<f64>, by_translation: Matrix3<f64>) -> (Unknown, DMatrix<f64>) {
    let both = Matrix3x6::from_iterator(by_rotation.iter().chain(&by_translation).copied());
    (Unknown::Pose(image), dynamic(both))
}

fn residual<const N: usize>(values: SVector<f64, N>, jacobians: Vec<(Unknown, DMatrix<f64>)>) -> Residual {
    Residual { values: DVector::from_column_slice(values.as_slice()), jacobians, loss: None }
}

pub fn dynamic<const ROWS: usize, const COLUMNS: usize>(matrix: SMatrix<f64, ROWS, COLUMNS>) -> DMatrix<f64> {
    DMatrix::from_column_slice(ROWS, COLUMNS, matrix.as_slice())
}
