"""Figures that need no pyplot, in one style, where users' names are drawn as they are written."""

import io
import re
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.text import Text
from rich.cells import cell_len, set_cell_size

from oddsmith.inference.layouts import printable

INK, MUTED, FAINT = "#1c2430", "#5b6573", "#e3e7ec"
# After Okabe and Ito, so that they differ for colour-blind readers too.
COLOURS = ["#1f6fb2", "#d55e00", "#009e73", "#b8629b", "#c98a00", "#3aa5dc", "#6b4c9a", "#444c56"]
SIZE = (4.6, 3.6)

_KOREAN = ["Noto Sans CJK KR", "Apple SD Gothic Neo", "Malgun Gothic", "NanumGothic"]
_JAPANESE = ["Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic"]
_CHINESE = ["Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei"]


class Picture(Figure):
    """A figure that pyplot does not track, and that can still be shown."""

    def show(self, warn: bool = True) -> None:
        """Open a window, as `pyplot.show` does."""
        from matplotlib import pyplot

        canvas = pyplot.figure(figsize=tuple(self.get_size_inches())).canvas
        canvas.figure = self
        self.set_canvas(canvas)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=120)
        return buffer.getvalue()


def new_axes(size: tuple[float, float] = SIZE, heights: Sequence[float] = (1,)) -> list[Axes]:
    """Panels, one above another, that share their horizontal axis."""
    figure = Picture(figsize=size, layout="constrained")
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
    for axes in panels[:, 0]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(MUTED)
        axes.tick_params(color=MUTED, labelcolor=INK, labelsize=9, length=3)
        axes.tick_params(which="minor", length=0)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set(size=9.5, color=INK)
        axes.grid(color=FAINT, linewidth=0.7)
        axes.set_axisbelow(True)
    return list(panels[:, 0])


def short(name: str, most: int = 32) -> str:
    """A name as it fits in a plot. Its two ends tell it from its neighbours best."""
    name = printable(name)
    if cell_len(name) <= most:
        return name
    start = set_cell_size(name, most * 3 // 5).rstrip()
    return f"{start}…{set_cell_size(name[::-1], most - cell_len(start) - 1).rstrip()[::-1]}"


def legend(axes: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    # Labels are set afterwards, since Matplotlib hides those that start with an underscore.
    style: dict[str, Any] = {
        "fontsize": 8.5,
        "title_fontsize": 8.5,
        "framealpha": 0.85,
        "edgecolor": "none",
    }
    handles = [handle for handle, _ in entries]
    drawn = axes.legend(handles, ["x"] * len(entries), handlelength=1.4, **style | options)
    for text, (_, label) in zip(drawn.get_texts(), entries, strict=True):
        text.set_text(label)


def subtitle(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="left", fontsize=9, color=MUTED)


def finish(*panels: Axes) -> Figure:
    """Keep `$` from starting mathematics, and find fonts for letters that the usual one lacks."""
    texts = [text for axes in panels for text in axes.findobj(Text)]
    families = _families("".join(text.get_text() for text in texts))
    for text in texts:
        if "mathdefault" not in text.get_text():
            text.set(parse_math=False, usetex=False)
        if families:
            text.set_fontfamily([*text.get_fontfamily(), *families])
    figure: Figure = panels[0].figure.figure
    return figure


def east_asian_fonts(text: str) -> list[str]:
    """The three languages draw some shared characters differently, so the text's own goes first."""
    if re.search("[\uac00-\ud7a3]", text):
        return _KOREAN + _CHINESE + _JAPANESE
    has_kana = re.search("[\u3040-\u30ff]", text)
    return (_JAPANESE + _CHINESE if has_kana else _CHINESE + _JAPANESE) + _KOREAN


def _families(text: str) -> list[str]:
    lacking = {ord(letter) for letter in text if not letter.isascii()}
    if lacking:
        lacking -= _letters(font_manager.findfont(font_manager.FontProperties()))
    if not lacking:
        return []
    installed = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and not font.name.startswith("Last Resort")
    }
    preferred = [name for name in east_asian_fonts(text) if name in installed]
    families = []
    for name in [*preferred, *sorted(installed)]:
        if lacking and (found := lacking & _letters(installed[name])):
            families.append(name)
            lacking -= found
    return families


@cache
def _letters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except OSError, RuntimeError:  # Matplotlib's list can outlive a font
        return frozenset()


def _lay_out(figure: Figure) -> None:
    """As `savefig` would for SVG, but without drawing the whole figure an extra time."""
    if engine := FigureCanvasSVG(figure).figure.get_layout_engine():
        figure.set_dpi(72)
        engine.execute(figure)
        figure.set_layout_engine(None)


def to_svg(figure: Figure, fonts: str) -> bytes:
    """Text stays text, so the reader's browser draws it, even where this machine lacks a font."""
    buffer = io.BytesIO()
    with (
        mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "oddsmith"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        _lay_out(figure)
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    style = f"<defs><style>text{{font-family:{fonts}!important}}</style>"
    return buffer.getvalue().replace(b"<defs>", style.encode(), 1)
