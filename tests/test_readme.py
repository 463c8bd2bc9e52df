"""The README's examples run as printed, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_commands(clone):
    program = [sys.executable, "-c", "from oddsmith.cli import main; main()"]
    for arguments in re.findall(r"^oddsmith (.*)", README, re.MULTILINE):
        subprocess.run([*program, *shlex.split(arguments)], check=True, capture_output=True)
    assert len((clone / "scores.csv").read_text().splitlines()) == 190
    assert "smoke" in (clone / "report.html").read_text(encoding="utf-8")


def test_the_python_examples(clone, capsys):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", README, re.DOTALL):
        exec(code, names)
    assert "race[2]" in capsys.readouterr().out
    assert names["model"].score(names["X"], names["y"]) > 0.95


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links(page):
    targets = re.findall(
        r'(?:\]\(|src=")(?!https?:)([\w./-]+\.\w+)', page.read_text(encoding="utf-8")
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []
