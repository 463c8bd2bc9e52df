"""Progress bars, on a terminal only."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str, wanted: object = True) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share of the work that is done."""
    if not wanted or not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(label, total=1.0)
        yield lambda share: progress.update(task, completed=max(share, progress.tasks[0].completed))
        progress.update(task, completed=1.0)


def share_of_digits(gap: float) -> float:
    """How far a fit has come, from its estimated gap to the optimum."""
    return min(0.99, max(0.0, -math.log10(gap) / 9))
