//! Takes a free network to the map.
//!
//! GNSS positions, control points and scale bars are weighted observations in a bundle adjustment, which runs in a true
//! Cartesian frame. It starts from weights that cannot bend the block, and tightens them as far as the residuals allow.
//!
//! | Step | File |
//! |---|---|
//! | Intersect the marks of each point, and leave out those that disagree | `marks` |
//! | Find a first similarity, or else stand the block upright | `site`, `start`, `upright` |
//! | Set up the observations | `ties`, `network`, `measurement` |
//! | Fit the block as a whole, and leave out gross errors and drift | `datum`, `focal`, `drift` |
//! | Adjust, and find each kind's accuracy and blunders, until those stay | `variance` |
//! | Start again with stiffer tie points if they have suffered | `strain` |
//! | Bend the result to the grid | `grid` |
//! | Judge it | `precision`, `findings`, `report` |

mod datum;
mod drift;
mod findings;
mod focal;
mod grid;
mod marks;
mod measurement;
mod network;
mod precision;
mod report;
mod site;
mod start;
mod strain;
mod survey;
#[cfg(test)]
mod tests;
mod ties;
mod upright;
mod variance;

use std::rc::Rc;

use tiepoint_core::{Context, Error, RefusalKind, Result};
use tiepoint_geometry::Similarity;
use tiepoint_geometry::shape::median;
use tiepoint_scene::SparseModel;

use self::drift::Drift;
use self::findings::Findings;
use self::marks::Targets;
use self::network::{Kind, Network};
use self::precision::Covariance;
pub use self::report::{
    ControlAccuracy, ControlResidual, Georeferencing, GpsAccuracy, GpsShift, LensPrecision, Precision,
    ScaleBarResidual,
};
pub use self::site::too_little_control;
use self::site::{Located, Site};
pub use self::start::spans_plane;
pub use self::survey::{Capture, Fix, Mark, MarkedPoint, Place, ScaleBar, Survey};
use self::ties::OpenTilt;
use self::variance::Linearised;
use crate::adjust::{Adjustment, adjust};
use crate::mapper::drop_weak_points;

/// How often the block is fitted as a whole, each time with the weights from the last fit.
const DATUM_ROUNDS: usize = 3;
const MAX_ADJUSTMENTS: usize = 5;
const MAX_STIFFENINGS: usize = 2;
/// A bundle adjustment takes one step at a time, for as long as that changes the whole cost or the constraints' small part
/// of it by this share, and by this much.
const MIN_RELATIVE_GAIN: f64 = 0.05;
const MIN_GAIN: f64 = 2.0;
const MAX_STEPS: usize = 30;
/// The block is adjusted again if a standard deviation has changed by more than this ratio.
const MAX_FACTOR_CHANGE: f64 = 1.5;

/// A block on its way to the map.
#[derive(Clone)]
struct Block<'a> {
    survey: &'a Survey,
    model: SparseModel,
    targets: Targets,
    network: Network,
    /// `None` for a block that stays on no map.
    site: Option<Rc<Site>>,
    /// The fixes that each of the network's shifts belongs to.
    flights: Vec<Vec<Located>>,
    open_tilt: Option<OpenTilt>,
    drift: Option<Drift>,
    /// Pairs of constraints of which one is wrong.
    doubts: Vec<[usize; 2]>,
}

/// Places a `model`, whose last `adjustment` is given, by all that the `survey` holds, and adds to the `warnings`.
///
/// Without coordinates the model stands upright around the origin. Control that cannot place it is refused.
pub fn place(
    context: &Context,
    model: SparseModel,
    adjustment: &Adjustment,
    survey: &Survey,
    warnings: &mut Vec<String>,
) -> Result<(SparseModel, Georeferencing)> {
    let targets = Targets::intersect(&model, &survey.points);
    warnings.extend(targets.warnings(&model, &survey.points));

    let free_error = strain::mean_error(&model);
    let loose_focal = precision::loose_focal(context, &model, adjustment)?;
    let mut start = Block::start(model, survey, targets, warnings)?;
    start.network.loose_focal = loose_focal;
    let spare = start.network.of_kind(Kind::Gps).next().map(|_| start.clone());
    let (mut block, mut covariance) = start.adjusted_without_strain(context, adjustment, free_error)?;
    if let Some(mut start) = spare.filter(|_| block.network.has_poor_fixes()) {
        start.network.fixes_drift = true;
        (block, covariance) = start.adjusted_without_strain(context, adjustment, free_error)?;
    }
    let mut precision = covariance.verdict(&block.model, &block.network, warnings);
    precision.levelled_by = Findings(&block).levelled_by();
    let lenses = covariance.lenses(&block.model, &block.network);
    block.follow_targets();
    Findings(&block).require_fit()?;
    let scale_bars = Findings(&block).scale_bars();
    // A distant point may have passed through infinity.
    drop_weak_points(&mut block.model);
    block.leave_frame()?;
    let findings = Findings(&block);
    let georeferencing = Georeferencing {
        crs: block.site.as_ref().and(survey.map.clone()),
        offset: block.site.as_ref().map_or([0.0; 3], |site| site.offset),
        heights: findings.heights(),
        control: findings.control(),
        gps: findings.gps(),
        gps_shifts: findings.gps_shifts(),
        scale_bars,
        lenses,
        precision,
    };
    warnings.extend(findings.warnings(&georeferencing));
    Ok((block.model, georeferencing))
}

/// How many marks of the `points` agree with others in a `model`.
pub fn consistent_marks(model: &SparseModel, points: &[MarkedPoint]) -> usize {
    Targets::intersect(model, points).kept_marks()
}

impl<'a> Block<'a> {
    /// Puts the model roughly in place, and sets up its constraints.
    fn start(
        model: SparseModel,
        survey: &'a Survey,
        targets: Targets,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let site = Site::of(survey, &targets)?;
        let similarity =
            site.as_ref().map(|site| site.first_similarity(&model, survey, &targets)).transpose()?;
        if let Some(None) = similarity {
            warnings.push(
                "the model is on no map: the camera positions are too few, too close together or too far off to give it a heading and a scale".into(),
            );
        }
        let (network, flights, doubts) = Default::default();
        let mut block = Self {
            survey,
            model,
            targets,
            network,
            site: None,
            flights,
            open_tilt: None,
            drift: None,
            doubts,
        };
        match site.zip(similarity.flatten()) {
            Some((site, similarity)) => block.tie_to(site, &similarity),
            None => block.stand_free(),
        }
        Ok(block)
    }

    fn tie_to(&mut self, site: Site, frame_from_model: &Similarity) {
        self.model.transform(frame_from_model);
        self.follow_targets();
        self.flights = ties::flights(&site, self.survey);
        self.network.add_fixes(&self.model, self.survey, &site, &self.flights);
        self.network.add_points(&self.model, self.survey, &site.control, &self.targets);
        self.site = Some(Rc::new(site));
    }

    fn stand_free(&mut self) {
        let (up, _) = upright::up(&self.model, &self.survey.captures, None);
        let scales =
            self.survey.bars.iter().filter_map(|bar| Some(bar.length / self.targets.distance(bar.points)?));
        self.model.transform(&upright::standing(&self.model, &up, median(scales)));
        self.follow_targets();
        self.network.add_points(&self.model, self.survey, &[], &self.targets);
        self.network.add_gauge(&self.model);
    }

    /// Fits the block without bending it, and finds weights that will not bend it either.
    fn fit_as_whole(&mut self) {
        let Self { survey, model, network, .. } = self;
        network.weigh_roughly(model);
        // The z of a local grid need not point up.
        if self.site.as_ref().is_some_and(|site| survey.is_on_earth() || site.control.is_empty()) {
            self.open_tilt = network.level(model, survey);
        }
        for round in 0..DATUM_ROUNDS {
            network.fit_datum(model, round > 0);
            if round == 0 {
                self.drift = network.remove_drift(model, survey, self.open_tilt.is_some());
            }
            network.weigh_roughly(model);
            if let Some(loose) = network
                .loose_focal
                .as_mut()
                .filter(|_| round == 0 && self.site.is_some() && survey.is_on_earth())
            {
                loose.add_flying_height(model, &survey.captures);
            }
        }
        self.follow_targets();
    }

    /// Fitted and adjusted, with tie points that are stiff enough to keep about the `free_error`.
    fn adjusted_without_strain(
        mut self,
        context: &Context,
        last: &Adjustment,
        free_error: f64,
    ) -> Result<(Self, Covariance)> {
        self.fit_as_whole();
        Findings(&self).require_fit()?;
        if !self.is_tied() {
            let covariance = Covariance::of(context, &self.model, last, &self.network)?;
            return Ok((self, covariance));
        }
        let mut adjustment = last.clone();
        for _ in 0..=MAX_STIFFENINGS {
            let mut block = self.clone();
            let covariance = block.adjust(context, &adjustment)?;
            if !strain::is_strained(&block.model, free_error) {
                return Ok((block, covariance));
            }
            adjustment = strain::stiffened(&adjustment);
        }
        Err(RefusalKind::InconsistentInput.error(
            "the control or the camera positions cannot be met without bending the block; check them, or give --ignore-gps",
        ))
    }

    /// Adjusts and reweighs in turn, and gives the covariance of the last adjustment.
    fn adjust(&mut self, context: &Context, last: &Adjustment) -> Result<Covariance> {
        let mut adjustment = Adjustment { max_iterations: 1, ..last.clone() };
        if let Some(loose) = self.network.loose_focal {
            adjustment.cameras[loose.camera].parameters.retain(|&parameter| parameter != 0);
        }
        for round in 1..=MAX_ADJUSTMENTS {
            self.minimize(context, &adjustment)?;
            if round == MAX_ADJUSTMENTS || self.network.screen_fixes(&self.model) {
                continue;
            }
            let covariance = Covariance::of(context, &self.model, &adjustment, &self.network)?;
            let linearised =
                Linearised::new(&self.network, &self.network.orientation(&self.model), &covariance);
            let reweighed;
            (reweighed, self.doubts) = linearised.reweigh(&self.network);
            let is_same = reweighed.factors.ratio_to(&self.network.factors) < MAX_FACTOR_CHANGE
                && reweighed.constraints.iter().zip(&self.network.constraints).all(|(a, b)| a.used == b.used);
            self.network = reweighed;
            if is_same {
                return Ok(covariance);
            }
        }
        Covariance::of(context, &self.model, &adjustment, &self.network)
    }

    /// Bends the block to its constraints, with their weights as they are.
    fn minimize(&mut self, context: &Context, one_step: &Adjustment) -> Result<()> {
        let Self { model, network, .. } = self;
        let mut cost = network.cost(model);
        for _ in 0..MAX_STEPS {
            network.fit_datum(model, true);
            let mut extras = network.extras.clone();
            let summary = adjust(context, model, one_step, network, &mut extras)?;
            network.extras = extras;
            network.fit_datum(model, false);
            let before = std::mem::replace(&mut cost, network.cost(model));
            let has_settled =
                |before: f64, after: f64| (before - after).abs() < MIN_GAIN.max(MIN_RELATIVE_GAIN * before);
            if has_settled(before, cost) && has_settled(summary.initial_cost, summary.final_cost) {
                break;
            }
        }
        Ok(())
    }

    /// Takes the model from the Cartesian frame to the map, less the offset.
    fn leave_frame(&mut self) -> Result<()> {
        if let Some(site) = self.site.as_ref().filter(|_| self.survey.is_on_earth()) {
            grid::flatten(&mut self.model, &site.frame, site.offset).ok_or_else(|| {
                Error::InvalidInput(
                    "the block reaches outside its map's projection; name another system".into(),
                )
            })?;
            self.follow_targets();
        }
        Ok(())
    }

    /// Whether anything but the tie points has a say in the block's shape.
    fn is_tied(&self) -> bool {
        self.site.is_some()
            || self.network.loose_focal.is_some()
            || self.network.of_kind(Kind::Bar).next().is_some()
    }

    fn follow_targets(&mut self) {
        self.targets.points.iter_mut().flatten().for_each(|target| target.follow(&self.model));
    }
}
