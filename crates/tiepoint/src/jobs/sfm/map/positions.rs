//! The cameras' positions, from a table or from the photos' tags.

use std::path::Path;

use tiepoint_io::{Geotag, PositionTable};
use tiepoint_sfm::map::{Fix, Place};

use super::systems::{Source, wgs_84};
use super::{MapOptions, about};
use crate::{CoordinateSystem, Error, Result};

/// The horizontal standard deviation in metres of a listed position that states none. The residuals may raise it.
const LISTED_DEVIATION: f64 = 0.03;
/// A receiver's heights are this many times less accurate than its eastings and northings.
const HEIGHT_RATIO: f64 = 1.5;

pub struct Positions {
    /// With one place for each photo.
    pub source: Option<Source>,
    deviations: Vec<Option<[f64; 3]>>,
}

impl Positions {
    /// A table that names no system may be in that of the `control`.
    pub fn read(
        options: &MapOptions,
        names: &[&str],
        geotags: &[Geotag],
        control: Option<&Source>,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let places = geotags.iter().map(|tag| Some(Place { horizontal: tag.place?, height: tag.altitude }));
        let source = Source::new(None, wgs_84(), places.collect()).filter(|_| !options.ignore_gps);
        let mut positions = Self { source, deviations: geotags.iter().map(|tag| tag.deviations).collect() };
        if let Some(path) = &options.positions {
            let table = tiepoint_io::read_positions(path, names)?;
            let system =
                system_of(&table, options.positions_crs.as_ref(), control, positions.source.is_some());
            let system = system.map_err(|problem| Error::file(path, problem))?;
            let tags =
                std::mem::replace(&mut positions, Self::listed(path, &table, system, names.len())).source;
            warnings.extend(about(path, &table.warnings));
            if table.rows.len() < names.len() {
                warnings.push(format!(
                    "{}: has positions for {} of the {} photos",
                    path.display(),
                    table.rows.len(),
                    names.len()
                ));
            }
            positions.source.iter_mut().try_for_each(|source| source.check(tags.as_ref(), warnings))?;
        }
        if let Some(horizontal) = options.gps_accuracy {
            positions.deviations.fill(Some(deviations(horizontal)));
        }
        Ok(positions)
    }

    fn listed(path: &Path, table: &PositionTable, system: CoordinateSystem, photos: usize) -> Self {
        let (mut places, mut stated) = (vec![None; photos], vec![None; photos]);
        for row in &table.rows {
            places[row.photo] = Some(Place { horizontal: row.place, height: row.height });
            stated[row.photo] = row.deviations.or(Some(deviations(LISTED_DEVIATION)));
        }
        Self { source: Source::new(Some(path.into()), system, places), deviations: stated }
    }

    /// Takes the positions to the `map`. With control, a shift takes up the error of that, and tags that cannot be taken
    /// there are left out.
    pub fn convert(
        &mut self,
        map: &CoordinateSystem,
        has_control: bool,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let Some(source) = &mut self.source else { return Ok(()) };
        match source.convert(map) {
            Ok(limits) => warnings.extend(limits.into_iter().filter(|_| !has_control)),
            Err(_) if has_control && source.path.is_none() => {
                warnings.push(format!("the photos' GPS tags are not used, since they cannot be taken to the control's system, {}", map.label()));
                self.source = None;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn fix(&self, photo: usize) -> Option<Fix> {
        Some(Fix { place: self.source.as_ref()?.places[photo]?, deviations: self.deviations[photo] })
    }
}

fn deviations(horizontal: f64) -> [f64; 3] {
    [horizontal, horizontal, HEIGHT_RATIO * horizontal]
}

/// The system of a `table`, which may be `named`. An error says why it cannot be told.
fn system_of(
    table: &PositionTable,
    named: Option<&CoordinateSystem>,
    control: Option<&Source>,
    have_tags: bool,
) -> Result<CoordinateSystem, String> {
    let may_be_degrees = table.rows.iter().flat_map(|row| row.place).all(|value| value.abs() <= 180.0);
    let shared = control
        .map(|control| &control.system)
        .filter(|own| own.is_local() || !own.is_geographic() && !may_be_degrees);
    let system = match (table.system.as_ref(), named, shared) {
        (Some(stated), Some(named), _) if named.contradicts(stated) => {
            return Err(format!(
                "states {}, but --positions-crs names {}; keep one",
                stated.label(),
                named.label()
            ));
        }
        (_, Some(system), _) | (Some(system), ..) => system.clone(),
        _ if table.geographic => wgs_84(),
        (.., Some(system)) => system.clone(),
        // The tags will show which of the two numbers is the longitude.
        _ if may_be_degrees && have_tags => wgs_84(),
        _ if may_be_degrees => {
            return Err("does not say what its coordinates are; name the columns latitude and longitude, or give --positions-crs".into());
        }
        _ => return Err("states no coordinate system; name it with --positions-crs, as in EPSG:32632".into()),
    };
    let has_other_unit =
        table.metres[0].zip(system.horizontal_unit()).is_some_and(|(metres, unit)| !unit.is_about(metres));
    if has_other_unit || table.geographic && !system.is_geographic() {
        return Err(format!(
            "has a header that gives another unit than that of {}; check its coordinate system",
            system.label()
        ));
    }
    Ok(if system.is_local() { system } else { system.with_height_unit(table.metres[1]) })
}
