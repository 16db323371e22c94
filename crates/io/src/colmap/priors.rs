//! Each photo's position and gravity, where every version of COLMAP looks for them and in a table of our own.
//!
//! COLMAP up to 3.9 has them in `images`. `priors.sql` says how one `pose_priors` table serves all later versions.

use nalgebra::{Matrix3, Vector3};
use rusqlite::{Connection, Result, Row, params};

use super::{CAMERA, blob, doubles};
use crate::{DroneTags, Tags};

// COLMAP's numbers for coordinate systems.
const WGS84: i64 = 0;
const NO_SYSTEM: i64 = -1;
/// COLMAP's mark for a vector that is not known.
const UNKNOWN: [f64; 3] = [f64::NAN; 3];
/// COLMAP up to 3.9 reads these by their position, after the first three columns of `images`.
const IMAGE_COLUMNS: [&str; 7] =
    ["prior_qw", "prior_qx", "prior_qy", "prior_qz", "prior_tx", "prior_ty", "prior_tz"];

/// Gives `images` and `pose_priors` the layout that serves all versions, whichever they have, and keeps their rows.
pub fn arrange(connection: &Connection) -> Result<()> {
    let has = |table: &str, column: &str| {
        connection.prepare("SELECT 1 FROM pragma_table_info(?) WHERE name = ?")?.exists([table, column])
    };
    if !has("pose_priors", "IMAGE_ID")? {
        let (of_colmap_3, of_colmap_4) =
            (has("pose_priors", "image_id")?, has("pose_priors", "corr_data_id")?);
        let rows = if of_colmap_4 {
            "pose_prior_id, corr_data_id, corr_sensor_id, corr_sensor_type, position, coordinate_system,
            position_covariance, gravity FROM tiepoint_old_priors"
        } else {
            "image_id, image_id, camera_id, 0, position, coordinate_system, position_covariance, NULL
            FROM tiepoint_old_priors JOIN images USING (image_id)"
        };
        rebuild(connection, (of_colmap_3 || of_colmap_4).then_some(rows))?;
    }
    if !has("images", IMAGE_COLUMNS[0])? {
        for column in IMAGE_COLUMNS {
            connection.execute_batch(&format!("ALTER TABLE images ADD COLUMN {column} REAL"))?;
        }
        let mut query =
            connection.prepare("SELECT image_id, position FROM pose_priors WHERE image_id IS NOT NULL")?;
        for row in query.query_map([], |row| Ok((row.get(0)?, doubles(row.get_ref(1)?))))? {
            let (image, position) = row?;
            position.map_or(Ok(()), |position| set_image_position(connection, image, position))?;
        }
    }
    Ok(())
}

/// Makes `pose_priors` anew, with the `rows` that a query takes from the old table if there is one.
fn rebuild(connection: &Connection, rows: Option<&str>) -> Result<()> {
    let Some(rows) = rows else { return connection.execute_batch(include_str!("priors.sql")) };
    connection.execute_batch(&format!(
        "CREATE TABLE tiepoint_old_priors AS SELECT * FROM pose_priors;
        DROP TABLE pose_priors;
        {}
        INSERT INTO pose_priors (pose_prior_id, corr_data_id, corr_sensor_id, corr_sensor_type, position,
            coordinate_system, position_covariance, gravity) SELECT {rows};
        DROP TABLE tiepoint_old_priors;",
        include_str!("priors.sql")
    ))?;
    restore_gravity(connection)
}

/// Fills in, from our own table, the gravity that COLMAP 3 has no place for and that COLMAP 4 blanks.
fn restore_gravity(connection: &Connection) -> Result<()> {
    let query = format!(
        "SELECT images.image_id, camera_id, pose_prior_id, down_x, down_y, gravity FROM images
        LEFT JOIN tiepoint_tags USING (image_id)
        LEFT JOIN pose_priors ON corr_data_id = images.image_id AND corr_sensor_type = {CAMERA}"
    );
    let read = |row: &Row| {
        let is_known = doubles::<3>(row.get_ref(5)?).is_some_and(|gravity| gravity[0].is_finite());
        let down = row.get::<_, Option<f64>>(3)?.zip(row.get(4)?).map(<[f64; 2]>::from);
        Ok(([row.get(0)?, row.get(1)?], row.get::<_, Option<i64>>(2)?, down, is_known))
    };
    let photos: Vec<_> = connection.prepare(&query)?.query_map([], read)?.collect::<Result<_>>()?;
    for (ids, prior, down, _) in photos.into_iter().filter(|&(.., is_known)| !is_known) {
        let update = "UPDATE pose_priors SET gravity = ? WHERE pose_prior_id = ?";
        match prior {
            Some(prior) => _ = connection.execute(update, (blob(&gravity(down)), prior))?,
            None => add(connection, ids, &Tags { down, ..Tags::default() })?,
        }
    }
    Ok(())
}

fn gravity(down: Option<[f64; 2]>) -> [f64; 3] {
    down.map_or(UNKNOWN, |[x, y]| [x, y, 0.0])
}

/// In square metres, along east, north and up, which is the frame that COLMAP turns WGS 84 positions into.
fn covariance(tags: &Tags) -> Option<Matrix3<f64>> {
    let deviations = Vector3::from(tags.drone.rtk_deviations?);
    Some(Matrix3::from_diagonal(&deviations.component_mul(&deviations)))
}

/// Adds the prior of an image that has none, if its `tags` give a position or gravity.
pub fn add(connection: &Connection, [image, camera]: [i64; 2], tags: &Tags) -> Result<()> {
    let position = tags
        .place
        .zip(tags.altitude)
        .map(|([latitude, longitude], altitude)| [latitude, longitude, altitude]);
    if position.is_none() && tags.down.is_none() {
        return Ok(());
    }
    let (system, gravity) = (if position.is_some() { WGS84 } else { NO_SYSTEM }, gravity(tags.down));
    let covariance = position.and(covariance(tags)).unwrap_or(Matrix3::repeat(f64::NAN));
    let insert = "INSERT INTO pose_priors (corr_data_id, corr_sensor_id, corr_sensor_type, position, coordinate_system,
        position_covariance, gravity) VALUES (?, ?, ?, ?, ?, ?, ?)";
    let stored = position.unwrap_or(UNKNOWN);
    let row = (image, camera, CAMERA, blob(&stored), system, blob(covariance.as_slice()), blob(&gravity));
    connection.prepare_cached(insert)?.execute(row)?;
    position.map_or(Ok(()), |position| set_image_position(connection, image, position))
}

/// Replaces an image's prior by that of its `tags`, unless it has a position already.
pub fn add_unless_placed(connection: &Connection, [image, camera]: [i64; 2], tags: &Tags) -> Result<()> {
    if connection.prepare("SELECT 1 FROM pose_priors WHERE image_id = ?")?.exists([image])? {
        return Ok(());
    }
    connection.execute(
        "DELETE FROM pose_priors WHERE corr_data_id = ? AND corr_sensor_type = ?",
        (image, CAMERA),
    )?;
    add(connection, [image, camera], tags)
}

fn set_image_position(connection: &Connection, image: i64, [x, y, z]: [f64; 3]) -> Result<()> {
    let update = "UPDATE images SET prior_tx = ?, prior_ty = ?, prior_tz = ? WHERE image_id = ?";
    connection.prepare_cached(update)?.execute((x, y, z, image)).map(drop)
}

/// Gives an image's position the covariance of its `tags`, unless it has one or is no longer in WGS 84.
pub fn add_covariance(connection: &Connection, image: i64, tags: &Tags) -> Result<()> {
    let Some(covariance) = covariance(tags) else { return Ok(()) };
    let update = "UPDATE pose_priors SET position_covariance = ?
        WHERE image_id = ? AND coordinate_system = ? AND position_covariance = ?";
    connection.execute(update, (blob(covariance.as_slice()), image, WGS84, blob(&[UNKNOWN; 3]))).map(drop)
}

/// Keeps an image's `tags` in our own table, which COLMAP leaves alone.
pub fn keep_tags(connection: &Connection, image: i64, tags: &Tags) -> Result<()> {
    let DroneTags { relative_height, gimbal: [yaw, pitch, roll], rtk_flag, rtk_deviations } = tags.drone;
    let [down_x, down_y] = [0, 1].map(|axis| tags.down.map(|down| down[axis]));
    let [east, north, up] = [0, 1, 2].map(|axis| rtk_deviations.map(|deviations| deviations[axis]));
    let row = params![
        image,
        tags.altitude,
        down_x,
        down_y,
        relative_height,
        yaw,
        pitch,
        roll,
        rtk_flag,
        east,
        north,
        up
    ];
    let insert = "INSERT INTO tiepoint_tags VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    connection.prepare_cached(insert)?.execute(row).map(drop)
}
