//! Distinct motions among matches: affine models that run parallel to each other, with few matches in between.
//!
//! Relief and deformation also spread the matches over many displacements, but they fill the space between them.

use nalgebra::Vector2;
use tiepoint_core::quantile;
use tiepoint_solve::ransac;

use super::fit::Fit;
use super::search::Search;
use super::{Match, ModelKind, Problem, median, scattered};

/// A layer's matches lie within this many pixels of its model.
const THICKNESS: f64 = 0.75;
/// The ground, two layers of cloud and their shadows.
const MOST_LAYERS: usize = 5;
/// A layer is sought among this many matches, with this many samples. Minor layers stand out once the major
/// ones are taken away.
const SEARCHED: usize = 256;
const SAMPLES: usize = 128;
/// A layer's offsets from the first may scatter by this share of their length.
const PARALLEL: f64 = 0.33;
/// Around half that offset there may be this share of the layer's matches.
const IN_BETWEEN: f64 = 0.2;
/// Together, the layers must hold this share of the matches.
const HELD: f64 = 0.7;

pub struct Layer {
    pub fit: Fit,
    /// The indices of its matches.
    pub members: Vec<usize>,
    /// Its median displacement in B from the first layer.
    pub offset: Vector2<f64>,
}

impl Problem<'_> {
    /// The layers of at least `least` matches. If the matches do not fall into layers, only the affine model that
    /// most of them fit.
    pub fn layers(&self, least: usize) -> Vec<Layer> {
        let (mut rest, mut layers) = (Vec::from_iter(0..self.matches.len()), Vec::<Layer>::new());
        let (mut held, needed) = (0, (HELD * self.matches.len() as f64) as usize);
        for further in (0..MOST_LAYERS).rev() {
            let Some((fit, members)) = self.take_layer(&mut rest, least) else { break };
            let size = members.len();
            let offset =
                layers.first().map_or(Some(Vector2::zeros()), |first| self.distinct_offset(first, &members));
            held += offset.map_or(0, |_| size);
            layers.extend(offset.map(|offset| Layer { fit, members, offset }));
            // Further layers would be no larger than this one.
            if held + further * size < needed {
                break;
            }
        }
        if held < needed {
            layers.truncate(1);
        }
        layers
    }

    /// Takes the matches of the best affine model out of `rest`, if they are at least `least`.
    fn take_layer(&self, rest: &mut Vec<usize>, least: usize) -> Option<(Fit, Vec<usize>)> {
        let matches: Vec<Match> = rest.iter().map(|&index| self.matches[index]).collect();
        let (some, threshold) = (scattered(&matches, SEARCHED), THICKNESS * self.frame.pixel);
        let options = ransac::Options { max_samples: SAMPLES, ..self.options() };
        let search = Search::new(self.simd, self.frame, &some, ModelKind::Affine, threshold);
        let (fit, _) = (matches.len() >= least).then(|| search.run(&options))??;
        let mut misfits = fit.misfits(self.simd, &matches).into_iter();
        let members: Vec<usize> = rest
            .extract_if(.., |_| misfits.next().is_some_and(|misfit| misfit < threshold * threshold))
            .collect();
        (members.len() >= least).then_some((fit, members))
    }

    /// The offset of `members` from `first`, if they are a layer of their own.
    fn distinct_offset(&self, first: &Layer, members: &[usize]) -> Option<Vector2<f64>> {
        let offset_of = |seen: &Match| seen.b - first.fit.transfer(seen.a);
        let offsets: Vec<Vector2<f64>> =
            members.iter().map(|&index| offset_of(&self.matches[index])).collect();
        let offset = median(offsets.iter().copied());
        let length = offset.norm();
        let in_between =
            self.matches.iter().filter(|seen| (offset_of(seen) - offset / 2.0).norm() < length / 4.0);
        let is_distinct = length > 2.0 * THICKNESS * self.frame.pixel * first.fit.zoom().max(1.0)
            && quantile(offsets.iter().map(|own| (own - offset).norm()), 0.5)? < PARALLEL * length
            && (in_between.count() as f64) < IN_BETWEEN * members.len() as f64;
        is_distinct.then_some(offset)
    }
}
