"""How much memory a job may take."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from numbers import Real
from pathlib import Path

from oddsmith.errors import OddsmithError

_SIZE = re.compile(r"(?i)\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i)?b?|b|bytes)\s*")
_ALWAYS_FITS = 1 << 24
_LEAST_SHARD, _MOST_SHARD = 1 << 12, 1 << 25
_SHARDS_IN_A_LIMIT = 16
_ROOM_FOR_WORK = 4


@dataclass(frozen=True)
class Budget:
    """`given` is in bytes. Without it, the limit is half of what the process may use."""

    given: float | None = None

    @classmethod
    def of(cls, memory_limit: str | float | None) -> Budget:
        if memory_limit is None:
            return cls()
        size = 0.0
        if isinstance(memory_limit, Real):
            size = float(memory_limit)
        elif match := _SIZE.fullmatch(str(memory_limit)):
            power = " kmgt".index((match[2] or " ").lower())
            size = float(match[1]) * (1024 if match[3] else 1000) ** power
        if not size >= 1000:
            raise OddsmithError(
                f"`memory_limit` cannot be {memory_limit!r}. Give a size with its unit, such as "
                '"600MB" or "2GB", and at least "1kB".'
            )
        return cls(size)

    @property
    def limit(self) -> float:
        return available_memory() / 2 if self.given is None else self.given

    def holds(self, n_bytes: float) -> bool:
        return (self.given is None and n_bytes < _ALWAYS_FITS) or n_bytes <= self.limit

    @property
    def shard_bytes(self) -> int:
        return int(min(max(self.limit / _SHARDS_IN_A_LIMIT, _LEAST_SHARD), _MOST_SHARD))

    @property
    def threads(self) -> int:
        """The most shards to have in memory at once."""
        return max(2, int(self.limit / self.shard_bytes / _ROOM_FOR_WORK))


@cache
def available_memory(root: Path = Path("/")) -> float:
    """The machine's memory, or the least limit of a control group that this process is in."""
    import psutil

    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            folder, name = ("memory", "limit_in_bytes") if controllers else ("", "max")
            own = Path(group.lstrip("/"))
            for each in (own, *own.parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    file = root / "sys/fs/cgroup" / folder / each / f"memory.{name}"
                    limits.append(int(file.read_text()))
    return float(min(limits))


UNLIMITED = Budget(float("inf"))
