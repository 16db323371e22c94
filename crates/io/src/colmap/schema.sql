-- The tables that COLMAP reads, with its own version of them in user_version. priors.rs adds the pose priors.
PRAGMA user_version = 4010000;

CREATE TABLE cameras (
    camera_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, model INTEGER NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, params BLOB, prior_focal_length INTEGER NOT NULL);
CREATE TABLE rigs (
    rig_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, ref_sensor_id INTEGER NOT NULL, ref_sensor_type INTEGER NOT NULL);
CREATE TABLE rig_sensors (
    rig_id INTEGER NOT NULL REFERENCES rigs ON DELETE CASCADE,
    sensor_id INTEGER NOT NULL, sensor_type INTEGER NOT NULL, sensor_from_rig BLOB);
CREATE TABLE frames (
    frame_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, rig_id INTEGER NOT NULL REFERENCES rigs ON DELETE CASCADE);
CREATE TABLE frame_data (
    frame_id INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
    data_id INTEGER NOT NULL, sensor_id INTEGER NOT NULL, sensor_type INTEGER NOT NULL);
CREATE TABLE images (
    image_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL CHECK (image_id BETWEEN 0 AND 2147483646),
    name TEXT NOT NULL UNIQUE, camera_id INTEGER NOT NULL REFERENCES cameras);
CREATE TABLE keypoints (
    image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images ON DELETE CASCADE,
    rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
CREATE TABLE descriptors (
    image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images ON DELETE CASCADE,
    type INTEGER NOT NULL DEFAULT 0, rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
CREATE TABLE matches (pair_id INTEGER PRIMARY KEY NOT NULL, rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
CREATE TABLE two_view_geometries (
    pair_id INTEGER PRIMARY KEY NOT NULL, rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB,
    config INTEGER NOT NULL, F BLOB, E BLOB, H BLOB, qvec BLOB, tvec BLOB, camera1 BLOB, camera2 BLOB);

CREATE UNIQUE INDEX rig_ref_sensor_assignment ON rigs (ref_sensor_id, ref_sensor_type);
CREATE UNIQUE INDEX rig_sensor_assignment ON rig_sensors (sensor_id, sensor_type);
CREATE UNIQUE INDEX frame_sensor_assignment ON frame_data (data_id, sensor_type);
CREATE UNIQUE INDEX index_name ON images (name);

-- Ours, which COLMAP leaves alone. docs/formats/cameras.md describes them. upgrade.rs adds those of versions 2 and 3.
CREATE TABLE tiepoint_block (
    format_version INTEGER NOT NULL, folder TEXT NOT NULL,
    max_keypoints INTEGER NOT NULL, single_camera INTEGER NOT NULL, seed INTEGER NOT NULL);
CREATE TABLE tiepoint_cameras (
    camera_id INTEGER PRIMARY KEY NOT NULL REFERENCES cameras ON DELETE CASCADE, key TEXT NOT NULL UNIQUE);
CREATE TABLE tiepoint_photos (
    image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images ON DELETE CASCADE,
    bytes INTEGER NOT NULL, modified INTEGER NOT NULL, hash INTEGER NOT NULL, features INTEGER NOT NULL,
    latitude REAL, longitude REAL, matched INTEGER NOT NULL);
CREATE TABLE tiepoint_pairs (pair_id INTEGER PRIMARY KEY NOT NULL, cells1 INTEGER NOT NULL, cells2 INTEGER NOT NULL);
