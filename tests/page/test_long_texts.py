"""Inputs of 6,000 characters, and a judge whose annotations hold its whole prompt."""

import pytest

from tests.page.reader import in_both_browsers

PAIR = "pair?a=0&b=1&rowA=0&rowB=0"
PROMPT = "section:has(.prompt)"


@in_both_browsers
@pytest.mark.parametrize(("width", "screens"), [(1280, 1), (375, 1.2)])
def test_the_answer_the_score_and_the_verdict_come_first(reader, pages, width, screens):
    reader.use_screen(width)

    reader.open(pages.judged, "instance?run=0&row=0")

    assert list(reader.pairs("Annotations")) == ["judge.verdict", "judge.score", "judge.prompt"]
    assert reader.texts("h3")[:3] == ["Answer", "Scores", "Annotations"]
    assert reader.find(".pairs > .long").rect["y"] < 900 * screens
    assert reader.run("return document.documentElement.scrollHeight") < 900 * 4


@in_both_browsers
def test_a_long_text_is_folded_and_stays_open_from_one_instance_to_the_next(reader, pages):
    reader.open(pages.judged, "instance?run=0&row=0")
    assert "The end." not in reader.visible_text()
    assert reader.texts(f"{PROMPT} .more")[0].startswith("Show all 6,")

    reader.click(f"{PROMPT} .more")
    reader.click(f"{PROMPT} details:last-child summary")

    assert reader.run("return scrollY") > 500
    assert reader.run("return document.querySelector('[rel=next]').getBoundingClientRect().y") < 20
    assert "Instance id1" in reader.click("[rel=next]")
    assert "The end. Summarize briefly." in reader.visible_text(PROMPT)
    assert "train_trial_index" in reader.visible_text(PROMPT)
    scrolls = """return [...document.querySelectorAll("main :not(.excerpt)")]
      .some(e => (e.scrollTop = 9, e.scrollTop))"""
    assert not reader.run(scrolls)
    reader.click(f"{PROMPT} .more")
    assert "The end." not in reader.visible_text()
    assert reader.texts(".back") == ["Back to the list"]
    reader.click(".back")
    assert reader.count() == 8


def test_a_pair_folds_what_is_the_same_and_opens_at_the_first_difference(reader, pages):
    reader.open(pages.judged, PAIR)

    assert reader.section("Input") == reader.section("References") == "The same in both runs"
    prompts = reader.section("Prompt")
    assert "Summarize briefly." in prompts
    assert "Summarize at length." in prompts
    assert len(prompts) < 400
    assert reader.texts(".differences tbody th")[0] == "annotations.judge.verdict"


def test_the_marks_can_be_turned_off(reader, pages):
    reader.open(pages.judged, PAIR)
    assert reader.texts("del")

    reader.click(".switch input")

    assert "Summarize at length." in reader.section("Prompt")
    for link in ("[rel=next]", ".back"):
        assert reader.texts("del, ins") == []
        reader.click(link)
    assert reader.texts("del, ins") == []
    reader.click(".switch input")
    assert reader.texts("del")
