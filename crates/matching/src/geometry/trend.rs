//! How far off a model may be at a place, predicted from how it misses the matches.
//!
//! The misses are regressed on a polynomial that has the freedom of the true map. Its value at a place is the
//! model's bias there, and its standard error grows with the distance from the matches. Errors of relief and
//! orthorectification are alike over whole neighbourhoods and do not average out, so the regression takes the
//! mean miss of each of a few neighbourhoods as one observation, however many matches there are.

use nalgebra::{Matrix6, Matrix6x2, Vector2, Vector6};

use super::Match;

/// The matches are halved this many times, which gives 16 neighbourhoods.
const HALVINGS: usize = 4;
/// A bound lies this many standard errors from the bias. Two would do for independent neighbourhoods, but real
/// orthophotos also have errors that span all of them, which the model absorbs and no residual shows.
const STANDARD_ERRORS: f64 = 5.0;
/// Keeps the normal equations solvable for matches on a line. Off that line the standard error is then vast.
const RIDGE: f64 = 1e-9;

/// What the true map may do that the matches must rule out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freedom {
    /// Rotation, scale and shear.
    Linear,
    /// Also perspective and curvature.
    Quadratic,
}

#[derive(Clone, Debug)]
pub struct Trend {
    freedom: Freedom,
    centre: Vector2<f64>,
    radius: f64,
    coefficients: Matrix6x2<f64>,
    /// Of the coefficients, summed over x and y.
    covariance: Matrix6<f64>,
}

impl Trend {
    /// Each of `misses` has a place as its `a`, and the model's miss there as its `b`.
    pub fn fit(misses: &[Match], freedom: Freedom) -> Self {
        let mut means = Vec::new();
        neighbourhood_means(&mut misses.to_vec(), HALVINGS, &mut means);
        let count = means.len() as f64;
        let centre = means.iter().map(|mean| mean.a).sum::<Vector2<f64>>() / count;
        let radius = means.iter().map(|mean| (mean.a - centre).norm()).fold(f64::EPSILON, f64::max);
        let mut trend =
            Self { freedom, centre, radius, coefficients: Matrix6x2::zeros(), covariance: Matrix6::zeros() };
        let (mut normal, mut right) = (Matrix6::identity() * RIDGE, Matrix6x2::zeros());
        for mean in &means {
            let terms = trend.terms(mean.a);
            normal += terms * terms.transpose();
            right += terms * mean.b.transpose();
        }
        let inverse = normal.cholesky().map_or(Matrix6::repeat(f64::NAN), |factors| factors.inverse());
        trend.coefficients = inverse * right;
        let squares: f64 = means.iter().map(|mean| (mean.b - trend.bias(mean.a)).norm_squared()).sum();
        let parameters = if freedom == Freedom::Linear { 3.0 } else { 6.0 };
        trend.covariance = inverse * squares / (count - parameters).max(1.0);
        trend
    }

    /// The miss at `a` is hardly larger than this.
    pub fn upper_bound(&self, a: Vector2<f64>) -> f64 {
        self.bias(a).norm() + STANDARD_ERRORS * self.standard_error(a)
    }

    /// The miss at `a` is hardly smaller than this.
    pub fn lower_bound(&self, a: Vector2<f64>) -> f64 {
        self.bias(a).norm() - STANDARD_ERRORS * self.standard_error(a)
    }

    fn bias(&self, a: Vector2<f64>) -> Vector2<f64> {
        self.coefficients.tr_mul(&self.terms(a))
    }

    fn standard_error(&self, a: Vector2<f64>) -> f64 {
        let terms = self.terms(a);
        terms.dot(&(self.covariance * terms)).abs().sqrt()
    }

    fn terms(&self, a: Vector2<f64>) -> Vector6<f64> {
        let [x, y] = ((a - self.centre) / self.radius).into();
        match self.freedom {
            Freedom::Linear => Vector6::new(1.0, x, y, 0.0, 0.0, 0.0),
            Freedom::Quadratic => Vector6::new(1.0, x, y, x * x, x * y, y * y),
        }
    }
}

/// Halves `misses` across their longer extent, `halvings` times over, and adds the mean of each part to `means`.
fn neighbourhood_means(misses: &mut [Match], halvings: usize, means: &mut Vec<Match>) {
    if halvings == 0 || misses.len() < 2 {
        let mean = |part: fn(&Match) -> Vector2<f64>| {
            misses.iter().map(part).sum::<Vector2<f64>>() / misses.len() as f64
        };
        return means.push(Match { a: mean(|miss| miss.a), b: mean(|miss| miss.b) });
    }
    let [low, high] = Match::bounds(misses);
    let (axis, middle) = ((high - low).imax(), misses.len() / 2);
    misses.select_nth_unstable_by(middle, |one, other| one.a[axis].total_cmp(&other.a[axis]));
    let (first, second) = misses.split_at_mut(middle);
    neighbourhood_means(first, halvings - 1, means);
    neighbourhood_means(second, halvings - 1, means);
}
