"""The report, in a real headless Chromium."""

import os
import shutil

import pytest
from scipy import stats
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import predecide as pre

HOSTILE = "<script>document.title='ran'</script>"
FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in [*FLAGS.split(), "disable-sync", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": {"width": 360, "height": 740}})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def page(browser, tmp_path):
    rate = pre.Poisson().from_summary(events=87, exposure=10).posterior("rate")
    loss = pre.losses.Linear(under=pre.between(20, 50))
    decision = pre.decide(rate, 10, loss, names={"above": "stop", "below": HOSTILE})
    (tmp_path / "report.html").write_text(decision.to_html(), encoding="utf-8")
    assert (tmp_path / "report.html").stat().st_size < 400_000
    browser.get((tmp_path / "report.html").as_uri())
    return browser


def readouts(page):
    return [cell.text for cell in page.find_elements(By.CSS_SELECTOR, "#readouts dd")]


def sliders(page):
    return page.find_elements(By.CSS_SELECTOR, "input[type=range]")


def test_a_cost_slider_turns_the_verdict_by_keyboard(page):
    assert readouts(page) == ["stop", "1.30", "1.63", "9.5%"]  # the two tie at a cost of 27.8
    sliders(page)[1].send_keys(Keys.ARROW_LEFT)
    assert sliders(page)[1].get_attribute("aria-valuetext") == "20"
    assert readouts(page) == [HOSTILE, "1.30", "0.931", "9.5%"]


def test_the_threshold_and_prior_sliders_show_the_right_chance(page):
    for slider, key in zip(sliders(page)[2:], (Keys.ARROW_LEFT, Keys.ARROW_RIGHT, Keys.END), strict=True):
        slider.send_keys(key)
    threshold, mean, n = (float(slider.get_attribute("aria-valuetext")) for slider in sliders(page)[2:])
    expected = stats.gamma.sf(threshold, 87 + n * mean, scale=1 / (10 + n))
    assert float(readouts(page)[3].rstrip("%")) == pytest.approx(100 * expected, abs=0.051)


def test_a_label_stays_text(page):
    assert page.title != "ran"
    assert len(page.find_elements(By.TAG_NAME, "script")) == 1
    assert HOSTILE in page.find_element(By.TAG_NAME, "table").text


def test_it_fits_a_phone_and_loads_nothing(page):
    assert page.execute_script("return document.documentElement.scrollWidth") <= 360
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
