//! Turns a survey into the constraints of a block that is roughly in place.

use nalgebra::{UnitQuaternion, Vector3};
use tiepoint_geometry::Similarity;
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::shape::{mean, median, median_point};
use tiepoint_scene::SparseModel;

use super::Survey;
use super::marks::{Target, Targets};
use super::measurement::{Measurement, Node};
use super::network::{Kind, Network};
use super::site::{Located, Site, stated_accuracy};
use super::upright::{self, Cue};

/// A pause of more seconds than this starts a new flight.
const MIN_PAUSE: f64 = 180.0;
const MAX_FLIGHTS: usize = 32;
/// The standard deviations in metres of a flight's shift: where control finds it, for plain GPS, and for RTK.
const FREE_SHIFT: f64 = 1000.0;
const GPS_SHIFT: [f64; 3] = [3.0, 3.0, 10.0];
const RTK_SHIFT: [f64; 3] = [0.01; 3];
/// The standard deviation of a control point or a bar that states none, in ground pixels.
const SURVEYED_DEVIATION: f64 = 0.5;
/// Positions leave the tilt open if its standard deviation is more than this many degrees.
const MAX_TILT_DEVIATION: f64 = 2.0;
/// From this many radians on they say nothing of it. Below, they contradict a cue that misses by so many deviations.
const MIN_OPEN_ROLL: f64 = 0.3;
const MAX_CUE_MISS: f64 = 3.0;
/// The standard deviation in radians, or in viewing distances, with which a free block is held. Any value would do.
const GAUGE_DEVIATION: f64 = 1e-3;

/// A tilt that the positions do not determine.
#[derive(Clone, Copy, Debug)]
pub struct OpenTilt {
    /// Its standard deviation by the positions alone, in radians.
    pub deviation: f64,
    /// What gives it in their place.
    pub cue: Option<Cue>,
}

/// The fixes of each flight, in the order of time.
pub fn flights(site: &Site, survey: &Survey) -> Vec<Vec<Located>> {
    let time = |fix: &Located| survey.captures[fix.subject].time.unwrap_or(0.0);
    let mut fixes = site.fixes.clone();
    fixes.sort_by(|a, b| time(a).total_cmp(&time(b)));
    let mut pauses: Vec<f64> = fixes.windows(2).map(|pair| time(&pair[1]) - time(&pair[0])).collect();
    pauses.sort_by(|a, b| b.total_cmp(a));
    let longest_within = pauses.get(MAX_FLIGHTS - 1).map_or(MIN_PAUSE, |pause| pause.max(MIN_PAUSE));
    fixes.chunk_by(|a, b| time(b) - time(a) <= longest_within).map(<[_]>::to_vec).collect()
}

impl Network {
    /// Adds the fixes, with a shift for each of the `flights`. No other extra may come before.
    pub fn add_fixes(&mut self, model: &SparseModel, survey: &Survey, site: &Site, flights: &[Vec<Located>]) {
        for (shift, flight) in flights.iter().enumerate() {
            self.shifts += 1;
            self.extras.push(median_point(
                flight.iter().map(|fix| fix.position - model.images[fix.subject].centre()),
            ));
            let mut expected = Vector3::from(GPS_SHIFT);
            for fix in flight {
                let (kind, deviations) = stated_accuracy(survey, fix.subject);
                let (node, position) = (Node::Centre(fix.subject), fix.position);
                self.add(
                    Measurement::Position { node, shift: Some(shift), position },
                    kind,
                    fix.subject,
                    fix.observed(deviations),
                );
                if kind == Kind::Rtk {
                    expected = RTK_SHIFT.into();
                }
            }
            for axis in (0..3).filter(|&axis| site.control.iter().any(|point| axis < 2 || point.has_height)) {
                expected[axis] = FREE_SHIFT;
            }
            let none =
                Measurement::Position { node: Node::Extra(shift), shift: None, position: Vector3::zeros() };
            self.add(none, Kind::Assumed, shift, expected);
        }
        if !site.fixes.iter().chain(&site.control).any(|own| own.has_height) {
            let held = Measurement::Position {
                node: Node::Centre(0),
                shift: None,
                position: model.images[0].centre(),
            };
            self.add(held, Kind::Trusted, 0, Vector3::new(f64::INFINITY, f64::INFINITY, 1.0));
        }
    }

    /// Adds the `control` points and the scale bars, with the marks of their points.
    pub fn add_points(
        &mut self,
        model: &SparseModel,
        survey: &Survey,
        control: &[Located],
        targets: &Targets,
    ) {
        let pixel = median(targets.points.iter().flatten().map(|target| target.ground_pixel(model)));
        let usual = SURVEYED_DEVIATION * pixel.unwrap_or(0.0);
        let is_needed = |index| {
            control.iter().any(|point| point.subject == index)
                || survey.bars.iter().any(|bar| bar.points.contains(&index))
        };
        let node = |(index, target): (usize, &Option<Target>)| {
            Some(self.add_target(model, target.as_ref().filter(|_| is_needed(index))?, targets.deviation))
        };
        let nodes: Vec<_> = targets.points.iter().enumerate().map(node).collect();
        for (point, node) in control.iter().filter_map(|point| Some((point, nodes[point.subject]?))) {
            let deviations = point.observed(Vector3::repeat(survey.control_deviation.unwrap_or(usual)));
            self.add(
                Measurement::Position { node, shift: None, position: point.position },
                Kind::Control,
                point.subject,
                deviations,
            );
        }
        for (index, bar) in survey.bars.iter().enumerate() {
            if let [Some(from), Some(to)] = bar.points.map(|point| nodes[point]) {
                let deviations = Vector3::new(bar.deviation.unwrap_or(usual), f64::INFINITY, f64::INFINITY);
                self.add(
                    Measurement::Distance { nodes: [from, to], length: bar.length },
                    Kind::Bar,
                    index,
                    deviations,
                );
            }
        }
    }

    /// Holds a free block where it is, by no more constraints than that takes, so that nothing bends.
    pub fn add_gauge(&mut self, model: &SparseModel) {
        let (first, deviation) = (&model.images[0], GAUGE_DEVIATION * upright::viewing_distance(model));
        self.trust(
            Measurement::Position { node: Node::Centre(0), shift: None, position: first.centre() },
            deviation,
        );
        for in_camera in [Vector3::x(), Vector3::y()] {
            let in_world = first.camera_from_world.inverse_transform_vector(&in_camera);
            self.trust(Measurement::Direction { image: 0, in_camera, in_world }, GAUGE_DEVIATION);
        }
        let distances = model.images.iter().map(|image| (image.centre() - first.centre()).norm()).enumerate();
        let farthest = distances.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, length)| length > 0.0);
        if let Some((image, length)) = farthest.filter(|_| self.of_kind(Kind::Bar).next().is_none()) {
            self.trust(Measurement::Distance { nodes: [0, image].map(Node::Centre), length }, deviation);
        }
    }

    /// If the positions leave the tilt open, as one straight line does, rolls the block upright by what its photos show,
    /// and holds it so. A cue that the positions contradict is not used.
    pub fn level(&mut self, model: &mut SparseModel, survey: &Survey) -> Option<OpenTilt> {
        let spread = self.rotation_spread(model)?;
        let is_open = |&index: &usize| {
            spread.deviations[index] * spread.axes[index].xy().norm() > MAX_TILT_DEVIATION.to_radians()
        };
        let (axis, deviation) =
            (0..3).find(is_open).map(|index| (spread.axes[index], spread.deviations[index]))?;
        let (up, cue) = upright::up(model, &survey.captures, Some(&axis));
        let [from, to] = [up, Vector3::z()].map(|own| axis.cross(&own));
        let angle = from.cross(&to).dot(&axis).atan2(from.dot(&to));
        if deviation < MIN_OPEN_ROLL && angle.abs() > MAX_CUE_MISS * deviation.hypot(cue.deviation()) {
            return Some(OpenTilt { deviation, cue: None });
        }
        let orientation = self.orientation(model);
        let placed = self.constraints.iter().filter(|own| own.used && own.kind != Kind::Assumed);
        let pivot = mean(placed.filter_map(|own| match own.measurement {
            Measurement::Position { node, .. } => Some(node.locate(&orientation).0),
            _ => None,
        }));
        let image = model.images.len() / 2;
        let in_camera = model.images[image].camera_from_world.rotation * up;
        let roll = Pose::rotation_wrt_point(UnitQuaternion::new(axis * angle), pivot.into());
        self.transform(model, &Similarity { pose: roll, scale: 1.0 });
        self.trust(Measurement::Direction { image, in_camera, in_world: Vector3::z() }, cue.deviation());
        Some(OpenTilt { deviation, cue: Some(cue) })
    }
}
