"""Laser scans. A cloud is a file, an N x 3 array, or anything with `points` and perhaps `normals`.

`crs` names the coordinate system of a cloud that has none, or that of the control points.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays
from ._arrays import Array, Crs, Data, Path
from ._call import Settings, Unpack, run
from ._cloud import Cloud, carried
from ._result import Result, built, pictured

__all__ = ["Alignment", "Cleaned", "Survey", "clean", "fpfh", "register", "register_all"]

Metric = Literal["generalised", "point-to-plane", "point-to-point"]


@dataclass(kw_only=True, repr=False, eq=False)
class Alignment(Result):
    """`target_from_source` is 4 x 4 and acts on columns, in `coordinate_system` if the target has one.

    `overlap` is the share of the source that meets the target.
    """

    verdict: str
    target_from_source: np.ndarray
    rmse: float
    overlap: float
    information: np.ndarray = field(repr=False)
    pivot: list[float] = field(repr=False)
    voxel: float = field(repr=False)
    coordinate_system: str | None = field(default=None, repr=False)


@dataclass(kw_only=True, repr=False, eq=False)
class Survey(Result):
    """Each of `scans` has its "world_from_scan", or else the "reason" why it is not placed. Its "status" is
    "fixed", "linked", "confirmed", "moved", "unconfirmed" or "not-placed". If it has a stored pose,
    "moved_distance" and "moved_degrees" say how far from that it is placed.

    Each of the "points" of `control` has "used", which is false if it is disabled or left out as a blunder.
    """

    placed: int
    scans: list[dict[str, Any]]
    links: list[dict[str, Any]]
    pairs_tried: int
    control: dict[str, Any] | None = None
    coordinate_system: str | None = field(default=None, repr=False)


@dataclass(kw_only=True, repr=False, eq=False)
class Cleaned(Result):
    """What is left of each of the input's `scans`; there are none if they went to a file."""

    scans: list[Cloud]
    input_points: int
    thinned_out: int
    outliers: int

    @property
    def points(self) -> Array:
        """Those of all scans."""
        return self._joined([scan.points for scan in self.scans])

    @property
    def normals(self) -> Array | None:
        """Those of all scans, if they have any."""
        return self._joined([scan.normals for scan in self.scans])

    @property
    def viewpoint(self) -> Sequence[float] | None:
        """Where the scanner stood, if there is one scan and that is known."""
        return self.scans[0].viewpoint if len(self.scans) == 1 else None

    @property
    def coordinate_system(self) -> str | None:
        """That of all scans, if they have one."""
        return self.scans[0].coordinate_system if self.scans else None

    @staticmethod
    def _joined(parts: list[Any]) -> Any:
        if not parts or any(part is None for part in parts):
            return None
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def register(
    source: Data,
    target: Data,
    *,
    init: ArrayLike | Path | None = None,
    levelled: bool = False,
    metric: Metric = "generalised",
    crs: Crs | None = None,
    output: Path | None = None,
    preview: Path | None = None,
    **settings: Unpack[Settings],
) -> Alignment:
    """Lays one scan on another, with no starting pose unless `init` is one, or raises NoReliableResult.

    `init` is a 4 x 4 matrix, or a file of one. `levelled` scans have z straight up. `output` is the
    source, moved.
    """
    source, target = carried("source", source, output), carried("target", target, output)
    if init is not None and not _arrays.is_path(init):
        init = _arrays.shaped("init", init, 4, 4).tolist()
    return pictured(Alignment, "register", locals())


def register_all(
    scans: Path | Sequence[Data],
    *,
    control: Path | None = None,
    scale: float | Literal["free"] | None = None,
    control_accuracy: float | None = None,
    fixed: int | Path | Sequence[int | Path] | None = None,
    ignore_stored_poses: bool = False,
    levelled: bool = False,
    metric: Metric = "generalised",
    crs: Crs | None = None,
    output: Path | None = None,
    preview: Path | None = None,
    **settings: Unpack[Settings],
) -> Survey:
    """Places all scans in one frame: the first one's, or the map's by a table of `control` points.

    Scans start from the poses that their files store, or from a `Cloud`'s `pose`, and stay there if no link
    confirms them. `fixed` scans do not move: give their indices among all scans, or their names as in a
    control table. `scale` is map lengths to one of the scans', and `control_accuracy` the standard deviation
    of a map coordinate. `output` is the merged cloud. Raises NoReliableResult if fewer than two are placed.
    """
    arguments = dict(locals())
    given: Any = [scans] if _arrays.is_path(scans) else scans
    arguments["scans"] = [
        carried(f"scans[{index}]", scan, output or getattr(scan, "pose", None) is not None)
        for index, scan in enumerate(given)
    ]
    return pictured(Survey, "register-all", arguments | _fixed_scans(fixed))


def _fixed_scans(fixed: Any) -> dict[str, list[Any]]:
    """The indices and the names among one or several scans."""
    is_one = _arrays.is_path(fixed) or not isinstance(fixed, Iterable)
    each = [] if fixed is None else [fixed] if is_one else list(fixed)
    return {
        "fixed_indices": [one for one in each if not _arrays.is_path(one)],
        "fixed": [os.fsdecode(one) for one in each if _arrays.is_path(one)],
    }


def clean(
    cloud: Data,
    *,
    voxel: float | None = None,
    denoise: Literal["auto", "statistical", "radius", "off"] = "auto",
    deviations: float = 3.0,
    radius: float | None = None,
    min_neighbours: int = 3,
    normals: bool = False,
    neighbours: int = 30,
    viewpoint: Sequence[float] | None = None,
    crs: Crs | None = None,
    output: Path | None = None,
    **settings: Unpack[Settings],
) -> Cleaned:
    """Thins a cloud to one point in each `voxel`, drops its outliers, and may fit `normals` to so many
    `neighbours`.

    Outliers are those with fewer than `min_neighbours` within `radius` if that is given, and else those whose
    nearest points lie further than theirs do, by so many `deviations` of 25%. Points that continue a line or
    a plane then stay.
    """
    fields = run("clean", {**locals(), "cloud": carried("cloud", cloud, True)})
    if _arrays.on_gpu(cloud):
        for scan in fields["scans"]:
            scan.update(
                {key: _arrays.like(cloud, own) for key, own in scan.items() if isinstance(own, np.ndarray)}
            )
    return built(Cleaned, fields | {"scans": [Cloud(**scan) for scan in fields["scans"]]})


def fpfh(
    cloud: Data,
    radius: float,
    *,
    convention: Literal["open3d", "pcl"] = "open3d",
    neighbours: int = 30,
    viewpoint: Sequence[float] | None = None,
    crs: Crs | None = None,
    output: Path | None = None,
    **settings: Unpack[Settings],
) -> Array:
    """The N x 33 FPFH features of a cloud's points, over all within `radius`.

    Normals are fitted if it has none.
    """
    return run("fpfh", {**locals(), "cloud": carried("cloud", cloud, False)}, cloud)["features"]
