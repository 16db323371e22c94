"""Arrays of CuPy and PyTorch. With TIEPOINT_REQUIRE_CUDA=1 a missing GPU or library fails."""

import gc
import importlib
import os
import pickle

import numpy as np
import pytest
import scenes
import tiepoint
from numpy.testing import assert_allclose, assert_array_equal

FILTERS = {
    "wallis": tiepoint.wallis,
    "convolve": lambda image, **settings: tiepoint.convolve(image, gaussian=2, **settings),
    "fft": lambda image, **settings: tiepoint.convolve(
        image, np.eye(41), method="fft", border="wrap", **settings
    ),
    "upscale": lambda image, **settings: tiepoint.upscale(image, factor=4, **settings),
    "lapped": lambda image, **settings: tiepoint.lapped(image, **settings).coefficients,
    "inverse": lambda image, **settings: tiepoint.lapped_inverse(
        image[:96, :128], size=(125, 90), **settings
    ),
}


@pytest.fixture(params=["cupy", "torch"])
def library(request):
    if os.environ.get("TIEPOINT_REQUIRE_CUDA") == "1":
        return importlib.import_module(request.param)
    if not any(device["usable"] for device in tiepoint.devices()[1:]):
        pytest.skip("no GPU")
    return pytest.importorskip(request.param)


def up(library, array):
    return library.asarray(array) if library.__name__ == "cupy" else library.asarray(array, device="cuda")


def down(library, array):
    assert type(array).__module__.startswith(library.__name__) and array.__dlpack_device__() == (2, 0)
    return array.get() if library.__name__ == "cupy" else array.cpu().numpy()


@pytest.mark.parametrize("method", ["sift", "ncc"])
def test_a_pair_on_the_gpu_is_matched_as_from_the_host(library, pair, method):
    found = tiepoint.match(*(up(library, image) for image in pair), method=method)
    expected = tiepoint.match(*pair, method=method, device="cuda")
    assert found.device == "cuda:0" and len(expected.points_a) > 50
    assert_array_equal(down(library, found.points_b), expected.points_b)
    assert found._repr_png_().startswith(b"\x89PNG")
    assert_array_equal(down(library, pickle.loads(pickle.dumps(found)).points_a), expected.points_a)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_filters_give_what_they_give_from_the_host(library, pair, name, dtype):
    colour = np.dstack([*pair, pair[0][::-1]]).astype(dtype)
    for view in (
        lambda image: image,
        lambda image: image[3:204, 5::2, 1],
        lambda image: image.swapaxes(0, 1),
    ):
        found, expected = FILTERS[name](view(up(library, colour))), FILTERS[name](view(colour), device="cuda")
        assert down(library, found).dtype == expected.dtype
        assert_allclose(down(library, found), expected, rtol=1e-4, atol=1e-2)


def test_other_operations_answer_on_the_gpu(library, pair, scans):
    points = scans[0][0][:3000]
    assert_array_equal(
        down(library, tiepoint.sift(up(library, pair[0])).descriptors),
        tiepoint.sift(pair[0], device="cuda").descriptors,
    )
    assert_array_equal(
        down(library, tiepoint.histogram(up(library, pair[0])).counts), tiepoint.histogram(pair[0]).counts
    )
    assert down(library, tiepoint.fpfh(up(library, points), 1)).shape == (3000, 33)
    assert down(
        library, tiepoint.subdivide(*(up(library, part) for part in scenes.OCTAHEDRON)).vertices
    ).shape == (18, 3)


def test_work_on_the_callers_stream_is_waited_for(library):
    tiepoint.convolve(up(library, np.zeros((64, 64), "f4")), [[1.0]])
    stream = (
        library.cuda.Stream(non_blocking=True)
        if library.__name__ == "cupy"
        else library.cuda.stream(library.cuda.Stream())
    )
    with stream:
        image = up(library, np.zeros((8192, 8192), "f4"))
        for _ in range(300):
            image += 1
        assert (down(library, tiepoint.convolve(image, [[1.0]])) == 300).all()


def test_a_result_outlives_its_context(library, pair):
    found = tiepoint.upscale(up(library, pair[0]))
    tiepoint.release()
    gc.collect()
    tiepoint.upscale(up(library, pair[1]))
    assert_array_equal(down(library, found)[::2, ::2], pair[0])


def test_a_wrong_device_or_type_is_named(library, pair):
    with pytest.raises(ValueError, match="image: expected .* on cpu"):
        tiepoint.sift(up(library, pair[0]), device="cpu")
    with pytest.raises(TypeError, match="image: expected"):
        tiepoint.sift(up(library, pair[0].astype("c8")))
