//! Pairs in the database: their matches and their geometry. A pair without ties has empty rows, as in COLMAP.

use nalgebra::{Matrix3, Vector2};
use rusqlite::{Connection, Row};
use tiepoint_core::Result;
use tiepoint_scene::{Overlap, TwoViewGeometry};

use super::{Database, blob, cameras, verdicts};

/// A pair's number is the lower image's times this, plus the higher one's.
pub(super) const PAIR_BASE: i64 = i32::MAX as i64;
// COLMAP's kinds of geometry.
pub(super) const UNDEFINED: i64 = 0;
const CALIBRATED: i64 = 2;
const UNCALIBRATED: i64 = 3;
const PLANAR_OR_PANORAMIC: i64 = 6;

/// The number of a pair whose images are in any order.
pub(super) fn pair_id([a, b]: [i64; 2]) -> i64 {
    a.min(b) * PAIR_BASE + a.max(b)
}

/// The images of a pair, the lower first.
pub(super) fn image_ids(pair: i64) -> [i64; 2] {
    [pair / PAIR_BASE, pair % PAIR_BASE]
}

impl Database {
    /// The images of each pair that has been tried, the lower first, and its overlap if it has ties.
    ///
    /// A dropped pair still has its ties. A pair that the user has removed counts as one without ties.
    /// If all are removed, no photo counts as matched.
    pub fn pairs(&mut self) -> Result<Vec<([i64; 2], Option<Overlap>)>> {
        let pair = |row: &Row| {
            let (pair, ties, first, second): (i64, u32, Option<i64>, Option<i64>) = row.try_into()?;
            let overlap = Overlap {
                ties: ties as usize,
                cells: [first, second].map(|cells| cells.unwrap_or(0) as u64),
            };
            Ok((image_ids(pair), (ties > 0).then_some(overlap)))
        };
        let cleared = self.count("two_view_geometries")? == 0;
        self.change(|connection| {
            if cleared {
                connection
                    .execute_batch("DELETE FROM tiepoint_pairs; UPDATE tiepoint_photos SET matched = 0")?;
            }
            verdicts::forget_edited(connection)?;
            let query = "SELECT pair_id, coalesce(dropped.rows, kept.rows, 0), cells1, cells2
                FROM two_view_geometries AS kept FULL JOIN tiepoint_pairs USING (pair_id)
                LEFT JOIN tiepoint_dropped AS dropped USING (pair_id)";
            connection.prepare(query)?.query_map([], pair)?.collect()
        })
    }

    /// Adds a pair that has not been tried. Its `ties` go from the first of its `images` to the second.
    pub fn add_pair(&mut self, images: [i64; 2], ties: Option<TwoViewGeometry>) -> Result<()> {
        // COLMAP wants the lower image as A.
        let ties = if images[0] < images[1] { ties } else { ties.map(TwoViewGeometry::reversed) };
        let (pair, ties) = (pair_id(images), ties.as_ref());
        let [matches, inliers] = ties.map_or([&[][..]; 2], |ties| [&ties.matches[..], &ties.inliers[..]]);
        let [first, second] = ties.map_or([0; 2], |ties| ties.overlap.cells.map(|cells| cells as i64));
        self.change(|connection| {
            let geometry =
                ties.map_or(Ok(Geometry::NONE), |ties| Geometry::of(connection, image_ids(pair), ties))?;
            let mut insert =
                connection.prepare_cached("INSERT OR IGNORE INTO matches VALUES (?, ?, 2, ?)")?;
            insert.execute((pair, matches.len() as i64, blob(matches)))?;
            geometry.insert(connection, pair, inliers)?;
            let mut insert = connection.prepare_cached("INSERT INTO tiepoint_pairs VALUES (?, ?, ?)")?;
            insert.execute((pair, first, second))?;
            ties.iter().try_for_each(|ties| verdicts::insert_evidence(connection, pair, &ties.evidence))
        })
    }
}

/// A pair's geometry in COLMAP's conventions.
struct Geometry {
    kind: i64,
    fundamental: Option<Matrix3<f64>>,
    essential: Option<Matrix3<f64>>,
    homography: Option<Matrix3<f64>>,
}

impl Geometry {
    const NONE: Self = Self { kind: UNDEFINED, fundamental: None, essential: None, homography: None };

    fn insert(&self, connection: &Connection, pair: i64, inliers: &[[u32; 2]]) -> rusqlite::Result<()> {
        // COLMAP stores a matrix row by row.
        let rows = |matrix: Matrix3<f64>| blob(matrix.transpose().as_slice()).to_vec();
        let [f, e, h] = [self.fundamental, self.essential, self.homography].map(|matrix| matrix.map(rows));
        let insert = "INSERT INTO two_view_geometries (pair_id, rows, cols, data, config, F, E, H)
            VALUES (?, ?, 2, ?, ?, ?, ?, ?)";
        connection
            .prepare_cached(insert)?
            .execute((pair, inliers.len() as i64, blob(inliers), self.kind, f, e, h))
            .map(drop)
    }

    /// With a spherical camera, COLMAP wants matrices between rays, and otherwise between pixels.
    fn of(connection: &Connection, [a, b]: [i64; 2], ties: &TwoViewGeometry) -> rusqlite::Result<Self> {
        // COLMAP has the centre of the first pixel at 0.5.
        let ours_from_theirs = Matrix3::new_translation(&Vector2::repeat(-0.5));
        let calibrations = [cameras::calibration(connection, a)?, cameras::calibration(connection, b)?];
        let has_sphere = calibrations.contains(&None);
        let [in_a, in_b] = calibrations.map(|calibration| match calibration {
            None => Matrix3::identity(),
            Some(calibration) if has_sphere => ours_from_theirs * calibration,
            Some(_) => ours_from_theirs,
        });
        let epipolar = in_b.transpose() * Matrix3::from(ties.fundamental).transpose() * in_a;
        let homography = ties
            .homography
            .and_then(|rows| Some(in_b.try_inverse()? * Matrix3::from(rows).transpose() * in_a));
        let kind = match homography {
            Some(_) => PLANAR_OR_PANORAMIC,
            None if has_sphere => CALIBRATED,
            None => UNCALIBRATED,
        };
        Ok(Self {
            kind,
            fundamental: (!has_sphere).then_some(epipolar),
            essential: has_sphere.then_some(epipolar),
            homography,
        })
    }
}
