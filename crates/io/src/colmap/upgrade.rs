//! Brings a database of format version 1 or 2 up to date.
//!
//! Its tables are changed when it is opened. The cameras of version 1 follow once the photos' tags have been read
//! again, since it did not keep them. A photo without a row in `tiepoint_tags` is still waiting for that. Likewise, a
//! verified pair of either version waits for its row in `tiepoint_evidence`, which is made from its features.

use std::collections::{BTreeMap, HashSet};

use rusqlite::{Connection, Row};
use tiepoint_core::Result;
use tiepoint_geometry::CameraPrior;

use super::cameras::{self, EQUIRECTANGULAR, PhotoCamera, SIMPLE_RADIAL};
use super::{Database, Entry, FORMAT_VERSION, doubles, photos, priors};
use crate::{Projection, Tags};

/// Adds the tables of versions 2 and 3, and puts back our layout of the priors if another program has changed that.
pub fn tables(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(&format!(
        "CREATE TABLE IF NOT EXISTS tiepoint_tags (
    image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images ON DELETE CASCADE,
    altitude REAL, down_x REAL, down_y REAL, relative_height REAL, gimbal_yaw REAL, gimbal_pitch REAL, gimbal_roll REAL,
    rtk_flag INTEGER, rtk_std_east REAL, rtk_std_north REAL, rtk_std_up REAL);
        CREATE TABLE IF NOT EXISTS tiepoint_evidence (
    pair_id INTEGER PRIMARY KEY NOT NULL REFERENCES tiepoint_pairs ON DELETE CASCADE,
    sample BLOB NOT NULL, expected INTEGER, found INTEGER);
        CREATE TABLE IF NOT EXISTS tiepoint_dropped (
    pair_id INTEGER PRIMARY KEY NOT NULL REFERENCES tiepoint_pairs ON DELETE CASCADE,
    rows INTEGER NOT NULL, data BLOB, config INTEGER NOT NULL, F BLOB, E BLOB, H BLOB);
        UPDATE tiepoint_block SET format_version = {FORMAT_VERSION} WHERE format_version < {FORMAT_VERSION};"
    ))?;
    priors::arrange(connection)
}

/// Keeps a photo's `tags`, and gives it the position and the covariance that version 1 did not find in them.
fn add_tags(connection: &Connection, [image, camera]: [i64; 2], tags: &Tags) -> rusqlite::Result<()> {
    let place =
        "UPDATE tiepoint_photos SET latitude = ?, longitude = ? WHERE image_id = ? AND latitude IS NULL";
    if let Some([latitude, longitude]) = tags.place
        && connection.execute(place, (latitude, longitude, image))? > 0
    {
        priors::add_unless_placed(connection, [image, camera], tags)?;
    }
    priors::add_covariance(connection, image, tags)?;
    priors::keep_tags(connection, image, tags)
}

impl Database {
    /// The photos that version 1 added, and whose tags [`retag`](Self::retag) has not had yet.
    pub fn untagged(&self) -> Result<Vec<Entry>> {
        let query = "SELECT image_id FROM tiepoint_tags";
        let tagged: HashSet<i64> =
            self.run(|connection| connection.prepare(query)?.query_map([], |row| row.get(0))?.collect())?;
        Ok(self.photos()?.into_iter().filter(|photo| !tagged.contains(&photo.id)).collect())
    }

    /// Gives [untagged](Self::untagged) photos the cameras and priors of their tags, and counts those whose camera changed.
    ///
    /// Parameters that the user has set stay. A sphere loses its pairs, which were verified as a pinhole camera's, and
    /// any other panorama is removed.
    pub fn retag(&mut self, photos: &[(i64, Tags)]) -> Result<usize> {
        let single_camera = self.options.single_camera;
        let with = |projection| {
            photos
                .iter()
                .filter(|(_, tags)| tags.projection == projection)
                .map(|&(id, _)| id)
                .collect::<Vec<_>>()
        };
        self.change(|connection| {
            photos::remove(connection, &with(Projection::OtherPanorama))?;
            photos::remove_pairs(connection, &with(Projection::Sphere))?;
            let mut by_camera = BTreeMap::<i64, Vec<_>>::new();
            for (id, tags) in photos.iter().filter(|(_, tags)| tags.projection != Projection::OtherPanorama) {
                let query = "SELECT camera_id FROM images WHERE image_id = ?";
                let camera = connection.query_one(query, [id], |row| row.get(0))?;
                add_tags(connection, [*id, camera], tags)?;
                by_camera.entry(camera).or_default().push((*id, tags));
            }
            let mut changed = 0;
            for (camera, members) in by_camera {
                changed +=
                    OldCamera::read(connection, camera)?.regroup(connection, &members, single_camera)?;
            }
            cameras::remove_unused(connection).map(|()| changed)
        })
    }
}

/// A camera as version 1 made it, or as the user has changed it since.
struct OldCamera {
    id: i64,
    size: [usize; 2],
    /// `None` if it has another model than ours.
    parameters: Option<[f64; 4]>,
    has_prior: bool,
    /// Whether it was made to be shared.
    has_key: bool,
}

impl OldCamera {
    fn read(connection: &Connection, id: i64) -> rusqlite::Result<Self> {
        let query = "SELECT width, height, model, params, prior_focal_length, key IS NOT NULL FROM cameras
            LEFT JOIN tiepoint_cameras USING (camera_id) WHERE camera_id = ?";
        connection.query_one(query, [id], |row: &Row| {
            let is_ours = row.get::<_, i64>(2)? == SIMPLE_RADIAL;
            Ok(Self {
                id,
                size: [row.get::<_, u32>(0)?, row.get(1)?].map(|side| side as usize),
                parameters: doubles(row.get_ref(3)?).filter(|_| is_ours),
                has_prior: row.get(4)?,
                has_key: row.get(5)?,
            })
        })
    }

    /// Whether its parameters are those for the focal length `prior`.
    fn has(&self, prior: Option<f64>) -> bool {
        let is_near = |own: [f64; 4]| {
            own.iter()
                .zip(CameraPrior::pinhole(self.size, prior).intrinsics().parameters())
                .all(|(own, other)| (own - other).abs() < 1e-6)
        };
        self.has_prior == prior.is_some() && self.parameters.is_some_and(is_near)
    }

    /// Leaves it to the largest group of its `members` that still belong together, and moves the others.
    ///
    /// Gives the number of photos whose camera has changed.
    fn regroup(
        &self,
        connection: &Connection,
        members: &[(i64, &Tags)],
        single_camera: bool,
    ) -> rusqlite::Result<usize> {
        let is_edited = !members.iter().any(|(_, tags)| self.has(tags.stated_focal_length));
        let mut groups = BTreeMap::<_, Vec<(i64, &Tags)>>::new();
        for &(id, tags) in members {
            let camera = PhotoCamera::of(tags, self.size, single_camera);
            // Photos that share a camera without a key were put together by the user.
            groups.entry((camera.model(), camera.key.filter(|_| self.has_key))).or_default().push((id, tags));
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| (std::cmp::Reverse(group.len()), group[0].0));
        let (mut is_free, mut changed) = (true, 0);
        for group in groups {
            let (tags, wanted) = (group[0].1, PhotoCamera::of(group[0].1, self.size, single_camera));
            let is_taken = wanted.find(connection)?.is_some_and(|other| other != self.id);
            if is_free && wanted.model() != EQUIRECTANGULAR && (is_edited || !is_taken) {
                is_free = false;
                if !is_taken {
                    wanted.set_key(connection, self.id)?;
                }
                if !is_edited && !self.has(tags.focal_length) {
                    wanted.set_parameters(connection, self.id)?;
                    changed += group.len();
                }
            } else {
                let camera = wanted.find_or_add(connection)?;
                group.iter().try_for_each(|&(image, _)| cameras::reassign(connection, image, camera))?;
                changed += group.len();
            }
        }
        Ok(changed)
    }
}
