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

    `reason` says why, and `report` holds what is known all the same, such as a scan pair's "verdict".
    """

    def __init__(self, reason: str, report: dict[str, Any]) -> None:
        super().__init__(reason, report)
        self.reason, self.report = reason, report

    def __str__(self) -> str:
        return self.reason


class ResultWarning(UserWarning):
    """Something that the user should know about a result. A result's `warnings` has the same lines."""


# Matrices, which stay NumPy's wherever the input was.
_ON_HOST = ("target_from_source", "information", "angles")
_PACKAGE = os.path.dirname(__file__)


def _warn(lines: Iterable[str]) -> None:
    for line in lines:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
            frame, level = frame.f_back, level + 1
        warnings.warn(line, ResultWarning, stacklevel=level)


def run(name: str, arguments: dict[str, Any], first: Any = None) -> dict[str, Any]:
    """The fields of a result. Its arrays go where the `first` input was."""
    fields = _native.run(name, arguments)
    _warn(fields.get("warnings", ()))
    if _arrays.on_card(first):
        for key, value in fields.items():
            if isinstance(value, (np.ndarray, _native.CardArray)) and key not in _ON_HOST:
                fields[key] = _arrays.like(first, value)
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


def command(name: str, inputs: list[str], options: dict[str, Any], settings: Any) -> dict[str, Any]:
    """The JSON report of a command that takes nothing but files."""
    words = [name]
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        if value is not None and value is not False:
            words.append(
                flag if value is True else f"{flag}={os.fspath(value) if _arrays.is_path(value) else value}"
            )
    words += ["--", *inputs] if inputs else []
    report: dict[str, Any] = json.loads(
        _native.run("command", {"words": words, "settings": settings})["json"]
    )
    if "reason" in report:
        raise NoReliableResult(report["reason"], report)
    _warn(report["warnings"])
    return report
