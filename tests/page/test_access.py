"""The page works by keyboard, on a phone, in light and dark, and on paper."""

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.mouse_button import MouseButton
from selenium.webdriver.support.wait import WebDriverWait

from tests.page.reader import in_both_browsers
from tests.report.suites import KNOTS

VIEWS = {
    "schema": ["leaderboard", "slices", "instances?runs=0&score=0&q=barge", "compare", "runs"],
    "awkward": [
        *("leaderboard", "instances?runs=0", "instances?q=nothing", "pair?a=0&b=1&rowA=3&rowB=3"),
        *(f"instance?run=0&row={row}" for row in (0, 2, 5)),
    ],
    "study": ["leaderboard", "compare?a=0&b=2", "pair?a=6&b=7&rowA=3&rowB=3", "run?run=2"],
    "judged": ["instance?run=0&row=0", "pair?a=0&b=1&rowA=0&rowB=0"],
    "legacy": ["leaderboard"],
    "extended": ["instance?run=4&row=0", "run?run=0"],
}
OPEN_EVERYTHING = "for (const fold of document.querySelectorAll('details')) fold.open = true"


def every_view(reader, pages):
    for page, addresses in VIEWS.items():
        reader.open(getattr(pages, page))
        for address in addresses:
            reader.go(address)
            yield f"{page}#{address}"


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_axe_finds_no_barrier_and_nothing_is_wider_than_the_screen(reader, pages, width, scheme):
    reader.use_screen(width, scheme)

    for view in every_view(reader, pages):
        reader.run(OPEN_EVERYTHING)

        assert reader.barriers() == [], view
        assert reader.run("return document.documentElement.scrollWidth") <= width, view


def test_the_theme_follows_the_system_but_not_on_paper(reader, pages):
    reader.open(pages.quiz)

    def is_dark(*screen):
        reader.use_screen(1280, *screen)
        colour = reader.find("body").value_of_css_property("background-color")
        return int(colour.partition("(")[2].partition(",")[0]) < 128

    assert [is_dark("light"), is_dark("dark"), is_dark("dark", "print")] == [False, True, False]


def test_nothing_is_cut_off_on_paper(reader, pages):
    reader.use_screen(700, "light", "print")
    clipped = """
    dispatchEvent(new Event("beforeprint"));
    return [...document.querySelectorAll("html, .scroller, details, .folded > *")]
      .filter(e => e.open === false || e.scrollWidth > e.clientWidth + 1
        || getComputedStyle(e).display === "none")
      .map(e => e.className || e.tagName);
    """

    for view in every_view(reader, pages):
        assert reader.run(clipped) == [], view
        assert not reader.find(".tabs").is_displayed()


@in_both_browsers
def test_from_the_leaderboard_to_an_instance_by_keyboard(reader, pages):
    def press_on(selector):
        for _ in range(40):
            if reader.has_focus(selector):
                return reader.press(Keys.ENTER)
            ActionChains(reader.driver).send_keys(Keys.TAB).perform()
        pytest.fail(f"the Tab key does not reach {selector}")

    reader.open(pages.quiz)

    press_on(".skip")
    press_on("th:last-child .sort")
    assert reader.has_focus("[aria-sort=descending] > *")
    press_on("td.score a")
    assert "Instance id0" in press_on("th.id a")
    assert "Instance id1" in press_on("[rel=next]")
    assert reader.has_focus("[rel=next]")


@in_both_browsers
def test_on_a_phone_the_model_stays_beside_its_scores_and_never_hides_the_focus(reader, pages):
    reader.use_screen(375)
    reader.open(pages.study, "leaderboard?table=2")
    reader.run("document.querySelector('tbody tr:last-child td:last-child a').focus()")
    edges = """const focused = document.activeElement;
    return [focused.closest("tr").querySelector(".who"), focused]
      .map(e => e.getBoundingClientRect()).flatMap(box => [box.left, box.right])"""
    assert reader.run("return document.querySelector('.scroller').scrollLeft") > 100

    for _ in range(8):
        keys = ActionChains(reader.driver).key_down(Keys.SHIFT).send_keys(Keys.TAB)
        keys.key_up(Keys.SHIFT).perform()

        model_left, model_right, left, right = reader.run(edges)
        assert model_left >= 0
        assert reader.has_focus(".model") or model_right <= left + 1 < right <= 375


@in_both_browsers
def test_on_a_phone_no_header_breaks_inside_a_word_and_no_task_is_cut(reader, pages):
    reader.use_screen(375)
    broken = """return [...document.querySelectorAll("thead bdi")].flatMap((e) => [...e.childNodes])
      .flatMap((node) => [...(node.data ?? "").matchAll(/\\w+/g)].filter((word) => {
        const range = new Range();
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        return new Set([...range.getClientRects()].filter((r) => r.width).map((r) => r.y)).size > 1;
      }).map(String))"""
    cut = "return [...document.querySelectorAll('.task')].some(e => e.scrollWidth > e.clientWidth)"

    for page in (pages.legacy, pages.study):
        reader.open(page)
        assert reader.run(broken) == []
    reader.go("instances")
    assert reader.find(".task").text == KNOTS
    assert not reader.run(cut)


@in_both_browsers
def test_a_change_of_the_view_loses_no_click_no_typing_and_no_focus(reader, pages):
    reader.open(pages.quiz, "instances?metric=f1_score")

    reader.control("At least").send_keys("0.75")
    reader.click("th.number .sort")
    assert 0.75 <= reader.numbers("td.number")[0] < 0.76
    reader.run("arguments[0].focus()", reader.control("Model"))
    for key in "example/w":
        reader.press(key)
    assert reader.chosen("Model") == "example/wren-1b"
    assert set(reader.texts("td .model")) == {"example/wren-1b"}
    reader.click("tbody tr:nth-child(3) td.input")
    reader.driver.back()
    reader.settle()
    assert reader.has_focus("tbody tr:nth-child(3) a")


@in_both_browsers
def test_ctrl_click_and_middle_click_on_a_row_open_a_tab(reader, pages):
    driver = reader.driver
    reader.open(pages.study, "instances")
    (own,), cell = driver.window_handles, reader.find("tbody tr:nth-child(3) td.input")

    ActionChains(driver).key_down(Keys.CONTROL).click(cell).key_up(Keys.CONTROL).perform()
    driver.switch_to.window(own)
    middle = ActionChains(driver).move_to_element(cell)
    middle.w3c_actions.pointer_action.click(button=MouseButton.MIDDLE)
    middle.perform()

    WebDriverWait(driver, 30, 0.05).until(lambda _: len(driver.window_handles) == 3)
    for tab in set(driver.window_handles) - {own}:
        driver.switch_to.window(tab)
        WebDriverWait(driver, 30, 0.05).until(lambda _: reader.texts("h2") == ["Instance id1"])
        driver.close()
    driver.switch_to.window(own)
    assert reader.texts("h2") == ["Instances"]
