//! Checks coordinates against their system and against each other, and chooses the map.

use std::path::PathBuf;

use tiepoint_crs::TangentFrame;
use tiepoint_sfm::map::Place;

use crate::{CoordinateSystem, Error, Reprojection, Result};

const WGS_84: u16 = 4326;
/// A table is somewhere else if its middle is more kilometres than this from every photo.
const MAX_DISTANCE: f64 = 3.0;
const KILOMETRES_PER_DEGREE: f64 = 111.2;
/// A map may stretch one axis by this share more than another.
const MAX_DISTORTION: f64 = 0.02;
/// From this share on, that is worth a warning.
const NOTABLE_DISTORTION: f64 = 0.002;

/// Places in one system.
pub struct Source {
    /// Their table; `None` for the photos' tags.
    pub path: Option<PathBuf>,
    pub system: CoordinateSystem,
    /// One for each point or photo. At least one is known.
    pub places: Vec<Option<Place>>,
}

pub fn wgs_84() -> CoordinateSystem {
    CoordinateSystem::from_epsg(WGS_84)
}

impl Source {
    /// `None` if no place is known.
    pub fn new(path: Option<PathBuf>, system: CoordinateSystem, places: Vec<Option<Place>>) -> Option<Self> {
        places.iter().any(Option::is_some).then_some(Self { path, system, places })
    }

    /// Fails if the places are far from those of the `photos`, or from where their system holds. If only the order of
    /// their axes is wrong, and the photos confirm that, it is put right.
    pub fn check(&mut self, photos: Option<&Self>, warnings: &mut Vec<String>) -> Result<()> {
        let [x, y, z] = self.middle();
        let label = self.system.label();
        let to_degrees = Reprojection::new(&self.system, &wgs_84()).ok();
        let photos = photos.and_then(|photos| photos.in_degrees()).filter(|photos| !photos.is_empty());
        let Some((to_degrees, photos)) = to_degrees.zip(photos) else {
            let fails = |place| {
                TangentFrame::new(&self.system, place).is_none_or(|frame| frame.distortion() > MAX_DISTORTION)
            };
            let is_swapped = if self.system.is_geographic() {
                y.abs() > 90.0 && x.abs() <= 90.0
            } else {
                fails([x, y, z]) && !fails([y, x, z])
            };
            let problem = format!(
                "has no sound place in {label}, but would with its easting and northing swapped; give the easting or the longitude first"
            );
            return if is_swapped && !self.system.is_web_mercator() {
                Err(self.error(problem))
            } else {
                Ok(())
            };
        };
        let distance = |place| Some(nearest(to_degrees.apply(place)?, &photos));
        match [[x, y, z], [y, x, z]].map(distance) {
            [Some(..MAX_DISTANCE), _] => Ok(()),
            [_, Some(..MAX_DISTANCE)] => {
                self.places.iter_mut().flatten().for_each(|place| place.horizontal.reverse());
                warnings.push(
                    self.error(
                        "has its easting and northing swapped, as the photos' positions show, and is read so",
                    )
                    .to_string(),
                );
                Ok(())
            }
            [distance, _] => {
                let far = distance.map_or("far".into(), |kilometres| format!("{kilometres:.0} km"));
                Err(self.error(format!(
                    "in {label} it lies {far} from the photos' positions; check its coordinate system, or give --ignore-gps if their tags are wrong"
                )))
            }
        }
    }

    /// The map for these places, unless one is `wanted`, and a Cartesian frame among them.
    pub fn map(
        &self,
        wanted: Option<&CoordinateSystem>,
        warnings: &mut Vec<String>,
    ) -> Result<(CoordinateSystem, TangentFrame)> {
        let is_grid =
            !self.system.is_web_mercator() && TangentFrame::new(&self.system, self.middle()).is_some();
        let mut map = match wanted {
            Some(wanted) => wanted.clone(),
            None if is_grid => self.system.clone(),
            None => utm_zone(self.middle_in(&wgs_84())?),
        };
        if let Some(in_one_unit) = map.cartesian_near([0.0; 2]) {
            warnings.push(format!(
                "a model has one unit and z up, so its heights are converted from those of {}",
                map.label()
            ));
            map = in_one_unit;
        }
        let (label, cure) = (map.label(), "check the coordinate system, or name another with --output-crs");
        let frame = TangentFrame::new(&map, self.middle_in(&map)?);
        let frame =
            frame.ok_or_else(|| self.error(format!("{label} is no grid that holds the block; {cure}")))?;
        let stretch = format!(
            "{label} has scales that differ by {:.1}% between its axes at the block",
            100.0 * frame.distortion()
        );
        if frame.distortion() > MAX_DISTORTION {
            return Err(self.error(format!("{stretch}, which no model can follow; {cure}")));
        }
        if frame.distortion() > NOTABLE_DISTORTION {
            warnings.push(format!(
                "{stretch}, which shows in the lengths within one photo; --output-crs can name a truer grid"
            ));
        }
        Ok((map, frame))
    }

    /// Takes the places to a `map`, and says what limits the accuracy of that. A place outside its projection is lost.
    pub fn convert(&mut self, map: &CoordinateSystem) -> Result<Vec<String>> {
        let (reprojection, [.., height]) =
            (Reprojection::new(&self.system, map).map_err(|error| self.error(error))?, self.middle());
        for place in &mut self.places {
            *place = place.and_then(|place| {
                let [x, y, z] = reprojection.apply(place.or_height(height))?;
                Some(Place { horizontal: [x, y], height: place.height.and(Some(z)) })
            });
        }
        self.system = map.clone();
        Ok(reprojection.warnings().to_vec())
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        match &self.path {
            Some(path) => Error::file(path, problem),
            None => Error::InvalidInput(format!("the photos' GPS tags: {problem}")),
        }
    }

    fn middle(&self) -> [f64; 3] {
        Place::median(self.places.iter().flatten().copied()).map_or([0.0; 3], |middle| middle.or_height(0.0))
    }

    fn middle_in(&self, system: &CoordinateSystem) -> Result<[f64; 3]> {
        let reprojection = Reprojection::new(&self.system, system).map_err(|error| self.error(error))?;
        let lost = || {
            self.error(format!(
                "its coordinates have no place in {}; check its coordinate system",
                self.system.label()
            ))
        };
        reprojection.apply(self.middle()).ok_or_else(lost)
    }

    fn in_degrees(&self) -> Option<Vec<[f64; 3]>> {
        let reprojection = Reprojection::new(&self.system, &wgs_84()).ok()?;
        Some(
            self.places
                .iter()
                .flatten()
                .filter_map(|place| reprojection.apply(place.or_height(0.0)))
                .collect(),
        )
    }
}

/// The kilometres from a place to the nearest of `others`, all in degrees.
fn nearest([longitude, latitude, _]: [f64; 3], others: &[[f64; 3]]) -> f64 {
    let direction = |longitude: f64, latitude: f64| {
        let [(sin_east, cos_east), (sin_north, cos_north)] =
            [longitude, latitude].map(|angle| angle.to_radians().sin_cos());
        nalgebra::Vector3::new(cos_north * cos_east, cos_north * sin_east, sin_north)
    };
    let angles =
        others.iter().map(|other| direction(longitude, latitude).angle(&direction(other[0], other[1])));
    angles.fold(f64::INFINITY, f64::min).to_degrees() * KILOMETRES_PER_DEGREE
}

/// The zone on WGS 84 of a longitude and a latitude.
fn utm_zone([longitude, latitude, _]: [f64; 3]) -> CoordinateSystem {
    let zone = ((longitude + 180.0).rem_euclid(360.0) / 6.0) as u16 + 1;
    CoordinateSystem::from_epsg(if latitude < 0.0 { 32700 } else { 32600 } + zone)
}
