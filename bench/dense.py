"""`dense` on large rendered blocks, and on any block with a model beside pycolmap's PatchMatch."""

import ctypes
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tables
from large import job, output

JOB = "dense images --cameras cameras -o {cloud}"
# The number of photos, and their width and height. The second block has ten times the photos of the first.
GPU_BLOCKS = ((100, 800, 600), (1000, 800, 600), (100, 4896, 3264))
CPU_BLOCKS = ((20, 320, 240), (200, 320, 240))
# It fills the cache of kernels.
WARM_UP_BLOCK = (4, 320, 240)
GPU_POLL_S = 0.02
# The peer takes depth ranges and neighbours from a model's points. One without any gets this many of ours.
PEER_POINTS = 2000
PEER_NEIGHBOURS = 10
PEER_MAX_SIDE = 3200
PLY_TYPES = {"double": "<f8", "float": "<f4", "ushort": "<u2", "uchar": "u1"}
HEADER = ["Photos", "Device", "Points", "Total, s", "Resident memory, GB", "GPU memory, GB"]


@dataclass(frozen=True)
class Run:
    device: str
    points: int
    seconds: float
    host_gb: float
    gpu_gb: float | None

    def cells(self) -> list[str]:
        figures = (self.points, self.seconds, self.host_gb, self.gpu_gb)
        return [self.device, *(tables.figure(figure) if figure else "" for figure in figures)]


def used_gpu_gb(nvml: ctypes.CDLL) -> float:
    """Of the first GPU, by all processes."""
    gpu, total_free_used = ctypes.c_void_p(), (ctypes.c_ulonglong * 3)()
    status = nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(gpu))
    if status := status or nvml.nvmlDeviceGetMemoryInfo(gpu, total_free_used):
        raise SystemExit(f"NVML cannot read the GPU's memory: status {status}")
    return float(total_free_used[2]) / 1e9


def job_on_gpu(binaries: Path, folder: str, line: str, on: str) -> tuple[dict[str, Any], float, float]:
    """As `job`, and the most GB by which the GPU's used memory rose, with the driver's own."""
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    nvml.nvmlInit_v2()
    used = [used_gpu_gb(nvml)]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(job, binaries, folder, line, on)
        while wait([running], GPU_POLL_S).not_done:
            used.append(used_gpu_gb(nvml))
    nvml.nvmlShutdown()
    return *running.result(), max(used) - used[0]


def run(binaries: Path, folder: str, on: str, cloud: str) -> Run:
    line, gpu_gb = JOB.format(cloud=cloud), None
    if on.startswith("cpu"):
        report, host_gb = job(binaries, folder, line, on)
    else:
        report, host_gb, gpu_gb = job_on_gpu(binaries, folder, line, on)
    done = Run(on.split("/")[0], report["points"], report["timings_ms"]["total"] / 1e3, host_gb, gpu_gb)
    print(f"{done}: {report['timings_ms']}", file=sys.stderr)
    return done


def run_rendered(binaries: Path, block: tuple[int, int, int], on: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        output(binaries / "tiepoint-bench", "--on", "cpu/1", "--village", *block, "--save", folder)
        return run(binaries, folder, on, "cloud.laz")


def rendered(binaries: Path, devices: list[str]) -> str:
    blocks = GPU_BLOCKS if devices[1:] else CPU_BLOCKS
    run_rendered(binaries, WARM_UP_BLOCK, devices[-1])
    runs = [run_rendered(binaries, block, devices[-1]) for block in blocks]
    labels = (f"{count:,} of {width} × {height}" for count, width, height in blocks)
    rows = ([label, *done.cells()] for label, done in zip(labels, runs, strict=True))
    few, many = runs[:2]
    return tables.table("Dense clouds of rendered blocks", HEADER, rows) + (
        f"\nTen times the photos take {tables.figure(many.seconds / few.seconds)} times as long, "
        f"and {tables.figure(many.host_gb / few.host_gb)} times the resident memory.\n"
    )


def some_points(cloud: Path) -> Iterator[list[float]]:
    """About `PEER_POINTS` of a binary PLY file."""
    with cloud.open("rb") as file:
        header = [line.decode().split() for line in iter(file.readline, b"end_header\n")]
        fields = [(words[2], PLY_TYPES[words[1]]) for words in header if words[0] == "property"]
        points = np.fromfile(file, fields)
    return ([point[axis] for axis in "xyz"] for point in points[:: len(points) // PEER_POINTS + 1])


def add_points(model: Any, cloud: Path) -> None:
    """Each is observed in all photos into which it projects."""
    import pycolmap

    for point in some_points(cloud):
        track = pycolmap.Track()
        for number, image in model.images.items():
            pixel = image.project_point(point)
            if pixel is not None and 0 < pixel[0] < image.camera.width and 0 < pixel[1] < image.camera.height:
                track.add_element(number, image.num_points2D())
                image.points2D.append(pycolmap.Point2D(pixel))
        if track.length() > 1:
            model.add_point3D(point, track)


def peer_workspace(folder: Path) -> Path:
    """Undistorts the photos, which is not timed."""
    import pycolmap

    model, sparse, workspace = pycolmap.Reconstruction(folder / "cameras"), folder / "sparse", folder / "peer"
    if not model.num_points3D():
        add_points(model, folder / "cloud.ply")
    sparse.mkdir()
    model.write(sparse)
    pycolmap.undistort_images(
        workspace,
        sparse,
        folder / "images",
        num_patch_match_src_images=PEER_NEIGHBOURS,
        undistort_options=pycolmap.UndistortCameraOptions(max_image_size=PEER_MAX_SIDE),
    )
    return workspace


def peer_seconds(folder: Path) -> float | None:
    """Of its depth maps alone, without their fusion; `None` without a pycolmap that has CUDA."""
    try:
        import pycolmap
    except ImportError:
        return None
    if not pycolmap.has_cuda:
        return None
    pycolmap.logging.minloglevel = 2
    workspace, start = peer_workspace(folder), time.perf_counter()
    pycolmap.patch_match_stereo(workspace)
    return time.perf_counter() - start


def block_rows(binaries: Path, devices: list[str], blocks: list[Path]) -> Iterator[list[str]]:
    run_rendered(binaries, WARM_UP_BLOCK, devices[-1])
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(len(blocks))]
        for block, folder in zip(blocks, folders, strict=True):
            for part in ("images", "cameras"):
                shutil.copytree(block / part, folder / part)
        # Ours all come first, since a child's peak memory is at least that of this process when it starts.
        ours = [[run(binaries, str(folder), on, "cloud.ply") for on in devices] for folder in folders]
        for block, folder, runs in zip(blocks, folders, ours, strict=True):
            peer = peer_seconds(folder) if devices[1:] else None
            for done in runs:
                beside = map(tables.figure, (peer, peer / done.seconds)) if peer else ("", "")
                yield [block.resolve().name, *done.cells(), *beside]


def against_peer(binaries: Path, devices: list[str], blocks: list[Path] | None) -> str:
    if not blocks:
        raise SystemExit("--large patchmatch needs --blocks")
    header = [*HEADER, "pycolmap on the GPU, s", "Times faster"]
    return tables.table("Dense clouds", header, block_rows(binaries, devices, blocks))
