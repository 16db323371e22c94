//! Which motions a set of surface points rules out, and which it resists least.

use nalgebra::{Matrix3, Matrix6, Vector3, Vector6};

/// What a set of surface points holds in place.
#[derive(Clone, Copy, Debug, Default)]
pub struct Constraints {
    /// For a rotation about the origin and a translation.
    information: Matrix6<f64>,
    count: f64,
    sum: Vector3<f64>,
    squares: f64,
}

/// The motion that a [`Constraints`] resists least.
#[derive(Clone, Copy, Debug)]
pub struct WeakestMotion {
    /// As many points as this, facing the motion, would resist it as much.
    pub resistance: f64,
    /// Whether it is a rotation about `axis`, or a translation along it.
    pub rotates: bool,
    pub axis: Vector3<f64>,
    /// That motion and the next weakest, as steps that move the points by about 1.
    pub steps: [Vector6<f64>; 2],
}

impl Constraints {
    /// Takes the normal as each scan has it. Their noise is independent, and so holds nothing.
    pub fn add(&mut self, point: Vector3<f32>, normals: [Vector3<f32>; 2]) {
        let [own, other] = normals.map(|normal| {
            Vector6::from_iterator(point.cross(&normal).iter().chain(&normal).map(|&value| value.into()))
        });
        self.information.ger(1.0, &own, &other, 1.0);
        (self.count, self.sum, self.squares) =
            (self.count + 1.0, self.sum + point.cast(), self.squares + f64::from(point.norm_squared()));
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            information: self.information + other.information,
            count: self.count + other.count,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }

    /// A rotation counts by how far it moves the points, about their centre.
    pub fn weakest_motion(&self, levelled: bool) -> WeakestMotion {
        let centre = self.sum / self.count.max(1.0);
        let lever = (self.squares / self.count.max(1.0) - centre.norm_squared()).sqrt().max(1e-30);
        let mut centred = Matrix6::identity();
        centred.fixed_view_mut::<3, 3>(0, 3).copy_from(&-centre.cross_matrix());
        centred.fixed_rows_mut::<3>(0).unscale_mut(lever);
        let mut matrix = centred * self.information.symmetric_part() * centred.transpose();
        for tilt in 0..if levelled { 2 } else { 0 } {
            matrix[(tilt, tilt)] += 1e6 * self.count;
        }
        let (all, translations) =
            (matrix.symmetric_eigen(), Matrix3::from(matrix.fixed_view::<3, 3>(3, 3)).symmetric_eigen());
        let ((weakest, resistance), (along, to_translation)) =
            (all.eigenvalues.argmin(), translations.eigenvalues.argmin());
        let rotation: Vector3<f64> = all.eigenvectors.fixed_view::<3, 1>(0, weakest).into();
        // Where a translation is about as free as anything, it is the plainer thing to name.
        let rotates = rotation.norm() > 0.5 && to_translation > 2.0 * resistance.max(1e-3 * self.count);
        let axis =
            if rotates { rotation.normalize() } else { translations.eigenvectors.column(along).into() };
        let mut others = all.eigenvalues;
        others[weakest] = f64::INFINITY;
        let steps =
            [weakest, others.imin()].map(|motion| centred.transpose() * all.eigenvectors.column(motion));
        WeakestMotion {
            resistance: resistance.max(0.0),
            steps,
            rotates,
            axis: axis * axis[axis.iamax()].signum(),
        }
    }
}
