"""`compat.summarize` gives the tables of the real helm-summarize, to the last bit."""

import json
import os
import shutil
from importlib import resources

import pytest
import yaml

import compat
from tests.helm.environments import EXAMPLES, STOCK, read
from tests.scores import suites

pytestmark = pytest.mark.newest_only

SEEDS = range(int(os.environ.get("HELM_COMPAT_SUITE_SEEDS", "12")))
SHIPPED = resources.files("helm.benchmark.static")
SHIPPED_SCHEMAS = ["classic", "lite", "safety", "vhelm", "medhelm", "capabilities"]
# An archive of a benchmark_output folder, whose suites each have a schema.json.
REAL_SUITE = os.environ.get("HELM_COMPAT_REAL_SUITE")

# One process for all suites. HELM takes seconds to start and to read its registry, and as long
# to compile the same few templates over and over.
SUMMARIZE_EACH = """
import functools, json, sys
import mako.template
from helm.benchmark.presentation import summarize
mako.template.Template = functools.cache(mako.template.Template)
for arguments in json.loads(sys.argv[1]):
    sys.argv = ["helm-summarize", "--num-threads", "1", *arguments]
    summarize.main()
    summarize.register_builtin_configs_from_helm_package = lambda: None
"""


def summarize_with_helm(folder, *argument_lists):
    STOCK.run_python("-c", SUMMARIZE_EACH, json.dumps(argument_lists, default=str), cwd=folder)


def assert_equal_to_helm(folder, schema=None, in_order=False):
    expected = {file.stem: read(file) for file in (folder / "groups").glob("*.json")}

    summary = compat.summarize(folder, schema, on_error="raise")

    ours = summary.as_json()["groups"]
    assert expected
    assert not [note for note in summary.notes if "stored" in note]
    assert suites.numbers(ours, in_order) == suites.numbers(expected, in_order)


@pytest.fixture(scope="module")
def summarized(tmp_path_factory):
    """The folder `runs`, after stock HELM has summarized each suite in it, and their schemas."""
    folder = tmp_path_factory.mktemp("leaderboards")
    runs = folder / "benchmark_output" / "runs"
    schemas = {f"seed{s}": suites.write_random_suite(runs / f"seed{s}", s) for s in SEEDS}
    for name in SHIPPED_SCHEMAS:
        schemas[name] = SHIPPED / f"schema_{name}.yaml"
        schema = yaml.safe_load(schemas[name].read_bytes())
        suites.write_suite_for(runs / name, schema, suites.MODELS[1::2], groups=25)
    commands = [["--suite", name, "--schema-path", schema] for name, schema in schemas.items()]
    release = ["--release", "both", "--suites", "seed1", "seed0", "--schema-path", schemas["seed0"]]
    # A run that is in both suites of the release.
    repeated = min((runs / "seed0").glob("*/stats.json")).parent
    shutil.copytree(repeated, runs / "seed1" / repeated.name)
    suites.write_json(runs / "seed1" / repeated.name / "stats.json", [suites.stat("f1", 0.3)])
    summarize_with_helm(folder, *commands, release)
    return runs, schemas


@pytest.mark.parametrize("suite", [*(f"seed{seed}" for seed in SEEDS), *SHIPPED_SCHEMAS])
def test_generated_suites(summarized, suite):
    runs, schemas = summarized

    assert_equal_to_helm(runs / suite, schemas[suite])
    assert_equal_to_helm(runs / suite)


def test_a_release(summarized):
    assert_equal_to_helm(summarized[0].parent / "releases" / "both")


def test_rows_are_in_helms_order_with_the_suites_own_schema(summarized):
    assert_equal_to_helm(summarized[0] / "classic", in_order=True)


def test_args_and_custom_methods_get_the_rows_of_the_extension(examples):
    assert_equal_to_helm(examples, EXAMPLES / "schema.yaml", in_order=True)


@pytest.mark.skipif(not REAL_SUITE, reason="HELM_COMPAT_REAL_SUITE names no archive")
def test_a_real_suite(tmp_path):
    shutil.unpack_archive(REAL_SUITE, tmp_path)
    schemas = list(tmp_path.glob("benchmark_output/runs/*/schema.json"))
    commands = [["--suite", file.parent.name, "--schema-path", file] for file in schemas]
    summarize_with_helm(tmp_path, *commands)

    assert schemas
    for schema in schemas:
        assert_equal_to_helm(schema.parent)
