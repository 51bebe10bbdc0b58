import pytest


@pytest.fixture
def small_row_groups(monkeypatch):
    """A real row group of a Parquet file holds 32 MB, which would take seconds to fill."""
    monkeypatch.setattr("compat.tables.export._BYTES_PER_ROW_GROUP", 100_000)
