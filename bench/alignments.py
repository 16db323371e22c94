"""How often `tiepoint align` is right, refuses, or is wrong, on pairs whose truth is known."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import tables
from modalities import (
    SENSORS,
    Floats,
    Pair,
    Random,
    Sensor,
    grid,
    linear_map,
    miss,
    photos,
    places,
    unit,
    views,
)
from PIL import Image
from scipy import ndimage

MODELS = ("rigid", "similarity", "affine")
SIDES = (160, 256, 384)
# An answer that misses by more than this, as `miss` measures it, is wrong.
WRONG_PX = 2.0


@dataclass
class Draw:
    """The random choices of one case."""

    data: Path
    rng: Random
    model: str
    sensor: Sensor

    def photo(self) -> Floats:
        return all_photos(self.data)[self.rng.integers(len(all_photos(self.data)))]

    def places(self, shifts: tuple[float, float] = (0, 0.2), linear: Floats | None = None) -> Floats:
        side = int(self.rng.choice(SIDES))
        linear = linear_map(self.model, self.rng) if linear is None else linear
        return places(side, side, linear, self.rng.uniform(*shifts), self.rng)

    def views(self, truth: Floats, source: Floats | None = None) -> Pair:
        return views(self.photo() if source is None else source, truth.shape[1], truth, self.sensor, self.rng)


all_photos = cache(photos)


def seen_by(sensor: str, draw: Draw) -> Pair:
    draw.sensor = SENSORS[sensor]
    return draw.views(draw.places())


def half_overlap(draw: Draw) -> Pair:
    return draw.views(draw.places((0.35, 0.55)))


def chip(draw: Draw) -> Pair:
    truth = places(480, 128, linear_map(draw.model, draw.rng), draw.rng.uniform(0, 0.35), draw.rng)
    return views(draw.photo(), 480, truth, draw.sensor, draw.rng)


def black_fill(draw: Draw) -> Pair:
    """B is black outside A, and does not say that this is no data."""
    truth = draw.places()
    pair, outside = draw.views(truth), ((truth < 0) | (truth > truth.shape[1] - 1)).any(axis=0)
    return Pair(pair.a, np.where(outside, 0, pair.b), truth)


def clouded(draw: Draw) -> Pair:
    """A fifth to two thirds of A show something else."""
    pair = draw.views(draw.places())
    cloud = ndimage.gaussian_filter(draw.rng.normal(size=pair.a.shape), len(pair.a) / 12)
    covered = cloud < np.quantile(cloud, draw.rng.uniform(0.2, 0.67))
    other = unit(draw.photo()[::-1, :, 0][: len(pair.a), : len(pair.a)])
    return Pair(np.where(covered, 0.7 + 0.4 * other, unit(pair.a)), pair.b, pair.truth)


def generated(draw: Draw) -> Pair:
    """Smooth hills, or the flat regions between their contours."""
    hills = unit(ndimage.gaussian_filter(draw.rng.normal(size=(700, 700)), draw.rng.uniform(2, 12)))
    ground = hills if draw.rng.integers(2) else ndimage.gaussian_filter(np.floor(4 * hills), 0.6)
    return draw.views(draw.places(), np.dstack([ground, ground]))


def small(draw: Draw) -> Pair:
    side = int(draw.rng.integers(64, 129))
    return draw.views(places(side, side, linear_map(draw.model, draw.rng), 0.1, draw.rng))


def too_simple(draw: Draw) -> Pair:
    """A scale or a stretch of 0.5% to 15% that the model lacks."""
    draw.model, excess = str(draw.rng.choice(MODELS[:2])), 0.005 * 30 ** draw.rng.uniform()
    stretch = np.diag([1 + excess, 1 + excess if draw.model == "rigid" else 1 - excess])
    return draw.views(draw.places(linear=linear_map(draw.model, draw.rng) @ stretch))


def bent(draw: Draw) -> Pair:
    """Perspective or relief, of 0.3 to 10 pixels."""
    truth, size = draw.places(), 0.3 * 33 ** draw.rng.uniform()
    centred = 2 * grid(truth.shape[1:]) / truth.shape[1] - 1
    relief = ndimage.gaussian_filter(draw.rng.normal(size=truth.shape[1:]), truth.shape[1] / 10)
    bend = centred * centred[0] if draw.rng.integers(2) else np.array([relief, 0 * relief])
    return draw.views(truth + size * bend / np.linalg.norm(bend.std(axis=(1, 2))))


def strangers(draw: Draw) -> Pair:
    truth, sources = draw.places(), all_photos(draw.data)
    one, other = (draw.views(truth, sources[at]) for at in draw.rng.choice(len(sources), 2, replace=False))
    return Pair(one.a, other.b, None)


def branded(draw: Draw) -> Pair:
    """Strangers with one logo, or in one black frame."""
    pair, is_logo = strangers(draw), draw.rng.integers(2)
    a, b, side = unit(pair.a), unit(pair.b), len(pair.a)
    logo = np.kron(draw.rng.integers(2, size=(6, 12)), np.ones((side // 32,) * 2))
    for image in (a, b):
        if is_logo:
            image[8:, 8:][: logo.shape[0], : logo.shape[1]] = logo
        else:
            image[np.sum((2 * grid(image.shape) / side - 0.95) ** 4, axis=0) > 0.6] = -0.2
    return Pair(a, b, None)


def mirrored(draw: Draw) -> Pair:
    pair = draw.views(draw.places())
    return Pair(pair.a, pair.b[::-1], None)


def periodic(draw: Draw) -> Pair:
    """A tile of 5 pixels to half the image, and noise that differs between the two."""
    truth = draw.places()
    period = int(5 * (truth.shape[1] / 10) ** draw.rng.uniform())
    tile = draw.photo()[200:, 200:][:period, :period]
    pair = draw.views(truth, np.tile(tile, (900 // period, 900 // period, 1)))
    return Pair(draw.rng.normal(unit(pair.a), 0.02), pair.b, pair.truth)


def symmetric(draw: Draw) -> Pair:
    """Alike after half a turn, or rings."""
    source, truth = draw.photo()[:480, :480], draw.places()
    if draw.rng.integers(3):
        source = source + source[::-1, ::-1]
    else:
        source = source[240][np.hypot(*grid((480, 480)) - 239.5).astype(int)]
    return draw.views(truth, source)


def featureless(draw: Draw) -> Pair:
    """A slope of light under noise."""
    truth = draw.places()
    pair = draw.views(truth, draw.rng.normal(grid((600, 600))[0, ..., None], 10, (600, 600, 2)))
    return Pair(pair.a, pair.b, None)


def real(draw: Draw) -> Pair:
    """Two real images with a published homography; the second goes through a sensor too."""
    listed = json.loads((draw.data / "images/pairs.json").read_text())["pairs"]
    entry = draw.rng.choice([entry for entry in listed if "homography" in entry.get("truth", {})])
    a, b = (np.asarray(Image.open(draw.data / "images" / entry[side]), float) for side in "ab")
    homography = np.loadtxt(draw.data / "images" / entry["truth"]["homography"])
    truth = np.tensordot(np.linalg.inv(homography), np.array([*grid(b.shape), np.ones(b.shape)]), 1)
    draw.model = "affine"
    return Pair(a, draw.sensor(b, draw.rng), truth[:2] / truth[2])


KINDS: dict[str, Callable[[Draw], Pair]] = {
    **{sensor: partial(seen_by, sensor) for sensor in SENSORS},
    "half overlap": half_overlap,
    "chip": chip,
    "real": real,
    "too simple": too_simple,
    "bent": bent,
    "strangers": strangers,
    "branded": branded,
    "mirrored": mirrored,
    "periodic": periodic,
    "symmetric": symmetric,
    "featureless": featureless,
    "black fill": black_fill,
    "clouded": clouded,
    "generated": generated,
    "small": small,
}


def case(data: Path, kind: str, seed: int) -> tuple[Pair, str]:
    """A pair, and the model to ask for: its own, or for every fourth, none."""
    rng = np.random.default_rng([list(KINDS).index(kind), seed])
    draw = Draw(data, rng, MODELS[seed % 3], list(SENSORS.values())[rng.integers(len(SENSORS))])
    return KINDS[kind](draw), "auto" if seed % 4 == 3 and kind != "too simple" else draw.model


def error(binary: Path, data: Path, kind: str, seed: int) -> float:
    """NaN for a refusal."""
    pair, model = case(data, kind, seed)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("a.npy", "b.npy")]
        for path, image in zip(paths, (pair.a, pair.b), strict=True):
            np.save(path, image.astype(np.float32))
        options = ["--model", model, "--device", "cpu", "--threads", "1", "--json"]
        done = subprocess.run(
            [str(binary), "align", *map(str, paths), *options], capture_output=True, check=False
        )
    if done.returncode == 3:
        return np.nan
    done.check_returncode()
    missed = miss(pair, np.array(json.loads(done.stdout)["model"]["matrix"]))
    if missed > WRONG_PX:
        print(f"wrong: {kind}, seed {seed}, by {missed:.1f} px", file=sys.stderr)
    return missed


def row(kind: str, errors: Floats) -> list[str]:
    accepted = errors[~np.isnan(errors)]
    counts = (
        len(errors),
        np.sum(accepted <= WRONG_PX),
        np.sum(np.isnan(errors)),
        np.sum(accepted > WRONG_PX),
    )
    spread = [f"{measure(accepted):.2f}" if len(accepted) else "" for measure in (np.median, np.max)]
    return [kind, *map(str, counts), *spread]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds images/pairs.json")
    parser.add_argument("--bin", type=Path, default=Path("target/release/tiepoint"))
    parser.add_argument("--pairs", type=int, default=60, help="of each kind")
    parser.add_argument("--seed", type=int, default=0, help="of the first pair")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.pairs)
    with ProcessPoolExecutor() as pool:
        errors = {
            kind: pool.map(partial(error, arguments.bin, arguments.data, kind), seeds) for kind in KINDS
        }
        rows = [row(kind, np.array(list(found))) for kind, found in errors.items()]
    header = ["Pairs", "Number", "Right", "Refused", "Wrong", "Median error, px", "Worst, px"]
    print(tables.table("Alignments", header, rows))


if __name__ == "__main__":
    main()
