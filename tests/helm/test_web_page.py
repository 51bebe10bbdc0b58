"""The frontend that HELM ships, in a real browser."""

from tests.helm.browser import open_run, serving, wait_for_text
from tests.helm.environments import STOCK
from tests.helm.probes import spec


def test_the_page_shows_args_data_and_separate_rows(browser, examples):
    with serving(STOCK, examples) as address:
        pairs = open_run(browser, address, "record_questions:budget=60,model=example_toy")
        run_page = wait_for_text(browser, "behaves_like")
        browser.get(f"{address}/#/groups/record_questions")
        group_page = wait_for_text(browser, "[args.budget: 60]")

    assert '{"budget": 60}' in run_page
    assert "helm_example_adapters.record_questions.RecordAdapter" in run_page
    assert pairs["record.patient"] == "P-17"
    assert pairs["record.visits[3].note"] == "pulse: 64"
    assert "example/toy [args.budget: 200]" in group_page


def test_odd_keys_and_markup_stay_text(browser, bench, monkeypatch):
    markup = "<b>bold</b> **not bold**"
    data = {"constructor": "Ada", "a.b": markup, "a": {"b": 2**70}, "length": 1.0}
    monkeypatch.setattr("tests.helm.probes.DATA", data)
    bench.run(spec("run", args={"text": markup}), spec("other", args={}))
    bench.summarize()

    with serving(STOCK, bench.suite) as address:
        pairs = open_run(browser, address, "run")
        run_page = wait_for_text(browser, "args")
        browser.get(f"{address}/#/groups/first")
        group_page = wait_for_text(browser, "[args: {}]")

    assert pairs == {
        '["constructor"]': "Ada",
        '["a.b"]': markup,
        "a.b": str(2**70),
        "length": "1.0",
    }
    assert f'{{"text": "{markup}"}}' in run_page
    assert markup in group_page
