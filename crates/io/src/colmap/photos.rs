//! Photos in the database: their cameras, rigs, frames, priors and features.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Row};
use tiepoint_core::{Error, Result};
use tiepoint_matching::block::Photo;

use super::pairs::PAIR_BASE;
use super::{Database, blob};
use crate::{Fingerprint, Tags};

// COLMAP's numbers.
const SIMPLE_RADIAL: i64 = 2;
const CAMERA: i64 = 0;
const SIFT: i64 = 0;
const WGS84: i64 = 0;
const NO_SYSTEM: i64 = -1;
/// Its focal length for a photo without one, in lengths of the longer side.
const DEFAULT_FOCAL: f64 = 1.2;

/// A photo in the database.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// COLMAP's `image_id`.
    pub id: i64,
    /// From the block's folder.
    pub name: String,
    /// Of its file.
    pub fingerprint: Fingerprint,
    /// Their number.
    pub features: usize,
    /// Latitude and longitude in degrees.
    pub place: Option<[f64; 2]>,
    /// Whether a run has chosen and tried all its pairs.
    pub matched: bool,
}

fn to_colmap([x, y, size, angle]: [f32; 4]) -> [f32; 4] {
    [x + 0.5, y + 0.5, size / 2.0, angle.to_radians()]
}

fn from_colmap([x, y, scale, angle]: [f32; 4]) -> [f32; 4] {
    [x - 0.5, y - 0.5, 2.0 * scale, angle.to_degrees()]
}

impl Database {
    /// What [`photo`](Self::photo) would give for `photo` once it is added: rounded as COLMAP's layout rounds it.
    pub fn as_stored(mut photo: Photo) -> Photo {
        photo.keypoints.iter_mut().for_each(|keypoint| *keypoint = from_colmap(to_colmap(*keypoint)));
        photo
    }

    /// All photos, by name with numbers in their order.
    pub fn photos(&self) -> Result<Vec<Entry>> {
        let entry = |row: &Row| {
            let (id, name, bytes, modified, hash, features, latitude, longitude, matched): (
                _,
                _,
                _,
                _,
                _,
                u32,
                Option<f64>,
                Option<f64>,
                _,
            ) = row.try_into()?;
            let (fingerprint, place) =
                (Fingerprint { stamp: [bytes, modified], hash }, latitude.zip(longitude).map(Into::into));
            Ok(Entry { id, name, fingerprint, features: features as usize, place, matched })
        };
        let query = "SELECT image_id, name, bytes, modified, hash, features, latitude, longitude, matched FROM images JOIN tiepoint_photos USING (image_id)";
        let mut photos: Vec<Entry> =
            self.run(|connection| connection.prepare(query)?.query_map([], entry)?.collect())?;
        photos.sort_by(|a, b| crate::photos::by_name(&a.name, &b.name));
        Ok(photos)
    }

    /// Adds a photo whose `name` is not there yet.
    pub fn add_photo(
        &mut self,
        name: &str,
        photo: &Photo,
        tags: &Tags,
        fingerprint: Fingerprint,
    ) -> Result<()> {
        let shared = if self.options.single_camera { Some("any") } else { tags.camera.as_deref() };
        let keypoints: Vec<[f32; 4]> = photo.keypoints.iter().copied().map(to_colmap).collect();
        self.change(|connection| {
            let (camera, count) = (camera(connection, shared, photo.size, tags.focal_length)?, keypoints.len() as i64);
            let id = connection.prepare_cached("INSERT INTO images (name, camera_id) VALUES (?, ?)")?.insert((name, camera))?;
            let frame = connection.prepare_cached("INSERT INTO frames (rig_id) SELECT rig_id FROM rigs WHERE ref_sensor_id = ? AND ref_sensor_type = ?")?.insert((camera, CAMERA))?;
            connection.execute("INSERT INTO frame_data VALUES (?, ?, ?, ?)", (frame, id, camera, CAMERA))?;
            add_prior(connection, [id, camera], tags)?;
            connection.execute("INSERT INTO keypoints VALUES (?, ?, 4, ?)", (id, count, blob(&keypoints)))?;
            connection.execute("INSERT INTO descriptors VALUES (?, ?, ?, 128, ?)", (id, SIFT, count, blob(&photo.descriptors)))?;
            let (Fingerprint { stamp: [bytes, modified], hash }, place) = (fingerprint, [0, 1].map(|axis| tags.place.map(|place| place[axis])));
            connection.execute("INSERT INTO tiepoint_photos VALUES (?, ?, ?, ?, ?, ?, ?, 0)", (id, bytes, modified, hash, count, place[0], place[1])).map(drop)
        })
    }

    /// The features of a photo.
    pub fn photo(&self, id: i64) -> Result<Photo> {
        let query = "SELECT width, height, keypoints.data, descriptors.data FROM images JOIN cameras USING (camera_id)
            JOIN keypoints USING (image_id) JOIN descriptors USING (image_id) WHERE image_id = ?";
        let read = |row: &Row| {
            let (size, stored) =
                ([row.get::<_, u32>(0)?, row.get(1)?].map(|side| side as usize), row.get_ref(2)?.as_blob()?);
            let keypoint = |bytes: &[u8; 16]| from_colmap(bytemuck::pod_read_unaligned(bytes));
            let descriptors = row.get_ref(3)?.as_blob()?.as_chunks().0.to_vec();
            Ok(Photo { size, keypoints: stored.as_chunks().0.iter().map(keypoint).collect(), descriptors })
        };
        let photo = self.run(|connection| connection.prepare_cached(query)?.query_one([id], read))?;
        let is_sound = |&[x, y, size, angle]: &[f32; 4]| {
            [x, y].iter().zip(photo.size).all(|(at, side)| (-1.0..side as f32).contains(at))
                && size.is_normal()
                && angle.is_finite()
        };
        if photo.keypoints.is_empty()
            || photo.keypoints.len() != photo.descriptors.len()
            || !photo.keypoints.iter().all(is_sound)
        {
            return Err(Error::file(
                &self.path,
                format!("the features of image {id} are damaged, or not ours; name a new database"),
            ));
        }
        Ok(photo)
    }

    /// Notes that all photos have had their pairs chosen and tried.
    pub fn set_matched(&mut self) -> Result<()> {
        self.change(|connection| {
            connection.execute("UPDATE tiepoint_photos SET matched = 1 WHERE NOT matched", []).map(drop)
        })
    }

    /// Notes that the photos now lie under `folder`: the `dropped` ones no more, and the `moved` ones under these names.
    pub fn follow(
        &mut self,
        folder: &Path,
        dropped: &[i64],
        moved: &[(i64, &str, Fingerprint)],
    ) -> Result<()> {
        self.change(|connection| {
            connection.execute("UPDATE tiepoint_block SET folder = ?", [folder.to_string_lossy()])?;
            remove(connection, dropped)?;
            // No name starts with a slash, so photos can trade theirs.
            for (id, ..) in moved {
                connection.execute("UPDATE images SET name = '/' || image_id WHERE image_id = ?", [id])?;
            }
            moved.iter().try_for_each(|&(id, name, Fingerprint { stamp: [_, modified], .. })| {
                connection.execute("UPDATE images SET name = ? WHERE image_id = ?", (name, id))?;
                connection
                    .execute("UPDATE tiepoint_photos SET modified = ? WHERE image_id = ?", (modified, id))
                    .map(drop)
            })
        })
    }
}

/// Removes photos, with their pairs and with any camera that only they had.
fn remove(connection: &Connection, ids: &[i64]) -> rusqlite::Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let ids = ids.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
    let pairs = |table| {
        format!(
            "DELETE FROM {table} WHERE pair_id / {PAIR_BASE} IN ({ids}) OR pair_id % {PAIR_BASE} IN ({ids});"
        )
    };
    let statements = format!(
        "{}
        DELETE FROM frame_data WHERE sensor_type = {CAMERA} AND data_id IN ({ids});
        DELETE FROM frames WHERE frame_id NOT IN (SELECT frame_id FROM frame_data);
        DELETE FROM pose_priors WHERE corr_sensor_type = {CAMERA} AND corr_data_id IN ({ids});
        DELETE FROM images WHERE image_id IN ({ids});
        DELETE FROM rigs WHERE rig_id NOT IN (SELECT rig_id FROM frames);
        DELETE FROM cameras WHERE camera_id NOT IN (SELECT camera_id FROM images);",
        ["matches", "two_view_geometries", "tiepoint_pairs"].map(pairs).concat()
    );
    connection.execute_batch(&statements)
}

/// The camera that photos of this `size` share under the name `shared`, or else a new one with its rig.
fn camera(
    connection: &Connection,
    shared: Option<&str>,
    size: [usize; 2],
    focal: Option<f64>,
) -> rusqlite::Result<i64> {
    let key = shared.map(|name| format!("{name}|{}x{}", size[0], size[1]));
    let known = connection
        .prepare_cached("SELECT camera_id FROM tiepoint_cameras WHERE key = ?")?
        .query_one([&key], |row| row.get(0));
    if let Some(id) = known.optional()? {
        return Ok(id);
    }
    let [width, height] = size.map(|side| side as f64);
    let parameters = [focal.unwrap_or(DEFAULT_FOCAL * width.max(height)), width / 2.0, height / 2.0, 0.0];
    let row = (SIMPLE_RADIAL, size[0] as i64, size[1] as i64, blob(&parameters), focal.is_some());
    let id = connection.prepare_cached("INSERT INTO cameras VALUES (NULL, ?, ?, ?, ?, ?)")?.insert(row)?;
    connection.execute("INSERT INTO rigs VALUES (NULL, ?, ?)", (id, CAMERA))?;
    key.map(|key| connection.execute("INSERT INTO tiepoint_cameras VALUES (?, ?)", (id, key))).transpose()?;
    Ok(id)
}

/// NaN is COLMAP's mark for what is not known.
fn add_prior(connection: &Connection, [image, camera]: [i64; 2], tags: &Tags) -> rusqlite::Result<()> {
    let position = tags
        .place
        .zip(tags.altitude)
        .map(|([latitude, longitude], altitude)| [latitude, longitude, altitude]);
    if position.is_some() || tags.down.is_some() {
        let (unknown, system) = ([f64::NAN; 3], if position.is_some() { WGS84 } else { NO_SYSTEM });
        let (position, gravity) =
            (position.unwrap_or(unknown), tags.down.map_or(unknown, |[x, y]| [x, y, 0.0]));
        let covariance = [unknown; 3];
        let row = (image, camera, CAMERA, blob(&position), blob(&covariance), blob(&gravity), system);
        connection.execute("INSERT INTO pose_priors VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)?;
    }
    Ok(())
}
