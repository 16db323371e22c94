"""The other libraries' histograms, convolutions and block transforms. See `peers`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from peers import Array, Call, Peer, opencv

BLOCK = 8
HISTOGRAMS = ("histogram", "histogram-flat", "histogram-16")
CONVOLUTIONS = ("convolve-7", "convolve-31", "convolve-127")


def silent(work: Callable[[], Any], wait: Callable[[], Any] = lambda: None) -> Call:
    def call() -> str:
        work()
        wait()
        return ""

    return call


def on_gpu(work: Callable[..., Any], inputs: list[Array]) -> Call:
    import cupy

    arrays = [cupy.asarray(array) for array in inputs]
    return silent(lambda: work(*arrays), cupy.cuda.Device().synchronize)


def opencv_histogram(inputs: list[Array], threads: int) -> Call:
    cv2, bins = opencv(threads), np.iinfo(inputs[0].dtype).max + 1
    return silent(lambda: cv2.calcHist(inputs, [0], None, [bins], [0, bins]))


def cupy_histogram(inputs: list[Array], _threads: int) -> Call:
    import cupy

    return on_gpu(lambda image: cupy.bincount(image.ravel()), inputs)


def opencv_convolve(inputs: list[Array], threads: int) -> Call:
    cv2, (image, kernel) = opencv(threads), inputs
    return silent(lambda: cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_REFLECT))


def cupy_direct(inputs: list[Array], _threads: int) -> Call:
    from cupyx.scipy.ndimage import convolve

    return on_gpu(convolve, inputs)


def cupy_fft(inputs: list[Array], _threads: int) -> Call:
    from cupyx.scipy.signal import fftconvolve

    return on_gpu(lambda image, kernel: fftconvolve(image, kernel, "same"), inputs)


def in_blocks(image: Array) -> Array:
    return image.reshape(len(image) // BLOCK, BLOCK, -1, BLOCK)


def scipy_dct(inputs: list[Array], threads: int) -> Call:
    """The plain block DCT, which is less than tiepoint does."""
    from scipy.fft import dctn

    return silent(lambda: dctn(in_blocks(inputs[0]), axes=(1, 3), norm="ortho", workers=threads))


def cupy_dct(inputs: list[Array], _threads: int) -> Call:
    from cupyx.scipy.fft import dctn

    return on_gpu(lambda image: dctn(in_blocks(image), axes=(1, 3), norm="ortho"), inputs)


FILTER_PEERS = [
    *(Peer("OpenCV calcHist", name, False, opencv_histogram) for name in HISTOGRAMS),
    *(Peer("CuPy bincount", name, True, cupy_histogram) for name in HISTOGRAMS),
    *(Peer("OpenCV filter2D", name, False, opencv_convolve) for name in CONVOLUTIONS),
    Peer("CuPy ndimage", "convolve-7", True, cupy_direct),
    *(Peer("CuPy fftconvolve", name, True, cupy_fft) for name in CONVOLUTIONS),
    Peer("SciPy dctn, no overlap", "lapped", False, scipy_dct),
    Peer("CuPy dctn, no overlap", "lapped", True, cupy_dct),
]
