import contextlib
import inspect
import warnings

import numpy as np
import pytest
import scenes
import tiepoint

IMAGE, CLOUD = scenes.texture(64, 64), np.random.default_rng(0).random((200, 3))
VERTICES, TRIANGLES = scenes.OCTAHEDRON


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: tiepoint.match(IMAGE, IMAGE[0]), ValueError, r"b: expected the shape \(height, width\)"),
        (lambda: tiepoint.match(IMAGE * 1j, IMAGE), TypeError, "a: expected .* real numbers"),
        (lambda: tiepoint.match(None, IMAGE), TypeError, "a: expected"),
        (lambda: tiepoint.match(np.stack([IMAGE] * 3), IMAGE), ValueError, "bands first"),
        (lambda: tiepoint.match(IMAGE, IMAGE, model="best"), ValueError, "model: expected one of 'auto'"),
        (lambda: tiepoint.match(IMAGE, IMAGE, mask=IMAGE[:9]), ValueError, "mask"),
        (lambda: tiepoint.match(IMAGE, "none.png"), FileNotFoundError, "none.png"),
        (lambda: tiepoint.match_all("none", "block.db"), FileNotFoundError, "none"),
        (lambda: tiepoint.register(CLOUD, "none.las"), FileNotFoundError, "none.las"),
        (lambda: tiepoint.train_asm("none.csv", "own.asm"), FileNotFoundError, "none.csv"),
        (lambda: tiepoint.sift(IMAGE, device="tpu"), ValueError, "device: "),
        (lambda: tiepoint.sift(IMAGE, device="cuda:99"), RuntimeError, "driver|GPU|cuda:99"),
        (lambda: tiepoint.sift(IMAGE, thread=2), TypeError, "unexpected keyword argument 'thread'"),
        (lambda: tiepoint.sift(IMAGE, memory="much"), ValueError, "memory: "),
        (lambda: tiepoint.wallis(IMAGE, window=4), ValueError, "window"),
        (lambda: tiepoint.wallis(IMAGE, window="wide"), TypeError, "window: "),
        (lambda: tiepoint.convolve(IMAGE), ValueError, "kernel or gaussian"),
        (lambda: tiepoint.register(CLOUD.T, CLOUD), ValueError, r"source: expected the shape \(N, 3\)"),
        (lambda: tiepoint.register(CLOUD, CLOUD, init=np.eye(3)), ValueError, r"init: .*\(4, 4\)"),
        (lambda: tiepoint.subdivide(VERTICES), TypeError, "triangles: "),
        (lambda: tiepoint.subdivide(VERTICES, TRIANGLES - 1), ValueError, "triangles: .* 0 to 5"),
        (lambda: tiepoint.subdivide(VERTICES, TRIANGLES.astype("u4") + 1), ValueError, "vert"),
        (lambda: tiepoint.subdivide(VERTICES, TRIANGLES / 1), TypeError, "triangles: expected integers"),
        (lambda: tiepoint.sirt(scenes.tilts()[0], [0, 5]), ValueError, "angles"),
        (lambda: tiepoint.swarm(lambda points: [0], (0, 1), dimensions=2), ValueError, "function's result"),
    ],
)
def test_the_error_names_the_cause(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


GOOD = {
    "match": {"a": IMAGE, "b": IMAGE},
    "align": {"a": IMAGE[:40, :40], "b": IMAGE[:40, :40], "model": "rigid"},
    **dict.fromkeys(["sift", "harris", "histogram", "wallis", "upscale", "lapped"], {"image": IMAGE}),
    "convolve": {"image": IMAGE, "gaussian": 1},
    "lapped_inverse": {"coefficients": IMAGE},
    "register": {"source": CLOUD, "target": CLOUD},
    "register_all": {"scans": [CLOUD, CLOUD]},
    "clean": {"cloud": CLOUD},
    "fpfh": {"cloud": CLOUD, "radius": 0.2},
    "subdivide": {"vertices": VERTICES, "triangles": TRIANGLES},
    "landmarks": {"photo": IMAGE},
    "face": {"front": IMAGE},
    "hull": dict(zip(["masks", "cameras"], scenes.silhouettes(), strict=True), resolution=8),
    "sirt": dict(zip(["tilts", "angles"], scenes.tilts(), strict=True), iterations=1),
    "swarm": {"function": "sphere", "steps": 2},
}
ODD = [
    None,
    0,
    -1,
    2**40,
    2**64 - 1,
    1e308,
    np.nan,
    -np.inf,
    "",
    "\0",
    b"x",
    [],
    (0, 0),
    (2**63, 2**63),
    {},
    object(),
]
ODD += [
    np.full(shape, value)
    for shape in [(0, 3), (1, 1), (4, 4), (9, 3), (2, 9, 3)]
    for value in (0, np.nan, 1e300)
]


@pytest.mark.parametrize("name", GOOD)
def test_no_value_of_any_argument_panics(name, capfd):
    function = getattr(tiepoint, name)
    keywords = [*inspect.signature(function).parameters][:-1] + ["threads", "memory", "seed"]
    expected = (ValueError, TypeError, OSError, MemoryError, tiepoint.NoReliableResult)
    for keyword in keywords:
        for value in ODD:
            with contextlib.suppress(*expected), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    function(**{"device": "cpu", **GOOD[name], keyword: value})
                except RuntimeError as error:
                    pytest.fail(f"{keyword}={value!r}: {error}: {capfd.readouterr().err}")
    assert "panicked" not in capfd.readouterr().err
