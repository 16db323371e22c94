-- One table for COLMAP 3.10 to 3.13 and for COLMAP 4.
--
-- COLMAP 3 looks a row up by image_id, and reads the next three columns by their position. COLMAP 4 reads the other
-- columns by name. It would rewrite a table with a column named exactly "image_id", and blank its gravity. SQL ignores
-- letter case but that test does not, so IMAGE_ID serves COLMAP 3 and leaves COLMAP 4 content.
--
-- IMAGE_ID is null in a row with no position, since COLMAP 3 expects one in every row that it finds. Bytes of all ones
-- are NaN, which is COLMAP's mark for what is not known.
CREATE TABLE pose_priors (
    IMAGE_ID INTEGER UNIQUE, position BLOB, coordinate_system INTEGER NOT NULL, position_covariance BLOB,
    pose_prior_id INTEGER PRIMARY KEY NOT NULL, corr_data_id INTEGER, corr_sensor_id INTEGER, corr_sensor_type INTEGER,
    gravity BLOB DEFAULT x'ffffffffffffffffffffffffffffffffffffffffffffffff');
CREATE UNIQUE INDEX pose_prior_data_assignment ON pose_priors (corr_data_id, corr_sensor_id, corr_sensor_type);

-- Each version writes only its own columns, so these fill in the other's. The sensor type 0 is a camera, and the
-- coordinate system -1 is none.
CREATE TRIGGER tiepoint_prior_from_colmap_3 AFTER INSERT ON pose_priors WHEN NEW.corr_data_id IS NULL BEGIN
    UPDATE pose_priors SET
        gravity = coalesce((SELECT gravity FROM pose_priors WHERE corr_data_id = NEW.IMAGE_ID AND corr_sensor_type = 0), gravity),
        position_covariance = coalesce(position_covariance, x'ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff')
    WHERE pose_prior_id = NEW.pose_prior_id;
    DELETE FROM pose_priors WHERE corr_data_id = NEW.IMAGE_ID AND corr_sensor_type = 0;
    UPDATE pose_priors SET
        corr_data_id = NEW.IMAGE_ID, corr_sensor_type = 0,
        corr_sensor_id = (SELECT camera_id FROM images WHERE images.image_id = NEW.IMAGE_ID)
    WHERE pose_prior_id = NEW.pose_prior_id;
END;
CREATE TRIGGER tiepoint_prior_from_colmap_4 AFTER INSERT ON pose_priors
WHEN NEW.corr_sensor_type = 0 AND NEW.coordinate_system >= 0 BEGIN
    UPDATE pose_priors SET IMAGE_ID = corr_data_id WHERE pose_prior_id = NEW.pose_prior_id;
END;
CREATE TRIGGER tiepoint_prior_changed_by_colmap_4 AFTER UPDATE OF corr_data_id ON pose_priors
WHEN OLD.corr_data_id IS NOT NULL BEGIN
    UPDATE pose_priors SET IMAGE_ID = CASE WHEN corr_sensor_type = 0 AND coordinate_system >= 0 THEN corr_data_id END
    WHERE pose_prior_id = NEW.pose_prior_id;
END;
