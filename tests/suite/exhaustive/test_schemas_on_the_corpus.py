"""The JSON Schemas, tried on every fixture and every case."""

from functools import cache

import compat
from scripts.published import RELEASES
from tests.suite.validating import (
    CASES,
    conformance_cases,
    errors,
    file_names,
    shape_key,
    validator,
    without_repeats,
)
from tests.support import CORPORA, LEGACY, read, write

FORMER_NAMES = {
    "metrics.json": "stats.json",
    "per_instance_metrics.json": "per_instance_stats.json",
}


@cache
def corpus():
    """Each run file's path, name and content."""
    return [
        (path, name, without_repeats(read(path)))
        for root in CORPORA
        for path in sorted(root.rglob("*.json"))
        if (name := FORMER_NAMES.get(path.name, path.name)) in file_names()
    ]


def release_of(path):
    return next((part for part in reversed(path.parts) if part in RELEASES), None)


def test_each_release_admits_all_that_it_wrote():
    written = {
        (name, release, shape_key(document)): (path, document)
        for path, name, document in corpus()
        if (release := release_of(path))
    }

    assert {release for _, release, _ in written} >= {path.name for path in LEGACY.glob("0.*")}
    for (name, release, _), (path, document) in written.items():
        assert errors(document, name, release) == [], path


def test_our_format_admits_the_whole_corpus_once_migrated(tmp_path):
    distinct = {(name, shape_key(document)): (path, document) for path, name, document in corpus()}

    for number, ((name, _), (path, document)) in enumerate(distinct.items()):
        stored, out = write(tmp_path / str(number) / name, document), tmp_path / f"{number}.json"

        assert compat.migrate(stored, out).ok, path
        assert errors(read(out), name) == [], path


def test_our_format_agrees_with_the_cases():
    # JSON Schema sees parsed values one at a time, and NaN is not JSON.
    beyond = {"args-broken-text", "class-name-contradicts", "custom-spec-contradicts"}
    beyond |= {"data-infinity", "data-nan", "repeated-key"}

    disagreeing = {
        name
        for name, case in conformance_cases().items()
        if "legacy" not in case["tags"]
        if validator(case["file_name"]).is_valid(without_repeats(read(CASES / case["document"])))
        == ("invalid" in case["tags"])
    }

    assert disagreeing == {f"invalid/{name}" for name in beyond}
