"""The shipped cases: what they are, and that right readers pass them."""

import json
import math
from functools import partial

import pytest

import compat
from compat.check.suite.conform import judge
from compat.check.suite.manifest import FOLDER, TAGS, all_cases, select, suite_version
from compat.check.suite.readers import Answer, with_types
from compat.model.file_types import FILE_TYPES
from scripts.cases.writing import files
from tests.suite.mutations import at_any_depth
from tests.suite.readers import failing, on_values
from tests.support import FIXTURES, exact, read, tree

VALID = select(skip=["invalid"])
CASES = {case.id: case for case in all_cases()}


def test_the_cases_are_what_their_script_writes():
    assert tree(FOLDER) == files(suite_version()), "run python -m scripts.cases"


def test_the_manifest_is_strict_json_that_describes_each_case():
    manifest = json.loads((FOLDER / "manifest.json").read_bytes(), parse_constant=pytest.fail)

    assert len(CASES) == len(manifest["cases"])
    assert {tag for case in all_cases() for tag in case.tags} == set(TAGS)
    for case in all_cases():
        assert case.why.endswith(".")
        assert case.is_valid or case.tags == ("invalid",)
        assert len(case.text) < 20_000, case.id


def test_no_case_repeats_another_or_a_fixture():
    documents = [(case.file_name, exact(read(case.path))) for case in VALID]
    fixtures = {name: set() for name, _ in documents}
    for path in FIXTURES.rglob("*.json"):
        if path.name in fixtures and path.stat().st_size < 30_000:
            fixtures[path.name].add(exact(read(path)))

    assert len(set(documents)) == len(documents)
    assert [name for name, text in documents if text in fixtures[name] - {"[]"}] == []


def test_our_reader_passes_every_case(backend):
    ours = with_types(partial(compat.from_json, backend=backend), compat.to_json, FILE_TYPES)

    assert list(failing(ours, all_cases())) == []


def test_an_echo_in_another_layout_passes_all_but_invalid():
    def echo(text, file_name):
        return json.dumps(json.loads(text), sort_keys=True, indent="\t")

    assert list(failing(echo, all_cases())) == [case.id for case in select(["invalid"])]


def without(key, beside=None):
    def change(members):
        return {k: v for k, v in members.items() if k != key or (beside or key) not in members}

    return at_any_depth(dict, change)


def as_javascript(number):
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 1e21 else number


@pytest.mark.parametrize(
    ("tag", "change"),
    [
        ("data", without("data", beside="references")),
        ("args", without("args", beside="method")),
        ("legacy", without("top_logprobs")),
        ("perturbations", without("perturbation")),
        ("unknown-keys", without("fork_note")),
        ("numbers", at_any_depth(float, as_javascript)),
    ],
)
def test_skipping_a_tag_skips_every_case_that_needs_it(tag, change):
    failed = list(failing(on_values(change), VALID))

    assert failed
    assert [name for name in failed if tag not in CASES[name].tags] == []


def faults(case_id, change, *, migrated=False):
    case = CASES[case_id]
    document = read(case.migrated_path if migrated else case.path)
    change(document)
    return list(map(str, judge(case, Answer("written", json.dumps(document)))))


def test_a_null_or_a_declared_default_may_be_added():
    def fill(spec):
        spec["adapter_spec"] |= {"random": None, "max_tokens": 100, "temperature": 1.0}

    assert faults("text/run-spec-absent-keys", fill) == []


@pytest.mark.parametrize(
    "members", [{"max_tokens": 100.0}, {"num_trials": True}, {"max_tokens": None}, {"x": None}]
)
def test_nothing_else_may_be_added(members):
    (fault,) = faults(
        "text/run-spec-absent-keys", lambda spec: spec["adapter_spec"].update(members)
    )

    assert fault.startswith(f"invented $.adapter_spec.{next(iter(members))}: ")


def test_a_reader_may_migrate_in_part():
    def leave_out(state):
        del state["adapter_spec"]["model_deployment"], state["adapter_spec"]["num_trials"]

    assert faults("legacy/0.1.0-state", leave_out, migrated=True) == []


@pytest.mark.parametrize(
    ("case_id", "key"),
    [
        ("adapter/custom-spec", "args"),
        ("adapter/class-name", "method"),
        ("legacy/0.1.0-state", "model"),
    ],
)
def test_migrating_may_lose_nothing(case_id, key):
    assert faults(case_id, lambda document: document["adapter_spec"].pop(key), migrated=True)


def test_todays_default_is_wrong_where_an_old_file_meant_another_value():
    def fill(spec):
        spec["adapter_spec"]["input_suffix"] = "\n"

    assert faults("legacy/before-0.1.0-run-spec", fill) == [
        'invented $.adapter_spec.input_suffix: "\\n", where the old file means ""'
    ]


def test_a_change_deep_in_a_long_text_is_shown():
    def trim(state):
        state["request_states"][0]["request"]["prompt"] = "The tide is out.\n" * 699 + "The tide"

    (fault,) = faults("text/long-prompt", trim)

    assert fault.endswith('"...tide is out.\\n" -> "...tide"')


@pytest.mark.parametrize(
    "output",
    [b"", b"\xff{", b"[] []", b'{"a": 1, "a": 1}', b"[" * 100_000],
    ids=lambda b: repr(b[:9]),
)
def test_output_that_is_not_one_document(output):
    (fault,) = judge(CASES["text/no-stats"], Answer("written", output))

    assert fault.kind == "unreadable"
