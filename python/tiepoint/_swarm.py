"""Particle swarms."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays
from ._arrays import Path
from ._call import Settings, Unpack, run
from ._result import Result, built, pictured

__all__ = ["Minimum", "swarm"]


@dataclass(kw_only=True, repr=False, eq=False)
class Minimum(Result):
    """The best point that the swarms saw. `history` is the least value after each step."""

    value: float
    position: np.ndarray
    history: np.ndarray = field(repr=False)
    evaluations: int
    restarts: int


def swarm(
    function: Callable[[np.ndarray], ArrayLike]
    | Literal["sphere", "rosenbrock", "rastrigin", "ackley", "griewank"],
    bounds: ArrayLike | None = None,
    *,
    dimensions: int | None = None,
    rotated: bool = False,
    swarms: int = 8,
    particles: int = 32,
    steps: int = 2000,
    exchange_every: int = 50,
    patience: int = 60,
    plot: Path | None = None,
    **settings: Unpack[Settings],
) -> Minimum:
    """Minimises a function with several particle swarms.

    Your own takes N x D points and returns N values; it is called once a step, from another thread, and the
    swarms then move on the CPU. Its `bounds` are D x 2, or one pair for all `dimensions`. A test function
    takes one pair.
    """
    arguments = dict(locals())
    if not callable(function):
        arguments["bounds"] = None if bounds is None else _arrays.shaped("bounds", bounds, 2).tolist()
        return pictured(Minimum, "swarm", arguments, key="plot")
    if rotated or settings.get("device", "cpu") not in ("auto", "cpu"):
        raise ValueError(f"{'rotated' if rotated else 'device'}: expected only with a test function")
    box = _arrays.shaped("bounds", np.atleast_2d(_arrays.numbers("bounds", bounds)), None, 2)
    if dimensions is not None and not (1 <= dimensions <= 100_000 and len(box) in (1, dimensions)):
        raise ValueError(f"dimensions: expected the number of pairs in bounds, which is {len(box)}")
    box = np.broadcast_to(box, (dimensions or len(box), 2))

    def evaluate(row: np.ndarray) -> Any:
        points = row.reshape(-1, len(box))
        return _arrays.shaped("the function's result", function(points), len(points))

    arguments |= {
        "function": None,
        "bounds": None,
        "objective": _arrays.Given("objective", (evaluate, box.tolist())),
    }
    return (
        pictured(Minimum, "swarm", arguments, key="plot") if plot else built(Minimum, run("swarm", arguments))
    )
