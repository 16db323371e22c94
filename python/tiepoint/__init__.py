"""Tie points, aligned clouds and surfaces from photos and laser scans, on an NVIDIA GPU or on the CPU.

Each operation is named as its command, takes paths or arrays, and has the command's options and those of
`Settings` as keywords. What it cannot trust, it refuses with `NoReliableResult`.
"""

# ruff: noqa: F403
import typing as _typing

from . import _native
from ._call import *
from ._cloud import *
from ._clouds import *
from ._dense import *
from ._files import *
from ._filters import *
from ._images import *
from ._meshes import *
from ._native import release as release
from ._poses import *
from ._result import *
from ._swarm import *
from ._volumes import *

__version__ = _native.VERSION

# Each module lists its own names, and type checkers follow the imports above.
if not _typing.TYPE_CHECKING:
    __all__ = sorted(name for name in globals() if not name.startswith("_"))

    # Pickles name these, so they must not depend on the files that define them.
    for _name in __all__:
        if isinstance(globals()[_name], type):
            globals()[_name].__module__ = __name__
