"""A point cloud as arrays, and those arrays in the layouts that the native half takes."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import _arrays
from ._arrays import Array
from ._result import Brief

__all__ = ["Cloud"]

_WHITE = 65_535
_LAST_CLASS = 255


@dataclass(kw_only=True, repr=False, eq=False)
class Cloud(Brief):
    """N x 3 `points`, with what else is known of each.

    `colours` run to 65,535. `attributes` has an array of N values, or of N rows, under each name; scaled
    values and those with gaps are float64, with NaN for a missing one. Withheld points are NaN in `points`,
    and `withheld` is their rows and their positions. `viewpoint` is where the scanner stood, and `pose` is
    4 x 4 from the scanner's frame to that of the points. `coordinate_system` is well-known text, and may be
    set to a code such as "EPSG:32633" or to a PROJ string.

    The rest of its file, such as its records and images, goes along to `write_cloud`,
    also through `copy` and `dataclasses.replace`, but not through `pickle`.
    """

    points: Array
    normals: Array | None = None
    colours: Array | None = None
    intensities: Array | None = None
    classes: Array | None = None
    viewpoint: Sequence[float] | None = None
    attributes: dict[str, Array] = field(default_factory=dict)
    withheld: tuple[Array, Array] | None = field(default=None, repr=False)
    coordinate_system: str | None = field(default=None, repr=False)
    name: str | None = None
    pose: Array | None = None
    _details: Any = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_details": None}

    def __copy__(self) -> "Cloud":
        return replace(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Cloud":
        return Cloud(**{**deepcopy(self.__getstate__(), memo), "_details": self._details})


def _whole(name: str, value: Any, most: int, dtype: Any, *shape: int | None) -> np.ndarray:
    array = _arrays.shaped(name, value, *shape, dtype=None)
    if array.size and not (array.min() >= 0 and array.max() <= most and (array % 1 == 0).all()):
        raise ValueError(f"{name}: expected whole numbers from 0 to {most}")
    return np.ascontiguousarray(array, dtype)


def _colours(name: str, value: Any, count: int) -> np.ndarray:
    """Bytes run to 255, and floats to 1 if none is greater."""
    array = _arrays.shaped(name, value, count, 3, dtype=None)
    if array.dtype == np.uint8:
        array = array * np.uint16(_WHITE // 255)
    elif array.dtype.kind == "f" and array.size and array.max() <= 1:
        array = np.round(array * np.float64(_WHITE))
    return _whole(name, array, _WHITE, np.uint16, count, 3)


def _attribute(name: str, value: Any, count: int) -> np.ndarray | list[str]:
    if not _arrays.on_gpu(value) and np.asarray(value).dtype.kind in "OU":
        return [str(text) for text in value]
    array = _arrays.numbers(name, value)
    if array.ndim not in (1, 2) or len(array) != count:
        raise ValueError(f"{name}: expected the shape ({count},) or ({count}, K), not {array.shape}")
    others = {"?": np.uint8, "e": np.float32, "g": np.float64}
    return np.require(array, others.get(array.dtype.char, array.dtype.newbyteorder("=")), ["C", "A"])


def packed(name: str, value: Any, whole: bool = True) -> dict[str, Any]:
    """The fields of a `Cloud`, of an N x 3 array, or of anything with `points` and perhaps `normals`.

    Unless it is wanted `whole`, a `Cloud` gives only those that any other may have.
    """
    points = _arrays.shaped(name, getattr(value, "points", value), None, 3)
    count, normals = len(points), getattr(value, "normals", None)
    fields: dict[str, Any] = {key: getattr(value, key, None) for key in ("viewpoint", "coordinate_system")}
    fields |= {"points": points, "attributes": []}
    if normals is not None and len(normals) > 0:
        fields["normals"] = _arrays.shaped(f"{name}.normals", normals, count, 3, dtype=np.float32)
    if not (whole and isinstance(value, Cloud)):
        return fields
    if value.colours is not None:
        fields["colours"] = _colours(f"{name}.colours", value.colours, count)
    if value.intensities is not None:
        fields["intensities"] = _arrays.shaped(
            f"{name}.intensities", value.intensities, count, dtype=np.float32
        )
    if value.classes is not None:
        fields["classes"] = _whole(f"{name}.classes", value.classes, _LAST_CLASS, np.uint8, count)
    if value.pose is not None:
        fields["pose"] = _arrays.shaped(f"{name}.pose", value.pose, 4, 4).tolist()
    if value.withheld is not None:
        rows = _whole(f"{name}.withheld", value.withheld[0], count - 1, np.uint32, None)
        fields["withheld_rows"] = rows
        fields["withheld_points"] = _arrays.shaped(f"{name}.withheld", value.withheld[1], len(rows), 3)
    for key, values in value.attributes.items():
        fields["attributes"].append((key, _attribute(f"{name}.attributes[{key!r}]", values, count)))
    return fields | {"name": value.name, "_details": value._details}


def carried(name: str, value: Any, result: object) -> Any:
    """A path or a cloud, with all that a `Cloud` holds if there is a `result` for that to go to."""
    return value if _arrays.is_path(value) else _arrays.Given("cloud", packed(name, value, bool(result)))
