"""The scan's page in Chromium, for seams that are planted and not found."""

import base64
import io
import json
import re

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from seamline.pages.scan import page as scan_page
from support import write_audio

expect.set_options(timeout=60_000)


def written(folder, seconds, rate, times):
    samples = np.resize(np.sin(np.arange(rate) * 2 * np.pi * 100 / rate) / 4, seconds * rate)
    file = write_audio(folder / "long.wav", samples, rate)
    chances = np.random.default_rng(0).permutation(len(times)) / len(times)
    seams = [
        {"time_s": float(time), "end_s": float(time), "p_edit": float(chance), "evidence": ["Planted."]}
        for time, chance in zip(times, chances, strict=True)
    ]
    path = folder / "seams #1.html"
    scan_page.write_page(path, [{"file": str(file), "duration_s": seconds, "seams": seams}], 0)
    return path


@pytest.fixture
def tab(browser):
    errors = []
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: errors.append(error.error))
        yield context.new_page()
    assert not errors


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """160 seams in 22 minutes, some of them a second apart."""
    seconds = np.sort(np.random.default_rng(1).choice(np.arange(61, 1315), 159, replace=False))
    return written(tmp_path_factory.mktemp("crowded"), 1320, 4000, [59.996, *seconds]).as_uri()


# The marks whose middle lies under something else.
COVERED = """marks => marks.filter(mark => {
    mark.scrollIntoView({block: "nearest", inline: "nearest"});
    const {x, y, width, height} = mark.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) !== mark;
}).length"""


@pytest.mark.parametrize("width", [1280, 390])
def test_a_click_on_a_mark_leads_to_that_seam(tab, crowded, width):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(crowded)
    marks = tab.locator(".marks a")
    assert (marks.count(), marks.evaluate_all(COVERED)) == (160, 0)
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    marks.nth(80).click()
    heading = tab.locator("article.marked h3")
    expect(heading).to_have_text(marks.nth(80).get_attribute("title").partition(",")[0])
    timeline = tab.locator(".timeline").bounding_box()
    assert timeline["y"] + timeline["height"] < heading.bounding_box()["y"] < 800


def test_the_list_is_by_p_edit_or_time_and_the_axis_zooms_around_a_seam(tab, crowded):
    def left(selector):
        return tab.locator(selector).bounding_box()["x"]

    tab.goto(crowded)
    figures = tab.locator(".score strong").all_inner_texts()
    assert figures == sorted(figures, reverse=True)
    tab.get_by_label("Order").select_option("time")
    tab.keyboard.press("n")
    expect(tab.locator("article.marked h3")).to_have_text("01:00.00")  # 59.996 s, as the terminal rounds it
    before = left(".marks .marked")
    assert tab.locator(".axis span").all_inner_texts()[:2] == ["00:00", "02:00"]
    tab.keyboard.type("+++")
    tab.get_by_role("button", name="Zoom in").click()
    assert tab.locator(".axis span").all_inner_texts()[:2] == ["00:00", "00:10"]
    assert left(".marks .marked") == pytest.approx(before, abs=20)
    assert left(".marks .marked") + 8 == pytest.approx(left(".axis span:text('01:00')"), abs=1)


def test_every_seam_of_a_48_khz_file_is_in_the_page(tab, tmp_path):
    path = written(tmp_path, 20, 48_000, np.linspace(4, 16, 159))
    page = path.read_text("utf-8")
    (recording,) = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    flacs = [base64.b64decode(seam["clip"]["url"].partition("base64,")[2]) for seam in recording["seams"]]
    assert [round(soundfile.info(io.BytesIO(flac)).duration, 3) for flac in flacs] == [6] * 159
    assert not list(tmp_path.glob("*.audio"))
    tab.goto(path.as_uri())
    tab.locator(".marks a").last.click()
    tab.keyboard.press("b")
    tab.wait_for_function("() => document.querySelector('.marked audio').currentTime > 3.05")


def test_audio_that_does_not_fit_plays_from_a_folder_beside_the_page(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(scan_page, "MAX_EMBEDDED_BYTES", 0)
    written(tmp_path, 10, 8000, [3, 5, 7])
    tab.goto(written(tmp_path, 10, 8000, [5]).as_uri())
    assert [path.name for path in (tmp_path / "seams #1.audio").iterdir()] == ["seam-1.flac"]
    expect(tab.locator("header")).to_contain_text("seams #1.audio. Keep it beside this page.")
    tab.keyboard.press("b")
    tab.wait_for_function("() => document.querySelector('audio').currentTime > 3.05")
