"""The benchmark's results as Markdown tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

TITLES = {
    "sift": "SIFT, mosaic",
    "descriptors": "Matching, 32,768² descriptors",
    "descriptors-8k": "Matching, 8,192² descriptors",
    "pair": "Pair to tie points",
    "pair-wallis": "Pair, `--wallis on`",
    "wallis": "Wallis, 8192²",
    "harris": "Harris with suppression, 8192²",
    "correlation": "Correlation, 10,000 points, ±32 px",
    "scene": "Texture to tie points, `--method ncc`",
    "histogram": "Histogram, 8192², 8 bits",
    "histogram-flat": "The same, flat",
    "histogram-16": "The same, 16 bits",
    "convolve-7": "Convolution, 4096², 7 × 7",
    "convolve-31": "The same, 31 × 31",
    "convolve-127": "The same, 127 × 127",
    "convolve-direct": "The same, 31 × 31, direct",
    "convolve-separable": "The same, 31 × 31, separable",
    "convolve-fft": "The same, 511 × 511",
    "lapped": "Lapped transform, 8192²",
    "lapped-inverse": "Its inverse",
    "upscale": "Upscaling, 1920 × 1080",
    "swarm-align": "Swarm alignment, 4,096 particles",
    "fpfh": "Index, normals and FPFH, terrain",
    "icp": "Point-to-plane ICP, terrain, 20 steps",
    "scan-pair": "Scan pair to verdict",
    "loop": "Loop, 96 M triangles",
    "loop-6m": "Loop, 6 M triangles",
    "butterfly": "Butterfly, 96 M triangles",
    "sqrt3": "√3, 115 M triangles",
    "hull": "Hull and its mesh, 512³",
    "sirt": "SIRT, 512³, one iteration",
    "sirt-slab": "The same, 32 slices",
    "dense": "Dense cloud, 6 photos of 640 × 480",
}
# Gains over serial code that earlier CUDA studies reported, on their own hardware and sizes.
PUBLISHED_GAINS = {
    "sift": 27,
    "pair-wallis": 39,
    "wallis": 100,
    "harris": 60,
    "correlation": 20,
    "scene": 37,
    "histogram": 17,
    "convolve-127": 40,
    "upscale": 85.6,
    "fpfh": 12,
    "sirt": "22 to 50",
}


@dataclass(frozen=True)
class Ours:
    """One line of `tiepoint-bench`."""

    operation: str
    input: str
    device: str
    threads: int
    resident_ms: float | None
    host_ms: float
    found: str
    stages_ms: dict[str, float]
    share: str | None

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def ms(self) -> float:
        """A GPU starts with its data; the CPU makes the whole call, as its peers do."""
        return self.resident_ms if self.on_gpu and self.resident_ms is not None else self.host_ms


@dataclass(frozen=True)
class Theirs:
    name: str
    operation: str
    on_gpu: bool
    ms: float
    found: str


def figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def against_peers(title: str, ours: list[Ours], theirs: list[Theirs]) -> str:
    def row(own: Ours) -> list[str]:
        peers = [peer for peer in theirs if (peer.operation, peer.on_gpu) == (own.operation, own.on_gpu)]
        named = (f"{peer.name}: {figure(peer.ms)}" + (peer.found and f" ({peer.found})") for peer in peers)
        gain = figure(min(peer.ms for peer in peers) / own.ms) if peers else ""
        return [TITLES[own.operation], figure(own.ms), own.found, "; ".join(named), gain]

    return table(title, ["Work", "tiepoint, ms", "Found", "Peer, ms", "Times faster"], map(row, ours))


def against_one_thread(gpu: list[Ours], serial: list[Ours]) -> str:
    def row(gpu: Ours, one: Ours) -> list[str]:
        resident = figure(one.host_ms / gpu.resident_ms) if gpu.resident_ms else ""
        published = str(PUBLISHED_GAINS.get(gpu.operation, ""))
        return [
            TITLES[gpu.operation],
            figure(one.host_ms),
            figure(gpu.host_ms),
            resident,
            figure(one.host_ms / gpu.host_ms),
            published,
        ]

    header = [
        "Work",
        "One thread, ms",
        "GPU with transfers, ms",
        "Gain",
        "Gain with transfers",
        "Published gain",
    ]
    return table("The GPU against one CPU thread", header, map(row, gpu, serial))


def against_limits(gpu: list[Ours]) -> str:
    rows = ([TITLES[own.operation], figure(own.ms), own.share] for own in gpu if own.share)
    return table("The GPU against its limits", ["Work", "ms", "Share of the limit"], rows)


def sweep(ours: list[Ours]) -> str:
    runs: dict[tuple[str, str], list[Ours]] = {}
    for own in ours:
        runs.setdefault((own.operation, own.input), []).append(own)

    def row(cpu: Ours, gpu: Ours | None = None) -> list[str]:
        if gpu is None:
            return [cpu.operation, cpu.input, figure(cpu.host_ms)]
        resident = figure(cpu.host_ms / gpu.resident_ms) if gpu.resident_ms else ""
        return [*row(cpu), figure(gpu.host_ms), figure(cpu.host_ms / gpu.host_ms), resident]

    of_gpu = ["GPU", "Gain", "Gain without transfers"] if any(own.on_gpu for own in ours) else []
    return table(
        "Sweep, host to host, ms", ["Work", "Input", "CPU", *of_gpu], (row(*run) for run in runs.values())
    )
