"""The report, in a real headless Chromium."""

import os
import shutil

import numpy as np
import pytest
from scipy import stats
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import predecide as pre
from predecide.present.html import as_page
from predecide.present.report import Cells, Report, Table

HOSTILE = "<script>document.title='ran'</script>"
FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
PHONE, DESKTOP, A4 = 360, 1200, 680  # pixels across; the last is inside the margins


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in [*FLAGS.split(), "disable-sync", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def visit(browser, tmp_path):
    def opened(html, width=PHONE):
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.html").write_text(html, encoding="utf-8")
        screen = {"width": width, "height": 740, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print" if width == A4 else "screen"})
        browser.get(path.as_uri())
        return browser

    yield opened
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


@pytest.fixture(scope="module")
def decision():
    rate = pre.Poisson().from_summary(events=87, exposure=10).posterior("rate")
    loss = pre.losses.Linear(under=pre.between(20, 50))
    return pre.decide(rate, 10, loss, names={"above": "stop", "below": HOSTILE}).to_html()


@pytest.fixture(scope="module")
def wells():
    """600 wells. Every 14th has one value, too few for an answer, and only well 301 is high."""
    well = np.repeat(np.arange(600), np.where(np.arange(600) % 14, 6, 1))
    values = np.random.default_rng(1).normal(10 + 6 * (well == 301))
    fit = pre.Normal().fit("x", data={"x": values, "well": [f"well {each}" for each in well]}, by="well")
    names = {"above": "close", "below": "keep"}
    return pre.decide(fit.posterior("mean"), 13, pre.losses.Linear(), names=names).to_html(title="Spring round")


@pytest.fixture(scope="module")
def long_labels():
    sites = [f"Northern Regional Water Treatment Works, intake {each}, below the weir at the mill" for each in "ABC"]
    fit = pre.Normal().fit(np.arange(12.0), by=np.repeat([*sites, "x" * 150], 3))
    return pre.forecast(fit, above=5).to_html()


def find(page, selector):
    return page.find_elements(By.CSS_SELECTOR, selector)


def texts(page, selector):
    """Of what is on show."""
    script = (
        "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.textContent)"
    )
    return page.execute_script(script, selector)


def sliders(page):
    return find(page, "input[type=range]")


def stop(slider):
    return slider.get_attribute("aria-valuetext")


def place(page, selector, pseudo=None):
    """Pixels from the left of the picture: of a marker, or of the far end of a zone."""
    script = "return parseFloat(getComputedStyle(document.querySelector(arguments[0]), arguments[1])[arguments[2]])"
    return page.execute_script(script, selector, pseudo, "left" if pseudo else "width")


def test_a_cost_turns_the_verdict_at_the_break_even_in_words_and_picture(visit, decision):
    rate = stats.gamma(87.5, scale=0.1)
    over, under = rate.expect(lambda x: 10 - x, ub=10), rate.expect(lambda x: x - 10, lb=10)
    assert 27.5 < over / under < 28
    page = visit(decision)
    assert f"is {over / under:.1f} times" in texts(page, "#turn")[0]

    sliders(page)[1].send_keys(Keys.ARROW_LEFT * 14)
    assert stop(sliders(page)[1]) == "28"
    assert texts(page, "#verdict")[0].startswith('Here "stop" is better')
    assert place(page, "#position", "::after") > place(page, "#zones div")

    sliders(page)[1].send_keys(Keys.ARROW_LEFT)
    assert texts(page, "#verdict")[0].startswith(f'Here "{HOSTILE}" is better')
    assert texts(page, "#readouts dd") == [f"{over:.2f}", f"{27.5 * under:.2f}", f"{rate.sf(10):.1%}"]
    assert place(page, "#position", "::after") < place(page, "#zones div")


def test_the_picture_counts_in_multiples_of_the_cheaper_mistake(visit):
    page = visit(pre.decide(stats.norm(1), 0, pre.losses.Constant(over=2)).to_html())
    assert f'a wrong "above" is {stats.norm.cdf(1) / stats.norm.sf(1):.2f} times' in texts(page, "#turn")[0]
    assert texts(page, "#zones div, #position") == ["2.00 times", "above", "below"]
    assert place(page, "#position", "::after") < place(page, "#zones div")
    sliders(page)[0].send_keys(Keys.END)
    assert place(page, "#position", "::after") > place(page, "#zones div")
    assert texts(page, "#verdict")[0].startswith('Here "below" is better')


def test_the_threshold_and_the_prior_mean_each_move_the_chance(visit, decision):
    page = visit(decision)
    sliders(page)[2].send_keys(Keys.ARROW_LEFT)
    sliders(page)[3].send_keys(Keys.ARROW_RIGHT)
    threshold, mean, n = (float(stop(slider)) for slider in sliders(page)[2:])
    expected = stats.gamma.sf(threshold, 87 + n * mean, scale=1 / (10 + n))
    assert float(texts(page, "#readouts dd")[2].rstrip("%")) == pytest.approx(100 * expected, abs=0.051)


def test_the_handles_and_the_figures_agree_after_back(visit, decision):
    page = visit(decision)
    start = sliders(page)[1].get_property("value"), texts(page, "#verdict")
    sliders(page)[1].send_keys(Keys.HOME)
    moved = sliders(page)[1].get_property("value"), texts(page, "#verdict")
    visit("<p>elsewhere").back()
    assert (sliders(page)[1].get_property("value"), texts(page, "#verdict")) in (start, moved)
    assert start[1] != moved[1]


def test_nothing_covers_the_focused_slider(visit, decision):
    page = visit(decision)
    on_top = """arguments[0].focus(); arguments[0].scrollIntoView();
        const box = arguments[0].getBoundingClientRect();
        return document.elementFromPoint(box.x + 5, box.y + 5) === arguments[0]"""
    assert [page.execute_script(on_top, slider) for slider in sliders(page)] == [True] * 5


def test_a_label_stays_text_and_nothing_is_loaded(visit, decision):
    page = visit(decision)
    assert page.title != "ran"
    assert len(find(page, "script")) == 1
    assert HOSTILE in texts(page, "td")
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert len(decision) < 400_000


def test_every_group_is_there_and_can_be_found_and_sorted(visit, wells):
    page = visit(wells, DESKTOP)
    assert (page.title, texts(page, "h1")) == ("Spring round", ["Spring round"])
    assert len(texts(page, "tbody tr")) == 600
    skipped = {text.split("skipped")[0] for text in texts(page, "tbody tr") if "one value" in text}
    assert skipped == {f"well {each}" for each in range(0, 600, 14)}

    find(page, "th button")[0].click()
    assert texts(page, "td:first-child")[:11] == [f"well {each}" for each in range(11)]
    for _ in ("ascending", "descending"):
        find(page, "th button")[4].click()
    costs = [float(text) for text in texts(page, "td:nth-child(5)")]
    assert costs == sorted(costs, reverse=True)
    assert set(texts(page, "td:first-child")[-43:]) == skipped

    find(page, "input[type=search]")[0].send_keys("CLOSE")
    assert texts(page, "td:first-child") == ["well 301"]
    assert texts(page, "[role=status]") == ['1 of 600 rows match "CLOSE"']


def test_the_last_of_thousands_of_rows_can_be_shown_and_is_printed(visit):
    html = as_page(Report(["Rows."], [Table({"row": Cells(np.arange(2100))})]), [], None, title=None, command=None)
    assert texts(visit(html, A4), "td")[-1] == "2,099"
    page = visit(html)
    find(page, ".sheet > button")[0].click()
    assert texts(page, "td")[-1] == "2,099"


@pytest.mark.parametrize("width", [PHONE, DESKTOP, A4])
@pytest.mark.parametrize("name", ["decision", "wells", "long_labels"])
def test_the_page_fits_and_its_pictures_can_be_read(visit, request, name, width):
    page = visit(request.getfixturevalue(name), width)
    assert page.execute_script("return document.documentElement.scrollWidth") <= width
    lettering = page.execute_script(
        """return [...document.querySelectorAll("svg text")].filter(text => text.checkVisibility()).map(text => {
            const box = text.getBoundingClientRect(), frame = text.ownerSVGElement.getBoundingClientRect();
            const size = parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a;
            return [size, Math.min(box.left - frame.left, frame.right - box.right, box.top - frame.top)];
        })"""
    )
    size, clearance = np.min(lettering, axis=0)
    assert size >= 10.5
    assert clearance > -1


def test_every_column_of_a_wide_table_is_on_the_paper(visit):
    columns = {"name": Cells(["y" * 200, "z"])} | {f"award {each}": Cells([1234567.0, each]) for each in range(24)}
    page = visit(as_page(Report(["Awards."], [Table(columns)]), [], None, title=None, command=None), A4)
    assert set(texts(page, "th")) == set(columns)
    assert max(cell.rect["x"] + cell.rect["width"] for cell in find(page, "th")) < A4 + 1


def test_a_warning_is_given_once(visit):
    fit = pre.Poisson().fit([0, 1, 0, 40, 2, 0, 55, 1, 0, 3, 70, 0])
    shown = find(visit(pre.forecast(fit).to_html()), "main")[0].text
    assert [shown.count(warning) for warning in fit.warnings.values()] == [1]


def test_a_wide_table_uses_the_margins_of_a_desktop_and_says_on_a_phone_that_it_scrolls(visit):
    columns = {f"award {each}": Cells(np.arange(5) + 1234567) for each in range(10)}
    html = as_page(Report(["Awards."], [Table(columns)], headline="All met."), [], None, title=None, command=None)
    assert (texts(visit(html, DESKTOP), ".hint, h1"), len(texts(visit(html), ".hint"))) == (["All met."], 1)
