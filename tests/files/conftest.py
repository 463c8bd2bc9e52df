import pytest
from files.gathering import outcome, whole

from oddsmith.shards import Budget
from oddsmith.tables.files import ReadOptions, local, open_table


class InThirds(Budget):
    """Whatever a test reads, it also reads in about three shards."""

    def __init__(self, text):
        super().__init__(1)
        object.__setattr__(self, "_bytes", len(text))

    @property
    def shard_bytes(self):
        return max(self._bytes, 8)


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, exactly as given."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    def read(content, columns=None, **options):
        reader = open_table(save(content), ReadOptions(**options))
        assert outcome(reader, columns, budget=InThirds(content)) == outcome(reader, columns)
        return whole(reader.read(columns))

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few kilobytes span many blocks."""
    monkeypatch.setattr(local, "BLOCK_BYTES", 512)
