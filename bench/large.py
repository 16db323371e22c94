"""Whole commands on large input, from files to files, with their peak memory."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tables

SCENE_JOB = "match a.tif b.tif --method ncc --warp c.tif --memory 1G"
FILTER_JOBS = (
    "histogram a.tif",
    "convolve a.tif --gaussian 16 -o c.npy",
    "lapped forward a.tif -o c.npy",
    "upscale a.tif -o c.npy",
)
SHARED_JOBS = (
    "fpfh {cloud} --radius 0.1 -o c.npy",
    "match a.tif b.tif --method ncc",
    "convolve a.tif --gaussian 16 -o c.npy",
    "upscale a.tif -o c.npy",
)
SHARED_RUNS = 3
VOLUME_JOBS = (
    "hull . --cameras cameras.txt --resolution 1024 -o c.ply",
    "sirt tilts.mrc --thickness 512 --iterations {iterations} --memory 1G -o c.mrc",
    "sirt tilts.mrc --thickness 512 --iterations {iterations} --memory 12G -o d.mrc",
)
# Stations, and rays from each. About half of the rays hit something.
SURVEYS = ((2, 44_000_000), (5, 2_000_000), (50, 2_000_000))


def output(*command: object) -> str:
    return subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def job(binaries: Path, folder: str, line: str, on: str) -> tuple[dict[str, Any], float]:
    """A command's report, and its peak resident memory in GB."""
    device, threads = on.split("/")
    words = [*line.split(), "--json", "--device", device, "--threads", threads]
    with subprocess.Popen(
        [binaries.resolve() / "tiepoint", *words], cwd=folder, stdout=subprocess.PIPE
    ) as child:
        assert child.stdout
        return json.load(child.stdout), os.wait4(child.pid, 0)[2].ru_maxrss * 1024 / 1e9


def scene_rows(binaries: Path, devices: list[str]) -> Iterator[list[str]]:
    """The larger scene has ten times the pixels of the smaller."""
    for side in (9487, 30_000):
        with tempfile.TemporaryDirectory() as folder:
            output(binaries / "tiepoint-bench", "--on", devices[0], "--large", side, "--save", folder)
            for on in devices:
                report, peak = job(binaries, folder, SCENE_JOB, on)
                total, warp = (report["timings_ms"][stage] / 1e3 for stage in ("total", "write"))
                figures = (report["tie_points"], total - warp, warp, peak)
                yield [f"{side:,}²", report["device"], *map(tables.figure, figures)]


def filter_rows(binaries: Path, devices: list[str]) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        output(binaries / "tiepoint-bench", "--on", devices[0], "--large", 30_000, "--save", folder)
        for line, on in product(FILTER_JOBS, devices):
            report, peak = job(binaries, folder, f"{line} --memory 1G", on)
            Path(folder, "c.npy").unlink(missing_ok=True)
            figures = (report["timings_ms"]["total"] / 1e3, peak)
            yield [f"`{line}`", report["device"], *map(tables.figure, figures)]


def sharing_rows(binaries: Path, devices: list[str]) -> Iterator[list[str]]:
    """The best of a few runs in turn. Opening the GPU is left out, since its time varies so much."""
    with tempfile.TemporaryDirectory() as folder:
        output(binaries / "tiepoint-bench", "--on", devices[0], "--stations", 2, 6_000_000, "--save", folder)
        cloud, lists = min(os.listdir(folder)), [devices[-1], devices[-1].replace("/", ",cpu/")]
        output(binaries / "tiepoint-bench", "--on", devices[0], "--large", 9487, "--save", folder)
        for line in SHARED_JOBS:
            runs = []
            for on in lists * SHARED_RUNS:
                # Replacing a large file takes a while.
                Path(folder, "c.npy").unlink(missing_ok=True)
                runs.append(job(binaries, folder, line.format(cloud=cloud), on)[0])
            seconds = [(run["timings_ms"]["total"] - run["timings_ms"]["open"]) / 1e3 for run in runs]
            alone, shared = min(seconds[::2]), min(seconds[1::2])
            tasks = " and ".join(str(sum(work["tasks"].values())) for work in runs[-1]["work"])
            yield [f"`{line.split()[0]}`", *map(tables.figure, (alone, shared, alone / shared)), tasks]


def survey_rows(binaries: Path, devices: list[str]) -> Iterator[list[str]]:
    for count, rays in SURVEYS:
        with tempfile.TemporaryDirectory() as folder:
            made = output(
                binaries / "tiepoint-bench", "--on", devices[0], "--stations", count, rays, "--save", folder
            )
            truth, files = (
                np.array([json.loads(line) for line in made.splitlines()]),
                sorted(os.listdir(folder)),
            )
            points = json.loads(output(binaries / "tiepoint", "info", Path(folder, files[0]), "--json"))[
                "points"
            ]
            for on in devices:
                report, peak = job(binaries, folder, f"register-all {' '.join(files)} -o all.las", on)
                found = np.array([scan["world_from_scan"] for scan in report["scans"]])
                errors = np.linalg.inv(truth) @ truth[0] @ found
                turns = np.linalg.norm(errors[:, :3, :3] - np.eye(3), axis=(1, 2)) / np.sqrt(2)
                total, write = (report["timings_ms"][stage] / 1e3 for stage in ("total", "write"))
                shift = 1e3 * np.linalg.norm(errors[:, :3, 3], axis=1).max()
                figures = (total - write, write, peak, shift, np.degrees(turns.max()))
                yield [f"{count} × {points:,}", report["device"], *map(tables.figure, figures)]


def volume_rows(binaries: Path, devices: list[str], data: str | None) -> Iterator[list[str]]:
    """Fails unless the two tomograms are the same, byte for byte."""
    with tempfile.TemporaryDirectory() as folder:
        source = ["--data", data] if data else []
        output(binaries / "tiepoint-bench", "--on", devices[0], *source, "--volumes", 1024, "--save", folder)
        for on in devices:
            for line in VOLUME_JOBS:
                line = line.format(iterations=2 if on.startswith("cpu") else 30)
                report, peak = job(binaries, folder, line, on)
                figures = (report["timings_ms"]["total"] / 1e3, peak)
                yield [f"`{line}`", report["device"], *map(tables.figure, figures)]
            output("cmp", Path(folder, "c.mrc"), Path(folder, "d.mrc"))


def volumes(binaries: Path, devices: list[str], data: str | None) -> str:
    header = ["Command", "Device", "Time, s", "Resident memory, GB"]
    return tables.table("Large volumes", header, volume_rows(binaries, devices, data))


def scenes(binaries: Path, devices: list[str]) -> str:
    header = ["Scenes", "Device", "Tie points", "Matching, s", "Warping, s", "Resident memory, GB"]
    return tables.table("Large scenes, `--memory 1G`", header, scene_rows(binaries, devices))


def filters(binaries: Path, devices: list[str]) -> str:
    header = ["Command", "Device", "Time, s", "Resident memory, GB"]
    return tables.table("Filters on 30,000², `--memory 1G`", header, filter_rows(binaries, devices))


def sharing(binaries: Path, devices: list[str]) -> str:
    header = ["Command", "Alone, s", "With the CPU, s", "Gain", "Tasks of each"]
    return tables.table("A GPU and the CPU together", header, sharing_rows(binaries, devices))


def surveys(binaries: Path, devices: list[str]) -> str:
    header = [
        "Stations × points",
        "Device",
        "Placing, s",
        "Merging, s",
        "Resident memory, GB",
        "Worst, mm",
        "Worst, °",
    ]
    return tables.table("Surveys", header, survey_rows(binaries, devices))
