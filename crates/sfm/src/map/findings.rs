//! What the residuals of a block say: its report, its warnings, and whether it is refused.

use nalgebra::Vector3;
use tiepoint_core::{RefusalKind, Result};
use tiepoint_geometry::shape::{Spread, median, root_mean_square};

use super::drift::Drift;
use super::marks::Target;
use super::network::{Constraint, Kind};
use super::site::too_little_control;
use super::start::spans_plane;
use super::ties::OpenTilt;
use super::upright::{self, Cue};
use super::{
    Block, ControlAccuracy, ControlResidual, Georeferencing, GpsAccuracy, GpsShift, MarkedPoint,
    ScaleBarResidual,
};

/// Control is refused if it misses by more than this share of the block's radius.
const MAX_CONTROL_MISS: f64 = 0.25;
/// Scale bars are refused if one that is no clear blunder misses by more than this share of its length.
const MAX_BAR_MISS: f64 = 0.05;
/// Residuals are worth a warning if they are this many times what is expected.
const SURPRISE: f64 = 5.0;
/// A horizontal shift of more metres than this is no error of a receiver.
const MAX_SHIFT: f64 = 30.0;
/// A warning names this many photos.
const NAMED_PHOTOS: usize = 5;

pub struct Findings<'a>(pub &'a Block<'a>);

impl Findings<'_> {
    /// Refuses control and bars that do not fit the block, which is still in the Cartesian frame.
    pub fn require_fit(&self) -> Result<()> {
        let Block { model, network, targets, .. } = self.0;
        let points = self
            .used(Kind::Control)
            .filter_map(|point| Some(targets.points[point.subject].as_ref()?.position));
        let cameras = Spread::of(model.images.iter().map(|image| image.centre()));
        let radius = cameras.radius().max(Spread::of(points.clone()).radius());
        let orientation = network.orientation(model);
        let miss = root_mean_square(self.used(Kind::Control).map(|point| point.miss(&orientation).norm()));
        if let Some(miss) = miss.filter(|&miss| miss > MAX_CONTROL_MISS * radius) {
            return Err(RefusalKind::InconsistentInput.error(format!(
                "the control points do not fit the photos: they miss by {miss:.1} RMS; check their coordinates, their marks and their coordinate system"
            )));
        }
        if miss.is_some() && self.0.flights.is_empty() && !spans_plane(points.clone()) {
            return Err(RefusalKind::Degenerate
                .error(format!("without the blunders, {}", too_little_control(points.count()))));
        }
        let is_off = |bar: &ScaleBarResidual| {
            bar.used && bar.residual.is_some_and(|miss| miss.abs() > MAX_BAR_MISS * bar.length)
        };
        let bars = self.scale_bars();
        if let Some(ScaleBarResidual { points: [from, to], .. }) = bars.iter().find(|bar| is_off(bar)) {
            return Err(RefusalKind::InconsistentInput.error(format!(
                "the scale bar from {from} to {to} contradicts the other lengths or positions; check their values and their unit"
            )));
        }
        if self.0.site.is_none() && !bars.is_empty() && !bars.iter().any(|bar| bar.used) {
            return Err(RefusalKind::Degenerate.error(
                "no scale bar has marks that agree in two photos at both of its ends; check the marks",
            ));
        }
        Ok(())
    }

    /// Of the block in the Cartesian frame.
    pub fn scale_bars(&self) -> Vec<ScaleBarResidual> {
        let Block { survey, targets, .. } = self.0;
        let bars = survey.bars.iter().enumerate();
        bars.map(|(index, bar)| ScaleBarResidual {
            points: bar.points.map(|point| survey.points[point].name.clone()),
            length: bar.length,
            residual: targets.distance(bar.points).map(|length| length - bar.length),
            used: self.used(Kind::Bar).any(|own| own.subject == index),
        })
        .collect()
    }

    /// Of the block on the map.
    pub fn control(&self) -> Option<ControlAccuracy> {
        let Block { survey, targets, network, site, .. } = self.0;
        let offset = site.as_ref().map(|site| Vector3::from(site.offset));
        let residual = |(index, point): (usize, &MarkedPoint)| {
            let target = targets.points[index].as_ref();
            let position = target.map(|target| target.position + offset.unwrap_or_default());
            let surveyed = position.zip(point.place).filter(|_| offset.is_some());
            let is_blunder = network.of_kind(Kind::Control).any(|own| own.subject == index && !own.used);
            ControlResidual {
                name: point.name.clone(),
                position: position.map(Into::into),
                residual: surveyed
                    .map(|(found, place)| (found - Vector3::from(place.or_height(found.z))).into()),
                check: point.check,
                used: target.is_some() && !is_blunder,
                marks: target.map_or(0, |target| target.marks.len()),
            }
        };
        let points: Vec<_> = survey.points.iter().enumerate().map(residual).collect();
        let [rmse, check_rmse] = [false, true].map(|check| {
            root_mean_square(points.iter().filter(|own| own.used && own.check == check).filter_map(miss_of))
        });
        let accuracy =
            self.used(Kind::Control).next().map(|point| network.deviation(point, 0) / self.metres());
        (!points.is_empty()).then_some(ControlAccuracy { rmse, check_rmse, accuracy, points })
    }

    pub fn gps(&self) -> Vec<GpsAccuracy> {
        let network = &self.0.network;
        let accuracy = |(kind, name): (Kind, &str)| {
            let deviation = |axis| median(self.used(kind).map(|fix| network.deviation(fix, axis)));
            Some(GpsAccuracy {
                kind: name.into(),
                photos: self.used(kind).count(),
                horizontal: deviation(0)?,
                vertical: deviation(2).filter(|own| own.is_finite()),
                rejected: network.of_kind(kind).filter(|fix| !fix.used).map(|fix| self.name(fix)).collect(),
            })
        };
        [(Kind::Gps, "gps"), (Kind::Rtk, "rtk")].into_iter().filter_map(accuracy).collect()
    }

    pub fn gps_shifts(&self) -> Vec<GpsShift> {
        let Block { model, network, flights, .. } = self.0;
        let shifts = flights.iter().zip(&network.extras);
        shifts
            .map(|(flight, &shift)| GpsShift {
                first_photo: model.images[flight[0].subject].name.clone(),
                photos: flight.len(),
                shift: shift.into(),
            })
            .collect()
    }

    pub fn heights(&self) -> Option<String> {
        let Block { site, survey, network, .. } = self.0;
        let has_heights = |kind| self.used(kind).any(|own| own.deviations.z.is_finite());
        let shift = median(network.extras[..network.shifts].iter().map(|shift| shift.z));
        let shift = shift.filter(|_| has_heights(Kind::Gps) || has_heights(Kind::Rtk));
        site.as_ref().map(|_| match shift {
            Some(shift) if has_heights(Kind::Control) => {
                format!("as in the control list; those of the camera positions differ by {shift:+.2} m")
            }
            None if has_heights(Kind::Control) => "as in the control list".into(),
            None => "from no datum, since no position has a height".into(),
            Some(_) if survey.fixes_are_listed => "as in the table of camera positions".into(),
            Some(_) if has_heights(Kind::Rtk) => "as in the photos' RTK tags, which is usually above the ellipsoid".into(),
            Some(_) => "as in the photos' GPS tags, which may be tens of metres from both sea level and the ellipsoid".into(),
        })
    }

    /// The name of what shows which way is up, if no position does.
    pub fn levelled_by(&self) -> Option<String> {
        let Block { model, survey, site, open_tilt, drift, .. } = self.0;
        let cue = match (site, drift) {
            (None, _) => upright::up(model, &survey.captures, None).1,
            (_, Some(drift)) => drift.cue,
            _ => (*open_tilt)?.cue?,
        };
        Some(cue.name().into())
    }

    pub fn warnings(&self, report: &Georeferencing) -> Vec<String> {
        let mut warnings =
            report.control.as_ref().map(|control| self.control_warnings(control)).unwrap_or_default();
        warnings.extend(report.scale_bars.iter().filter(|bar| !bar.used).filter_map(|bar| {
            let ([from, to], miss) = (&bar.points, bar.residual?);
            Some(format!(
                "the scale bar from {from} to {to} is left out: it misses by {miss:.4}; check its length"
            ))
        }));
        warnings.extend(self.0.doubts.iter().map(|pair| {
            let [first, second] = pair.map(|index| self.name(&self.0.network.constraints[index]));
            format!("{first} or {second} or another one is wrong, and they are too few to tell which, so the model has a part of that error; check them, or add one")
        }));
        warnings.extend(report.gps.iter().filter(|own| !own.rejected.is_empty()).map(|GpsAccuracy { rejected, .. }| {
            let more = if rejected.len() > NAMED_PHOTOS { ", and more" } else { "" };
            let names = rejected[..rejected.len().min(NAMED_PHOTOS)].join(", ");
            format!("the positions of these photos are left out, since they are far off the others: {names}{more}")
        }));
        warnings.extend(report.gps_shifts.iter().filter_map(|GpsShift { first_photo, shift: [x, y, _], .. }| {
            let metres = Some(x.hypot(*y)).filter(|&metres| metres > MAX_SHIFT)?;
            Some(format!("the positions of the flight from {first_photo} are {metres:.0} m off together; check the coordinate system and its datum"))
        }));
        if self.0.network.fixes_drift {
            warnings.push(
                "the photos' GPS is off by 10 m or more, so it gives the model only a rough place, scale and height; add control".into(),
            );
        }
        warnings.extend(self.tilt_warning());
        warnings
    }

    fn control_warnings(&self, control: &ControlAccuracy) -> Vec<String> {
        let (network, mut warnings) = (&self.0.network, Vec::new());
        let (rmse, accuracy) = (control.rmse.unwrap_or(0.0), control.accuracy.unwrap_or(f64::INFINITY));
        warnings.extend(control.points.iter().filter(|point| !point.used).filter_map(|point| {
            Some(format!(
                "control point {} is left out: it is {:.3} off, and the others miss by {rmse:.3} RMS; check its coordinates",
                point.name,
                miss_of(point)?
            ))
        }));
        let limit = SURPRISE * accuracy * f64::sqrt(3.0);
        let points = control.points.iter().zip(&self.0.targets.points).filter(|(point, _)| point.used);
        warnings.extend(points.filter_map(|(point, target)| {
            self.miss_warning(point, target.as_ref()?, miss_of(point).filter(|&miss| miss > limit)?)
        }));
        if network.factors.of(Kind::Control, 0) > SURPRISE {
            warnings.push(format!(
                "the control is good to only {accuracy:.2} in each coordinate, so it places the block and does not shape it"
            ));
        }
        if self.used(Kind::Control).count() == 3 && self.0.flights.is_empty() && control.check_rmse.is_none()
        {
            warnings.push(
                "3 control points cannot show an error across their plane; add points or check points".into(),
            );
        }
        if let Some(miss) = control.check_rmse.filter(|&miss| miss > limit) {
            warnings.push(format!(
                "the check points miss by {miss:.3} RMS, far more than the control does; check both"
            ));
        }
        warnings
    }

    /// For a `point` whose marks meet farther from its coordinates than those are wrong.
    fn miss_warning(&self, point: &ControlResidual, target: &Target, miss: f64) -> Option<String> {
        let (Block { model, targets, .. }, name) = (self.0, &point.name);
        let deviation = targets.depth_deviation(model, target);
        if miss > SURPRISE * deviation {
            let warning =
                format!("the marks of control point {name} meet {miss:.3} from its coordinates; check both");
            return (!point.check).then_some(warning);
        }
        Some(format!(
            "the marks of {name} meet {miss:.3} from its coordinates, and locate it to only {deviation:.3}, since marks are good to \
             {:.1} px and their rays span {:.0} degrees; mark it more exactly, and in photos that are farther apart",
            targets.deviation,
            target.angle(model).to_degrees()
        ))
    }

    fn tilt_warning(&self) -> Option<String> {
        let assumption = |cue| match cue {
            Cue::Gimbal => "the gimbal's angles are taken to be right",
            Cue::Horizon => "the photos are taken to be held level",
            Cue::Ground => "the ground is taken to be level",
        };
        if let Some(Drift { angle, cue }) = self.0.drift {
            return Some(format!(
                "the GPS heights seem to drift, and would tilt the block by {:.0} degrees, so {}; add control, or give --gps-accuracy if they are good",
                angle.to_degrees(),
                assumption(cue)
            ));
        }
        let OpenTilt { deviation, cue } = self.0.open_tilt?;
        let outcome = match cue {
            Some(cue) => format!("{} in the direction that they leave open", assumption(cue)),
            None => format!("it may be {:.0} degrees off", deviation.to_degrees()),
        };
        Some(format!(
            "the positions are too coarse, too close together or too near one line to determine the block's tilt, so {outcome}; add control or photos to the side"
        ))
    }

    fn used(&self, kind: Kind) -> impl Iterator<Item = &Constraint> + Clone {
        self.0.network.of_kind(kind).filter(|constraint| constraint.used)
    }

    /// That of the photo, the point or the bar.
    fn name(&self, constraint: &Constraint) -> String {
        let Block { survey, model, .. } = self.0;
        match constraint.kind {
            Kind::Control => format!("control point {}", survey.points[constraint.subject].name),
            Kind::Bar => {
                let [from, to] =
                    survey.bars[constraint.subject].points.map(|point| &survey.points[point].name);
                format!("the scale bar from {from} to {to}")
            }
            _ => model.images[constraint.subject].name.clone(),
        }
    }

    /// The length in the Cartesian frame of the map's unit.
    fn metres(&self) -> f64 {
        let map = self.0.survey.map.as_ref().filter(|map| !map.is_local());
        map.and_then(|map| map.horizontal_unit()).map_or(1.0, |unit| unit.size())
    }
}

fn miss_of(point: &ControlResidual) -> Option<f64> {
    point.residual.map(|residual| Vector3::from(residual).norm())
}
