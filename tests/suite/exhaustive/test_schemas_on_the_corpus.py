"""The JSON Schemas, tried on every fixture and every case."""

from functools import cache

from compat.check.suite.manifest import select
from compat.model.file_types import FILE_TYPES, FORMER_NAMES
from compat.schemas.releases import releases
from compat.steps.builtin import STEPS
from compat.steps.engine import Migrator
from tests.suite.validating import errors, shape_key, validator, without_repeats
from tests.support import CORPORA, LEGACY, read


@cache
def corpus():
    """Each run file's path, name and content."""
    return [
        (path, name, without_repeats(read(path)))
        for root in CORPORA
        for path in sorted(root.rglob("*.json"))
        if (name := FORMER_NAMES.get(path.name, path.name)) in FILE_TYPES
    ]


def release_of(path):
    return next((part for part in reversed(path.parts) if part in releases()), None)


def test_each_release_admits_all_that_it_wrote():
    written = {
        (name, release, shape_key(document)): (path, document)
        for path, name, document in corpus()
        if (release := release_of(path))
    }

    assert {release for _, release, _ in written} >= {path.name for path in LEGACY.glob("0.*")}
    for (name, release, _), (path, document) in written.items():
        assert errors(document, name, release) == [], path


def test_our_format_admits_the_whole_corpus_once_migrated():
    distinct = {(name, shape_key(document)): (path, document) for path, name, document in corpus()}

    for (name, _), (path, document) in distinct.items():
        assert errors(Migrator(STEPS)(document, FILE_TYPES[name]), name) == [], path


def test_our_format_agrees_with_the_cases():
    # JSON Schema sees parsed values one at a time, and NaN is not JSON.
    beyond = {"args-broken-text", "class-name-contradicts", "custom-spec-contradicts"}
    beyond |= {"data-infinity", "data-nan", "repeated-key"}

    disagreeing = {
        case.id
        for case in select(skip=["legacy"])
        if validator(case.file_name).is_valid(without_repeats(read(case.path))) != case.is_valid
    }

    assert disagreeing == {f"invalid/{name}" for name in beyond}
