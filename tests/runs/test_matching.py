"""A score belongs to its instance. Where the files cannot tell whose it is, nobody gets it."""

import itertools
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compat
from compat.storage import scratch
from tests.runs.building import TYPOS, asked, column, make_run, scored, stat, table
from tests.support import CORPORA, EDGE, read, run_of, write

SEPARATE = {"method": "multiple_choice_separate_original"}
COST = "estimated_num_tokens_cost"


def means(run, name):
    return [
        [stat.mean for stat in record.stats if stat.name.name == name]
        for record in compat.open_run(run).records()
    ]


@pytest.mark.parametrize("texts", [("Late?", "Full?"), ("Late?", "Late?")])
def test_instances_that_share_an_id_keep_their_own_scores(tmp_path, texts):
    entries = [scored("a", f1=1), scored("a", f1=0), scored("a", bleu=5), scored("a", bleu=6)]
    run = make_run(tmp_path, [asked("a", text) for text in texts], entries)

    rows, warned = table(run)

    assert [(r["input"], r["id_occurrence"], r["stats.f1"], r["stats.bleu"]) for r in rows] == [
        (texts[0], 0, 1, 5),
        (texts[1], 1, 0, 6),
    ]
    assert not warned
    assert means(run, "f1") == [[1], [0]]
    records = pickle.loads(pickle.dumps(list(compat.open_run(run).records())))
    assert [record.id_occurrence for record in records] == [0, 1]


@pytest.mark.parametrize("count", [1, 3])
def test_a_score_that_order_does_not_settle_goes_to_nobody(tmp_path, count):
    entries = [scored("a", f1=1)] * count + [scored("a", bleu=5), scored("a", bleu=6)]
    states = [asked("a", "Late?"), asked("a", "Full?"), asked("b")]
    run = make_run(tmp_path, states, [*entries, scored("b", f1=0.5)])

    rows, warned = table(run)

    assert (column(rows, "stats.f1"), column(rows, "stats.bleu")) == (
        [None, None, 0.5],
        [5, 6, None],
    )
    assert 'per_instance_stats.json: several instances share an id ("a")' in warned
    with pytest.warns(compat.CompatWarning, match="share an id"):
        assert means(run, "f1") == [[], [], [0.5]]


def test_a_stat_that_only_one_has_follows_the_rest_of_its_entry(tmp_path):
    entries = [scored("a", f1=1), scored("a", f1=0, refusal=1)]

    rows, warned = table(make_run(tmp_path, [asked("a", "Late?"), asked("a", "Full?")], entries))

    assert (column(rows, "stats.refusal"), warned) == ([None, 1], "")


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([("test", 1), ("valid", 0)], [0, 1]),
        ([("test", 1)], [None, 1]),
        ([("test", 1), ("test", 0)], [None, None]),
    ],
)
def test_the_split_that_a_stat_names_outranks_its_order(tmp_path, scores, expected):
    states = [asked("a", instance={"split": "valid"}), asked("a")]
    entries = [scored("a", split=split, f1=value) for split, value in scores]

    rows, warned = table(make_run(tmp_path, states, entries))

    assert column(rows, "stats.f1") == expected
    assert ("share an id" in warned) == (expected == [None, None])


@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.booleans(), st.integers(1, 3)), min_size=1, max_size=4
    ),
    st.integers(1, 2),
    st.sampled_from([[{}], [{}, {"random": "1"}]]),
)
def test_every_instance_gets_what_helm_computed_for_it(tmp_path, instances, trials, seeds):
    """Files in HELM's order: by trial, seed, instance and reference, and stats by metric."""
    keys = [
        (trial, number, name, TYPOS if is_perturbed else None)
        for trial in range(trials)
        for number, (name, is_perturbed, _) in enumerate(instances)
    ]
    states, costs = [], []
    for seed, (trial, number, name, perturbation) in itertools.product(seeds, keys):
        for reference in range(instances[number][2]):
            more = {"perturbation": perturbation} if perturbation else {}
            state = asked(name, f"Q{number}", trial=trial, instance=more, reference_index=reference)
            states.append(state | {"request": state["request"] | seed})
            costs.append(scored(name, trial=trial, perturbation=perturbation, **{COST: number}))
    entries = [
        scored(name, trial=trial, perturbation=perturbation, f1=10 * trial + number)
        for trial, number, name, perturbation in keys
    ]

    rows, warned = table(make_run(tmp_path, states, entries + costs, adapter=SEPARATE))

    assert [(row["input"], row["stats.f1"], row[f"stats.{COST}"]) for row in rows] == [
        (f"Q{number}", 10 * trial + number, number) for trial, number, *_ in keys
    ]
    assert not warned


def test_two_metrics_that_give_one_name_each_go_through_the_instances(tmp_path):
    entries = [scored("a", f1=value) for value in (1, 0, 0.5, 0)]

    rows, _ = table(make_run(tmp_path, [asked("a", "Late?"), asked("a", "Full?")], entries))

    assert column(rows, "stats.f1") == [0.75, 0]


def test_the_windows_of_a_long_text_are_one_instance(tmp_path):
    states = [asked("a", "Long"), asked("a", "Long"), asked("a", "Short")]
    entries = [scored("a", logprob=value) for value in (-1, -3, -7)]

    rows, _ = table(make_run(tmp_path, states, entries, adapter={"method": "language_modeling"}))

    assert column(rows, "stats.logprob") == [-2, -7]


def test_two_prompts_for_one_question_are_one_instance(tmp_path):
    again = asked("a") | {"request": asked("a", "Are you sure?")["request"]}

    rows, warned = table(make_run(tmp_path, [asked("a"), again], [scored("a", f1=1)]))

    assert (column(rows, "stats.f1"), warned) == ([1], "")


def test_a_thousand_instances_with_one_id_read_each_stat_once(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "BYTES_HELD_IN_MEMORY", 1000)
    states = [asked("a", f"Q{number}") for number in range(1000)]
    run = make_run(tmp_path, states, [scored("a", f1=number) for number in range(1000)])

    assert column(table(run)[0], "stats.f1") == list(range(1000))
    assert means(run, "f1") == [[number] for number in range(1000)]


def old_costs(*pairs):
    return [scored(name, **{COST: value}) for name, value in pairs]


def test_the_token_stats_of_0_1_0_go_to_the_request_that_they_count(tmp_path):
    states = [asked("a"), asked("a", "Teh", instance={"perturbation": TYPOS}), asked("b")]
    run = make_run(tmp_path, states, old_costs(("a", 4), ("a", 40), ("b", 7)))

    rows, warned = table(run)

    assert (column(rows, f"stats.{COST}"), warned) == ([4, 40, 7], "")
    assert means(run, COST) == [[4], [40], [7]]


def test_0_1_0_filed_the_second_request_under_the_second_instance(tmp_path):
    states = [asked(name, reference_index=index) for name in "ab" for index in (0, 1)]
    run = make_run(tmp_path, states, old_costs(("a", 4), ("b", 6)), adapter=SEPARATE)

    assert column(table(run)[0], f"stats.{COST}") == [5, None]


def test_token_stats_of_0_1_0_that_do_not_line_up_are_left_out(tmp_path):
    states = [asked("a"), asked("a", "Teh", instance={"perturbation": TYPOS})]
    run = make_run(tmp_path, states, [scored("a", f1=1), *old_costs(*[("a", 4)] * 3)])

    rows, warned = table(run)

    assert (column(rows, f"stats.{COST}"), rows[0]["stats.f1"]) == ([None, None], 1)
    assert "HELM 0.1.0 filed them" in warned


@pytest.mark.parametrize("name", ["perturbed", "options"])
def test_the_token_stats_that_0_1_0_really_wrote(name):
    run = run_of("0.1.0", name)
    stats = (entry["stats"][0] for entry in read(run / "per_instance_stats.json"))
    written = [stat["mean"] for stat in stats if stat["name"]["name"] == COST]

    assert column(table(run)[0], f"stats.{COST}") == written


@pytest.mark.parametrize("corpus", CORPORA, ids=lambda path: path.name)
def test_no_run_that_helm_wrote_gets_a_warning(corpus):
    runs = compat.find_runs(corpus, on_error=lambda error: None)
    runs = [run for run in runs if run.has_records and EDGE.name not in run.path]

    rows, warned = table(runs, columns=["stats.*"])

    assert (len(rows) > len(runs) > 0, warned) == (True, "")


def test_stats_of_an_instance_that_the_run_lacks_get_a_warning(tmp_path):
    run = make_run(tmp_path, [asked("a"), asked("b")], [scored(name, f1=1) for name in "abz"])

    rows, warned = table(run)

    assert column(rows, "stats.f1") == [1, 1]
    assert "1 of its 3 entries match no instance" in warned
    warnings = [warning for file in compat.check(run).files for warning in file.warnings]
    assert [warning.count for warning in warnings if warning.kind == "unmatched"] == [1]


def test_another_runs_stats_give_no_score_where_an_id_matches_by_chance(tmp_path):
    run = make_run(tmp_path, [asked(name) for name in "abc"], [scored(n, f1=1) for n in "ayz"])

    rows, warned = table(run)

    assert column(rows, "stats.f1") == [None] * 3
    assert "seems to be another run's" in warned


@pytest.mark.parametrize(("total", "expected"), [(25, False), (31, True)])
def test_another_models_stats_are_told_by_their_totals(tmp_path, total, expected):
    keys = [("a", 0, 10), ("b", 0, 20), ("a", 1, 30), ("b", 1, 40)]
    run = make_run(
        tmp_path,
        [asked(name, trial=trial) for name, trial, _ in keys],
        [scored(name, trial=trial, num_prompt_tokens=value) for name, trial, value in keys],
        stats=[stat("num_prompt_tokens", total), stat("num_prompt_tokens", 9, perturbation=TYPOS)],
    )

    _, warned = table(run)

    assert ("averages 25, and stats.json has 31" in warned, bool(warned)) == (expected, expected)


def test_a_state_that_is_cut_off_cannot_show_who_shares_an_id(tmp_path):
    states = [asked("a"), *(asked(number) for number in range(200)), asked("a", "Full?")]
    entries = [scored("a", f1=1), scored(0, f1=0.5), scored("a", f1=0)]
    state = make_run(tmp_path, states, entries) / "scenario_state.json"
    state.write_bytes(state.read_bytes()[:-900])
    errors = []

    with pytest.warns(compat.CompatWarning, match="more than once for one id"):
        rows = list(compat.rows(tmp_path, on_error=errors.append))
    with pytest.warns(compat.CompatWarning, match="more than once for one id"):
        assert next(compat.open_run(tmp_path).records()).stats == []

    assert column(rows[:2], "stats.f1") == [None, 0.5]
    assert ["cut off" in error.reason for error in errors] == [True]


def test_a_broken_stats_file_is_read_once(tmp_path):
    run = make_run(tmp_path, [asked(name) for name in "abc"])
    (run / "per_instance_stats.json").write_text(json.dumps([scored("a", f1=1)])[:-9])

    for record in compat.open_run(run).records():
        with pytest.raises(compat.CompatError, match=r"per_instance_stats\.json: .*cut off"):
            _ = record.stats
        # Another reading would now find the file whole.
        (run / "per_instance_stats.json").write_text("[]")


def test_a_state_that_shrinks_while_it_is_read_is_an_error(tmp_path):
    records = list(compat.open_run(make_run(tmp_path, [asked("a"), asked("b")], [])).records())
    make_run(tmp_path, [asked("a")])

    with pytest.raises(compat.CompatError, match="changed while"):
        _ = records[1].stats


def test_a_stat_of_another_perturbation_has_a_column_of_its_own(tmp_path):
    worst = stat("f1", 0, perturbation=TYPOS | {"computed_on": "worst"})
    entry = scored("a", f1=1)
    entry["stats"].append(worst)

    (row,), _ = table(make_run(tmp_path, [asked("a")], [entry]))

    assert (row["stats.f1"], row['stats["f1@typos.worst"]']) == (1, 0)


def test_a_sum_too_large_to_average_is_left_out(tmp_path):
    (row,), warned = table(make_run(tmp_path, [asked("a")], [scored("a", f1=10**400, em=1)] * 2))

    assert ("stats.f1" in row, row["stats.em"]) == (False, 1)
    assert "too large to average" in warned


def test_the_join_key_ties_a_numeric_id_to_its_text(tmp_path):
    run = compat.open_run(make_run(tmp_path, [asked(7, instance={"perturbation": TYPOS})]))
    entries = write(tmp_path / "per_instance_stats.json", [scored("7", perturbation=TYPOS, f1=1)])

    (state,), (entry,) = run.load("scenario_state.json").request_states, compat.load(entries)

    assert state.instance.id != entry.instance_id
    assert {compat.join_key(entry): "found"}[compat.join_key(state)] == "found"
