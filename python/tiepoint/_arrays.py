"""Gives users' arrays the layouts that the native half takes, and gives results to their array library."""

import contextlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._native import GpuArray

Path: TypeAlias = str | os.PathLike[str]
# An EPSG code, well-known text, a PROJ string, a .prj file, or "local".
Crs: TypeAlias = Path | int
# A NumPy array, or an array of the library that the input came from.
Array: TypeAlias = Any
# A file, an array, or an array on a GPU that speaks DLPack.
Data: TypeAlias = Path | ArrayLike | Any

_GPUS = (2, 13)  # CUDA and managed memory, in DLPack's numbers
_LEGACY_STREAM = 1  # CUDA's legacy default stream, likewise
_SAMPLE_TYPES = frozenset(map(np.dtype, "u1 i1 u2 i2 u4 i4 f4 f8".split()))  # noqa: SIM905


Kind = Literal["image", "stack", "cloud", "mesh", "cameras", "numbers", "objective"]


@dataclass
class Given:
    """An input in memory, in the layout that the native half takes for its `kind`."""

    kind: Kind
    data: Any


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def on_gpu(value: Any) -> bool:
    return (
        not isinstance(value, np.ndarray)
        and hasattr(value, "__dlpack_device__")
        and value.__dlpack_device__()[0] in _GPUS
    )


def _on_its_gpu(array: Any) -> contextlib.AbstractContextManager[Any]:
    """Makes the array's GPU its library's current one for a while.

    PyTorch exports no tensor of another GPU, and both it and CuPy order work on the current GPU's streams.
    """
    index = array.__dlpack_device__()[1]
    for name, kind, switch in (("torch", "Tensor", "device"), ("cupy", "ndarray", "Device")):
        library = sys.modules.get(name)
        if library and isinstance(array, getattr(library, kind)):
            current: contextlib.AbstractContextManager[Any] = getattr(library.cuda, switch)(index)
            return current
    return contextlib.nullcontext()


def to_dlpack(array: Any) -> Any:
    """The capsule of an array on a GPU. Its writes are ordered before that GPU's legacy default stream."""
    with _on_its_gpu(array):
        return array.__dlpack__(stream=_LEGACY_STREAM)


def _detached(value: Any) -> Any:
    return value.detach() if hasattr(value, "detach") else value


def numbers(name: str, value: Any, expected: str = "an array of real numbers") -> np.ndarray:
    """On the host. Masked values become NaN."""
    if on_gpu(value):
        value = value.get() if hasattr(value, "get") else value.cpu() if hasattr(value, "cpu") else value
    try:
        array = np.asarray(_detached(value))
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{name}: expected {expected}: {error}") from error
    if array.dtype.kind not in "buif":
        found = f"an array of {array.dtype}" if array.ndim else type(value).__name__
        raise TypeError(f"{name}: expected {expected}, not {found}")
    if type(value) is not np.ndarray and np.ma.is_masked(value):
        return np.where(np.ma.getmaskarray(value), np.float32("nan"), array)
    return array


def _packed(array: np.ndarray, dtype: Any) -> np.ndarray:
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    return np.array(array, dtype, order="C")


def _sample_type(array: np.ndarray) -> Any:
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if native in _SAMPLE_TYPES:
        return native
    if native.kind in "iu" and array.size and array.min() >= -(2**31) and array.max() < 2**31:
        return np.int32
    return np.uint8 if native.kind == "b" else np.float32 if native.itemsize == 2 else np.float64


def pixels(name: str, value: Any) -> Any:
    """An array of shape (height, width, bands)."""
    is_remote = on_gpu(value)
    array = _detached(value) if is_remote else numbers(name, value, "a path or an array of real numbers")
    shape = tuple(array.shape)
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(f"{name}: expected the shape (height, width) or (height, width, bands), not {shape}")
    if len(shape) == 3 and shape[0] <= 16 < min(shape[1:]) and shape[2] > 4 * shape[0]:
        raise ValueError(
            f"{name}: expected (height, width, bands), but {shape} has its bands first; move them last"
        )
    array = array if is_remote else _packed(array, _sample_type(array))
    return array if len(shape) == 3 else array[:, :, None]


def image(name: str, value: Any) -> Any:
    """A path, an image, or None."""
    return value if value is None or is_path(value) else Given("image", pixels(name, value))


def images(name: str, value: Any, each: Callable[[str, Any], Any] = image) -> list[Any]:
    if isinstance(value, (int, float, type(None))):
        raise TypeError(f"{name}: expected a path or a sequence of images, not {type(value).__name__}")
    return [each(f"{name}[{index}]", one) for index, one in enumerate([value] if is_path(value) else value)]


def shaped(name: str, value: Any, *shape: int | None, dtype: Any = np.float64) -> np.ndarray:
    """`None` stands for any length."""
    array = numbers(name, value)
    if array.ndim != len(shape) or any(
        want not in (None, got) for want, got in zip(shape, array.shape, strict=True)
    ):
        expected = ", ".join("N" if length is None else str(length) for length in shape)
        raise ValueError(f"{name}: expected the shape ({expected}), not {array.shape}")
    return _packed(array, dtype or array.dtype)


def mesh(vertices: Any, triangles: Any) -> Any:
    """A path, or the vertices and the triangles."""
    if is_path(vertices):
        if triangles is not None:
            raise TypeError("triangles: expected only with an array of vertices")
        return vertices
    if triangles is None:
        raise TypeError("triangles: expected an array of shape (N, 3) beside the vertices")
    points, corners = (
        shaped("vertices", vertices, None, 3, dtype=None),
        shaped("triangles", triangles, None, 3, dtype=None),
    )
    if corners.dtype.kind not in "iu":
        raise TypeError(f"triangles: expected integers, not {corners.dtype}")
    if corners.dtype != np.uint32 and corners.size and not 0 <= corners.min() <= corners.max() < len(points):
        raise ValueError(f"triangles: expected indices from 0 to {len(points) - 1}")
    corners = corners.view(np.uint32) if corners.dtype == np.int32 else _packed(corners, np.uint32)
    return Given("mesh", (_packed(points, np.float32 if points.dtype == np.float32 else np.float64), corners))


def like(given: Any, result: Any) -> Any:
    """`result`, in the library and on the GPU of the array that was `given`."""
    library: Any = getattr(given, "__array_namespace__", None)
    library = library() if library else sys.modules["torch" if hasattr(given, "detach") else "cupy"]
    with _on_its_gpu(given):
        if isinstance(result, GpuArray):
            return library.from_dlpack(result)
        if library.__name__ == "cupy":
            return library.asarray(result)
        return library.asarray(result, device=given.device)


def is_dask(value: object) -> bool:
    return hasattr(value, "map_overlap")
