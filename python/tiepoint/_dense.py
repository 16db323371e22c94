"""Multi-view stereo: from posed photos to a dense cloud."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ._arrays import Path
from ._call import Settings, Unpack, paths
from ._cloud import Cloud
from ._result import Result, pictured

__all__ = ["Dense", "dense"]


@dataclass(kw_only=True, repr=False, eq=False)
class Dense(Result):
    """A dense cloud, in the coordinates of `crs` if its model is on a map.

    `cloud` holds its `points` with colours, normals and the attribute "confidence", unless they went to a
    file. `used` of the model's `images` gave them, and `skipped` names the others. An earlier call had
    finished `resumed` of the `depth_maps`. The largest of those has `map_size`, and `scale` is under 1 if
    they have a lower resolution than the photos. Other photos confirm the share `coverage` of their pixels.
    """

    images: int
    used: int
    points: int
    coverage: float
    depth_maps: int
    resumed: int
    map_size: list[int]
    scale: float
    crs: str | None
    skipped: list[dict[str, str]]
    cloud: Cloud | None = field(repr=False)


def dense(
    photos: Path | Sequence[Path],
    cameras: Path,
    output: Path | None = None,
    *,
    quality: Literal["low", "medium", "high", "full"] = "high",
    masks: Path | None = None,
    maps: Path | None = None,
    work_folder: Path | None = None,
    preview: Path | None = None,
    overwrite: bool = False,
    **settings: Unpack[Settings],
) -> Dense:
    """Finds the dense cloud of photos, or of folders of them, whose `cameras` are a COLMAP model.

    The cloud goes to the file `output`, or else is returned. "high" `quality` works at up to 3,200 pixels on
    a side, and each step down at half of that. What is black in `masks` is left out. `maps` is a folder for
    depth, normal and confidence maps. A stopped call resumes if it has an `output`, or a `work_folder` to
    keep its depth maps in. Raises NoReliableResult if the cameras have no baseline, or do not fit the photos.
    """
    return pictured(
        Dense,
        "dense",
        {**locals(), "photos": paths("photos", photos)},
        adapt=lambda report: {"cloud": report["cloud"] and Cloud(**report["cloud"][0])},
    )
