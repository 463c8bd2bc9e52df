"""Draw the chart of docs/performance.md from its tables: python docs/images/speed_figure.py"""

from pathlib import Path

from matplotlib.figure import Figure

HERE = Path(__file__).parent
HEADER = "| Work | oddsmith | Gap |"


def speed_ups(page):
    """Each raced case's ratio to its fastest peer."""
    found = {}
    for table in page.split("\n\n"):
        for row in table.splitlines()[2:] if table.startswith(HEADER) else []:
            work, *_, ratio = (cell.strip() for cell in row.strip("|").split("|"))
            if ratio:
                found.setdefault(work, float(ratio.rstrip("×")))  # noqa: RUF001
    return dict(sorted(found.items(), key=lambda item: item[1]))


def draw(ratios):
    figure = Figure(figsize=(8, 0.8 + 0.19 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios.values()]
    bars = ax.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    ax.bar_label(bars, [f"{ratio:g}" for ratio in ratios.values()], padding=3, fontsize=8)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlim=(0.3, 1000), ylim=(-1, len(ratios)))
    ax.set_xlabel("Times as fast as the fastest tuned peer")
    ticks = [0.5, 1, 2, 5, 10, 20, 50, 100, 500]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.tick_params(labelsize=8)
    ax.grid(axis="x", alpha=0.3)
    ax.set_axisbelow(True)
    return figure


if __name__ == "__main__":
    page = (HERE.parent / "performance.md").read_text(encoding="utf-8")
    draw(speed_ups(page)).savefig(HERE / "speed.png", dpi=110)
