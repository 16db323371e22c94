"""How often `tiepoint register` is right, refuses, or is wrong, on pairs cut from surveys with known poses.

SURVEYS is a JSON file with an entry for each survey:

| Key | Is |
|---|---|
| `scans` | Each station's `file` (binary PLY of floats, in the scanner's frame) and `T_world_scan` |
| `tolerance_deg`, `tolerance_dist` | How well the poses are known |
| `overlap_radius` | A point overlaps if the other scan has one this near |
| `sectors` | The widths in azimuth, in degrees, that the stations are cut to |
| `reach` | Optional: the greatest distance between the two stations of a pair |
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tables
from numpy.typing import NDArray
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

Floats = NDArray[np.float64]

# A pose is right within one tolerance, and wrong past this many. Between them it is imprecise.
WRONG = 3.0
BANDS = {0.3: "From 30%", 0.15: "15% to 30%", 0.0: "Under 15%"}
# No rigid motion lays such a source on its target.
DISTORTIONS = {
    "Mirrored": np.eye(3)[[1, 0, 2]],
    "2% too large": 1.02 * np.eye(3),
    "10% too small": 0.9 * np.eye(3),
    "In feet": np.eye(3) / 0.3048,
}
VARIANTS = ("Plain", "Moved", "Registered", "Wrong start", *DISTORTIONS)
OUTCOMES = ("Right", "Imprecise", "Refused", "Wrong")
# KISS-Matcher's and small_gicp's voxels, in tens of overlap radii; and the inliers that a result needs.
PEER_VOXELS, PEER_INLIERS = (0.3, 0.1), 5


@dataclass(frozen=True)
class Pair:
    source: Floats
    target: Floats
    target_from_source: Floats
    overlap: float
    survey: dict[str, Any]
    variant: str = "Plain"
    start: Floats | None = None


@cache
def read_ply(path: Path) -> Floats:
    return np.frombuffer(path.read_bytes().split(b"end_header\n", 1)[1], "<f4").reshape(-1, 3).astype(float)


def write_ply(path: Path, points: Floats) -> Path:
    properties = "".join(f"property double {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}end_header\n"
    path.write_bytes(header.encode() + points.astype("<f8").tobytes())
    return path


def moved(pose: Floats, points: Floats) -> Floats:
    return points @ pose[:3, :3].T + pose[:3, 3]


def motion(rotation: Rotation, translation: Floats) -> Floats:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation.as_matrix(), translation
    return pose


def overlap(a: Floats, b: Floats, radius: float) -> float:
    """The smaller of the two shares of evenly thinned points that lie on the other scan."""
    a, b = (p[np.unique(np.floor(p / radius) @ [1, 2**17, 2**34], return_index=True)[1]] for p in (a, b))
    gaps = (cKDTree(p).query(q, distance_upper_bound=radius)[0] for p, q in ((a, b), (b, a)))
    return float(min(np.isfinite(gap).mean() for gap in gaps))


def cut(surveys: Path, name: str, seed: int) -> Pair:
    """Two stations of a survey, each cut to a sector."""
    survey, rng = json.loads(surveys.read_text())[name], np.random.default_rng(seed)
    poses = np.array([scan["T_world_scan"] for scan in survey["scans"]])
    first = rng.integers(len(poses))
    distances = np.linalg.norm(poses[:, :3, 3] - poses[first, :3, 3], axis=1)
    second = rng.choice(np.flatnonzero((distances > 0) & (distances < survey.get("reach", np.inf))))
    width, clouds = rng.choice(survey["sectors"]), []
    for station in (first, second):
        points = read_ply(surveys.parent / survey["scans"][station]["file"])
        azimuths = np.degrees(np.arctan2(points[:, 1], points[:, 0]))
        clouds.append(points[(azimuths - rng.uniform(0, 360)) % 360 < width])
    truth = np.linalg.solve(poses[second], poses[first])
    source, target = clouds
    return Pair(
        source, target, truth, overlap(moved(truth, source), target, survey["overlap_radius"]), survey
    )


def varied(pair: Pair, variant: str, seed: int) -> Pair:
    """`Moved` puts both scans in arbitrary frames, so that nothing tells where their scanners stood.

    `Registered` puts the source in the target's frame, so that its origin looks like its scanner, but is not.
    """
    rng, size = np.random.default_rng([seed, 1]), float(np.linalg.norm(pair.source.std(axis=0)))
    pair = replace(pair, variant=variant)
    if variant == "Moved":
        a, b = (motion(Rotation.random(rng=rng), rng.normal(0, 5 * size, 3)) for _ in range(2))
        truth = b @ pair.target_from_source @ np.linalg.inv(a)
        return replace(
            pair, source=moved(a, pair.source), target=moved(b, pair.target), target_from_source=truth
        )
    if variant == "Registered":
        return replace(pair, source=moved(pair.target_from_source, pair.source), target_from_source=np.eye(4))
    if variant == "Wrong start":
        rotation = Rotation.from_euler("z", rng.choice([0, 90, 180]), degrees=True)
        centre = pair.source.mean(axis=0)
        error = motion(rotation, centre - rotation.apply(centre) + rng.normal(0, 0.4 * size, 3) * [1, 1, 0])
        return replace(pair, start=pair.target_from_source @ error)
    return replace(pair, source=pair.source @ DISTORTIONS.get(variant, np.eye(3)))


def outcome(pair: Pair, found: Floats | None) -> str:
    if found is None:
        return "Refused"
    truth, centre = pair.target_from_source, pair.source.mean(axis=0)
    degrees = np.degrees(Rotation.from_matrix(found[:3, :3] @ truth[:3, :3].T).magnitude())
    distance = np.linalg.norm(moved(found, centre) - moved(truth, centre))
    error = max(degrees / pair.survey["tolerance_deg"], distance / pair.survey["tolerance_dist"])
    return "Wrong" if error > WRONG or pair.variant in DISTORTIONS else "Imprecise" if error > 1 else "Right"


def ours(binary: Path, device: str, pair: Pair) -> Floats | None:
    with tempfile.TemporaryDirectory() as folder:
        files = [write_ply(Path(folder, f"{side}.ply"), getattr(pair, side)) for side in ("source", "target")]
        command = [str(binary), "register", *map(str, files), "--device", device, "--threads", "1", "--json"]
        if pair.start is not None:
            np.savetxt(start := Path(folder, "start.txt"), pair.start)
            command += ["--init", str(start)]
        done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode == 3:
        return None
    done.check_returncode()
    return np.array(json.loads(done.stdout)["target_from_source"])


def peer(pair: Pair) -> Floats | None:
    import kiss_matcher
    import small_gicp

    # It refuses small voxels, so lengths are counted in tens of overlap radii.
    unit, (coarse, fine) = 10 * pair.survey["overlap_radius"], PEER_VOXELS
    source, target = pair.source / unit, pair.target / unit
    matcher = kiss_matcher.KISSMatcher(kiss_matcher.KISSMatcherConfig(coarse))
    found = matcher.estimate(source.astype(np.float32), target.astype(np.float32))
    if not found.valid or matcher.get_num_final_inliers() < PEER_INLIERS:
        return None
    start = motion(Rotation.from_matrix(found.rotation), np.ravel(found.translation))
    options = {"downsampling_resolution": fine, "max_correspondence_distance": coarse}
    pose = np.array(small_gicp.align(target, source, start, **options).T_target_source)
    pose[:3, 3] *= unit
    return pose


def attempt(arguments: argparse.Namespace, case: tuple[str, int]) -> tuple[str, str]:
    """The row of the table, and the outcome."""
    name, seed = case
    pair = varied(
        cut(arguments.surveys, name, seed), arguments.variants[seed % len(arguments.variants)], seed
    )
    result = outcome(pair, peer(pair) if arguments.peer else ours(arguments.bin, arguments.device, pair))
    if result == "Wrong" and not arguments.peer:
        print(f"wrong: {name}, seed {seed}, {pair.variant}, overlap {pair.overlap:.2f}", file=sys.stderr)
    band = next(title for least, title in BANDS.items() if pair.overlap >= least)
    return f"{pair.variant}, {band.lower()}" if pair.variant in VARIANTS[:3] else pair.variant, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("surveys", type=Path)
    parser.add_argument("counts", nargs="+", metavar="SURVEY=PAIRS")
    parser.add_argument("--bin", type=Path, default=Path("target/release/tiepoint"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peer", action="store_true", help="run KISS-Matcher and small_gicp instead")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS[:1], help="taken in turn")
    parser.add_argument("--seed", type=int, default=0, help="of each survey's first pair")
    arguments = parser.parse_args()
    counts = (count.split("=") for count in arguments.counts)
    cases = [(name, arguments.seed + number) for name, count in counts for number in range(int(count))]
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    with ProcessPoolExecutor() as pool:
        for title, result in pool.map(partial(attempt, arguments), cases):
            tallies[title][result] += 1
    rows = [[title, *(str(tally[result]) for result in OUTCOMES)] for title, tally in sorted(tallies.items())]
    print(tables.table("Real scan pairs", ["Pairs", *OUTCOMES], rows))


if __name__ == "__main__":
    main()
