"""What a release promised still holds: the API that `api/` lists, and the files in `api/formats`."""

import os
import pickle
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
import scenes
import surfaces
import tiepoint
from numpy.testing import assert_allclose, assert_array_equal

API = surfaces.ROOT / "api"


def hold(name, lines):
    now, file = set(lines), API / f"{name}.txt"
    promised = set(file.read_text().splitlines())
    assert sorted(promised - now) == [], "these were promised, and are gone or changed"
    if os.environ.get("TIEPOINT_PROMISE_MORE"):
        file.write_text("".join(f"{line}\n" for line in sorted(now)))
    else:
        assert sorted(now - promised) == [], "these are new; TIEPOINT_PROMISE_MORE=1 adds them to api/"


def test_rust():
    hold("rust", surfaces.rust())


def test_python():
    hold("python", surfaces.python())


def test_flags():
    hold("flags", surfaces.flags())


def write_mrc(path, stack):
    header = np.zeros(256, "<i4")
    header[:3] = header[7:10] = stack.shape[::-1]
    header[3], header[16:19] = 2, [1, 2, 3]
    header[10:13] = np.float32(stack.shape[::-1]).view("<i4")
    Path(path).write_bytes(header.tobytes() + stack.astype("<f4").tobytes())


@pytest.fixture
def inputs(sample, pair, photos, hills, scans, portraits):
    for name, array in zip(("a", "b", "front", "side"), (*pair, *portraits), strict=True):
        np.save(name, array)
    np.save("other", scenes.texture(320, 400, seed=5))
    for name, path in zip(("a.tif", "b.tif"), sample, strict=True):
        shutil.copy(path, name)
    shutil.copytree(photos, "photos")
    Path("photos/empty.jpg").touch()
    shutil.copytree(hills, "hills")
    Path("hills/photos/empty.jpg").touch()
    centres = scenes.Hills.CENTRES + [500_000, 5_000_000, 0]
    rows = [f"{number}.jpg {x} {y} {z}" for number, (x, y, z) in enumerate(centres)]
    Path("geo.txt").write_text("\n".join(["EPSG:32632", *rows]))
    Path("bars.txt").write_text("P0 P2 7.208")

    for number, (points, _) in enumerate(scans):
        np.savetxt(f"{number}.xyz", points)
    np.savetxt("flat.xyz", scans[0][0] * [1, 1, 0])
    marks = [(0, 0, 0), (9, 0, 1), (0, 9, 2), (9, 9, 0), (4, 4, 4)]
    rows = [f"0.xyz,{x},{y},{z},{x + 500},{y},{z},T{x}{y},{'check' * (z == 4)}" for x, y, z in marks]
    Path("control.csv").write_text("\n".join(["scan,x,y,z,easting,northing,height,name,role", *rows]))
    tiepoint.subdivide(*scenes.OCTAHEDRON, levels=0, output="mesh.ply")

    points = tiepoint.landmarks(portraits[0]).points[::13]
    names = ",".join(f"x{number},y{number}" for number in range(len(points)))
    rows = [f"front.npy,{who},{','.join(map(str, points.ravel() + who / 5))}" for who in range(12)]
    Path("labels.csv").write_text("\n".join([f"image,person,{names}", *rows]))

    Path("masks").mkdir()
    with open("cameras.txt", "w") as file:
        for number, (mask, (k, pose)) in enumerate(zip(*scenes.silhouettes(), strict=True)):
            Path(f"masks/{number}.pgm").write_bytes(b"P5 128 128 1\n" + mask.tobytes())
            print(f"{number}.pgm", *k.ravel(), *pose[:, :3].ravel(), *pose[:, 3], file=file)
    tilts, angles = scenes.tilts()
    write_mrc("tilts.mrc", tilts)
    np.savetxt("tilts.rawtlt", angles)


DONE = [
    "devices",
    "info a.tif",
    "info 0.xyz",
    "info mesh.ply",
    "info tilts.mrc",
    "convert a.tif -o a.png",
    "match a.tif b.tif",
    "match a.tif b.tif --method ncc --model local",
    "match-all photos --colmap block.db",
    "sfm hills/photos -o model --single-camera --gcp hills/gcp_list.txt --check-points P5"
    " --positions geo.txt --scale-bars bars.txt",
    "dense hills/photos/1.jpg hills/photos/2.jpg --cameras model --quality low -o dense.laz",
    "align a.tif b.tif",
    "swarm sphere --steps 5",
    "sift a.npy -o f.npz",
    "harris a.npy -o c.csv",
    "wallis a.npy -o c.npy",
    "histogram a.npy",
    "convolve a.npy --gaussian 1 -o c.npy",
    "upscale a.npy -o c.npy",
    "lapped forward a.npy --step 8 -o c.npy",
    "lapped inverse c.npy -o d.npy",
    "register 1.xyz 0.xyz",
    "register-all 0.xyz 1.xyz 2.xyz flat.xyz --control control.csv",
    "clean 0.xyz -o c.ply",
    "fpfh 0.xyz --radius 0.3 -o c.npy",
    "subdivide mesh.ply -o fine.ply",
    "landmarks front.npy",
    "face front.npy side.npy -o face.glb",
    "train-asm labels.csv --samples 200 --hold-out 0 -o own.asm",
    "hull masks --cameras cameras.txt --resolution 16 -o hull.ply",
    "sirt tilts.mrc --iterations 2 -o volume.mrc",
]
REFUSED = [
    "sfm a.npy -o none",
    "dense a.npy --cameras model -o none.ply",
    "match a.npy other.npy",
    "register flat.xyz flat.xyz",
    "register-all 0.xyz flat.xyz",
]


def test_json(inputs, command):
    def lines(line, status):
        words = line.split()
        return surfaces.fields(words[0] + " refused" * bool(status), command(*words, status=status))

    runs = [(line, 0) for line in DONE] + [(line, 3) for line in REFUSED]
    # Whether a GPU has a reason to be unusable depends on the machine.
    hold("json", (one for run in runs for one in lines(*run) if "devices[].reason" not in one))


@pytest.fixture
def stored():
    shutil.copytree(API / "formats/0.1", ".", dirs_exist_ok=True)


def table(name, path):
    # `images` has gained the columns that COLMAP 3 needs.
    columns = "image_id, name, camera_id" if name == "images" else "*"
    with sqlite3.connect(path) as database:
        return database.execute(f"SELECT {columns} FROM {name}").fetchall()


def test_a_stored_block_keeps_its_work_and_takes_a_new_photo(stored):
    before = {name: table(name, "block.db") for name in ("images", "keypoints", "two_view_geometries")}
    shutil.move("next.png", "photos/3.png")
    block = tiepoint.match_all("photos", "block.db", max_keypoints=100)
    assert (block.images_added, block.pairs_tried, block.groups) == (1, 3, [4])
    for name, rows in before.items():
        assert rows and set(rows) < set(table(name, "block.db"))


def test_a_stored_block_gives_its_matches_to_sfm(stored):
    pairs = table("two_view_geometries", "block.db")
    # Its photos are shifted copies of a flat picture, so the mapper finds no depth in their matches.
    with pytest.raises(tiepoint.NoReliableResult) as caught:
        tiepoint.sfm("photos", database="block.db", max_keypoints=100)
    assert caught.value.kind == "degenerate" and table("two_view_geometries", "block.db") == pairs


def test_a_stored_landmark_model_finds_its_points(stored, portraits):
    found = tiepoint.landmarks(portraits[0], model="model.asm")
    assert_allclose(found.points, tiepoint.landmarks(portraits[0]).points[[0, 30, 60]], atol=10)


@pytest.mark.parametrize("block", [4, 8, 16])
def test_stored_coefficients_give_their_image(stored, block):
    image = tiepoint.lapped_inverse(f"coefficients-{block}.npy", block=block)
    assert_allclose(image, tiepoint.read_image("photos/0.png")[:32, :32], atol=0.01)


def test_features_keep_their_layout_and_match_stored_ones(stored):
    tiepoint.sift("photos/0.png", max_keypoints=20, output="new.npz")
    old, new = np.load("features.npz"), np.load("new.npz")
    assert old["format_version"] == new["format_version"] == 1
    assert all(
        (old[name].dtype, old[name].shape[1:]) == (new[name].dtype, new[name].shape[1:]) for name in old
    )
    assert_allclose(new["keypoints"], old["keypoints"], atol=0.1)
    assert_allclose(new["descriptors"].astype(int), old["descriptors"], atol=2)


def test_tables_keep_their_columns(stored, sample):
    tiepoint.match(*sample, output="new-ties.csv")
    tiepoint.harris("photos/0.png", output="new-corners.csv")
    tiepoint.histogram("photos/0.png", bins=4, output="new-counts.csv")
    for name in ("ties.csv", "corners.csv", "counts.csv"):
        old, new = (np.genfromtxt(one, delimiter=",", names=True) for one in (name, f"new-{name}"))
        assert len(old) > 0 and new.dtype.names[: len(old.dtype.names)] == old.dtype.names


def test_a_pickled_result_opens(stored):
    features = pickle.loads(Path("features.pickle").read_bytes())
    assert isinstance(features, tiepoint.Features) and "keypoints" in repr(features)
    assert_array_equal(features.descriptors, np.load("features.npz")["descriptors"])
