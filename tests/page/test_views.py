"""From the leaderboard to a single answer."""

import re
import shutil

import pytest

import compat
from tests.page.reader import in_both_browsers
from tests.scores.suites import answer, write_answers
from tests.support import ROOT


def test_the_leaderboard_shows_the_numbers_of_summarize(reader, pages):
    ranks = compat.summarize(pages.suite, metric="exact_match", ranks=True).ranks

    reader.open(pages.quiz)

    assert reader.numbers("tbody td:nth-child(3)") == [
        n for it in ranks for n in (it.score, *it.interval)
    ]
    assert reader.texts("td.rank") == [
        "\N{EN DASH}".join(map(str, sorted(set(it.rank)))) for it in ranks
    ]
    assert [re.sub(r"[][,]", "", text) for text in reader.texts("tbody th")] == [
        re.sub(r"[][,]", "", rank.model) for rank in ranks
    ]


def test_numbers_are_rounded_as_the_commands_round_them(reader, tmp_path):
    scores = [1234.5, 0.6875, 0.1235, 0.0625, 0.000123456, 0.0, -0.3125]
    for number, score in enumerate(scores):
        write_answers(tmp_path / "v1", f"m{number}", [answer("id0", score)], model=f"m{number}")
    compat.report(tmp_path / "v1", tmp_path / "report.html")

    reader.open(tmp_path / "report.html")

    printed = compat.summarize(tmp_path / "v1").tables()[0].text().splitlines()[2 : 2 + len(scores)]
    assert reader.texts(".value data") == [
        line.split()[1].replace("-", "\N{MINUS SIGN}") for line in printed
    ]


def test_sorting(reader, pages):
    reader.open(pages.quiz)

    for is_down in (True, False):
        reader.click("th:last-child .sort")
        scores = reader.numbers("td:last-child .value")
        assert scores == sorted(scores, reverse=is_down)
    reader.click("th.who .sort")
    assert reader.texts("tbody th") == sorted(reader.texts("tbody th"), key=str.lower)


def test_a_score_of_helms_leaderboard_leads_to_the_instances_that_give_it(reader, pages):
    link = "tbody tr:nth-child(4) td:last-child a"
    reader.open(pages.schema)
    score, count = reader.numbers(link)[0], reader.texts(f"{link} .count")[0]

    reader.click(link)

    scores = [float(row["exact_match"]) for row in reader.download()]
    assert f"n = {reader.count()}" == f"n = {len(scores)}" == count
    assert sum(scores) / len(scores) == pytest.approx(score)


def test_slices_as_a_table_a_chart_and_a_file(reader, pages):
    slices = compat.summarize(pages.suite, metric="f1_score", by="data.route.port").slices
    expected = sorted((it.model, it.by["data.route.port"], it.mean, *it.interval) for it in slices)
    reader.open(pages.quiz, "slices")

    reader.choose("Metric", "f1_score")
    reader.choose("Slice by", "data.route.port")

    assert sorted(reader.numbers("td .value")) == sorted(it.mean for it in slices)
    assert sorted(reader.texts(".line .number")) == sorted(f"{it.mean:.3f}" for it in slices)
    assert len(reader.texts(".line .band")) == len(slices)
    assert expected == sorted(
        (
            f"{row['model']} [{row['settings']}]".removesuffix(" []"),
            row["data.route.port"],
            *(float(row[key]) for key in ("f1_score", "low", "high")),
        )
        for row in reader.download()
    )
    reader.choose("A panel for each", "model")
    assert set(reader.texts("figcaption")) == {it.model for it in slices}


def test_filters_and_search(reader, pages):
    rows = list(compat.rows(pages.suite, "records"))
    reader.open(pages.quiz, "instances")
    assert (reader.count(), len(reader.texts("tbody tr"))) == (600, 50)

    reader.choose("data.difficulty", "hard")
    reader.choose("Score", "0.000")
    reader.control("Search").send_keys("BARGE at")
    reader.settle()

    assert reader.driver.switch_to.active_element == reader.control("Search")
    rows = [it for it in rows if it["data.difficulty"] == "hard" and not it["stats.exact_match"]]
    rows = [it for it in rows if "barge at" in it["input"]]
    assert [it["input"] for it in reader.download()] == [it["input"] for it in rows]
    assert set(reader.texts("mark")) == {"barge at"}


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("is.failure=failed", ["id2"]),
        ("is.failure=any", ["id2", "id3"]),
        ("is.split=valid", ["id4"]),
        ("is.perturbation=typos", ["id3"]),
        ("q=השעה", []),
        ("q=המעבורת", ["id0"]),
        ("q=here", ["id3", "id3"]),
        ("q=depth: 4.5", ["id0"]),
        ("q=id4", ["id4"]),
        ("q=(A1", ["id11"]),
        ("max=0.5&sort=score", ["id0", "id2", "id3", "id4"]),
    ],
)
def test_each_kind_of_filter(reader, pages, query, ids):
    reader.open(pages.awkward, f"instances?runs=0&{query}")

    assert reader.texts("tbody th a") == ids


@in_both_browsers
def test_back_reload_and_a_link_to_one_instance(reader, pages):
    reader.open(pages.quiz, "instances")
    reader.choose("Score", "1.000")
    second_page = reader.click("[rel=next]")
    instance = reader.click("tbody tr:last-child td.input")
    assert "100 of" in instance

    reader.driver.refresh()
    assert reader.settle() == instance
    assert "101 of" in reader.click("[rel=next]")
    reader.driver.back()
    reader.driver.back()
    assert reader.settle() == second_page


def test_back_returns_to_the_place_in_a_list(reader, pages):
    reader.open(pages.quiz, "instances")
    reader.click("tbody tr:nth-child(40) a")
    assert reader.run("return scrollY") == 0

    reader.driver.back()

    reader.settle()
    assert reader.run("return scrollY") > 1000


def test_an_instance(reader, pages):
    text = reader.open(pages.awkward, "instance?run=0&row=0")

    assert reader.texts("li.correct .chip.correct") == ["correct"]
    assert "ThinkingFirst, read the timetable." in text
    assert reader.pairs("Annotations")["judge.score"] == "0.5"
    assert reader.pairs("extra_data") == {"checked": "true", "by": "null"}
    assert reader.pairs("Other fields")["harbour.depth"] == "4.5"
    assert reader.pairs("Scores") == {"exact_match": "0.000"}
    reader.go("instance?run=0&row=1")
    assert reader.texts(".role") == ["system", "user"]
    assert "The request failed. Timed out" in reader.go("instance?run=0&row=2")


def test_two_runs_side_by_side(reader, pages):
    a, b = list(compat.find_runs(pages.suite))[:2]
    for address, runs in (("a=0&b=1", (a, b)), ("a=1&b=0", (b, a))):
        expected = compat.compare(*runs, "exact_match")

        reader.open(pages.quiz, f"compare?{address}")

        numbers = expected.mean_a, expected.mean_b, expected.difference, *expected.interval
        assert reader.numbers(".tiles") == pytest.approx(numbers, rel=1e-12)
        assert reader.texts(".differences tbody th") == [
            "adapter_spec.method",
            "adapter_spec.args.hints",
        ]
        assert [
            (row["instance_id"], float(row["b"]), row["cause"]) for row in reader.download()
        ] == [(change["instance_id"], change["b"], "another prompt") for change in expected.changed]
    lower = sum(change["b"] < change["a"] for change in expected.changed)
    reader.choose("Direction", f"Lower in B ({lower})")
    assert reader.numbers("td.number") == [1, 0] * lower


def test_the_differing_words_are_marked(reader, pages):
    text = reader.open(pages.awkward, "compare")
    assert "another answer to the same prompt" in text
    assert (reader.texts(".changes del"), reader.texts(".changes ins")) == (
        ["السابعة"],
        ["الثامنة"],
    )

    text = reader.click(".changes tbody tr:last-child a")

    assert "Cause of the change: another prompt" in text
    assert (reader.texts(".passage del"), reader.texts(".passage ins")) == (
        ["one word"],
        ["many words"],
    )


def test_a_run_and_its_requests_through_call_model(reader, pages):
    folders = list(compat.find_runs(ROOT / "fixtures/extended"))
    run = next(n for n, folder in enumerate(folders) if "two_turns" in folder.path)
    call = next(folders[run].records()).request_state.model_calls[0]

    text = reader.open(pages.extended, f"instance?run={run}&row=0")

    assert f"{call.num_prompt_tokens} prompt tokens" in reader.texts("summary .facts")[0]
    assert call.result.completions[0].text in text
    text = reader.click(".subtitle a.model")
    assert reader.pairs("Adapter")["method"] == folders[run].spec.adapter_spec.method
    assert "Prompt tokens" in text
    assert "Made for no single instance" in reader.go("run?run=0")
    assert reader.pairs("args")["questions"] == "3"


def test_every_view_of_every_era(reader, pages):
    folders = list(compat.find_runs(ROOT / "fixtures/legacy"))
    reader.open(pages.legacy)
    images = 0

    for run, folder in enumerate(folders):
        assert folder.spec.name in reader.go(f"run?run={run}")
        text, state = reader.go(f"instance?run={run}&row=0"), next(folder.records()).request_state
        assert state.instance.input.text in text
        assert all((completion.text or "") in text for completion in state.result.completions)
        images += reader.run("return [...document.images].filter(e => e.naturalWidth).length")

    assert images > 0
    for view in ("slices", "instances", "compare", "runs"):
        assert "nothing to" not in reader.go(view)


@pytest.mark.parametrize(
    ("files", "texts"),
    [
        (
            ["run_spec.json"],
            {
                "leaderboard": "have no stats",
                "slices": "per_instance_stats.json is missing",
                "compare": "has one run",
            },
        ),
        (
            ["run_spec.json", "stats.json"],
            {"leaderboard": "By task", "instances": "scenario_state.json"},
        ),
        (
            ["scenario_state.json"],
            {"instance?run=0&row=0": "no per-instance scores", "run?run=0": "has no stats"},
        ),
        (
            ["per_instance_stats.json"],
            {"leaderboard": "Ranks", "instance?run=0&row=0": "Not in this run's files"},
        ),
        (
            ["instances.json", "display_predictions.json", "display_requests.json"],
            {"leaderboard": "Ranks", "instance?run=0&row=0": "Request settings"},
        ),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_partial_downloads_say_what_is_missing(reader, tmp_path, files, texts):
    (tmp_path / "run").mkdir()
    for name in files:
        shutil.copy(ROOT / "fixtures/legacy/0.5.16/runs/v1/qa" / name, tmp_path / "run")
    compat.report(tmp_path / "run", tmp_path / "report.html", on_error="raise")
    reader.open(tmp_path / "report.html")

    for view in {"slices", "instances", "compare", "runs", "run?run=0", *texts}:
        assert texts.get(view, "") in reader.go(view)


def test_a_sample_and_what_was_dropped_are_stated_on_every_view(reader, pages, tmp_path):
    compat.report(pages.suite, tmp_path / "report.html", max_instances=100, drop="Request.prompt")

    reader.open(tmp_path / "report.html", "instances")

    sample, dropped = reader.texts(".notice")
    assert "100 of 600 rows, drawn with the seed 0" in sample
    assert "Request.prompt" in dropped
    assert reader.count() == 100


@pytest.mark.parametrize(
    ("address", "text"),
    [
        ("nowhere", "no such view"),
        ("constructor", "no such view"),
        ("instance?run=0&row=600", "no such instance"),
        ("pair?a=0&b=9&rowA=0&rowB=0", "no such pair"),
        ("run?run=-1", "no such run"),
        ("instances?runs=99", "name no run"),
        ("instances?q=zeppelin", "Clear the filters"),
        ("instances?metric=__proto__&page=99&sort=score&min=x", "Clear the filters"),
        ("leaderboard?table=%zz&sort=99", "Ranks"),
        ("compare?a=x&b=0&metric=constructor", "B minus A"),
    ],
)
def test_a_wrong_address_is_explained(reader, pages, address, text):
    assert text in reader.open(pages.quiz, address)


def test_a_file_that_was_cut_short_says_so(reader, pages, tmp_path):
    (tmp_path / "cut.html").write_bytes(pages.quiz.read_bytes()[:-200])

    with pytest.raises(AssertionError):
        reader.open(tmp_path / "cut.html")

    assert "may have been cut short" in reader.texts("main")[0]
