//! Every number that steers the search. Both devices get them from here.
//!
//! Lengths are pixels of the level that is searched, and costs are one less a correlation.

use bytemuck::{Pod, Zeroable};

use crate::knob;
use crate::picture::Pixel;

/// The samples in a window.
pub(super) const SAMPLES: usize = 24;
/// The first of them lie nearest to the centre.
pub(super) const INNER_SAMPLES: usize = 8;

/// How hypotheses are judged at one level.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Costs {
    /// The offsets of the window's samples, along x and along y.
    pub offsets: [[f32; SAMPLES]; 2],
    /// A sample has no weight once its colour differs from the centre's by this many grey levels,
    pub min_colour_range: f32,
    /// and by so many times the mean difference of the inner samples more.
    pub colour_range_gain: f32,
    /// A difference in chroma counts so many times one in luma.
    pub chroma_weight: f32,
    /// The variance that noise is taken to have, in squared grey levels. Fainter texture correlates less.
    pub noise_variance: f32,
    /// A window with less variance than this may keep the confidence of the coarser level.
    pub blank_variance: f32,
    /// A source at this cost is taken not to see the point.
    pub max_cost: f32,
    /// The cost is the mean of so many of the best sources.
    pub used_sources: i32,
    /// The cost of lying off the planes of all four neighbours, which is reached at a disparity of `smoothness_reach`.
    pub smoothness_weight: f32,
    pub smoothness_reach: f32,
    /// The same for the prior's plane, if that is certain.
    pub prior_weight: f32,
    pub prior_reach: f32,
    /// The same for a source's coarse depth map.
    pub consistency_weight: f32,
    pub consistency_reach: f32,
    /// A plane that is nearer than this disparity to the best one is not tried.
    pub min_difference: f32,
    /// The step in disparity to either side, from which the best depth is interpolated.
    pub refinement_step: f32,
    pub slant_weight: f32,
    pub slant_reach: f32,
    pub good_cost: f32,
    pub wide_variance: f32,
    pub random_slope: f32,
    pub damping: f32,
    pub smooth_tol: f32,
    pub flat: f32,
    pub min_curv: f32,
    pub prior_var: f32,
    pub smooth_step: i32,
    pub ridge: f32,
    pub prior_damping: f32,
    pub void_range: f32,
}

impl Costs {
    /// In grey levels.
    #[inline(always)]
    pub fn colour_difference(&self, a: Pixel, b: Pixel) -> f32 {
        let chroma =
            u32::from(a.chroma[0].abs_diff(b.chroma[0])) + u32::from(a.chroma[1].abs_diff(b.chroma[1]));
        f32::from(a.luma.abs_diff(b.luma)) * (1.0 / 256.0) + self.chroma_weight * chroma as f32
    }

    pub fn at_level(level: usize, sources: usize, noise: f32) -> Self {
        let noise = noise.clamp(knob("NMIN", 0.3), knob("NMAX", 3.0))
            * knob("NOISE_FALL", 0.4).powi(level.min(3) as i32);
        let name = |name: &str, default: f32| knob(&format!("{name}{}", level.min(2)), knob(name, default));
        Self {
            offsets: window(name("WINDOW", 4.0) as usize),
            min_colour_range: name("RANGE", 12.0),
            colour_range_gain: name("GAIN", 2.5),
            chroma_weight: name("CHROMA", 1.0),
            noise_variance: name("NOISE", 0.3) * noise,
            blank_variance: name("BLANK", 8.0) * noise,
            max_cost: name("MAXCOST", 0.8),
            used_sources: sources.min(name("USED", 3.0) as usize) as i32,
            smoothness_weight: name("SMOOTH", 0.07),
            smoothness_reach: name("SREACH", 1.5),
            prior_weight: name("PRIOR", 0.5),
            prior_reach: name("PREACH", 2.0),
            consistency_weight: name("GEOM", 0.2),
            consistency_reach: name("GREACH", 2.0),
            min_difference: name("MINDIFF", 0.25),
            refinement_step: name("STEP", 0.4),
            slant_weight: name("SLANT", 0.1),
            slant_reach: name("SLREACH", 6.0),
            good_cost: name("GOOD", 0.1),
            wide_variance: name("WIDE", 4.0) * noise,
            random_slope: name("RSLOPE", 0.5),
            damping: name("DAMP", 0.005),
            smooth_tol: name("STOL", 0.0),
            flat: name("FLAT", 1.0),
            min_curv: name("CURV", 0.0),
            prior_var: name("PVAR", 3.0) * noise,
            smooth_step: name("SS", 1.0) as i32,
            ridge: name("RIDGE", 1.0),
            prior_damping: name("PD", 0.5),
            void_range: name("VOID", 15.0),
        }
    }
}

fn window(kind: usize) -> [[f32; SAMPLES]; 2] {
    let all = (-9..=9).flat_map(|y: i32| (-9..=9).map(move |x: i32| [x, y]));
    let keep = |&[x, y]: &[i32; 2]| match kind {
        0 => x % 2 != 0 && y % 2 != 0,
        1 => (x + y) % 2 != 0 && x.abs() + y.abs() <= 5 && x.abs().max(y.abs()) < 5,
        2 => {
            [x, y] != [0, 0]
                && (x.abs().max(y.abs()) <= 2
                    || (x * y == 0 && (x + y).abs() == 4)
                    || (x.abs() == 3 && y.abs() == 3))
        }
        4 => [x, y] != [0, 0],
        _ => (x.abs().max(y.abs()) == 1) || (x % 2 == 0 && y % 2 == 0 && [x, y] != [0, 0]),
    };
    let mut offsets: Vec<_> = all.filter(keep).collect();
    offsets.sort_by_key(|[x, y]| x * x + y * y);
    [0, 1].map(|axis| std::array::from_fn(|sample| offsets[sample][axis] as f32))
}

/// What one sweep over the pixels of one colour tries.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Moves {
    /// Whether the pixel's own plane is scored anew: 0 for no, 1 in its own sources, 2 in all of them.
    pub rescoring: i32,
    /// Whether every other plane is scored in all sources, and not only in those that it comes with.
    pub tries_all_sources: i32,
    /// Planes that are drawn from the whole range.
    pub random_planes: i32,
    /// Planes that are drawn near the best one, each half as far away as the last.
    pub perturbations: i32,
    /// The first of those differs by up to this disparity.
    pub perturbation: f32,
    /// The best of so many far pixels in each direction is tried.
    pub far_neighbours: i32,
    /// Whether the depth is refined between the steps.
    pub refines: i32,
    pub settled_cost: f32,
}

/// The sweeps of one level.
pub(super) fn schedule(level: usize, is_top: bool, is_first_round: bool) -> Vec<Moves> {
    let group = if is_top {
        "T"
    } else if is_first_round {
        "C"
    } else {
        ["0", "1", "2"][level.min(2)]
    };
    let get =
        |name: &str, values: [f32; 5]| knob(&format!("{name}{group}"), values["TC210".find(group).unwrap()]);
    let count = get("ITER", [6.0, 2.0, 2.0, 2.0, 1.0]) as usize;
    let moves = |sweep: usize| Moves {
        rescoring: if sweep == 0 {
            get("RESCORE", [2.0, 2.0, 2.0, 2.0, 1.0]) as i32
        } else {
            get("AGAIN", [0.0; 5]) as i32
        },
        tries_all_sources: get("ALL", [1.0, 0.0, 0.0, 0.0, 0.0]) as i32,
        random_planes: get("RANDOM", [2.0, 2.0, 2.0, 2.0, 1.0]) as i32,
        perturbations: get("PERTURB", [3.0, 2.0, 1.0, 1.0, 0.0]) as i32,
        perturbation: get("SIZE", [4.0, 2.0, 1.0, 1.0, 1.0]),
        far_neighbours: get("FAR", [5.0, 5.0, 5.0, 3.0, 2.0]) as i32,
        refines: get("REFINE", [1.0; 5]) as i32,
        settled_cost: if sweep == 0 { 0.0 } else { get("SETTLED", [0.0, 0.0, 0.0, 0.1, 0.2]) },
    };
    (0..count).map(moves).collect()
}
