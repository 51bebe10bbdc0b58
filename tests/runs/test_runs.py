"""Finding runs, joining their records, and fingerprints."""

import math
import pickle
import statistics
from collections import defaultdict

import fsspec
import pytest

import compat
from tests.support import (
    CORPORA,
    EDGE,
    FIXTURES,
    LEGACY,
    RELEASES,
    copy_run,
    one_request,
    read,
    run_of,
    tree,
    write,
)


def stats_record(instance_id, name, value, trial=0, perturbation=None):
    stat = {"name": {"name": name}, "count": 1, "sum": value, "mean": value}
    return {
        "instance_id": instance_id,
        "perturbation": perturbation,
        "train_trial_index": trial,
        "stats": [stat],
    }


def test_the_join_is_by_instance_trial_and_whole_perturbation(tmp_path):
    french, german = ({"name": "translate", "language_code": code} for code in ("fr", "de"))
    state, record = one_request()
    keys = [(7, 0, None), (7, 1, None), (7, 0, french), (7, 0, german), ("unscored", 0, None)]
    state["request_states"] = [
        record
        | {
            "train_trial_index": trial,
            "instance": record["instance"] | {"id": id_, "perturbation": perturbation},
        }
        for id_, trial, perturbation in keys
    ]
    write(tmp_path / "scenario_state.json", state)
    write(
        tmp_path / "per_instance_stats.json",
        [
            stats_record("7", "f1", 4, perturbation=german),
            stats_record("7", "f1", 3, perturbation=french),
            stats_record("7", "f1", 2, trial=1),
            stats_record("7", "f1", 1),
            stats_record(7, "tokens", 9),
        ],
    )

    records = pickle.loads(pickle.dumps(list(compat.open_run(tmp_path).records())))

    assert [[stat.mean for stat in record.stats] for record in records] == [
        [1, 9],
        [2],
        [3],
        [4],
        [],
    ]


@pytest.mark.parametrize("corpus", CORPORA, ids=lambda path: path.name)
def test_the_join_reproduces_the_means_in_stats_json(corpus):
    """HELM averages an instance metric over the instances of each trial, then over the trials."""
    names = {
        "exact_match",
        "quasi_exact_match",
        "f1_score",
        "rouge_l",
        "bleu_4",
        "num_prompt_tokens",
    }
    compared = 0
    for run in compat.find_runs(corpus, on_error=lambda error: None):
        if (
            "stats.json" not in run.files
            or run.spec.adapter_spec.method not in ("generation", "multiple_choice_joint")
            or EDGE.name in run.path
        ):
            continue
        values = defaultdict(lambda: defaultdict(list))
        for record in run.records():
            for stat in record.stats:
                values[stat.name][record.request_state.train_trial_index].append(stat.mean)
        for stat in run.stats:
            if stat.name.name in names and stat.name in values:
                mean = statistics.mean(map(statistics.mean, values[stat.name].values()))
                assert math.isclose(mean, stat.mean, abs_tol=1e-9), (run, stat.name)
                compared += 1
    assert compared > 40


def test_tokens_can_be_skipped():
    run = compat.open_run(run_of("0.4.0"))

    (full, *_), (bare, *_) = (
        [record.request_state.result.completions[0] for record in run.records(tokens=tokens)]
        for tokens in (True, False)
    )

    assert full.tokens
    assert (bare.text, bare.tokens) == (full.text, [])


def test_each_file_is_read_only_when_asked_for_and_named_when_absent(tmp_path):
    folder = copy_run("0.5.16", tmp_path / "renamed_without_colon")
    (folder / "stats.json").write_text("[")
    (folder / "per_instance_stats.json").unlink()

    (run,) = compat.find_runs(tmp_path)
    record = next(run.records())

    assert run.scenario.name
    assert record.request_state.instance.id
    with pytest.raises(compat.CompatError, match=r"stats\.json: .*cut off"):
        _ = run.stats
    with pytest.raises(compat.CompatError, match=r"per_instance_stats\.json: the run has no such"):
        _ = record.stats


def test_a_run_without_requests_has_no_records():
    assert list(compat.open_run(EDGE / "no-requests").records()) == []


def test_a_broken_run_is_reported_and_ends_the_loop_only_if_asked(tmp_path):
    (copy_run("0.5.16", tmp_path / "a") / "run_spec.json").write_text("")
    (copy_run("0.5.16", tmp_path / "b") / "run_spec.json").write_text('{"name": 7}')
    copy_run("0.1.0", tmp_path / "c")
    errors = []

    with pytest.warns(compat.CompatWarning, match="run_spec.json") as caught:
        assert [run.path for run in compat.find_runs(tmp_path)] == [str(tmp_path / "c")]
    assert len(list(compat.find_runs(tmp_path, on_error=errors.append))) == 1
    assert len(errors) == len(caught) == 2
    with pytest.raises(compat.CompatError, match="the file is empty"):
        list(compat.find_runs(tmp_path, on_error="raise"))


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ({}, 3),
        ({"suite": "old"}, 1),
        ({"suite": ["old", "n*"], "scenario": "qa"}, 1),
        ({"model": "openai/gpt2"}, 1),
        ({"model": "simple/*"}, 1),
        ({"adapter": "multiple_choice_*"}, 1),
        ({"adapter": "Truncating"}, 1),
        ({"scenario": "absent"}, 0),
    ],
)
@pytest.mark.filterwarnings("ignore:.*no matching run")
def test_filters(tmp_path, filters, count):
    old = read(run_of("0.3.0") / "run_spec.json")
    old["adapter_spec"]["model"] = "huggingface/gpt2"
    custom = read(EDGE / "class-name" / "run_spec.json")
    custom["adapter_spec"] |= {"model": "lab/a", "model_deployment": "lab/a"}
    write(tmp_path / "old" / "a" / "run_spec.json", old)
    write(tmp_path / "custom" / "a" / "run_spec.json", custom)
    copy_run("0.5.16", tmp_path / "new" / "a", "mc")

    assert len(list(compat.find_runs(tmp_path, **filters))) == count


def test_runs_at_a_url(tmp_path):
    root = f"memory://{tmp_path.name}"
    for name, content in tree(run_of("0.1.0")).items():
        fsspec.filesystem("memory").pipe_file(f"{root}/v1/qa:n=[1]/{name}", content)

    (run,) = compat.find_runs(root, suite="v1")

    local = compat.open_run(f"file://{run_of('0.1.0')}")
    assert [record.stats for record in run.records()] == [
        record.stats for record in local.records()
    ]


@pytest.mark.parametrize("name", ["qa", "mc"])
def test_one_recipe_has_one_fingerprint_in_every_release(name, tmp_path):
    compat.migrate(run_of("0.1.0", name), tmp_path, update_class_names=True)
    runs = [*compat.find_runs(LEGACY, scenario=name), compat.open_run(tmp_path)]

    assert len(runs) == len(RELEASES) + 1
    assert len({run.fingerprint for run in runs}) == 1


def test_the_fingerprint_follows_the_recipe_and_not_its_spelling(tmp_path):
    def fingerprint(release="0.5.16", **changes):
        spec = read(run_of(release) / "run_spec.json")
        spec["adapter_spec"] |= changes
        return compat.open_run(write(tmp_path / "run_spec.json", spec).parent).fingerprint

    changes = [
        {},
        {"method": "my.A"},
        {"args": {"a": 1}},
        {"args": {"a": True}},
        {"args": {"a": 1.0}},
        {"top_k": 4},
    ]
    assert len({fingerprint(**change) for change in changes}) == len(changes)
    assert fingerprint(args={"a": 1, "b": 2}, temperature=2) == fingerprint(
        args='{"b":2,"a":1}', temperature=2.0
    )
    assert fingerprint("0.3.0", model="huggingface/gpt2") == fingerprint(
        model="openai/gpt2", model_deployment="huggingface/gpt2"
    )


def test_runs_that_differ_in_args_differ_in_fingerprint():
    assert len({run.fingerprint for run in compat.find_runs(FIXTURES / "extended")}) == 5
