"""Run by `peers.rs` in a folder of our files: checks them against `truth`, and writes trimesh's own."""

import numpy as np
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

TRUTH = np.fromfile("truth").reshape(-1, 3, 9)
CORNERS, UVS, COLOURS = TRUTH[..., :3], TRUTH[..., 3:5], TRUTH[..., 5:]
FORMATS = ["obj", "ply", "stl", "off", "glb"]


def parts(name):
    """The file's meshes where its nodes put them, from south to north as `truth` has them."""
    return sorted(trimesh.load_scene(name, process=False).dump(), key=lambda part: part.bounds[0, 1])


def check(kind, extension):
    found = parts(f"{kind}.{extension}")
    rounding = np.spacing(np.float32(CORNERS.max())) if extension == "stl" else 1e-5
    assert_allclose(np.vstack([part.triangles for part in found]), CORNERS, rtol=0, atol=rounding)
    if kind == "textured" and extension in ("obj", "ply", "glb"):
        assert_allclose(np.vstack([part.visual.uv[part.faces] for part in found]), UVS, atol=1e-6)
    if kind == "textured" and extension in ("obj", "glb"):
        materials = [part.visual.material for part in found]
        images = [each.image if extension == "obj" else each.baseColorTexture for each in materials]
        assert [image.getpixel((0, 0)) for image in images] == [(0, 9, 18), (1, 10, 19)]
    if kind == "coloured" and extension in ("obj", "ply"):
        assert_array_equal(found[0].visual.vertex_colors[found[0].faces], COLOURS)


for extension in FORMATS:
    check("textured", extension)
    check("coloured", extension)
    parts("coloured.ply")[0].export(f"theirs.{extension}")
