"""The class names that --update-class-names writes, in stock HELM 0.5.16."""

import json

import compat
from tests.helm.environments import STOCK, read
from tests.support import run_of, write

PACKAGE = "helm.benchmark.scenarios"
SCENARIOS = {
    "benchmark.scenarios.mmlu_scenario.MMLUScenario": [{"subject": "philosophy"}],
    f"{PACKAGE}.commonsense_scenario.CommonSenseScenario": [
        {"dataset": name} for name in ("hellaswag", "openbookqa", "commonsenseqa", "piqa", "siqa")
    ],
    f"{PACKAGE}.bhasa_scenario.XQuADScenario": [{"language": "th"}],
    f"{PACKAGE}.bluex_scenario.BLUEX_Scenario": [{}],
    f"{PACKAGE}.shc_cdi_scenario.SHCPROXYMedScenario": [{"data_path": "a.csv"}],
    f"{PACKAGE}.vision_language.image2structure.chart2csv_scenario.Chart2CSVScenario": [{}],
}
METRICS = {
    "helm.benchmark.basic_metrics.BasicMetric": {"names": ["exact_match"]},
    "benchmark.bbq_metrics.BBQMetric": {},
    "helm.benchmark.bias_metrics.BiasMetric": {
        "mode": "representation",
        "demographic_category": "race",
    },
    "helm.benchmark.classification_metrics.ClassificationMetric": {},
}

BUILD = """
import json, pathlib
from helm.benchmark.run_spec import RunSpec
from helm.common.codec import from_json
from helm.common.object_spec import create_object
found = {"old": [], "new": []}
for path in pathlib.Path().glob("*/*/run_spec.json"):
    built = found[path.parts[0]]
    run = from_json(path.read_text(), RunSpec)
    for spec in [run.scenario_spec, *run.metric_specs, *run.data_augmenter_spec.perturbation_specs]:
        try:
            built.append(type(create_object(spec)).__name__)
        except (ImportError, AttributeError) as error:
            built.append(f"failed: {error}")
print(json.dumps(found))
"""


def test_old_recipes_can_be_built_only_after_the_update(tmp_path):
    spec = read(run_of("0.1.0", "mc") / "run_spec.json")
    spec["metric_specs"] = [{"class_name": name, "args": args} for name, args in METRICS.items()]
    scenarios = [
        {"class_name": name, "args": args} for name in SCENARIOS for args in SCENARIOS[name]
    ]
    for index, scenario in enumerate(scenarios):
        spec["adapter_spec"]["method"] = "generation" if index else "language_modeling"
        write(tmp_path / "old" / str(index) / "run_spec.json", spec | {"scenario_spec": scenario})

    compat.migrate(tmp_path / "old", tmp_path / "new", update_class_names=True)

    found = json.loads(STOCK.run_python("-c", BUILD, cwd=tmp_path).stdout.splitlines()[-1])
    before, after = found["old"], found["new"]
    assert {name for name in before if not name.startswith("failed")} == {"TyposPerturbation"}
    assert [name for name in after if name.startswith("failed")] == []
    assert {"LanguageModelingMetric", "BasicReferenceMetric", "OpenBookQA", "BLUEXScenario"} < {
        *after
    }
