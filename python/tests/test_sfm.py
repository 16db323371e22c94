"""`sfm` in Python, and its files as pycolmap and Nerfstudio read them."""

import csv
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pycolmap
import pytest
import tiepoint
from numpy.testing import assert_allclose, assert_array_equal
from scenes import Hills

pytestmark = pytest.mark.filterwarnings("ignore:the geometry leaves the focal length")

ORIGIN = np.array([500_000, 5_000_000, 0])


@pytest.fixture(scope="module")
def placed(hills, tmp_path_factory):
    """The result with ground control, and the folder of all its outputs."""
    folder = tmp_path_factory.mktemp("placed") / "model"
    with open(lens := folder.with_name("cameras.txt"), "w") as file:
        print(1, "SIMPLE_PINHOLE", *Hills.SIZE, Hills.FOCAL, *np.array(Hills.SIZE) / 2, file=file)
    outputs = {"cloud": folder / "sparse.laz", "poses": folder / "poses.csv", "transforms": True}
    known = {"gcp": hills / "gcp_list.txt", "check_points": ["P5"], "calibration": lens}
    return tiepoint.sfm(hills / "photos", folder, **known, **outputs), folder


def test_pycolmap_finds_the_errors_that_are_reported(hills):
    found = tiepoint.sfm(hills / "photos", "model", single_camera=True)
    model = pycolmap.Reconstruction("model")
    assert (model.num_reg_images(), model.num_points3D()) == (found.registered, found.points)
    assert found.registered == 6 and found.points > 300 and model.is_valid()
    errors = {
        image.name: [
            np.linalg.norm(image.project_point(model.points3D[seen.point3D_id].xyz) - seen.xy)
            for seen in image.get_observation_points2D()
        ]
        for image in model.images.values()
    }
    assert_allclose(found.rms_px, np.sqrt(np.mean(np.concatenate(list(errors.values())) ** 2)), rtol=1e-9)
    for photo in found.photos:
        assert photo["observations"] == len(errors[photo["name"]])
        assert_allclose(photo["rms_px"], np.sqrt(np.mean(np.square(errors[photo["name"]]))), rtol=1e-9)
    stored = model.compute_mean_reprojection_error()
    model.update_point_3d_errors()
    assert_allclose([stored, model.compute_mean_reprojection_error()], found.mean_error_px, rtol=1e-9)


def test_the_arrays_project_onto_each_other_on_the_map(placed):
    found, _ = placed
    assert found.crs == "EPSG:32632" and "32632" in found.cloud.coordinate_system
    assert_allclose(found.centres - ORIGIN, Hills.CENTRES, atol=0.05)
    assert_allclose(found.rotations, [np.diag([1, -1, -1])] * 6, atol=0.003)
    photos = found.observing_photos
    offsets = found.cloud.points[found.observed_points] - found.centres[photos]
    local = np.einsum("nij,nj->ni", found.rotations[photos], offsets)
    misses = Hills.FOCAL * local[:, :2] / local[:, 2:] + np.array(Hills.SIZE) / 2 - found.observed_pixels
    assert_allclose(np.sqrt((misses**2).sum(axis=1).mean()), found.rms_px, rtol=1e-6)
    assert found._repr_png_().startswith(b"\x89PNG") and "registered=6" in repr(found)


def test_the_cloud_has_the_colours_and_the_place_of_the_ground(placed):
    cloud = tiepoint.read_cloud(placed[1] / "sparse.laz")
    assert "32632" in cloud.coordinate_system
    points = cloud.points - ORIGIN
    assert np.median(abs(points - Hills.ground(*points.T[:2]))[:, 2]) < 0.05
    for side, colour in ((points[:, 0] < 4, Hills.RED), (points[:, 0] > 4, Hills.BLUE)):
        mean = cloud.colours[side].mean(axis=0)
        assert_allclose(mean / mean.max(), colour, atol=0.03)


def test_the_table_has_the_poses_on_the_map(placed):
    found, folder = placed
    rows = list(csv.DictReader((folder / "poses.csv").read_text().splitlines()))
    assert [row["filename"] for row in rows] == [photo["name"] for photo in found.photos]
    assert_allclose([[float(row[key]) for key in "xyz"] for row in rows], found.centres, atol=1e-5, rtol=0)
    assert_allclose([[float(row[key]) for key in ("omega", "phi", "kappa")] for row in rows], 0, atol=0.2)
    place = json.loads((folder / "georeference.json").read_text())
    assert place == {"version": 1, "crs": "EPSG:32632", "offset": found.offset}


def test_transforms_has_opengl_cameras_in_the_frame_of_its_points(placed):
    found, folder = placed
    transforms = json.loads((folder / "transforms.json").read_text())
    assert [transforms[key] for key in ("w", "h", "fl_x", "fl_y", "cx", "cy")] == [
        400,
        300,
        400,
        400,
        200,
        150,
    ]
    matrices = np.array([frame["transform_matrix"] for frame in transforms["frames"]])
    assert_allclose(matrices[:, :3, :3], [np.eye(3)] * 6, atol=0.003)
    assert_allclose(matrices[:, :3, 3] + found.offset, found.centres, atol=1e-6, rtol=0)
    points = tiepoint.read_cloud(folder / transforms["ply_file_path"]).points
    assert_allclose(points + found.offset, found.cloud.points, atol=1e-3, rtol=0)
    photo = tiepoint.read_image(folder / transforms["frames"][4]["file_path"])
    assert abs(photo.astype(int) - Hills.photo(4)).mean() < 3


@pytest.fixture(scope="module")
def of_colmap(hills, tmp_path_factory):
    path = tmp_path_factory.mktemp("colmap") / "colmap.db"
    pycolmap.extract_features(path, hills / "photos", device="cpu")
    pycolmap.match_exhaustive(path, device="cpu")
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_database_of_colmap_is_used_and_left_as_it_is(hills, of_colmap):
    shutil.copytree(of_colmap.parent, "a #1?")
    shutil.copytree(hills / "photos", "photos")
    shutil.copy("photos/0.jpg", "photos/new.jpg")
    before = contents("a #1?")
    with pytest.warns(tiepoint.ResultWarning) as warned:
        found = tiepoint.sfm("photos", database="a #1?/colmap.db", single_camera=True)
    assert (found.registered, len(found.lenses)) == (6, 1) and found.rms_px < 0.5
    assert "features" not in found.timings_ms and contents("a #1?") == before
    assert any("new.jpg: is not in" in str(warning.message) for warning in warned)
    with pytest.raises(OSError, match="has none of the photos"):
        tiepoint.sfm("photos/new.jpg", database="a #1?/colmap.db")


def test_work_that_is_only_in_the_log_of_an_open_database_counts(hills, of_colmap):
    Path("open").mkdir()
    database = sqlite3.connect(shutil.copy(of_colmap, "open"))
    database.executescript("PRAGMA journal_mode = WAL; DELETE FROM images WHERE name = '5.jpg'")
    before = contents("open")
    with pytest.warns(tiepoint.ResultWarning):
        found = tiepoint.sfm(hills / "photos", database="open/colmap.db", single_camera=True)
    assert found.images == 5 and before["colmap.db-wal"] and contents("open") == before
    database.close()


def test_a_model_keeps_the_keypoints_of_its_database_and_serves_as_a_calibration(hills):
    first = tiepoint.sfm(hills / "photos", "model", database="block.db", single_camera=True)
    model = pycolmap.Reconstruction("model")
    with pycolmap.Database.open("block.db") as database:
        for image in model.images.values():
            stored = database.read_keypoints(database.read_image_with_name(image.name).image_id)
            assert_allclose([seen.xy for seen in image.points2D], stored[:, :2], atol=2)
    Path("text").mkdir()
    model.write_text("text")
    again = tiepoint.sfm(hills / "photos", calibration="text")
    assert_array_equal(again.lenses[0]["values"], first.lenses[0]["values"])


def test_a_single_photo_is_refused(hills):
    with pytest.raises(tiepoint.NoReliableResult, match="two photos") as caught:
        tiepoint.sfm(hills / "photos/0.jpg", "model")
    assert caught.value.kind == "too_few_features" and not Path("model").exists()
