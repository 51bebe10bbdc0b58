"""--update-class-names. tests/helm/test_migrated_recipes.py builds the results in real HELM."""

import pytest

import compat
from tests.support import read, run_of, write

HELM = "helm.benchmark."


@pytest.fixture
def update(tmp_path):
    def run(scenario=None, args=None, metrics=(), method="generation"):
        spec = read(run_of("0.5.16") / "run_spec.json")
        spec["scenario_spec"] = {"class_name": scenario or "my.Scenario", "args": args or {}}
        spec["metric_specs"] = [{"class_name": name, "args": {"names": ["f1"]}} for name in metrics]
        spec["adapter_spec"]["method"] = method
        path = write(tmp_path / "run_spec.json", spec)
        assert compat.migrate(path, in_place=True).counts == {"unchanged": 1}
        report = compat.migrate(path, in_place=True, update_class_names=True)
        return compat.load(path), report.files[0].notes

    return run


def test_basic_metric_splits_in_its_place(update):
    spec, _ = update(
        metrics=[
            "my.bias_metrics.A",
            "benchmark.basic_metrics.BasicMetric",
            f"{HELM}bbq_metrics.BBQMetric",
        ]
    )

    assert [
        (metric.class_name.removeprefix(f"{HELM}metrics."), metric.args)
        for metric in spec.metric_specs
    ] == [
        ("my.bias_metrics.A", {"names": ["f1"]}),
        ("basic_metrics.BasicGenerationMetric", {"names": ["f1"]}),
        ("basic_metrics.BasicReferenceMetric", {}),
        ("basic_metrics.InstancesPerSplitMetric", {}),
        ("bbq_metrics.BBQMetric", {"names": ["f1"]}),
    ]


def test_language_modeling_has_a_metric_of_its_own(update):
    spec, _ = update(metrics=[f"{HELM}basic_metrics.BasicMetric"], method="language_modeling")

    assert [metric.class_name.rpartition(".")[2] for metric in spec.metric_specs] == [
        "LanguageModelingMetric"
    ]


def test_common_sense_becomes_the_scenario_of_its_data_set(update):
    module = f"{HELM}scenarios.commonsense_scenario."

    spec, _ = update(f"{module}CommonSenseScenario", {"dataset": "openbookqa"})

    assert spec.scenario_spec == compat.ScenarioSpec(f"{module}OpenBookQA")


def test_a_class_without_an_equivalent_stays_and_is_noted(update):
    name = f"{HELM}numeracy_metrics.DistanceMetric"

    spec, (note,) = update(metrics=[name])

    assert spec.metric_specs[0].class_name == name
    assert note.message == f"HELM 0.5.16 has no equivalent of {name}"
