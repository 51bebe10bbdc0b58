"""The shipped facts of HELM's metrics are those of HELM's own schemas."""

import json
from pathlib import Path

import helm
import pytest

from scripts.known_metrics import TABLE, derive


@pytest.mark.newest_only
def test_the_shipped_table_is_current():
    assert json.loads(TABLE.read_bytes()) == derive(Path(helm.__path__[0]))
