"""Structure from motion: from photos to camera poses on the map."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._arrays import Crs, Path
from ._call import Settings, Unpack, paths, request, run
from ._cloud import Cloud
from ._result import Result, built, drawn_by

__all__ = ["Sfm", "SfmPhoto", "sfm"]


class SfmPhoto(TypedDict):
    """A photo, and what became of it. One that was not registered has a `reason`, and no `group` or pose.

    `group` is 0 for the largest model, and `camera` is a place among that model's `lenses`.
    """

    name: str
    group: int | None
    camera: int | None
    centre: list[float] | None
    rotation: list[list[float]] | None
    observations: int
    rms_px: float | None
    reason: str | None


@dataclass(kw_only=True, repr=False, eq=False)
class Sfm(Result):
    """The largest model of a block, in the coordinates of `crs` if it is on a map.

    `cloud` holds its `points` with their colours. Observation i shows point `observed_points[i]` in photo
    `observing_photos[i]` at `observed_pixels[i]`. As in COLMAP and in `lenses`, pixels count in the stored
    grid, with the first one's centre at (0.5, 0.5). `further_groups` describes the smaller models.
    """

    images: int
    registered: int
    points: int
    observations: int
    rms_px: float
    mean_error_px: float
    crs: str | None
    offset: list[float] = field(repr=False)
    heights: str | None
    control: dict[str, Any] | None = field(repr=False)
    gps: list[dict[str, Any]] = field(repr=False)
    gps_shifts: list[dict[str, Any]] = field(repr=False)
    scale_bars: list[dict[str, Any]] = field(repr=False)
    lenses: list[dict[str, Any]] = field(repr=False)
    precision: dict[str, Any] = field(repr=False)
    photos: list[SfmPhoto] = field(repr=False)
    further_groups: list[dict[str, Any]]
    skipped: list[dict[str, str]]
    image_path: str
    cloud: Cloud = field(repr=False)
    observed_points: NDArray[np.uint32] = field(repr=False)
    observing_photos: NDArray[np.uint32] = field(repr=False)
    observed_pixels: NDArray[np.float32] = field(repr=False)

    @property
    def centres(self) -> NDArray[np.float64]:
        """The N x 3 projection centres of `photos`; NaN for those that are not in this model."""
        unknown = np.full(3, np.nan)
        return np.array([photo["centre"] if photo["group"] == 0 else unknown for photo in self.photos])

    @property
    def rotations(self) -> NDArray[np.float64]:
        """N x 3 x 3, likewise. A point X lies at R (X - centre) in the camera: x right, y down, z ahead."""
        unknown = np.full((3, 3), np.nan)
        return np.array([photo["rotation"] if photo["group"] == 0 else unknown for photo in self.photos])


def sfm(
    photos: Path | Sequence[Path],
    output: Path | None = None,
    *,
    database: Path | None = None,
    gcp: Path | None = None,
    check_points: str | Sequence[str] = (),
    output_crs: Crs | None = None,
    positions: Path | None = None,
    positions_crs: Crs | None = None,
    scale_bars: Path | None = None,
    control_accuracy: float | None = None,
    gps_accuracy: float | None = None,
    ignore_gps: bool = False,
    calibration: Path | None = None,
    camera_model: str | None = None,
    masks: Path | None = None,
    pairs: Path | None = None,
    all_pairs: bool = False,
    max_keypoints: int = 12_000,
    single_camera: bool = False,
    cloud: Path | None = None,
    poses: Path | None = None,
    transforms: bool = False,
    preview: Path | None = None,
    overwrite: bool = False,
    **settings: Unpack[Settings],
) -> Sfm:
    """Finds the poses, lenses and sparse points of photos, or of folders of them, and places them on the map.

    `output` is a folder for the COLMAP model. `database` keeps the matches for a later call, or is one that
    COLMAP made. `gcp` is a control list in OpenDroneMap's layout, and `check_points` names those of its
    points that only check the result. `calibration` is a COLMAP model or its file of cameras, which are held
    fixed. What is black in `masks` is left out. Raises NoReliableResult if the photos give no model, or an
    ambiguous one.
    """
    arguments = {**locals(), "photos": paths("photos", photos)}
    arguments["check_points"] = (
        check_points.split(",") if isinstance(check_points, str) else list(check_points)
    )
    for name in ("output_crs", "positions_crs"):
        arguments[name] = None if arguments[name] is None else str(arguments[name])
    fields = run("sfm", arguments)
    result = built(Sfm, fields | {"cloud": Cloud(**fields["cloud"][0])})
    again = arguments | dict.fromkeys(("output", "cloud", "poses")) | {"transforms": False}
    again["settings"] = {**settings, "progress": None}
    return drawn_by(result, lambda path: request("sfm", again | {"preview": path}), preview)
