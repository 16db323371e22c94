"""Seeded inputs whose answers are known."""

import numpy as np

OCTAHEDRON = (
    np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]], np.float32),
    np.array([[0, 2, 4], [2, 1, 4], [1, 3, 4], [3, 0, 4], [2, 0, 5], [1, 2, 5], [3, 1, 5], [0, 3, 5]]),
)


def texture(height, width, seed=0):
    noise = np.fft.rfft2(np.random.default_rng(seed).normal(size=(height, width)))
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    field = np.fft.irfft2(noise * np.exp(-((frequency / 0.15) ** 2)) / (frequency + 0.02), (height, width))
    return (128 + 45 * field / field.std()).clip(0, 255).astype(np.uint8)


def flight(folder, count):
    ground = texture(400, 480 + 120 * count)
    for number in range(count):
        photo = ground[10 * (number % 3) :, 120 * number :][:360, :480]
        (folder / f"{number:02}.pgm").write_bytes(b"P5 480 360 255\n" + photo.tobytes())
    return folder


def stations(count):
    """Scans of hills that overlap by more than half, each with its `world_from_scan`."""
    random = np.random.default_rng(1)
    hills = random.uniform([0, 0, 0.4, -1.2], [14 + 4 * count, 14, 1.2, 1.2], (50 * count, 4))
    scans = []
    for number in range(count):
        x, y = random.uniform([4 * number, 0], [4 * number + 14, 14], (30_000, 2)).T
        z = sum(top * np.exp(-((x - u) ** 2 + (y - v) ** 2) / size**2) for u, v, size, top in hills)
        cos, sin = np.cos(number), np.sin(number)
        pose = np.array([[cos, -sin, 0, 3 * number], [sin, cos, 0, number], [0, 0, 1, 0], [0, 0, 0, 1]])
        scans.append(((np.column_stack([x, y, z]) - pose[:3, 3]) @ pose[:3, :3], pose))
    return scans


def silhouettes():
    """Masks and cameras of the unit ball."""
    intrinsics = np.array([[200, 0, 63.5], [0, 200, 63.5], [0, 0, 1]])
    mask = np.hypot(*(np.indices((128, 128)) - 63.5)) < 200 / np.sqrt(24)
    cameras = []
    for turn, tilt in zip(np.arange(12) * 0.55, [-0.9, 0, 0.9] * 4, strict=True):
        ahead = np.array([np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)])
        right = np.array([-np.sin(turn), np.cos(turn), 0])
        cameras.append((intrinsics, np.column_stack([[right, np.cross(ahead, right), ahead], [0, 0, 5]])))
    return np.stack([mask] * 12), cameras


def tilts():
    """The series of a ball of radius 10 and density 1, and its angles."""
    angles = np.arange(-60, 61, 5.0)
    depth = 2 * np.sqrt((100 - ((np.indices((32, 32)) - 15.5) ** 2).sum(0)).clip(0))
    return np.stack([depth] * len(angles)).astype(np.float32), angles
