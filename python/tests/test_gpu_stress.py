"""A GPU under strain. Run these alone: one of them takes nearly all of its memory."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import scenes
import tiepoint


@pytest.fixture
def cupy():
    if os.environ.get("TIEPOINT_REQUIRE_CUDA") == "1":
        return __import__("cupy")
    if not any(device["usable"] for device in tiepoint.devices()[1:]):
        pytest.skip("no GPU")
    return pytest.importorskip("cupy")


def start(*words, device="cuda", **environment):
    line = [sys.executable, "-m", "tiepoint", *map(str, words), "--json", "--device", device]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(line, env=os.environ | environment, **pipes)


def report(child):
    printed, errors = child.communicate()
    assert child.returncode == 0, errors
    return json.loads(printed)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_a_shared_damaged_or_unwritable_cache_changes_nothing(cupy, sample):
    def corners(name, cache="cache"):
        return start("harris", sample[0], "-o", name, TIEPOINT_CACHE=cache)

    racing = [corners("0.csv"), corners("1.csv")]
    assert [report(child)["device"] for child in racing] == ["cuda:0"] * 2
    entries = {path: path.read_bytes() for path in Path("cache").iterdir()}
    assert entries and all(path.suffix == ".kernel" for path in entries)
    for path, code in entries.items():
        path.write_bytes(code[: len(code) // 2] + bytes(100) + code[len(code) // 2 + 100 :][:-1])
    report(corners("2.csv"))
    assert all(len(path.read_bytes()) == len(code) for path, code in entries.items())
    report(corners("3.csv", cache="0.csv/cache"))
    assert len({Path(f"{number}.csv").read_text() for number in range(4)}) == 1


def test_ten_thousand_calls_hold_no_more_memory_than_the_first(cupy, pair, scans):
    on_gpu, points = cupy.asarray(pair[0]), scans[0][0][:3000]
    calls = [
        lambda: tiepoint.match(*pair, device="cuda"),
        lambda: tiepoint.sift(on_gpu),
        lambda: tiepoint.wallis(on_gpu),
        lambda: tiepoint.convolve(on_gpu, np.eye(41), method="fft"),
        lambda: tiepoint.upscale(on_gpu),
        lambda: tiepoint.lapped(pair[0], device="cuda"),
        lambda: tiepoint.histogram(pair[0], device="cuda"),
        lambda: tiepoint.harris(pair[0], device="cuda"),
        lambda: tiepoint.fpfh(points, 1, device="cuda"),
        lambda: tiepoint.subdivide(*scenes.OCTAHEDRON, levels=3, device="cuda"),
    ]

    def held_after(rounds):
        for call in calls * rounds:
            call()
        return np.array([-cupy.cuda.runtime.memGetInfo()[0], resident_bytes()])

    before = held_after(100)
    on_the_gpu, on_the_host = held_after(1000) - before
    print(f"grew by {on_the_gpu} bytes on the GPU and {on_the_host} on the host")
    assert on_the_gpu <= 2**22 and on_the_host <= 2**25


def test_ctrl_c_ends_a_job_and_leaves_no_file(cupy):
    np.save("a.npy", np.zeros((8000, 8000), "f4"))
    np.save("k.npy", np.random.default_rng(0).random((1501, 1501), "f4"))
    child = start("convolve", "a.npy", "--kernel", "k.npy", "--method", "direct", "-o", "b.npy")
    while not any(name.startswith(".tiepoint-") for name in os.listdir()) and child.poll() is None:
        time.sleep(0.01)
    time.sleep(1)
    child.send_signal(signal.SIGINT)
    assert child.wait() == 130 and sorted(os.listdir()) == ["a.npy", "k.npy"]


@pytest.mark.parametrize("left_mib", [100, 700, 1200])
def test_a_nearly_full_gpu_gives_the_result_or_names_the_cause(cupy, sample, left_mib):
    expected = tiepoint.match(*sample, device="cpu")
    runtime = cupy.cuda.runtime
    taken = runtime.malloc(runtime.memGetInfo()[0] - (left_mib << 20))
    try:
        child = start("match", *sample)
        printed, errors = child.communicate()
        chosen = report(start("match", *sample, "--threads", 1, device="auto"))
    finally:
        runtime.free(taken)
    print(left_mib, child.returncode, errors, chosen["device"])
    assert chosen["tie_points"] == pytest.approx(len(expected.points_a), rel=0.01)
    if child.returncode == 0:
        assert json.loads(printed)["tie_points"] == pytest.approx(len(expected.points_a), rel=0.01)
    else:
        assert child.returncode == 1 and "memory" in errors and errors.count("\n") == 1
