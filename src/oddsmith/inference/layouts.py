"""A summary, set out as plain text, HTML, Markdown or LaTeX. Users' text stays text in each."""

import html
import itertools
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

_GAP = "  "
_NARROWEST_TERM = 12
_MARKDOWN = re.compile(r"[\\`*<>|&~$]|(?<!\w)_|_(?!\w)|(?<=\])[(\[]")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # these would be read as options of the \\ before
)


class Row(NamedTuple):
    """`group` is the label of a term that has a row for each level, and else empty."""

    term: str
    group: str
    cells: list[str]
    indented: bool = False


class Section(NamedTuple):
    heading: str | None
    rows: list[Row]


def printable(text: str) -> str:
    """Show control characters as escapes, so that they cannot act on a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\u00a0\u3000" else ascii(c)[1:-1] for c in text)


@dataclass(frozen=True, repr=False)
class Summary:
    """A model in words and one table. Print it, or leave it as a notebook cell's last value."""

    title: str
    facts: list[tuple[str, str]]
    warnings: list[str]
    notes: list[str]
    header: list[str]
    sections: list[Section]
    footnotes: list[str]

    def __repr__(self) -> str:
        on_terminal = "COLUMNS" in os.environ or (sys.stdout is not None and sys.stdout.isatty())
        return self.to_text(shutil.get_terminal_size().columns if on_terminal else None)

    def __contains__(self, text: str) -> bool:
        return text in self.to_text()

    def to_text(self, width: int | None = None) -> str:
        """Plain text, at most `width` columns wide. Without it, no line is broken."""
        prose = width and min(width, 100)
        blocks = [
            [printable(self.title)],
            [line for name, text in self.preamble() for line in _wrap(text, prose, f"{name:<9}")],
            list(_text_table(self, width)),
            [line for footnote in self.footnotes for line in _wrap(footnote, prose, "")],
        ]
        return "\n\n".join("\n".join(map(str.rstrip, lines)) for lines in blocks if any(lines))

    def to_markdown(self) -> str:
        """GitHub-flavoured Markdown."""

        def escape(text: str) -> str:
            return _MARKDOWN.sub(r"\\\g<0>", printable(text))

        facts = [f"- {name}: {escape(text)}" for name, text in self.preamble(repeat=True)]
        rule = [":--", *["--:"] * (len(self.header) - 1)]
        rows = [list(map(escape, self.header)), rule, *self._grid(escape, "**{}**".format)]
        padded = (row + [""] * (len(rule) - len(row)) for row in rows)
        table = "\n".join(f"| {' | '.join(row)} |" for row in padded)
        footnotes = " ".join(map(escape, self.footnotes))
        blocks = [f"**{escape(self.title)}**", "\n".join(facts), table, footnotes]
        return "\n\n".join(filter(None, blocks))

    def to_latex(self) -> str:
        """A fragment for the packages booktabs and longtable."""

        def escape(text: str) -> str:
            if re.fullmatch(r"-[\d.e-]+", text):
                return "$-$" + text[1:]
            return printable(text).translate(_LATEX)

        n = len(self.header)
        heading = f"\\multicolumn{{{n}}}{{l}}{{{{\\itshape %s}}}}"
        rows = [list(map(escape, self.header)), *self._grid(escape, heading.__mod__, r"\quad ")]
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        preamble = [f"{name}: {escape(text)}" for name, text in self.preamble(repeat=True)]
        return "\n".join(
            [
                r"% Needs \usepackage{booktabs, longtable}",
                "\\noindent " + " \\\\\n".join([rf"\textbf{{{escape(self.title)}}}", *preamble]),
                rf"\begin{{longtable}}{{l{'r' * (n - 1)}}}",
                *[r"\toprule", header, r"\midrule", r"\endhead", *body, r"\bottomrule"],
                r"\end{longtable}",
                "\\noindent " + "\n".join(map(escape, self.footnotes)),
            ]
        )

    def to_html(self) -> str:
        """A fragment that takes its colours from the page, so it suits light and dark themes."""

        def escape(text: str) -> str:
            return html.escape(printable(text))

        def row(cells: Sequence[str], tag: str = "td") -> str:
            span = f' colspan="{len(self.header)}"' if len(cells) == 1 else ""
            return f"<tr>{''.join(f'<{tag}{span}>{cell}</{tag}>' for cell in cells)}</tr>"

        facts = "".join(
            f"<dt>{name}</dt><dd{' class=warning' * (text in self.warnings)}>{escape(text)}</dd>"
            for name, text in self.preamble()
        )
        facts = f"<dl>{facts}</dl>" if facts else ""
        header = row(list(map(escape, self.header)), "th")
        body = "".join(map(row, self._grid(escape, "<b>{}</b>".format)))
        footnotes = "".join(f"<p>{escape(text)}</p>" for text in self.footnotes)
        # The two extra classes stop MathJax from reading $ in a name as mathematics.
        return (
            f'<div class="oddsmith tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>'
            f"<h4>{escape(self.title)}</h4>{facts}<div><table><thead>{header}"
            f"</thead><tbody>{body}</tbody></table></div>{footnotes}</div>"
        )

    _repr_html_ = to_html

    def preamble(self, repeat: bool = False) -> Iterator[tuple[str, str]]:
        """What comes before the table. Unless `repeat` is set, a run of notes has one name."""
        yield from (("Warning", text) for text in self.warnings)
        yield from self.facts
        for i, text in enumerate(self.notes):
            yield "Note" if repeat or len(self.notes) == 1 else "" if i else "Notes", text

    def _grid(
        self, escape: Callable[[str], str], heading: Callable[[str], str], indent: str = "&emsp;"
    ) -> Iterator[list[str]]:
        """The table's cells. A heading is a row of one cell."""
        for section in self.sections:
            if section.heading is not None:
                yield [heading(escape(section.heading))]
            for row in section.rows:
                yield [indent * row.indented + escape(row.term), *map(escape, row.cells)]


_STYLE = """
div.oddsmith {max-width: 60em; line-height: 1.45}
div.oddsmith h4 {margin: .4em 0; font-size: 1.15em}
div.oddsmith dl {display: grid; grid-template-columns: max-content 1fr; gap: .15em 1.2em;
 margin: 0 0 1em}
div.oddsmith dl > * {float: none; width: auto; margin: 0; padding: 0; overflow-wrap: anywhere}
div.oddsmith dt {font-weight: 600; opacity: .65}
div.oddsmith dl > .warning {background: #f5a62333; padding: .1em .4em; border-radius: 3px}
div.oddsmith > div {overflow: auto; max-height: 42em; width: fit-content; max-width: 100%;
 margin-bottom: .8em; border-bottom: 1px solid #888}
div.oddsmith table {border-collapse: collapse; margin: 0; table-layout: auto;
 font-size: inherit; font-variant-numeric: tabular-nums}
div.oddsmith tr > * {padding: .25em .7em; text-align: right; white-space: nowrap}
div.oddsmith tr > :first-child {text-align: left; white-space: normal;
 width: max-content; min-width: 12em}
div.oddsmith th {position: sticky; top: 0; box-shadow: inset 0 -1px #888;
 background: var(--jp-layout-color0, var(--vscode-editor-background, Canvas))}
div.oddsmith tbody tr:nth-child(even) {background: #8881}
div.oddsmith td[colspan] {padding-top: .8em}
div.oddsmith p {margin: .15em 0; font-size: .9em; opacity: .75}
"""


def _wrap(text: str, width: int | None, lead: str) -> list[str]:
    """Break at spaces, by the columns that characters take: Korean and Chinese ones take two."""
    text = printable(text)
    if width is None:
        return [lead + text]
    room, lines = max(width - len(lead), _NARROWEST_TERM), [""]
    for word in (piece for whole in text.split(" ") for piece in chop_cells(whole, room)):
        if lines[-1] and cell_len(f"{lines[-1]} {word}") > room:
            lines.append(word)
        else:
            lines[-1] = f"{lines[-1]} {word}".lstrip()
    return [lead + lines[0], *(" " * len(lead) + line for line in lines[1:])]


def _line_up(cells: list[str], mark: str) -> list[str]:
    """Pad the cells that have `mark`, so that it falls in one column when they are set right."""
    tails = [len(cell.partition(mark)[2]) if mark in cell else -1 for cell in cells]
    longest = max(tails, default=0)
    return [
        cell + " " * (longest - tail) if cell[-1:].isdigit() else cell
        for cell, tail in zip(cells, tails, strict=True)
    ]


def _text_table(summary: Summary, width: int | None) -> Iterator[str]:
    sections = [
        Section(heading, [row._replace(term=_GAP * row.indented + row.term) for row in members])
        for heading, members in summary.sections
    ]
    rows, first = [row for section in sections for row in section.rows], summary.header[0]
    columns = []
    for j, name in enumerate(summary.header[1:]):
        cells = [printable(row.cells[j]) for row in rows]
        cells = [printable(name), *_line_up(cells, " to " if name.endswith("CI") else ".")]
        size = max(map(cell_len, cells))
        columns.append([" " * (size - cell_len(cell)) + cell for cell in cells])
    header, *figures = (_GAP + _GAP.join(cells) for cells in zip(*columns, strict=True))
    room = _widest([first, *(row.term for row in rows)])
    grouped = width is not None and room + cell_len(header) > width
    if width is not None and grouped:
        room = min(
            _widest([first, *map(_short_name, rows)]),
            max(width - cell_len(header), _NARROWEST_TERM),
        )

    yield from _text_row(first, header, room)
    yield "-" * (room + cell_len(header))
    numbers = iter(figures)
    for i, section in enumerate(sections):
        if section.heading is not None:
            yield from [""] * (i > 0) + _wrap(section.heading, width, "")
        for group, members in itertools.groupby(section.rows, lambda row: row.group):
            if grouped and group:
                yield from _wrap(group, width, "")
            for row in members:
                yield from _text_row(_short_name(row) if grouped else row.term, next(numbers), room)


def _widest(names: Iterable[str]) -> int:
    return max(cell_len(printable(name)) for name in names)


def _short_name(row: Row) -> str:
    """Under its group's heading, `race[black]:smoke` is an indented `black`."""
    if not row.group:
        return row.term
    pattern = ":".join(rf"{re.escape(label)}(?:\[(.*)\])?" for label in row.group.split(":"))
    levels = match.groups() if (match := re.fullmatch(pattern, row.term)) else [row.term]
    return "  " + ", ".join(filter(None, levels))


def _text_row(name: str, figures: str, room: int) -> list[str]:
    """A name that is still too long takes a line of its own."""
    name = printable(name)
    if cell_len(name) > room:
        return [*chop_cells(name, room + len(figures)), " " * room + figures]
    return [name + " " * (room - cell_len(name)) + figures]
