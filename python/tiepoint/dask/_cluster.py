"""Moves the library's tasks, which are bytes, to Dask's workers, and their results back."""

import asyncio
import functools
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from distributed import Client, Future, get_worker

import tiepoint

from .. import _native

T = TypeVar("T")

# How long a wait lasts before the job looks for Ctrl-C, and how long a job waits for a worker.
_MOMENT_S, _PATIENCE_S = 0.2, 60.0


def _worker_probe() -> Callable[[], tuple[str, str | None]]:
    """A local function travels by value, so it runs on a worker that lacks this package."""

    def version_and_gpus() -> tuple[str, str | None]:
        import importlib.util
        import os

        found = importlib.util.find_spec("tiepoint")
        version = importlib.import_module("tiepoint").__version__ if found else "none"
        return version, os.environ.get("CUDA_VISIBLE_DEVICES")

    return version_and_gpus


def _gpu_ranks(visible: dict[str, str | None]) -> dict[str, int]:
    """Numbers the workers that are on one machine and have one CUDA_VISIBLE_DEVICES, from 0.

    dask-cuda rotates that list, so that each worker's own GPU comes first. Each is then number 0.
    """
    ranks, counts = {}, Counter[tuple[str, str | None]]()
    for address, gpus in sorted(visible.items()):
        group = address.rpartition(":")[0], gpus
        ranks[address] = counts[group]
        counts[group] += 1
    return ranks


def _require_version(worker: str, found: str, wanted: str) -> None:
    if found != wanted:
        raise RuntimeError(
            f"the worker at {worker} has tiepoint {found}, and the client {wanted}; "
            "install one version on all machines"
        )


@functools.cache
def _gpus() -> list[str]:
    return [device["name"] for device in tiepoint.devices()[1:] if device["usable"]]


def _perform(
    task: bytes, version: str, settings: dict[str, Any], ranks: dict[str, int], *needs: bytes
) -> bytes:
    """Workers that see the same GPUs take them in turn."""
    address = get_worker().address
    _require_version(address, tiepoint.__version__, version)
    if settings["device"] in ("auto", "cuda") and _gpus():
        settings = settings | {"device": _gpus()[ranks.get(address, 0) % len(_gpus())]}
    result: bytes = _native.run("perform", {"task": task, "needs": list(needs), "settings": settings})[
        "result"
    ]
    return result


class _Scheduler:
    """The library's `Cluster`, for one job."""

    def __init__(self, client: Client, settings: dict[str, Any]) -> None:
        self.client, self.settings, self.job = client, settings, uuid.uuid4().hex
        self.futures: dict[str, Future[bytes]] = {}
        self.threads = sum(self._workers().values())
        workers = client.run(_worker_probe())
        for address, (version, _) in sorted(workers.items()):
            _require_version(address, version, tiepoint.__version__)
        self.ranks = _gpu_ranks({address: gpus for address, (_, gpus) in workers.items()})
        self.looked = time.monotonic()

    def _workers(self) -> dict[str, int]:
        """Each one's threads, once there is any."""
        try:
            self.client.wait_for_workers(1, timeout=_PATIENCE_S)
            return dict(self.client.nthreads())
        except Exception as error:
            raise ConnectionError(
                f"the Dask scheduler is gone, or has had no worker for {_PATIENCE_S:.0f} s ({error}); "
                "start them and run this again"
            ) from error

    def slots(self) -> int:
        return self.threads

    def submit(self, key: str, task: bytes, needs: list[str]) -> None:
        arguments = (
            task,
            tiepoint.__version__,
            self.settings,
            self.ranks,
            *(self.futures[need] for need in needs),
        )
        self.futures[key] = self.client.submit(_perform, *arguments, key=f"{key}-{self.job}")

    def result(self, key: str, keep: bool) -> bytes | None:
        future = self.futures[key]
        try:
            result: bytes = future.result(timeout=None if future.status == "error" else _MOMENT_S)
        # The first two are one class from Python 3.11 on. Dask's `sync` raises the third if the
        # timeout cancels its wait so that it has neither a result nor an error.
        except (TimeoutError, asyncio.TimeoutError, UnboundLocalError):
            if time.monotonic() > self.looked + 10 * _MOMENT_S:
                self.threads, self.looked = sum(self._workers().values()), time.monotonic()
            return None
        except CancelledError as error:
            raise ConnectionError(
                f"the Dask scheduler has dropped a task ({error}); run this again"
            ) from error
        if not keep:
            del self.futures[key]
        return result


def on_cluster(
    client: Client, operation: Callable[..., T], inputs: tuple[Any, ...], options: dict[str, Any]
) -> T:
    if not isinstance(client, Client):
        raise TypeError(f"client: expected a distributed.Client, not {type(client).__name__}")
    theirs = {"device": "auto", "threads": 1, "memory": None}
    theirs = {name: options.pop(name, usual) for name, usual in theirs.items()}
    scheduler = _Scheduler(client, theirs)
    try:
        return operation(
            *inputs, **options, device="cpu" if theirs["device"] == "cpu" else "auto", _cluster=scheduler
        )
    finally:
        # Dask forgets a result with its last future.
        scheduler.futures.clear()
