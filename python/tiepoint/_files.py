"""What works on files alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._arrays import Crs, Data, Path, is_path
from ._call import Settings, Unpack, command, paths, run
from ._cloud import Cloud, packed
from ._meshes import Mesh
from ._result import Result, drawn_by


@dataclass(kw_only=True, repr=False, eq=False)
class Block(Result):
    """What a database holds, and what this run added.

    `image_path` is the folder that its names count from. `dropped_pairs` are those that join a thing to its
    look-alike, each with `photos`, `tie_points`, `cause` and `reason`.
    """

    images: int
    images_added: int
    pairs: int
    pairs_tried: int
    pairs_verified: int
    groups: list[int]
    skipped: list[dict[str, str]]
    image_path: str
    photos: list[dict[str, Any]] = field(repr=False)
    dropped_pairs: list[dict[str, Any]] = field(repr=False)


@dataclass(kw_only=True, repr=False, eq=False)
class Training(Result):
    """`error` is the mean distance from the labels of the photos that were held out, as a share of their
    height.
    """

    points: int
    photos: int
    held_out: int
    missed: int
    error: float | None


def _fields(report: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in report.items() if name not in ("work", "peak_device_bytes")}


def match_all(
    photos: Path | Sequence[Path],
    colmap: Path,
    *,
    pairs: Path | None = None,
    all_pairs: bool = False,
    max_keypoints: int = 12_000,
    single_camera: bool = False,
    preview: Path | None = None,
    **settings: Unpack[Settings],
) -> Block:
    """Matches photos, or folders of them, into a database for COLMAP's mapper.

    One from an earlier run is added to. `pairs` is a file with two names on each line. By default, those are
    tried that sequence, place and looks suggest.
    """
    inputs = paths("photos", photos)
    options: dict[str, Any] = {"colmap": paths("colmap", colmap)[0], "pairs": pairs, "all_pairs": all_pairs}
    options |= {"max_keypoints": max_keypoints, "single_camera": single_camera}
    block = Block(**_fields(command("match-all", inputs, options | {"preview": preview}, settings)))
    again = {"seed": settings.get("seed"), "device": "cpu"}
    return drawn_by(
        block, lambda path: command("match-all", inputs, options | {"preview": path}, again), preview
    )


def train_asm(
    labels: Path | Sequence[Path],
    output: Path,
    *,
    hold_out: Sequence[str] = (),
    samples: int = 8000,
    **settings: Unpack[Settings],
) -> Training:
    """Trains a landmark model on tables of labelled photos, and reports its error on the persons to
    `hold_out`.
    """
    persons = hold_out if isinstance(hold_out, str) else ",".join(hold_out)
    options = {"output": paths("output", output)[0], "hold_out": persons or None, "samples": samples}
    return Training(**_fields(command("train-asm", paths("labels", labels), options, settings)))


def info(path: Path, **settings: Unpack[Settings]) -> dict[str, Any]:
    """Describes an image, a point cloud, a mesh or an MRC stack, as `tiepoint info --json` does."""
    return _fields(command("info", paths("path", path), {}, settings))


def convert(path: Path, output: Path, *, crs: Crs | None = None, **settings: Unpack[Settings]) -> None:
    """Writes a file in the format of the extension of `output`, and warns of what that cannot hold.

    `crs` names the coordinate system of a cloud, or of an image's map grid, that has none.
    """
    command("convert", paths("path", path), {"output": paths("output", output)[0], "crs": crs}, settings)


def devices() -> list[dict[str, Any]]:
    """The CPU and each card: its "name" and "description", whether it is "usable", and any "reason"."""
    return list(command("devices", [], {}, {})["devices"])


def read_image(path: Path) -> np.ndarray:
    """The pixels of an image, upright, in the shape (height, width) or (height, width, bands).

    An image with a mask band gives a masked array. The array has no nodata value and no georeferencing,
    so give an operation the path if those matter.
    """
    image: np.ndarray = run("read_image", {"path": path, "settings": {}})["image"]
    return image[:, :, 0] if image.shape[2] == 1 else image


def read_cloud(path: Path) -> Cloud:
    """All scans of a point cloud file, joined, with all their attributes."""
    return Cloud(**run("read_cloud", {"path": path, "settings": {}})["cloud"])


def write_cloud(path: Path, cloud: Cloud | Data) -> None:
    """Writes a `Cloud` or an N x 3 array in the format of the extension of `path`, and warns of what that
    cannot hold.
    """
    if is_path(cloud):
        raise TypeError("cloud: expected a Cloud or an array; use convert for a file")
    run("write_cloud", {"path": path, "cloud": packed("cloud", cloud), "settings": {}})


def read_mesh(path: Path) -> Mesh:
    """A mesh, with its polygons cut into triangles, and without its materials."""
    return Mesh(**run("read_mesh", {"path": path, "settings": {}}))
