"""The Python package: what a call costs, and the jobs of `tiepoint.dask` on workers of one thread."""

import statistics
import tempfile
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import blocks
import numpy as np
import tables
import tiepoint
import tiepoint.dask
from distributed import Client, get_task_stream
from large import output

PHOTOS, SCENE_SIDE, STATIONS = 60, 9487, (8, 2_000_000)
Job = Callable[[Client], object]


def call_rows() -> Iterator[list[str]]:
    """Whole calls on next to nothing, so Rust's own work is in them."""
    image, points = np.zeros((8, 8), np.uint8), np.eye(3)
    calls: dict[str, Callable[[], object]] = {
        "histogram": lambda: tiepoint.histogram(image, bins=2, device="cpu", threads=1),
        "convolve": lambda: tiepoint.convolve(image, gaussian=0.5, device="cpu", threads=1),
        "clean": lambda: tiepoint.clean(points, denoise="off", device="cpu", threads=1),
    }
    for name, call in calls.items():
        yield [
            f"`{name}`",
            tables.figure(1e6 * statistics.median(timeit.repeat(call, number=1, repeat=5000))),
        ]


def jobs(binaries: Path, folder: Path, device: str) -> dict[str, Job]:
    blocks.render(binaries, folder, PHOTOS, blocks.SIZE)
    for made in (["--large", SCENE_SIDE], ["--stations", *STATIONS]):
        output(binaries / "tiepoint-bench", "--on", "cpu/2", *made, "--save", folder)

    def block(client: Client) -> None:
        tiepoint.dask.match_all(
            client, folder / "gps", folder / "block.db", max_keypoints=6200, device=device
        )
        (folder / "block.db").unlink()

    return {
        "match_all": block,
        "match": lambda client: tiepoint.dask.match(
            client, folder / "a.tif", folder / "b.tif", method="ncc", device=device
        ),
        "register_all": lambda client: tiepoint.dask.register_all(
            client, sorted(folder.glob("*.ply")), device=device
        ),
    }


def timed(job: Job, workers: int) -> tuple[float, float, float, list[dict[str, Any]]]:
    """Seconds in all and of this process, bytes between workers, and Dask's record of each task."""
    with tiepoint.dask.local(workers) as client:
        client.run(lambda: tiepoint.dask.__name__)
        with get_task_stream(client) as stream:
            start, busy = time.perf_counter(), time.process_time()
            job(client)
            seconds, busy = time.perf_counter() - start, time.process_time() - busy
        moved = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return seconds, busy, sum(moved.values()), stream.data


def task_rows(name: str, tasks: list[dict[str, Any]]) -> Iterator[list[str]]:
    kinds = defaultdict(list)
    for task in tasks:
        seconds = sum(
            span["stop"] - span["start"] for span in task["startstops"] if span["action"] == "compute"
        )
        kinds[task["key"].split("-")[0]].append((seconds, task["nbytes"] / 1e3))
    for kind, own in kinds.items():
        yield [f"`{name}`", kind, str(len(own)), *map(tables.figure, np.mean(own, axis=0))]


def report(binaries: Path, devices: list[str]) -> str:
    wholes = []
    tasks: list[list[str]] = []
    with tempfile.TemporaryDirectory() as folder:
        for name, job in jobs(binaries, Path(folder), devices[-1].split("/")[0]).items():
            (one, _, _, record), (two, busy, sent, _) = timed(job, 1), timed(job, 2)
            wholes.append([f"`{name}`", *map(tables.figure, (one, two, one / two, busy, sent / 1e6))])
            tasks += task_rows(name, record)
    header = ["Job", "One worker, s", "Two, s", "Gain", "Client and scheduler busy, s", "Sent by workers, MB"]
    return "\n".join(
        [
            tables.table("Python calls", ["Call", "µs"], call_rows()),
            tables.table("Jobs", header, wholes),
            tables.table("Tasks", ["Job", "Task", "Number", "Seconds each", "Result, kB"], tasks),
        ]
    )
