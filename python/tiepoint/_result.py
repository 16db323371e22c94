"""What all results share: their common fields, their repr and their picture."""

import os
import tempfile
import warnings
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from ._call import request, run

__all__ = ["Result"]

R = TypeVar("R", bound="Result")

# A picture is drawn by making the call again, so only a quick one has any, and its arguments must be held.
_QUICK_MS = 10_000
_OUTPUTS = ("output", "warp", "gcps", "maps", "work_folder")
_drawable: "deque[weakref.ref[Result]]" = deque()
_MOST_DRAWABLE = 4


def _short(value: Any) -> str:
    if hasattr(value, "shape") and len(value.shape) > 0:
        return f"<{str(value.dtype).removeprefix('torch.')} {' x '.join(map(str, value.shape))}>"
    if isinstance(value, (list, dict)) and len(repr(value)) > 80:
        return f"<{len(value)} items>"
    return f"{value:.4g}" if isinstance(value, float) else repr(value)


class Brief:
    """A dataclass whose repr gives its arrays' types and shapes, and leaves out what is empty."""

    def __repr__(self) -> str:
        own = ((one.name, getattr(self, one.name)) for one in fields(self) if one.repr)  # type: ignore[arg-type]
        shown = [
            (name, value) for name, value in own if value is not None and _short(value) not in ("[]", "{}")
        ]
        shown.sort(key=lambda item: item[0] in ("device", "warnings"))
        return f"{type(self).__name__}({', '.join(f'{name}={_short(value)}' for name, value in shown)})"


@dataclass(kw_only=True, repr=False, eq=False)
class Result(Brief):
    """What every result has: the `device` that it came from, its `warnings` and the `timings_ms` of its
    stages.
    """

    device: str = "cpu"
    warnings: list[str] = field(default_factory=list)
    timings_ms: dict[str, float] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_draw"}

    def _repr_png_(self) -> bytes | None:
        state = vars(self)
        if "_png" not in state and (draw := state.pop("_draw", None)):
            with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                draw(path := Path(folder, "preview.png"))
                state["_png"] = path.read_bytes()
        return state.get("_png")


def built(kind: type[R], report: dict[str, Any]) -> R:
    """A result of those fields of a `report` that its class has."""
    return kind(**{name: report[name] for name in kind.__dataclass_fields__ if name in report})


def drawn_by(result: R, draw: Callable[[Path], object], given: Any) -> R:
    """Gives `result` its picture: the file that the call was `given` for it, or what `draw` will write."""
    if given is not None:
        convert = {"path": os.path.abspath(given), "settings": {}}
        draw = lambda path: request("convert", convert | {"output": path})  # noqa: E731
    elif result.timings_ms.get("total", 0) > _QUICK_MS:
        return result
    vars(result)["_draw"] = draw
    _drawable.append(weakref.ref(result))
    if len(_drawable) > _MOST_DRAWABLE and (old := _drawable.popleft()()) is not None:
        vars(old).pop("_draw", None)
    return result


def pictured(
    kind: type[R],
    command: str,
    arguments: dict[str, Any],
    first: Any = None,
    key: str = "preview",
    adapt: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> R:
    """The result of a `command` whose argument `key` names a file for its picture.

    `adapt` gives the fields that the result holds in another form than the report.
    """

    def draw(path: Path) -> None:
        settings = {**arguments["settings"], "progress": None, "_cluster": None}
        request(command, {**arguments, **dict.fromkeys(_OUTPUTS), key: path, "settings": settings})

    report = run(command, arguments, first)
    return drawn_by(built(kind, report | adapt(report)), draw, arguments[key])
