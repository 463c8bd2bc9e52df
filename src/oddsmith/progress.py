"""Progress bars, on a terminal only."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

Show = Callable[[float], None]

NO_BAR: AbstractContextManager[Show] = nullcontext(lambda share: None)
_DIGITS = 9
_PATIENCE = 0.5  # seconds
_outermost = threading.Lock()


def progress_bar(label: str, wanted: object = True) -> AbstractContextManager[Show]:
    """Gives a function to call with the share of the work that is done."""
    return _bar(label) if wanted and sys.stderr and sys.stderr.isatty() else NO_BAR


@contextmanager
def _bar(label: str) -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(label, total=1.0)
        yield lambda share: progress.update(task, completed=max(share, progress.tasks[0].completed))
        progress.update(task, completed=1.0)


def patient_bar(label: str) -> AbstractContextManager[Show]:
    """As `progress_bar`, for work that is often quick: it appears once the work has proved slow.

    It stays away while another such bar is open.
    """
    on_terminal = sys.stderr and sys.stderr.isatty()
    return _patient_bar(label) if on_terminal else NO_BAR


@contextmanager
def _patient_bar(label: str) -> Iterator[Show]:
    if not _outermost.acquire(blocking=False):
        yield lambda share: None
        return
    due, opening, bars = time.monotonic() + _PATIENCE, threading.Lock(), list[Show]()

    def show(share: float) -> None:
        with opening:
            if not bars and share < 1 and time.monotonic() > due:
                bars.append(stack.enter_context(_bar(label)))
        for bar in bars:
            bar(share)

    with ExitStack() as stack:
        stack.callback(_outermost.release)
        yield show


def share_of_digits(gap: float) -> float:
    """How far a fit has come, from its estimated gap to the optimum."""
    return min(0.99, -math.log10(max(gap, 10**-_DIGITS)) / _DIGITS) if gap < 1 else 0.0
