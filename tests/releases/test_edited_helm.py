"""Changes to the real HELM 0.5.16, most of which no dataclass shows."""

import pytest

from scripts.published import install, pinned_python, release
from tests.gate.driver import CODEC, edited, report, verdicts

PROB = ("codec-drops-value", "TyposPerturbation.Description.prob", "dropped")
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


def test_cattrs_raised_to_the_latest(gate, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(install("newest-cattrs", "cattrs>=26")))

    parsed = gate()

    assert PROB in verdicts(parsed)
    assert "recorded with 22.2.0" in parsed["warnings"][0]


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
