"""``adapter=`` and ``args.`` in run entries, on HELM's own run spec functions."""

import json
import sys

import pytest
from helm.benchmark import run as helm_run
from helm.benchmark.presentation.run_entry import read_run_entries
from helm.common.codec import from_json, to_json

from compat import CompatError
from tests.helm import probes

MMLU = "mmlu:subject=anatomy,model=probe/one"
NAME = "mmlu:subject=anatomy,method=multiple_choice_joint,model=probe_one"
LETTER = "tests.helm.probes.Letter"
VERSIONED = "tests.helm.probes.Versioned"
BY_LIKELIHOOD = f"{MMLU},method=multiple_choice_separate_original"


@pytest.fixture
def anatomy(bench):
    """Invented questions where MMLU's download goes, so that nothing is fetched."""
    file = bench.folder / "out/scenarios/mmlu/data/test/anatomy_test.csv"
    file.parent.mkdir(parents=True)
    file.write_text("Bones in a drum?,one,two,A\nLegs of a fork?,one,two,B\nLids?,one,two,B\n")


@pytest.mark.usefixtures("anatomy")
def test_a_sweep_on_mmlu_makes_a_run_for_each_value(bench):
    bench.run(*bench.specs(f"{MMLU},adapter={LETTER},args.letter=A+B,args.budget=60"))

    for letter, score in (("A", 1 / 3), ("B", 2 / 3)):
        name = f"{NAME},adapter={LETTER},args.letter={letter},args.budget=60"
        written = bench.read(name, "scenario_state.json")["adapter_spec"]
        assert (written["method"], written["behaves_like"]) == (LETTER, "multiple_choice_joint")
        assert written["args"] == {"letter": letter, "budget": 60}
        assert bench.stat(name, "exact_match")["mean"] == pytest.approx(score)


def test_a_conf_file_gives_every_combination_with_json_and_files(bench):
    (bench.folder / "system.txt").write_text("Be brief, please.")
    (bench.folder / "all.json").write_text('{"judge": {"votes": 1, "model": "m"}}')
    entry = (
        'mmlu:args.judge.votes=3+5,subject=anatomy,args.stops=["a,b"]+null,args=@all.json,'
        "adapter=tests.helm.probes.Suffix,args.system=@system.txt,args.id=007,args.on=true"
    )
    conf = f'entries: [{{description: """{entry}""", priority: 1}}]'
    (bench.folder / "entries.conf").write_text(conf)

    entries = read_run_entries(["entries.conf"]).entries
    specs = helm_run.run_entries_to_run_specs(entries, models_to_run=["probe/one"])

    shared = {"system": "Be brief, please.", "id": "007", "on": True}
    assert [json.dumps(spec.adapter_spec.args) for spec in specs] == [
        json.dumps({"judge": {"votes": votes, "model": "m"}, "stops": stops} | shared)
        for votes in (3, 5)
        for stops in (["a,b"], None)
    ]
    assert len({spec.name for spec in specs}) == 4


@pytest.mark.parametrize(
    ("chosen", "adapter", "behaves_like"),
    [
        ("multiple_choice_joint", "Suffix", "multiple_choice_joint"),
        ("multiple_choice_separate_original", "Undeclared", "multiple_choice_separate_original"),
        ("multiple_choice_joint", "Redeclared", "multiple_choice_separate_original"),
        ("multiple_choice_joint", "Calibrated", "multiple_choice_separate_calibrated"),
        ("multiple_choice_separate_original", "Letter", "multiple_choice_joint"),
    ],
)
def test_the_scenarios_method_holds_unless_the_adapter_says_otherwise(
    bench, chosen, adapter, behaves_like
):
    (spec,) = bench.specs(f"{MMLU},method={chosen},adapter=tests.helm.probes.{adapter}")

    assert spec.adapter_spec.behaves_like == behaves_like


@pytest.mark.usefixtures("anatomy")
@pytest.mark.parametrize(
    ("adapter", "max_tokens", "ending"),
    [
        ("generation", 100, "drum?"),
        ("tests.helm.probes.Suffix", 100, "Say yes"),
        (LETTER, 5, "drum?\nA. one\nB. two\nAnswer: A"),
    ],
)
def test_an_adapter_that_asks_for_replies_gets_the_settings_for_them(
    bench, warnings, adapter, max_tokens, ending
):
    (spec,) = bench.specs(f"{BY_LIKELIHOOD},adapter={adapter}")
    bench.run(spec)

    request = bench.read(spec.name, "scenario_state.json")["request_states"][0]["request"]
    assert request["max_tokens"] == max_tokens
    assert request["prompt"].endswith(ending)
    assert f"so it gets max_tokens={max_tokens}" in warnings[0]


@pytest.mark.usefixtures("anatomy")
@pytest.mark.parametrize(
    "entry",
    [
        f"{BY_LIKELIHOOD},adapter=tests.helm.probes.Silent",
        f"{MMLU},adapter=tests.helm.probes.Talkative",
        "probe:method=language_modeling,model=probe/one,adapter=tests.helm.probes.Suffix",
    ],
)
def test_where_the_settings_cannot_be_chosen_the_setting_is_named(bench, entry):
    with pytest.raises(CompatError, match="max_tokens=0"):
        bench.run(*bench.specs(entry))

    assert probes.PROMPTS == []


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("word=3.1+3.10+007+1e-3", [3.1, "3.10", "007", "1e-3"]),
        ("share=0.50+1e-3+007", [0.5, 0.001, 7]),
        ("count_or_share=1+1.0", [1, 1.0]),
        ("version=3.9+3.10", ["3.9", "3.10"]),
        ("limits.a=007+null", [{"a": 7}, {"a": None}]),
    ],
)
def test_digits_are_a_number_if_declared_or_if_they_print_back(bench, setting, expected):
    specs = bench.specs(f"{MMLU},adapter={VERSIONED},args.{setting}")

    found = [value for spec in specs for value in spec.adapter_spec.args.values()]
    assert json.dumps(found) == json.dumps(expected)
    assert len({spec.name for spec in specs}) == len(expected)


def test_helms_own_numbers_can_be_swept(bench):
    specs = bench.specs(f"{MMLU},temperature=0+0.70,max_train_instances=0+2")

    assert [(s.adapter_spec.temperature, s.adapter_spec.max_train_instances) for s in specs] == [
        (0, 0), (0, 2), (0.7, 0), (0.7, 2)
    ]  # fmt: skip
    assert specs[-1].name == f"{NAME},max_train_instances=2,temperature=0.7"
    assert [spec.name for spec in bench.specs(f"{MMLU},temperature=1")] == [NAME]


def test_a_built_in_method_can_stand_in_a_sweep_of_adapters(bench):
    specs = bench.specs(f"{MMLU},adapter=multiple_choice_joint+{LETTER}")

    assert [spec.adapter_spec.method for spec in specs] == ["multiple_choice_joint", LETTER]


def test_args_alone_change_those_of_the_run_spec_function(bench, warnings):
    (spec,) = bench.specs("probe:method=Suffix,word=no,other=1,model=probe/one,args.word=yes")

    assert spec.adapter_spec.args == {"word": "yes", "other": 1}
    assert spec.name == "probe:model=probe_one,args.word=yes"
    assert warnings == []
    bench.specs(f"{MMLU},args.word=yes")
    assert "add adapter=" in warnings[0]


def test_a_function_with_its_own_adapter_parameter_keeps_it(bench):
    (spec,) = bench.specs("probe_own_adapter:adapter=mine,model=probe/one")

    assert (spec.name, spec.adapter_spec.method) == (
        "own:adapter=mine,model=probe_one",
        "generation",
    )


def test_an_adapter_in_the_current_folder_is_found(bench, monkeypatch):
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path not in ("", ".")])
    (bench.folder / "right_here.py").write_text("from tests.helm.probes import Letter")

    (spec,) = bench.specs(f"{MMLU},adapter=right_here.Letter")

    assert spec.adapter_spec.behaves_like == "multiple_choice_joint"


def test_what_an_entry_asks_for_reaches_a_slurm_worker(bench):
    (spec,) = bench.specs(f"{MMLU},adapter={LETTER},args.budget=1,lift_data=true,score_by.f1=kind")

    assert from_json(to_json(spec), type(spec)) == spec


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            f"adapter={LETTER},args.leter=A",
            "no args.leter; the choices are args.letter, args.budget",
        ),
        (f"adapter={LETTER},args.letter=A+C", 'args.letter must be one of "A", "B", but is "C"'),
        (f"adapter={LETTER},args.budget=many", "args.budget must be a whole number"),
        ("adapter=Letter", "not a built-in method.*package.module.Class"),
        ("args.a=1,args.a.b=2", "gives both args.a and args.a.b"),
        ('args={"a":1},args.a.b=2', "cannot set args.a.b, since args.a is 1"),
        ("args=5", "args is 5; expected args.key=value"),
        ("args..a=1", "expected args.key=value"),
        ("args.a=[1e999]", r"a\[0\] is inf"),
        ("args.a=1+2+1", "args.a=1.2.1 has one value twice"),
        (f"adapter={VERSIONED},args.share=3.1+3.10", "has one value twice"),
        (f"adapter={VERSIONED},args.share=1+1.0", "has one value twice"),
        (f"adapter={LETTER}+{LETTER}", "has one value twice"),
        ("temperature=0+0.0", "has one value twice"),
        ("temperature=0+hot", "temperature is '0.hot'; expected a number"),
        ("temperature=nan", "expected a number"),
        ("max_train_instances=1+1.5", "expected a whole number.*or one of .*all"),
        (
            f"adaptr={LETTER}",
            "no key 'adaptr'; its own keys are subject, method; did you mean adapter",
        ),
        ("model=probe/on", "HELM cannot make a run of mmlu.*did you mean probe/one"),
        ("method=joint", "HELM cannot make a run of mmlu.*Invalid adaptation method"),
        ("subject", "Expected <key>=<value>, got 'subject', in the run entry"),
        ("args.a=@absent.txt", "absent.txt: no such file"),
        ("lift_data=yes", "expected lift_data=true"),
        ("lift_data=true", "does not know where .*MMLUScenario keeps.*BBQScenario"),
        ("score_by=data.kind", "expected score_by.METRIC=PATH"),
    ],
)
def test_a_bad_entry_stops_every_run_before_any_request(bench, settings, message):
    good = "probe:method=generation,model=probe/one"

    with pytest.raises(CompatError, match=message):
        bench.run(*bench.specs(good, f"{MMLU},{settings}"))

    assert (probes.LOADS, probes.PROMPTS) == ([], [])
