"""Notes on what reading changed, gathered so that each kind of change is said once."""

from collections.abc import Iterable

_LISTED = 6
_QUOTED_LENGTH = 60


class Notes:
    """Sentences in the order they were first met. ``{}`` in one stands for its list of items."""

    def __init__(self) -> None:
        self._items: dict[str, list[str]] = {}
        self._unlisted: dict[str, int] = {}

    def add(self, sentence: str, *items: str, unlisted: int = 0) -> None:
        known = self._items.setdefault(sentence, [])
        known.extend(item for item in items if item not in known[:_LISTED])
        self._unlisted[sentence] = self._unlisted.get(sentence, 0) + unlisted
        # Only a count of the rest is kept, so that a long stream takes no more memory.
        self._unlisted[sentence] += max(len(known) - _LISTED, 0)
        del known[_LISTED:]

    def extend(self, other: "Notes") -> None:
        for sentence, items in other._items.items():
            self.add(sentence, *items, unlisted=other._unlisted[sentence])

    def sentences(self) -> list[str]:
        return [
            listing(items, self._unlisted[sentence]).join(sentence.rsplit("{}", 1))
            if items
            else sentence
            for sentence, items in self._items.items()
        ]


def listing(items: Iterable[str], unlisted: int = 0) -> str:
    """Join the first few items, and count the rest."""
    every = list(items)
    rest = unlisted + max(len(every) - _LISTED, 0)
    return ", ".join(every[:_LISTED]) + (f" and {rest:,} more" if rest else "")


def quoted(text: str) -> str:
    """Quote a user's text for a message: short, and with control characters spelt out."""
    return repr(text if len(text) <= _QUOTED_LENGTH else text[: _QUOTED_LENGTH - 3] + "...")
