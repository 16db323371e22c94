"""Clients of a running cluster, and of one on this machine."""

import contextlib
import logging
from collections.abc import Iterator

from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

_LOOPBACK = "127.0.0.1"


def connect(address: str, timeout: float = 10.0) -> Client:
    """A client of the scheduler at `address`, or else a ConnectionError."""
    try:
        return Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"no Dask scheduler answers at {address} ({error}); "
            "start one with `dask scheduler`, or check the address"
        ) from error


@contextlib.contextmanager
def local(workers: int | None = None) -> Iterator[Client]:
    """A client of so many worker processes, by default one for each core. They listen on loopback only."""
    if workers is not None and workers < 1:
        raise ValueError("workers: expected at least 1")
    # Dask serves HTTP even without a dashboard, and on all interfaces unless it is told otherwise.
    with (
        LocalCluster(
            n_workers=workers or CPU_COUNT,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=None,
            worker_dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client
