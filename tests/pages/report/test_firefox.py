"""What browsers differ in most: playing from a folder, reading chosen files, and storage."""

import csv

import pytest

import firefox as marionette
import seamline


def hear(firefox, uid, key):
    """The column and length of what plays."""
    firefox.click(f"[data-uid={uid}] .play-{key}")
    audio = f"[...document.querySelectorAll('[data-uid={uid}] audio')].find(each => each.played.length)"
    return firefox.wait_for(f"{audio} && [{audio}.dataset.column, {audio}.duration]")


def test_the_report_plays_its_own_audio_and_that_of_a_chosen_tar(firefox, sharded):
    def seconds(uid, column):
        samples, rate = release.audio(uid, column)
        return pytest.approx(len(samples) / rate, abs=0.002)

    release = seamline.open_release(sharded)
    firefox.send("Navigate", url=(sharded / "report/index.html").as_uri())
    first, *_, last = firefox.evaluate("[...document.querySelectorAll('article')].map(e => e.dataset.uid)")
    assert hear(firefox, first, "s") == ["concat", seconds(first, "concat")]
    needed = firefox.evaluate(f"document.querySelector('[data-uid={last}] .link').textContent").split()[-1]
    firefox.type("#shards", str(sharded / needed))
    firefox.wait_for(f"!document.querySelector('[data-uid={last}] .play').disabled")
    assert hear(firefox, last, "b") == ["partB", seconds(last, "partB")]

    firefox.type("#search", last)
    firefox.send("Refresh")
    assert firefox.evaluate("[...document.querySelectorAll('mark')].map(e => e.textContent)") == [last]


def test_a_pack_keeps_the_ratings_of_two_tabs_across_a_reload(firefox, sharded, tmp_path):
    def rate(score):
        firefox.wait_for("document.querySelector('fieldset button').ariaDisabled === 'false'")
        firefox.type("body", score + marionette.ENTER)

    key = seamline.rate(sharded, export=tmp_path / "pack")["key"]
    url, first = (tmp_path / "pack/index.html").as_uri(), firefox.send("GetWindowHandle")
    firefox.send("Navigate", url=url)
    firefox.type("#name", "Ann" + marionette.ENTER)
    rate("4")
    firefox.new_tab()
    firefox.send("Navigate", url=url)
    firefox.click("#carry-on:not([hidden])")
    rate("2")
    firefox.send("Refresh")
    firefox.wait_for("document.getElementById('position').textContent === 'Sample 3 of 6'")
    firefox.send("SwitchToWindow", handle=first)
    firefox.wait_for("document.getElementById('count').textContent === '2 of 6 rated'")
    firefox.click("#download")
    sheet = firefox.downloads / "sheet-Ann.csv"
    marionette.until(lambda: sheet.exists() and sheet.stat().st_size)
    seamline.rate(sharded, sheets=[sheet], key=key, output=tmp_path / "all.csv")
    rows = csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines())
    assert [(row["rater"], row["score"]) for row in rows] == [("Ann", "4"), ("Ann", "2")]
