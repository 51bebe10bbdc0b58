"""Each view says its answer first, names what is missing, and links to what it counted."""

import re
import shutil
from statistics import fmean

import pytest

import compat
from tests.page.reader import in_both_browsers
from tests.report.suites import KNOTS, RATE_LIMIT, SKY, TIDES, write_quiz
from tests.scores.suites import answer, write_answers, write_json

# The runs of the study, by their number in its page.
KNOTS_A, KNOTS_B, KNOTS_C, SKY_A, SKY_C, TIDES_A, TIDES_B, TIDES_C = range(8)
NOT_IN_FILES = "Not in this run's files"
# Opens each link of the view that a score has, and gives what it and all pages of its list show.
FOLLOW_LINKS = """
const done = arguments[0], all = (selector) => [...document.querySelectorAll(selector)];
const go = (address) => new Promise((resolve) => {
  const wait = () => (document.querySelector("[aria-busy]") ? setTimeout(wait) : resolve());
  addEventListener("hashchange", wait, { once: true });
  location.hash = address;
});
const links = all("a[href*='behind=']:not(.line)").map((link) => ({
  address: link.hash,
  score: Number(link.querySelector("data").value),
  count: link.closest("td, .tile, .pairs > div").querySelector(".count").textContent,
  rows: [],
}));
(async () => {
  for (const link of links) {
    for (let address = link.address; address; address = all("[rel=next]")[0]?.hash) {
      await go(address);
      link.status = all("[role=status]")[0].textContent;
      link.rows.push(...all("tbody tr").map((row) => [
        new URLSearchParams(row.querySelector("a").hash.split("?")[1]).get("run"),
        row.querySelector("a").textContent,
        Number(row.querySelector("data").value),
      ]));
    }
  }
  done(links);
})();
"""


def write_rivals(folder, **scores):
    for model, own in scores.items():
        answers = [answer(f"id{number}", score) for number, score in enumerate(own)]
        write_answers(folder / "v1", model, answers, model=model)
    return folder / "v1"


@in_both_browsers
def test_a_sentence_above_the_table_says_who_leads(reader, tmp_path):
    runs = write_rivals(tmp_path, a=[1] * 30, b=[1] * 29 + [0], c=[0] * 30)
    compat.report(runs, tmp_path / "close.html")
    compat.report(runs, tmp_path / "clear.html", model=["a", "c"])

    reader.open(tmp_path / "clear.html")
    assert reader.texts(".verdict strong") == ["a leads, if a higher score is better."]
    reader.open(tmp_path / "close.html")
    assert reader.texts(".verdict strong") == ["No clear leader: a and b are too close to call."]
    assert reader.find(".verdict").rect["y"] < reader.find("table").rect["y"]
    assert reader.numbers(".best .value") == pytest.approx([1, 29 / 30])
    legend = reader.visible_text(".legend")
    assert all(word in legend for word in ("Bold marks", "n counts", "A rank such as"))
    assert "Holm" in reader.settle()
    assert "Holm" not in reader.visible_text()


def test_without_instances_no_lead_is_claimed_and_no_score_is_a_link(reader, tmp_path):
    runs = write_rivals(tmp_path, a=[1, 1], b=[1, 0])
    for file in [*runs.glob("*/scenario_state.json"), *runs.glob("*/per_instance_stats.json")]:
        file.unlink()
    compat.report(runs, tmp_path / "report.html")

    reader.open(tmp_path / "report.html")

    assert reader.texts(".verdict strong")[0].startswith(
        "a has the highest score, 1.000. It is not known whether the lead is more than chance"
    )
    assert reader.texts("td.score a") == []
    reader.go("run?run=0")
    assert (reader.numbers(".numbers"), reader.texts(".numbers a")) == ([1], [])
    reader.go("runs")
    assert reader.texts("td.number") == ["unknown", "unknown"]


def test_no_view_names_a_flag(reader, pages):
    for page in (pages.study, pages.legacy, pages.judged):
        reader.open(page)
        for view in ("leaderboard", "slices", "instances", "compare", "runs"):
            assert not re.search(r"--[a-z]|helm-compat", reader.go(view))


@in_both_browsers
def test_compare_says_the_mean_difference_and_how_many_moved(reader, tmp_path):
    runs = write_rivals(tmp_path, a=[0] * 20 + [1] * 20, b=[1] * 15 + [0] * 7 + [1] * 18)
    compat.report(runs, tmp_path / "report.html")

    reader.open(tmp_path / "report.html", "compare")

    assert reader.texts(".verdict") == [
        "B's mean score is 0.325 higher than A's. "
        "Of 40 paired instances, 15 went up, 2 went down and 23 stayed the same."
    ]
    reader.click(".controls .step")
    assert "0.325 lower than A's. Of 40 paired instances, 2 went up, 15" in reader.settle()


def test_warnings_stand_beside_the_verdict_and_failures_are_flagged_on_both_sides(reader, pages):
    for address in (f"a={TIDES_A}&b={TIDES_B}", f"a={TIDES_B}&b={TIDES_A}"):
        reader.open(pages.study, f"compare?{address}")

        (warning,) = reader.texts(".verdict + .problem li")
        assert re.search(r"failed.*lab/a \(2 of 20\).*lab/b \(2 of 20\)", warning)
        for side in "AB":
            assert "failed" in reader.texts(f"[data-side={side}] .chip.warning")
    reader.click("tr:has([data-side=B] .chip.warning) a")
    assert reader.texts(".two > :last-child .problem") == [f"The request failed. {RATE_LIMIT}"]
    assert RATE_LIMIT not in "".join(reader.texts(".passage"))
    assert reader.texts(".tile:last-child .chip.warning") == ["failed"]


def test_another_answer_key_is_a_warning(reader, pages):
    reader.open(pages.study, f"compare?a={SKY_A}&b={SKY_C}")

    assert "The answer key differs" in reader.visible_text(".verdict + .problem")


@in_both_browsers
def test_the_leaderboard_names_a_run_without_per_instance_scores(reader, pages):
    reader.open(pages.study)

    assert reader.texts("th.score") == ["1 of 2 tasks", KNOTS, TIDES]
    assert reader.texts("td.score > span .reason") == ["No per-instance scores"]
    assert reader.texts(".missing") == [f"per_instance_stats.json is missing in lab/c on {KNOTS}."]


@in_both_browsers
def test_a_missing_file_is_not_shown_as_content(reader, pages):
    reader.open(pages.study, f"instance?run={TIDES_C}&row=0")

    for title in ("Answer", "Input", "References", "Prompt", "data"):
        assert reader.section(title).startswith(f"{NOT_IN_FILES}: scenario_state.json is missing")
    assert not re.search("null|None|empty", reader.visible_text())
    reader.go(f"pair?a={TIDES_A}&b={TIDES_C}&rowA=0&rowB=0")
    for title in ("Answer", "Annotations", "Input", "References", "Prompt", "data"):
        assert NOT_IN_FILES in reader.section(title)
    assert "Lyon quay 0" in reader.section("References")
    assert reader.texts("del, ins") == []
    reader.go(f"instances?runs={TIDES_C}")
    assert set(reader.texts("td.input, td.answer")) == {NOT_IN_FILES}
    assert f"scenario_state.json is missing in lab/c on {TIDES}" in reader.settle()


def test_compare_without_per_instance_scores_gives_both_scores_and_the_reason(reader, pages):
    scores = compat.summarize(pages.study_runs, metric="score", where=f"task={KNOTS}", by="split")
    expected = {found.model: found.mean for found in scores.slices if found.by["split"] == "test"}

    text = reader.open(pages.study, f"compare?a={KNOTS_A}&b={KNOTS_C}")

    assert reader.numbers(".figure") == pytest.approx([expected["lab/a"], expected["lab/c"]])
    assert f"per_instance_stats.json is missing in lab/c on {KNOTS}" in text
    assert reader.chosen("Run B") == "lab/c (no per-instance scores)"


def test_runs_marks_missing_and_damaged_files(reader, pages, tmp_path):
    runs = shutil.copytree(pages.study_runs, tmp_path / "v1")
    (runs / "sky-a" / "stats.json").write_text("[{")
    compat.report(runs, tmp_path / "report.html", on_error=[].append)

    reader.open(tmp_path / "report.html", "runs")

    assert [text.strip() for text in reader.texts("td.files") if text != "Complete"] == [
        "per_instance_stats.json is missing",
        "stats.json is damaged",
        "scenario_state.json is missing",
    ]
    reader.click(".notice a")
    assert reader.count() == 1
    reader.click("a.model")
    assert reader.texts(".files li")[0] == "stats.json is damaged"


@in_both_browsers
def test_every_link_opens_exactly_the_instances_behind_its_score(reader, pages):
    reader.open(pages.study)
    views = [f"leaderboard?table={n}" for n in range(len(reader.texts("option")))]
    reader.go("slices")
    views += [f"slices?by={name}" for name in reader.texts("[id='control/by'] option")]
    views += [f"compare?a={TIDES_B}&b={TIDES_A}", f"compare?a={KNOTS_A}&b={KNOTS_C}", "run?run=1"]

    for view in views if reader.is_chromium else views[:1]:
        reader.go(view)
        links = reader.driver.execute_async_script(FOLLOW_LINKS)

        assert links, view
        for link in links:
            by_run = {}
            for run, instance, score in link["rows"]:
                by_run.setdefault(run, {}).setdefault(instance, []).append(score)
            means = [list(map(fmean, of_run.values())) for of_run in by_run.values()]
            pooled = [mean for of_run in means for mean in of_run]
            expected = fmean(pooled) if view.startswith("slices") else fmean(map(fmean, means))
            assert link["score"] == pytest.approx(expected), link["address"]
            assert link["count"] == f"n = {len(pooled)}"
            assert link["status"].startswith(f"{len(pooled)} instance")


def test_a_link_says_what_it_opens_and_how_to_see_the_rest(reader, pages):
    reader.open(pages.study, "slices?by=data.deck&metric=f1_score")

    reader.click("a.line")

    assert "the score of lab/a, data.deck = 0" in reader.visible_text(".behind")
    assert reader.texts("[role=status]")[0].startswith("4 instances in 8 rows")
    reader.click(".behind a")
    assert reader.count() == 12


def test_tables_and_columns_without_a_number_are_left_out_and_counted(reader, tmp_path):
    schema = write_quiz(tmp_path / "v1", instances=3)
    stored = {
        "metrics": [{"name": "exact_match"}, {"name": "ece"}],
        "metric_groups": [
            {"name": group, "metrics": [{"name": name, "split": "test"} for name in names]}
            for group, names in {"both": ["exact_match", "ece"], "calibration": ["ece"]}.items()
        ],
        "run_groups": [
            {"name": "timetables", "metric_groups": ["both"]},
            {"name": "cargo", "metric_groups": ["calibration"]},
        ],
    }
    compat.report(tmp_path / "v1", tmp_path / "report.html", schema=write_json(schema, stored))

    text = reader.open(tmp_path / "report.html")

    assert re.search(r"Left out: \d tables? with no number", text)
    assert re.search(r"Left out: \d columns? with no number", text)
    assert not re.search("ece|calibration", str(reader.texts("th.score, option")))


def test_the_task_menu_keeps_both_models_or_says_that_it_cannot(reader, pages):
    reader.open(pages.study, f"compare?a={KNOTS_C}&b={KNOTS_B}")

    reader.choose("Task", TIDES)
    assert [reader.chosen("Run A"), reader.chosen("Run B")] == ["lab/c", "lab/b"]
    assert reader.texts(".replaced") == []
    reader.choose("Task", SKY)
    assert reader.texts(".replaced") == ["lab/b has no run to compare here, so B is now lab/a."]
    assert reader.chosen("Metric") == "f1_score"
    reader.choose("Task", TIDES)
    assert reader.chosen("Run B") == "lab/b"
    reader.choose("Run A", "lab/b")
    assert reader.chosen("Run B") == "lab/c"
