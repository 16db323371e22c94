//! What the tests of a block need of each verified pair, and the geometry of the pairs that they have dropped.
//!
//! A dropped pair has an empty row in `two_view_geometries`, so COLMAP ignores it. Its geometry waits in
//! `tiepoint_dropped`, since a later run with other photos may take it back.

use std::collections::HashSet;

use nalgebra::{Matrix3, Vector2};
use rusqlite::{Connection, Row};
use tiepoint_core::Result;
use tiepoint_geometry::two_view::PairMatrix;
use tiepoint_scene::Contradiction;
use tiepoint_scene::{Evidence, SampledTie};

use super::pairs::{UNDEFINED, image_ids, pair_id};
use super::{Database, blob, doubles};

/// Joins each pair that we have tried to its geometry, as `kept`, and to that which waits, as `dropped`.
const GEOMETRIES: &str = "tiepoint_pairs JOIN two_view_geometries AS kept USING (pair_id)
    LEFT JOIN tiepoint_dropped AS dropped USING (pair_id) LEFT JOIN tiepoint_evidence USING (pair_id)
    WHERE coalesce(dropped.rows, kept.rows) > 0";
const MOVED_COLUMNS: &str = "rows, data, config, F, E, H";

/// A pair with tie points, whether it is kept or dropped.
pub struct StoredPair {
    /// Its images, the lower first.
    pub images: [i64; 2],
    /// Its geometry, in our convention for pixels, unless it has a spherical panorama.
    pub matrix: Option<PairMatrix>,
    /// What supports it, and what contradicts it.
    pub evidence: Evidence,
}

impl Database {
    /// The pairs with tie points that an earlier release verified, and that have had no [evidence](Self::add_evidence) yet.
    pub fn pairs_without_evidence(&self) -> Result<Vec<[i64; 2]>> {
        let query = format!("SELECT pair_id FROM {GEOMETRIES} AND sample IS NULL ORDER BY pair_id");
        self.run(|connection| {
            connection.prepare(&query)?.query_map([], |row| row.get(0).map(image_ids))?.collect()
        })
    }

    /// Adds the `evidence` of a pair whose `images` are in any order.
    pub fn add_evidence(&mut self, images: [i64; 2], evidence: Evidence) -> Result<()> {
        let evidence = if images[0] < images[1] { evidence } else { evidence.reversed() };
        self.change(|connection| insert_evidence(connection, pair_id(images), &evidence))
    }

    /// The sorted tie points of a kept or dropped pair, with its `images` in any order.
    pub fn inliers(&self, images: [i64; 2]) -> Result<Vec<[u32; 2]>> {
        let query = format!("SELECT coalesce(dropped.data, kept.data) FROM {GEOMETRIES} AND pair_id = ?");
        let read = |row: &Row| Ok(whole_values(row.get_ref(0)?.as_blob_or_null()?.unwrap_or_default()));
        let mut inliers: Vec<[u32; 2]> =
            self.run(|connection| connection.prepare_cached(&query)?.query_one([pair_id(images)], read))?;
        if images[0] > images[1] {
            inliers.iter_mut().for_each(|tie| tie.reverse());
            inliers.sort_unstable();
        }
        Ok(inliers)
    }

    /// The pairs that have evidence. Those that another program added have none, and are never dropped.
    pub fn verified_pairs(&self) -> Result<Vec<StoredPair>> {
        let query = format!(
            "SELECT pair_id, coalesce(dropped.F, kept.F), coalesce(dropped.H, kept.H), sample, expected, found
            FROM {GEOMETRIES} AND sample IS NOT NULL"
        );
        let pair = |row: &Row| {
            let matrix = |column| Some(Matrix3::from_row_slice(&doubles::<9>(row.get_ref(column).ok()?)?));
            let counts = row.get::<_, Option<u32>>(4)?.zip(row.get(5)?);
            let mut sample: Vec<SampledTie> = whole_values(row.get_ref(3)?.as_blob()?);
            sample.truncate(Evidence::SAMPLE_SIZE);
            let contradiction = counts.map(|(expected, found)| Contradiction { expected, found });
            Ok(StoredPair {
                images: image_ids(row.get(0)?),
                matrix: matrix(1).map(|fundamental| in_our_pixels(fundamental, matrix(2))),
                evidence: Evidence { sample, contradiction },
            })
        };
        self.run(|connection| connection.prepare(&query)?.query_map([], pair)?.collect())
    }

    /// Drops exactly these `pairs`, and takes back any other that was dropped, in one step.
    pub fn set_dropped(&mut self, pairs: &[[i64; 2]]) -> Result<()> {
        let wanted: HashSet<i64> = pairs.iter().copied().map(pair_id).collect();
        let take_back = format!(
            "UPDATE two_view_geometries SET ({MOVED_COLUMNS}) =
            (SELECT {MOVED_COLUMNS} FROM tiepoint_dropped WHERE pair_id = ?1) WHERE pair_id = ?1"
        );
        let set_aside = format!(
            "INSERT INTO tiepoint_dropped SELECT pair_id, {MOVED_COLUMNS} FROM two_view_geometries WHERE pair_id = ?"
        );
        let empty = format!(
            "UPDATE two_view_geometries SET ({MOVED_COLUMNS}) = (0, x'', {UNDEFINED}, NULL, NULL, NULL) WHERE pair_id = ?"
        );
        self.change(|connection| {
            let mut query = connection.prepare("SELECT pair_id FROM tiepoint_dropped")?;
            let before: Vec<i64> = query.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
            for pair in before.iter().filter(|pair| !wanted.contains(pair)) {
                connection.prepare_cached(&take_back)?.execute([pair])?;
                connection
                    .prepare_cached("DELETE FROM tiepoint_dropped WHERE pair_id = ?")?
                    .execute([pair])?;
            }
            let before: HashSet<i64> = before.into_iter().collect();
            for pair in pairs.iter().copied().map(pair_id).filter(|pair| !before.contains(pair)) {
                connection.prepare_cached(&set_aside)?.execute([pair])?;
                connection.prepare_cached(&empty)?.execute([pair])?;
            }
            Ok(())
        })
    }
}

pub(super) fn insert_evidence(
    connection: &Connection,
    pair: i64,
    evidence: &Evidence,
) -> rusqlite::Result<()> {
    let (expected, found) = evidence.contradiction.map(|counts| (counts.expected, counts.found)).unzip();
    let mut insert = connection.prepare_cached("INSERT INTO tiepoint_evidence VALUES (?, ?, ?, ?)")?;
    insert.execute((pair, blob(&evidence.sample), expected, found)).map(drop)
}

/// Forgets the dropped pairs whose empty row another program has deleted or filled, so that its change holds.
pub(super) fn forget_edited(connection: &Connection) -> rusqlite::Result<()> {
    let edited = "SELECT pair_id FROM tiepoint_dropped LEFT JOIN two_view_geometries AS kept USING (pair_id)
        WHERE kept.rows IS NOT 0";
    connection.execute_batch(&format!(
        "DELETE FROM tiepoint_evidence WHERE pair_id IN ({edited});
        DELETE FROM tiepoint_dropped WHERE pair_id IN ({edited});"
    ))
}

/// COLMAP has the centre of the first pixel at 0.5.
pub(super) fn in_our_pixels(fundamental: Matrix3<f64>, homography: Option<Matrix3<f64>>) -> PairMatrix {
    let [theirs_from_ours, ours_from_theirs] =
        [0.5, -0.5].map(|by| Matrix3::new_translation(&Vector2::repeat(by)));
    match homography {
        Some(homography) => PairMatrix::Homography(ours_from_theirs * homography * theirs_from_ours),
        None => PairMatrix::Fundamental(theirs_from_ours.transpose() * fundamental * theirs_from_ours),
    }
}

/// The values that a blob holds in full.
pub(super) fn whole_values<T: bytemuck::Pod>(bytes: &[u8]) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&bytes[..bytes.len() - bytes.len() % size_of::<T>()])
}
