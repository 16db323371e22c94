"""ASTRA's SIRT. An iteration is timed as a share of a whole run, which also finds the weights."""

from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
from peers import Array, Call, Peer

# As in crates/bench/src/volumes.rs.
CPU_ITERATIONS, CUDA_ITERATIONS = 5, 20


def series(inputs: list[Array]) -> tuple[Array, Array]:
    """The angles in radians, and the rays by slice, tilt and column."""
    angles = np.radians(inputs[0].ravel())
    return angles, np.ascontiguousarray(inputs[1].reshape(len(angles), -1, inputs[1].shape[1]).swapaxes(0, 1))


def astra_cpu(inputs: list[Array], threads: int) -> Call:
    """It has no 3D algorithm on the CPU, so threads share the slices."""
    import astra

    angles, slices = series(inputs)
    side = slices.shape[2]
    grid, beam = astra.create_vol_geom(side, side), astra.create_proj_geom("parallel", 1.0, side, angles)

    def algorithm(rays: Array) -> int:
        config = astra.astra_dict("SIRT")
        config["ProjectorId"] = astra.create_projector("linear", beam, grid)
        config["ProjectionDataId"] = astra.data2d.create("-sino", beam, rays)
        config["ReconstructionDataId"] = astra.data2d.create("-vol", grid, 0)
        config["option"] = {"MinConstraint": 0}
        return int(astra.algorithm.create(config))

    algorithms, pool = [algorithm(rays) for rays in slices], ThreadPoolExecutor(threads)
    return lambda: f"{len(list(pool.map(astra.algorithm.run, algorithms, repeat(CPU_ITERATIONS))))} slices"


def astra_cuda(inputs: list[Array], threads: int) -> Call:
    import astra

    angles, slices = series(inputs)
    count, _, side = slices.shape
    beam = astra.create_proj_geom("parallel3d", 1.0, 1.0, count, side, angles)
    config = astra.astra_dict("SIRT3D_CUDA")
    config["ProjectionDataId"] = astra.data3d.create("-sino", beam, slices)
    config["ReconstructionDataId"] = astra.data3d.create("-vol", astra.create_vol_geom(side, side, count), 0)
    config["option"] = {"MinConstraint": 0}
    algorithm = astra.algorithm.create(config)

    def run() -> str:
        astra.algorithm.run(algorithm, CUDA_ITERATIONS)
        return f"{count} slices"

    return run


VOLUME_PEERS = [
    Peer("ASTRA", "sirt-slab", False, astra_cpu, CPU_ITERATIONS),
    Peer("ASTRA", "sirt", True, astra_cuda, CUDA_ITERATIONS),
]
