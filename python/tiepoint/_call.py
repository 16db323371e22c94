"""What all operations share: their settings, warnings and errors, and the way to the native half."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypedDict

import numpy as np

from . import _arrays, _native

if sys.version_info >= (3, 11):
    from typing import Unpack as Unpack
else:
    from typing_extensions import Unpack as Unpack


__all__ = ["NoReliableResult", "ResultWarning", "Settings"]


class Settings(TypedDict, total=False):
    """The keywords that every operation takes.

    device: "auto", "cpu", "cuda" or "cuda:N". Those of a comma list share the work.
    threads: CPU threads; all by default. Results do not depend on them.
    memory: working memory on each device, in bytes or as "2G"; half of what is free by default.
    seed: seeds every random choice; 0 by default.
    allow_folder: one folder or several from which a mesh's textures, MTL files and buffers may be read too.
    progress: called as progress(stage, done, total) on the calling thread. What it raises stops the call.
    """

    device: str
    threads: int | None
    memory: int | str | None
    seed: int
    allow_folder: _arrays.Path | list[_arrays.Path] | None
    progress: Callable[[str, int, int], object] | None


class NoReliableResult(Exception):
    """The operation ran, and found nothing that it can trust. No output was written.

    `reason` says why to a person, and `kind` to a program. `report` holds what is known all the same, such as
    a scan pair's "verdict".
    """

    def __init__(self, reason: str, report: dict[str, Any]) -> None:
        super().__init__(reason, report)
        self.reason, self.report = reason, report

    @property
    def kind(self) -> str:
        """Such as "no_overlap" or "ambiguous". The manual lists them, and later releases may add more."""
        return str(self.report.get("kind", "other"))

    def __str__(self) -> str:
        return self.reason


class ResultWarning(UserWarning):
    """Something that the user should know about a result. A result's `warnings` has the same lines."""


# Matrices, which stay NumPy's wherever the input was.
_ON_HOST = ("target_from_source", "information", "angles")
# Those that lie within a report's objects.
_MATRICES = ("matrix", "world_from_scan")
_PACKAGE = os.path.dirname(__file__)


def _warn(lines: Iterable[str]) -> None:
    for line in lines:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
            frame, level = frame.f_back, level + 1
        warnings.warn(line, ResultWarning, stacklevel=level)


def _with_matrices(fields: dict[str, Any]) -> dict[str, Any]:
    for key in _MATRICES:
        if key in fields and fields[key] is not None:
            fields[key] = np.array(fields[key])
    return fields


# Made once, since making one takes longer than reading a small report.
_DECODER = json.JSONDecoder(object_hook=_with_matrices)


def _plain(name: str, value: Any, given: list[tuple[str, str, Any]]) -> Any:
    """An argument as a request takes it. An input in memory joins `given`, and leaves its name."""
    if isinstance(value, _arrays.Given):
        given.append((name, value.kind, value.data))
        return f"<{name}>"
    if isinstance(value, list) and any(isinstance(one, _arrays.Given) for one in value):
        return [_plain(f"{name}[{index}]", one, given) for index, one in enumerate(value)]
    return value


def request(command: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The report of a `command`, with arrays in the place of the fields of their names.

    `arguments` has `settings`, and a value for each field of the command's request.
    """
    given: list[tuple[str, str, Any]] = []
    plain = {**arguments, "_command": command, "_given": given}
    for name, value in arguments.items():
        if isinstance(value, (_arrays.Given, list)):
            plain[name] = _plain(name, value, given)
    # Anything that prints as a coordinate system will do, such as pyproj's CRS.
    if arguments.get("crs") is not None:
        plain["crs"] = str(arguments["crs"])
    data = _native.run("request", plain)
    fields: dict[str, Any] = _DECODER.raw_decode(data.pop("_report"))[0] | data
    if "reason" in fields:
        raise NoReliableResult(fields["reason"], fields)
    return fields


def run(command: str, arguments: dict[str, Any], first: Any = None) -> dict[str, Any]:
    """As `request`, with its warnings given. Its arrays go where the `first` input was."""
    fields = request(command, arguments)
    _warn(fields["warnings"])
    if _arrays.on_gpu(first):
        for key, value in fields.items():
            if isinstance(value, (np.ndarray, _native.GpuArray)) and key not in _ON_HOST:
                fields[key] = _arrays.like(first, value)
    return fields


def on_file(operation: str, path: _arrays.Path, **arguments: Any) -> dict[str, Any]:
    """The fields that a reader or a writer gives."""
    fields = _native.run(operation, {"path": path, "settings": {}, **arguments})
    _warn(fields.get("warnings", ()))
    return fields


def paths(name: str, value: Any) -> list[str]:
    """One path or several."""
    try:
        found = [os.fsdecode(one) for one in ([value] if _arrays.is_path(value) else value)]
    except TypeError as error:
        raise TypeError(f"{name}: expected paths: {error}") from error
    if not found:
        raise ValueError(f"{name}: expected at least one path")
    return found
