"""`python -m tiepoint.dask`: the largest jobs on a local cluster, or on one that is running."""

import argparse
import dataclasses
import json
import sys
import warnings
from typing import Any

import tiepoint

from .. import _native, dask
from . import connect, local

_COMMANDS = ("match-all", "dense", "match", "register-all")
_KINDS = {"int": int, "float": float, "str": str}


def _add(parser: argparse.ArgumentParser, option: dict[str, Any]) -> None:
    """Adds an argument of the `tiepoint` command. Its function checks the value."""
    how: dict[str, Any] = {"help": option["help"].replace("%", "%%")}
    if option["kind"] == "bool":
        parser.add_argument(*option["flags"], action="store_true", **how)
        return
    kind, delimiter = _KINDS[option["kind"]], option["delimiter"]

    def values(text: str) -> list[Any]:
        return [kind(word) for word in text.split(delimiter)]

    how |= {
        "type": values if delimiter else kind,
        "metavar": "|".join(option["choices"]) or option["metavar"],
    }
    if not option["flags"]:
        parser.add_argument(option["name"], nargs="+" if option["several"] else None, **how)
    else:
        action = "extend" if delimiter else "append" if option["several"] else "store"
        parser.add_argument(*option["flags"], action=action, required=option["required"], **how)


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    where = shared.add_mutually_exclusive_group()
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="of a running cluster (default: start a local one)"
    )
    where.add_argument(
        "--workers", type=int, metavar="N", help="of the local cluster (default: one for each core)"
    )
    shared.add_argument("--device", help="of the workers: auto, cpu or cuda")
    shared.add_argument("--threads", type=int, metavar="N", help="of each task (default: 1)")
    shared.add_argument("--memory", metavar="SIZE", help="of each task")
    shared.add_argument("--seed", type=int, metavar="N")
    shared.add_argument("--allow-folder", action="append", metavar="DIR")
    shared.add_argument("--json", action="store_true", help="print one JSON object")
    parser = argparse.ArgumentParser(
        prog="python -m tiepoint.dask", description="Options are those of `tiepoint`."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        job = getattr(dask, name.replace("-", "_"))
        own = commands.add_parser(
            name, parents=[shared], help=job.__doc__, argument_default=argparse.SUPPRESS
        )
        own.set_defaults(job=job)
        for option in _native.options(name):
            _add(own, option)
    return parser


def _show(stage: str, done: int, total: int) -> None:
    print(f"\r\033[K{stage} {100 * done // max(total, 1)}%", end="", file=sys.stderr, flush=True)


def _plain(value: Any) -> Any:
    return (
        value.tolist()
        if hasattr(value, "tolist")
        else {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}
    )


def main() -> int:
    """Its exit status is that of `tiepoint`."""
    options = vars(_parser().parse_args())
    job, as_json, watched = options.pop("job"), options.pop("json", False), sys.stderr.isatty()
    warnings.simplefilter("ignore", tiepoint.ResultWarning)
    address = options.pop("scheduler", None)
    try:
        with local(options.pop("workers", None)) if address is None else connect(address) as client:
            try:
                result = job(client, **options, progress=_show if watched else None)
            finally:
                print("\r\033[K" * watched, end="", file=sys.stderr)
    except tiepoint.NoReliableResult as refusal:
        print(f"no reliable result: {refusal}", file=sys.stderr)
        if as_json:
            print(json.dumps(refusal.report, default=_plain))
        return 3
    except (OSError, ValueError, RuntimeError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, ValueError) else 1
    except KeyboardInterrupt:
        return 130
    for line in result.warnings:
        print(f"warning: {line}", file=sys.stderr)
    print(json.dumps(result, default=_plain) if as_json else result)
    return 0


if __name__ == "__main__":
    sys.exit(main())
