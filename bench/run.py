"""Times tiepoint beside each peer that is installed, on the same input and threads, and prints the tables."""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import blocks
import commands
import faces
import large
import numpy as np
import tables
from filter_peers import FILTER_PEERS
from large import output
from mesh_peers import MESH_PEERS
from peers import PEERS, Call
from scan_peers import SCAN_PEERS
from tables import Ours, Theirs
from volume_peers import VOLUME_PEERS

ROOT = Path(__file__).resolve().parent.parent
# As in crates/bench/src/clock.rs.
PATIENCE_S, FEWEST_RUNS, MOST_RUNS = 0.7, 3, 41
# Ends the name of an operation's plain reference, which is shown as its peer.
PLAIN = "-plain"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        help="holds images/, clouds/, meshes/, faces/ and volumes/ (default: generated scenes)",
    )
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument(
        "--cards", help="the devices that stand for the GPU with --large, such as cuda:0,cuda:1"
    )
    parser.add_argument("--only", help=f"a comma list of: {', '.join(tables.TITLES)}")
    parser.add_argument("--sweep", action="store_true", help="also time each operation at four sizes")
    parser.add_argument(
        "--large",
        choices=[
            "commands",
            "blocks",
            "colmap",
            "sharing",
            "scenes",
            "filters",
            "surveys",
            "faces",
            "volumes",
            "python",
        ],
        help="only time whole commands (needs 12 GB of disk)",
    )
    parser.add_argument(
        "--binaries", type=Path, help="a folder with tiepoint and tiepoint-bench (default: build them)"
    )
    return parser.parse_args()


def build() -> Path:
    manifest = ("--manifest-path", ROOT / "Cargo.toml")
    output("cargo", "build", "--release", *manifest)
    return (
        Path(
            json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1", *manifest))[
                "target_directory"
            ]
        )
        / "release"
    )


def median_ms(call: Call) -> float:
    times: list[float] = []
    while len(times) < FEWEST_RUNS or (len(times) < MOST_RUNS and sum(times) < PATIENCE_S):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def time_peers(inputs: Path, threads: int, has_gpu: bool) -> Iterator[Theirs]:
    for peer in PEERS + FILTER_PEERS + SCAN_PEERS + MESH_PEERS + VOLUME_PEERS:
        files = sorted(inputs.glob(f"{peer.operation}-?.npy"))
        if not files or (peer.on_gpu and not has_gpu):
            continue
        try:
            call = peer.prepare([np.load(file) for file in files], threads)
        except ImportError as error:
            print(f"{peer.name} is left out: {error}", file=sys.stderr)
            continue
        found = call()
        print(f"timing {peer.name}", file=sys.stderr)
        yield Theirs(peer.name, peer.operation, peer.on_gpu, median_ms(call) / peer.repeats, found)


def main() -> None:
    options = parse()
    binaries, threads = options.binaries or build(), options.threads
    cpu, *cards = (
        one
        for one in json.loads(output(binaries / "tiepoint", "devices", "--json"))["devices"]
        if one["usable"]
    )
    devices = [
        f"cpu/{threads}",
        *(f"{options.large and options.cards or card['name']}/{threads}" for card in cards[:1]),
    ]
    if options.large == "faces":
        print(faces.report(binaries, options.data, devices))
        return
    if options.large == "python":
        import cluster  # It needs the installed package, and Dask.

        print(cluster.report(binaries, devices))
        return
    if options.large == "colmap":
        print(blocks.against_peer(binaries, options.data, devices[0]))
        return
    if options.large:
        reports: dict[str, Callable[[Path, list[str]], str]] = {
            "commands": partial(commands.report, data=options.data),
            "blocks": blocks.flights,
            "sharing": large.sharing,
            "scenes": large.scenes,
            "filters": large.filters,
            "surveys": large.surveys,
            "volumes": partial(large.volumes, data=options.data),
        }
        print(reports[options.large](binaries, devices))
        return
    passed = [f"--{name}={value}" for name in ("data", "only") if (value := getattr(options, name))]

    def time_ours(on: list[str], *more: object) -> list[Ours]:
        lines = output(binaries / "tiepoint-bench", "--on", ",".join(on), *passed, *more).splitlines()
        return [Ours(**json.loads(line)) for line in lines]

    with tempfile.TemporaryDirectory() as inputs:
        ours = time_ours([*devices, "cpu/1"] if cards and threads > 1 else devices, "--save", inputs)
        theirs = list(time_peers(Path(inputs), threads, bool(cards)))
    plain = [own for own in ours if own.operation.endswith(PLAIN)]
    theirs += [
        Theirs("Plain reference", own.operation.removesuffix(PLAIN), False, own.ms, "") for own in plain
    ]
    ours = [own for own in ours if own not in plain]
    on_cpu = [[own for own in ours if not own.on_gpu and own.threads == count] for count in (threads, 1)]
    if cards:
        on_gpu = [own for own in ours if own.on_gpu]
        print(tables.against_peers(f"GPU: {cards[0]['description']}", on_gpu, theirs))
        print(tables.against_one_thread(on_gpu, on_cpu[1]))
        print(tables.against_limits(on_gpu))
    print(tables.against_peers(f"CPU: {cpu['description']}; {threads} in use", on_cpu[0], theirs))
    if options.sweep:
        print(tables.sweep(time_ours(devices, "--sweep")))


if __name__ == "__main__":
    main()
