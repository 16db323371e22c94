"""Layouts, copies, threads, signals, and how results behave."""

import inspect
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scenes
import tiepoint
from numpy.testing import assert_array_equal

LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "unaligned and read-only": lambda array: np.frombuffer(
        b"." + array.tobytes(), array.dtype, offset=1
    ).reshape(array.shape),
    "lists": lambda array: array.tolist(),
}
ENDLESS = {"function": "rastrigin", "dimensions": 1000, "steps": 1_000_000, "device": "cpu"}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same(pair, scans, layout):
    image, points = pair[0].astype(np.uint16), scans[0][0][:2000]
    assert_array_equal(tiepoint.convolve(layout(image), gaussian=1), tiepoint.convolve(image, gaussian=1))
    assert_array_equal(tiepoint.fpfh(layout(points), 1), tiepoint.fpfh(points, 1))
    assert_array_equal(
        tiepoint.subdivide(*map(layout, scenes.OCTAHEDRON)).triangles,
        tiepoint.subdivide(*scenes.OCTAHEDRON).triangles,
    )


def test_masked_pixels_have_no_data(pair):
    masked = np.ma.masked_greater(pair[0], 150)
    assert tiepoint.histogram(masked).counts.sum() == masked.count()


def test_a_contiguous_array_is_not_copied():
    script = """
import resource, numpy, tiepoint
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
image = numpy.ones((16_000, 16_000), "u1")
before = peak()
tiepoint.histogram(image, device="cpu", threads=2)
print((peak() - before) / image.nbytes)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) < 0.25


def test_a_result_is_not_copied_into_numpy(pair):
    tracemalloc.start()
    result = tiepoint.convolve(pair[0], gaussian=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.nbytes / 10 and result.flags.writeable


def test_another_thread_runs_during_a_call_and_ctrl_c_stops_it():
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        tiepoint.swarm(**ENDLESS)


def test_progress_comes_on_the_calling_thread_and_may_stop_the_call(pair):
    seen = []
    tiepoint.match(*pair, progress=lambda *news: seen.append((threading.get_ident(), *news)))
    assert {thread for thread, *_ in seen} == {threading.get_ident()}
    assert len({stage for _, stage, *_ in seen}) > 2 and all(done <= total for *_, done, total in seen)
    with pytest.raises(ZeroDivisionError):
        tiepoint.swarm(**ENDLESS, progress=lambda *_: 1 / 0)


def corners(image):
    return tiepoint.harris(image, device="cpu").points


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_get_the_same(pair):
    expected = corners(pair[0])
    with ThreadPoolExecutor(4) as threads, multiprocessing.get_context("fork").Pool(1) as forks:
        for found in [*threads.map(corners, [pair[0]] * 8), forks.apply_async(corners, pair[:1]).get(60)]:
            assert_array_equal(found, expected)
    tiepoint.release()
    assert_array_equal(corners(pair[0]), expected)


def test_results_describe_draw_and_pickle_themselves(pair, scans, photos, monkeypatch):
    monkeypatch.setattr(tiepoint._result, "_QUICK_MS", np.inf)
    calls = [
        lambda: tiepoint.match(*pair),
        lambda: tiepoint.match(*pair, preview="given.png"),
        lambda: tiepoint.histogram(pair[0]),
        lambda: tiepoint.lapped(pair[0], step=20),
        lambda: tiepoint.register(scans[1][0], scans[0][0]),
        lambda: tiepoint.subdivide(*scenes.OCTAHEDRON),
        lambda: tiepoint.hull(*scenes.silhouettes(), resolution=32),
        lambda: tiepoint.sirt(*scenes.tilts(), iterations=30),
        lambda: tiepoint.swarm("sphere", steps=20),
        lambda: tiepoint.match_all(photos, "block.db"),
    ]
    for call in calls:
        result = call()
        assert repr(result).startswith(f"{type(result).__name__}(") and len(repr(result)) < 600
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
        assert result._repr_png_().startswith(b"\x89PNG")
    assert sorted(os.listdir()) == ["block.db", "given.png"]


def test_a_refusal_pickles():
    again = pickle.loads(pickle.dumps(tiepoint.NoReliableResult("why", {"device": "cpu"})))
    assert (again.reason, again.report) == ("why", {"device": "cpu"})


def test_a_warning_points_at_the_caller():
    tiepoint.subdivide(*scenes.OCTAHEDRON, output="mesh.ply")
    with pytest.warns(tiepoint.ResultWarning) as caught:
        tiepoint.convert("mesh.ply", "points.xyz")
    assert Path(caught[0].filename).name == Path(__file__).name


def test_everything_is_documented():
    assert [name for name in tiepoint.__all__ if not inspect.getdoc(getattr(tiepoint, name))] == []


def test_importing_loads_no_driver():
    maps = subprocess.check_output(
        [sys.executable, "-c", "import tiepoint; print(open('/proc/self/maps').read())"]
    )
    assert b"_native" in maps and b"libcuda" not in maps
