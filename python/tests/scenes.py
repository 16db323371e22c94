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


class Hills:
    """Vertical colour photos of hills, in two strips. The ground is red in the west and blue in the east."""

    SIZE, FOCAL, COUNT = (400, 300), 400, 6
    CENTRES = np.array([[4 * (n % 3), 5 * (n // 3), 20 + n % 2] for n in range(COUNT)], float)
    RED, BLUE = np.array([[1, 0.6, 0.5], [0.5, 0.6, 1]])

    @staticmethod
    def ground(x, y):
        return np.stack([x, y, 1.5 * np.sin(x / 2) * np.cos(y / 3)], axis=-1)

    @classmethod
    def pixel(cls, number, point):
        x, y, z = point - cls.CENTRES[number]
        return cls.FOCAL * np.array([x, -y]) / -z + np.array(cls.SIZE) / 2 - 0.5

    @classmethod
    def photo(cls, number):
        (width, height), centre, pattern = cls.SIZE, cls.CENTRES[number], texture(640, 720)
        rows, columns = np.indices((height, width)) + 0.5
        slopes, depth = np.array([columns - width / 2, height / 2 - rows]) / cls.FOCAL, centre[2]
        for _ in range(20):
            x, y = centre[:2, None, None] + slopes * depth
            depth = centre[2] - cls.ground(x, y)[..., 2]
        (row, down), (column, across) = np.divmod(20 * y + 270, 1), np.divmod(20 * x + 280, 1)
        level = sum(
            pattern[row.astype(int) + i, column.astype(int) + j] * abs(1 - i - down) * abs(1 - j - across)
            for i, j in np.ndindex(2, 2)
        )
        return (level[..., None] * np.where(x[..., None] < 4, cls.RED, cls.BLUE)).astype(np.uint8)

    @classmethod
    def write_cameras(cls, folder):
        """As a COLMAP model in text. Each is rotated half a turn about x, so that it looks down."""
        folder.mkdir()
        (width, height), centres = cls.SIZE, enumerate(cls.CENTRES)
        camera = f"1 SIMPLE_PINHOLE {width} {height} {cls.FOCAL} {width / 2} {height / 2}"
        images = [f"{number} 0 1 0 0 {-x} {y} {z} 1 {number}.jpg\n\n" for number, (x, y, z) in centres]
        (folder / "cameras.txt").write_text(camera)
        (folder / "images.txt").write_text("".join(images))

    @classmethod
    def control(cls, points):
        """The rows of a list in OpenDroneMap's layout, with the ground's origin at (500000, 5000000, 0)."""
        for index, point in enumerate(points):
            for number in range(cls.COUNT):
                (x, y), (east, north, up) = cls.pixel(number, point), point + [500_000, 5_000_000, 0]
                if 0 < x < cls.SIZE[0] - 1 and 0 < y < cls.SIZE[1] - 1:
                    yield f"{east:.3f} {north:.3f} {up:.3f} {x:.2f} {y:.2f} {number}.jpg P{index}"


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
