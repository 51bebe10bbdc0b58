"""The shipped cases: what they are, and that right readers pass them."""

import json
import math
from importlib.resources import files as package_files

import pytest

import compat
from scripts.cases.writing import files
from tests.suite.mutations import at_any_depth
from tests.suite.readers import VALID, failing, on_values
from tests.support import FIXTURES, exact, read, tree

FOLDER = package_files("compat") / "check" / "suite" / "cases"
MANIFEST = json.loads((FOLDER / "manifest.json").read_bytes(), parse_constant=pytest.fail)
CASES = {case["id"]: case for case in MANIFEST["cases"]}


def test_the_cases_are_what_their_script_writes():
    assert tree(FOLDER) == files(MANIFEST["version"]), "run python -m scripts.cases"


def test_the_manifest_describes_each_case(cli):
    listed = cli("conform", "--list", "--only=?").stderr.rpartition("The tags are ")[2].strip(".\n")

    assert len(CASES) == len(MANIFEST["cases"])
    assert {tag for case in CASES.values() for tag in case["tags"]} == set(listed.split(", "))
    for case in CASES.values():
        assert case["why"].endswith(".")
        assert "invalid" not in case["tags"] or case["tags"] == ["invalid"]
        assert len((FOLDER / case["document"]).read_text("utf-8")) < 20_000, case["id"]


def test_no_case_repeats_another_or_a_fixture():
    documents = [(case.file_name, exact(read(case.path))) for case in VALID]
    fixtures = {name: set() for name, _ in documents}
    for path in FIXTURES.rglob("*.json"):
        if path.name in fixtures and path.stat().st_size < 30_000:
            fixtures[path.name].add(exact(read(path)))

    assert len(set(documents)) == len(documents)
    assert [name for name, text in documents if text in fixtures[name] - {"[]"}] == []


def failed_by(folder, source):
    (folder / "scored.py").write_text(source)
    report = compat.conform(codec=str(folder / "scored.py"), timeout=60)
    return [result.case.id for result in report.results if result.faults]


def test_our_reader_passes_every_case(backend, tmp_path):
    ours = f"import compat\nfrom_json = lambda *given: compat.from_json(*given, {backend!r})\n"

    assert failed_by(tmp_path, f"{ours}to_json = compat.to_json") == []


def test_an_echo_in_another_layout_passes_all_but_invalid(tmp_path):
    echo = (
        "import json\nloads = json.loads\ndumps = json.JSONEncoder(sort_keys=True, indent=9).encode"
    )

    assert failed_by(tmp_path, echo) == [name for name in CASES if name.startswith("invalid/")]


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
    assert [name for name in failed if tag not in CASES[name]["tags"]] == []


@pytest.fixture
def faults_in(tmp_path):
    """The faults of a reader that answers one case with these bytes."""

    def judge(case_id, output):
        (tmp_path / "output").write_bytes(output)
        command = f"""sh -c 'cat "$0"' '{tmp_path / "output"}'"""
        return compat.conform(command=command, only=case_id, timeout=60).results[0].faults

    return judge


@pytest.fixture
def faults(faults_in):
    def judge(case_id, change, *, migrated=False):
        document = read(FOLDER / CASES[case_id]["migrated" if migrated else "document"])
        change(document)
        return list(map(str, faults_in(case_id, json.dumps(document).encode())))

    return judge


def test_a_null_or_a_declared_default_may_be_added(faults):
    def fill(spec):
        spec["adapter_spec"] |= {"random": None, "max_tokens": 100, "temperature": 1.0}

    assert faults("text/run-spec-absent-keys", fill) == []


@pytest.mark.parametrize(
    "members", [{"max_tokens": 100.0}, {"num_trials": True}, {"max_tokens": None}, {"x": None}]
)
def test_nothing_else_may_be_added(faults, members):
    (fault,) = faults(
        "text/run-spec-absent-keys", lambda spec: spec["adapter_spec"].update(members)
    )

    assert fault.startswith(f"invented $.adapter_spec.{next(iter(members))}: ")


def test_a_reader_may_migrate_in_part(faults):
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
def test_migrating_may_lose_nothing(faults, case_id, key):
    assert faults(case_id, lambda document: document["adapter_spec"].pop(key), migrated=True)


def test_todays_default_is_wrong_where_an_old_file_meant_another_value(faults):
    def fill(spec):
        spec["adapter_spec"]["input_suffix"] = "\n"

    assert faults("legacy/before-0.1.0-run-spec", fill) == [
        'invented $.adapter_spec.input_suffix: "\\n", where the old file means ""'
    ]


def test_a_change_deep_in_a_long_text_is_shown(faults):
    def trim(state):
        state["request_states"][0]["request"]["prompt"] = "The tide is out.\n" * 699 + "The tide"

    (fault,) = faults("text/long-prompt", trim)

    assert fault.endswith('"...tide is out.\\n" -> "...tide"')


@pytest.mark.parametrize(
    "output",
    [b"", b"\xff{", b"[] []", b'{"a": 1, "a": 1}', b"[" * 100_000],
    ids=lambda b: repr(b[:9]),
)
def test_output_that_is_not_one_document(faults_in, output):
    (fault,) = faults_in("text/no-stats", output)

    assert fault.kind == "unreadable"
