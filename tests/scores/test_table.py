"""The rules of the table of scores hold in every view of it."""

import csv
import io

import pytest

import compat
from tests.scores.runs import TYPOS, cells, has_note, question, write_scores
from tests.scores.suites import answer, stat, write_answers, write_json, write_run


def summarized(runs, **options):
    return compat.summarize(runs, on_error="raise", **{"metric": "score"} | options)


def values(summary):
    return {key: cell["value"] for key, cell in cells(summary).items()}


def in_every_view(suite, **options):
    """The scores of the models a and b: by slice, in the ranks, and in a comparison."""
    sliced = {row.model: row.mean for row in summarized(suite, by="task", **options).slices}
    ranked = {row.model: row.score for row in summarized(suite, ranks=True, **options).ranks}
    paired = compat.compare(suite, suite, "score", a_model="a", b_model="b", **options)
    assert ranked == pytest.approx(sliced)
    assert {"a": paired.mean_a, "b": paired.mean_b} == pytest.approx(sliced)
    return sliced


@pytest.fixture
def mixed(tmp_path):
    """The model a is better on the plain test instances, and b on all the others."""
    for model, plain, other in ("a", 0.75, 0), ("b", 0.5, 1):
        questions = [question(n, plain, data={"level": 1}) for n in range(4)]
        questions += [question(n, other, copy=TYPOS) for n in range(4)]
        questions += [question(n, other, split="valid", data={"level": 2}) for n in range(4, 9)]
        write_scores(tmp_path, model, questions)
    return tmp_path


def test_a_score_is_of_the_test_split_without_perturbations(mixed):
    assert in_every_view(mixed) == {"a": 0.75, "b": 0.5}
    assert values(summarized(mixed)) == {
        ("a", "quiz:n=a (test)"): 0.75,
        ("a", "quiz:n=a (valid)"): 0,
        ("b", "quiz:n=a (test)"): 0.5,
        ("b", "quiz:n=a (valid)"): 1,
    }


@pytest.mark.parametrize("where", ["split=valid", "perturbation=typos", "split!=test"])
def test_a_condition_chooses_other_instances(mixed, where):
    assert in_every_view(mixed, where=where) == {"a": 0, "b": 1}
    assert list(values(summarized(mixed, where=where)).values()) == [0, 1]


def test_so_do_slices_and_the_name_of_a_metric(mixed):
    def of_a(**options):
        return [(*s.by.values(), s.mean) for s in summarized(mixed, model="a", **options).slices]

    assert of_a(by="split") == [("test", 0.75), ("valid", 0)]
    assert of_a(by="perturbation") == [("typos", 0), (None, 0.75)]
    assert of_a(by="split", metric="score@typos.worst") == [("test", 0)]
    sliced = compat.compare(mixed, mixed, "score", a_model="a", b_model="b", by="perturbation")
    assert [part.difference for part in (*sliced.slices, sliced)] == [1, -0.25, -0.25]


def test_the_schema_names_the_main_split(mixed):
    groups = [{"name": "quiz", "environment": {"main_name": "score", "main_split": "valid"}}]
    write_json(mixed / "schema.json", {"metrics": [{"name": "score"}], "run_groups": groups})

    assert in_every_view(mixed) == {"a": 0, "b": 1}


def test_a_condition_does_not_change_the_split(mixed):
    with pytest.raises(compat.CompatError, match="--where split="):
        summarized(mixed, ranks=True, where="data.level=2")


def test_without_a_test_split_the_only_one_counts_and_two_are_refused(tmp_path):
    write_scores(tmp_path, "a", [question(0, 1, split="valid")])
    assert summarized(tmp_path, ranks=True).ranks[0].score == 1

    write_scores(tmp_path, "a", [question(0, 1, split="valid"), question(1, 0, split="train")])
    assert list(values(summarized(tmp_path)).values()) == [0, 1]
    with pytest.raises(compat.CompatError, match="none is the main one"):
        summarized(tmp_path, ranks=True)


@pytest.mark.parametrize("stats_only", [False, True])
def test_each_instance_counts_once_whatever_its_sub_split(tmp_path, stats_only):
    questions = [
        question(n, int(n == 0), sub_split="rare" if n == 0 else "usual") for n in range(5)
    ]
    write_scores(tmp_path, "a", questions)

    (cell,) = cells(summarized(tmp_path, stats_only=stats_only)).values()

    assert cell["value"] == pytest.approx(0.2)
    assert cell.get("instances") == (None if stats_only else 5)


def test_sub_splits_of_unknown_sizes_are_not_averaged(tmp_path):
    write_run(tmp_path, "a", [stat("score", 1, sub_split="x"), stat("score", 0, sub_split="y")])

    with pytest.raises(compat.CompatError, match="number of instances"):
        summarized(tmp_path)


def test_runs_that_differ_in_a_setting_get_a_row_each(tmp_path):
    write_scores(tmp_path, "a", [0] * 20, name="zero", max_train_instances=0)
    write_scores(tmp_path, "a", [1] * 20, name="five", max_train_instances=5)
    write_scores(tmp_path, "a", [0.5], task="b", max_train_instances=5, max_tokens=7)
    write_scores(tmp_path, "b", [1] * 16 + [0] * 4, max_train_instances=5)
    zero, five = (f"a [max_train_instances: {shots}]" for shots in (0, 5))

    table, ranked = values(summarized(tmp_path)), summarized(tmp_path, ranks=True)

    assert [table[row, "quiz:n=a"] for row in (zero, five, "b")] == [0, 1, 0.8]
    assert [table[row, "Mean"] for row in (zero, five, "b")] == [None, 0.75, None]
    assert [row.model for row in ranked.ranks] == [five, "b", zero]
    sliced = summarized(tmp_path, by="max_train_instances", where="task=quiz:n=a").slices
    assert [(row.model, row.mean) for row in sliced] == [("a", 0), ("a", 1), ("b", 0.8)]


def test_runs_that_differ_only_in_name_are_not_averaged_either(tmp_path):
    for name, score in ("first", 0), ("second", 1):
        write_scores(tmp_path, "a", [score], name=name)

    assert values(summarized(tmp_path)) == {
        ('a [run: "first"]', "quiz:n=a"): 0,
        ('a [run: "second"]', "quiz:n=a"): 1,
    }


def test_of_one_name_in_several_suites_the_last_that_was_scored_counts(tmp_path):
    earlier = write_scores(tmp_path / "v1", "a", [0, 0, 0])
    write_scores(tmp_path / "v2", "a", [1])
    write_run(tmp_path / "v3", earlier.name, None, "a", scenario={"n": "a"})

    summary = summarized(tmp_path)

    assert list(values(summary).values()) == [1]
    assert has_note(summary, str(earlier))
    assert list(values(summarized([tmp_path / "v2", tmp_path / "v1"])).values()) == [0]
    assert [row.mean for row in summarized(tmp_path, by="suite").slices] == [0, 1]


def test_two_data_files_are_two_tasks(tmp_path):
    for model, path in ("a", "/x/easy.csv"), ("b", "/y/easy.csv"), ("c", "/x/hard.csv"):
        write_run(tmp_path, model, [stat("score", 1)], model, scenario={"path": path})

    assert len(cells(summarized(tmp_path, model=["a", "b"]))) == 2
    assert list(values(summarized(tmp_path, model=["a", "c"])).values()).count(1) == 2
    assert None in values(summarized(tmp_path, model=["a", "c"])).values()


@pytest.fixture
def with_gaps(tmp_path):
    """The model a is right wherever its request went through."""
    failed = [question(n, 0, failed=True) for n in range(30, 45)]
    write_scores(tmp_path, "a", [*[1] * 30, *failed, *[None] * 5])
    write_scores(tmp_path, "b", [1] * 50)
    return tmp_path


def test_unscored_and_failed_instances_are_counted_beside_n(cli, with_gaps):
    cell = cells(summarized(with_gaps))["a", "quiz:n=a"]
    sliced, ranked = summarized(with_gaps, by="split"), summarized(with_gaps, ranks=True)
    paired = compat.compare(with_gaps, with_gaps, "score", a_model="a", b_model="b")

    assert (cell["instances"], cell["unscored"], cell["failed"]) == (45, 5, 15)
    for row in sliced.slices[0], ranked.ranks[1]:
        assert (row.count, row.unscored, row.failed) == (45, 5, 15)
    assert (paired.pairs, paired.unscored["a"], paired.failed) == (45, 5, {"a": 15, "b": 0})
    options = "summarize", with_gaps, "--metric", "score", "--format"
    for form in "text", "markdown", "latex":
        assert "5 unscored, 15 failed" in cli(*options, form).stdout
    first, _ = csv.DictReader(io.StringIO(cli(*options, "csv").stdout))
    assert [first[f"quiz:n=a {name}"] for name in ("n", "unscored", "failed")] == ["45", "5", "15"]


def test_failed_requests_put_no_model_ahead(with_gaps):
    assert not summarized(with_gaps, pairs=True).pairs[0].ahead

    write_scores(with_gaps, "a", [*[0] * 30, *(question(n, 0, failed=True) for n in range(30, 45))])
    assert summarized(with_gaps, pairs=True).pairs[0].ahead


def test_media_are_part_of_an_instance(tmp_path):
    def shown(name):
        media = [{"content_type": "image/png", "location": f"scenarios/{name}.png"}]
        media.append({"content_type": "text/plain", "text": "What is this?"})
        return {"text": "", "multimedia_content": {"media_objects": media}}

    for model in "ab":
        other = [question(n, int(model == "a"), input=shown(f"{model}{n}")) for n in range(1, 20)]
        write_scores(tmp_path, model, [question(0, 1, input=shown("same")), *other])

    assert [(row.score, row.count) for row in summarized(tmp_path, ranks=True).ranks] == [
        (1, 1)
    ] * 2
    assert compat.compare(tmp_path, tmp_path, "score", a_model="a", b_model="b").pairs == 1


@pytest.mark.parametrize("source", ["per_instance_stats.json", "display_predictions.json"])
def test_where_instances_do_not_give_the_runs_mean_it_is_shown_without_an_interval(
    tmp_path, source
):
    write_scores(tmp_path, "b", [1, 1, 0, 0])
    run = write_scores(tmp_path, "a", [1, 0, 0, 0])
    write_json(run / "stats.json", [stat("score", 1)])
    if source == "display_predictions.json":
        (run / "per_instance_stats.json").unlink()
        shown = {"train_trial_index": 0, "predicted_text": "Yes"}
        scores = [{"instance_id": f"id{n}", "stats": {"score": int(n == 0)}} for n in range(4)]
        write_json(run / source, [shown | entry for entry in scores])

    summary, ranked = summarized(tmp_path), summarized(tmp_path, pairs=True)

    assert in_every_view(tmp_path) == {"a": 1, "b": 0.5}
    cell = cells(summary)["a", "quiz:n=a"]
    assert (cell["value"], cell.get("instances"), cell.get("interval")) == (1, None, None)
    assert "stats.json" in cell["reason"]
    assert has_note(summary, "they average 0.25, and it has 1")
    assert (ranked.ranks[0].interval, ranked.pairs[0].p_value) == (None, None)
    with pytest.raises(compat.CompatError, match="do not give the mean"):
        summarized(run, by="instance_id")


def test_stats_alone_serve_conditions_on_splits_tasks_and_settings(tmp_path):
    for task, temperature in ("a", 0), ("b", 1):
        questions = [question(0, 1, data={"level": 1}), question(1, 0.5, split="valid")]
        run = write_scores(tmp_path, "a", questions, task=task, temperature=temperature)
        (run / "scenario_state.json").write_text("{")

    def found(*where):
        return values(summarized(tmp_path, where=where, stats_only=True))

    assert found("split=valid", "temperature=1") == {("a", "quiz:n=b"): 0.5}
    assert found("split=test", "task=quiz:n=a", "perturbation=") == {("a", "quiz:n=a"): 1}
    with pytest.raises(compat.CompatError, match="per-instance"):
        found("data.level=1")
    with pytest.raises(compat.CompatError, match="--stats-only"):
        summarized(tmp_path, stats_only=True, ranks=True)


def test_each_task_counts_alike_in_the_mean_the_ranks_and_a_comparison(tmp_path):
    for model, small, large in ("a", 1, 0.5), ("b", 0, 0.75):
        write_scores(tmp_path, model, [small] * 2, task="small")
        write_scores(tmp_path, model, [large] * 20, task="large")

    table = values(summarized(tmp_path))
    paired = compat.compare(tmp_path, tmp_path, "score", a_model="a", b_model="b")

    assert [table[model, "Mean"] for model in "ab"] == [0.75, 0.375]
    assert [row.score for row in summarized(tmp_path, ranks=True).ranks] == [0.75, 0.375]
    assert (paired.mean_a, paired.mean_b) == (0.75, 0.375)


@pytest.fixture
def two_metrics(tmp_path):
    for model, score in ("a", 1), ("b", 0):
        scores = {"num_output_tokens": 5, "f1_score": 0.5, "exact_match": score}
        write_scores(tmp_path, model, [question(n, scores) for n in range(3)])
    return tmp_path


@pytest.mark.parametrize("view", [(), ("--by", "split"), ("--by", "split", "--wide"), ("--ranks",)])
def test_each_metric_gets_its_columns(cli, two_metrics, view):
    options = "summarize", two_metrics, "--metric", "exact_match", "--metric", "f1_score", *view

    first, _ = csv.DictReader(io.StringIO(cli(*options, "--format", "csv").stdout))

    for metric, score in ("exact_match", 1), ("f1_score", 0.5):
        assert float(next(first[name] for name in first if name.startswith(metric))) == score
    assert list(cli(*options, report=True).report["groups"]) == ["exact_match", "f1_score"]
    assert cli(*options, "--format", "latex").stdout.count(r"\toprule") == 1


def test_so_it_does_in_a_comparison(cli, two_metrics):
    options = "compare", *sorted(two_metrics.iterdir()), "--metric", "exact_match"
    options += "--metric", "f1_score"

    report = cli(*options, report=True).report

    assert [part["difference"] for part in (report, *report["others"])] == [-1, 0]
    assert "f1_score: A 0.500, B 0.500" in cli(*options).stdout


def test_without_a_schema_or_a_metric_the_real_metrics_are_shown(two_metrics):
    assert list(compat.summarize(two_metrics).groups) == ["exact_match", "f1_score"]
    with pytest.raises(compat.CompatError, match=r"f1_score, exact_match, num_"):
        compat.summarize(two_metrics, metric="bleu")


def test_printed_rows_have_the_best_first(tmp_path):
    for model, score in ("far", 0.9), ("near", 0.1):
        write_scores(tmp_path, model, [score], metric="distance")

    printed = summarized(tmp_path, metric="distance").to_markdown()

    assert printed.index("near") < printed.index("far")


def test_several_processes_give_the_same_result(mixed):
    one, two = (summarized(mixed, pairs=True, jobs=jobs).as_json() for jobs in (1, 2))

    assert one == two


def test_a_lost_file_is_not_taken_for_instances_without_a_value(tmp_path):
    for model in "ab":
        run = write_scores(tmp_path, model, [question(0, 1, data={"level": 1}), 0])
    (run / "scenario_state.json").unlink()

    sliced = summarized(tmp_path, by="data.level")

    assert {row.model for row in sliced.slices} == {"a"}
    assert has_note(sliced, "do not hold its instances")
    assert list(values(summarized(tmp_path, where="data.level=")).values()) == [0, None]


def test_two_versions_of_a_file_are_never_averaged(tmp_path):
    for digest, score in ("old", 0), ("new", 1):
        scenario = {"path": "qa.csv", "sha256": digest}
        write_answers(tmp_path, digest, [answer("x", score)], scenario=scenario)

    assert sorted(values(summarized(tmp_path)).values()) == [0, 1]
    for view in {"ranks": True}, {"by": "split"}:
        with pytest.raises(compat.CompatError, match="two versions"):
            summarized(tmp_path, **view)
    newer = summarized(tmp_path, ranks=True, where="scenario_spec.args.sha256=new")
    assert newer.ranks[0].score == 1
    assert compat.report(tmp_path, tmp_path / "page.html", metric="score").runs == 2


def test_a_condition_may_exclude_the_only_runs_that_have_its_setting(tmp_path):
    suite, options = tmp_path / "runs", {"where": "args.hint!=1"}
    for model, score in ("a", 1), ("b", 0):
        write_scores(suite, model, [score])
    write_scores(suite, "a", [0.5], name="hinted", args={"hint": 1})

    assert in_every_view(suite, **options) == {"a": 1, "b": 0}
    assert compat.report(suite, tmp_path / "page.html", **options).runs == 2
    with pytest.raises(compat.CompatError, match=r"args\.hint"):
        summarized(suite, where="args.hnit!=1")


def test_where_can_choose_a_run_that_a_later_suite_has_again(tmp_path):
    write_scores(tmp_path / "v1", "a", [0, 0])
    write_scores(tmp_path / "v2", "a", [1, 1])
    summary = compat.summarize(tmp_path, metric="score", where="suite=v1")
    assert [cell["value"] for cell in cells(summary).values()] == [0]


def test_slices_of_whole_tasks_name_the_winner_of_the_ranks(tmp_path):
    for model, small, large in ("a", [1] * 2, [1] * 8 + [0] * 12), ("b", [0] * 2, [1] * 20):
        write_scores(tmp_path, model, small, task="small")
        write_scores(tmp_path, model, large, task="large")
    ranks = compat.summarize(tmp_path, metric="score", ranks=True).ranks
    assert [rank.score for rank in ranks] == pytest.approx([0.7, 0.5])
    for options in {"by": "split"}, {"by": "perturbation"}, {"by": "split", "stats_only": True}:
        slices = compat.summarize(tmp_path, metric="score", **options).slices
        assert [found.mean for found in slices] == pytest.approx([0.7, 0.5])
    result = compat.compare(tmp_path, tmp_path, "score", a_model="a", b_model="b", by="split")
    assert result.slices[0].difference == result.difference == pytest.approx(-0.2)
    pooled = compat.summarize(tmp_path, metric="score", by="completion").slices
    assert [found.mean for found in pooled] == pytest.approx([10 / 22, 20 / 22])


def test_a_task_without_any_value_is_named(tmp_path):
    write_scores(tmp_path, "a", [question(0, 1, data={"level": 1})], task="x")
    write_run(tmp_path, "quiz:n=y,model=a", [stat("score", 0)], "a", scenario={"n": "y"})
    assert has_note(compat.summarize(tmp_path, metric="score", where="data.level=1"), "quiz:n=y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "data.levl"}, "did you mean data.level"),
        ({"metric": "level"}, "Choose from data.level"),
        ({"metric": "data.topic"}, "slice by it with --by"),
        ({"metric": "data.level", "stats_only": True}, "needs the instances"),
        ({"metric": lambda record: 1, "stats_only": True}, "needs the instances"),
    ],
)
def test_a_column_that_gives_no_score_says_why(tmp_path, options, message):
    write_scores(tmp_path, "a", [question(0, 1, data={"level": 1, "topic": "law"})])
    with pytest.raises(compat.CompatError, match=message):
        compat.summarize(tmp_path, **options)


def test_a_model_whose_requests_all_failed_keeps_its_row(tmp_path):
    write_scores(tmp_path, "a", [1, 0, 1])
    write_scores(tmp_path, "b", [question(number, None, failed=True) for number in range(3)])

    summary = summarized(tmp_path)

    cell = cells(summary)["b", "quiz:n=a"]
    assert [cell[key] for key in ("value", "instances", "unscored", "failed")] == [None, 0, 3, 3]
    assert "3 unscored, 3 failed" in summary.to_markdown()
    assert summarized(tmp_path, ranks=True).tables()[0].title.endswith("Not ranked: b.")
