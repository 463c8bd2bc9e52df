"""The manual's examples run as printed, and its links lead somewhere.

A page runs from top to bottom, in one namespace and in a folder that has `examples/`:

- each `python` block, and each line of an `sh` block that starts with `oddsmith`;
- the code in a table's last column, if that is headed "In oddsmith".

A `text` block that directly follows one is its output, where `...` stands for anything. A block
that names `HOST` needs a cluster, and is not run.
"""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from matplotlib import pyplot

from oddsmith.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>(?s:.*?))```\n(?:\n```text\n(?P<shown>(?s:.*?))```)?"
    r"|\| In oddsmith \|\n(?P<table>(?:\|.*\n)+)",
    re.MULTILINE,
)
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    births = pl.read_csv("examples/birthwt.csv")
    births.rename({"low": "clicked"}).write_parquet("logs/0.parquet", mkdir=True)  # "large" data
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def run_command(line):
    program, *arguments = shlex.split(line, comments=True) or [None]
    if program == "oddsmith":
        assert not app(arguments, standalone_mode=False), line


def run(example, namespace):
    if example["table"]:
        for row in example["table"].splitlines():
            for code in re.findall("`(.+?)`", row.split("|")[-2]):
                exec(code, namespace)
    elif example["language"] == "python":
        exec(example["code"], namespace)
    else:
        for line in example["code"].splitlines():
            run_command(line)


@each_page([page for page in PAGES if EXAMPLE.search(text_of(page))])
@pytest.mark.usefixtures("clone")
def test_the_examples_print_what_the_page_shows(page, capfd, request):
    namespace = {}
    for example in EXAMPLE.finditer(text_of(page)):
        if "HOST" in example[0]:
            continue
        if "import onnxruntime" in example[0]:
            request.getfixturevalue("onnxruntime")
        run(example, namespace)
        printed, shown = capfd.readouterr().out, example["shown"]
        if shown and not doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS):
            assert printed == shown


@each_page(PAGES)
def test_no_command_escapes_being_run(page):
    for language, code in FENCE.findall(text_of(page)):
        assert language == "sh" or not re.search("^oddsmith ", code, re.MULTILINE), code


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall("^#+ (.*)", FENCE.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page([*PAGES, ROOT / "benchmarks/README.md"])
def test_links(page):
    prose = FENCE.sub("", text_of(page))
    for path, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^#)"]*)#?([^)"]*)', prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)\)", text_of(ROOT / "README.md")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}
