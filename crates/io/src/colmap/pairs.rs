//! Pairs in the database: their matches and their geometry. A pair without ties has empty rows, as in COLMAP.

use nalgebra::{Matrix3, Vector2};
use rusqlite::Row;
use tiepoint_core::Result;
use tiepoint_matching::block::{Overlap, Ties};

use super::{Database, blob};

/// A pair's number is the lower image's times this, plus the higher one's.
pub(super) const PAIR_BASE: i64 = i32::MAX as i64;
// COLMAP's kinds of geometry.
const UNDEFINED: i64 = 0;
const UNCALIBRATED: i64 = 3;
const PLANAR_OR_PANORAMIC: i64 = 6;

impl Database {
    /// The images of each pair that has been tried, the lower first, and its overlap if it has ties.
    ///
    /// A pair that the user has removed counts as one without ties. If all are removed, no photo counts as matched.
    pub fn pairs(&mut self) -> Result<Vec<([i64; 2], Option<Overlap>)>> {
        let pair = |row: &Row| {
            let (pair, ties, first, second): (i64, u32, Option<i64>, Option<i64>) = row.try_into()?;
            let overlap = Overlap {
                ties: ties as usize,
                cells: [first, second].map(|cells| cells.unwrap_or(0) as u64),
            };
            Ok(([pair / PAIR_BASE, pair % PAIR_BASE], (ties > 0).then_some(overlap)))
        };
        let cleared = self.count("two_view_geometries")? == 0;
        self.change(|connection| {
            if cleared {
                connection.execute_batch("DELETE FROM tiepoint_pairs; UPDATE tiepoint_photos SET matched = 0")?;
            }
            let query = "SELECT pair_id, coalesce(rows, 0), cells1, cells2 FROM two_view_geometries FULL JOIN tiepoint_pairs USING (pair_id)";
            connection.prepare(query)?.query_map([], pair)?.collect()
        })
    }

    /// Adds a pair that has not been tried, with the lower image as A.
    pub fn add_pair(&mut self, [a, b]: [i64; 2], ties: Option<&Ties>) -> Result<()> {
        assert!(a < b);
        let (pair, [matches, inliers]) =
            (a * PAIR_BASE + b, ties.map_or([&[][..]; 2], |ties| [&ties.matches[..], &ties.inliers[..]]));
        let [first, second] = ties.map_or([0; 2], |ties| ties.overlap.cells.map(|cells| cells as i64));
        // COLMAP has the centre of the first pixel at 0.5. A matrix of rows is read as its transpose here.
        let [ours, theirs] = [-0.5, 0.5].map(|shift| Matrix3::new_translation(&Vector2::repeat(shift)));
        let rows = |left: Matrix3<f64>, matrix: [[f64; 3]; 3]| {
            (left * Matrix3::from(matrix).transpose() * ours).transpose()
        };
        let fundamental = ties.map(|ties| rows(ours.transpose(), ties.fundamental));
        let homography = ties.and_then(|ties| ties.homography).map(|matrix| rows(theirs, matrix));
        let kind =
            ties.map_or(UNDEFINED, |_| if homography.is_some() { PLANAR_OR_PANORAMIC } else { UNCALIBRATED });
        let [fundamental, homography] =
            [&fundamental, &homography].map(|matrix| matrix.as_ref().map(|matrix| blob(matrix.as_slice())));
        self.change(|connection| {
            connection.prepare_cached("INSERT OR IGNORE INTO matches VALUES (?, ?, 2, ?)")?.execute((pair, matches.len() as i64, blob(matches)))?;
            let mut geometry = connection.prepare_cached("INSERT INTO two_view_geometries (pair_id, rows, cols, data, config, F, H) VALUES (?, ?, 2, ?, ?, ?, ?)")?;
            geometry.execute((pair, inliers.len() as i64, blob(inliers), kind, fundamental, homography))?;
            connection.prepare_cached("INSERT INTO tiepoint_pairs VALUES (?, ?, ?)")?.execute((pair, first, second)).map(drop)
        })
    }
}
