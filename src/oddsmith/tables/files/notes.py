"""Notes on what reading changed, gathered so that each kind of change is said once."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from oddsmith.tables.wording import listing, quoted

_LISTED = 6


class Notes:
    """Sentences in the order they were first met. ``{}`` in one stands for its list of items."""

    def __init__(self) -> None:
        self._items: dict[str, dict[str, None]] = {}
        self._unlisted = Counter[str]()

    def add(self, sentence: str, *items: str) -> None:
        self._items.setdefault(sentence, {}).update(dict.fromkeys(items))

    def add_rows(self, sentence: str, positions: Any, place: Callable[[Any], str]) -> None:
        """List the first rows and count the rest, so that a long stream takes no more memory."""
        if len(positions):
            room = max(_LISTED - len(self._items.get(sentence, ())), 0)
            self.add(sentence, *map(place, positions[:room]))
            self._unlisted[sentence] += max(len(positions) - room, 0)

    def extend(self, other: Notes) -> None:
        for sentence, items in other._items.items():
            if sentence in other._unlisted:
                self.add_rows(sentence, list(items), str)
                self._unlisted[sentence] += other._unlisted[sentence]
            else:
                self.add(sentence, *items)

    def about_only(self, item: str) -> list[str] | None:
        """The sentences as they were added, unless some list anything else."""
        return [*self._items] if all([*items] == [item] for items in self._items.values()) else None

    def sentences(self) -> list[str]:
        sentences = []
        for sentence, items in self._items.items():
            rest = [f"{more:,} more"] if (more := self._unlisted[sentence]) else []
            words = listing([*items, *rest], _LISTED)
            sentences.append(words.join(sentence.rsplit("{}", 1)) if items else sentence)
        return sentences


def quote(text: str) -> str:
    return quoted([text])
