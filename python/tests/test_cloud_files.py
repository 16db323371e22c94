"""A cloud's attributes as arrays, from a file and back to one."""

import copy
import pickle
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pytest
import tiepoint
from numpy.testing import assert_array_equal

COUNT = 500


@pytest.fixture
def survey(tmp_path: Path) -> Path:
    rng, header = np.random.default_rng(0), laspy.LasHeader(point_format=1, version="1.2")
    scaled = laspy.ExtraBytesParams("amplitude", "i2", "in dB", scales=np.array([0.01]), offsets=np.zeros(1))
    header.add_extra_dims([scaled, laspy.ExtraBytesParams("pulse", "u8")])
    header.vlrs.append(laspy.VLR("Maker", 7, record_data=b"calibration"))
    las = laspy.LasData(header)
    las.xyz, las.gps_time = rng.random((COUNT, 3)) * 20, rng.random(COUNT) * 1000
    las.amplitude, las.pulse = rng.random(COUNT) * 50, rng.integers(2**63, 2**64, COUNT, np.uint64)
    las.withheld = np.arange(COUNT) % 50 == 0
    las.write(tmp_path / "survey.las")
    return tmp_path / "survey.las"


def test_a_cloud_is_written_as_it_was_read(survey: Path) -> None:
    cloud, given = tiepoint.read_cloud(survey), laspy.read(survey)
    assert list(cloud.attributes)[-3:] == ["GpsTime", "amplitude", "pulse"]
    assert_array_equal(cloud.attributes["amplitude"], np.array(given.amplitude))
    assert cloud.attributes["pulse"].dtype == np.uint64
    assert cloud.withheld is not None and np.isnan(cloud.points[cloud.withheld[0]]).all()
    for same in (cloud, copy.deepcopy(cloud), tiepoint.clean(cloud, denoise="off").scans[0]):
        tiepoint.write_cloud(out := survey.with_name("out.las"), same)
        found = laspy.read(out)
        assert found.points.array.tobytes() == given.points.array.tobytes()
        assert found.header.vlrs.get_by_id("Maker")[0].record_data == b"calibration"
    assert_array_equal(pickle.loads(pickle.dumps(cloud)).attributes["pulse"], given.pulse)


def test_new_attributes_are_written_and_losses_are_warned_of(tmp_path: Path) -> None:
    attributes = {"pair": np.array([[1, 2], [3, 4]], np.int16), "code": np.array(["tree", "pole"])}
    cloud = tiepoint.Cloud(points=np.eye(2, 3), colours=np.eye(2, 3, dtype=np.uint8), attributes=attributes)
    with pytest.warns(match="the text of code"):
        tiepoint.write_cloud(tmp_path / "a.pcd", cloud)
    found = tiepoint.read_cloud(tmp_path / "a.pcd")
    assert_array_equal(found.attributes["pair"], attributes["pair"], strict=True)
    assert_array_equal(found.colours, np.eye(2, 3) * 257)
    tiepoint.write_cloud(tmp_path / "a.csv", cloud)
    assert list(tiepoint.read_cloud(tmp_path / "a.csv").attributes["code"]) == ["tree", "pole"]
    with pytest.raises(ValueError, match="short"):
        tiepoint.write_cloud(tmp_path / "b.ply", replace(cloud, attributes={"short": np.zeros(1)}))


def test_a_coordinate_system_is_named_carried_and_converted(scans):
    (target, _), (source, pose) = scans[:2]
    foot, origin = 1200 / 3937, np.array([300_000, 60_000, 0])
    tiepoint.write_cloud("target.laz", tiepoint.Cloud(points=target + origin, coordinate_system="EPSG:32118"))
    stored = pickle.loads(pickle.dumps(tiepoint.read_cloud("target.laz")))
    assert "Long Island" in stored.coordinate_system

    with pytest.warns(tiepoint.ResultWarning, match="converted from EPSG:2263 to EPSG:32118"):
        found = tiepoint.register((source + origin) / foot, stored, crs=2263)
    assert found.coordinate_system == "EPSG:32118"
    np.testing.assert_allclose(found.target_from_source[:3, :3], pose[:3, :3], atol=0.01)
    assert "Long Island" in tiepoint.clean(target, crs="EPSG:2263").coordinate_system
    with pytest.raises(ValueError, match="crs: "):
        tiepoint.clean(target, crs="UTM")
