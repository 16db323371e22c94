"""`sfm` on rendered flights, and its mapper and its bundle adjustment beside pycolmap's."""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import blocks
import numpy as np
import tables
from large import job, output

# The sets under DATA/photos that are mapped from a finished database.
PHOTO_SETS = ("herz_jesu", "brighton")
# They give over a million observations.
BUNDLE_PHOTOS = 400
# As in crates/bench/src/bundle.rs.
MAX_ITERATIONS = 50
COST_TOLERANCE = 1e-6
LOSS_SCALE_PX = 2.0


def flight_rows(binaries: Path, devices: list[str]) -> Iterator[list[str]]:
    for count in blocks.COUNTS if devices[1:] else blocks.CPU_COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            views = blocks.render(binaries, Path(folder), count, blocks.SIZE)
            report, peak = job(binaries, folder, f"sfm gps -o model {blocks.CAP}", devices[-1])
        print(f"{count} photos on {devices[-1]}: {report['timings_ms']}", file=sys.stderr)
        misses = [
            np.linalg.norm(np.subtract(photo["centre"], views[int(Path(photo["name"]).stem)]["centre"]))
            for photo in report["photos"]
            if photo["group"] == 0
        ]
        figures = (report["rms_px"], 1e3 * max(misses), report["timings_ms"]["total"] / 1e3, peak)
        counts = (f"{report['registered']:,} of {count:,}", f"{report['observations']:,}")
        yield [devices[-1].split("/")[0], *counts, *map(tables.figure, figures)]


def flights(binaries: Path, devices: list[str]) -> str:
    header = ["Device", "Registered", "Observations", "RMS, px", "Worst centre, mm", "Total, s"]
    return tables.table("Poses", [*header, "Resident memory, GB"], flight_rows(binaries, devices))


def peer_mappers(database: Path, photos: Path, threads: int) -> Iterator[tuple[float, int]]:
    """The seconds and the registered photos of the global mapper, and then of the incremental one."""
    import pycolmap

    pycolmap.logging.minloglevel = 2
    for mapper, options in (
        (pycolmap.global_mapping, pycolmap.GlobalPipelineOptions(num_threads=threads)),
        (pycolmap.incremental_mapping, pycolmap.IncrementalPipelineOptions(num_threads=threads)),
    ):
        with tempfile.TemporaryDirectory() as folder:
            copy, start = shutil.copy(database, folder), time.perf_counter()
            models = mapper(copy, photos, folder, options).values()
            yield time.perf_counter() - start, max((model.num_reg_images() for model in models), default=0)


def mapper_rows(binaries: Path, data: str | None, cpu: str) -> Iterator[list[str]]:
    for name in PHOTO_SETS if data else ("rendered",):
        with tempfile.TemporaryDirectory() as folder:
            photos = Path(folder, "gps")
            if data:
                shutil.copytree(Path(data, "photos", name, "images"), photos)
            else:
                blocks.render(binaries, Path(folder), blocks.PEER_COUNT, blocks.SIZE)
            job(binaries, folder, "match-all gps --colmap block.db", cpu)
            peers = list(peer_mappers(Path(folder, "block.db"), photos, int(cpu.split("/")[1])))
            report, _ = job(binaries, folder, "sfm gps --database block.db -o model", cpu)
        ours = report["timings_ms"]["total"] / 1e3
        runs = (
            f"{tables.figure(seconds)} ({count})" for seconds, count in [(ours, report["registered"]), *peers]
        )
        yield [f"{report['images']}, {name}", *runs, tables.figure(min(peers)[0] / ours)]


def mappers(binaries: Path, devices: list[str], data: str | None) -> str:
    header = ["Photos", "tiepoint, s", "Global mapper, s", "Incremental mapper, s", "Times faster"]
    title = "From a finished database on the CPU, with the photos registered"
    return tables.table(title, header, mapper_rows(binaries, data, devices[0]))


def peer_bundle(folder: str, threads: int) -> tuple[int, float, float]:
    """The iterations, the seconds and the mean error of pycolmap's adjustment of the model in `folder`."""
    import pycolmap

    pycolmap.logging.minloglevel = 2
    model, config = pycolmap.Reconstruction(folder), pycolmap.BundleAdjustmentConfig()
    options = pycolmap.BundleAdjustmentOptions(print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = LOSS_SCALE_PX
    solver = options.ceres.solver_options
    solver.num_threads, solver.max_num_iterations, solver.function_tolerance = (
        threads,
        MAX_ITERATIONS,
        COST_TOLERANCE,
    )
    for image in model.reg_image_ids():
        config.add_image(image)
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    start = time.perf_counter()
    summary = pycolmap.create_default_bundle_adjuster(options, config, model).solve().ceres_summary
    seconds = time.perf_counter() - start
    model.update_point_3d_errors()
    iterations = summary.num_successful_steps + summary.num_unsuccessful_steps
    return iterations, seconds, model.compute_mean_reprojection_error()


def bundle_rows(binaries: Path, devices: list[str]) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        bench = (binaries / "tiepoint-bench", "--on", ",".join(devices))
        ours = [
            json.loads(line)
            for line in output(*bench, "--bundle", BUNDLE_PHOTOS, "--save", folder).splitlines()
        ]
        peer = peer_bundle(folder, int(devices[0].split("/")[1]))
    runs = {
        f"tiepoint, {own['device']}": (own["iterations"], own["seconds"], own["mean_error_px"])
        for own in ours
    }
    for solver, (iterations, seconds, error) in (runs | {"pycolmap, cpu": peer}).items():
        figures = map(tables.figure, (error, seconds, peer[1] / seconds))
        yield [solver, f"{ours[0]['observations']:,}", str(iterations), *figures]


def bundle(binaries: Path, devices: list[str]) -> str:
    header = ["Solver", "Observations", "Iterations", "Mean error, px", "Seconds", "Times faster"]
    return tables.table("Bundle adjustment", header, bundle_rows(binaries, devices))
