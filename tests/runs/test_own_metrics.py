"""A user's function, a column and a sheet of labels as sources of scores."""

import csv
import gc
import json
import weakref

import pandas
import pytest

import compat
from tests.runs.building import asked, column, make_run, scored, table


@pytest.fixture
def run(tmp_path):
    def judged(score):
        return {"annotations": {"judge": {"score": score}}}

    states = [
        asked("a", answer="Yes", **judged(4)),
        asked("b", answer="Never", reference_index=0, **judged(1)),
        asked("b", answer="No.", reference_index=1, **judged(2)),
        asked("c", answer="", **judged("unsure")),
    ]
    return make_run(tmp_path / "run", states, [scored(name, f1=0.5) for name in "abc"])


def length(record):
    return len(record.request_state.result.completions[0].text) or None


def test_a_function_gives_each_instance_its_mean_over_the_records(run):
    rows, _ = table(run, columns=["instance_id"], metric=length)

    assert rows == [
        {"instance_id": "a", "stats.length": 3},
        {"instance_id": "b", "stats.length": 4},
        {"instance_id": "c"},
    ]
    assert column(table(run, metric=length, where="stats.length>3")[0], "stats.f1") == [0.5]


def test_a_function_sees_the_records_that_records_gives(run):
    seen = []

    def keep(record):
        seen.append((record.request_state, record.stats))
        return True

    assert column(table(run, metric=keep)[0], "stats.keep") == [1, 1, 1]
    assert seen == [
        (record.request_state, record.stats) for record in compat.open_run(run).records()
    ]


def test_a_function_is_not_called_on_records_that_a_condition_excludes(run):
    rows, _ = table(run, metric=lambda record: 1 / length(record), where="completion=Never")

    assert column(rows, 'stats["<lambda>"]') == [0.2]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda record: 1 / length(record), 'instance "c", the metric <lambda> raised TypeError'),
        (lambda record: "good", 'instance "a", the metric <lambda> returned "good"'),
    ],
)
@pytest.mark.parametrize("read", [compat.frame, lambda *a, **k: list(compat.rows(*a, **k))])
def test_a_failing_function_names_the_run_and_the_instance(run, function, message, read):
    with pytest.raises(compat.CompatError, match=message) as caught:
        read(run, metric=function)

    assert caught.value.file == str(run)


def test_the_command_imports_a_function_from_the_working_directory(cli, run, tmp_path, monkeypatch):
    (tmp_path / "tide_metrics.py").write_text("def first(record):\n    return True\n")
    monkeypatch.chdir(tmp_path)

    def export(name):
        return cli("export", run, "--out", "out.jsonl", "--metric", name, "--jobs", 2)

    assert export("tide_metrics:first").exit_code == 0
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])["stats.first"] == 1
    assert "cannot import the metric tides:other" in export("tides:other").stderr
    assert "did you mean" not in export("f1").stdout
    assert "no row has the column stats.f2" in export("f2").stdout


def test_two_metrics_cannot_share_a_name(run):
    with pytest.raises(compat.CompatError, match="two metrics are named length"):
        compat.frame(run, metric=["length", length])


@pytest.mark.filterwarnings("ignore:no row has the column")
def test_the_records_and_the_cycles_of_a_function_are_not_kept(tmp_path):
    run, alive, most = make_run(tmp_path, list(map(asked, range(1000)))), weakref.WeakSet(), []

    def leaves_a_cycle(record):
        record.cycle = record
        alive.add(record)
        most.append(len(alive))

    compat.frame(run, columns=["instance_id"], metric=[leaves_a_cycle, length], on_error=print)

    assert gc.isenabled()
    assert max(most) < 300


def test_a_column_is_a_metric(run):
    def means(metric):
        summary = compat.summarize(run, metric=metric, by="instance_id")
        scored = [part for part in summary.slices if part.mean is not None]
        return {part.by["instance_id"]: part.mean for part in scored}, " ".join(summary.notes)

    judged, notes = means("annotations.judge.score")

    assert judged == {"a": 4, "b": 1.5}
    assert "not finite numbers" in notes
    assert means("success")[0] == dict.fromkeys("abc", 1)
    assert means("stats.f1")[0] == dict.fromkeys("abc", 0.5)


def test_a_stat_comes_before_a_column_of_its_name(tmp_path):
    run = make_run(tmp_path, [asked("a")], [scored("a", success=0.25)])

    assert compat.summarize(run, metric="success", by="split").slices[0].mean == 0.25


def test_labels_become_columns_that_conditions_can_test(run):
    labels = pandas.DataFrame({"instance_id": ["a", "b", "z"], "level": [1, 3, 5]})

    rows, warned = table(run, "records", labels=labels, where="labels.level>=2")

    assert [(row["instance_id"], row["labels.level"]) for row in rows] == [("b", 3), ("b", 3)]
    assert "1 row matched nothing" in warned
    assert "1 instance had no row" in warned


def test_an_export_with_a_new_column_serves_as_labels_in_other_processes(cli, run, tmp_path):
    make_run(tmp_path / "other", [asked("a")], spec={"name": "other"})
    sheet, out = tmp_path / "sheet.csv", tmp_path / "out.csv"
    compat.export(tmp_path, sheet, "instances")
    pandas.read_csv(sheet).assign(checked=[7, 8, 9, 10]).to_csv(sheet, index=False)

    result = cli(
        *("export", tmp_path, "--out", out, "--table", "instances", "--jobs", 2),
        *("--labels", sheet, "--columns", "labels.checked"),
    )

    assert (result.exit_code, "labels:" in result.stdout) == (0, False)
    assert list(csv.reader(out.read_text().splitlines()))[1:] == [["7"], ["8"], ["9"], ["10"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "labels.level=1"}, "give it with --labels"),
        ({"where": "labels.levle=1", "labels": True}, "did you mean labels.level?"),
        ({"where": "level=1", "labels": True}, "did you mean labels.level?"),
        ({"table": "stats", "labels": True}, "for the tables records and instances"),
        ({"metric": 7}, "a name or a function"),
    ],
)
def test_a_mistake_is_named(run, options, message):
    if "labels" in options:
        options = options | {"labels": pandas.DataFrame({"instance_id": ["a"], "level": [1]})}

    with pytest.raises(compat.CompatError, match=message):
        compat.frame(run, **options)


def test_an_instance_gets_the_mean_of_a_column_of_its_requests(run):
    name = "annotations.judge.score"

    rows, _ = table(run, columns=["instance_id"], metric=name, where="instance_id!=c")

    assert rows == [{"instance_id": "a", name: 4}, {"instance_id": "b", name: 1.5}]


@pytest.mark.parametrize("read", [compat.summarize, compat.frame])
def test_a_misspelled_column_as_a_metric_gets_the_nearest_name(run, read):
    with pytest.raises(compat.CompatError, match=r"did you mean annotations\.judge\.score\?"):
        read(run, metric="annotations.juge.score")


def test_an_error_of_this_package_in_a_function_names_the_run_and_the_instance(run):
    def parsed(record):
        return compat.from_json("{", compat.Stat).mean

    with pytest.raises(compat.CompatError, match='run: on the instance "a", the metric parsed'):
        compat.summarize(run, metric=parsed)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("lib/mine.py:score", "as in mine:score"), ("json:score", "json has no function score")],
)
def test_a_function_that_is_named_wrongly_gets_advice(run, name, advice):
    with pytest.raises(compat.CompatError, match=advice):
        compat.summarize(run, metric=name)
