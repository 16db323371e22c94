"""The manual's Python runs, a page at a time."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = {
    page.name: code
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if (code := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))
}


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, photos):
    shutil.copytree(ROOT / "sample", "sample")
    shutil.copytree(photos, "photos")
    Path("example.py").write_text("\n".join(PAGES[page]))
    done = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
