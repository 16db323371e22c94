//! The numbers that steer the search. Both devices get them from here.
//!
//! A disparity is in pixels of the level that is searched, and a cost is one less a correlation.

use bytemuck::{Pod, Zeroable};

/// The window is 5 × 5 pixels without its centre. `window.cuh` has the same order.
pub(super) const SAMPLES: usize = 24;
/// The first of them touch the centre.
pub(super) const INNER_SAMPLES: usize = 8;
/// Their offsets along x, and along y.
#[rustfmt::skip]
pub(super) const OFFSETS: [[f32; SAMPLES]; 2] = [
    [-1., 0., 1., -1., 1., -1., 0., 1., -2., -1., 0., 1., 2., -2., 2., -2., 2., -2., 2., -2., -1., 0., 1., 2.],
    [-1., -1., -1., 0., 0., 1., 1., 1., -2., -2., -2., -2., -2., -1., -1., 0., 0., 1., 1., 2., 2., 2., 2., 2.],
];

/// Each halving leaves this share of the variance of noise. It is above a quarter, as neighbours share some noise.
const NOISE_AFTER_HALVING: f32 = 0.4;

/// How hypotheses are judged at one level.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Costs {
    /// A sample has no weight once its colour differs from the centre's by this many grey levels,
    pub min_colour_range: f32,
    /// and by so many times the mean difference of the inner samples more.
    pub colour_range_gain: f32,
    /// It is added to both variances of a correlation, so that faint texture correlates less. All are in squared grey levels.
    pub variance_floor: f32,
    /// A window with less variance is spread to every second pixel.
    pub min_narrow_variance: f32,
    /// A window with no more variance keeps the confidence of the coarser level, if it keeps its plane.
    pub blank_variance: f32,
    /// A source at this cost is taken not to see the point.
    pub max_cost: f32,
    /// A pixel with a lower cost tries no random planes.
    pub good_cost: f32,
    /// The cost is the mean of so many of the best sources, at most 3.
    pub used_sources: i32,
    /// The cost of lying off the planes of all four neighbours, and the disparity at which that is reached.
    pub smoothness: Penalty,
    /// The same for the prior's plane, if that is certain and the window is blank.
    pub prior: Penalty,
    /// At this variance, the prior has half that weight.
    pub prior_variance: f32,
    /// The same for a source's coarse depth map.
    pub consistency: Penalty,
    /// The same for a slant, by its secant less 1. Without it, steep planes would bridge the edges of depth.
    /// Further sources do some of that work, and a lower weight then finds more of the ground and of walls along a street.
    pub slant: Penalty,
    /// A plane that is nearer than this disparity to the best one is not tried.
    pub min_difference: f32,
    /// The step in disparity to either side, from which the best depth is interpolated.
    pub refinement_step: f32,
    /// A depth map keeps the pixels with this confidence, on a scale up to 255,
    pub min_confidence: u32,
    /// unless they are within so many grey levels of the colour of a void nearby.
    pub void_range: f32,
    /// Each depth is then averaged with those around it that lie within this disparity of its plane; 0 for none.
    pub smoothing_range: f32,
}

/// A cost that grows in proportion, up to its `weight` at its `reach`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Penalty {
    weight: f32,
    gain: f32,
}

impl Penalty {
    fn new(weight: f32, reach: f32) -> Self {
        Self { weight, gain: weight / reach }
    }

    #[inline(always)]
    pub fn at(&self, distance: f32) -> f32 {
        (distance * self.gain).min(self.weight)
    }
}

impl Costs {
    /// For so many `sources`, and a reference whose `noise` has this variance at its full size.
    pub fn at_level(level: usize, sources: usize, noise: f32) -> Self {
        let noise = noise * NOISE_AFTER_HALVING.powi(level.min(3) as i32);
        Self {
            min_colour_range: 10.0,
            colour_range_gain: 1.8,
            variance_floor: 0.3 * noise,
            min_narrow_variance: 5.0 * noise,
            blank_variance: 8.0 * noise,
            max_cost: 0.7,
            good_cost: 0.15,
            used_sources: sources.min(if level == 0 { 2 } else { 3 }) as i32,
            smoothness: Penalty::new(0.04, 1.5),
            prior: Penalty::new(0.5, 2.0),
            prior_variance: 2.0 * noise,
            consistency: Penalty::new(0.2, 2.0),
            slant: Penalty::new(0.1 / sources.min(3) as f32, 12.0),
            min_difference: 0.4,
            refinement_step: 0.5,
            min_confidence: 100,
            void_range: 15.0,
            smoothing_range: if level == 0 { 1.5 } else { 0.0 },
        }
    }
}

/// In which sources a pixel's own plane is scored before any other is tried.
pub(super) mod rescoring {
    /// None: its score still holds.
    pub const NONE: i32 = 0;
    /// Those that it came with from the coarser level.
    pub const OWN_SOURCES: i32 = 1;
    pub const ALL_SOURCES: i32 = 2;
}

/// What one sweep over the pixels of one colour tries.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Moves {
    /// One of [`rescoring`].
    pub rescoring: i32,
    /// 1 if every other plane is scored in all sources, and not only in those that it comes with.
    pub tries_all_sources: i32,
    /// The best of so many far pixels in each direction is tried.
    pub far_neighbours: i32,
    /// Planes that are drawn from the whole range.
    pub random_planes: i32,
    /// Planes that are drawn near the best one. The last lies within a disparity of 1, and each before it twice as far.
    pub perturbations: i32,
    /// A pixel with a lower cost is passed by, if it lies on the planes of its neighbours.
    pub settled_cost: f32,
}

/// The part that a level plays.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// The smallest, which starts from nothing.
    Top,
    /// A further one up to the coarse level, or that level in the second round.
    Coarse,
    /// One between that and the full size.
    Middle,
    /// The full size, where each pixel is visited once.
    Full,
}

impl Role {
    /// Each is made for both colours.
    pub fn sweeps(self) -> impl Iterator<Item = Moves> {
        let coarse = Moves {
            rescoring: rescoring::ALL_SOURCES,
            tries_all_sources: 0,
            far_neighbours: 5,
            random_planes: 2,
            perturbations: 2,
            settled_cost: 0.0,
        };
        let middle =
            Moves { rescoring: rescoring::OWN_SOURCES, far_neighbours: 3, perturbations: 0, ..coarse };
        let (count, first, settled_cost) = match self {
            Self::Top => (6, Moves { tries_all_sources: 1, perturbations: 3, ..coarse }, 0.0),
            Self::Coarse => (2, coarse, 0.0),
            Self::Middle => (2, middle, 0.1),
            Self::Full => (1, Moves { far_neighbours: 2, random_planes: 0, ..middle }, 0.0),
        };
        let later = Moves { rescoring: rescoring::NONE, settled_cost, ..first };
        (0..count).map(move |sweep| if sweep == 0 { first } else { later })
    }
}
