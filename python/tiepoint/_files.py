"""What works on files alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._arrays import Crs, Data, Path, is_path
from ._call import Settings, Unpack, on_file, paths, request, run
from ._cloud import Cloud, packed
from ._meshes import Mesh
from ._result import Result, built, drawn_by

__all__ = [
    "Block",
    "Training",
    "convert",
    "devices",
    "info",
    "match_all",
    "read_cloud",
    "read_image",
    "read_mesh",
    "train_asm",
    "write_cloud",
]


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
    tried that sequence, place and appearance suggest.
    """
    arguments = {**locals(), "photos": paths("photos", photos)}
    again = arguments | {"settings": {"seed": settings.get("seed"), "device": "cpu"}}
    block = built(Block, run("match-all", arguments))
    return drawn_by(block, lambda path: request("match-all", again | {"preview": path}), preview)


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
    hold_out = hold_out.split(",") if hold_out and isinstance(hold_out, str) else list(hold_out)
    return built(Training, run("train-asm", {**locals(), "labels": paths("labels", labels)}))


def info(path: Path, **settings: Unpack[Settings]) -> dict[str, Any]:
    """Describes an image, a point cloud, a mesh or an MRC stack, as `tiepoint info --json` does."""
    report = run("info", locals())
    return {name: value for name, value in report.items() if name not in ("work", "peak_device_bytes")}


def convert(path: Path, output: Path, *, crs: Crs | None = None, **settings: Unpack[Settings]) -> None:
    """Writes a file in the format of the extension of `output`, and warns of what that cannot hold.

    `crs` names the coordinate system of a cloud, or of an image's map grid, that has none.
    """
    run("convert", locals())


def devices() -> list[dict[str, Any]]:
    """The CPU and each GPU: its "name" and "description", whether it is "usable", and any "reason"."""
    return list(run("devices", {"settings": {}})["devices"])


def read_image(path: Path) -> np.ndarray:
    """The pixels of an image, upright, in the shape (height, width) or (height, width, bands).

    An image with a mask band gives a masked array. The array has no nodata value and no georeferencing,
    so give an operation the path if those matter.
    """
    image: np.ndarray = on_file("read_image", path)["image"]
    return image[:, :, 0] if image.shape[2] == 1 else image


def read_cloud(path: Path) -> Cloud:
    """All scans of a point cloud file, joined, with all their attributes."""
    return Cloud(**on_file("read_cloud", path)["cloud"])


def write_cloud(path: Path, cloud: Cloud | Data) -> None:
    """Writes a `Cloud` or an N x 3 array in the format of the extension of `path`, and warns of what that
    cannot hold.
    """
    if is_path(cloud):
        raise TypeError("cloud: expected a Cloud or an array; use convert for a file")
    on_file("write_cloud", path, cloud=packed("cloud", cloud))


def read_mesh(path: Path) -> Mesh:
    """A mesh, with its polygons cut into triangles, and without its materials."""
    return Mesh(**on_file("read_mesh", path))
