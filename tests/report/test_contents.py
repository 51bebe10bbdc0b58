"""What a page holds of the instances, and what it leaves out."""

import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests.report.pages import Page, page_scores
from tests.report.suites import AWKWARD_DATA, request_state, write_awkward, write_scored_run
from tests.scores.suites import answer, write_answers
from tests.support import ROOT

FIXTURES = ROOT / "fixtures"
PNG = (FIXTURES / "legacy/0.5.16/media/buoy.png").read_bytes()

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(" ab,\n\ud800", max_size=40),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab."), inner),
    max_leaves=8,
)


@settings(max_examples=15)
@given(st.lists(json_values, min_size=1, max_size=8))
def test_any_json_comes_back_as_it_was(tmp_path, values):
    instances = [answer(f"id{n}", 0)[0] | {"extra_data": {"a": v}} for n, v in enumerate(values)]
    scored = [(request_state(instance, "", "A"), {"score": 1}) for instance in instances]

    page = Page.of(write_scored_run(tmp_path / "v1", "run", scored), tmp_path)

    for row, value in enumerate(values):
        held = {path: leaf for path, leaf in page.record(0, row)[0].items() if "extra" in path}
        assert repr(held) == repr(compat.flatten({"extra_data": {"a": value}}))


def test_texts_that_fill_several_pieces_come_back(tmp_path):
    texts = [" ".join(f"word{n}x{place}" for place in range(12_000)) for n in range(9)]
    instances = [answer(f"id{n}", 0, text=text)[0] for n, text in enumerate(texts)]
    scored = [(request_state(instance, "", "A"), {"score": 1}) for instance in instances]

    page = Page.of(write_scored_run(tmp_path / "v1", "run", scored), tmp_path)

    assert all(len(starts) > 1 for starts in page.index["pools"]["searched"].values())
    assert [page.record(0, row)[0]["input.text"] for row in range(9)] == texts


@pytest.mark.parametrize("folder", ["legacy", "extended"])
def test_every_field_but_the_tokens_is_in_the_page(tmp_path, folder):
    runs = list(compat.find_runs(FIXTURES / folder))

    page = Page.of(runs, tmp_path, lift_data=False, by="suite")

    for number, run in enumerate(runs):
        records = [page.record(number, row) for row in range(page.index["runs"][number]["held"])]
        held = {
            pair for record in records for fields in record for pair in map(repr, fields.items())
        }
        for record in run.records() if "scenario_state.json" in run.files else ():
            state = json.loads(compat.to_json(record.request_state))
            leaves = compat.flatten(state.pop("instance")) | compat.flatten(state)
            missing = {path for path, leaf in leaves.items() if repr((path, leaf)) not in held}
            # An old run's deployment is filled in by a migration step, and is in its spec.
            assert {it for it in missing if ".tokens" not in it} <= {"request.model_deployment"}
        assert not any(".tokens" in pair for pair in held)


def test_awkward_values_keep_their_type_and_text(tmp_path):
    write_awkward(tmp_path / "v1")

    page = Page.of(tmp_path / "v1", tmp_path)

    instance = page.record(0, 0)[0]
    assert repr({k: v for k, v in instance.items() if k.startswith("data")}) == repr(
        compat.flatten({"data": AWKWARD_DATA})
    )
    assert instance["harbour.depth"] == 4.5
    assert "hacked" not in page.html


def test_shared_text_is_stored_once(tmp_path):
    question, examples = "A question that is long enough to share", "Some examples. " * 9
    for model in "abc":
        instances = (answer(f"id{n}", 0, text=f"{question} {n}?")[0] for n in range(3))
        states = (request_state(it, examples + it["input"]["text"], model) for it in instances)
        write_scored_run(tmp_path / "v1", model, [(it, {"score": 1}) for it in states], model=model)

    page = Page.of(tmp_path / "v1", tmp_path)

    assert page.everything().count(question) == 3
    assert page.everything().count(examples) == 1
    assert page.record(2, 1)[1]["request.prompt"] == f"{examples}{question} 1?"


def test_old_safety_runs_show_their_lifted_data(tmp_path):
    instance = answer("id0", 0)[0]
    tags = ["negative", "ambiguous", "A", "B", "C", "A"]
    instance["references"] = [{"output": {"text": text}, "tags": tags} for text in "xyz"]
    scenario = "helm.benchmark.scenarios.bbq_scenario.BBQScenario", {}
    scored = [(request_state(instance, "", "A"), {"exact_match": 1})]
    run = write_scored_run(tmp_path / "v1", "bbq", scored, scenario=scenario)

    page = Page.of(run, tmp_path)

    assert page.record(0, 0)[0]["data.context_condition"] == "ambiguous"
    assert "data.context_condition" in page.result.slices


def test_requests_of_call_model_have_their_totals(tmp_path):
    runs = [FIXTURES / "extended/two_turns", *FIXTURES.glob("extended/examiner*")]

    page = Page.of(runs, tmp_path)

    for number, run in enumerate(runs):
        state = compat.load(run / "scenario_state.json")
        calls = [it for holder in (*state.request_states, state) for it in holder.model_calls or ()]
        details = page.run(number)
        totals = [
            sum(it[key] for it in details["callTotals"]) for key in ("requests", "promptTokens")
        ]
        assert totals == [len(calls), sum(call.num_prompt_tokens for call in calls)]
        assert len(details["calls"]) == len(state.model_calls or ())


def test_an_unknown_token_count_makes_its_total_unknown(tmp_path):
    run = shutil.copytree(next(FIXTURES.glob("extended/examiner*")), tmp_path / "v1" / "run")
    state = compat.load(run / "scenario_state.json")
    state.model_calls[0] = replace(state.model_calls[0], num_output_tokens=None)
    compat.dump(state, run / "scenario_state.json")

    (total,) = Page.of(run, tmp_path).run(0)["callTotals"]

    assert (total["outputTokens"], total["promptTokens"] > 0) == (None, True)


def test_keys_with_many_values_are_slices_only_on_request(tmp_path):
    keys = {f"key{n}": 1 for n in range(31)}
    answers = [answer(f"id{n}", n % 2, serial=n, **keys) for n in range(61)]
    run = write_answers(tmp_path / "v1", "run", answers)

    plain, asked = Page.of(run, tmp_path).result, Page.of(run, tmp_path, by="data.serial").result

    assert plain.slices == [f"data.key{n}" for n in range(30)]
    assert [note.rpartition(": ")[2] for note in plain.notes] == ["data.serial", "data.key30"]
    assert asked.slices[0] == "data.serial"


@pytest.mark.parametrize("limit", [{"max_instances": 100}, {"max_text_mb": 0.002}])
def test_past_a_limit_the_page_has_a_sample_and_every_score(quiz, tmp_path, limit):
    page = Page.of(quiz.suite, tmp_path, **limit)

    held = page.index["instances"]["held"]
    assert 0 < held <= 100 < page.index["instances"]["total"]
    assert page.result.listed == held
    assert "lists a sample" in page.result.notes[-1]
    sampled, whole = (
        {place: cell | {"behind": None} for place, cell in page_scores(found.path).items()}
        for found in (page, quiz.page)
    )
    assert sampled == whole
    compared = [found.comparison(0, 1)["metrics"]["f1_score"] for found in (page, quiz.page)]
    assert compared[0]["paired"] == compared[1]["paired"]
    ids, all_ids = page["rows/0"]["id"], quiz.page["rows/0"]["id"]
    assert ids == page["rows/4"]["id"] != all_ids[: len(ids)]
    assert page.record(4, 1) == quiz.page.record(4, all_ids.index(ids[1]))
    assert Page.of(quiz.suite, tmp_path, **limit).html == page.html


def test_the_text_limit_counts_a_shared_text_once(quiz, tmp_path):
    assert Page.of(quiz.suite, tmp_path, max_text_mb=0.02).result.listed == 240


def write_pictures(suite, *locations):
    instance = answer("id0", 0)[0]
    media = [{"content_type": "image/png", "location": str(location)} for location in locations]
    instance["input"]["multimedia_content"] = {"media_objects": media}
    return write_scored_run(suite, "run", [(request_state(instance, "", "A"), {"score": 1})])


def test_only_local_pictures_are_embedded_and_only_on_request(tmp_path):
    output = tmp_path / "work" / "benchmark_output"
    (output / "scenarios").mkdir(parents=True)
    files = {"a.png": PNG, "text.png": b"a secret", "large.png": PNG + bytes(5_000_000)}
    for name, content in files.items():
        (output / "scenarios" / name).write_bytes(content)
    (tmp_path / "outside.png").write_bytes(PNG)
    (output / "link.png").symlink_to(tmp_path / "outside.png")
    inside = [f"benchmark_output/scenarios/{name}" for name in files]
    outside = [tmp_path / "outside.png", "../outside.png", "link.png", "nul\0.png", "sound.mp3"]
    run = write_pictures(output / "runs" / "v1", *inside, "scenarios/a.png", *outside)

    plain, page = Page.of(run, tmp_path), Page.of(run, tmp_path, embed_images=True)

    assert not any(name.startswith("images") for name in plain.pieces)
    assert page["rows/0"]["images"] == [[inside[0], 0], ["scenarios/a.png", 0]]
    assert [name for name in page.pieces if name.startswith("images")] == ["images/0"]
    assert page["images/0"].startswith("data:image/png;base64,iVBOR")
    assert len(page.result.notes) == 3
