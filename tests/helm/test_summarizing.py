"""What helm-summarize keeps, and which runs share a row."""

import json

import pytest

import compat
from compat import CompatError
from tests.helm.probes import DATA, spec

YES, NO = {"word": "yes", "shared": 1}, {"word": "no", "shared": 1}


def edit(file, change):
    content = json.loads(file.read_bytes())
    change(content)
    file.write_text(json.dumps(content))


def test_summaries_keep_data_and_args(bench):
    bench.run(spec("run", "Suffix", YES, scenario={"kind": "both"}))
    bench.summarize()

    assert json.dumps(bench.read("run", "instances.json")[0]["data"]) == json.dumps(DATA)
    assert bench.read("run_specs.json")[0]["adapter_spec"]["args"] == YES
    assert bench.read("runs.json")[0]["run_spec"]["adapter_spec"]["args"] == YES
    assert {"args", "behaves_like"} < {
        field["name"] for field in bench.read("schema.json")["adapter"]
    }
    assert bench.read("run", "display_predictions.json")[0]["annotations"] == {
        "instance data": {
            "nested.a[0]": "1",
            "nested.a[1].b": "2.0",
            "big": str(2**70),
            '["a.b"]': "é",
            "empty": "[]",
        },
        "instance extra_data": {"flag": "true"},
    }


class TestRows:
    @pytest.mark.parametrize("shown", [[], ["args"], ["method", "args", "behaves_like"]])
    def test_runs_that_differ_in_args_are_not_averaged(self, bench, shown):
        bench.run(spec("a", "Suffix", YES), spec("b", "Suffix", NO), spec("c", "Suffix"))
        bench.summarize(adapter_keys_shown=["model", "model_deployment", *shown])

        assert bench.rows() == {
            'probe/one [args.shared: 1, args.word: "yes"]': [1],
            'probe/one [args.shared: 1, args.word: "no"]': [0],
            "probe/one [args: none]": [1],
        }

    def test_values_that_python_calls_equal_get_their_own_rows(self, bench):
        bench.run(*(spec(f"run-{value}", args={"x": value}) for value in (1, 1.0, True)))
        bench.summarize()

        assert set(bench.rows()) == {f"probe/one [args.x: {x}]" for x in ("1", "1.0", "true")}

    def test_runs_that_differ_in_method_are_named_by_it(self, bench):
        bench.run(spec("a"), spec("b", "Suffix", NO), spec("c", "multiple_choice_joint"))
        bench.summarize()

        assert bench.rows() == {
            "probe/one [method: generation]": [1],
            "probe/one [method: Suffix]": [0],
            "probe/one [method: multiple_choice_joint]": [0],
        }

    def test_a_schema_may_show_behaves_like_beside_a_built_in(self, bench):
        bench.run(spec("a", "Suffix", NO), spec("b"))
        bench.summarize(adapter_keys_shown=["model", "behaves_like"])

        assert sorted(bench.rows().values()) == [[0], [1]]

    def test_models_with_different_args_say_so(self, bench):
        bench.run(spec("a", "Suffix", YES), spec("b", "Suffix", NO, model="probe/two"))
        bench.summarize()

        assert bench.rows() == {
            'probe/one [args.word: "yes"]': [1],
            'probe/two [args.word: "no"]': [0],
        }

    @pytest.mark.parametrize("method", ["multiple_choice_joint", "Suffix"])
    def test_a_leaderboard_row_still_spans_scenarios(self, bench, method):
        args = NO if method == "Suffix" else None
        bench.run(spec("a"), spec("b", method, args, group="second", scenario={"kind": "bare"}))
        bench.summarize()

        assert bench.rows("all") == {"probe/one": [1, 0]}

    def test_a_leaderboard_splits_only_the_contested_column(self, bench):
        other = spec("c", "multiple_choice_joint", group="second")
        bench.run(spec("a"), spec("b", "Suffix", NO), other)
        bench.summarize()

        assert bench.rows("all") == {"probe/one": [1, 0], "probe/one [method: Suffix]": [0, None]}


def test_one_name_for_different_args_in_a_release_is_refused(bench):
    bench.run(spec("run", "Suffix", YES), suite="one")
    bench.run(spec("run", "Suffix", NO), suite="two")

    with pytest.raises(CompatError, match=r"two/run: has the same run name as .*one/run"):
        bench.summarize(suites=["one", "two"])


class TestRunsFromOtherWriters:
    @pytest.mark.parametrize("spell", [dict, json.dumps])
    def test_either_spelling_with_no_behaves_like_and_no_class(self, bench, spell):
        bench.run(spec("a", "Redeclared", YES), spec("b", "Redeclared", NO))
        for name, args in [("a", YES), ("b", NO)]:
            foreign = {"method": "gone.Adapter", "args": spell(args), "behaves_like": None}
            for file_name in ("run_spec.json", "scenario_state.json"):
                file = bench.suite / name / file_name
                edit(file, lambda raw, foreign=foreign: raw["adapter_spec"].update(foreign))
                compat.dump(compat.load(file), file)
        before = compat.load(bench.suite / "a" / "run_spec.json")

        bench.summarize()

        assert len(bench.rows()) == 2
        assert [raw["adapter_spec"]["args"] for raw in bench.read("run_specs.json")] == [YES, NO]
        assert bench.read("a", "instances.json")[0]["data"] == DATA
        assert len(bench.read("a", "display_requests.json")) == 1
        assert bench.read("a", "run_spec.json")["adapter_spec"]["args"] == json.dumps(YES)
        assert compat.load(bench.suite / "a" / "run_spec.json") == before

    @pytest.mark.parametrize(
        ("file", "change", "message"),
        [
            (
                "scenario_state.json",
                lambda raw: raw["request_states"][0]["instance"].update(data={"x": float("nan")}),
                r"scenario_state\.json: \$\.data\.x: .*finite",
            ),
            (
                "run_spec.json",
                lambda raw: raw["adapter_spec"].update(args="{oops"),
                r"run_spec\.json: \$\.args: .*JSON",
            ),
            (
                "run_spec.json",
                lambda raw: raw["adapter_spec"].update(custom_adapter_spec={"class_name": "a.B"}),
                r"run_spec\.json: .*custom_adapter_spec: .*helm-compat migrate",
            ),
        ],
    )
    def test_a_value_that_would_be_lost_or_break_the_page(self, bench, file, change, message):
        bench.run(spec("run"))
        edit(bench.suite / "run" / file, change)

        with pytest.raises(CompatError, match=message):
            bench.summarize()


def test_a_dry_run_shows_its_data_and_says_that_nothing_was_sent(bench):
    bench.run(spec("run"), spec("bare", scenario={"kind": "bare"}), dry_run=True)
    bench.summarize()

    (shown,) = bench.read("run", "display_predictions.json")
    assert shown["annotations"]["instance data"]["nested.a[1].b"] == "2.0"
    assert shown["predicted_text"] == "(dry run: not sent)"
    assert bench.read("run", "instances.json")[0]["data"] == DATA
    assert bench.read("bare", "display_predictions.json") == []
