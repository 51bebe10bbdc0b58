"""What HELM's page shows of data, subclasses, labelled rows and categories, in a real browser.

The runs are made once, and are summarized both as a suite and as a release of two suites.
"""

import os
import re
from collections import Counter
from dataclasses import replace
from urllib.parse import unquote

import pytest
from helm.benchmark.augmentations.data_augmenter import DataAugmenterSpec
from helm.benchmark.augmentations.perturbation import PerturbationSpec
from selenium.webdriver.common.by import By

from tests.helm import probes
from tests.helm.bench import Bench
from tests.helm.browser import open_panels, open_run, serving, table_row, visit, wait_for_text
from tests.helm.environments import STOCK, read
from tests.helm.quiz import question, quiz, typed_question
from tests.helm.test_score_by import scored

URL = "https://example.invalid/" + "W" * 156
SYSTEM = "You are a careful geography teacher, who says so when unsure. Answer in one "
DATA = {"number": 0, "text": "0", "empty": "", "url": URL, "K" * 180: 1, "ka": "ღ" * 50}
DATA |= {"digits": "0" * 24, "one": "a b", "two": "a  b"}
TOPIC = "Questions about the history of "


class Annotating(probes.GenerationAdapter):
    def generate_requests(self, *arguments):
        (state,) = super().generate_requests(*arguments)
        return [replace(state, annotations={"instance data": {"mine": "the adapter's"}})]


def run_pages():
    def page(name, instances, *method, **fields):
        return quiz(name, instances, *method, group="none", **fields)

    extra = [question("yes", extra_data={"a": [{"b": True}]})]
    extra.append(question("yes", extra_data={"c": None}, data={}))
    plain = [question("yes", data={"k": 1})]
    return [
        page("values", [question("yes", data=DATA), *plain], "Suffix", {"url": URL}),
        page("extra", extra),
        page("typed", [typed_question()]),
        page("trials", plain, num_train_trials=3),
        page("references", plain, "Calibrated"),
        page("annotated", plain, f"{__name__}.Annotating"),
    ]


def swept(bench):
    """Each of two prompts, in both groups, on a model that HELM describes."""
    prompts = f'"{SYSTEM}word."+"{SYSTEM}sentence."'
    entry = f"simple_mcqa:model=simple/model1,adapter={probes.__name__}.Suffix"
    first = bench.specs(f"{entry},args.system={prompts}", max_eval_instances=2)
    (cut,) = bench.specs(
        "probe:method=generation,model=simple/model1,model_deployment=simple/model1,"
        f"args.system={prompts.split('+')[0]},score_by.exact_match=nested.a[0]"
    )
    other = replace(first[0], name="other", groups=["second"])
    return [
        *(replace(run_spec, groups=["first"]) for run_spec in first),
        other,
        replace(cut, groups=["second"]),
    ]


def untitled():
    """HELM titles a scenario's table with its args, and this scenario has none."""
    return scored(probes.spec("untitled", group="fourth"), "data.big")


def categories():
    """One of three runs has categories, and perturbed copies of its instances."""
    topics = {f"{TOPIC}Rome": "yes", f"{TOPIC}Ghana": "no", "a b": "yes", "a  b": "no"}
    instances = [question(reply, data={"kind": topic}) for topic, reply in topics.items()]
    accent = PerturbationSpec(f"{probes.__name__}.Accent", {"language_code": "de"})
    augmenter = DataAugmenterSpec([accent], False, False, False, True, True, False)
    cut = replace(
        scored(quiz("perturbed", instances, args={"s": "a b"}, group="third")),
        data_augmenter_spec=augmenter,
    )
    others = [{"s": "a c"}, {"s": "a b", "rules": [f"rule {n} " * 9 for n in range(30)]}]
    return [cut] + [
        quiz(f"whole{number}", instances, args=args, group="third")
        for number, args in enumerate(others)
    ]


@pytest.fixture(scope="module")
def output(extended, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("pages"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(bench.folder)
        specs = run_pages() + swept(bench) + categories() + [untitled()]
        bench.run(*specs)
        bench.summarize(win_rates=True)
        bench.run(*specs[::2], suite="even")
        bench.run(*specs[1::2], suite="odd")
        bench.summarize(["even", "odd"], win_rates=True)
    return bench.folder / "out"


@pytest.fixture(scope="module")
def address(output, request):
    with serving(STOCK, output / getattr(request, "param", "runs/suite")) as address:
        yield address


# A release finds its runs in other folders, which matters to the tests that follow a link.
also_in_a_release = pytest.mark.parametrize(
    "address", ["runs/suite", "releases/release"], indirect=True
)


@pytest.fixture(autouse=True)
def screenshot(browser, request):
    yield
    if folder := os.environ.get("HELM_COMPAT_SCREENSHOTS"):
        browser.save_screenshot(f"{folder}/{re.sub(r'[^a-z]+', '-', request.node.name)}.png")


def test_extra_data_shows_in_a_run_with_no_data(browser, address):
    page = visit(browser, address, "runs/extra", "View instance extra_data annotations")

    assert open_panels(browser, "instance extra_data") == [{"a[0].b": "true"}, {"c": "null"}]
    assert "View instance data" not in page


@also_in_a_release
def test_text_is_stored_and_shown_as_it_is(browser, address, output):
    pairs = open_run(browser, address, "values")

    assert (pairs["number"], pairs["text"], pairs["url"]) == ("0", "0", URL)
    prediction, _ = read(output / "runs/suite/values/display_predictions.json")
    stored = prediction["annotations"]["instance data"]
    assert stored == {key: str(value) for key, value in DATA.items()}
    assert read(output / "runs/suite/values/instances.json")[0]["data"] == DATA


def test_the_fields_of_subclasses_are_listed(browser, address):
    open_run(browser, address, "typed")

    assert open_panels(browser, "instance fields") == [
        {
            "level": "hard",
            "input.source.page": "7",
            "input.span[0]": "1",
            "input.span[1]": "2",
            "references[0].votes": "0",
            "references[0].output.unit": "0",
        }
    ]


@pytest.mark.parametrize(("run", "predictions"), [("trials", 3), ("references", 1)])
def test_data_shows_once_under_each_prediction(browser, address, run, predictions):
    page = visit(browser, address, f"runs/{run}", "View instance data annotations")

    assert page.count("Prediction raw text") == predictions
    assert open_panels(browser, "instance data") == [{"k": "1"}] * predictions


def test_an_adapters_annotation_of_the_same_name_shows_beside_the_data(browser, address):
    assert open_run(browser, address, "annotated") == {"mine": "the adapter's"}
    assert open_panels(browser, "instance data (from the scenario)") == [{"k": "1"}]


@pytest.mark.parametrize("ending", ["word", "sentence"])
def test_a_labelled_row_shows_what_differs_and_leads_to_its_run(browser, address, ending):
    label = f'Simple Model 1 [args.system: "...in one {ending}."]'
    visit(browser, address, "groups/first", label)
    _, score = table_row(browser, label)

    score.find_element(By.TAG_NAME, "a").click()
    assert f"{SYSTEM}{ending}." in wait_for_text(browser, "Adapter Specification")


@also_in_a_release
def test_a_mean_win_rate_leads_to_the_runs_of_its_row(browser, address):
    label = 'Suffix, args.system: "...in one word."]'
    visit(browser, address, "leaderboard/all", "Mean win rate")
    _, win_rate, *_ = table_row(browser, label)

    win_rate.find_element(By.TAG_NAME, "a").click()
    assert "2 results" in wait_for_text(browser, " results")
    assert unquote(browser.current_url).endswith("|^other$")


@also_in_a_release
def test_a_group_page_has_a_score_for_each_category(browser, address):
    visit(browser, address, "groups/second", "exact_match by data.nested.a[0]")
    browser.find_element(By.XPATH, "//*[text()='exact_match by data.nested.a[0]']").click()

    assert [cell.text for cell in browser.find_elements(By.TAG_NAME, "th")] == ["Model", "1"]
    assert [cell.text for cell in table_row(browser, "Simple Model 1")][1:] == ["1"]


def test_labels_are_not_counted_as_models(browser, address):
    assert re.search(r"(\d+) models", visit(browser, address, "", " models"))[1] == "2"


def test_labels_are_short_and_differ(browser, address):
    visit(browser, address, "groups/third", "exact_match by data.kind")

    labels = [cell.text for cell in browser.find_elements(By.CSS_SELECTOR, "tbody td:first-child")]

    assert len(set(labels)) == 3
    assert max(map(len, labels)) < 150


def test_the_categories_of_one_perturbed_run_among_others(browser, address):
    visit(browser, address, "groups/third", "exact_match by data.kind")
    labels = [cell.text for cell in browser.find_elements(By.CSS_SELECTOR, "tbody td:first-child")]

    browser.find_element(By.XPATH, "//*[text()='exact_match by data.kind']").click()

    headers = [cell.text for cell in browser.find_elements(By.TAG_NAME, "th")]
    label, *scores = (cell.text for cell in browser.find_elements(By.CSS_SELECTOR, "tbody td"))
    assert "args.s" in label
    assert label in labels
    # Every perturbed copy is answered wrongly, and counts in none of these.
    assert dict(zip(headers[1:], scores, strict=True)) == {
        "Question…ry of Ghana": "0",
        "Question…ry of Rome": "1",
        "(3) a b": "0",
        "(4) a b": "1",
    }


def test_a_perturbed_copy_shows_the_data_of_its_original(browser, address):
    visit(browser, address, "runs/perturbed", "View instance data annotations")

    kinds = Counter(pairs["kind"] for pairs in open_panels(browser, "instance data"))
    assert list(kinds.values()) == [2] * 4


def test_a_group_opens_on_a_tab_with_a_title_and_scores(browser, address):
    visit(browser, address, "groups/fourth", "exact_match by data.big")

    tab = browser.find_element(By.XPATH, "//*[text()='exact_match by data.big']/preceding::*[1]")
    assert tab.text == "fourth"
    assert [cell.text for cell in table_row(browser, "probe/one")][1:] == ["1"]
