import pytest
from files.gathering import whole

from oddsmith.tables.files import ReadOptions, local, open_table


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
        return whole(open_table(save(content), ReadOptions(**options)).read(columns))

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few kilobytes span many blocks."""
    monkeypatch.setattr(local, "BLOCK_BYTES", 512)
