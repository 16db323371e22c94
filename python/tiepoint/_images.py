"""What is found in images: tie points, motions, features, corners and counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from . import _arrays
from ._arrays import Array, Crs, Data, Path
from ._call import Settings, Unpack, run
from ._result import Brief, Result, built, pictured

__all__ = [
    "Corners",
    "Features",
    "Histogram",
    "ImageAlignment",
    "Model",
    "PairMatch",
    "align",
    "harris",
    "histogram",
    "match",
    "sift",
]

Resample = Literal["nearest", "bilinear", "cubic"]
_SWITCH = {None: "auto", True: "on", False: "off"}


@dataclass(repr=False, eq=False)
class Model(Brief):
    """How two images are related: its `kind`, its 3 x 3 `matrix` from A to B, and any `lens` term."""

    kind: str
    matrix: np.ndarray
    lens: dict[str, Any] | None


@dataclass(kw_only=True, repr=False, eq=False)
class PairMatch(Result):
    """Verified tie points.

    `points_a` and `points_b` are N x 2, as x and y, with the first pixel's centre at 0.
    """

    points_a: Array
    points_b: Array
    scores: Array = field(repr=False)
    residuals: Array = field(repr=False)
    model: Model
    rms_px: float
    held_out_rms_px: float | None
    map_shift: dict[str, Any] | None
    coverage: list[float] = field(repr=False)
    wallis: bool = field(repr=False)
    features: list[int] = field(repr=False)
    matches: int = field(repr=False)
    verified: int = field(repr=False)


@dataclass(kw_only=True, repr=False, eq=False)
class ImageAlignment(Result):
    """The motion from A to B, and `error_px`, how far off it may be."""

    model: Model
    error_px: float
    information: float
    patches: int
    agreeing: int
    map_shift: dict[str, Any] | None


@dataclass(kw_only=True, repr=False, eq=False)
class Features(Result):
    """`keypoints` are N x 4, as x, y, size and angle in degrees; `descriptors` are N x 128 bytes."""

    keypoints: Array
    descriptors: Array


@dataclass(kw_only=True, repr=False, eq=False)
class Corners(Result):
    """`points` are N x 2, as x and y."""

    points: Array
    responses: Array


@dataclass(kw_only=True, repr=False, eq=False)
class Histogram(Result):
    """For each band, a row of `counts` and a row of their bins' `edges`, which is longer by one."""

    counts: Array
    edges: Array


def with_images(arguments: dict[str, Any], *names: str) -> dict[str, Any]:
    return arguments | {name: _arrays.image(name, arguments[name]) for name in names}


def _model(report: dict[str, Any]) -> dict[str, Any]:
    return {"model": Model(**report["model"])}


def match(
    a: Data,
    b: Data,
    *,
    method: Literal["sift", "ncc"] = "sift",
    model: Literal["auto", "translation", "affine", "homography", "fundamental", "local"] = "auto",
    wallis: bool | None = None,
    refine: bool | None = None,
    band: int | Sequence[int] | None = None,
    mask: Data | None = None,
    mask_b: Data | None = None,
    crs: Crs | None = None,
    points: int | None = None,
    max_keypoints: int | None = None,
    output: Path | None = None,
    preview: Path | None = None,
    gcps: Path | None = None,
    warp: Path | None = None,
    resample: Resample = "cubic",
    **settings: Unpack[Settings],
) -> PairMatch:
    """Finds verified tie points between two images, or raises NoReliableResult.

    `method` is "sift" for photos, and "ncc" for about so many evenly spread `points` on scenes. `band` counts
    from 1, and pixels where a mask is not 0 are left out. `wallis` and `refine` are decided by default.
    `output` is a CSV file of the points, `gcps` a VRT file for GDAL, and `warp` an image of B on the grid of
    A.
    """
    arguments = with_images(locals(), "a", "b", "mask", "mask_b")
    arguments |= {name: _SWITCH.get(arguments[name], arguments[name]) for name in ("wallis", "refine")}
    return pictured(PairMatch, "match", arguments, a, adapt=_model)


def align(
    a: Data,
    b: Data,
    *,
    model: Literal["auto", "rigid", "similarity", "affine"] = "auto",
    tolerance: float | None = None,
    band: int | Sequence[int] | None = None,
    mask: Data | None = None,
    mask_b: Data | None = None,
    crs: Crs | None = None,
    warp: Path | None = None,
    resample: Resample = "cubic",
    preview: Path | None = None,
    **settings: Unpack[Settings],
) -> ImageAlignment:
    """Lays one image on another of a different sensor, by mutual information.

    Raises NoReliableResult if the motion may be off by more than `tolerance` pixels. The rest is as for
    `match`.
    """
    return pictured(ImageAlignment, "align", with_images(locals(), "a", "b", "mask", "mask_b"), adapt=_model)


def sift(
    image: Data,
    *,
    max_keypoints: int | None = None,
    contrast_threshold: float = 0.04,
    edge_threshold: float = 10.0,
    output: Path | None = None,
    **settings: Unpack[Settings],
) -> Features:
    """Finds SIFT keypoints and descriptors, with thresholds as OpenCV counts them.

    `output` is an NPZ file.
    """
    return built(Features, run("sift", with_images(locals(), "image"), image))


def harris(
    image: Data,
    *,
    cell: int = 32,
    band: int | None = None,
    mask: Data | None = None,
    output: Path | None = None,
    **settings: Unpack[Settings],
) -> Corners:
    """Finds the best Harris corner in each square of `cell` pixels. `output` is a CSV file."""
    return built(Corners, run("harris", with_images(locals(), "image", "mask"), image))


def histogram(
    image: Data,
    *,
    bins: int | None = None,
    range: Sequence[float] | None = None,
    output: Path | None = None,
    plot: Path | None = None,
    **settings: Unpack[Settings],
) -> Histogram:
    """Counts each band's values: by default in one bin a value for 8 and 16 bits, and else in 256."""
    return pictured(Histogram, "histogram", with_images(locals(), "image"), image, "plot")
