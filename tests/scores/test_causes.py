"""Why a score moved: what differs between paired instances, and which are paired at all."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests.runs.building import TYPOS, asked, make_run, scored, stat
from tests.scores.suites import answer, write_answers
from tests.support import LEGACY, copy_run

NOTHING = dict.fromkeys(["input", "references", "prompt", "completion", "score"], 0)


def run_with(folder, *scored_states, **files):
    """Each argument is a request state and its score."""
    entries = [
        scored(s["instance"]["id"], perturbation=s["instance"].get("perturbation"), f1=score)
        for s, score in scored_states
    ]
    return make_run(folder, [state for state, _ in scored_states], entries, **files)


def compared(tmp_path, a, b, **options):
    runs = run_with(tmp_path / "a", *a), run_with(tmp_path / "b", *b)
    return compat.compare(*runs, "f1", on_error="raise", **options)


def picture(location):
    media = [{"content_type": "image/png", "location": location}]
    media.append({"content_type": "text/plain", "text": "Which bird?"})
    return {"input": {"text": "", "multimedia_content": {"media_objects": media}}}


def changed(*respects):
    state = asked("a", answer="No" if "completion" in respects else "Yes")
    if "input" in respects:
        state["instance"]["input"]["messages"] = [{"role": "system", "content": "Be curt."}]
    if "references" in respects:
        state["instance"]["references"][0]["tags"] = []
    if "prompt" in respects:
        state["request"]["prompt"] += " Think first."
    return state


@settings(max_examples=16)
@given(st.sets(st.sampled_from(list(NOTHING)[:-1])))
def test_each_respect_is_counted_and_the_first_is_the_cause(tmp_path, respects):
    result = compared(tmp_path, [(changed(), 1)], [(changed(*respects), 0)])

    differing = [*(part for part in NOTHING if part in respects), "score"]
    assert result.differing == NOTHING | dict.fromkeys(differing, 1)
    assert list(result.examples) == differing
    assert all(example["a"] != example["b"] for example in result.examples.values())
    assert [change["cause"] for change in result.changed] == differing[:1]
    assert {name: count for name, count in result.causes.items() if count} == {differing[0]: 1}
    assert any("answer key" in note for note in result.notes) == ("references" in respects)


def test_another_image_is_another_question_and_another_machine_is_not(tmp_path):
    a = [(asked(n, instance=picture(f"/home/x/scenarios/birds/{n}.png")), 1) for n in (1, 2)]
    b = [(asked(n, instance=picture("benchmark_output/scenarios/birds/1.png")), 0) for n in (1, 2)]

    result = compared(tmp_path, a, b, ignore_inputs=True)

    assert compared(tmp_path, a, b).pairs == 1
    assert [change["cause"] for change in result.changed] == ["score", "input"]
    assert "birds/2.png" in result.examples["input"]["a"]
    assert any("different inputs" in note for note in result.notes)


def test_the_example_is_one_whose_score_changed(tmp_path):
    a = [(asked(n), 1) for n in "xy"]
    b = [(asked("x", answer="Aye"), 1), (asked("y", answer="No"), 0)]

    example = compared(tmp_path, a, b).examples["completion"]

    assert (example["instance_id"], example["a"], example["b"]) == ("y", "Yes", "No")


def test_a_later_request_or_a_log_probability_is_another_answer(tmp_path):
    def choices(last_logprob):
        states = [asked("a", reference_index=index) for index in range(2)]
        for state in states:
            state["request"] = state["request"] | {"echo_prompt": True}
        states[1]["result"]["completions"][0]["logprob"] = last_logprob
        return states

    a, b = (make_run(tmp_path / str(n), choices(-n), [scored("a", f1=n)]) for n in (0, 1))

    result = compat.compare(a, b, "f1")

    assert result.causes["completion"] == 1
    assert result.examples["completion"]["b"].endswith("logprob -1")


def test_no_cause_is_claimed_where_the_files_hide_an_earlier_one(tmp_path):
    hidden = asked("a", answer="No")
    hidden["request"]["prompt"] = "[redacted]"

    result = compared(tmp_path, [(asked("a"), 1)], [(hidden, 0)])

    assert (result.changed[0]["cause"], result.differing["prompt"]) == ("unknown", 0)


@pytest.mark.parametrize("name", ["qa", "mc", "chat", "media"])
def test_a_run_does_not_differ_from_its_own_display_files(tmp_path, name):
    whole = LEGACY / "0.5.16" / "runs" / "v1" / name
    (copy_run("0.5.16", tmp_path / "run", name) / "scenario_state.json").unlink()

    assert compat.compare(whole, tmp_path / "run", "exact_match").differing == NOTHING


def test_an_image_of_the_same_name_with_other_bytes_is_another_question(tmp_path):
    runs = []
    for side in "ab":
        (tmp_path / side / "scenarios").mkdir(parents=True)
        for name, content in ("same", "x"), ("edited", side):
            (tmp_path / side / "scenarios" / f"{name}.png").write_text(content)
        states = [(asked(n, instance=picture(f"scenarios/{n}.png")), 1) for n in ("same", "edited")]
        runs.append(run_with(tmp_path / side / "runs" / "v1" / "run", *states))

    result = compat.compare(*runs, "f1")

    assert (result.pairs, result.differing["input"]) == (1, 1)


def test_typos_at_one_rate_are_not_paired_with_another(tmp_path):
    rare, common = (asked("a", instance={"perturbation": TYPOS | {"prob": p}}) for p in (0.01, 0.2))

    result = compared(tmp_path, [(rare, 0), (common, 1)], [(common, 1)], by="perturbation")

    assert result.difference == 0
    with pytest.raises(compat.CompatError, match="only perturbed instances"):
        compared(tmp_path, [(rare, 0)], [(rare, 0)])


def test_a_word_list_in_another_folder_is_the_same_perturbation(tmp_path):
    dialect = {"name": "dialect", "robustness": False, "fairness": True, "computed_on": "perturbed"}
    a, b = (
        [(asked("a", instance={"perturbation": dialect | settings}), 1)]
        for settings in (
            {"mapping_file_path": "/x/words.json", "prob": 1},
            {"mapping_file_path": "words.json", "prob": 1.0},
        )
    )

    assert compared(tmp_path, a, b, where="perturbation=dialect").pairs == 1


@settings(max_examples=10)
@given(st.permutations(range(5)))
def test_shuffled_ids_are_paired_by_input(tmp_path, order):
    a = [(asked(f"id{n}", f"Tide {n}?"), n) for n in range(5)]
    b = [(asked(f"id{place}", f"Tide {n}?"), n + 1) for place, n in enumerate(order)]

    result = compared(tmp_path, a, b, pair_by="input")

    assert (result.pairs, result.unpaired) == (5, {"a": 0, "b": 0})
    assert [(change["b"] - change["a"], change["instance_id_b"]) for change in result.changed] == [
        (1, f"id{order.index(n)}") for n in range(5)
    ]


def test_one_input_with_several_answer_keys_is_paired_by_its_key(tmp_path):
    keys = [{"references": [{"output": {"text": text}, "tags": []}]} for text in ("Fog", "Rain")]
    a = [(asked(n, instance=keys[n]), n) for n in (0, 1)]
    b = [(asked(n, instance=keys[1 - n]), 1 - n) for n in (0, 1)]

    assert compared(tmp_path, a, b, pair_by="input").differing == NOTHING


def test_texts_that_keep_instances_apart_are_shown(tmp_path):
    a = [(asked("x"), 1), (asked("y", "Low tide?"), 1)]
    b = [(asked("x"), 1), (asked("y", "High tide?"), 0)]

    result = compared(tmp_path, a, b)

    assert (result.pairs, result.differing) == (1, NOTHING | {"input": 1})
    assert result.examples["input"]["b"] == "High tide?"
    assert compared(tmp_path, a, b, ignore_inputs=True).causes["input"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pair_by": "text"}, '"id" or "input"'),
        ({"pair_by": "input", "ignore_inputs": True}, "contradict"),
        ({"ignore_args": "nothing"}, "no scenario has the argument nothing"),
        ({"plot": "plot.txt"}, ".png"),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, options, message):
    with pytest.raises(compat.CompatError, match=message):
        compared(tmp_path, [(asked("a"), 1)], [(asked("a"), 1)], **options)


def suites(tmp_path, **scenarios):
    for side, listed in scenarios.items():
        for n, scenario in enumerate(listed):
            write_answers(tmp_path / side, str(n), [answer("x", n)], scenario=scenario)
    return tmp_path / "a", tmp_path / "b"


def test_a_local_path_does_not_keep_runs_apart(tmp_path):
    a, b = ([{"data_path": f"/{side}/data", "ward": n} for n in (1, 2)] for side in "ab")

    result = compat.compare(*suites(tmp_path, a=a, b=b), "score")

    assert [pair["task"] for pair in result.runs] == ["quiz:ward=1", "quiz:ward=2"]
    assert result.runs[0]["differences"][0]["path"] == "scenario_spec.args.data_path"


def test_a_path_that_names_the_task_still_does(tmp_path):
    tasks = [{"path": "birds.csv"}, {"path": "bees.csv"}]

    result = compat.compare(*suites(tmp_path, a=tasks, b=tasks[::-1]), "score", by="task")

    assert [part.difference for part in result.slices] == [-1, 1]
    assert result.notes == []


def test_another_argument_is_ignored_on_request(cli, tmp_path):
    a, b = ([{"seed": side, "ward": n} for n in (1, 2)] for side in "ab")
    command = ("compare", *suites(tmp_path, a=a, b=b), "--metric", "score")

    assert "--ignore-arg" in cli(*command).stderr
    assert cli(*command, "--ignore-arg", "seed", report=True).report["pairs"] == 2


def test_settings_are_listed_only_for_runs_with_the_metric(tmp_path):
    folders = suites(tmp_path, a=[{}], b=[{}])
    for n, folder in enumerate(folders):
        write_answers(folder, "other", [answer("x", None)], scenario={"n": 1}, max_tokens=n)

    assert [pair["differences"] for pair in compat.compare(*folders, "score").runs] == [[]]


def test_requests_without_an_answer_are_counted_for_each_side(tmp_path):
    result = compared(tmp_path, [(asked("a"), 1)], [(asked("a", answer=" "), 0)])

    assert [note for note in result.notes if "came back empty" in note] == [
        "some requests came back empty, and may look like wrong answers: B (1 of 1)"
    ]


def test_conditions_and_filters_apply_to_both_sides(cli, tmp_path):
    for side, score in ("a", 0), ("b", 1):
        answers = [answer("x", score), answer("y", 0, split="valid")]
        write_answers(tmp_path / side, "one", answers, model="one")
        write_answers(tmp_path / side, "two", [answer("x", 0)], model="two")
    options = ("--metric", "score", "--where", "split=test", "--model", "one")

    report = cli("compare", tmp_path / "a", tmp_path / "b", *options, report=True).report

    assert (report["pairs"], report["difference"], report["notes"]) == (1, 1, [])


def test_a_metric_that_no_instance_has_is_refused(tmp_path):
    run = make_run(tmp_path / "run", [asked(0)], [scored(0, f1=1)], stats=[stat("ece", 0.3)])

    with pytest.raises(compat.CompatError, match="summarize --metric ece"):
        compat.compare(run, run, "ece")


def test_every_form_of_the_result(cli, tmp_path):
    a = [(asked(n, instance={"data": {"pier": n % 2}}), 1) for n in range(4)]
    b = [(asked(n, answer="No"), n // 3) for n in range(4)]
    result = compared(tmp_path, a, b, by="data.pier", plot=tmp_path / "plot.svg")
    command = ("compare", tmp_path / "a", tmp_path / "b", "--metric", "f1", "--by", "data.pier")

    frame = result.to_frame()

    assert list(frame["B - A"]) == [-1, -0.5, -0.75]
    assert "(all)" in (tmp_path / "plot.svg").read_text()
    assert "another answer to the same prompt" in result._repr_html_()
    assert len(repr(result)) < 100
    assert cli(*command, "--format", "latex").stdout == result.to_latex() + "\n"
    assert len(cli(*command, "--format", "csv").stdout.splitlines()) == 4
    assert cli(*command, "--plot", tmp_path / "plot.png").exit_code == 0
    assert (tmp_path / "plot.png").exists()


def test_the_text_report_names_each_cause(cli, tmp_path):
    other_key = changed("references")
    other_key["instance"]["id"] = "b"
    compared(tmp_path, [(asked("a"), 1), (asked("b"), 1)], [(changed("prompt"), 0), (other_key, 0)])

    printed = cli("compare", tmp_path / "a", tmp_path / "b", "--metric", "f1").stdout

    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert {"another answer key 1 0 1", "a 1.000 0.000 another prompt"} <= set(lines)
    assert "do not differ" not in printed


def test_display_files_do_not_show_the_prompts_of_an_instance_with_several(tmp_path):
    adapter = {"method": "multiple_choice_separate_original"}
    states = [asked("a", reference_index=index) for index in range(2)]
    key = {"instance_id": "a", "train_trial_index": 0}
    displayed = {
        "instances": [states[0]["instance"]],
        "display_requests": [key | {"request": states[1]["request"]}],
        "display_predictions": [key | {"predicted_text": "Yes", "stats": {"f1": 0}}],
    }
    a = make_run(tmp_path / "a", states, [scored("a", f1=1)], adapter=adapter)
    b = make_run(tmp_path / "b", adapter=adapter, **displayed)

    result = compat.compare(a, b, "f1")

    assert (result.differing, result.causes["unknown"]) == (NOTHING | {"score": 1}, 1)


def test_a_hidden_or_lost_answer_key_is_not_a_changed_one(tmp_path):
    hidden = asked("a", instance={"references": [{"output": {"text": "[redacted]"}, "tags": []}]})
    a = run_with(tmp_path / "a", (asked("a"), 1))
    lost = make_run(tmp_path / "lost", None, [scored("a", f1=0)])

    for b in run_with(tmp_path / "b", (hidden, 0)), lost:
        result = compat.compare(a, b, "f1")
        assert (result.differing["references"], result.causes["unknown"]) == (0, 1)
