"""Text from a run is shown as it is, and does nothing."""

import csv
import socket

import pytest

import compat
from tests.page.reader import in_both_browsers
from tests.report.suites import AWKWARD_DATA, FORMULAS, MARKUP
from tests.runs.building import asked, make_run

VIEWS = [
    *("leaderboard", "slices?by=data.kind", "instances", "instances?q=<img", "compare", "runs"),
    *("instance?run=0&row=0", "instance?run=0&row=1", "pair?a=0&b=1&rowA=0&rowB=0", "run?run=0"),
]


@in_both_browsers
def test_no_text_becomes_markup_or_a_link(reader, pages):
    reader.open(pages.awkward)

    for view in VIEWS:
        assert MARKUP in reader.go(view)
        assert reader.texts("main :is(script, img, a[href]:not([href^='#']))") == []


def test_data_is_shown_literally(reader, pages):
    reader.open(pages.awkward, "instance?run=0&row=0")

    assert reader.pairs("data") == {
        path: str(it) for path, it in compat.flatten(AWKWARD_DATA).items()
    }
    assert AWKWARD_DATA["spaces"] in reader.run("return document.body.innerText.toWellFormed()")
    assert reader.texts(".quoted") == ["7"]
    assert reader.find(".body > .pairs .blank:not(details *)").accessible_name == "empty text"
    codes = reader.run("return [...document.querySelectorAll('.unseen')].map(e => e.dataset.code)")
    assert codes == ["U+200B", "U+202E", "U+0000", "U+000D", "U+D800"]
    assert reader.texts(".newline:not(details *)") == ["\n"]
    assert reader.texts("dd .text:dir(rtl)") == [AWKWARD_DATA["arabic"], AWKWARD_DATA["hebrew"]]


def test_a_download_is_as_safe_as_an_export(reader, pages, tmp_path):
    states = [asked(number, answer=text) for number, text in enumerate(FORMULAS)]
    compat.export(make_run(tmp_path / "run", states), tmp_path / "run.csv")
    with (tmp_path / "run.csv").open(encoding="utf-8-sig", newline="") as file:
        exported = [row["completion"] for row in csv.DictReader(file)]
    reader.open(pages.awkward, "instances?runs=0")

    rows = reader.download()

    assert [row["answer"] for row in rows[-len(FORMULAS) :]] == exported
    assert rows[0]["input"] == AWKWARD_DATA["arabic"]


def test_the_policy_forbids_requests_and_markup(reader, pages):
    reader.open(pages.quiz)
    script = """
    const [address, done] = arguments, refused = [];
    addEventListener("securitypolicyviolation", (event) => {
      if (refused.push(event.effectiveDirective) === 3) done(refused.sort());
    });
    fetch(address).catch(() => {});
    new Image().src = address;
    try { document.body.innerHTML = "<b>"; } catch {}
    """

    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/"
        refused = reader.driver.execute_async_script(script, address)
        server.settimeout(0.2)
        with pytest.raises(TimeoutError):
            server.accept()

    assert refused == ["connect-src", "img-src", "require-trusted-types-for"]
    assert reader.complaints()
    reader.open(pages.quiz)
