"""Each operation gives the known answer, and the command's."""

import dataclasses
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scenes
import tiepoint
from numpy.testing import assert_allclose, assert_array_equal
from surfaces import ROOT, help_of, literals


def commands():
    """Each function, and its command."""
    names = set(re.findall(r"^  ([a-z][a-z-]+) ", help_of(), re.M)) - {"help", "completions", "lapped"}
    lines = {name.replace("-", "_"): name for name in names}
    assert len(lines) > 20
    return lines | {"lapped": "lapped forward", "lapped_inverse": "lapped inverse"}


def test_every_command_is_a_function_with_its_arguments_defaults_and_words():
    for name, command in commands().items():
        keywords = inspect.signature(getattr(tiepoint, name)).parameters
        for option in tiepoint._native.options(command):
            where = name, option["name"]
            assert option["name"] in keywords, where
            ours = keywords[option["name"]]
            theirs = option["default"] or "".join(re.findall(r"\[default: ([\d.]+)\]", option["help"]))
            if option["kind"] == "bool":
                assert ours.default is False, where
            elif theirs and ours.default is not None:
                assert ours.default == (theirs if option["kind"] == "str" else float(theirs)), where
            # Python has True and False for on and off.
            if option["kind"] == "str" and option["choices"] not in ([], ["auto", "on", "off"]):
                assert set(literals(ours.annotation)) == set(option["choices"]), where


# What a result leaves out of its report, since its arrays or the call's arguments say it.
LEFT_OUT = {
    "match": {"tie_points"},
    "sift": {"features"},
    "harris": {"corners"},
    "histogram": {"ranges"},
    "lapped": {"width", "height"},
    "face": {"fitted_on"},
}


def test_every_field_of_a_report_is_one_of_its_result():
    promised = (ROOT / "api/json.txt").read_text()
    for name, command in commands().items():
        result = inspect.signature(getattr(tiepoint, name)).return_annotation
        if dataclasses.is_dataclass(result):
            report = set(re.findall(rf"^{command.split()[0]}\.(\w+):", promised, re.M))
            lacking = report - {one.name for one in dataclasses.fields(result)} - set(dir(result))
            assert lacking == {"work", *LEFT_OUT.get(name, ())}, name


def test_a_path_need_not_be_utf_8(pair):
    name = os.fsdecode(b"\xff.npy")
    tiepoint.wallis(pair[0], output=name)
    assert os.listdir() == [name] and tiepoint.info(name)["width"] == 400


def test_match_on_files_is_the_commands(sample, command):
    found, report = (
        tiepoint.match(*sample, output="ours.csv", device="cpu"),
        command("match", *sample, "-o", "t.csv"),
    )
    assert Path("ours.csv").read_bytes() == Path("t.csv").read_bytes()
    assert (found.model.kind, found.rms_px) == (report["model"]["kind"], report["rms_px"])
    assert found.points_a.shape == found.points_b.shape == (report["tie_points"], 2)
    assert_array_equal(found.model.matrix, report["model"]["matrix"])


@pytest.mark.parametrize("method", ["sift", "ncc"])
def test_match_on_arrays_finds_the_shift(pair, method):
    mask = np.indices(pair[0].shape)[1] > 300
    found = tiepoint.match(*pair, method=method, mask=mask, warp="warped.tif")
    assert len(found.points_a) > 50 and found.points_a[:, 0].max() < 301
    assert_allclose(np.median(found.points_a - found.points_b, axis=0), [23, 11], atol=0.05)
    assert np.abs(tiepoint.read_image("warped.tif").astype(int) - pair[0])[50:300, 50:300].mean() < 1


def test_unrelated_images_are_refused_with_a_report(pair):
    with pytest.raises(tiepoint.NoReliableResult) as caught:
        tiepoint.match(pair[0], scenes.texture(320, 400, seed=5), output="ties.csv")
    assert str(caught.value) == caught.value.reason == caught.value.report["reason"] != ""
    assert caught.value.kind == caught.value.report["kind"] == "no_overlap"
    assert not Path("ties.csv").exists()


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("too_few_features", lambda points: points[:9]),
        ("wrong_scale", lambda points: 1000 * points),
        ("mirrored", lambda points: points[:, [1, 0, 2]]),
    ],
)
def test_a_refused_scan_has_its_kind(scans, kind, change):
    with pytest.raises(tiepoint.NoReliableResult) as caught:
        tiepoint.register(change(scans[1][0]), scans[0][0])
    assert (caught.value.kind, caught.value.report["verdict"]) == (kind, "failed")


def test_a_cloud_of_which_nothing_is_left_is_refused(scans):
    with pytest.raises(tiepoint.NoReliableResult) as caught:
        tiepoint.clean(scans[0][0], radius=1e-6)
    assert caught.value.kind == "too_few_features"


def test_align_bridges_reversed_contrast(pair):
    assert_allclose(tiepoint.align(pair[0], 255 - pair[1]).model.matrix[:2, 2], [-23, -11], atol=0.3)


def test_features_and_corners_are_the_commands(pair, command):
    np.save("a.npy", pair[0])
    command("sift", "a.npy", "-o", "f.npz")
    found, stored = tiepoint.sift(pair[0], device="cpu"), np.load("f.npz")
    assert_array_equal(found.keypoints, stored["keypoints"])
    assert_array_equal(found.descriptors, stored["descriptors"])
    assert len(tiepoint.harris(pair[0]).points) == command("harris", "a.npy", "-o", "c.csv")["corners"] > 50


def test_histogram_is_numpys(pair):
    found, (counts, edges) = (
        tiepoint.histogram(pair[0], bins=7, range=(3, 200)),
        np.histogram(pair[0], 7, (3, 200)),
    )
    assert_array_equal(found.counts, [counts])
    assert_allclose(found.edges, [edges])


@pytest.mark.parametrize(
    ("name", "options"), [("wallis", {"window": 15}), ("convolve", {"gaussian": 2}), ("upscale", {})]
)
def test_filters_are_the_commands(pair, command, name, options):
    np.save("a.npy", pair[0])
    command(name, "a.npy", "-o", "b.npy", *(f"--{key}={value}" for key, value in options.items()))
    function = getattr(tiepoint, name)
    assert_array_equal(function(pair[0], **options, device="cpu"), np.load("b.npy"), strict=True)
    assert function("a.npy", **options, output="c.npy", device="cpu") is None
    assert_array_equal(np.load("c.npy"), np.load("b.npy"))


def test_lapped_is_undone(pair):
    image = pair[0][:101, :203]
    made = tiepoint.lapped(image)
    assert_allclose(tiepoint.lapped_inverse(made.coefficients, size=made.size), image, atol=1e-2)
    coded = tiepoint.lapped(image, step=16)
    assert coded.psnr_db > 30 and coded.entropy_bits < coded.block_dct["entropy_bits"]
    assert tiepoint.lapped(np.zeros((16, 16), "u1"), step=1).psnr_db == np.inf


def test_register_finds_the_pose_and_refuses_a_plane(scans):
    (target, _), (source, pose) = scans[:2]
    found = tiepoint.register(source, target)
    assert_allclose(found.target_from_source, pose, atol=0.01)
    assert found.rmse < 0.05 and 0.5 < found.overlap < 0.9
    with pytest.raises(tiepoint.NoReliableResult) as caught:
        tiepoint.register(source * [1, 1, 0], target * [1, 1, 0])
    assert caught.value.report["verdict"] in ("ambiguous", "failed")


def test_register_all_places_and_merges(scans):
    survey = tiepoint.register_all([points for points, _ in scans], output="all.ply")
    assert_allclose(
        [scan["world_from_scan"] for scan in survey.scans], [pose for _, pose in scans], atol=0.01
    )
    assert len(tiepoint.read_cloud("all.ply").points) == tiepoint.info("all.ply")["points"] == 90_000


def test_register_all_starts_from_poses_and_holds_scans_fixed(scans):
    clouds = []
    for (points, pose), error in zip(scans, [0.0, 0.1, 0.0], strict=True):
        stored = np.array(pose, dtype=float)
        stored[:3, 3] += [100 + error, 0, 0]
        clouds.append(tiepoint.Cloud(points=points @ stored[:3, :3].T + stored[:3, 3], pose=stored))
    survey = tiepoint.register_all(clouds, fixed=[2, "<scans[0]>"])
    assert [scan["status"] for scan in survey.scans] == ["fixed", "confirmed", "fixed"]
    assert_allclose([scan["moved_distance"] for scan in survey.scans], [0, 0.1, 0], atol=0.01)
    assert tiepoint.register_all(clouds, ignore_stored_poses=True).scans[1]["status"] == "linked"


def test_clean_feeds_fpfh(scans):
    cleaned = tiepoint.clean(np.vstack([scans[0][0], [7, 7, 30]]), voxel=0.3, normals=True)
    assert (
        cleaned.points[:, 2].max() < 10
        and len(cleaned.points) == 30_001 - cleaned.thinned_out - cleaned.outliers
    )
    features = tiepoint.fpfh(cleaned, 1.0, convention="pcl")
    assert features.shape == (len(cleaned.points), 33)
    assert_allclose(features.sum(1), 300, rtol=1e-3)


def test_subdivide_takes_arrays_or_a_file():
    fine = tiepoint.subdivide(*scenes.OCTAHEDRON, levels=2, output="fine.ply")
    assert (fine.vertices.shape, fine.triangles.shape) == ((66, 3), (128, 3))
    assert_array_equal(tiepoint.read_mesh("fine.ply").vertices, fine.vertices)
    tiepoint.convert("fine.ply", "-fine.obj")
    assert len(tiepoint.subdivide("-fine.obj").triangles) == 512


def test_face_and_landmarks(portraits, pair):
    assert tiepoint.landmarks(portraits[0]).points.shape == (78, 2)
    face = tiepoint.face(*portraits, output="face.glb")
    assert 100 < np.ptp(face.vertices[:, 0]) < 200 and abs(face.photos[1]["yaw_deg"]) > 25
    assert tiepoint.info("face.glb")["triangles"] == len(face.triangles)
    with pytest.raises(tiepoint.NoReliableResult):
        tiepoint.landmarks(pair[0])


def test_hull_of_a_ball():
    assert_allclose(tiepoint.hull(*scenes.silhouettes(), resolution=64).volume, 4.3, rtol=0.05)


def test_tomogram_of_a_ball():
    made = tiepoint.sirt(*scenes.tilts(), iterations=60)
    assert made.volume.shape == (32, 32, 32) and made.residual < 0.05
    assert_allclose(made.volume[14:18, 14:18, 14:18], 1, atol=0.2)
    assert (made.axis, made.axis_shift, made.axis_corrected) == (0, 0, False)


def test_swarm_takes_a_function_or_a_name(command):
    found = tiepoint.swarm(lambda points: ((points - [1, -2]) ** 2).sum(1), [(-5, 5), (-5, 5)], steps=200)
    assert_allclose(found.position, [1, -2], atol=1e-3)
    assert (
        tiepoint.swarm("ackley", steps=50, seed=3, device="cpu").value
        == command("swarm", "ackley", "--steps=50", "--seed=3")["value"]
    )
    with pytest.raises(ZeroDivisionError):
        tiepoint.swarm(lambda points: 1 // 0, (0, 1), dimensions=2)


def test_match_all_resumes(photos):
    first, again = (tiepoint.match_all(photos, "block.db") for _ in range(2))
    assert (first.images_added, first.groups) == (12, [12])
    assert (again.images_added, again.pairs_tried, again.pairs) == (0, 0, first.pairs)


def test_devices_lists_the_cpu_first():
    assert tiepoint.devices()[0]["name"] == "cpu"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions_know_the_commands(shell):
    script = subprocess.check_output([sys.executable, "-m", "tiepoint", "completions", shell], text=True)
    assert "register-all" in script and "max-keypoints" in script


def test_lapped_coefficients_in_a_tiff_know_their_options(pair, tmp_path):
    image, file = pair[0][:75, :93], tmp_path / "coefficients.tif"
    tiepoint.lapped(image, block=16, no_overlap=True, output=file)
    assert_allclose(tiepoint.lapped_inverse(file), image, atol=1e-2)
    with pytest.raises(OSError, match="blocks of 16, not 8"):
        tiepoint.lapped_inverse(file, block=8)


def test_a_mask_band_gives_a_masked_array(tmp_path):
    image, file = np.array([[1, 0, 2]], np.uint8), tmp_path / "image.tif"
    np.save(tmp_path / "image.npy", np.dstack([image, image]))
    tiepoint.convert(tmp_path / "image.npy", file)
    nodata = '<PAMDataset><Metadata><MDI key="NODATA_VALUES">0 0</MDI></Metadata></PAMDataset>'
    (tmp_path / "image.tif.aux.xml").write_text(nodata)
    assert np.ma.getmaskarray(tiepoint.read_image(file))[0, :, 0].tolist() == [False, True, False]
    assert np.ma.count(tiepoint.wallis(file)) == 4
