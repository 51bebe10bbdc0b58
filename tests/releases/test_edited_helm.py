"""Changes to the real HELM 0.5.16, most of which no dataclass shows."""

import json
import subprocess
import sysconfig
from pathlib import Path

import pytest

from scripts.published import install, pinned_python, release
from tests.gate.driver import CODEC, edited, report, verdicts
from tests.support import ROOT

PROB = ("codec-drops-value", "TyposPerturbation.Description.prob", "dropped")
SCENARIO = "benchmark/scenarios/scenario.py"
SPEC = "benchmark/adaptation/adapter_spec.py"
FACTORY = "benchmark/adaptation/adapters/adapter_factory.py"


@pytest.fixture
def gate(tmp_path):
    def run(*edits):
        source = edited(release("0.5.16"), tmp_path, *edits)
        return report("--against", "0.5.16", "--source", source, "--python", pinned_python())

    return run


def test_a_perturbation_taken_out_of_the_codecs_table(gate):
    parsed = gate((CODEC, "    TyposPerturbation.name: TyposPerturbation.Description,\n", ""))

    assert verdicts(parsed) == {PROB}


def test_untouched_helm_passes_whatever_cattrs_the_gate_itself_has(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(install("newest-cattrs", "cattrs>=26")))
    command = [Path(sysconfig.get_path("scripts"), "helm-compat"), "gate", "--format=json"]

    output = subprocess.check_output([*command, "--against=0.5.16", "--source", release("0.5.16")])

    parsed = json.loads(output)
    assert parsed["findings"] == parsed["warnings"] == []
    assert parsed["libraries"]["cattrs"] == "22.2.0"


def test_raising_the_cattrs_pin(tmp_path):
    source = edited(release("0.5.16"), tmp_path)
    (source / "pyproject.toml").write_text('[project]\ndependencies = ["cattrs>=22.2"]')

    parsed = report("--against", "0.5.16", "--source", source)

    assert PROB in verdicts(parsed)
    assert "recorded with 22.2.0" in parsed["warnings"][0]


def test_files_of_later_releases_are_no_evidence_against_an_older_fork(tmp_path):
    field = "    contrast_inputs: Optional"
    added = f"    extra_data: Optional[Dict[str, int]] = None\n{field}"
    imports = (SCENARIO, "from typing import", "from typing import Dict,")
    source = edited(release("0.5.4"), tmp_path, (SCENARIO, field, added), imports)
    arguments = "--against", "0.5.4", "--source", source, "--python", pinned_python()

    assert report(*arguments)["findings"] == []
    own = report(*arguments, "--corpus", ROOT / "fixtures/legacy/0.5.16")
    assert own["findings"] == []
    assert "newer than it" in own["warnings"][0]


def test_a_codec_that_reads_the_old_key_into_the_new_field(gate):
    old_key = """
            if "batch_request_time" in raw_dict:
                raw_dict["batch_seconds"] = raw_dict.pop("batch_request_time")
            if "sub_split" in raw_dict and cls.__name__ == "Instance":
                raw_dict["part"] = raw_dict.pop("sub_split")
"""
    start = "inner_cls: Type[T]) -> T:\n"

    parsed = gate(
        ("common/request.py", "    batch_request_time: Opt", "    batch_seconds: Opt"),
        (SCENARIO, "    sub_split: Opt", "    part: Opt"),
        (CODEC, start, start + old_key),
    )

    assert verdicts(parsed) == {
        ("field-renamed", "RequestResult.batch_request_time", "moved"),
        ("field-renamed", "Instance.sub_split", "dropped"),
    }
    # HELM reads this file with dacite, which the hook does not reach.
    assert parsed["findings"][0]["witness"]["file"] == "input_instances.json"


def test_a_scenarios_subclass_and_its_class_name(gate):
    heim = "benchmark/scenarios/vision_language/heim_human_eval_scenario.py"

    parsed = gate(
        (heim, "num_human_answered", "raters"), (heim, "class HEIMHumanEvalScenario", "class Heim")
    )

    assert verdicts(parsed) == {
        ("field-renamed", "HEIMHumanEvalReference.num_human_answered", "dropped")
    }
    (warning,) = parsed["warnings"]
    assert "HEIMHumanEvalScenario is gone and may now be" in warning


def test_several_changes_are_each_found_once(gate):
    parsed = gate(
        (SPEC, "    random: Optional", "    args: Optional[dict] = None\n    random: Optional"),
        (FACTORY, "method == ADAPT_CHAT:", "False:"),
        ("common/request.py", "    top_k_per_token: int = 1", "    top_k_per_token: str = 1"),
        ("common/general.py", "if v is not None})", 'if v is not None and k != "cached"})'),
        (
            "common/media_object.py",
            "    location: Optional[str] = None",
            "    location: Optional[str] = None\n    alt: Optional[list] = None",
        ),
    )

    assert verdicts(parsed) == {
        ("spec-unhashable", "AdapterSpec.args", "crash"),
        ("adapter-method-removed", "chat", "crash"),
        ("type-changed", "Request.top_k_per_token", "changed"),
        ("codec-drops-value", "RequestResult.cached", "dropped"),
    }
