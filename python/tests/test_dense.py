"""`dense` in Python, and its maps as pycolmap reads them."""

from pathlib import Path

import numpy as np
import pycolmap
import pytest
import tiepoint
from numpy.testing import assert_array_equal
from scenes import Hills


def heights_above_the_hills(points):
    return (points - Hills.ground(*points.T[:2]))[:, 2]


def test_the_arrays_are_the_commands_file_and_show_the_hills(hills, command):
    found = tiepoint.dense(hills / "photos", hills / "cameras", quality="medium", device="cpu")
    line = "dense", hills / "photos", "--cameras", hills / "cameras", "--quality=medium", "-o", "cloud.ply"
    report, cloud, written = command(*line), found.cloud, tiepoint.read_cloud("cloud.ply")
    assert found.points == report["points"] == len(cloud.points) > 10_000 and found.used == 6
    for name in ("points", "colours", "normals"):
        assert_array_equal(getattr(cloud, name), getattr(written, name))
    assert_array_equal(cloud.attributes["confidence"], written.attributes["confidence"])
    assert np.median(abs(heights_above_the_hills(cloud.points))) < 0.1 and cloud.normals[:, 2].mean() > 0.7
    red, _, blue = cloud.colours[cloud.points[:, 0] < 3].mean(axis=0)
    assert red > 1.5 * blue and found.scale < 1 and found._repr_png_().startswith(b"\x89PNG")


def test_pycolmap_turns_a_depth_map_into_points(hills):
    found = tiepoint.dense(hills / "photos", hills / "cameras", "cloud.laz", quality="low", maps="maps")
    assert found.cloud is None and sorted(map(str, Path().iterdir())) == ["cloud.laz", "maps"]
    model = pycolmap.Reconstruction("maps")
    image = model.find_image_with_name("1.jpg.tif")
    depths = tiepoint.read_image(Path("maps/depth", image.name))
    rows, columns = np.nonzero(np.isfinite(depths))
    slopes = image.camera.cam_from_img(np.column_stack([columns, rows]) + 0.5)
    local = np.column_stack([slopes, np.ones(len(rows))]) * depths[rows, columns, None]
    assert np.median(abs(heights_above_the_hills(image.cam_from_world().inverse() * local))) < 0.1


def test_other_photos_are_refused(hills, sample):
    with pytest.raises(tiepoint.NoReliableResult, match="0 of the model's 6 images") as caught:
        tiepoint.dense(sample, hills / "cameras")
    assert caught.value.kind == "inconsistent_input"
