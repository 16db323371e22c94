"""`match-all` on rendered flights, from files to a database, and beside pycolmap."""

import json
import os
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import tables
from large import job, output

SIZE, LARGE_SIZE = (1600, 900), (5472, 3648)
COUNTS, LARGE_COUNT = (200, 2000), 50
# Without a GPU, and beside the peer, which tries all pairs too.
CPU_COUNTS, PEER_COUNT = (200,), 16
# It gives about 8,000 features.
CAP = "--max-keypoints 6200"
PAIR_BASE = 2**31 - 1

View = dict[str, Any]


def render(binaries: Path, folder: Path, count: int, size: tuple[int, int]) -> list[View]:
    """Into `gps` under the folder, and without positions and under other names into `shuffled`."""
    made = output(binaries / "tiepoint-bench", "--on", "cpu/1", "--flight", count, *size, "--save", folder)
    return [json.loads(line) for line in made.splitlines()]


def share_found(database: Path, views: list[View]) -> float:
    """Of the pairs that overlap by half."""
    with closing(sqlite3.connect(database)) as connection:
        numbers = {
            own: int(Path(name).stem.split("_")[-1])
            for own, name in connection.execute("SELECT image_id, name FROM images")
        }
        verified = connection.execute("SELECT pair_id FROM two_view_geometries WHERE rows > 0")
        found = {frozenset(numbers[own] for own in divmod(pair, PAIR_BASE)) for (pair,) in verified}
    wanted = [frozenset((own, other)) for own, view in enumerate(views) for other in view["halves"]]
    return sum(pair in found for pair in wanted) / len(wanted)


def row(binaries: Path, photos: Path, views: list[View], on: str, cap: str) -> list[str]:
    database = photos.parent / "block.db"
    report, peak = job(
        binaries, str(photos.parent), f"match-all {photos.name} --colmap {database.name} {cap}", on
    )
    seconds, found = (
        {stage: ms / 1e3 for stage, ms in report["timings_ms"].items()},
        share_found(database, views),
    )
    database.unlink()
    print(f"{len(views)} photos on {on}: {seconds}", file=sys.stderr)
    matching = sum(seconds.get(stage, 0) for stage in ("signatures", "plan", "pairs"))
    features = sum(photo["features"] for photo in report["photos"]) / len(views)
    rates = (features, len(views) / seconds["features"], report["pairs_verified"] / matching)
    pairs = f"{report['pairs_verified']:,} of {report['pairs_tried']:,}"
    return [
        on.split("/")[0],
        *map(tables.figure, rates),
        pairs,
        f"{100 * found:.1f}%",
        *map(tables.figure, (seconds["total"], peak)),
    ]


def flight_rows(binaries: Path, devices: list[str]) -> Iterator[list[str]]:
    gpus = devices[1:]
    flights = (
        [(count, SIZE) for count in COUNTS] + [(LARGE_COUNT, LARGE_SIZE)]
        if gpus
        else [(count, SIZE) for count in CPU_COUNTS]
    )
    for count, size in flights:
        with tempfile.TemporaryDirectory() as folder:
            views = render(binaries, Path(folder), count, size)
            for with_gps in (True, False) if size == SIZE else (True,):
                photos = Path(folder, "gps" if with_gps else "shuffled")
                runs = [(devices[-1], CAP if size == SIZE else "")]
                if gpus and with_gps and size == SIZE:
                    runs.append(
                        (devices[-1], "") if count == COUNTS[0] else (devices[-1].replace("/", ",cpu/"), CAP)
                    )
                for on, cap in runs:
                    label = f"{count:,} of {size[0]} × {size[1]}"
                    yield [label, "yes" if with_gps else "no", *row(binaries, photos, views, on, cap)]


def peer_seconds(photos: Path, threads: int) -> float:
    import pycolmap

    pycolmap.logging.minloglevel = 2
    with tempfile.TemporaryDirectory() as folder:
        database, start, cpu = Path(folder, "peer.db"), time.perf_counter(), pycolmap.Device.cpu
        extraction = pycolmap.FeatureExtractionOptions(num_threads=threads)
        pycolmap.extract_features(database, photos, extraction_options=extraction, device=cpu)
        pycolmap.match_exhaustive(database, pycolmap.FeatureMatchingOptions(num_threads=threads), device=cpu)
        return time.perf_counter() - start


def peer_rows(binaries: Path, data: str | None, cpu: str) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        render(binaries, Path(folder), PEER_COUNT, SIZE)
        Path(folder, "gps").rename(Path(folder, "rendered"))
        if data:
            os.symlink(Path(data, "images/aerial/brighton").resolve(), Path(folder, "brighton"))
        for name in ["rendered"] + ["brighton"] * bool(data):
            report, _ = job(binaries, folder, f"match-all {name} --colmap {name}.db", cpu)
            ours, theirs = (
                report["timings_ms"]["total"] / 1e3,
                peer_seconds(Path(folder, name), int(cpu.split("/")[1])),
            )
            yield [f"{report['images']}, {name}", *map(tables.figure, (ours, theirs, theirs / ours))]


def flights(binaries: Path, devices: list[str]) -> str:
    header = [
        "Photos",
        "GPS",
        "Device",
        "Features",
        "Photos a second",
        "Verified pairs a second",
        "Verified",
        "Half overlaps found",
        "Total, s",
        "Resident memory, GB",
    ]
    return tables.table("Blocks", header, flight_rows(binaries, devices))


def against_peer(binaries: Path, data: str | None, cpu: str) -> str:
    return tables.table(
        "Small blocks on the CPU",
        ["Photos", "tiepoint, s", "pycolmap, s", "Times faster"],
        peer_rows(binaries, data, cpu),
    )
