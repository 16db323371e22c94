//! Robust losses.

/// A function ρ(s) of a squared residual s, which starts as s and then grows more slowly.
///
/// Each holds its scale c, in the residual's unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// c² ln(1 + s / c²). A residual of c has half its weight.
    Cauchy(f64),
    /// s / (1 + s / c²), which never exceeds c². A residual of c has a quarter of its weight.
    GemanMcClure(f64),
}

impl Loss {
    /// ρ(s), a residual's part of the cost.
    #[inline]
    pub fn cost(self, squared: f64) -> f64 {
        match self {
            Self::Cauchy(scale) => scale * scale * (squared / (scale * scale)).ln_1p(),
            Self::GemanMcClure(scale) => squared / (1.0 + squared / (scale * scale)),
        }
    }

    /// ρ′(s), a residual's weight in the normal equations.
    #[inline]
    pub fn weight(self, squared: f64) -> f64 {
        match self {
            Self::Cauchy(scale) => (1.0 + squared / (scale * scale)).recip(),
            Self::GemanMcClure(scale) => (1.0 + squared / (scale * scale)).powi(-2),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weight_is_the_derivative_of_the_cost() {
        for (loss, at_scale) in [(Loss::Cauchy(3.0), 0.5), (Loss::GemanMcClure(3.0), 0.25)] {
            assert_eq!([loss.cost(0.0), loss.weight(0.0), loss.weight(9.0)], [0.0, 1.0, at_scale]);
            for squared in [0.1, 9.0, 400.0] {
                let derivative = (loss.cost(squared + 1e-4) - loss.cost(squared - 1e-4)) / 2e-4;
                assert!((derivative - loss.weight(squared)).abs() < 1e-9, "{loss:?} {squared}");
            }
        }
    }
}
