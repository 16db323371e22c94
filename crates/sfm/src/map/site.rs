//! The positions of a survey in a true Cartesian frame, and the first similarity to it.

use std::collections::HashSet;

use nalgebra::Vector3;
use tiepoint_core::{Error, RefusalKind, Result};
use tiepoint_crs::TangentFrame;
use tiepoint_geometry::Similarity;
use tiepoint_geometry::rigid::Correspondence;
use tiepoint_geometry::shape::median;
use tiepoint_scene::SparseModel;

use super::marks::Targets;
use super::network::Kind;
use super::start::{Start, spans_plane};
use super::{MarkedPoint, Place, Survey, upright};

/// The standard deviations in metres of a position that states none, towards east, north and up.
const GPS_DEVIATIONS: [f64; 3] = [2.0, 2.0, 3.0];
/// A position with a smaller horizontal standard deviation, in metres, counts as RTK.
const MAX_RTK_DEVIATION: f64 = 0.5;
/// Camera positions place a block only if they give its heading and its scale to this share.
const MAX_HEADING_DEVIATION: f64 = 0.2;

/// A position in the frame.
#[derive(Clone, Copy, Debug)]
pub struct Located {
    /// The index of its image or its marked point.
    pub subject: usize,
    pub position: Vector3<f64>,
    pub has_height: bool,
}

impl Located {
    /// The `deviations` of a position, without that of a height that is not known.
    pub fn observed(&self, deviations: Vector3<f64>) -> Vector3<f64> {
        if self.has_height { deviations } else { deviations.xy().push(f64::INFINITY) }
    }
}

pub struct Site {
    pub frame: TangentFrame,
    /// The frame's origin on the map, in whole units.
    pub offset: [f64; 3],
    pub fixes: Vec<Located>,
    /// The control points whose marks agree.
    pub control: Vec<Located>,
}

/// The kind and the standard deviations of the fix of an `image`.
pub fn stated_accuracy(survey: &Survey, image: usize) -> (Kind, Vector3<f64>) {
    let stated = survey.captures[image].fix.and_then(|fix| fix.deviations);
    let deviations = Vector3::from(stated.unwrap_or(GPS_DEVIATIONS));
    (if deviations.xy().max() < MAX_RTK_DEVIATION { Kind::Rtk } else { Kind::Gps }, deviations)
}

impl Site {
    /// `None` if the survey has no coordinates.
    pub fn of(survey: &Survey, targets: &Targets) -> Result<Option<Self>> {
        let fixes = survey
            .captures
            .iter()
            .enumerate()
            .filter_map(|(image, capture)| Some((image, capture.fix?.place)));
        let middle = Place::median(survey.points.iter().filter_map(MarkedPoint::control));
        let middle = middle.or_else(|| Place::median(fixes.clone().map(|(_, place)| place)));
        let Some((map, middle)) = survey.map.as_ref().zip(middle) else { return Ok(None) };
        let offset = middle.or_height(0.0).map(f64::round);
        let frame = TangentFrame::new(map, offset).ok_or_else(|| {
            Error::InvalidInput(format!("the block has no place in {}; name another system", map.label()))
        })?;
        let locate = |(subject, place): (usize, Place)| {
            let position = frame.locate(place.or_height(offset[2]))?.into();
            Some(Located { subject, position, has_height: place.height.is_some() })
        };
        // A receiver that has lost its signal repeats its last fix.
        let (mut seen, have_heights) =
            (HashSet::new(), fixes.clone().any(|(_, place)| place.height.is_some()));
        let fixes = fixes.filter(|(_, place)| place.height.is_some() == have_heights);
        let fixes = fixes
            .filter(|(_, place)| seen.insert(place.or_height(0.0).map(f64::to_bits)))
            .filter_map(locate)
            .collect();
        let points = survey.points.iter().enumerate().filter(|&(index, _)| targets.points[index].is_some());
        let control = points.filter_map(|(index, point)| locate((index, point.control()?))).collect();
        Ok(Some(Self { frame, offset, fixes, control }))
    }

    /// From the `model` to the frame: by the cameras if they place the block, or else by the control. `None` if there is
    /// no control, and the cameras do not place it.
    pub fn first_similarity(
        &self,
        model: &SparseModel,
        survey: &Survey,
        targets: &Targets,
    ) -> Result<Option<Similarity>> {
        let target =
            |point: &Located| Some([targets.points[point.subject].as_ref()?.position, point.position]);
        let control: Vec<_> =
            self.control.iter().filter(|point| point.has_height).filter_map(target).collect();
        let cameras: Vec<_> =
            self.fixes.iter().map(|fix| [model.images[fix.subject].centre(), fix.position]).collect();
        let by_control = Start::fit(&control).filter(|_| spans_plane(control.iter().map(|pair| pair[1])));
        let by_cameras = Start::fit(&cameras);

        let up = upright::skyward(model, &survey.captures);
        let is_mirrored =
            |start: &Option<Start>, pairs| start.as_ref().is_some_and(|own| own.is_mirrored(pairs, &up));
        if is_mirrored(&by_control, &control) {
            return Err(swapped("control points"));
        }
        if survey.fixes_are_listed && is_mirrored(&by_cameras, &cameras) {
            return Err(swapped("camera positions"));
        }
        match (by_cameras.filter(|start| self.places_block(start, survey)), by_control) {
            (Some(start), _) => Ok(Some(self.moved_to_control(start.map_from_model, target))),
            (None, Some(start)) => Ok(Some(start.map_from_model)),
            (None, None) if survey.points.iter().any(|point| point.control().is_some()) => {
                Err(RefusalKind::Degenerate.error(too_little_control(control.len())))
            }
            (None, None) => Ok(None),
        }
    }

    fn places_block(&self, start: &Start, survey: &Survey) -> bool {
        let stated = median(self.fixes.iter().map(|fix| stated_accuracy(survey, fix.subject).1.x));
        let deviation = start.miss.max(stated.unwrap_or(0.0));
        deviation < start.radius * (MAX_HEADING_DEVIATION * (self.fixes.len() as f64).sqrt()).min(1.0)
    }

    /// A `similarity` with the translation that suits most control points.
    fn moved_to_control(
        &self,
        mut similarity: Similarity,
        pair: impl Fn(&Located) -> Option<Correspondence>,
    ) -> Similarity {
        let miss = Vector3::from_fn(|axis, _| {
            let points = self.control.iter().filter(|point| axis < 2 || point.has_height);
            median(points.filter_map(&pair).map(|pair| similarity.residual(&pair)[axis])).unwrap_or(0.0)
        });
        similarity.pose.translation.vector -= miss;
        similarity
    }
}

/// Why this `count` of usable control points cannot place a block that has no camera positions.
pub fn too_little_control(count: usize) -> String {
    match count {
        0..3 => format!(
            "too few control points: three with a height and with marks that agree in two photos are needed, but there are {count}"
        ),
        _ => "the control points lie on one line, so the block could roll about it; add a point to one side"
            .into(),
    }
}

fn swapped(what: &str) -> Error {
    RefusalKind::Mirrored.error(format!(
        "the {what} fit only a mirror image of the block, so their easting and northing seem to be swapped; give the easting or the longitude first"
    ))
}
