"""The crates keep to the floors that docs/architecture.md gives them."""

import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def floors():
    rows = re.findall(r"^\| (\d) \| (`.*?`) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    return {name: int(floor) for floor, names in rows for name in re.findall(r"`(\w+)`", names)}


def crates_used():
    """By each crate, also in its tests and its build script."""
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    packages = json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)[
        "packages"
    ]
    return {
        Path(package["manifest_path"]).parent.name: {
            Path(used["path"]).name for used in package["dependencies"] if "path" in used
        }
        for package in packages
    }


def test_a_crate_uses_only_crates_on_a_lower_floor():
    floor, used = floors(), crates_used()
    assert floor.keys() == used.keys()
    assert "io" in used["tiepoint"]
    assert [(crate, other) for crate in used for other in used[crate] if floor[other] >= floor[crate]] == []
