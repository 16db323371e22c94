//! What matching a pair gives, and how that is made from verified correspondences.

use std::fmt;

use fearless_simd::Level;
use nalgebra::Matrix3;

use super::Coverage;
use super::correspondence::{Correspondence, in_frame};
use super::mirror::flip;
use super::scene::MapShift;
use crate::geometry::{Estimate, Field, Frame, Freedom, HeldOut, Match, Model, ModelKind, Problem};

/// A field has steps if its held-out RMS is above this many pixels,
const STEPS_MIN_RMS: f64 = 0.25;
/// and above this many times the median.
const STEPS_RMS_OVER_MEDIAN: f64 = 3.0;

/// One point of the scene, seen in both images. The centre of the top-left pixel is (0, 0).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias("correspondence", "match"))]
pub struct TiePoint {
    /// x and y in the first image.
    pub a: [f64; 2],
    /// x and y in the second.
    pub b: [f64; 2],
    /// How alike it looks in the two, up to 1: the cosine of its descriptors, or its patches' correlation.
    pub score: f64,
    /// Its distance from the model, lens term and displacements included, in pixels: in the second image,
    /// or Sampson's distance for a fundamental matrix.
    pub residual: f64,
}

/// The tie points of a pair, and how they were found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PairMatch {
    /// From the top of the first image down.
    pub tie_points: Vec<TiePoint>,
    /// The model fitted to them.
    pub model: Model,
    /// The root mean square of their residuals.
    pub rms_px: f64,
    /// For a local model, that of a fifth of the points when they are held out of its fit. A job that warps by a
    /// [`Mapping`](super::Mapping) gives that one's.
    pub held_out_rms_px: Option<f64>,
    /// How they cover each image.
    pub coverage: [Coverage; 2],
    /// How far the two georeferencings disagree, if both images have one in the same coordinate system, and the
    /// tie points tell it for the centre of the overlap.
    pub map_shift: Option<MapShift>,
    /// Whether the Wallis filter was applied.
    pub wallis: bool,
    /// The features found in each image. Correlation finds its corners in the first only.
    pub features: [usize; 2],
    /// The matches found by appearance alone.
    pub matches: usize,
    /// Those of them that fit the model and their neighbours: what the verdict rests on.
    pub verified: usize,
    /// What the user should know, one line each.
    pub warnings: Vec<String>,
    pub(super) field: Field,
    /// Whether `field` leads to B with its rows in reverse order.
    pub(super) is_flipped: bool,
    /// What the tie points must rule out for a matrix to hold beyond them; `None` if it is known to hold.
    pub(super) freedom: Option<Freedom>,
    /// The matches by appearance alone, in the frame of `field`, until they have been examined for other motions.
    pub(super) candidates: Vec<Match>,
}

pub(super) fn flipped_if(is_flipped: bool, frame: &Frame, [x, y]: [f64; 2]) -> [f64; 2] {
    [x, if is_flipped { frame.pixel_size(1)[1] as f64 - 1.0 - y } else { y }]
}

/// How a pair's points were found.
pub(super) struct Record {
    pub wallis: bool,
    pub features: [usize; 2],
    pub matches: usize,
    pub verified: usize,
    pub warnings: Vec<String>,
}

/// What a pair's points are held to.
pub(super) enum Law {
    Plain(Estimate),
    Local(Field, HeldOut),
}

impl PairMatch {
    pub(super) fn new(
        simd: Level,
        frame: &Frame,
        mut correspondences: Vec<Correspondence>,
        law: Law,
        coverage: [Coverage; 2],
        record: Record,
    ) -> Self {
        correspondences.sort_by_cached_key(|correspondence| {
            (correspondence.a.y.to_bits(), correspondence.a.x.to_bits())
        });
        let matches = in_frame(frame, &correspondences);
        let problem = Problem { simd, frame, matches: &matches, seed: 0 };
        let (model, residuals, field, held_out) = match law {
            Law::Plain(estimate) => (
                problem.model(&estimate),
                estimate.fit.residuals(simd, &matches),
                Field::plain(*frame, estimate.fit),
                None,
            ),
            Law::Local(field, error) => {
                let model = Model { kind: ModelKind::Local, ..frame.model(&field.base, &field.base) };
                (
                    model,
                    matches.iter().map(|seen| (field.transfer(seen.a) - seen.b).norm()).collect(),
                    field,
                    Some(error),
                )
            }
        };
        let tie_point = |(correspondence, residual): (&Correspondence, f64)| TiePoint {
            a: correspondence.a.cast().into(),
            b: correspondence.b.cast().into(),
            score: correspondence.score.min(1.0).into(),
            residual: residual / frame.pixel,
        };
        let tie_points: Vec<TiePoint> = correspondences.iter().zip(residuals).map(tie_point).collect();
        let rms_px = rms(&tie_points);
        let Record { wallis, features, matches, verified, mut warnings } = record;
        warnings.extend(held_out.and_then(steps_warning));
        let held_out_rms_px = held_out.map(|error| error.rms);
        Self {
            tie_points,
            model,
            rms_px,
            held_out_rms_px,
            coverage,
            map_shift: None,
            wallis,
            features,
            matches,
            verified,
            warnings,
            field,
            is_flipped: false,
            freedom: Some(Freedom::Quadratic),
            candidates: Vec::new(),
        }
    }

    /// With the `correspondences` that were found by appearance alone.
    pub(super) fn with_candidates(self, correspondences: &[Correspondence]) -> Self {
        Self { candidates: in_frame(&self.field.frame, correspondences), ..self }
    }

    /// Of a pair whose B, of `height`, was matched with its rows in reverse order: the same in B's own pixels.
    pub(super) fn with_b_flipped(mut self, height: usize) -> Self {
        self.is_flipped = true;
        self.tie_points.iter_mut().for_each(|point| point.b = flipped_if(true, &self.field.frame, point.b));
        self.coverage[1].mark(self.tie_points.iter().map(|point| point.b));
        // A fundamental matrix takes a point to a line, which the transpose moves.
        let Model { kind, matrix, lens } = &mut self.model;
        let step = if kind.is_planar() { flip(height) } else { flip(height).transpose() };
        for rows in [Some(matrix), lens.as_mut().map(|lens| &mut lens.matrix)].into_iter().flatten() {
            let moved = step * Matrix3::from(*rows).transpose();
            *rows = if kind.is_planar() { moved } else { moved.normalize() }.transpose().into();
        }
        if *kind == ModelKind::Translation {
            *kind = ModelKind::Affine;
        }
        self
    }

    /// The tie points in the frame of `field`.
    pub(super) fn in_frame(&self) -> Vec<Match> {
        let frame = &self.field.frame;
        let in_frame = |point: &TiePoint| Match {
            a: frame.point(0, point.a.into()),
            b: frame.point(1, flipped_if(self.is_flipped, frame, point.b).into()),
        };
        self.tie_points.iter().map(in_frame).collect()
    }

    /// Holds the tie points to another matrix.
    pub(super) fn refit_as(&mut self, field: Field) {
        let matches = self.in_frame();
        for (point, seen) in self.tie_points.iter_mut().zip(matches) {
            point.residual = (field.transfer(seen.a) - seen.b).norm() / field.frame.pixel;
        }
        (self.model, self.rms_px) = (field.frame.model(&field.base, &field.base), rms(&self.tie_points));
        self.field = field;
    }
}

fn rms(points: &[TiePoint]) -> f64 {
    (points.iter().map(|point| point.residual.powi(2)).sum::<f64>() / points.len().max(1) as f64).sqrt()
}

/// Most points fit a smooth field closely, and a few miss it by far, where the displacements jump.
pub(super) fn steps_warning(held_out: HeldOut) -> Option<String> {
    (held_out.rms > STEPS_MIN_RMS.max(STEPS_RMS_OVER_MEDIAN * held_out.median)).then(|| {
        "the displacements have steps, as tall buildings or cliffs make, and the field rounds them off; \
         leave those out with --mask, or ask for a plain --model"
            .into()
    })
}

/// One line for a person: count, RMS, coverage and model.
impl fmt::Display for PairMatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, rms, kind) = (self.tie_points.len(), self.rms_px, self.model.kind);
        let [a, b] = self.coverage.each_ref().map(|coverage| 100.0 * coverage.share);
        write!(
            f,
            "{count} tie points, RMS {rms:.2} px, covering {a:.0}% of A and {b:.0}% of B; {kind} model"
        )?;
        f.write_str(self.model.lens.map_or("", |_| " with a lens term"))?;
        let of = if kind == ModelKind::Local { "" } else { "and its warp " };
        self.held_out_rms_px.map_or(Ok(()), |error| write!(f, ", {of}{error:.2} px on held-out points"))
    }
}
