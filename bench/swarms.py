"""What several swarms gain over one at equal evaluations, beside CMA-ES. Needs `cma`."""

import argparse
import json
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import tables
from large import output
from numpy.typing import NDArray

Floats = NDArray[np.float64]
DIMENSIONS, EVALUATIONS = 30, 256_000
# A run that gets below this has solved the problem.
SOLVED = 1e-8
# The usual bound, and the value of each row of points that are counted from the minimum.
FUNCTIONS: dict[str, tuple[float, Callable[[Floats], Floats]]] = {
    "sphere": (100, lambda z: np.sum(z**2, axis=1)),
    "rosenbrock": (
        30,
        lambda z: np.sum(100 * (z[:, 1:] + 1 - (z[:, :-1] + 1) ** 2) ** 2 + z[:, :-1] ** 2, axis=1),
    ),
    "rastrigin": (5.12, lambda z: np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z), axis=1)),
    "ackley": (
        32.768,
        lambda z: (
            20
            + np.e
            - 20 * np.exp(-0.2 * np.sqrt(np.mean(z**2, axis=1)))
            - np.exp(np.mean(np.cos(2 * np.pi * z), axis=1))
        ),
    ),
    "griewank": (
        600,
        lambda z: (
            1 + np.sum(z**2, axis=1) / 4000 - np.prod(np.cos(z / np.sqrt(1 + np.arange(DIMENSIONS))), axis=1)
        ),
    ),
}


def bounds(function: str) -> tuple[float, float]:
    """The usual width, with the minimum off the middle, where it would flatter any method that averages."""
    return -0.7 * FUNCTIONS[function][0], 1.3 * FUNCTIONS[function][0]


def swarms(binary: Path, count: int, particles: int, function: str, rotated: bool, seed: int) -> float:
    """A lone swarm is the textbook's, which does not restart."""
    low, high = bounds(function)
    line = f"swarm {function} --dimensions {DIMENSIONS} --bounds {low},{high} --seed {seed}"
    line += f" --swarms {count} --particles {particles} --steps {EVALUATIONS // (count * particles)}"
    line += " --rotated" * rotated + " --patience 0" * (count == 1) + " --device cpu --threads 1 --json"
    return float(json.loads(output(binary, *line.split()))["value"])


def evolution(function: str, rotated: bool, seed: int) -> float:
    """CMA-ES, started afresh with twice the population whenever it stops (IPOP). It may leave the bounds."""
    import cma

    rng, (low, high) = np.random.default_rng(seed), bounds(function)
    rotation = np.linalg.qr(rng.normal(size=(DIMENSIONS,) * 2))[0] if rotated else np.eye(DIMENSIONS)
    least, left, population = np.inf, EVALUATIONS, 4 + int(3 * np.log(DIMENSIONS))
    while least >= SOLVED and left >= population:
        options = {"popsize": population, "seed": int(rng.integers(1, 1 << 31)), "verbose": -9}
        strategy = cma.CMAEvolutionStrategy(rng.uniform(low, high, DIMENSIONS), (high - low) / 4, options)
        while least >= SOLVED and left >= population and not strategy.stop():
            points = strategy.ask()
            values = FUNCTIONS[function][1]((np.array(points) - (function == "rosenbrock")) @ rotation)
            strategy.tell(points, values.tolist())
            least, left = min(least, values.min()), left - population
        population *= 2
    return float(least)


def cell(values: list[float]) -> str:
    median = np.median(values)
    return f"{0 if median < SOLVED else median:.2g} ({sum(value < SOLVED for value in values)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("target/release/tiepoint"))
    parser.add_argument("--seeds", type=int, default=30)
    arguments = parser.parse_args()
    methods: dict[str, Callable[[str, bool, int], float]] = {
        "One swarm of 32": partial(swarms, arguments.bin, 1, 32),
        "One of 256": partial(swarms, arguments.bin, 1, 256),
        "Eight of 32": partial(swarms, arguments.bin, 8, 32),
        "CMA-ES": evolution,
    }
    with ProcessPoolExecutor() as pool:
        runs = {
            function.title() + ", rotated" * rotated: [
                pool.map(partial(method, function, rotated), range(arguments.seeds))
                for method in methods.values()
            ]
            for function in FUNCTIONS
            for rotated in (False, True)
        }
        rows = [[name, *(cell(list(values)) for values in row)] for name, row in runs.items()]
    print(
        tables.table(f"Median of {arguments.seeds} seeds (runs below {SOLVED})", ["Function", *methods], rows)
    )


if __name__ == "__main__":
    main()
