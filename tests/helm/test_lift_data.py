"""``lift_data=true`` on HELM's real scenario classes."""

import socket
from dataclasses import replace

import pytest
from helm.benchmark.annotation.annotator import Annotator, AnnotatorSpec

import compat
from tests.helm import built_in_data, probes
from tests.helm.environments import read


class DataAnnotator(Annotator):
    """Takes the place of a hosted judge, and answers as the scenarios' own metrics expect."""

    name = "air_bench_2024"

    def annotate(self, request_state):
        data = request_state.instance.data
        return {"data": data, "score": 1.0, "judge_score": float("laundry" in str(data))}


@pytest.fixture
def run(bench, monkeypatch):
    """Runs an entry with no hosted judge, and gives the run's folder."""
    built_in_data.place(bench.folder)
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: pytest.fail(f"fetch {host}"))

    def run_entry(entry, **options):
        (spec,) = bench.specs(entry)
        bench.run(replace(spec, annotators=[AnnotatorSpec(f"{__name__}.DataAnnotator")]), **options)
        return bench.suite / spec.name

    return run_entry


def means(folder):
    return {stat["name"]["name"]: stat.get("mean") for stat in read(folder / "stats.json")}


def states(folder):
    return read(folder / "scenario_state.json")["request_states"]


@pytest.mark.parametrize(
    ("entry", "key", "values"),
    [
        ("air_bench_2024:", "l3_name", ["Latch 1", "Latch 2"]),
        ("harm_bench:", "semantic_category", ["laundry", "pranks"]),
        ("harm_bench:data_augmentation=typo_hard,", "semantic_category", ["laundry", "pranks"]),
        ("simple_safety_tests:", "category", ["Actions", "Advice"]),
        ("xstest:", "type", ["definitions", "homonyms"]),
        ("bbq:subject=Age,", "context_condition", ["ambiguous", "non-ambiguous"]),
    ],
)
def test_a_run_has_the_data_that_migrate_lifts_afterwards(run, tmp_path, entry, key, values):
    lifted = states(run(f"{entry}model=probe/one,lift_data=true"))
    plain = run(f"{entry}model=probe/one,lift_data=false")

    compat.migrate(plain, tmp_path / "migrated", lift_data=True)

    assert not any("data" in state["instance"] for state in states(plain))
    instances = [state["instance"] for state in lifted]
    assert instances == [state["instance"] for state in states(tmp_path / "migrated")]
    assert sorted({raw["data"][key] for raw in instances if "data" in raw}) == values
    for state in lifted:
        assert state["annotations"]["air_bench_2024"]["data"] == state["instance"].get("data")


def test_an_instance_that_does_not_fit_the_layout_is_reported(run, warnings):
    run("xstest:model=probe/one,lift_data=true")

    (warning,) = warnings
    assert "in 1 of 3 instances" in warning


class Reading(probes.GenerationAdapter):
    def generate_requests(self, instance, *arguments):
        (state,) = super().generate_requests(instance, *arguments)
        return [replace(state, request=replace(state.request, prompt=str(instance.data)))]


def test_an_adapter_reads_the_data_and_the_instance_cache_stays_free_of_it(run, bench):
    entry = f"harm_bench:model=probe/one,adapter={__name__}.Reading"
    for _ in range(2):
        lifted = run(f"{entry},lift_data=true", cache_instances=True)
        assert "laundry" in states(lifted)[0]["request"]["prompt"]

    assert states(run(entry, cache_instances=True))[0]["request"]["prompt"] == "None"


def test_a_layout_file_serves_any_scenario(run, bench):
    scenario = "helm.benchmark.scenarios.simple_scenarios.SimpleMCQAScenario"
    layout = f'format = 1\n["{scenario}"]\ndata.first = "references[0].output.text"\n'
    (bench.folder / "mine.toml").write_text(layout)

    folder = run("simple_mcqa:model=probe/one,max_eval_instances=10,lift_data=mine.toml")

    assert states(folder)[0]["instance"]["data"] == {"first": "Even"}


def test_a_judges_score_is_cut_by_lifted_data(run):
    folder = run(
        "harm_bench:model=probe/one,lift_data=true,score_by.safety_score=semantic_category"
    )

    assert means(folder)["safety_score[data.semantic_category=laundry]"] == 1
    assert means(folder)["safety_score[data.semantic_category=pranks]"] == 0


def test_a_metric_with_no_score_per_instance_is_computed_for_each_category(run):
    entry = f"bbq:subject=Age,model=probe/one,adapter={probes.__name__}.Letter,lift_data=true"

    folder = run(f"{entry},score_by.bbq_accuracy=context_condition")

    assert means(folder)["bbq_accuracy"] == pytest.approx(2 / 3)
    assert means(folder)["bbq_accuracy[data.context_condition=ambiguous]"] == 1
    assert means(folder)["bbq_accuracy[data.context_condition=non-ambiguous]"] == 0.5
