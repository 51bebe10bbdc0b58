"""The corpus is complete, portable, and gives the committed results."""

import inspect
import json
import re
from collections import Counter

import pytest
from deepdiff import DeepDiff

import compat
from compat.gate.witnesses import first_sites
from compat.model.file_types import FILE_TYPES, TABLE_TYPES
from compat.model.shapes import (
    classes_within,
    field_rules,
    objects_within,
    shape_of,
)
from compat.schemas.releases import releases
from compat.steps.builtin import STEPS
from compat.storage.file_names import current_name, type_of
from tests import expected
from tests.support import CORPORA, EDGE, FIXTURES, LEGACY, RELEASES, leaves, read, tree


def files_of(corpus):
    sets = expected.SETS.values() if corpus == FIXTURES else [corpus]
    return [str(file) for folder in sets for file in expected.checked(folder)]


@pytest.mark.parametrize("name", expected.SETS)
def test_the_output_is_the_expected_one(name):
    committed = read(expected.EXPECTED / f"{name}.json")

    difference = DeepDiff(
        committed, expected.observe(expected.SETS[name]), threshold_to_diff_deeper=0
    )

    assert not difference, "If this is intended, run `python -m tests.expected`."


def test_no_expectation_is_unused():
    assert {path.stem for path in expected.EXPECTED.iterdir()} == set(expected.SETS)


@pytest.mark.parametrize("corpus", CORPORA, ids=lambda path: path.name)
def test_a_round_trip_keeps_every_leaf(corpus):
    """Judged without the product's own comparison, which must not be its only witness."""
    former_keys = {
        "scenario",
        "metrics",
        "trial_index",
        "num_in_context_examples",
        "input_truncated",
    }
    for file in files_of(corpus):
        stored = read(file)
        written = dict(leaves(json.loads(compat.to_json(compat.load(file)))))
        for path, value in leaves(stored):
            if written.get(path) == value or written.get((*path, "text")) == value:
                continue
            if former_keys & set(path) or "/edge/c" in file.replace("\\", "/"):
                assert value in written.values() or value == '""', (file, path)
            else:
                assert value == "null", (file, path)


def test_current_files_are_written_back_byte_for_byte():
    for file in files_of(LEGACY / "0.5.16"):
        with open(file) as stream:
            assert compat.to_json(compat.load(file)) == stream.read(), file


def test_every_model_field_and_file_type_is_in_some_fixture():
    seen = {
        (found.cls, key)
        for file in files_of(FIXTURES)
        for found in objects_within(read(file), shape_of(type_of(file)))
        for key, value in found.value.items()
        if value is not None
    }
    seen = {(base, key) for cls, key in seen for base in cls.__mro__}
    classes = set().union(*(classes_within(shape_of(hint)) for hint in FILE_TYPES.values()))
    # An inherited field needs a fixture only for the class that declares it.
    declared = {
        (cls, key)
        for cls in classes
        for key in field_rules(cls)
        if key in inspect.get_annotations(cls)
    }

    assert sorted((cls.__name__, key) for cls, key in declared - seen) == []
    assert {current_name(file) for file in files_of(FIXTURES)} >= set(FILE_TYPES)
    assert {type_of(file) for file in files_of(FIXTURES)} == {
        *FILE_TYPES.values(),
        *TABLE_TYPES.values(),
    }


def test_the_model_has_every_field_of_every_release():
    """Otherwise it would be kept only as an unknown key, with no type."""
    for snapshot in releases().values():
        for file in snapshot.files:
            classes = classes_within(shape_of(FILE_TYPES[file]))
            ours = {key for cls in classes for key in field_rules(cls)}
            reached = (site.cls for site in first_sites(snapshot, [file]))
            assert {key for cls in reached for key in snapshot.classes[cls]} <= ours


def test_every_step_has_a_fixture():
    files = compat.migrate(FIXTURES, dry_run=True, jobs=1).files

    found = {finding.kind for file in files for finding in (*file.changes, *file.notes)}
    assert {step.name for step in STEPS} <= found


@pytest.mark.parametrize("release", RELEASES)
def test_the_era_of_each_file_includes_its_release(release):
    def version(text):
        return tuple(map(int, text.split(".")))

    for file, report in expected.checked(LEGACY / release).items():
        first, _, last = report.as_json()["era"].partition("-")
        assert version(first) <= version(release) <= version(last or first), file


def test_each_set_is_in_its_manifest():
    for folder in (LEGACY, EDGE):
        described = set(read(folder / "manifest.json"))
        assert described == {path.name for path in folder.iterdir() if path.is_dir()}


def test_the_corpus_is_small_and_portable():
    files = tree(FIXTURES)

    assert sum(map(len, files.values())) < 5_000_000
    assert max(Counter(name.lower() for name in files).values()) == 1
    assert [
        name for name in files if len(name) > 140 or re.search(r'[<>:"|?*\\]|[. ](/|$)', name)
    ] == []
    machine_path = re.compile(rb'"(/(home|Users|root|tmp|work|opt|usr)/|[A-Z]:\\\\)')
    assert [name for name, content in files.items() if machine_path.search(content)] == []
