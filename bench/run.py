"""Times tiepoint beside each peer that is installed, on the same input and threads.

It prints each row as it ends, and then the tables. By default it times the GPU, or else the CPU.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import blocks
import commands
import dense
import faces
import large
import numpy as np
import poses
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
        help="holds images/, photos/, clouds/, meshes/, faces/ and volumes/ (default: generated scenes)",
    )
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument(
        "--gpus", help="the devices that stand for the GPU with --large, such as cuda:0,cuda:1"
    )
    parser.add_argument("--only", help=f"a comma list of: {', '.join(tables.TITLES)}")
    parser.add_argument(
        "--all",
        action="store_true",
        help="also time the CPU and its peers, one thread, and the plain references",
    )
    parser.add_argument("--sweep", action="store_true", help="also time each operation at four sizes")
    parser.add_argument(
        "--large",
        choices=[
            "commands",
            "blocks",
            "colmap",
            "sfm",
            "mappers",
            "bundle",
            "dense",
            "patchmatch",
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
        "--blocks", type=Path, nargs="+", help="folders with images/ and cameras/, for --large patchmatch"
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


def time_peers(inputs: Path, threads: int, ours: list[Ours]) -> Iterator[Theirs]:
    """Those that have one of our rows to stand beside."""
    rows = {(own.operation, own.on_gpu) for own in ours}
    for peer in PEERS + FILTER_PEERS + SCAN_PEERS + MESH_PEERS + VOLUME_PEERS:
        files = sorted(inputs.glob(f"{peer.operation}-?.npy"))
        if (peer.operation, peer.on_gpu) not in rows:
            continue
        try:
            call = peer.prepare([np.load(file) for file in files], threads)
        except ImportError as error:
            print(f"{peer.name} is left out: {error}", file=sys.stderr)
            continue
        found = call()
        theirs = Theirs(peer.name, peer.operation, peer.on_gpu, median_ms(call) / peer.repeats, found)
        show(theirs.operation, theirs.name, theirs.ms, found)
        yield theirs


def time_ours(*command: object) -> Iterator[Ours]:
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as bench:
        for own in (Ours(**json.loads(line)) for line in bench.stdout or ()):
            show(own.operation, f"tiepoint, {own.input}, {own.device}/{own.threads}", own.ms, own.found)
            yield own
    if bench.returncode:
        raise subprocess.CalledProcessError(bench.returncode, bench.args)


def show(operation: str, who: str, ms: float, found: str) -> None:
    print(f"{operation:<20}{tables.figure(ms):>9} ms  {who}" + (found and f": {found}"), flush=True)


def main() -> None:
    options = parse()
    binaries, threads = options.binaries or build(), options.threads
    cpu, *gpus = (
        one
        for one in json.loads(output(binaries / "tiepoint", "devices", "--json"))["devices"]
        if one["usable"]
    )
    devices = [
        f"cpu/{threads}",
        *(f"{options.large and options.gpus or gpu['name']}/{threads}" for gpu in gpus[:1]),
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
            "sfm": poses.flights,
            "mappers": partial(poses.mappers, data=options.data),
            "bundle": poses.bundle,
            "dense": dense.rendered,
            "patchmatch": partial(dense.against_peer, blocks=options.blocks),
            "sharing": large.sharing,
            "scenes": large.scenes,
            "filters": large.filters,
            "surveys": large.surveys,
            "volumes": partial(large.volumes, data=options.data),
        }
        print(reports[options.large](binaries, devices))
        return
    passed = [f"--{name}={value}" for name in ("data", "only") if (value := getattr(options, name))]
    bench = [binaries / "tiepoint-bench", *passed]
    if options.all:
        on = [*devices, "cpu/1"] if gpus and threads > 1 else devices
        bench.append("--plain")
    else:
        on = devices[-1:]
    with tempfile.TemporaryDirectory() as inputs:
        ours = list(time_ours(*bench, "--on", ",".join(on), "--save", inputs))
        theirs = list(time_peers(Path(inputs), threads, ours))
    print()
    plain = [own for own in ours if own.operation.endswith(PLAIN)]
    theirs += [
        Theirs("Plain reference", own.operation.removesuffix(PLAIN), False, own.ms, "") for own in plain
    ]
    ours = [own for own in ours if own not in plain]
    on_cpu = [[own for own in ours if not own.on_gpu and own.threads == count] for count in (threads, 1)]
    if gpus:
        on_gpu = [own for own in ours if own.on_gpu]
        print(tables.against_peers(f"GPU: {gpus[0]['description']}", on_gpu, theirs))
        print(tables.against_limits(on_gpu))
        if options.all:
            print(tables.against_one_thread(on_gpu, on_cpu[1]))
    if on_cpu[0]:
        print(tables.against_peers(f"CPU: {cpu['description']}; {threads} in use", on_cpu[0], theirs))
    if options.sweep:
        print(tables.sweep(list(time_ours(*bench, "--on", ",".join(devices), "--sweep"))))


if __name__ == "__main__":
    main()
