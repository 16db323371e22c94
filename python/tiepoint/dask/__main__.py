"""`python -m tiepoint.dask`: the largest jobs on a local cluster, or on one that is running."""

import argparse
import dataclasses
import json
import sys
import warnings
from typing import Any

import tiepoint

from . import connect, local, match, match_all, register_all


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
    shared.add_argument("--preview", metavar="FILE")
    shared.add_argument("--json", action="store_true", help="print one JSON object")
    parser = argparse.ArgumentParser(
        prog="python -m tiepoint.dask", description="Options are those of `tiepoint`."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, job: Any, inputs: str, options: dict[str, Any]) -> argparse.ArgumentParser:
        own = commands.add_parser(
            name, parents=[shared], help=job.__doc__, argument_default=argparse.SUPPRESS
        )
        own.set_defaults(job=job)
        for word in inputs.split():
            own.add_argument(word, nargs="+" if word.endswith("s") else None)
        for flags, kind in options.items():
            how: Any = {"action": "store_true"} if kind is bool else {"type": kind}
            own.add_argument(*flags.split(), **how)
        return own

    def switch(word: str) -> bool | None:
        return (None, True, False)[("auto", "on", "off").index(word)]

    def band(text: str) -> Any:
        return [int(number) for number in text.split(",")] if "," in text else int(text)

    def scale(text: str) -> Any:
        return text if text == "free" else float(text)

    block = {"--pairs": str, "--all-pairs": bool, "--max-keypoints": int, "--single-camera": bool}
    command("match-all", match_all, "photos", block).add_argument("--colmap", required=True, metavar="FILE")
    words = dict.fromkeys(
        ["-o --output", "--method", "--model", "--gcps", "--warp", "--resample", "--mask", "--mask-b"], str
    )
    command(
        "match",
        match,
        "a b",
        {
            **words,
            "--crs": str,
            "--points": int,
            "--max-keypoints": int,
            "--band": band,
            "--wallis": switch,
            "--refine": switch,
        },
    )
    survey = {"-o --output": str, "--control": str, "--scale": scale, "--levelled": bool, "--metric": str}
    survey |= {"--crs": str, "--control-accuracy": float, "--ignore-stored-poses": bool}
    command("register-all", register_all, "scans", survey).add_argument(
        "--fixed", action="append", metavar="STATION"
    )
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
