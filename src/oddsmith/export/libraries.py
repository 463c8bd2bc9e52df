"""The optional libraries, which are loaded only by the exports that need them."""

from collections.abc import Iterator
from contextlib import contextmanager

from oddsmith.errors import OddsmithError


@contextmanager
def needing(library: str, extra: str, purpose: str) -> Iterator[None]:
    """Surrounds an import, to say how to install what is absent."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise OddsmithError(
            f"{purpose} needs the {library} package. Install it with pip install {library}, or "
            f'with pip install ".[{extra}]" in a clone of oddsmith.'
        ) from error
