"""The review page in Chromium."""

import random

import numpy as np
import pytest
from playwright.sync_api import expect

import seamline
from seamline.versions.corrections.table import read_corrections
from support import RATE, speech, write_audio, write_csv, write_pairs, write_recipe

expect.set_options(timeout=60_000)


def opened(context, server, address=""):
    page = context.new_page()
    page.goto(server.url + address)
    expect(page.locator("#uid")).not_to_be_empty()
    return page


def until(page, function):
    page.wait_for_function(function, polling=50)


def at(page, uid):
    expect(page.locator("#uid")).to_have_text(uid)


def retype(page, words):
    page.keyboard.press("e")
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(words)


def saved(page, server):
    """The table's rows, without their pins."""
    expect(page.locator("#saved")).to_contain_text("Saved")
    rows = (row.cells() for row in read_corrections(server.table.path))
    return [{name: cell for name, cell in row.items() if name != "audio"} for row in rows]


def funnel(page):
    return dict(
        page.locator("#funnel .line").evaluate_all(
            "all => all.map(e => [0, 1].map(n => e.children[n].textContent))"
        )
    )


def length(page, where=".part"):
    until(page, f"() => document.querySelector('{where} audio')?.duration")
    return page.locator(f"{where} audio").evaluate("audio => audio.duration")


def built(recipe, name):
    seamline.build(recipe, output=recipe.with_name(name), workers=1)
    return {row["uid"]: row for row in seamline.open_release(recipe.with_name(name))}


def test_every_kind_of_rejection_is_heard_whole_and_nothing_private_is_offered(context, serve, curated):
    server = serve(curated)
    page, heard = opened(context, server), {}
    lines = seamline.build(curated, output=curated.with_name("out"), workers=1)["funnel"]
    titles = [f"fails {line['rule']}" if "rule" in line else line["step"] for line in lines]
    assert funnel(page) == {
        title: str(line["samples"] or "") for title, line in zip(titles, lines, strict=True)
    }
    for line in page.locator("#funnel button").all()[1:-1]:
        line.click()
        for _ in range(int(page.locator("#position").inner_text().split()[-1])):
            heard[page.locator("#uid").inner_text()] = (page.locator("#why").inner_text(), length(page))
            page.keyboard.press("ArrowDown")
    assert heard.keys() == {"untold-hum", "untold-word-0000", "faint", "hissing", "long-noisy", "excerpt"}
    assert heard["untold-hum"] == ("not speech: silence or steady noise, in all its 45.0 s", 45)
    assert heard["long-noisy"][1] == 25 and heard["untold-word-0000"][0].startswith("too short")
    assert "lufs is null" in heard["faint"][0]
    expect(page.locator("#funnel")).to_contain_text("1 withdrawn sample")
    for uid in ("private", "withdrawn"):
        assert f"{uid}</b>" not in page.evaluate("JSON.stringify(setup)")
        assert page.request.get(f"{server.url}audio?uid={uid}").status == 404
    assert page.locator("b").count() == 0

    write_csv(curated.with_name("gone.csv"), [{"uid": "withdrawn"}, {"uid": "clean"}])
    assert not page.request.get(f"{server.url}audio?uid=clean").ok
    expect(page.locator("#error")).to_contain_text("The withdrawals may have changed")


def test_typed_words_bring_back_a_clip_that_transcribe_rejected(context, serve, tmp_path):
    write_audio(tmp_path / "raw/told.wav", speech())
    write_audio(tmp_path / "raw/noise.wav", 0.02 * np.random.default_rng(0).standard_normal(RATE))
    rows = [
        {"file_name": f"{uid}.wav", "uid": uid, "text": text} for uid, text in (("told", "Hi"), ("noise", ""))
    ]
    write_csv(tmp_path / "raw/metadata.csv", rows)
    keys = {"source": {"kind": "recordings", "path": "raw"}, "transcribe": {"model": "openai/whisper-tiny"}}
    server = serve(recipe := write_recipe(tmp_path, builder="clips", language="en", **keys))
    page = opened(context, server, "#list=transcribe")
    assert length(page) == 1 and page.locator("#why").inner_text().startswith("transcribe: no ")
    page.keyboard.type("eShh\n")
    assert saved(page, server) and (funnel(page)["transcribe"], funnel(page)["kept"]) == ("0", "2")
    assert built(recipe, "out")["noise"]["text"] == "Shh"


def test_a_duplicate_plays_beside_the_stretch_that_it_repeats(context, serve, curated):
    page = opened(context, serve(curated), "#list=duplicate")
    expect(page.locator("#clip .tag")).to_have_text(["removed", "kept"])
    expect(page.locator("#original h3")).to_have_text("original")
    assert length(page) == 2.5
    page.keyboard.press("o")
    until(
        page,
        "() => (audio => audio.played.length && audio.paused)(document.querySelector('#original audio'))",
    )
    start, end = page.locator("#original audio").evaluate("({ played }) => [played.start(0), played.end(0)]")
    assert start == pytest.approx(1.5, abs=0.05) and 3.95 < end < length(page, "#original")
    page.keyboard.press("k")
    expect(page.locator("#notice")).to_contain_text("stays out: duplicate")


def test_a_moved_threshold_and_a_keep_show_what_the_build_then_keeps(context, serve, curated):
    server = serve(curated)
    page = opened(context, server, "#list=filter snr_db")
    at(page, "faint")  # the nearest to the threshold, which fails another rule too
    page.keyboard.type("t6\n")
    expect(page.locator("#effect")).to_contain_text("would keep 3 clips")
    expect(page.locator("#list .tag")).to_have_text(["would be kept", "removed"])
    typed = curated.read_text()
    curated.write_text(typed.replace("min: 15", "min: 6"))
    assert built(curated, "wider").keys() == {"clean", "original", "hissing"}
    expect(page.locator("#error")).to_contain_text("recipe.yaml has changed")
    curated.write_text(typed)
    page.get_by_label("as a slider").press("End")
    expect(page.locator("#effect")).to_contain_text("would keep 0 clips (0 s): 0 more and 2 fewer")

    page = opened(context, server, "#list=filter lufs")
    at(page, "faint")
    page.keyboard.press("k")
    assert saved(page, server) == [{"uid": "faint", "keep": True}]
    assert funnel(page)["kept"] == "3" and built(curated, "kept").keys() == {"clean", "original", "faint"}


def test_undo_and_redo_go_back_to_the_clip_and_an_empty_box_loses_no_words(context, serve, plain):
    server = serve(plain)
    page = opened(context, server)
    retype(page, "first")
    assert saved(page, server) == [{"uid": "c00", "text": "first"}]  # while the box is still open
    page.keyboard.type(" words\nsBo\nd")
    every = [{"uid": "c00", "text": "first words"}, {"uid": "c01", "new_speaker": "Bo", "drop": True}]
    assert saved(page, server) == every
    page.keyboard.type("uu")
    page.keyboard.press("Control+z")
    at(page, "c00")
    assert saved(page, server) == []
    page.keyboard.type("rrr")
    assert saved(page, server) == every
    page.keyboard.press("Home")
    retype(page, "x")
    page.keyboard.press("Backspace")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("cannot be emptied")
    expect(page.locator("textarea")).to_have_value("first words")
    assert saved(page, server) == every


def test_two_tabs_merge_and_words_that_were_replaced_can_be_had_back(context, serve, plain):
    server = serve(plain)
    one, other = opened(context, server), opened(context, serve(plain))
    other.route("**/corrections?", lambda route: route.abort())  # so that it learns nothing in between
    retype(one, "from one")
    saved(one, server)
    other.keyboard.type("sBo\n")
    assert saved(other, server) == [{"uid": "c00", "text": "from one", "new_speaker": "Bo"}]
    expect(one.locator(".speaker strong")).to_contain_text("Bo")

    one.keyboard.type(" again")
    saved(one, server)
    retype(other, "from the other")
    expect(other.locator("#overwritten")).to_contain_text("“from one again”")
    expect(one.locator("textarea")).to_have_value("from the other")
    other.get_by_role("button", name="Use that").click()
    assert saved(other, server)[0]["text"] == "from one again"


def test_edits_wait_for_a_stopped_server_and_never_reach_other_audio(context, serve, plain):
    server = serve(plain)
    page = opened(context, server)
    server.stop()
    retype(page, "of other audio")
    page.keyboard.press("Enter")
    retype(page, "held back")
    page.keyboard.press("Escape")
    expect(page.locator("#saved")).to_have_text("Not saved")
    (plain.parent / "raw/s0/0.wav").write_bytes((plain.parent / "raw/s3/3.wav").read_bytes())
    again = serve(plain)
    assert again.url == server.url and saved(page, again) == [{"uid": "c01", "text": "held back"}]
    expect(page.locator("#overwritten")).to_contain_text(
        "other audio now. This was not saved: “of other audio”"
    )
    with page.expect_event("load"):
        page.get_by_role("button", name="Dismiss").click()
    at(page, "c01")


def test_the_search_finds_corrected_words_and_any_column_and_a_reload_resumes(context, serve, plain):
    server = serve(plain)
    page = opened(context, server)
    retype(page, "a <laugh> here")
    page.keyboard.type("\n\n/<laugh>\n")
    expect(page.locator("#list mark")).to_have_text(["<laugh>"])
    page.keyboard.type("/duration_s:>1.1 speaker:s2\n")
    at(page, "c11")
    page.reload()
    at(page, "c11")
    at(opened(context, server), "c02")  # the first that was not heard


def test_a_speaker_plays_on_at_the_chosen_speed_and_a_merge_across_splits_is_warned_of(context, serve, plain):
    plain.write_text(plain.read_text() + "split: {by: speaker, test: 0.25}\n")
    page = opened(context, serve(plain), "#q=split:test")
    page.keyboard.type("+++c ")
    expect(page.locator("#position")).to_have_text("4 of 4")
    assert length(page) and page.locator("audio").evaluate("audio => audio.playbackRate") == 2
    train = page.evaluate("clips.find(clip => clip.get('split') === 'train').speaker('')")
    page.keyboard.type(f"m{train}")
    expect(page.locator("#naming-result")).to_contain_text(f"{train}, who has 4 clips. They are in train.")


def test_a_phone_shows_all_of_the_page_and_needs_no_key(browser, serve, curated):
    server = serve(curated)
    with browser.new_context(viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True) as phone:
        page = opened(phone, server)
        page.locator("#views summary").tap()
        page.get_by_role("button", name="fails snr_db").tap()
        page.get_by_role("button", name="Keep").tap()
        page.get_by_role("button", name="Name or merge").tap()
        page.get_by_label("Every clip of Ann").fill("Anna")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_role("button", name="Save").tap()
        assert saved(page, server) == [
            {"uid": "faint", "keep": True},
            {"speaker": "Ann", "new_speaker": "Anna"},
        ]


def test_each_part_of_a_pair_is_heard_and_corrected(context, serve, tmp_path):
    write_pairs(tmp_path, 3)
    server = serve(recipe := write_recipe(tmp_path))
    page = opened(context, server, "#clip=u001")
    page.keyboard.press(" ")
    until(page, "() => [...document.querySelectorAll('audio')].filter(a => a.played.length).length == 2")
    page.keyboard.type("bsBo\n")
    retype(page, "the second")
    saved(page, server)
    row = built(recipe, "out")["u001"]
    assert [row[name] for name in ("textA", "textB", "speakerA", "speakerB")] == [
        *("um, um, line number 2", "the second", "s2", "Bo")
    ]


def test_the_build_gives_what_the_page_showed_over_three_versions(context, serve, plain):
    chance, names = random.Random(0), ["s0", "s1", "s2", "Ann", "Bo", "Cy"]
    for version in range(1, 4):
        server = serve(plain)
        page = opened(context, server, "#list=found")
        page.evaluate("loadPlayers = () => {}")  # nobody listens here
        for _ in range(12):
            page.evaluate(f"reveal(clips[{chance.choice([0, 1, 4, 8, 9, 12])}])")
            keys = chance.choice(
                ["d", "k", "u", "e!\n", *(f"{key}{chance.choice(names)}\n" for key in "smm")]
            )
            page.keyboard.type(keys)
        saved(page, server)
        showing = "clips.filter(c => c.fate() === 'kept').map(c => [c.uid, c.text(''), c.speaker('')])"
        shown = page.evaluate(showing)
        page.close()
        server.stop()
        rows = built(plain, f"v{version}")
        assert sorted([uid, row["text"], row["speaker"]] for uid, row in rows.items()) == shown
        if version == 2:  # and so does a review that starts with the table as it is
            assert opened(context, serve(plain, port=0)).evaluate(showing) == shown
        plain.write_text(plain.read_text().partition("previous:")[0] + f"previous: v{version}\n")
