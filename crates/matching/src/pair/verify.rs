//! From descriptor matches to tie points.

use tiepoint_core::{Context, Result};

use super::link::{Link, Side, Taken};
use super::neighbours::{self, Patch};
use super::{Coverage, MatchOptions, PairMatch, TiePoint, guided, verdict};
use crate::descriptors::DescriptorMatch;
use crate::geometry::{Estimate, Frame, Match, Problem};

/// Descriptors have this length.
const DESCRIPTOR_LENGTH: f64 = 512.0;

pub struct Pair<'a> {
    context: &'a Context,
    sides: [Side<'a>; 2],
    frame: Frame,
    options: &'a MatchOptions,
}

/// What stands after the verdict.
pub struct Verified {
    estimate: Estimate,
    patches: Vec<Patch>,
    matches: usize,
    warnings: Vec<String>,
}

impl<'a> Pair<'a> {
    pub fn new(context: &'a Context, sides: [Side<'a>; 2], options: &'a MatchOptions) -> Self {
        Self { context, frame: Frame::new(sides.each_ref().map(|side| side.grey.size())), sides, options }
    }

    /// Finds the model, and judges its support.
    pub fn verify(&self, found: Vec<DescriptorMatch>) -> Result<Verified> {
        let (links, wanted) = (self.distinct(found), self.options.model);
        let matches = self.in_frame(&links);
        let problem = self.problem(&matches);
        let choice = (links.len() >= verdict::MIN_SUPPORT).then(|| problem.choose(wanted)).flatten();
        let Some(choice) = choice else { return verdict::unrelated(links.len(), 0, wanted) };
        let patches = self.agreeing(&choice.estimate, &links)?;
        verdict::require_support(&self.sides, &problem, &choice, &patches, wanted)?;
        let warnings = verdict::warnings(&choice, links.len(), patches.len());
        Ok(Verified { estimate: choice.estimate, patches, matches: links.len(), warnings })
    }

    /// Adds the guided matches, and fits the model to all.
    pub fn complete(&self, verified: Verified, wallis: bool) -> Result<PairMatch> {
        let Verified { estimate, patches, matches, warnings } = verified;
        let mut links: Vec<Link> = patches.iter().map(|patch| patch.link).collect();
        links.extend(guided::links(self.context.backend(), &self.sides, &self.frame, &estimate, &patches)?);
        let estimate = self.problem(&self.in_frame(&links)).improve(&estimate);
        let mut links: Vec<Link> = self.agreeing(&estimate, &links)?.iter().map(|patch| patch.link).collect();
        links.sort_by_cached_key(|link| (link.a.y.to_bits(), link.a.x.to_bits()));

        let seen = self.in_frame(&links);
        let tie_point = |(link, residual): (&Link, f64)| TiePoint {
            a: link.a.cast().into(),
            b: link.b.cast().into(),
            score: 1.0 - 0.5 * (f64::from(link.distance) / DESCRIPTOR_LENGTH).powi(2),
            residual: residual / self.frame.pixel,
        };
        let tie_points: Vec<TiePoint> =
            links.iter().zip(estimate.fit.residuals(self.context.simd(), &seen)).map(tie_point).collect();
        let squares: f64 = tie_points.iter().map(|point| point.residual.powi(2)).sum();
        Ok(PairMatch {
            rms_px: (squares / tie_points.len().max(1) as f64).sqrt(),
            tie_points,
            model: self.problem(&seen).model(&estimate),
            coverage: [0, 1].map(|side| {
                Coverage::of(self.sides[side].grey, links.iter().map(|link| [link.a, link.b][side]))
            }),
            wallis,
            features: self.sides.each_ref().map(|side| side.keypoints.len()),
            matches,
            verified: patches.len(),
            warnings,
        })
    }

    /// One link for each place, the most distinct first.
    fn distinct(&self, mut found: Vec<DescriptorMatch>) -> Vec<Link> {
        found.sort_by_cached_key(|found| found.ratio.to_bits());
        let mut taken = Taken::none(&self.sides);
        let links =
            found.iter().filter_map(|found| Link::new(&self.sides, [found.a, found.b], found.distance));
        links.filter(|link| taken.claim(link)).collect()
    }

    /// The links that fit the model and agree with their neighbours.
    fn agreeing(&self, estimate: &Estimate, links: &[Link]) -> Result<Vec<Patch>> {
        let inliers = self.problem(&self.in_frame(links)).inliers(estimate, links);
        // Sampson's distance shares a miss between the images; in one image it is √2 times as long.
        let widening = if estimate.fit.kind.is_planar() { 1.0 } else { std::f64::consts::SQRT_2 };
        neighbours::agreeing(
            self.context.backend(),
            self.sides[0].grey.size(),
            &inliers,
            (widening * estimate.threshold / self.frame.pixel) as f32,
        )
    }

    fn in_frame(&self, links: &[Link]) -> Vec<Match> {
        links.iter().map(|link| link.in_frame(&self.frame)).collect()
    }

    fn problem<'m>(&'m self, matches: &'m [Match]) -> Problem<'m> {
        Problem { simd: self.context.simd(), frame: &self.frame, matches, seed: self.options.seed }
    }
}
