"""Every example in the manual runs, in the order of its page, and prints what the page says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?(?: needs=(\w+))?\n(.*?)^```', re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if re.search("^```(python|bash)", page.read_text(), re.MULTILINE)
]


@pytest.mark.ci
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run(page, here, own_measures, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "110")
    printed = None
    names, environment = {}, os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, title, needs, code in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(code)
        elif language == "text" and printed is not None:
            assert [line for line in code.splitlines() if line not in ("...", *printed.splitlines())] == [], printed
        elif language == "python":
            capsys.readouterr()
            exec(code, names)
            printed = capsys.readouterr().out
            continue
        elif language == "bash" and (not needs or shutil.which(needs)):
            done = subprocess.run(
                ["bash", "-e", "-c", code], env=environment, capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, done.stdout + done.stderr
            printed = done.stdout
            continue
        printed = None


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("reports/**/README.md")],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
