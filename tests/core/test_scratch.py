"""Scratch is a mapping, in memory and beyond it."""

import sqlite3
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compat
from compat.storage import scratch as module
from compat.storage.scratch import Scratch
from compat.values import identical

keys = st.sampled_from([0, 1, 2, b"0", b"", b"a"])
values = st.sampled_from([None, 1, 1.0, True, float("nan"), "\ud83d", "x" * 300, {"a": [2**70]}])


@given(st.sampled_from([0, 400, 1 << 20]), st.lists(st.tuples(keys, values)))
def test_it_gives_back_the_last_value_of_each_key(monkeypatch, room, writes):
    monkeypatch.setattr(module, "BYTES_HELD_IN_MEMORY", room)
    scratch, expected = Scratch(), dict(writes)

    for key, value in writes:
        scratch[key] = value

    for key in (0, 1, 2, b"0", b"", b"a"):
        assert (key in scratch) == (key in expected)
        assert identical(scratch.get(key, "absent"), expected.get(key, "absent"))
    with pytest.raises(KeyError, match="3"):
        scratch[3]


def test_appended_values_are_numbered_from_0_and_each_read_is_a_copy():
    scratch = Scratch()

    assert [scratch.append([number]) for number in range(3)] == [0, 1, 2]
    scratch[1].clear()
    assert scratch[1] == [1]


def test_the_disk_is_used_only_past_the_limit_and_a_full_one_is_named(monkeypatch):
    def full(*arguments, **options):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(sqlite3, "connect", full)
    monkeypatch.setattr(module, "BYTES_HELD_IN_MEMORY", 2500)
    scratch = Scratch()
    scratch.append("x" * 1000)
    scratch.append("x" * 1000)

    with pytest.raises(compat.CompatError, match=r"disk is full\); make room .* TMPDIR") as caught:
        scratch.append("x" * 100)
    assert caught.value.file == tempfile.gettempdir()
