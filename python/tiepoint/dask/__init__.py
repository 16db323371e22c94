"""The largest jobs on a Dask cluster, whose workers see the same files at the same paths.

Each function takes a `distributed.Client`, and then what the function of its name in `tiepoint` takes.
`device`, `threads` and `memory` are those of each task on a worker. The image filters of `tiepoint` take Dask
arrays themselves.
"""

from collections.abc import Sequence
from typing import Any

try:
    from distributed import Client
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("tiepoint.dask needs Dask: pip install 'tiepoint[dask]'") from error

import tiepoint

from .._arrays import Path
from ._clients import connect, local
from ._cluster import on_cluster

__all__ = ["connect", "dense", "local", "match", "match_all", "register_all"]


def match_all(client: Client, photos: Path | Sequence[Path], colmap: Path, **options: Any) -> tiepoint.Block:
    """Workers find the features and match the pairs.

    This process alone writes the database, which resumes.
    """
    return on_cluster(client, tiepoint.match_all, (photos, colmap), options)


def dense(
    client: Client, photos: Path | Sequence[Path], cameras: Path, output: Path | None = None, **options: Any
) -> tiepoint.Dense:
    """Workers make the depth maps, and write them to the work folder. This process fuses them.

    The work folder lies beside `output` by default. All machines must see it at one path.
    """
    return on_cluster(client, tiepoint.dense, (photos, cameras, output), options)


def match(client: Client, a: Path, b: Path, **options: Any) -> tiepoint.PairMatch:
    """Workers match the tiles of two scenes. Photos that need no tiles are matched in this process."""
    return on_cluster(client, tiepoint.match, (a, b), options)


def register_all(client: Client, scans: Path | Sequence[Path], **options: Any) -> tiepoint.Survey:
    """Workers read and thin the scans and try the pairs. This process ranks the pairs, adjusts and merges."""
    return on_cluster(client, tiepoint.register_all, (scans,), options)
