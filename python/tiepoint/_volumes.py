"""Visual hulls and tomograms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays
from ._arrays import Array, Data, Path
from ._call import Settings, Unpack
from ._meshes import Mesh
from ._result import Result, pictured

__all__ = ["Hull", "Tomogram", "hull", "sirt"]


@dataclass(kw_only=True, repr=False, eq=False)
class Hull(Mesh):
    """A closed mesh, and the number and the `volume` of the `voxels` inside it."""

    views: int
    voxels: int
    volume: float
    bounds: list[float] = field(repr=False)


@dataclass(kw_only=True, repr=False, eq=False)
class Tomogram(Result):
    """The `volume` is indexed by z, y and x; it is None if it went to a file.

    `voxel_size` is in ångströms. `axis` and `axis_shift` are those that were used.
    """

    volume: Array | None
    size: tuple[int, int, int]
    voxel_size: float | None
    residual: float
    residuals: Array = field(repr=False)
    background: float
    axis: float
    axis_shift: float
    axis_corrected: bool
    angles: np.ndarray


def _cameras(cameras: Any) -> Any:
    if _arrays.is_path(cameras):
        return cameras
    if not isinstance(cameras, (list, tuple)) or not all(
        isinstance(one, (list, tuple)) and len(one) == 2 for one in cameras
    ):
        raise TypeError("cameras: expected a path, or a list with a pair of K and [R | t] for each mask")
    pairs = [
        (
            _arrays.shaped("cameras: K", k, 3, 3).tolist(),
            _arrays.shaped("cameras: [R | t]", pose, 3, 4).tolist(),
        )
        for k, pose in cameras
    ]
    return _arrays.Given("cameras", pairs)


def hull(
    masks: Path | Sequence[Data] | Array,
    cameras: Path | Sequence[tuple[ArrayLike, ArrayLike]],
    *,
    bounds: ArrayLike | None = None,
    resolution: int = 128,
    threshold: float | Literal["auto"] | None = None,
    tolerance: int = 0,
    output: Path | None = None,
    preview: Path | None = None,
    **settings: Unpack[Settings],
) -> Hull:
    """Carves an object from its silhouettes, or raises NoReliableResult and names the view to blame.

    `cameras` is a Middlebury file, a COLMAP model, or a pair of K and [R | t] for each mask. Files are
    paired by name, and anything else in its order. `bounds` are the least x, y and z and then the greatest.
    With a `threshold` the masks are photos on a plain background, and `tolerance` views may disagree.
    """
    if bounds is not None:
        bounds = _arrays.shaped("bounds", _arrays.numbers("bounds", bounds).ravel(), 6)
    return pictured(
        Hull,
        "hull",
        {**locals(), "masks": _arrays.images("masks", masks), "cameras": _cameras(cameras)},
        masks,
    )


def sirt(
    tilts: Data,
    angles: Path | ArrayLike | None = None,
    *,
    iterations: int = 100,
    method: Literal["sirt", "wbp"] = "sirt",
    start: Literal["zero", "wbp"] = "zero",
    relaxation: float = 1.0,
    allow_negative: bool = False,
    thickness: int | None = None,
    axis: float | Literal["x", "y"] = "y",
    axis_shift: float = 0.0,
    background: float | Literal["auto"] | None = None,
    bright_field: bool = False,
    as_given: bool = False,
    pixel_size: float | None = None,
    output: Path | None = None,
    preview: Path | None = None,
    **settings: Unpack[Settings],
) -> Tomogram:
    """Reconstructs a volume from an aligned series of shape (tilts, height, width), with `angles` in degrees.

    A file may have its angles beside it or in its header. With `output`, the volume need not fit in memory.
    An axis that the tilts clearly contradict is corrected, and a series that cannot be corrected raises
    NoReliableResult, unless it is taken `as_given`.
    """
    arguments = dict(locals())
    if not _arrays.is_path(tilts):
        arguments["tilts"] = _arrays.Given("stack", _arrays.images("tilts", tilts, _arrays.pixels))
    if angles is not None and not _arrays.is_path(angles):
        arguments["angles"] = _arrays.Given("numbers", _arrays.shaped("angles", angles, None).tolist())
    return pictured(Tomogram, "sirt", arguments, tilts, adapt=lambda report: {"size": tuple(report["size"])})
