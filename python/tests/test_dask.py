"""A real scheduler and worker processes, on loopback."""

import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
import pytest
import scenes
import tiepoint
import tiepoint.dask
from numpy.testing import assert_allclose, assert_array_equal

LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
DEVICE = "cuda" if os.environ.get("TIEPOINT_REQUIRE_CUDA") == "1" else "cpu"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client, and a function that gives its two workers' processes."""
    folder, started = tmp_path_factory.mktemp("cluster"), []

    def start(*words):
        line = [sys.executable, "-m", "dask", *words, *LOOPBACK, "--scheduler-file=scheduler.json"]
        started.append(subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL))

    def workers():
        while len(alive := [worker for worker in started[1:] if worker.poll() is None]) < 2:
            start("worker", "--nthreads=1", "--no-nanny")
        client.wait_for_workers(2, timeout=60)
        return alive

    start("scheduler", "--port=0")
    try:
        with tiepoint.dask.Client(scheduler_file=folder / "scheduler.json", set_as_default=False) as client:
            yield client, workers
    finally:
        for process in started:
            process.kill()
            process.wait()


@pytest.fixture
def client(cluster):
    cluster[1]()
    return cluster[0]


def content(path):
    with closing(sqlite3.connect(path)) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: sorted(database.execute(f'SELECT * FROM "{name}"'), key=repr) for name in tables}


@pytest.fixture(scope="module")
def local(photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("local") / "block.db"
    assert tiepoint.match_all(photos, path, device=DEVICE).pairs > 20
    return content(path)


def test_the_database_is_a_local_runs_and_both_workers_work(client, photos, local):
    tiepoint.dask.match_all(client, os.path.relpath(photos), "block.db", device=DEVICE)
    assert content("block.db") == local
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("when", ["features", "pairs"])
def test_a_killed_worker_changes_nothing(cluster, client, photos, local, when):
    victim = cluster[1]()[0]

    def kill(stage, done, total):
        if stage == when and done > 0:
            victim.kill()
            victim.wait()

    tiepoint.dask.match_all(client, photos, "block.db", device=DEVICE, progress=kill)
    assert victim.poll() is not None and content("block.db") == local


def test_a_stopped_run_resumes(client, photos, local):
    def stop(stage, done, total):
        if stage == "pairs":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tiepoint.dask.match_all(client, photos, "block.db", device=DEVICE, progress=stop)
    assert tiepoint.dask.match_all(client, photos, "block.db", device=DEVICE).images_added == 0
    assert content("block.db") == local


def test_a_damaged_photo_is_skipped_as_in_a_local_run(client, photos):
    Path("broken.pgm").write_bytes(b"P5 480 360 255\n...")
    with pytest.warns(tiepoint.ResultWarning):
        block = tiepoint.dask.match_all(client, [*sorted(photos.iterdir())[:3], "broken.pgm"], "block.db")
    assert (block.images, len(block.skipped)) == (3, 1)


@pytest.fixture(scope="module")
def local_cloud(hills, tmp_path_factory):
    path = tmp_path_factory.mktemp("local") / "cloud.ply"
    tiepoint.dense(hills / "photos", hills / "cameras", path, quality="low", device=DEVICE)
    return path.read_bytes()


def test_a_dense_cloud_is_a_local_runs_though_a_worker_is_killed(cluster, client, hills, local_cloud):
    victim = cluster[1]()[0]

    def kill(stage, done, total):
        if stage == "depth" and done > 0:
            victim.kill()
            victim.wait()

    options = {"quality": "low", "device": DEVICE, "progress": kill}
    tiepoint.dask.dense(client, hills / "photos", hills / "cameras", "cloud.ply", **options)
    assert victim.poll() is not None and Path("cloud.ply").read_bytes() == local_cloud
    assert os.listdir() == ["cloud.ply"]


def test_the_dense_command_has_the_workers_make_the_maps(client, hills, local_cloud):
    before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    line = [sys.executable, "-m", "tiepoint.dask", "dense", hills / "photos", "--cameras", hills / "cameras"]
    line += ["-o", "cloud.ply", "--quality=low", f"--device={DEVICE}", "--json"]
    report = json.loads(subprocess.check_output([*line, f"--scheduler={client.scheduler.address}"]))
    assert report["used"] == 6 and Path("cloud.ply").read_bytes() == local_cloud
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == before + 2 * 6


def test_tiles_are_a_local_runs(client):
    ground = scenes.texture(2400, 2400)
    np.save("a.npy", ground[:2300, :2300])
    np.save("b.npy", ground[40:, 70:])
    options = {"method": "ncc", "points": 500, "device": DEVICE}
    before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    found = tiepoint.dask.match(client, "a.npy", "b.npy", **options)
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > before
    assert_allclose(
        found.points_b, tiepoint.match("a.npy", "b.npy", **options).points_b, atol=1e-3 * (DEVICE != "cpu")
    )


def test_a_survey_is_a_local_runs(client, scans):
    files = [f"{number}.xyz" for number in range(len(scans))]
    for file, (points, _) in zip(files, scans, strict=True):
        np.savetxt(file, points, "%.5f")
    surveys = (
        tiepoint.dask.register_all(client, files, device=DEVICE),
        tiepoint.register_all(files, device=DEVICE),
    )
    assert_allclose(
        *([scan["world_from_scan"] for scan in survey.scans] for survey in surveys),
        atol=1e-4 * (DEVICE != "cpu"),
    )


def test_workers_convert_scans_to_one_coordinate_system(client, scans):
    foot, origin = 1200 / 3937, np.array([300_000, 60_000, 0])
    tiepoint.write_cloud("m.laz", tiepoint.Cloud(points=scans[0][0] + origin, coordinate_system="EPSG:32118"))
    np.savetxt("ft.xyz", (scans[1][0] + origin) / foot, "%.5f")
    with pytest.warns(tiepoint.ResultWarning, match="converted from EPSG:2263"):
        survey = tiepoint.dask.register_all(client, ["m.laz", "ft.xyz"], crs=2263, device=DEVICE)
    assert survey.coordinate_system == "EPSG:32118"
    assert_allclose(survey.scans[1]["world_from_scan"][:3, :3], scans[1][1][:3, :3], atol=0.01)


def test_another_version_on_a_worker_is_named(client, photos):
    def pretend(version):
        import tiepoint

        tiepoint.__version__ = version

    odd = list(client.nthreads())[:1]
    client.run(pretend, "9.9.9", workers=odd)
    try:
        with pytest.raises(RuntimeError, match=f"{odd[0]} has tiepoint 9.9.9"):
            tiepoint.dask.match_all(client, photos, "block.db")
    finally:
        client.run(pretend, tiepoint.__version__)


@pytest.mark.parametrize("name", ["dense", "match", "match-all", "register-all"])
def test_the_command_has_the_flags_of_tiepoint(name):
    def flags(module):
        text = subprocess.check_output([sys.executable, "-m", module, name, "--help"], text=True)
        return set(re.findall(r"^ +(?:-\w(?: [A-Z]+)?, )?(--[a-z-]+)", text, re.M))

    assert flags("tiepoint.dask") ^ flags("tiepoint") == {"--scheduler", "--workers"}


def test_an_unreachable_scheduler_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="no Dask scheduler answers at"):
            tiepoint.dask.connect(f"tcp://127.0.0.1:{deaf.getsockname()[1]}", timeout=0.5)


@pytest.mark.parametrize("own", [True, False])
def test_the_command_listens_on_loopback_only(client, photos, local, own):
    where = "--workers=2" if own else f"--scheduler={client.scheduler.address}"
    line = [
        sys.executable,
        "-m",
        "tiepoint.dask",
        "match-all",
        photos,
        "--colmap=block.db",
        where,
        "--json",
        f"--device={DEVICE}",
    ]
    listening = set()
    with open("report.json", "w") as report, psutil.Popen(line, stdout=report) as process:
        while process.poll() is None:
            try:
                sockets = [
                    one for child in [process, *process.children(True)] for one in child.net_connections()
                ]
                listening |= {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN}
                process.wait(0.1)
            except psutil.Error:
                pass
    assert listening == ({"127.0.0.1"} if own else set())
    assert json.loads(Path("report.json").read_text())["images"] == 12 and content("block.db") == local


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (tiepoint.wallis, {"window": 31}),
        (tiepoint.convolve, {"gaussian": 3}),
        (tiepoint.convolve, {"kernel": np.arange(12).reshape(3, 4) / 66, "border": "wrap"}),
        (tiepoint.convolve, {"kernel": np.eye(5) / 5, "border": "constant"}),
        (tiepoint.upscale, {}),
        (tiepoint.upscale, {"factor": 4}),
        (lambda image, **options: tiepoint.lapped(image, **options).coefficients, {"block": 16}),
        (
            lambda image, **options: tiepoint.lapped_inverse(image[:192, :296], **options),
            {"size": (290, 190)},
        ),
    ],
)
@pytest.mark.parametrize("bands", [1, 2, 3])
def test_filters_leave_no_seams_in_dask_arrays(pair, function, options, bands):
    image = np.dstack([*pair, pair[0][::-1]])[:203, :301, :bands].squeeze()
    lazy, whole = function(da.from_array(image, chunks=50), **options), function(image, **options)
    assert isinstance(lazy, da.Array) and (lazy.shape, lazy.dtype) == (whole.shape, whole.dtype)
    assert_allclose(lazy.compute(), whole, atol=1e-3)


def test_filters_run_on_workers(client, pair):
    lazy = tiepoint.wallis(da.from_array(pair[0], chunks=128), device=DEVICE)
    assert_array_equal(client.compute(lazy).result(), tiepoint.wallis(pair[0], device=DEVICE))


def test_each_worker_of_a_machine_gets_a_gpu_of_its_own():
    def first_choices(lists):
        visible = {f"tcp://127.0.0.1:{7000 + number}": gpus for number, gpus in enumerate(lists)}
        ranks = tiepoint.dask._cluster._gpu_ranks(visible)
        return [(gpus or "0,1,2,3").split(",")[ranks[address]] for address, gpus in visible.items()]

    as_dask_cuda_rotates = ["0,1,2,3", "1,2,3,0", "2,3,0,1", "3,0,1,2"]
    for lists in (as_dask_cuda_rotates, [None] * 4, ["0,1", "0,1", "2,3", "2,3"]):
        assert first_choices(lists) == ["0", "1", "2", "3"]
