//! Finds the control points that are far off the others' fit.
//!
//! Leaving a good point out lowers the fit's sum of squares by its share of the noise. The fall, over the variance
//! that the other points show, then follows Fisher's F with 3 and their degrees of freedom: this is the test of the
//! externally studentised residual. It needs no stated accuracy.
//!
//! Two blunders would hide each other. So the best points to leave out are sought for each count in turn, and the
//! greatest count is taken whose last point fails the test, allowing for all the sets that could have been chosen.

use tiepoint_geometry::Similarity;
use tiepoint_geometry::shape::{median, median_point};

use std::f64::consts::PI;

use super::layout::{points, require_spread};
use super::scale::ScaleRange;
use super::{ControlOptions, GROSS_MISFIT, Pair};

/// The share of faultless surveys in which the test may find a blunder.
const FALSE_ALARMS: f64 = 0.003;
/// The same for a point that misses by a gross share of the spread, where less doubt is allowed.
const GROSS_FALSE_ALARMS: f64 = 0.05;
/// A blunder misses by this many times the others' RMS. Heights are often noisier than the test assumes.
const FAR_OFF: f64 = 4.0;
/// Coordinates are taken to be rounded to this share of the points' spread, 5 mm in 50 m.
const ROUNDING: f64 = 1e-4;
/// The best choice of blunders must be this many times as likely as the next.
const ODDS: f64 = 100.0;
/// With fewer degrees of freedom than this, none can be spared for a projection's scale.
const FREEDOM_FOR_SCALE: f64 = 5.0;
/// So many sets of each size are kept, and each is extended by so many targets.
const BEAM: usize = 12;
pub const MOST_BLUNDERS: usize = 32;

/// Places among the pairs.
pub enum Blunders {
    /// Those to leave out, which may be none.
    Found(Vec<usize>),
    /// One of these is wrong, but the others cannot show which, or cannot fix the survey alone.
    Unclear(Vec<usize>),
}

pub struct Search<'a> {
    pairs: &'a [Pair],
    options: &'a ControlOptions,
    scales: ScaleRange,
    /// For each pair, the first with its map coordinates. Pairs of one target share the error of its survey.
    target_of: Vec<usize>,
    targets: usize,
    /// The median distance of the points from their middle.
    spread: f64,
    /// No miss below this is a blunder.
    resolution: f64,
}

/// Some targets left out, and how well the rest fit.
#[derive(Clone)]
struct Choice {
    left_out: Vec<usize>,
    /// The sum of squared residuals, at the scale that a projection could explain.
    squares: f64,
}

impl<'a> Search<'a> {
    /// `noise` is that of the scans.
    pub fn new(pairs: &'a [Pair], options: &'a ControlOptions, scales: ScaleRange, noise: f64) -> Self {
        let first = |pair: &Pair| pairs.iter().position(|other| other[1] == pair[1]).unwrap_or_default();
        let target_of: Vec<_> = pairs.iter().map(first).collect();
        let targets = (0..pairs.len()).filter(|&own| target_of[own] == own).count();
        let centre = median_point(points(pairs, 1));
        let spread = median(pairs.iter().map(|pair| (pair[1] - centre).norm())).unwrap_or(0.0);
        let resolution = (noise * scales.expected).max(ROUNDING * spread);
        Self { pairs, options, scales, target_of, targets, spread, resolution }
    }

    pub fn run(&self) -> Blunders {
        let mut levels = vec![vec![self.choice(Vec::new())]];
        let may_leave_out = |&count: &usize| {
            let rest = self.targets - count;
            self.freedom(rest) >= 1.0 && (count == 1 || rest > count.max(2))
        };
        for _ in (1..self.targets.min(MOST_BLUNDERS + 1)).take_while(may_leave_out) {
            levels.push(self.extended(&levels[levels.len() - 1]));
        }
        let Some([_, choices]) = levels.windows(2).rfind(|two| self.is_blunder(&two[0][0], &two[1][0]))
        else {
            return Blunders::Found(Vec::new());
        };
        let best = &choices[0];
        let rivals: Vec<_> =
            choices.iter().take_while(|other| self.is_nearly_as_likely(other, best)).collect();
        let rest = self.rest(&best.left_out);
        if rivals.len() > 1 || require_spread(&rest, self.options.levelled).is_err() {
            let is_suspect = |own: &usize| rivals.iter().any(|choice| choice.left_out.contains(own));
            return Blunders::Unclear((0..self.pairs.len()).filter(is_suspect).collect());
        }
        // A target may have been picked wrongly in one scan, and rightly in the others.
        let fit = self.scales.fit(&rest);
        let rmse = fit.rmse(&rest);
        let is_off = |&own: &usize| {
            best.left_out.contains(&self.target_of[own])
                && fit.residual(&self.pairs[own]).norm() > self.resolution.max(FAR_OFF * rmse) / 2.0
        };
        Blunders::Found((0..self.pairs.len()).filter(is_off).collect())
    }

    /// Whether `after`, which leaves out one more target than `before`, fits better than chance allows.
    fn is_blunder(&self, before: &Choice, after: &Choice) -> bool {
        let (count, rest) = (after.left_out.len(), self.rest(&after.left_out));
        let (mut freedom, mut squares) = (self.freedom(self.targets - count), after.squares);
        match self.options.scale {
            Some(_) if freedom >= FREEDOM_FOR_SCALE => freedom -= 1.0,
            scale => {
                squares = Similarity::fit(&rest, scale, self.options.levelled).rmse(&rest).powi(2)
                    * rest.len() as f64
            }
        }
        let fall = (before.squares - after.squares).max(0.0);
        let sets: f64 = (0..count).map(|taken| (self.targets - taken) as f64 / (taken + 1) as f64).product();
        let allowed =
            if fall.sqrt() > GROSS_MISFIT * self.spread { GROSS_FALSE_ALARMS } else { FALSE_ALARMS };
        fall.sqrt() > self.resolution.max(FAR_OFF * (squares / rest.len() as f64).sqrt())
            && sets * chance_of_fall(fall, squares, freedom) < allowed
    }

    /// With the variance unknown, likelihoods are as the sums of squares to the power of half the freedom.
    fn is_nearly_as_likely(&self, other: &Choice, best: &Choice) -> bool {
        let freedom = self.freedom(self.targets - best.left_out.len());
        let floor = (self.resolution / 10.0).powi(2) * freedom;
        ((other.squares + floor) / (best.squares + floor)).powf(freedom / 2.0) < ODDS
    }

    /// The best sets that leave out one more target than `choices` do, best first.
    fn extended(&self, choices: &[Choice]) -> Vec<Choice> {
        let mut sets = Vec::new();
        for choice in choices {
            for target in self.suspects(&choice.left_out) {
                let mut set = [&choice.left_out[..], &[target]].concat();
                set.sort_unstable();
                sets.push(set);
            }
        }
        sets.sort_unstable();
        sets.dedup();
        let mut extended: Vec<_> = sets.into_iter().map(|set| self.choice(set)).collect();
        extended.sort_by(|a, b| a.squares.total_cmp(&b.squares));
        extended.truncate(BEAM);
        extended
    }

    /// The targets that fit worst, and the outermost, which may have pulled the fit to itself.
    fn suspects(&self, left_out: &[usize]) -> Vec<usize> {
        let rest = self.rest(left_out);
        let (fit, centre) = (self.scales.fit(&rest), median_point(points(&rest, 0)));
        let places = (0..self.pairs.len()).filter(|&own| !left_out.contains(&self.target_of[own]));
        let reach = |own: usize| (self.pairs[own][0] - centre).norm();
        let outermost = places.clone().max_by(|&a, &b| reach(a).total_cmp(&reach(b)));
        let mut misses: Vec<_> = places.map(|own| (fit.residual(&self.pairs[own]).norm(), own)).collect();
        misses.sort_by(|a, b| b.0.total_cmp(&a.0));
        let worst = misses.into_iter().take(BEAM).map(|(_, own)| own);
        worst.chain(outermost).map(|own| self.target_of[own]).collect()
    }

    fn choice(&self, left_out: Vec<usize>) -> Choice {
        let rest = self.rest(&left_out);
        Choice { left_out, squares: self.scales.rmse(&rest).powi(2) * rest.len() as f64 }
    }

    fn rest(&self, left_out: &[usize]) -> Vec<Pair> {
        let pairs = self.pairs.iter().zip(&self.target_of);
        pairs.filter(|(_, target)| !left_out.contains(target)).map(|(pair, _)| *pair).collect()
    }

    /// The degrees of freedom of a fit to so many targets. Two leave the rotation about their line undecided.
    fn freedom(&self, targets: usize) -> f64 {
        let rotations = if self.options.levelled { 1 } else { targets.min(3) };
        (3 * targets) as f64 - (3 + rotations + usize::from(self.options.scale.is_none())) as f64
    }
}

/// The chance that one good point adds `fall` or more to a sum of `squares` with so many degrees of `freedom`.
///
/// This is the tail of F(3, freedom), the incomplete beta function I(freedom / 2, 3 / 2) at the share that is left.
/// The root stands for its slowly varying factor, to within a tenth.
pub fn chance_of_fall(fall: f64, squares: f64, freedom: f64) -> f64 {
    let left = squares / (squares + fall);
    left.powf(freedom / 2.0) * (1.0 + 2.0 * freedom / PI * (1.0 - left)).sqrt()
}
