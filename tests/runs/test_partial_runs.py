"""Records and tables from whatever a run holds."""

import gzip
import pickle

import pytest

import compat
from tests.runs.building import TYPOS, asked, column, make_run, scored, stat, table
from tests.support import LEGACY, copy_run, read, write

DISPLAY_FILES = ("instances", "display_predictions", "display_requests")


def without(folder, *names):
    for name in names:
        (folder / f"{name}.json").unlink(missing_ok=True)
    return folder


def predicted(instance_id, text="Yes", **keys):
    key = {"instance_id": instance_id, "train_trial_index": 0}
    return key | {"predicted_text": text, "stats": {}} | keys


def test_the_slim_state_gives_the_rows_of_the_whole_one(tmp_path):
    run = copy_run("0.1.0", tmp_path / "run", "mc")
    whole = table(run, "records")

    assert table(without(run, "scenario_state"), "records") == whole


def test_the_slim_stats_give_the_means_of_the_whole_ones(tmp_path):
    run = copy_run("0.1.0", tmp_path / "run", "perturbed")
    whole = table(run)

    assert table(without(run, "per_instance_stats")) == whole


def test_means_without_their_counts_are_not_merged(tmp_path):
    def entry(**means):
        stats = [{"name": {"name": name}, "mean": mean} for name, mean in means.items()]
        return {"instance_id": "a", "train_trial_index": 0, "stats": stats}

    slim = [entry(f1=1, tokens=9), entry(f1=0, tokens=9)]

    (row,), warned = table(make_run(tmp_path, [asked("a")], per_instance_stats_slim=slim))

    assert ("stats.f1" in row, row["stats.tokens"]) == (False, 9)
    assert "lacks the counts" in warned


@pytest.mark.parametrize("name", ["qa", "mc"])
def test_display_files_give_all_but_what_only_the_state_holds(tmp_path, name):
    run = copy_run("0.5.16", tmp_path / "run", name)
    instances, (records, _) = table(run), table(run, "records")
    without(run, "scenario_state")

    only_in_the_state = dict.fromkeys(["logprob", "success", "finish_reason"])
    assert table(run) == instances
    assert table(run, "records") == ([row | only_in_the_state for row in records], "")
    record = next(compat.open_run(run).records())
    assert (record.request_state.num_train_instances, bool(record.stats)) == (None, True)


def test_display_predictions_give_the_scores_that_they_hold(tmp_path):
    run = copy_run("0.5.16", tmp_path / "run", "mc")
    whole, _ = table(run)

    rows, warned = table(without(run, "scenario_state", "per_instance_stats"))

    assert (column(rows, "stats.exact_match"), warned) == (column(whole, "stats.exact_match"), "")


@pytest.mark.parametrize(
    ("kept", "known"),
    [
        (["display_predictions"], {"completion", "stats.exact_match", "train_trial_index"}),
        (["display_requests", "instances"], {"prompt", "input", "train_trial_index"}),
        (["instances"], {"input"}),
        (["instances", "per_instance_stats"], {"input", "stats.exact_match", "train_trial_index"}),
        (["per_instance_stats"], {"stats.exact_match", "train_trial_index"}),
    ],
)
def test_absent_things_stay_absent(tmp_path, kept, known):
    names = ["instance_id", "train_trial_index", "input", "prompt", "completion"]
    names.append("stats.exact_match")
    run = copy_run("0.5.16", tmp_path / "run", "mc")
    whole, _ = table(run, "records")
    without(run, *{"scenario_state", "per_instance_stats", *DISPLAY_FILES} - set(kept))

    rows, _ = table(run, "records")

    for name in names:
        is_known = name in {"instance_id", *known}
        assert column(rows, name) == (column(whole, name) if is_known else [None] * len(whole))


def test_display_files_keep_only_the_last_instance_with_an_id(tmp_path):
    files = {
        "instances": [asked("a", "Full?")["instance"]],
        "display_predictions": [
            predicted("a", text, stats={"f1": 0}, thinking_text="Hm.") for text in ("Yes", "No")
        ],
    }
    run = make_run(tmp_path, None, [scored("a", f1=1), scored("a", f1=0)], **files)

    rows, _ = table(run, "records")
    unscored, warned = table(without(run, "per_instance_stats"))

    assert [(r["input"], r["completion"], r["thinking"], r["stats.f1"]) for r in rows] == [
        (None, "Yes", "Hm.", 1),
        ("Full?", "No", "Hm.", 0),
    ]
    assert column(unscored, "stats.f1") == [None, None]
    assert "display_predictions.json: several instances share an id" in warned


def test_stats_alone_cannot_show_who_shares_an_id(tmp_path):
    entries = [scored("a", f1=1), scored("a", f1=0), scored("a", perturbation=TYPOS, f1=0.5)]

    rows, warned = table(make_run(tmp_path, None, entries))

    assert column(rows, "stats.f1") == [None, 0.5]
    assert "more than once for one id" in warned


def test_display_files_cannot_place_the_token_stats_of_0_1_0(tmp_path):
    run = make_run(
        tmp_path,
        None,
        [scored(name, estimated_num_tokens_cost=4) for name in "ab"],
        adapter={"method": "multiple_choice_separate_original"},
        display_predictions=[predicted(name, reference_index=1) for name in "ab"],
    )

    rows, warned = table(run)

    assert column(rows, "stats.estimated_num_tokens_cost") == [None, None]
    assert "HELM 0.1.0 filed them" in warned


def test_without_a_spec_the_state_names_the_model(tmp_path):
    folder = copy_run("0.1.0", tmp_path / "run")
    whole = {name: table(folder, name)[0] for name in ("records", "stats")}
    run = compat.open_run(without(folder, "run_spec"))

    # The task stays, since the scenario.json of this HELM version has the scenario's spec.
    only_in_the_spec = {"run": "run", "fingerprint": None, "scenario": "run"}
    for name, rows in whole.items():
        assert table(run, name)[0] == [
            {key: value for key, value in row.items() if key != "groups[0]"} | only_in_the_spec
            for row in rows
        ]
    assert table(run, "runs")[0][0]["spec.adapter_spec.model_deployment"] == "simple/model1"


def test_without_a_spec_or_a_state_no_model_is_named(tmp_path):
    run = compat.open_run(without(make_run(tmp_path, None, [scored("a", f1=1)]), "run_spec"))

    (row,), (run_row,) = table(run)[0], table(run, "runs")[0]

    assert (run.adapter_spec, row["model"], run_row["model"]) == (None, None, None)
    assert row["stats.f1"] == 1


def test_a_run_with_only_a_spec_names_the_file_that_records_need(tmp_path):
    assert not compat.open_run(make_run(tmp_path)).has_records
    with pytest.raises(compat.CompatError, match=r"scenario_state\.json: the run has no such file"):
        table(tmp_path)


@pytest.mark.parametrize("release", ["0.1.0", "0.5.16"])
def test_a_suites_runs_json_gives_the_stats_of_its_runs(tmp_path, release):
    suite = LEGACY / release / "runs" / "v1"
    (tmp_path / "runs.json").write_bytes(gzip.compress((suite / "runs.json").read_bytes()))

    listed = pickle.loads(pickle.dumps(list(compat.find_runs(tmp_path / "runs.json"))))

    folders = {run.spec.name: run for run in compat.find_runs(suite)}
    assert listed
    for run in listed:
        own = folders[run.spec.name]
        assert (run.suite, run.fingerprint) == ("v1", own.fingerprint)
        assert column(table(run, "stats")[0], "mean") == [stat.mean for stat in own.stats]
    with pytest.raises(compat.CompatError, match="the run has no such file"):
        listed[0].load("scenario.json")


@pytest.mark.parametrize(
    ("kept", "name"),
    [
        (["run_spec", "scenario_state_slim", "per_instance_stats"], "instances"),
        (["run_spec", "per_instance_stats", *DISPLAY_FILES], "instances"),
        (["scenario_state", "per_instance_stats"], "instances"),
        (["runs"], "stats"),
    ],
)
def test_export_takes_what_there_is(cli, tmp_path, kept, name):
    whole = make_run(tmp_path / "whole", [asked("a")], [scored("a", f1=0.25)])
    files = {path.stem: read(path) for path in whole.iterdir()} | {
        "scenario_state_slim": read(whole / "scenario_state.json"),
        "instances": [asked("a")["instance"]],
        "display_predictions": [predicted("a")],
        "display_requests": [],
    }
    listed = {"run_path": "runs/v1/a", "run_spec": files["run_spec"], "stats": [stat("f1", 0.25)]}
    for stem in kept:
        write(tmp_path / "part" / f"{stem}.json", files.get(stem, [listed]))

    result = cli("export", tmp_path / "part", "--out", tmp_path / "out.jsonl", "--table", name)

    row = read(tmp_path / "out.jsonl")
    assert (result.exit_code, row["model"]) == (0, "simple/model1")
    assert row["mean" if name == "stats" else "stats.f1"] == 0.25


def test_a_broken_entry_of_runs_json_costs_only_its_run(tmp_path):
    good = read(LEGACY / "0.5.16" / "runs" / "v1" / "runs.json")[0]
    file, errors = write(tmp_path / "runs.json", [good | {"stats": 3}, good]), []

    assert len(list(compat.find_runs(file, on_error=errors.append))) == 1
    assert not list(compat.find_runs(write(file, {}), on_error=errors.append))
    assert [(error.file, error.path) for error in errors] == [
        (str(file), "$[0].stats"),
        (str(file), "$"),
    ]


def test_runs_json_adds_a_deleted_run_only_to_tables_that_it_can_fill(tmp_path):
    kept = make_run(tmp_path / "kept", [asked("a")], spec={"name": "kept"})
    spec = read(kept / "run_spec.json")
    listed = [
        {"run_path": f"runs/v1/{name}", "run_spec": spec | {"name": name}, "stats": []}
        for name in ("kept", "deleted")
    ]
    write(tmp_path / "runs.json", listed)

    assert column(table(tmp_path, "runs")[0], "run") == ["kept", "deleted"]
    assert table(tmp_path, columns=["run"]) == ([{"run": "kept"}], "")


@pytest.mark.parametrize("folder", ["qa_model=a", "qa:model=a (1)"])
def test_runs_json_does_not_repeat_a_run_whose_folder_was_renamed(tmp_path, folder):
    run = make_run(tmp_path / folder, [asked("a")], spec={"name": "qa:model=a"})
    spec = read(run / "run_spec.json")
    write(tmp_path / "runs.json", [{"run_path": "v1/qa:model=a", "run_spec": spec, "stats": []}])

    assert [found.path for found in compat.find_runs(tmp_path)] == [str(run)]


@pytest.mark.parametrize("search", [compat.find_runs, compat.list_contents])
def test_two_spellings_of_runs_json_that_differ_are_an_error(tmp_path, search):
    spec = read(make_run(tmp_path / "run") / "run_spec.json")
    suite = tmp_path / "v1"
    write(suite / "runs.json", [{"run_path": "v1/qa", "run_spec": spec, "stats": []}])
    (suite / "runs.json.gz").write_bytes(gzip.compress(b"[]"))

    with pytest.raises(compat.CompatError, match=r"runs\.json\.gz"):
        list(search(suite, on_error="raise"))
