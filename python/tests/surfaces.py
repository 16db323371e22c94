"""The promised API as lines of text. A compatible change adds lines, and leaves the others as they are."""

import dataclasses
import html
import inspect
import os
import re
import subprocess
import sys
import typing
from pathlib import Path

import tiepoint
import tiepoint.dask

ROOT = Path(__file__).parents[2]
UNPROMISED = r" (StructuralPartialEq|Serialize|Deserialize<.*>|Pod|Zeroable) for "


def help_of(*words):
    line = [sys.executable, "-m", "tiepoint", *words, "--help"]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def flags(*words):
    """Each command's arguments in order, and its options with their short forms, defaults and values."""
    text, name = help_of(*words), " ".join(["tiepoint", *words])
    if commands := re.search(r"^Commands:\n(.*?)^$", text, re.M | re.S):
        for command in set(re.findall(r"^  ([a-z][\w-]+)", commands[1], re.M)) - {"help"}:
            yield from flags(*words, command)
    else:
        yield name + re.search(r"^Usage: .*?((?: [-<\[]\S*)*)$", text, re.M)[1].replace(" [OPTIONS]", "")
    pattern = r"^ {2,6}(?:(-\w), )?(--[a-z-]+)( <[^>]+>)?(.*?)(?=^ {2,6}-\w, |^ {2,6}--|\Z)"
    for short, flag, value, about in re.findall(pattern, text, re.M | re.S):
        if words and flag[2:].replace("-", "_") in ("help", "json", *tiepoint.Settings.__annotations__):
            continue
        option, flat = f"{name} {flag}", " ".join(about.split())
        yield option + " VALUE" * bool(value)
        if short:
            yield f"{option} is also {short}"
        yield from (f"{option} is by default {one}" for one in re.findall(r"\[default: (.*?)\]", flat))
        listed = "".join(re.findall(r"\[possible values: (.*?)\]", flat)).replace(",", "").split()
        yield from (f"{option} {one}" for one in listed + re.findall(r"^ +- ([\w-]+)", about, re.M))


def fields(path, value):
    """The place and the type of everything in a JSON report. Stages may change, so they are not listed."""
    kinds = {dict: "object", list: "list", str: "text", bool: "boolean", int: "integer", float: "number"}
    yield f"{path}: {kinds.get(type(value), 'null')}"
    if isinstance(value, list):
        for item in value:
            yield from fields(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == "total" or not path.endswith((".timings_ms", ".tasks")):
                yield from fields(f"{path}.{key}", item)


def literals(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return [one for inner in typing.get_args(annotation) for one in literals(inner)]


def signature(name, function):
    returned = inspect.signature(function).return_annotation
    yield f"{name}()" + (f" -> {returned.__name__}" if dataclasses.is_dataclass(returned) else "")
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        default = "" if one.default is one.empty else f" = {one.default!r}"
        where = {one.POSITIONAL_OR_KEYWORD: f"{place}: ", one.VAR_KEYWORD: "**"}.get(one.kind, "")
        yield f"{name}({where}{one.name}{default})"
        yield from (f"{name}({one.name} may be {value!r})" for value in literals(one.annotation))


def python():
    for module in (tiepoint, tiepoint.dask):
        for word in module.__all__:
            name, item = f"{module.__name__}.{word}", getattr(module, word)
            if not isinstance(item, type):
                yield from signature(name, item)
                continue
            yield from (
                f"{name} is a {base.__name__}" for base in item.__mro__[1:] if base.__name__ != "Brief"
            )
            members = {one for base in item.__mro__ for one in inspect.get_annotations(base)}
            members |= {one for one, own in vars(item).items() if isinstance(own, property)}
            yield from (f"{name}.{one}" for one in members if not one.startswith("_"))


def plain(markup):
    """Rust from rustdoc's HTML, on one line."""
    markup = re.sub(r"<summary.*?</summary>|<a [^>]*tooltip.*?</a>", "", markup, flags=re.S)
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", re.sub("</?div[^>]*>", " ", markup))).split())
    return re.sub(r"\( ", "(", re.sub(r", ?\)", ")", text)).replace("]pub", "] pub").rstrip(",")


def members(body):
    """The parts of `body` between its outermost commas."""
    depth, start = 0, 0
    for place, letter in enumerate(body.replace("->", "  ") + ","):
        depth += (letter in "([{<") - (letter in ")]}>")
        if letter == "," and depth == 0:
            yield body[start:place].strip()
            start = place + 1


def rust_item(name, page):
    whole = plain(re.search(r'<pre class="rust item-decl">(.*?)</pre>', page, re.S)[1])
    whole, *provided = re.split(r"// Provided methods? |(?<=\{ \.\.\. \}) ", whole)
    yield from (f"{name}: {one}" for one in provided[:-1])
    whole = whole.partition(" = ")[0] if whole.startswith("pub const") else whole.strip()
    head, _, body = whole.partition(" { ")
    if "non_exhaustive" in head or "private fields" in body:
        yield f"{name}: {head}"
        yield from (f"{name}: {one}" for one in members(body[:-1]) if one and not one.startswith("/*"))
    else:
        yield f"{name}: {whole}"
    sections = dict(re.findall(r'<h2 id="([a-z-]+)"(.*?)(?=<h2 id="[a-z-]+" class="section|\Z)', page, re.S))
    headers = {
        section: [plain(one) for one in re.findall(r'class="code-header">(.*?)</h[34]>', text, re.S)]
        for section, text in sections.items()
    }
    found = [one for one in headers.get("implementations", []) if one.startswith("pub")]
    found += [one for one in headers.get("trait-implementations", []) if one.startswith(("impl", "type"))]
    found += [
        one for one in headers.get("synthetic-implementations", []) if re.search(" (Send|Sync) for", one)
    ]
    yield from (f"{name}: {one}" for one in found if not re.search(UNPROMISED, one))


def rust_pages():
    """The documented items of the crate `tiepoint`, by their paths in it."""
    subprocess.run(["cargo", "doc", "--release", "--workspace", "--no-deps", "--quiet"], cwd=ROOT, check=True)
    folder = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "doc/tiepoint"
    links = re.findall(r'<li><a href="([\w/]+\.\w+\.html)">([\w:]+)</a>', (folder / "all.html").read_text())
    return {name: (folder / link).read_text() for link, name in links}


def rust():
    for name, page in rust_pages().items():
        yield from rust_item(name, page)
