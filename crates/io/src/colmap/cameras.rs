//! Cameras in the database, each with its own rig.

use nalgebra::Matrix3;
use rusqlite::{Connection, OptionalExtension, Result, Row};
use tiepoint_geometry::{CameraModel, CameraPrior, Intrinsics};

use super::{CAMERA, Database, blob};
use crate::{Projection, Tags};

pub const SIMPLE_RADIAL: i64 = CameraModel::SimpleRadial.id();
/// New in COLMAP 4.1.
pub const EQUIRECTANGULAR: i64 = CameraModel::Equirectangular.id();

/// The camera that a photo should have.
pub struct PhotoCamera {
    /// Equal for the photos that share it; `None` for a camera that is not shared.
    pub key: Option<String>,
    intrinsics: Intrinsics,
    has_focal_prior: bool,
}

impl PhotoCamera {
    /// With `single_camera`, all photos of one size and projection share it.
    pub fn of(tags: &Tags, size: [usize; 2], single_camera: bool) -> Self {
        let is_sphere = tags.projection == Projection::Sphere;
        // One camera's photos may have been cropped or resized differently, which only their priors show.
        let by_tags = |camera| format!("{camera}|{:.0}", tags.focal_length.unwrap_or(0.0));
        let name = match (is_sphere, single_camera) {
            (true, _) => Some("sphere".into()),
            (_, true) => Some("any".into()),
            _ => tags.camera.as_ref().map(by_tags),
        };
        let prior = if is_sphere {
            CameraPrior::spherical(size)
        } else {
            CameraPrior::pinhole(size, tags.focal_length)
        };
        Self {
            key: name.map(|name: String| format!("{name}|{}x{}", size[0], size[1])),
            intrinsics: prior.intrinsics(),
            has_focal_prior: tags.focal_length.is_some(),
        }
    }

    /// The camera that has its key, if there is one.
    pub fn find(&self, connection: &Connection) -> Result<Option<i64>> {
        let mut query = connection.prepare_cached("SELECT camera_id FROM tiepoint_cameras WHERE key = ?")?;
        query.query_one([&self.key], |row| row.get(0)).optional()
    }

    /// The camera that has its key, or else a new one with its rig.
    pub fn find_or_add(&self, connection: &Connection) -> Result<i64> {
        if let Some(id) = self.find(connection)? {
            return Ok(id);
        }
        let [width, height] = self.intrinsics.size().map(|side| side as i64);
        let row = (self.model(), width, height, blob(self.intrinsics.parameters()), self.has_focal_prior);
        let id =
            connection.prepare_cached("INSERT INTO cameras VALUES (NULL, ?, ?, ?, ?, ?)")?.insert(row)?;
        connection.execute("INSERT INTO rigs VALUES (NULL, ?, ?)", (id, CAMERA))?;
        self.set_key(connection, id).map(|()| id)
    }

    /// Has later photos with its key share the camera `id`.
    pub fn set_key(&self, connection: &Connection, id: i64) -> Result<()> {
        let set = |key| {
            connection.execute("INSERT OR REPLACE INTO tiepoint_cameras VALUES (?, ?)", (id, key)).map(drop)
        };
        self.key.iter().try_for_each(set)
    }

    /// Gives the camera `id` its model and parameters.
    pub fn set_parameters(&self, connection: &Connection, id: i64) -> Result<()> {
        let update = "UPDATE cameras SET model = ?, params = ?, prior_focal_length = ? WHERE camera_id = ?";
        connection
            .execute(update, (self.model(), blob(self.intrinsics.parameters()), self.has_focal_prior, id))
            .map(drop)
    }

    /// COLMAP's number for its model.
    pub fn model(&self) -> i64 {
        self.intrinsics.model().id()
    }
}

/// The calibration matrix of an image's camera, which the user may have changed; `None` for a spherical camera.
pub fn calibration(connection: &Connection, image: i64) -> Result<Option<Matrix3<f64>>> {
    let query = "SELECT model, params FROM images JOIN cameras USING (camera_id) WHERE image_id = ?";
    let (model, parameters): (i64, Vec<u8>) =
        connection.prepare_cached(query)?.query_one([image], |row| row.try_into())?;
    // Most models start as a pinhole does, so that is the guess for one of a later COLMAP.
    let model = CameraModel::from_id(model).unwrap_or(CameraModel::Pinhole);
    let mut parameters: Vec<f64> = parameters.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect();
    parameters.resize(model.parameter_count(), 0.0);
    Ok((model != CameraModel::Equirectangular)
        .then(|| Intrinsics::new(model, [0; 2], &parameters).calibration()))
}

impl Database {
    /// The number of an image's camera, and what is known of it.
    pub fn camera(&self, image: i64) -> tiepoint_core::Result<(i64, CameraPrior)> {
        let query =
            "SELECT camera_id, width, height, prior_focal_length FROM images JOIN cameras USING (camera_id)
            WHERE image_id = ?";
        self.run(|connection| {
            let read = |row: &Row| <(i64, u32, u32, bool)>::try_from(row);
            let (id, width, height, has_prior) =
                connection.prepare_cached(query)?.query_one([image], read)?;
            let size = [width as usize, height as usize];
            let pinhole =
                |calibration: Matrix3<f64>| CameraPrior::pinhole(size, has_prior.then_some(calibration.m11));
            Ok((id, calibration(connection, image)?.map_or(CameraPrior::spherical(size), pinhole)))
        })
    }
}

/// Gives an image another camera, and that camera's rig.
pub fn reassign(connection: &Connection, image: i64, camera: i64) -> Result<()> {
    let of_image = format!("data_id = {image} AND sensor_type = {CAMERA}");
    connection.execute_batch(&format!(
        "UPDATE images SET camera_id = {camera} WHERE image_id = {image};
        UPDATE frame_data SET sensor_id = {camera} WHERE {of_image};
        UPDATE frames SET rig_id = (SELECT rig_id FROM rigs WHERE ref_sensor_id = {camera} AND ref_sensor_type = {CAMERA})
            WHERE frame_id IN (SELECT frame_id FROM frame_data WHERE {of_image});
        UPDATE pose_priors SET corr_sensor_id = {camera} WHERE corr_data_id = {image} AND corr_sensor_type = {CAMERA};"
    ))
}

/// Removes the rigs and cameras that no image has.
pub fn remove_unused(connection: &Connection) -> Result<()> {
    connection.execute_batch(
        "DELETE FROM rigs WHERE rig_id NOT IN (SELECT rig_id FROM frames);
        DELETE FROM cameras WHERE camera_id NOT IN (SELECT camera_id FROM images);",
    )
}
