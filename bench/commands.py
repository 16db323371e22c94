"""Everyday commands on real data, timed from outside, with their start-up and their kernels' compilation."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import tables

PHOTOS = "images/aerial/brighton"
# A word with a slash names files in the data folder.
JOBS = {
    "`match`, pair": f"match {PHOTOS}/DJI_002[89].jpg -o c.csv",
    "`match-all`, 6 photos": f"match-all {PHOTOS} --colmap c.db",
    "`align`, Landsat and Sentinel-2": "align images/satellite/landsat8_red_30m.tif "
    "images/satellite/sentinel2_red_10m.tif -o c.tif",
    "`sift`, a photo": f"sift {PHOTOS}/DJI_0028.jpg -o c.npz",
    "`upscale --factor 4`, a photo": f"upscale {PHOTOS}/DJI_0028.jpg --factor 4 -o c.tif",
    "`register`, scan pair": "register clouds/facade/s[12].ply -o c.laz",
    "`register-all`, 7 stations": "register-all clouds/facade/s?.ply -o c.laz",
    "`subdivide`, to 6 M triangles": "subdivide meshes/spot/spot_triangulated.obj --levels 5 -o c.ply",
    "`hull`, 512³": "hull volumes/dino/*_mask.png --cameras volumes/dino/dinoSR_par.txt "
    "--resolution 512 -o c.ply",
    "`sirt`, 77 tilts of 64 × 104": "sirt volumes/needle/needle_aligned.mrc "
    "--angles volumes/needle/needle.rawtlt -o c.mrc",
}
RUNS = 2


def timed(command: list[str], on: str, cache: str) -> tuple[float, str]:
    """The seconds of one run in an empty folder, and the device that it took."""
    device, threads = on.split("/")
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        report = subprocess.check_output(
            [*command, "--json", "--device", device, "--threads", threads],
            cwd=folder,
            env=os.environ | {"TIEPOINT_CACHE": cache},
        )
        return time.perf_counter() - start, json.loads(report)["device"]


def rows(binaries: Path, devices: list[str], data: Path) -> Iterator[list[str]]:
    cpu, *gpus = devices
    for title, line in JOBS.items():
        command = [str(binaries.resolve() / "tiepoint")]
        for word in line.split():
            command += map(str, sorted(data.resolve().glob(word))) if "/" in word else [word]
        with tempfile.TemporaryDirectory() as cache:
            first = [timed(command, gpu, cache) for gpu in gpus]
            choices = [*gpus, cpu, cpu.replace("cpu", "auto")]
            later = [min(timed(command, on, cache) for _ in range(RUNS)) for on in choices]
        yield [title, *(tables.figure(seconds) for seconds, _ in first + later), later[-1][1]]


def report(binaries: Path, devices: list[str], data: str | None) -> str:
    if data is None:
        raise SystemExit("--large commands needs --data")
    on_gpu = ["GPU, first run", "GPU"] if len(devices) > 1 else []
    header = ["Command", *on_gpu, "CPU", "`auto`", "`auto` takes"]
    return tables.table("Whole commands, s", header, rows(binaries, devices, Path(data)))
