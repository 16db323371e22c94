"""Run by `peers.rs` in a folder of our files: checks them against `truth`, and writes the peers' own."""

import sys

import laspy
import numpy as np
import open3d
import pye57
from numpy.testing import assert_allclose, assert_array_equal

TRUTH = np.fromfile("truth").reshape(-1, 11)
POINTS, COLOURS, NORMALS = (TRUTH[:, first : first + 3] for first in (0, 3, 6))
INTENSITIES, CLASSES = TRUTH[:, 9], TRUTH[:, 10]
E57_POINTS, E57_COLOURS = ["cartesianX", "cartesianY", "cartesianZ"], ["colorRed", "colorGreen", "colorBlue"]


def assert_near(found, wanted):
    assert_allclose(found, wanted, rtol=0, atol=1e-4)


def check_laspy(name, system):
    las = laspy.read(name)
    assert_near(las.xyz, POINTS)
    assert_near([las.header.mins, las.header.maxs], [POINTS.min(axis=0), POINTS.max(axis=0)])
    assert_array_equal(np.c_[las.red, las.green, las.blue], COLOURS * 257)
    assert_near(np.c_[las.NormalX, las.NormalY, las.NormalZ], NORMALS)
    assert_array_equal(np.c_[las.intensity, las.classification], np.c_[INTENSITIES, CLASSES])
    assert set(las.point_source_id) == {1, 2} and set(las.return_number) == {1}
    assert system.removeprefix("EPSG:") in las.header.vlrs[0].string


def check_pye57(system):
    with pye57.E57("ours.e57") as file:
        assert file.scan_count == 2
        assert system.removeprefix("EPSG:") in file.root["coordinateMetadata"].value()
        scans = [
            file.read_scan(index, colors=True, intensity=True, ignore_missing_fields=True) for index in (0, 1)
        ]
    names = [*E57_POINTS, *E57_COLOURS, "intensity"]
    found = np.vstack([np.column_stack([scan[name] for name in names]) for scan in scans])
    assert_near(found, np.c_[POINTS, COLOURS, INTENSITIES])


def check_open3d():
    for extension in ("ply", "pcd", "xyz", "pts"):
        cloud = open3d.io.read_point_cloud(f"ours.{extension}")
        assert_near(cloud.points, POINTS)
        if extension != "xyz":
            assert_near(cloud.colors, COLOURS / 255)
        if extension in ("ply", "pcd"):
            assert_near(cloud.normals, NORMALS)
            tensors = open3d.t.io.read_point_cloud(f"ours.{extension}").point
            assert_near(tensors.positions.numpy(), POINTS)
            assert_near(tensors.intensity.numpy().ravel(), INTENSITIES)


def irregular_times():
    """Interleaved runs, with steps that need every code that LAZ has for a time."""
    rng, count = np.random.default_rng(0), len(POINTS)
    steps = rng.choice([0, 1, 1, 1, 3, 40, 900, -4, -70, 1e-3], count) * 1e-6
    return 300_000 + steps.cumsum() + 1000 * rng.integers(0, 5, count // 10).repeat(10)


def write_theirs():
    centre = POINTS.mean(axis=0).round()
    for point_format in (3, 8):
        header = laspy.LasHeader(point_format=point_format)
        header.offsets, header.scales = centre, np.full(3, 0.001)
        las = laspy.LasData(header)
        las.xyz, las.gps_time = POINTS, irregular_times()
        las.red, las.green, las.blue = (COLOURS * 257).T.astype(np.uint16)
        las.write(f"{point_format}.laz")
    with pye57.E57("a.e57", mode="w") as file:
        fields = dict(zip(E57_POINTS + E57_COLOURS, np.c_[POINTS - centre, COLOURS].T, strict=True))
        file.write_scan_raw(fields, rotation=np.array([1.0, 0, 0, 0]), translation=centre)
    cloud = open3d.io.read_point_cloud("ours.ply")
    open3d.io.write_point_cloud("a.ply", cloud)
    open3d.io.write_point_cloud("a.pcd", cloud, compressed=True)


check_laspy("ours.las", sys.argv[1])
check_laspy("ours.laz", sys.argv[1])
check_pye57(sys.argv[1])
check_open3d()
write_theirs()
