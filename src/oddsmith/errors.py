"""Errors that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager


class OddsmithError(ValueError):
    """A mistake in the input. The message names the thing, the cause and the way out."""


class SeparationError(OddsmithError):
    """Some columns predict a class perfectly, so no maximum-likelihood estimate exists."""


def missing_package(library: str, extra: str, purpose: str) -> OddsmithError:
    return OddsmithError(
        f"{purpose} needs the {library} package. Install it with pip install {library}, or "
        f'with pip install ".[{extra}]" in a clone of oddsmith.'
    )


@contextmanager
def needing(library: str, extra: str, purpose: str) -> Iterator[None]:
    """Surrounds the import of an optional library, to say how to install it."""
    try:
        yield
    except ImportError as error:
        raise missing_package(library, extra, purpose) from error
