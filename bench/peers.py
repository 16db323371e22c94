"""The other libraries' ways to do each operation.

Each function takes the operation's inputs and returns the call to time, which returns what it found.
A peer whose library is not installed raises ImportError, and is left out.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Call = Callable[[], str]

RATIO = 0.8
PAIR_FEATURES = 10_000
WINDOW = 63


@dataclass(frozen=True)
class Peer:
    name: str
    operation: str
    on_gpu: bool
    prepare: Callable[[list[Array], int], Call]
    # How often one call does the operation.
    repeats: int = 1


def opencv(threads: int) -> Any:
    import cv2

    cv2.setNumThreads(threads)
    return cv2


def opencv_sift(inputs: list[Array], threads: int) -> Call:
    sift = opencv(threads).SIFT_create()
    return lambda: f"{len(sift.detectAndCompute(inputs[0], None)[0])} features"


def opencv_matches(cv2: Any, a: Array, b: Array) -> Array:
    """One way only, which is half of what tiepoint does."""
    pairs = cv2.BFMatcher().knnMatch(a, b, k=2)
    return np.array([(m.queryIdx, m.trainIdx) for m, second in pairs if m.distance < RATIO * second.distance])


def opencv_descriptors(inputs: list[Array], threads: int) -> Call:
    cv2 = opencv(threads)
    a, b = (rows.astype(np.float32) for rows in inputs)
    return lambda: f"{len(opencv_matches(cv2, a, b))} matches, one way"


def to_grey(cv2: Any, image: Array) -> Any:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def magsac(cv2: Any, a: list[Any], b: list[Any]) -> str:
    _, inliers = cv2.findFundamentalMat(np.array(a), np.array(b), cv2.USAC_MAGSAC, 1.0, 0.9999)
    return f"{inliers.sum()} tie points"


def opencv_pair(inputs: list[Array], threads: int) -> Call:
    cv2 = opencv(threads)
    sift = cv2.SIFT_create(PAIR_FEATURES)

    def call() -> str:
        (in_a, a), (in_b, b) = (sift.detectAndCompute(to_grey(cv2, image), None) for image in inputs)
        pairs = opencv_matches(cv2, a, b)
        return magsac(cv2, [in_a[i].pt for i in pairs[:, 0]], [in_b[i].pt for i in pairs[:, 1]])

    return call


def wallis(xp: Any, levels: Any, blur: Callable[[Any], Any]) -> None:
    values = levels.astype(xp.float32)
    mean = blur(values)
    deviation = xp.sqrt(xp.maximum(blur(values * values) - mean * mean, 0))
    xp.clip((values - mean) * (0.8 * 50) / (0.8 * deviation + 0.2 * 50) + 127.5, 0, 255).astype(xp.uint8)


def opencv_wallis(inputs: list[Array], threads: int) -> Call:
    cv2 = opencv(threads)

    def call() -> str:
        wallis(np, inputs[0], lambda values: cv2.blur(values, (WINDOW, WINDOW)))
        return ""

    return call


def cupy_wallis(inputs: list[Array], _threads: int) -> Call:
    import cupy
    from cupyx.scipy.ndimage import uniform_filter

    levels = cupy.asarray(inputs[0])

    def call() -> str:
        wallis(cupy, levels, lambda values: uniform_filter(values, WINDOW))
        cupy.cuda.Device().synchronize()
        return ""

    return call


def opencv_harris(inputs: list[Array], threads: int) -> Call:
    cv2 = opencv(threads)

    def call() -> str:
        cv2.cornerHarris(inputs[0], 5, 3, 0.04)
        return "response only"

    return call


def patches(inputs: list[Array]) -> tuple[Array, Array]:
    """The patches and windows of `correlate` in crates/bench/src/operations.rs."""
    at = 80 + 40 * np.arange((len(inputs[0]) - 96) // 40)

    def cut(image: Array, reach: int, dx: int, dy: int) -> Array:
        squares = np.lib.stride_tricks.sliding_window_view(np.pad(image, 64), (2 * reach + 1,) * 2)
        return squares[np.ix_(at + dy + 64 - reach, at + dx + 64 - reach)].reshape(-1, *squares.shape[2:])

    return cut(inputs[0], 10, 0, 0), cut(inputs[1], 42, -29, 16)


def opencv_correlation(inputs: list[Array], threads: int) -> Call:
    cv2, (templates, windows), pool = opencv(1), patches(inputs), ThreadPoolExecutor(threads)

    def count(first: int) -> int:
        share = zip(windows[first::threads], templates[first::threads], strict=True)
        return sum(cv2.minMaxLoc(cv2.matchTemplate(*two, cv2.TM_CCOEFF_NORMED))[1] > 0.8 for two in share)

    return lambda: f"{sum(pool.map(count, range(threads)))} peaks"


def torch_correlation(inputs: list[Array], _threads: int) -> Call:
    import torch

    templates, windows = (torch.from_numpy(part).cuda().float() for part in patches(inputs))

    def box(values: Any) -> Any:
        table = torch.nn.functional.pad(values.cumsum(1).cumsum(2), (1, 0, 1, 0))
        return table[:, 21:, 21:] - table[:, :-21, 21:] - table[:, 21:, :-21] + table[:, :-21, :-21]

    def call() -> str:
        t, w = (part - part.mean((1, 2), keepdim=True) for part in (templates, windows))
        products = torch.fft.irfft2(torch.fft.rfft2(w, (96, 96)) * torch.fft.rfft2(t, (96, 96)).conj())[
            :, :65, :65
        ]
        spreads = (box(w * w) - box(w) ** 2 / 441).clamp_min(1) * (t * t).sum((1, 2), keepdim=True)
        return f"{int(((products * spreads.rsqrt()).amax((1, 2)) > 0.8).sum())} peaks"

    return call


def torch_descriptors(inputs: list[Array], _threads: int) -> Call:
    import torch

    a, b = (torch.nn.functional.normalize(torch.from_numpy(rows).cuda().half()) for rows in inputs)

    def call() -> str:
        products = a @ b.T
        best, nearest = products.topk(2, dim=1)
        mutual = products.argmax(dim=0)[nearest[:, 0]] == torch.arange(len(a), device="cuda")
        return f"{int((mutual & (1 - best[:, 0] < RATIO**2 * (1 - best[:, 1]))).sum())} matches"

    return call


def kornia_image(levels: Array) -> Any:
    import kornia_rs

    return kornia_rs.image.Image.from_numpy(levels.astype(np.float32)[..., None]).to_cuda()


def kornia_sift(inputs: list[Array], _threads: int) -> Call:
    import kornia_rs

    sift, image = kornia_rs.imgproc.Sift(max_keypoints=1 << 18), kornia_image(inputs[0])
    return lambda: f"{len(sift.detect_and_compute(image)[0])} features"


def kornia_pair(inputs: list[Array], threads: int) -> Call:
    import kornia_rs

    cv2, sift = opencv(threads), kornia_rs.imgproc.Sift(n_features=PAIR_FEATURES, max_keypoints=1 << 16)

    def call() -> str:
        (in_a, a), (in_b, b) = (sift.detect_and_compute(kornia_image(to_grey(cv2, one))) for one in inputs)
        pairs = sift.match(a, b, RATIO)
        return magsac(
            cv2, *([(k[i].x, k[i].y) for i in side] for k, side in zip((in_a, in_b), pairs.T, strict=True))
        )

    return call


PEERS = [
    Peer("OpenCV", "sift", False, opencv_sift),
    Peer("OpenCV BFMatcher", "descriptors-8k", False, opencv_descriptors),
    Peer("OpenCV with MAGSAC", "pair", False, opencv_pair),
    Peer("OpenCV blur and NumPy", "wallis", False, opencv_wallis),
    Peer("OpenCV cornerHarris", "harris", False, opencv_harris),
    Peer("OpenCV matchTemplate", "correlation", False, opencv_correlation),
    Peer("PyTorch batched FFT", "correlation", True, torch_correlation),
    Peer("kornia-rs", "sift", True, kornia_sift),
    Peer("PyTorch fp16", "descriptors", True, torch_descriptors),
    Peer("kornia-rs with MAGSAC", "pair", True, kornia_pair),
    Peer("CuPy", "wallis", True, cupy_wallis),
]
