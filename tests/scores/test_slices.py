"""A metric by slice, and plots."""

import random
import sys
from xml.etree import ElementTree

import pytest
import statsmodels.api as sm

import compat
from tests.scores.suites import answer, stat, write_answers, write_json, write_run
from tests.support import FIXTURES, LEGACY, ROOT, tree


def sliced(runs, by="data.topic", **options):
    return compat.summarize(runs, metric="score", by=by, on_error="raise", **options)


def brief(summary):
    return [(part.model, *part.by.values(), part.mean, part.count) for part in summary.slices]


def test_trials_are_averaged_before_the_interval_is_made(tmp_path):
    rng = random.Random(0)
    answers = [
        answer(f"id{n}", (n % 5 + rng.random()) / 5, trial=trial, topic="bees")
        for trial in range(3)
        for n in range(20)
    ]
    write_answers(tmp_path, "run", answers)

    (found,) = sliced(tmp_path).slices

    clusters = {"groups": [int(instance["id"][2:]) for instance, _, _ in answers]}
    model = sm.OLS([score for *_, score in answers], [1] * len(answers))
    fit = model.fit(cov_type="cluster", cov_kwds=clusters, use_t=True)
    assert found.count == 20
    assert found.interval == pytest.approx(tuple(fit.conf_int()[0]))


def test_each_model_variant_and_value_has_a_row(cli, tmp_path):
    answers = [answer("a", 1, topic=10), answer("b", 0, topic=9), answer("c", 1, topic="9")]
    answers += [answer("d", 0), answer("e", None, topic=9), answer("f", float("nan"), topic=9)]
    write_answers(tmp_path, "one", answers, model="one")
    for budget in 1, 2:
        write_answers(tmp_path, f"two{budget}", answers[:1], model="two", args={"budget": budget})

    summary = sliced(tmp_path)

    assert [row[1:] for row in brief(summary)] == [
        *((9, 0, 1), (10, 1, 1), ("9", 1, 1), (None, 0, 1)),
        *((10, 1, 1), (10, 1, 1)),
    ]
    assert len({part.model for part in summary.slices}) == 3
    assert summary.slices[0].unscored == 2
    assert any("NaN" in note for note in summary.notes)
    assert [part.by for part in sliced(tmp_path, "args.budget").slices[1:]] == [
        {"args.budget": 1},
        {"args.budget": 2},
    ]
    options = ("summarize", tmp_path, "--metric", "score", "--by", "data.topic")
    assert "one (none) 0.000 1 0 - -" in " ".join(cli(*options).stdout.split())
    first = cli(*options, report=True).report["slices"][0]
    assert (first["by"], first["mean"], first["interval"]) == ({"data.topic": 9}, 0, None)


def test_one_id_on_two_tasks_or_two_questions_is_two_instances(tmp_path):
    twice = [
        answer("id0", 1, text="First?", topic="x"),
        answer("id0", 0, text="Second?", topic="x"),
    ]
    write_answers(tmp_path, "a", twice, scenario={"n": 1})
    write_answers(tmp_path, "b", [answer("id0", 1, split="valid", topic="x")], scenario={"n": 2})

    assert brief(sliced(tmp_path)) == [("m", "x", 2 / 3, 3)]


def test_old_runs_are_cut_by_lifted_data_without_a_copy(tmp_path):
    layouts, before = ROOT / "examples" / "layouts.toml", tree(LEGACY / "0.2.0")
    compat.migrate(LEGACY / "0.2.0", tmp_path, layouts=layouts)
    options = {"metric": "exact_match", "by": "data.answer"}

    lifted = compat.summarize(LEGACY / "0.2.0", layouts=layouts, **options)

    assert {"Yes", "No"} <= {part.by["data.answer"] for part in lifted.slices}
    assert lifted.slices == compat.summarize(tmp_path, **options).slices
    assert tree(LEGACY / "0.2.0") == before


def test_the_metric_defaults_to_the_main_one_of_the_schema(tmp_path):
    write_answers(tmp_path, "run", [answer("a", 1, topic="x")])
    groups = [{"name": "quiz", "environment": {"main_name": "score"}}]
    write_json(tmp_path / "schema.json", {"metrics": [{"name": "score"}], "run_groups": groups})

    assert brief(compat.summarize(tmp_path, by="data.topic")) == [("m", "x", 1, 1)]


@pytest.mark.parametrize(
    ("metric", "column", "message"),
    [
        ("scroe", "data.topic", "Choose from score"),
        ("score", "data.tpoic", "did you mean data.topic"),
        ("score", "topic", "did you mean data.topic"),
    ],
)
def test_a_misspelt_name_is_refused(cli, tmp_path, metric, column, message):
    write_answers(tmp_path, "run", [answer("a", 1, topic="x")])

    result = cli("summarize", tmp_path, "--metric", metric, "--by", column)

    assert result.exit_code == 2
    assert message in result.stderr


def test_a_broken_run_gives_no_slice(cli, tmp_path):
    options = ("summarize", tmp_path, "--metric", "score", "--by", "instance_id")
    broken = write_answers(tmp_path, "broken", [answer(f"id{n}", 0) for n in range(50)], model="x")
    state = broken / "scenario_state.json"
    state.write_text(state.read_text()[:-200])
    alone = cli(*options)
    write_answers(tmp_path, "whole", [answer("a", 1)])

    result = cli(*options, report=True)

    assert (alone.exit_code, result.exit_code) == (2, 1)
    assert "cut off" in alone.stderr
    assert [part["model"] for part in result.report["slices"]] == ["m"]


def texts_in(svg):
    return {
        element.text for element in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")
    }


def test_plots_show_their_labels_as_text(cli, tmp_path):
    topic, file = r"$\bad{ <b> 蜂$", tmp_path / "plot.svg"
    write_answers(tmp_path / "runs", "run", [answer(name, 1, topic=topic) for name in "ab"])
    options = ("summarize", tmp_path / "runs", "--metric", "score", "--plot", file)

    assert cli(*options, "--by", "data.topic").exit_code == 0
    assert {topic, "m"} <= texts_in(file)
    assert cli(*options).exit_code == 0
    assert {"quiz", "m"} <= texts_in(file)
    schema = ("--schema", ROOT / "examples/adapters/schema.yaml", "--group", "two_turns")
    assert cli("summarize", FIXTURES / "extended", *schema, "--plot", file).exit_code == 0
    assert {"two_turns: Judge's rating", "example/toy"} <= texts_in(file)


def test_a_plot_that_cannot_be_drawn_is_refused(cli, tmp_path, monkeypatch):
    def refusal(name, *options):
        result = cli("summarize", tmp_path, "--plot", tmp_path / name, *options)
        assert result.exit_code == 2
        assert not (tmp_path / name).exists()
        return result.stderr

    write_answers(tmp_path, "run", [answer(f"id{n}", 1) for n in range(1001)])
    assert ".png, .svg or .pdf" in refusal("plot.txt")
    assert "--group" in refusal("plot.png", "--by", "instance_id")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in refusal("plot.png")


def test_a_suite_of_stats_alone_gets_a_short_answer_and_a_way_on(cli, tmp_path):
    for number in range(12):
        write_run(tmp_path, f"run{number}", [stat("exact_match", 1)])

    result = cli("summarize", tmp_path, "--metric", "exact_match", "--ranks")

    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert "without --ranks" in result.stderr
