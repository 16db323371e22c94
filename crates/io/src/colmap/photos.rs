//! Photos in the database: their frames and features.

use std::path::Path;

use rusqlite::{Connection, Row};
use tiepoint_core::{Error, Result};
use tiepoint_scene::Photo;

use super::cameras::{self, EQUIRECTANGULAR, PhotoCamera};
use super::pairs::PAIR_BASE;
use super::{CAMERA, Database, blob, priors};
use crate::{Fingerprint, Tags};

/// COLMAP's number for our kind of descriptor.
const SIFT: i64 = 0;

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
    /// Whether it is a panorama with a spherical camera.
    pub spherical: bool,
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
            let (latitude, longitude): (Option<f64>, Option<f64>) =
                (row.get("latitude")?, row.get("longitude")?);
            Ok(Entry {
                id: row.get("image_id")?,
                name: row.get("name")?,
                fingerprint: Fingerprint {
                    stamp: [row.get("bytes")?, row.get("modified")?],
                    hash: row.get("hash")?,
                },
                features: row.get::<_, u32>("features")? as usize,
                place: latitude.zip(longitude).map(Into::into),
                matched: row.get("matched")?,
                spherical: row.get::<_, Option<i64>>("model")? == Some(EQUIRECTANGULAR),
            })
        };
        let query = "SELECT tiepoint_photos.*, name, model FROM images JOIN tiepoint_photos USING (image_id)
            LEFT JOIN cameras USING (camera_id)";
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
        let wanted = PhotoCamera::of(tags, photo.size, self.options.single_camera);
        let keypoints: Vec<[f32; 4]> = photo.keypoints.iter().copied().map(to_colmap).collect();
        self.change(|connection| {
            let (camera, count) = (wanted.find_or_add(connection)?, keypoints.len() as i64);
            let id = connection.prepare_cached("INSERT INTO images (name, camera_id) VALUES (?, ?)")?.insert((name, camera))?;
            let frame = connection.prepare_cached("INSERT INTO frames (rig_id) SELECT rig_id FROM rigs WHERE ref_sensor_id = ? AND ref_sensor_type = ?")?.insert((camera, CAMERA))?;
            connection.execute("INSERT INTO frame_data VALUES (?, ?, ?, ?)", (frame, id, camera, CAMERA))?;
            priors::add(connection, [id, camera], tags)?;
            priors::keep_tags(connection, id, tags)?;
            connection.execute("INSERT INTO keypoints VALUES (?, ?, 4, ?)", (id, count, blob(&keypoints)))?;
            connection.execute("INSERT INTO descriptors VALUES (?, ?, ?, 128, ?)", (id, SIFT, count, blob(&photo.descriptors)))?;
            let (Fingerprint { stamp: [bytes, modified], hash }, place) = (fingerprint, [0, 1].map(|axis| tags.place.map(|place| place[axis])));
            connection.execute("INSERT INTO tiepoint_photos VALUES (?, ?, ?, ?, ?, ?, ?, 0)", (id, bytes, modified, hash, count, place[0], place[1])).map(drop)
        })
    }

    /// The features of a photo.
    pub fn photo(&self, id: i64) -> Result<Photo> {
        let query = "SELECT width, height, keypoints.data, descriptors.data, model FROM images JOIN cameras USING (camera_id)
            JOIN keypoints USING (image_id) JOIN descriptors USING (image_id) WHERE image_id = ?";
        let read = |row: &Row| {
            let (size, stored) =
                ([row.get::<_, u32>(0)?, row.get(1)?].map(|side| side as usize), row.get_ref(2)?.as_blob()?);
            let keypoint = |bytes: &[u8; 16]| from_colmap(bytemuck::pod_read_unaligned(bytes));
            let descriptors = row.get_ref(3)?.as_blob()?.as_chunks().0.to_vec();
            let spherical = row.get::<_, i64>(4)? == EQUIRECTANGULAR;
            Ok(Photo {
                size,
                spherical,
                keypoints: stored.as_chunks().0.iter().map(keypoint).collect(),
                descriptors,
            })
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
pub(super) fn remove(connection: &Connection, ids: &[i64]) -> rusqlite::Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    remove_pairs(connection, ids)?;
    let ids = listed(ids);
    connection.execute_batch(&format!(
        "DELETE FROM frame_data WHERE sensor_type = {CAMERA} AND data_id IN ({ids});
        DELETE FROM frames WHERE frame_id NOT IN (SELECT frame_id FROM frame_data);
        DELETE FROM pose_priors WHERE corr_sensor_type = {CAMERA} AND corr_data_id IN ({ids});
        DELETE FROM images WHERE image_id IN ({ids});"
    ))?;
    cameras::remove_unused(connection)
}

/// Removes the pairs of photos, so that a run chooses and tries them again.
pub(super) fn remove_pairs(connection: &Connection, ids: &[i64]) -> rusqlite::Result<()> {
    let ids = listed(ids);
    let has_one = format!("pair_id / {PAIR_BASE} IN ({ids}) OR pair_id % {PAIR_BASE} IN ({ids})");
    connection.execute_batch(&format!(
        "DELETE FROM matches WHERE {has_one};
        DELETE FROM two_view_geometries WHERE {has_one};
        DELETE FROM tiepoint_pairs WHERE {has_one};
        UPDATE tiepoint_photos SET matched = 0 WHERE image_id IN ({ids});"
    ))
}

fn listed(ids: &[i64]) -> String {
    ids.iter().map(i64::to_string).collect::<Vec<_>>().join(",")
}
