"""What the extension of helm-compat 0.2.0 and 0.3.0 stored is still used as it was."""

import json
import shutil
from dataclasses import replace

import pytest
from helm.benchmark.run_spec import RunSpec
from helm.common.codec import from_json

import compat
from tests.helm import probes
from tests.helm.environments import read
from tests.helm.quiz import SEEN, Watching, quiz, typed_question
from tests.helm.test_subclasses import cache_file
from tests.support import ROOT

STORED = ROOT / "tests" / "stored" / "release-0.2.0"
OF_0_3 = ROOT / "tests" / "stored" / "release-0.3.0" / "extension"


def test_an_instance_cache_gives_its_classes_back(bench):
    spec = quiz("stored", [replace(typed_question(), data={})], f"{Watching.__module__}.Watching")
    bench.run(spec, cache_instances=True)
    shutil.copy(STORED / "input_instances.json", cache_file(bench))

    bench.run(spec, cache_instances=True)

    assert probes.LOADS == ["stored"]
    assert repr(SEEN) == repr([replace(typed_question(), id="id0")])


def test_a_spec_with_score_by_runs_again(bench):
    spec = replace(from_json((STORED / "run_spec.json").read_text(), RunSpec), name="again")

    bench.run(spec)

    assert bench.stat("again", "exact_match[data.nested.a[0]=1]")["count"] == 1


@pytest.fixture
def stored_spec(bench, monkeypatch):
    """Reads a spec of 0.3.0, and puts its run and its file where that version left them."""
    monkeypatch.syspath_prepend(OF_0_3)
    shutil.copy(OF_0_3 / "tickets.csv", bench.folder)

    def place(name):
        spec = from_json((OF_0_3 / name / "run_spec.json").read_text(), RunSpec)
        shutil.copytree(OF_0_3 / name, bench.suite / spec.name)
        return spec

    return place


def without_times(value):
    """The JSON without what differs between two runs of one spec."""
    varying = ("request_time", "request_datetime", "cached")
    leaves = compat.flatten({"states": value}).items()
    return {path: leaf for path, leaf in leaves if not path.endswith(varying)}


@pytest.mark.newest_only
@pytest.mark.parametrize("name", ["tickets", "pages"])
def test_a_stored_run_replays_over_itself_with_the_same_states(bench, stored_spec, name):
    spec = stored_spec(name)

    bench.run(spec)

    before = read(OF_0_3 / name / "scenario_state.json")["request_states"]
    after = bench.read(spec.name, "scenario_state.json")["request_states"]
    assert without_times(after) == without_times(before)


def test_a_stored_file_run_keeps_its_numbers_and_its_scores_by_category(bench, stored_spec):
    spec = stored_spec("tickets")

    bench.run(spec)

    run = compat.open_run(bench.suite / spec.name)
    assert [record.request_state.instance.data["hours"] for record in run.records()] == [1.5, 2.25]
    assert bench.stat(spec.name, "exact_match[data.team=app]")["mean"] == 1
    assert run.spec.adapter_spec.args == {"lead": "Again", "tail": ""}


@pytest.mark.parametrize("name", ["tickets", "pages"])
def test_a_stored_instance_cache_is_used(bench, stored_spec, warnings, name):
    spec = stored_spec(name)
    bench.run(spec, cache_instances=True)
    cached = (OF_0_3 / name / "input_instances.json").read_text()
    assert json.loads(cached) == read(cache_file(bench))
    cache_file(bench).write_text(cached.replace("Say yes", "Cached yes"))

    bench.run(spec, cache_instances=True)

    state = bench.read(spec.name, "scenario_state.json")["request_states"][0]
    assert (state["instance"]["input"]["text"], warnings) == ("Cached yes", [])
