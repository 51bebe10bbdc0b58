"""A breaking and a harmless change for each rule about HELM's own parts and its codec."""

import json

import pytest

from tests.gate.driver import CODEC, FORK, PERTURBATIONS, RUNNER, STATISTIC, report, run, verdicts

FACTORY = "benchmark/adaptation/adapters/adapter_factory.py"
NEW_PERTURBATION = "class Loud(Perturbation):\n    name = 'loud'\n{}\n\nclass Typos("
VOLUME = (
    "    @dataclass(frozen=True)\n"
    "    class Description(PerturbationDescription):\n"
    "        volume: int = 0\n"
)
AFTER_MAX_TOKENS = "hash=False)\n"


def check_in_constructor(statement):
    method = f"\n    def __post_init__(self):\n        {statement}\n"
    return RUNNER, AFTER_MAX_TOKENS, AFTER_MAX_TOKENS + method


BREAKING = {
    ("perturbation-removed", "style", "dropped"): (PERTURBATIONS, '    name = "style"\n', ""),
    ("perturbation-added", "loud", "not-run"): (
        PERTURBATIONS,
        "class Typos(",
        NEW_PERTURBATION.format(VOLUME),
    ),
    ("adapter-method-removed", "chat", "crash"): (
        FACTORY,
        "(ADAPT_CHAT, ADAPT_GENERATION)",
        "[ADAPT_GENERATION]",
    ),
    ("spec-unhashable", "AdapterSpec.stop_sequences", "crash"): (RUNNER, ", hash=False", ""),
    ("type-changed", "AdapterSpec.max_tokens", "changed"): (RUNNER, "int = 100", "str = 100"),
    ("codec-drops-value", "Typos.Description.prob", "dropped"): (CODEC, '{"typos"', '{"none"'),
    ("codec-changes-value", "Stat.sum", "changed"): (
        CODEC,
        "TABLE = ",
        "converter.register_structure_hook(float, lambda x, _: x if x < 2 else 2)\nTABLE = ",
    ),
    ("codec-crashes", "AdapterSpec", "crash"): check_in_constructor("assert self.max_tokens > 0"),
}


@pytest.mark.parametrize("expected", BREAKING, ids=[rule for rule, *_ in BREAKING])
def test_breaking(fork, fork_snapshot, expected):
    mode = "forward" if expected[0] == "perturbation-added" else "backward"

    parsed = report(
        "--against", fork_snapshot, "--source", fork(BREAKING[expected]), "--mode", mode
    )

    assert verdicts(parsed) == {expected}


def test_harmless_twins_of_each_pass_together(fork, fork_snapshot):
    source = fork(
        (PERTURBATIONS, "class Style(", "class RenamedStyle("),
        (PERTURBATIONS, "class Typos(", NEW_PERTURBATION.format("")),
        (FACTORY, "spec.method in", 'spec.method == "ranking" or spec.method in'),
        (CODEC, "default=dataclasses.asdict", "default=dataclasses.asdict, sort_keys=True"),
        (CODEC, "TABLE = {", 'TABLE = {"style": perturbations.RenamedStyle.Description, '),
        check_in_constructor("assert self.max_tokens >= 0"),
    )
    (source / "helm" / STATISTIC).rename(source / "helm/benchmark/moved.py")

    assert report("--against", fork_snapshot, "--source", source, "--mode=full")["findings"] == []


def test_a_new_perturbation_must_hash_too(fork, fork_snapshot):
    listed = NEW_PERTURBATION.format(VOLUME.replace("int = 0", "list | None = None"))
    table = (CODEC, "TABLE = {", 'TABLE = {"loud": perturbations.Loud.Description, ')
    source = fork((PERTURBATIONS, "class Typos(", listed), table)

    parsed = report("--against", fork_snapshot, "--source", source)

    assert verdicts(parsed) == {("spec-unhashable", "Loud.Description.volume", "crash")}


def test_one_cause_of_many_crashes_is_one_finding(fork, fork_snapshot):
    source = fork(
        (
            STATISTIC,
            "sum: float = 0",
            "sum: float = 0\n\n    def __post_init__(self):\n        1 / 0",
        )
    )

    parsed = report("--against", fork_snapshot, "--source", source)

    assert verdicts(parsed) == {("codec-crashes", "Stat", "crash")}


def test_a_file_whose_class_is_gone(fork, fork_snapshot):
    source = fork((STATISTIC, "class Stat:", "class Other:"))

    parsed = report("--against", fork_snapshot, "--source", source)

    assert verdicts(parsed) == {("file-removed", "stats.json", "not-run")}


def test_a_loss_of_the_baseline_is_known_and_not_a_finding(fork_snapshot):
    parsed = report("--against", fork_snapshot, "--source", FORK)

    assert parsed["findings"] == []
    assert parsed["known_losses"][str(fork_snapshot)] == {
        "stats.json": {"Style.Description.suffix": "dropped"}
    }


def test_a_witness_from_the_corpus_is_minimal(fork, fork_snapshot):
    source = fork((CODEC, '{"typos"', '{"none"'))

    (finding,) = report("--against", fork_snapshot, "--source", source)["findings"]

    name = {"name": "exact_match", "perturbation": {"name": "typos", "prob": 0.25}}
    assert finding["witness"]["json"] == [{"name": name}]
    assert finding["witness"]["at"] == "$[0].name.perturbation.prob"


def test_the_old_reader_runs_when_its_source_is_the_baseline(fork):
    source = fork(BREAKING["perturbation-added", "loud", "not-run"])

    parsed = report("--against", FORK, "--source", source, "--mode", "forward")

    assert verdicts(parsed) == {("perturbation-added", "loud", "dropped")}
    assert parsed["warnings"] == ["the codec drops the new field Loud.Description.volume"]


def test_a_corpus_of_ones_own_shows_what_only_its_values_trigger(fork, fork_snapshot, tmp_path):
    source = fork((CODEC, "json.loads(text)", 'json.loads(text.replace("u00fc", "u0075"))'))
    (tmp_path / "run").mkdir()
    stats = [{"name": {"name": "a"}, "of_a_fork": 1}] * 9_000 + [{"name": {"name": "Zürich"}}]
    (tmp_path / "run/stats.json").write_text(json.dumps(stats), encoding="utf-16")

    parsed = report("--against", fork_snapshot, "--source", source, "--corpus", "run")

    assert verdicts(parsed) == {("codec-changes-value", "MetricName.name", "changed")}
    assert parsed["findings"][0]["witness"]["json"] == stats[-1:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "holds no run files"), ('[{"name": ', "cut off"), ("[1]", "no file that both")],
)
def test_a_corpus_that_proves_nothing_is_not_a_pass(fork_snapshot, tmp_path, content, cause):
    if content:
        (tmp_path / "stats.json").write_text(content)

    result = run("gate", "--against", fork_snapshot, "--source", FORK, "--corpus", tmp_path)

    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_change_inside_a_renamed_field_is_found_too(fork, fork_snapshot):
    source = fork((RUNNER, "adapter_spec:", "adapter:"), (RUNNER, "int = 100", "int = 200"))

    parsed = report("--against", fork_snapshot, "--source", source)

    assert [finding["path"] for finding in parsed["findings"]] == [
        "RunSpec.adapter_spec",
        "AdapterSpec.max_tokens",
    ]
