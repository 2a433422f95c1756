"""Listen, correct and release, with no mouse, in both browsers."""

import pytest

import seamline
from firefox import CONTROL, ENTER
from support import cli

WORDS = ['"Zoë", <b>', "=1+1", *(f"Du {number}" for number in range(8))]


class Chromium:
    """With the methods of tests/firefox.py."""

    def __init__(self, page):
        self.page, self.evaluate = page, page.evaluate

    def send(self, command, url):
        self.page.goto(url)

    def wait_for(self, expression):
        self.page.wait_for_function(f"() => {expression}", polling=50)

    def press(self, *chords):
        for chord in chords:
            if len(chord) > 1:
                self.page.keyboard.press(f"Control+{chord[1]}")
            else:
                self.page.keyboard.type(chord.replace(ENTER, "\n"))


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    if request.param == "firefox":
        return request.getfixturevalue("firefox")
    return Chromium(request.getfixturevalue("context").new_page())


def test_ten_texts_a_merge_and_three_drops_make_exactly_that_version(tab, serve, plain):
    first, second = plain.with_name("v1"), plain.with_name("v2")
    seamline.build(plain, output=first, workers=1)
    typed = plain.read_text()
    tab.send("Navigate", url=serve(plain).url)
    tab.wait_for("document.getElementById('uid').textContent === 'c00'")
    tab.press(" ")
    tab.wait_for("document.querySelector('audio')?.played.length")
    for words in WORDS:
        tab.press("e", CONTROL + "a", *words, ENTER)
    tab.press(*"ddu", ENTER, *"ddm", *"S0", ENTER)  # c11 is dropped by a slip, and s3 is the s0 that there is
    tab.wait_for("document.getElementById('tally').textContent === '10 texts, 1 speaker, 3 dropped.'")
    tab.wait_for("document.getElementById('saved').textContent.startsWith('Saved')")

    assert plain.read_text() == typed + "corrections: recipe-corrections.csv\n"
    plain.write_text(plain.read_text() + "previous: v1\n")
    seamline.build(plain, output=second, workers=1)
    checked = cli("verify", second, "--deep", "--previous", first)
    assert checked.code == 0, checked.err
    before, after = ({row["uid"]: row for row in seamline.open_release(path)} for path in (first, second))
    assert before.keys() - after.keys() == {"c10", "c12", "c13"} and after.keys() <= before.keys()
    changes = {
        (uid, name): row[name]
        for uid, row in after.items()
        for name in ("text", "speaker", "split", "audio_pcm_sha256")
        if row[name] != before[uid][name]
    }
    texts = {(f"c{number:02d}", "text"): words for number, words in enumerate(WORDS)}
    assert changes == texts | {("c14", "speaker"): "s0", ("c15", "speaker"): "s0"}
    marked = {
        (uid, name)
        for uid in after
        for name in ("text", "speaker")
        if after[uid][f"{name}_source"] == "corrected"
    }
    assert marked == changes.keys()
