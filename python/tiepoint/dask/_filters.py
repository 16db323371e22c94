"""The image filters on Dask arrays: each chunk with as much of its neighbours as its pixels depend on."""

import functools
import math
from typing import Any

import dask.array as da
import numpy as np

from .. import _arrays
from .._call import request
from .._files import read_image

# The given pixels that upscaling reads on each side, for each factor.
_UPSCALE_REACH = {2: 30, 4: 46}


def _filtered(name: str, arguments: dict[str, Any], pixels: np.ndarray) -> Any:
    key = "coefficients" if name == "lapped inverse" else "image"
    return request(name, arguments | {key: _arrays.Given("image", pixels)})["image"]


def _chunk(
    pixels: np.ndarray,
    *,
    name: str,
    arguments: dict[str, Any],
    margins: list[list[tuple[int, int]]],
    factor: int,
    block_id: Any = None,
) -> Any:
    """The result for one chunk.

    `margins` has, along y and x, the pixels before each chunk and its result's size.
    """
    image = (
        _arrays.pixels("image", pixels)
        if pixels.ndim == 2
        else np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
    )
    result = _filtered(name, arguments, image)
    (top, height), (left, width) = (margins[axis][block_id[axis]] for axis in (0, 1))
    result = result[top * factor :][:height, left * factor :][:, :width]
    return result[:, :, 0] if pixels.ndim == 2 else result


def _reach(name: str, arguments: dict[str, Any], grain: int) -> int:
    if name == "wallis":
        return int(arguments["window"]) // 2
    if name == "upscale":
        return _UPSCALE_REACH[arguments["factor"]]
    if name != "convolve":
        return int(grain)
    kernel = arguments["kernel"]
    return (
        math.ceil(4 * arguments["gaussian"]) + 1 if kernel is None else int(max(kernel.data.shape[:2])) // 2
    )


def _cut(length: int, side: int) -> tuple[int, ...]:
    """The last chunk takes the rest, so that none is shorter than its neighbour's reach."""
    whole = max(length // side - 1, 0)
    return (side,) * whole + (length - whole * side,)


def lazily(name: str, image: Any, given: dict[str, Any], grain: int) -> Any:
    for key in ("output", "preview"):
        if given.get(key) is not None:
            raise ValueError(f"{key}: expected None with a Dask array; store the result with Dask")
    if image.ndim not in (2, 3) or not all(length > 0 for length in image.shape):
        raise ValueError(
            f"image: expected the known shape (height, width) or (height, width, bands), not {image.shape}"
        )
    if name == "wallis" and image.dtype != np.uint8 and None in (given["mean"], given["std"]):
        raise ValueError(
            "mean and std: expected both for a Dask array that is not uint8, as no chunk sees its range"
        )
    arguments = {key: value for key, value in given.items() if key not in ("image", "coefficients")}
    arguments["settings"] = {"threads": 1, **given["settings"], "progress": None}
    if (kernel := given.get("kernel")) is not None:
        arguments["kernel"] = _arrays.image(
            "kernel", read_image(kernel) if _arrays.is_path(kernel) else _arrays.numbers("kernel", kernel)
        )
    size, arguments["size"] = given.get("size"), None

    # A small trial checks the options, and gives the type.
    image = image.astype(_arrays.pixels("image", np.full((1, 1), 2**62).astype(image.dtype)).dtype)
    trial = np.zeros((16, 16, 1), image.dtype)
    settings = arguments["settings"] | {"device": "cpu"}
    dtype = _filtered(name, arguments | {"settings": settings}, trial).dtype

    reach, factor = _reach(name, arguments, grain), given.get("factor", 1)
    wraps = given.get("border") == "wrap"
    if wraps:
        image = da.pad(image, [(reach, reach)] * 2 + [(0, 0)] * (image.ndim - 2), mode="wrap")
    sides = [-(-max(image.chunksize[axis], reach) // grain) * grain for axis in (0, 1)]
    chunks = [_cut(image.shape[axis], sides[axis]) for axis in (0, 1)]
    image = image.rechunk((*chunks, *image.shape[2:]))
    sizes = [tuple(-(-length // grain) * grain * factor for length in lengths) for lengths in chunks]
    depths = [reach if len(lengths) > 1 else 0 for lengths in chunks]
    margins = [
        [(depths[axis] if index else 0, own) for index, own in enumerate(sizes[axis])] for axis in (0, 1)
    ]
    result = da.map_overlap(
        functools.partial(_chunk, name=name, arguments=arguments, margins=margins, factor=factor),
        image,
        depth=dict(enumerate(depths)),
        boundary="none",
        trim=False,
        allow_rechunk=False,
        chunks=(*sizes, *image.chunks[2:]),
        meta=np.empty((0,) * image.ndim, dtype),
    )
    if wraps:
        return result[reach : result.shape[0] - reach, reach : result.shape[1] - reach]
    return result if size is None else result[: size[1], : size[0]]
