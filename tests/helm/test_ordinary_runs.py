"""A run that uses neither data nor args is what stock HELM writes."""

import json
import shutil

import pytest

from tests.helm.environments import STOCK

# Unlike HELM's own simple model, the toy records no time of day.
DEPLOYMENT = {
    "name": "example/plain",
    "tokenizer_name": "simple/tokenizer1",
    "max_sequence_length": 2048,
    "client_spec": {"class_name": "helm_example_adapters.toy_model.ToyClient"},
}
ENTRIES = [
    "simple_mcqa:model=example/plain,data_augmentation=typo_hard",
    "simple_classification:model=example/plain,follow_format_instructions=all",
]
SCHEMA = {
    "metrics": [{"name": "exact_match"}],
    "perturbations": [],
    "metric_groups": [{"name": "score", "metrics": [{"name": "exact_match", "split": "test"}]}],
    "run_groups": [
        {"name": "all", "subgroups": ["simple_mcqa", "simple_classification"]},
        {"name": "simple_mcqa", "metric_groups": ["score"]},
        {"name": "simple_classification", "metric_groups": ["score"]},
    ],
}
HASH_SEED = {"PYTHONHASHSEED": "0"}  # HELM writes some sets in their own order.


@pytest.fixture(scope="module")
def folders(enabled, tmp_path_factory):
    """Where stock and extended HELM have each made the same runs."""
    folders = {environment: tmp_path_factory.mktemp("ordinary") for environment in (STOCK, enabled)}
    for environment, folder in folders.items():
        (folder / "prod_env").mkdir()
        deployments = json.dumps({"model_deployments": [DEPLOYMENT]})
        (folder / "prod_env" / "model_deployments.yaml").write_text(deployments)
        flags = ("--suite", "s", "-m", 3, "--num-threads", 1, "--cache-instances")
        environment.run("helm-run", "--run-entries", *ENTRIES, *flags, cwd=folder, **HASH_SEED)
    return folders


def output(folder):
    files = (file for file in (folder / "benchmark_output").rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def test_helm_run_writes_the_same_bytes(folders):
    stock, extended = map(output, folders.values())

    assert sum(name.endswith("scenario_state.json") for name in stock) == len(ENTRIES)
    assert stock == extended


@pytest.mark.newest_only
def test_helm_summarize_adds_only_tooltips(folders, tmp_path):
    outputs = []
    for environment, folder in folders.items():
        copy = shutil.copytree(folder, tmp_path / folder.name)
        (copy / "schema.yaml").write_text(json.dumps(SCHEMA))
        flags = ("--suite", "s", "--schema-path", "schema.yaml")
        environment.run("helm-summarize", *flags, cwd=copy, **HASH_SEED)
        (copy / "benchmark_output/runs/s/summary.json").unlink()  # It holds the date.
        outputs.append(output(copy))
    stock, extended = outputs

    assert "benchmark_output/runs/s/groups/all.json" in stock
    different = [name for name in stock | extended if stock.get(name) != extended.get(name)]
    assert different == ["benchmark_output/runs/s/schema.json"]
