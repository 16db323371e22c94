//! Survey control: the motion from a survey's frame to the map, from points that are known in both.

use nalgebra::{Matrix3, Matrix4, Vector3};
use tiepoint_core::{Error, Result};

use crate::Survey;
use crate::rigid::{self, Pose};

/// Points are on a line if they stray from it by less than this share of their length.
const COLLINEAR: f64 = 0.02;
/// A fit that misses by more than this share of the points' spread has a blunder in it.
const BLUNDER: f64 = 0.005;
/// One fit is clearly better than another if it misses by this many times less.
const CLEARLY: f64 = 3.0;
/// A survey is tipped over if the cosine of its tilt is below the first, and upright above the second.
const UPRIGHT: (f64, f64) = (0.98, 0.998);

/// A point that was picked in a scan and measured on the map.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ControlPoint {
    /// What messages call it.
    pub name: String,
    /// The scan's place in the survey's list.
    pub scan: usize,
    /// In that scan's frame.
    pub local: [f64; 3],
    /// Easting, northing and height.
    pub map: [f64; 3],
    /// It stays out of the fit, and only tests it.
    pub check: bool,
}

impl ControlPoint {
    /// A point that takes part in the fit.
    pub fn new(name: impl Into<String>, scan: usize, local: [f64; 3], map: [f64; 3]) -> Self {
        Self { name: name.into(), scan, local, map, check: false }
    }
}

/// Options of [`fit_control`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ControlOptions {
    /// Map lengths to one of the scans'; `None` fits it. Default: 1.
    pub scale: Option<f64>,
    /// The survey has z straight up, so it is turned about z alone, and two points are enough.
    pub levelled: bool,
}

impl Default for ControlOptions {
    fn default() -> Self {
        Self { scale: Some(1.0), levelled: false }
    }
}

impl ControlOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let scale = self.scale.unwrap_or(1.0);
        Error::require((1e-6..=1e6).contains(&scale), "scale", scale, "a factor above 0, such as 0.9996")
    }

    /// Fails if `points` could not fix a survey even with all its scans placed. Call it before the long work.
    pub fn check_points(&self, points: &[ControlPoint]) -> Result<()> {
        let on_map: Vec<Pair> =
            points.iter().filter(|point| !point.check).map(|point| [point.map.into(); 2]).collect();
        require_spread(&on_map, self.levelled).map(drop)
    }
}

/// A survey on the map. Lengths are in the map's unit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ControlFit {
    /// Takes the survey's frame to the map.
    pub map_from_world: [[f64; 4]; 4],
    /// The scale in that matrix.
    pub scale: f64,
    /// The scale that would fit best, in parts per million over 1.
    pub best_scale_ppm: f64,
    /// For each point, where the scan puts it less where the map does; `None` if its scan is not placed.
    pub residuals: Vec<Option<[f64; 3]>>,
    /// Of the points in the fit.
    pub rmse: f64,
    /// Of the check points, if there are any.
    pub check_rmse: Option<f64>,
}

impl ControlFit {
    /// Takes a scan's points to the map.
    pub fn map_from_scan(&self, world_from_scan: &[[f64; 4]; 4]) -> [[f64; 4]; 4] {
        // Rows read as columns are the transpose, so the factors change places.
        (Matrix4::from(*world_from_scan) * Matrix4::from(self.map_from_world)).into()
    }
}

/// A motion after a scale, and how far it misses.
struct Similarity {
    pose: Pose,
    scale: f64,
    rmse: f64,
}

type Pair = [Vector3<f64>; 2];

impl Similarity {
    fn fit(pairs: &[Pair], scale: Option<f64>, levelled: bool) -> Self {
        let (turn, mean) =
            (rigid::fit(pairs.iter().copied(), levelled).rotation, [0, 1].map(|side| mean(pairs, side)));
        let total = |term: &dyn Fn(Vector3<f64>, Vector3<f64>) -> f64| {
            pairs.iter().map(|[a, b]| term(turn * (a - mean[0]), b - mean[1])).sum::<f64>()
        };
        let scale = scale.unwrap_or_else(|| total(&|a, b| a.dot(&b)) / total(&|a, _| a.norm_squared()));
        let rmse = (total(&|a, b| (a * scale - b).norm_squared()) / pairs.len() as f64).sqrt();
        Self { pose: Pose::from_parts((mean[1] - turn * mean[0] * scale).into(), turn), scale, rmse }
    }

    fn miss(&self, [world, map]: &Pair) -> Vector3<f64> {
        self.pose.transform_point(&(world * self.scale).into()).coords - map
    }
}

fn mean(pairs: &[Pair], side: usize) -> Vector3<f64> {
    pairs.iter().map(|pair| pair[side]).sum::<Vector3<f64>>() / pairs.len() as f64
}

/// Fits `survey` to the map.
///
/// Too few points, points on a line, and easting and northing in each other's place are invalid input. A fit that
/// misses by more than 0.5% of the points' spread is [no reliable result](Error::NoReliableResult).
pub fn fit_control(survey: &Survey, points: &[ControlPoint], options: &ControlOptions) -> Result<ControlFit> {
    options.validate()?;
    let pairs: Vec<Option<Pair>> =
        points.iter().map(|point| in_world(survey, point)).collect::<Result<_>>()?;
    let those = |check: bool| {
        points
            .iter()
            .zip(&pairs)
            .filter(move |(point, _)| point.check == check)
            .filter_map(|(point, pair)| Some((point, (*pair)?)))
    };
    let (named, used): (Vec<&ControlPoint>, Vec<Pair>) = those(false).unzip();
    let spread = require_spread(&used, options.levelled)?;
    let free = Similarity::fit(&used, None, options.levelled);
    for pairs in [&used, &pairs.iter().flatten().copied().collect()] {
        require_handedness(pairs, spread, options.levelled)?;
    }
    let fit = Similarity::fit(&used, options.scale, options.levelled);
    if fit.rmse > BLUNDER * spread {
        let cause = if free.rmse < BLUNDER * spread {
            format!("they fit at a scale of {:.6}, so check the units, or give --scale", free.scale)
        } else {
            let without = |own: usize| {
                Similarity::fit(&[&used[..own], &used[own + 1..]].concat(), options.scale, options.levelled)
                    .rmse
            };
            let worst = (0..used.len()).min_by(|&a, &b| without(a).total_cmp(&without(b))).unwrap_or(0);
            format!("the rest fit best without {}, so check that first", named[worst].name)
        };
        return Err(Error::NoReliableResult(format!(
            "the control points miss the survey by {:.3} RMS: {cause}",
            fit.rmse
        )));
    }
    let checks: Vec<f64> = those(true).map(|(_, pair)| fit.miss(&pair).norm_squared()).collect();
    Ok(ControlFit {
        map_from_world: fit.pose.to_homogeneous().prepend_scaling(fit.scale).transpose().into(),
        scale: fit.scale,
        best_scale_ppm: (free.scale - 1.0) * 1e6,
        residuals: pairs.iter().map(|pair| pair.map(|pair| fit.miss(&pair).into())).collect(),
        rmse: fit.rmse,
        check_rmse: (!checks.is_empty()).then(|| (checks.iter().sum::<f64>() / checks.len() as f64).sqrt()),
    })
}

fn in_world(survey: &Survey, point: &ControlPoint) -> Result<Option<Pair>> {
    let sane = point.local.iter().chain(&point.map).all(|value| value.abs() < 1e15);
    let Some(scan) = survey.scans.get(point.scan).filter(|_| sane) else {
        return Err(Error::InvalidInput(format!(
            "control point {} needs one of the scans and finite coordinates",
            point.name
        )));
    };
    Ok(scan.world_from_scan().map(|rows| {
        [Matrix4::from(rows).transpose().transform_point(&point.local.into()).coords, point.map.into()]
    }))
}

/// The RMS distance of the map's points from their mean. Fails unless the points fix every turn.
fn require_spread(pairs: &[Pair], levelled: bool) -> Result<f64> {
    let needed = if levelled { 2 } else { 3 };
    if pairs.len() < needed {
        return Err(Error::InvalidInput(format!(
            "too few control points: the fit has {}, without check points and those of unplaced scans; it needs 3, or 2 with --levelled",
            pairs.len()
        )));
    }
    let covariances = [0, 1].map(|side| {
        let mean = mean(pairs, side);
        pairs.iter().map(|pair| (pair[side] - mean) * (pair[side] - mean).transpose()).sum::<Matrix3<f64>>()
            / pairs.len() as f64
    });
    for covariance in covariances {
        let along = if levelled { covariance.m33 } else { covariance.symmetric_eigenvalues().max() };
        if covariance.trace() - along <= COLLINEAR.powi(2) * along {
            return Err(Error::InvalidInput(format!(
                "the control points are collinear{}, so the survey could turn about their line; add one well off it",
                if levelled { ", one above the other" } else { "" }
            )));
        }
    }
    Ok(covariances[1].trace().sqrt())
}

/// Swapped axes are a mirror image. Points near one plane fit that too, by tipping the survey over.
fn require_handedness(pairs: &[Pair], spread: f64, levelled: bool) -> Result<()> {
    let swapped: Vec<Pair> = pairs.iter().map(|[world, map]| [*world, map.yxz()]).collect();
    let [given, swapped] = [pairs, &swapped].map(|pairs| Similarity::fit(pairs, None, levelled));
    let beats = |a: &Similarity, b: &Similarity| CLEARLY * a.rmse + 1e-5 * spread < b.rmse;
    let up = |fit: &Similarity| (fit.pose * Vector3::z()).z;
    if swapped.rmse < BLUNDER * spread
        && (beats(&swapped, &given)
            || !beats(&given, &swapped) && up(&given) < UPRIGHT.0 && up(&swapped) > UPRIGHT.1)
    {
        return Err(Error::InvalidInput(
            "easting and northing seem to be swapped: the control points fit as a mirror image of the survey; put easting first, or name the columns".into(),
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Placement;

    /// Scans 0 and 1 are placed. The map has UTM's scale.
    fn setting(places: &[[f64; 3]]) -> (Survey, Vec<ControlPoint>) {
        let (second, map) = (
            Pose::new(Vector3::x() * 30.0, Vector3::z()),
            Pose::new(Vector3::new(465e3, 5250e3, 520.0), Vector3::z() * 2.0),
        );
        let scans = vec![
            Placement::Placed(rigid::rows(&Pose::identity())),
            Placement::Placed(rigid::rows(&second)),
            Placement::NotPlaced(String::new()),
        ];
        let point = |(number, &place): (usize, &[f64; 3])| {
            let local =
                if number % 2 == 1 { second.inverse_transform_point(&place.into()).into() } else { place };
            ControlPoint::new(
                format!("P{number}"),
                number % 2,
                local,
                map.transform_point(&(Vector3::from(place) * 0.9996).into()).into(),
            )
        };
        (Survey { scans, links: Vec::new(), pairs_tried: 0 }, places.iter().enumerate().map(point).collect())
    }

    const PLACES: [[f64; 3]; 5] =
        [[0.0, 0.0, 0.0], [100.0, 0.0, 0.0], [90.0, 60.0, 0.0], [0.0, 50.0, 0.0], [40.0, 20.0, 12.0]];

    fn message(survey: &Survey, points: &[ControlPoint]) -> String {
        fit_control(survey, points, &ControlOptions::default()).unwrap_err().to_string()
    }

    #[test]
    fn the_scale_is_reported_fixed_or_freed_and_check_points_stay_out() {
        let (survey, mut points) = setting(&PLACES);
        (points[4].check, points[4].map[2]) = (true, points[4].map[2] + 0.25);
        points.push(ControlPoint::new("lost", 2, [0.0; 3], [0.0; 3]));
        let rigid = fit_control(&survey, &points, &ControlOptions::default()).unwrap();
        assert!(
            (rigid.best_scale_ppm + 400.0).abs() < 0.01
                && (0.02..0.025).contains(&rigid.rmse)
                && rigid.residuals[5].is_none()
        );
        for scale in [None, Some(0.9996)] {
            let fit =
                fit_control(&survey, &points, &ControlOptions { scale, levelled: scale.is_none() }).unwrap();
            assert!(
                fit.rmse < 1e-6
                    && (fit.check_rmse.unwrap() - 0.25).abs() < 1e-6
                    && (fit.residuals[4].unwrap()[2] + 0.25).abs() < 1e-6
            );
            let whole =
                Matrix4::from(fit.map_from_scan(&survey.scans[1].world_from_scan().unwrap())).transpose();
            assert!(
                (whole.transform_point(&points[1].local.into()).coords - Vector3::from(points[1].map)).norm()
                    < 1e-6
            );
        }
    }

    #[test]
    fn each_kind_of_bad_control_is_named() {
        let (survey, points) = setting(&PLACES);
        assert!(message(&survey, &points[..2]).contains("too few"));
        assert!(
            fit_control(&survey, &points[..2], &ControlOptions { levelled: true, ..Default::default() })
                .is_ok()
        );
        assert!(
            message(&survey, &setting(&[[0.0; 3], [50.0, 0.1, 0.0], [100.0, 0.0, 0.1]]).1)
                .contains("collinear")
        );
        let changed = |change: fn(&mut ControlPoint)| {
            points.iter().cloned().map(|mut point| (change(&mut point), point).1).collect::<Vec<_>>()
        };
        for count in [3, 4, 5] {
            assert!(message(&survey, &changed(|point| point.map.swap(0, 1))[..count]).contains("swapped"));
        }
        assert!(
            message(&survey, &changed(|point| point.map = point.map.map(|metres| metres / 0.3048)))
                .contains("scale of 3.279")
        );
        assert!(
            message(&survey, &changed(|point| point.map[0] += if point.name == "P2" { 9.0 } else { 0.0 }))
                .contains("without P2")
        );
    }
}
