import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scenes
import tiepoint

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def heeding_ctrl_c():
    """A shell starts its background jobs with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def sample():
    return sorted((ROOT / "sample").glob("*.tif"))


@pytest.fixture(scope="session")
def pair():
    """B is A, moved 23 pixels left and 11 up."""
    ground = scenes.texture(340, 440)
    return ground[:320, :400].copy(), ground[11:331, 23:423].copy()


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return scenes.flight(tmp_path_factory.mktemp("photos"), 12)


@pytest.fixture(scope="session")
def hills(tmp_path_factory):
    """A folder with `photos` of `scenes.Hills`, their true `cameras` and their `gcp_list.txt`."""
    folder = tmp_path_factory.mktemp("hills")
    (folder / "photos").mkdir()
    for number in range(scenes.Hills.COUNT):
        np.save(folder / "photo.npy", scenes.Hills.photo(number))
        with pytest.warns(tiepoint.ResultWarning, match="JPEG compression"):
            tiepoint.convert(folder / "photo.npy", folder / f"photos/{number}.jpg")
    points = scenes.Hills.ground(np.array([-2, 10, -2, 10, 4, 6.0]), np.array([-1, -1, 6, 6, 2, 4.0]))
    (folder / "gcp_list.txt").write_text("\n".join(["EPSG:32632", *scenes.Hills.control(points)]))
    scenes.Hills.write_cameras(folder / "cameras")
    return folder


@pytest.fixture(scope="session")
def scans():
    return scenes.stations(3)


@pytest.fixture(scope="session")
def command():
    """The JSON of a command line."""

    def run(*words, status=0):
        line = [sys.executable, "-m", "tiepoint", *map(str, words), "--json", "--device=cpu"]
        done = subprocess.run(line, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="session")
def portraits(tmp_path_factory):
    """A painted head, from the front and turned."""
    folder = tmp_path_factory.mktemp("head")
    painter = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/tiepoint-bench"
    subprocess.run([painter, "--on=cpu/2", "--head", "--save", folder], check=True)
    return [np.ascontiguousarray(tiepoint.read_image(path)[::4, ::4]) for path in sorted(folder.iterdir())]
