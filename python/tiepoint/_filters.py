"""What makes one image of another.

With `output`, the result goes to that file a tile at a time, and not to memory. Without, a result
that has a mask band is a masked array.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

from . import _arrays
from ._arrays import Array, Data, Path
from ._call import Settings, Unpack, run
from ._images import with_images
from ._result import Result, built, pictured

__all__ = ["Transformed", "convolve", "lapped", "lapped_inverse", "upscale", "wallis"]


@dataclass(kw_only=True, repr=False, eq=False)
class Transformed(Result):
    """The `coefficients`, and the `size` that their inverse needs.

    With a step, also what rounding them does.
    """

    coefficients: Array
    size: tuple[int, int]
    entropy_bits: float | None = None
    psnr_db: float | None = None
    peak: float | None = None
    block_dct: dict[str, float] | None = None


class _Default(int):
    """A default that can be told from the same number when a caller gives it."""


_DEFAULT_BLOCK = _Default(8)


def _as_given(given: Any, image: Any) -> Any:
    """One band loses its axis, unless it came with one."""
    return (
        image[:, :, 0]
        if image is not None and image.shape[2] == 1 and getattr(given, "ndim", 2) == 2
        else image
    )


def _filter(name: str, arguments: dict[str, Any], *images: str, grain: int = 1) -> Any:
    """The first of `images` is filtered. The chunks of a Dask array are whole multiples of `grain`."""
    given = arguments[images[0]]
    if _arrays.is_dask(given):
        from .dask import _filters

        return _filters.lazily(name, given, arguments, grain)
    return _as_given(given, run(name, with_images(arguments, *images), given)["image"])


def wallis(
    image: Data,
    *,
    window: int = 63,
    mean: float | None = None,
    std: float | None = None,
    contrast: float = 0.8,
    brightness: float = 1.0,
    output: Path | None = None,
    **settings: Unpack[Settings],
) -> Array:
    """Brings every `window` of each band towards one `mean` and one deviation `std`. The type is kept."""
    return _filter("wallis", locals(), "image")


def convolve(
    image: Data,
    kernel: Data | None = None,
    *,
    gaussian: float | None = None,
    border: Literal["reflect", "constant", "nearest", "wrap"] = "reflect",
    method: Literal["auto", "direct", "fft"] = "auto",
    output: Path | None = None,
    **settings: Unpack[Settings],
) -> Array:
    """Convolves each band with `kernel`, or with a Gaussian of that deviation, as scipy.ndimage does; in
    float32.
    """
    return _filter("convolve", locals(), "image", "kernel")


def upscale(
    image: Data, *, factor: int = 2, output: Path | None = None, **settings: Unpack[Settings]
) -> Array:
    """Enlarges an image along its edges, by a `factor` of 2 or 4. The type and the given pixels are kept."""
    return _filter("upscale", locals(), "image")


def lapped(
    image: Data,
    *,
    block: int = 8,
    no_overlap: bool = False,
    step: float | None = None,
    output: Path | None = None,
    preview: Path | None = None,
    **settings: Unpack[Settings],
) -> Transformed:
    """Applies the lapped transform in blocks of 4, 8 or 16, and may round the coefficients to multiples of
    `step`.
    """
    arguments = dict(locals())

    def adapt(report: dict[str, Any]) -> dict[str, Any]:
        # JSON has no infinity, which is the PSNR of a rounding that loses nothing.
        for coding in (report, report["block_dct"]) if step is not None else ():
            coding["psnr_db"] = math.inf if coding["psnr_db"] is None else coding["psnr_db"]
        size = report["width"], report["height"]
        return report | {"coefficients": _as_given(image, report["image"]), "size": size}

    if _arrays.is_dask(image):
        lazy: Any = image
        return Transformed(
            coefficients=_filter("lapped forward", arguments, "image", grain=block),
            size=(lazy.shape[1], lazy.shape[0]),
        )
    arguments = with_images(arguments, "image")
    if step is None:
        return built(Transformed, adapt(run("lapped forward", arguments, image)))
    return pictured(Transformed, "lapped forward", arguments, image, adapt=adapt)


def lapped_inverse(
    coefficients: Data,
    *,
    block: int = _DEFAULT_BLOCK,
    no_overlap: bool = False,
    size: tuple[int, int] | None = None,
    output: Path | None = None,
    **settings: Unpack[Settings],
) -> Array:
    """Undoes `lapped`.

    A TIFF file that `lapped` wrote knows its options and its size, and any that contradict them are refused.
    Otherwise give the same options, and as `size` the image's width and height if those are not whole blocks.
    """
    chosen = None if block is _DEFAULT_BLOCK else block
    return _filter("lapped inverse", {**locals(), "block": chosen}, "coefficients", grain=block)
