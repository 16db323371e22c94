"""Pairs of images as two different sensors might see one scene, with the true map between them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Floats = NDArray[np.float64]
Random = np.random.Generator
Sensor = Callable[[Floats, Random], Floats]
# One photo of each place, so that any two are unrelated.
PHOTOS = (
    "kodak/*.png",
    "aerial/brighton/DJI_0028.jpg",
    "aerial/seneca/IMG_0465.jpg",
    "oxford/*/img1.png",
    "satellite/pleiades_reunion_1.tif",
    "satellite/sentinel2_red_10m.tif",
    "stereo/motorcycle_left.png",
)


@dataclass
class Pair:
    a: Floats
    b: Floats
    # For each pixel of B, its x and y in A; None if there is no right answer.
    truth: Floats | None


def photos(data: Path) -> list[Floats]:
    """Each with two bands: red and green, or its one band twice."""
    paths = [path for pattern in PHOTOS for path in sorted((data / "images").glob(pattern))]
    paths.append(Path(__file__).parent.parent / "sample/landsat8_224077_B4.tif")
    images = [np.atleast_3d(np.asarray(Image.open(path), float)) for path in paths]
    return [image[..., [0, min(1, image.shape[2] - 1)]] for image in images]


def unit(levels: Floats) -> Floats:
    low, high = np.nanpercentile(levels, [1, 99])
    return np.asarray((levels - low) / max(high - low, 1e-6))


def inverted(levels: Floats, rng: Random) -> Floats:
    return np.asarray(rng.normal(230 - 200 * np.sqrt(unit(levels).clip(0)), 4))


def folded(levels: Floats, rng: Random) -> Floats:
    """Dark and bright look alike."""
    return np.asarray(rng.normal(128 + 100 * np.cos(2 * np.pi * unit(levels)), 6))


def radar(levels: Floats, rng: Random) -> Floats:
    """Levels in another order, bright edges, and the speckle of four looks."""
    smooth = unit(levels)
    edges = unit(ndimage.gaussian_gradient_magnitude(smooth, 1.0))
    echo = np.interp(smooth, np.linspace(0, 1, 4), rng.permutation([0.1, 0.4, 0.7, 1.0])) + 0.4 * edges.clip(
        0
    )
    return np.asarray(100 * np.sqrt(echo * rng.gamma(4, 1 / 4, levels.shape)))


def thermal(levels: Floats, rng: Random) -> Floats:
    """Blurred, with a contrast that changes its sign across the image, and a drift."""
    sign, drift = (2 * unit(ndimage.gaussian_filter(rng.normal(size=levels.shape), 40)) - 1 for _ in range(2))
    heat = (unit(levels) - 0.5) * np.tanh(3 * sign + 1) + 0.3 * drift
    return np.asarray(rng.normal(128 + 100 * ndimage.gaussian_filter(heat, 2.0), 2))


SENSORS: dict[str, Sensor] = {"inverted": inverted, "folded": folded, "radar": radar, "thermal": thermal}


def linear_map(model: str, rng: Random) -> Floats:
    """Any turn, and as the model allows, a scale from 0.55 to 1.8 and a stretch up to 1.2."""

    def turn() -> Floats:
        angle = rng.uniform(-np.pi, np.pi)
        return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

    scale = 1 if model == "rigid" else np.exp(rng.uniform(-0.59, 0.59))
    stretch, axes = rng.uniform(1, 1.2) ** 0.5 if model == "affine" else 1, turn()
    return np.asarray(scale * turn() @ axes @ np.diag([stretch, 1 / stretch]) @ axes.T)


def grid(shape: tuple[int, ...]) -> Floats:
    """The x and the y of each pixel."""
    return np.indices(shape, float)[::-1]


def places(side: int, side_b: int, linear: Floats, shift: float, rng: Random) -> Floats:
    """Where a square B lies in a square A, if its centre is `shift` of A's sides from A's."""
    angle = rng.uniform(-np.pi, np.pi)
    centre = (side - 1) / 2 + shift * side * np.array([np.cos(angle), np.sin(angle)])
    return np.asarray(
        np.tensordot(linear, grid((side_b, side_b)) - (side_b - 1) / 2, 1) + centre[:, None, None]
    )


def views(source: Floats, side: int, truth: Floats, sensor: Sensor, rng: Random) -> Pair:
    """A is a square of the first band. B is the second as `sensor` sees it, and NaN past its edge."""
    corner = (rng.uniform(0.3, 0.7, 2) * (np.array(source.shape[:2]) - side)).astype(int)
    at = truth[::-1] + corner[:, None, None]
    outside = ((at < 0) | (at > np.array(source.shape[:2])[:, None, None] - 1)).any(axis=0)
    b = sensor(ndimage.map_coordinates(source[..., 1], at, mode="reflect"), rng)
    return Pair(source[corner[0] :, corner[1] :, 0][:side, :side], np.where(outside, np.nan, b), truth)


def miss(pair: Pair, matrix: Floats) -> float:
    """The root mean square error over the overlap, in pixels of the coarser image."""
    if pair.truth is None:
        return np.inf
    limits = np.array(pair.a.shape)[::-1, None, None] - 1
    inside = ((pair.truth >= 0) & (pair.truth <= limits)).all(axis=0) & np.isfinite(pair.b)
    errors = matrix[:2, :2] @ pair.truth[:, inside] + matrix[:2, 2:] - grid(pair.b.shape)[:, inside]
    return float(np.sqrt(np.mean(np.sum(errors**2, axis=0)) / max(1, abs(np.linalg.det(matrix)))))
