"""The report in Chromium, opened from a folder."""

import gzip
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from playwright.sync_api import expect

import planted
import seamline
from seamline.engine.runner import Engine
from seamline.fields import Field
from seamline.pages.report import listing, playable
from seamline.pipeline.samples import tabulate
from support import build, write_recordings

HOSTILE = '</script><script>window.hacked = 1</script><img src=x onerror="window.hacked = 1"> &amp; 東京'
LONG_UID = "u" * 120  # too long for a plain tar header
LINES = {
    1: "The rain in Spain stays.",
    2: "A train, the same: in rain's way.",
    3: "I don’t care, I am sure.",
    4: "Don't! Spain, in the rain?",
    5: "Don can't restrain it.",
    8: "I laugh, he laughs, and we sigh.",
    9: "So<laugh> it is <i>true</i>.",
    10: "[Laughs] *sigh* (clears throat) For $5.",
}
PROSE = "Scenes of **rain**. See [the plans](inputs/plans.md).\n\n![x](http://127.0.0.1:9/x.png) <img src=x>"
expect.set_options(timeout=60_000)
SOUNDING = "[...document.querySelectorAll('audio')].filter(each => !each.paused)"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """60 scored joins with embeddings. The report carries the audio of 40, and a tar holds all of it."""
    folder = tmp_path_factory.mktemp("report")
    engine = Engine(folder / "cache", workers=1)
    samples = planted.joins(engine.store, 60, tasks=4, seconds=3)
    samples = planted.embed(samples, engine.store, np.zeros((60, 9, 2)))
    samples = planted.rate(samples, np.arange(60) % 6)
    samples.record.provenance.recipe["name"] = HOSTILE
    samples.record.contents.inputs["card.md"] = PROSE.encode()
    samples.record.card.caveats.append("The arms are a `designed` mix.")
    rows = [sample.row for sample in samples]
    for index, row in enumerate(rows):
        row["textA"] = LINES.get(index, f"Line {row['uid']}.")
        row["arm"], row["task"] = row["arm"].replace("other", HOSTILE), row["task"].replace("task 3", HOSTILE)
    rows[7] |= {"textB": HOSTILE, "why": HOSTILE}
    rows[7] |= {f"step{index}": step for index, step in enumerate([0, 0, 0.3, 0.1, 0])}
    rows[-1]["uid"] = LONG_UID
    samples = samples.plus(tabulate(samples.fields.values(), rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(playable, "MAX_SAMPLES", 40)
        samples = planted.report(samples, engine)
    with tarfile.open(folder / "all.tar", "w") as tar:
        for sample in samples:
            for column, suffix in samples.sample_type.members.items():
                member = tarfile.TarInfo(f"{sample.uid}.{suffix}")
                member.size = sample.audio[column].size
                tar.addfile(member, io.BytesIO(engine.store.get(sample.audio[column].ref)))
    return {sample.uid: sample for sample in samples}, planted.write(samples, engine.store, folder)


@pytest.fixture
def tab(browser):
    context = browser.new_context()
    context.set_default_timeout(60_000)
    tab, errors, requests = context.new_page(), [], []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("request", lambda request: requests.append(request.url))
    yield tab
    context.close()
    assert not errors
    assert all(url.startswith(("file:", "blob:", "data:", "http://127.0.0.1:")) for url in requests)


@pytest.fixture
def page(tab, made):
    tab.goto(made[1].as_uri())
    return tab


def listed(page):
    return page.locator("article").evaluate_all("cards => cards.map(card => card.dataset.uid)")


def sounding(page, after=0.05):
    """The one audio element that plays, once it has got going."""
    page.wait_for_function(f"{SOUNDING}.some(each => each.played.length && each.currentTime > {after})")
    (audio,) = page.evaluate(
        f"{SOUNDING}.map(a => ({{column: a.dataset.column, seconds: a.duration, at: a.currentTime}}))"
    )
    return audio


def test_each_button_plays_its_own_audio_and_stops_the_last(page, made):
    sample = made[0][listed(page)[0]]
    for name, column in (("part A", "partA"), ("part B", "partB"), ("the join", "concat")):
        page.get_by_role("button", name=f"Play {name}").first.click()
        audio = sounding(page)
        assert audio["column"] == column
        assert audio["seconds"] == pytest.approx(sample.audio[column].frames / planted.RATE, abs=0.001)
    page.get_by_role("button", name="Play the join").first.click()
    assert page.evaluate(f"{SOUNDING}.length") == 0


def hear_the_seam(page, sample):
    take = page.locator("audio[data-column=concat]").first
    take.evaluate("a => { window.times = []; a.onseeking = a.onpause = () => times.push(a.currentTime) }")
    page.get_by_role("button", name="Play just the seam").first.click()
    page.wait_for_function("times.length == 2")
    start, end = page.evaluate("times")
    assert start == pytest.approx(sample.row["seam_s"] - 1.5, abs=0.01)
    assert end >= sample.row["seam_s"] + 1.5
    assert not take.evaluate("audio => audio.ended")


def test_the_seam_is_marked_and_played_alone(page, made):
    sample = made[0][listed(page)[0]]
    wave, mark = (page.locator(name).first.bounding_box() for name in (".wave", ".seam"))
    share = sample.audio["partA"].frames / sample.audio["concat"].frames
    assert (mark["x"] + 1 - wave["x"]) / wave["width"] == pytest.approx(share, abs=0.002)
    hear_the_seam(page, sample)


def test_the_seam_plays_from_a_server_that_takes_no_ranges(tab, made):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=made[1].parent)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            tab.goto(f"http://127.0.0.1:{server.server_port}/")
            hear_the_seam(tab, made[0][listed(tab)[0]])
        finally:
            server.shutdown()


def test_filters_combine_and_reset(page, made):
    def wanted(**values):
        return {uid for uid, sample in made[0].items() if values.items() <= sample.row.items()}

    page.get_by_label("Task", exact=True).select_option(label="task 1")
    assert set(listed(page)) == wanted(task="task 1")
    page.get_by_label("Arm", exact=True).select_option(label="loud")
    page.get_by_label("Score", exact=True).select_option(label="5")
    assert set(listed(page)) == wanted(task="task 1", arm="loud", score=5)
    page.get_by_label("Bucket", exact=True).select_option(label="2")
    assert listed(page) == ["s00017"]
    assert page.locator(".bin small").all_inner_texts() == ["", "", "", "", "", "1"]
    page.get_by_label("Search").fill("nobody said this")
    expect(page.locator("#count")).to_have_text("No sample matches these filters.")
    page.get_by_role("button", name="Reset").click()
    expect(page.locator("#count")).to_have_text("Showing 1–25 of 60.")
    page.get_by_role("button", name="task 2, bucket 0: 3 samples, mean score 2.0").click()
    assert set(listed(page)) == wanted(task="task 2", bucket=0)


def test_the_strata_count_what_the_filters_leave(page, made):
    page.get_by_label("Arm", exact=True).select_option(label="calm")
    cells = page.locator("#strata button").evaluate_all("all => all.map(each => +each.firstChild.data)")
    assert cells == [1] * 20  # of three in each


def test_sorting_holds_across_the_pages(page, made):
    page.get_by_label("Sort by").select_option("score")
    page.get_by_label("Order").select_option(label="High first")
    uids = listed(page)
    for _ in range(2):
        page.get_by_role("button", name="Next").first.click()
        uids += listed(page)
    assert sorted(uids) == sorted(made[0])
    assert [made[0][uid].row["score"] for uid in uids] == np.repeat([5, 4, 3, 2, 1, 0], 10).tolist()


def test_users_text_stays_text(page):
    page.get_by_label("Search").fill("S00007 東京")
    page.get_by_text("All fields").click()
    expect(page.locator(".fields")).to_contain_text(HOSTILE)
    for place in ("h1", ".line.side-b span", ".why span", ".chip:has-text('task') bdi"):
        assert page.locator(place).inner_text() == HOSTILE
    assert page.locator("mark").all_inner_texts() == ["s00007", "s00007", "東京"]
    assert page.locator("img, body script").count() == 0
    assert page.evaluate("window.hacked") is None


def test_the_trajectory_and_the_model_table_show_the_figures(page):
    page.get_by_label("Search").fill("s00007")
    points = [point.split(",") for point in page.locator("polyline").get_attribute("points").split()]
    assert [(70 - float(y)) / 64 for _, y in points] == pytest.approx([0, 0, 0, 0.75, 1, 1])
    rows = page.locator("#human_score table").first.locator("tbody th").all_inner_texts()
    assert rows[:5] == ["All together", "Embeddings", "Derived features", "Sensors", "Best single feature"]


def test_the_keyboard_alone_reaches_and_plays_a_sample(page):
    for key in ("Tab", "Enter"):  # the skip link
        page.keyboard.press(key)
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.role") == "slider":
            break
    for key in ("ArrowRight", "ArrowRight", "Space"):
        page.keyboard.press(key)
    assert sounding(page)["at"] >= 2
    for key in "nb":
        page.keyboard.press(key)
    assert sounding(page)["column"] == "partB"
    assert page.evaluate(f"{SOUNDING}[0].closest('article').dataset.uid") == listed(page)[1]


def test_a_narrow_screen_clips_nothing_and_hides_no_plot(page):
    for title in ("All fields", "Each feature alone"):
        page.get_by_text(title).first.click()
    expect(page.locator(".fields")).to_be_visible()
    for width in (320, 700, 1110):
        page.set_viewport_size({"width": width, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.set_viewport_size({"width": 375, "height": 667})
    page.get_by_label("Sort by").select_option("spk_sim")
    assert min(page.locator("select:visible").evaluate_all("all => all.map(each => each.clientWidth)")) > 145
    assert page.locator("#worst").bounding_box()["height"] < 50  # its words are on one line
    assert page.locator("#human_score .interval").first.bounding_box()["width"] > 250


def test_audio_left_out_plays_from_the_chosen_tar(page, made):
    page.get_by_role("button", name="Last").first.click()
    join = page.get_by_role("button", name="Play the join").last
    expect(join).to_be_disabled()
    page.locator("#shards").set_input_files(made[1].parents[1] / "all.tar")
    expect(page.locator("#shards-status")).to_have_text("60 of 60 samples can be played.")
    join.click()
    frames = made[0][listed(page)[-1]].audio["concat"].frames
    assert sounding(page)["seconds"] == pytest.approx(frames / planted.RATE, abs=0.001)
    assert (
        page.evaluate(f"shardAudio.get('{LONG_UID}.partB.flac').size")
        == made[0][LONG_UID].audio["partB"].size
    )


def test_clips_filter_by_their_own_columns_and_a_lost_file_is_named(tab, tmp_path):
    engine = Engine(tmp_path / "cache", workers=1)
    samples = planted.clips(engine.store)
    samples = planted.fill(
        samples, Field("emotion", "string", "Acted.", role="source"), ["anger", "cold anger", None] * 4
    )
    samples = planted.fill(samples, Field("loud", "boolean", "Loud."), [True, False] * 6)
    samples = planted.fill(
        samples, "uid", ["00e1", "0100", "1e5", "9", "10", *(f"c{n}" for n in range(5, 12))]
    )
    samples = planted.report(samples, engine)
    tab.goto(planted.write(samples, engine.store, tmp_path).as_uri())
    assert len(listed(tab)) == 12
    assert tab.locator(".seam, #results, #worst").count() == 0
    tab.get_by_label("Sort by").select_option("uid")
    assert listed(tab) == sorted(sample.uid for sample in samples)
    tab.get_by_label("emotion", exact=True).select_option(label="cold anger")
    assert tab.locator(".chip:has-text('emotion') bdi").all_inner_texts() == ["cold anger"] * 4
    tab.get_by_text("More filters").click()
    tab.get_by_label("loud").select_option(label="yes")
    assert listed(tab) == ["10", "c10"]
    tab.get_by_role("button", name="Reset").click()
    tab.get_by_label("Search").fill("emotion:anger loud:no")
    assert listed(tab) in (["9", "c9"], ["c9", "9"])
    tab.get_by_label("Search").fill("line 5")
    tab.get_by_role("button", name="Play the clip").click()
    assert sounding(tab)["seconds"] == pytest.approx(1.5)
    tab.get_by_label("Search").fill("line 6")
    (tmp_path / "report" / tab.locator("audio").get_attribute("src")).unlink()
    tab.get_by_role("button", name="Play the clip").click()
    expect(tab.get_by_text("The audio file is missing")).to_be_visible()


def test_the_address_holds_the_view_and_the_sample(page, made):
    page.get_by_label("Search").press_sequentially("line")
    searched = listed(page)
    page.get_by_label("Arm", exact=True).select_option(label=HOSTILE)
    page.get_by_label("Sort by").select_option("spk_sim")
    view = listed(page)
    page.reload()
    assert listed(page) == view != searched
    expect(page.get_by_label("Search")).to_have_value("line")
    page.get_by_role("link", name="Results", exact=True).click()  # it scrolls, and is no step
    for _ in range(2):
        page.go_back()
    expect(page.get_by_label("Arm", exact=True)).to_have_value("")
    assert listed(page) == searched
    page.go_back()  # the whole word was one step
    expect(page.get_by_label("Search")).to_have_value("")

    page.get_by_role("button", name="Next").first.click()
    uid = listed(page)[-1]
    link = page.get_by_role("link", name=uid).evaluate("link => link.href")
    for address in (link, f"{link}&q=nobody"):
        page.goto("about:blank")
        page.goto(address)
        expect(page.locator(f".marked[data-uid={uid}]")).to_be_in_viewport()
    page.goto(f"{made[1].as_uri()}#sample=gone&sort=nothing&is.nothing=1&page=99")
    expect(page.locator("#count")).to_have_text("Showing 51–60 of 60. The page lists no sample gone.")


def test_the_search_finds_whole_words_phrases_uids_and_columns(page, made):
    cases = {
        "rain": [1, 2, 4],  # not in "train", the split of every sample, nor in "restrain"
        "am": [3],
        "<laugh>": [9],
        "[laughs]": [10],
        "<i>": [9],
        "</i>": [9],
        "*sigh*": [10],
        "(clears throat)": [10],
        '"sigh* (clears"': [10],
        "text:[laugh*": [10],
        "$5": [10],
        "laugh,": [8, 9],
        "RAIN spain": [1, 4],
        '"rain in Spain"': [1],
        "“spain in the”": [4],
        "don't": [3, 4],
        "don’t": [3, 4],
        "don": [5],
        "restr*": [5],
        "s00004": [4],
        "s0000 rain": [1, 2, 4],
        'task:"task 1" rain': [1],
        "text:rain score:>=2": [2, 4],
        "bucket:3 don't": [3],
        "same:in": [2],  # no such column, so these are words
        "{": [],
    }
    for query, wanted in cases.items():
        page.get_by_label("Search").fill(query)
        assert sorted(listed(page)) == [f"s{index:05d}" for index in wanted], query
    page.get_by_label("Search").fill('don\'t "in the" rain')
    assert page.locator("mark").all_inner_texts() == ["Don't", "in the", "rain"]
    page.get_by_label("Search").fill("mood:sad")
    expect(page.locator("#count")).to_contain_text("There is no column mood.")
    page.get_by_label("Search").fill("restr")
    expect(page.locator("#count")).to_contain_text("For words that begin so, try restr*")


def test_the_page_opens_with_the_prose_the_caveats_and_each_verdict(page, made):
    intro = page.locator("#about")
    expect(intro.locator(".prose strong").first).to_have_text("rain")
    assert intro.get_by_role("link", name="the plans").get_attribute("href") == "../inputs/plans.md"
    expect(intro).to_contain_text("<img src=x>")
    expect(page.locator("#caveats code").first).to_have_text("designed")
    assert {"Arm", "Bucket", "Trajectory", "Spearman's ρ"} <= set(intro.locator("dt").all_inner_texts())
    verdict = "Not shown to be predictable without listening"  # the planted scores owe the sensors nothing
    expect(page.locator(".tile strong")).to_have_text(verdict)
    expect(page.locator(".tile")).to_contain_text("the interval is not above chance (0)")
    expect(page.locator("#human_score strong").first).to_contain_text(verdict)
    assert intro.bounding_box()["y"] < page.locator(".overview").bounding_box()["y"]


def test_worst_first_is_one_press_and_a_card_shows_what_it_is_sorted_by(page, made):
    rows = {uid: sample.row for uid, sample in made[0].items()}
    page.get_by_role("button", name="Worst first").click()
    assert listed(page) == sorted(rows, key=lambda uid: (rows[uid]["score"], rows[uid]["proxy"]))[:25]
    expect(page.locator("#count")).to_contain_text("lowest score, then lowest proxy")
    expect(page.get_by_role("button", name="Play the join").first).to_be_enabled()

    page.get_by_label("Sort by").select_option("d_run_length")  # a step, which is bad either way
    worst = max(rows.values(), key=lambda row: abs(row["d_run_length"]))
    assert listed(page)[0] == worst["uid"]
    expect(page.locator("#order-hint")).to_have_text("large is worse")
    shown = page.locator(".asked dd").first.inner_text().replace("−", "-")
    assert float(shown) == pytest.approx(worst["d_run_length"], abs=0.006)


def test_the_keys_work_with_no_card_in_focus_and_are_explained_above_the_samples(page):
    assert page.locator(".keys").bounding_box()["y"] < page.locator("article").first.bounding_box()["y"]
    page.keyboard.press("a")
    assert sounding(page)["column"] == "partA"
    expect(page.locator("article.marked")).to_be_in_viewport()
    expect(page.locator(".keys")).to_be_in_viewport()
    for _ in range(25):
        page.keyboard.press("n")
    expect(page.locator("#count")).to_have_text("Showing 26–50 of 60.")
    assert page.url.endswith(f"#sample={listed(page)[0]}")
    page.keyboard.type("/jan")
    expect(page.get_by_label("Search")).to_have_value("jan")


def test_a_silent_card_names_its_tar_and_a_wrong_one_says_what_is_wrong(tab, sharded, made, tmp_path):
    tab.goto((sharded / "report/index.html").as_uri())
    uid = listed(tab)[-1]
    row = next(row for row in seamline.open_release(sharded) if row["uid"] == uid)
    tar = (sharded / row["shard"]).read_bytes()
    other = io.BytesIO()
    with tarfile.open(fileobj=other, mode="w") as archive:
        for suffix in ("partA", "partB", "concat"):
            archive.addfile(tarfile.TarInfo(f"{uid}.{suffix}.flac"))
    wrong = {
        "is cut short, after": tar[: row["offset"] + 700],
        "is damaged at byte 512": other.getvalue()[:512] + b"x" * 2000,
        "is compressed": gzip.compress(tar[:2000]),
        "is only a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
        "is empty": b"",
        "is not a tar file": (sharded / "manifest.parquet").read_bytes(),
        "is of another release: it holds none": (made[1].parents[1] / "all.tar").read_bytes(),
        "is of another release or version": other.getvalue(),
    }
    for index, data in enumerate(wrong.values()):
        (tmp_path / f"{index}.tar").write_bytes(data)
    tab.locator("#shards").set_input_files([tmp_path / f"{index}.tar" for index in range(len(wrong))])
    for index, fault in enumerate(wrong):
        expect(tab.locator("#shards-status")).to_contain_text(f"{index}.tar {fault}")

    card = tab.locator(f"[data-uid={uid}]")
    with tab.expect_file_chooser() as chooser:
        card.get_by_role("button", name=f"choose {row['shard']}").click()
    chooser.value.set_files(sharded / row["shard"])
    expect(card.get_by_role("button", name="Play the join")).to_be_enabled()


def test_a_list_that_was_cut_says_so_and_plots_the_whole_release(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_LISTED", 5)
    monkeypatch.setattr(playable, "MAX_SAMPLES", 4)
    engine = Engine(tmp_path / "cache", workers=1)
    samples = planted.clips(engine.store)
    samples = planted.fill(samples, "score", [0] + [3] * 11)
    samples = planted.report(samples, engine)
    tab.goto(planted.write(samples, engine.store, tmp_path, "parquet/train-0000.parquet").as_uri())
    expect(tab.locator("article").last).to_contain_text("Its audio is only in parquet/train-0000.parquet")
    expect(tab.locator("#chooser")).to_be_hidden()
    expect(tab.locator("#count")).to_have_text("Showing 1–5 of 5. Another 7 are not listed.")
    assert "c0" in listed(tab)
    assert tab.locator(".bin small").all_inner_texts() == ["1", "", "", "11", "", ""]


def test_a_key_plays_after_a_filter_was_chosen_and_leaves_the_filter_alone(page):
    page.get_by_label("With audio").check()
    for key, label, column in (("a", "Arm", "partA"), ("b", "Sort by", "partB"), ("s", "Sort by", "concat")):
        select = page.get_by_label(label, exact=True)
        select.focus()
        select.select_option(index=1)
        chosen = select.input_value()
        page.keyboard.press(key)
        assert (sounding(page)["column"], select.input_value()) == (column, chosen)


def test_back_returns_to_each_search(page):
    search = page.get_by_label("Search")
    search.press_sequentially("rain")
    page.keyboard.type("\n/spain")
    search.select_text()
    page.keyboard.type("don")  # typed over, without leaving the box
    for query in ("spain", "rain", ""):
        page.go_back()
        expect(search).to_have_value(query)


def test_a_reload_keeps_the_view_at_a_sample_that_played_from_a_tar(page, made):
    uid = page.evaluate("samples.find(sample => !sample.files && sample.get('arm') == 'loud').uid")
    page.locator("#shards").set_input_files(made[1].parents[1] / "all.tar")
    expect(page.locator("#shards-status")).to_contain_text("60 of 60")
    page.get_by_label("With audio").check()
    page.get_by_label("Arm", exact=True).select_option(label="loud")
    page.locator(f"[data-uid={uid}]").focus()
    address = page.url
    page.reload()
    expect(page.locator(f".marked[data-uid={uid}]")).to_contain_text("choose all.tar")
    expect(page.get_by_label("With audio")).to_be_checked()
    assert page.url == address and {made[0][uid].row["arm"] for uid in listed(page)} == {"loud"}


def test_nothing_is_used_of_a_tar_in_which_one_part_differs_at_the_same_size(page, made, tmp_path):
    data = bytearray((made[1].parents[1] / "all.tar").read_bytes())
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        data[tar.getmember("s00003.partB.flac").offset_data + 500] ^= 1
    (tmp_path / "other.tar").write_bytes(data)
    page.locator("#shards").set_input_files(tmp_path / "other.tar")
    expect(page.locator("#shards-status")).to_contain_text(
        "1 of its samples has other audio, so none of it is used. 40 of 60 samples can be played."
    )


@pytest.fixture(scope="module")
def from_recordings(tmp_path_factory):
    """The report of joins that were cut from recordings and filtered."""
    folder = tmp_path_factory.mktemp("recordings")
    write_recordings(folder / "corpus", 2, 2)
    build(
        folder, source={"kind": "recordings", "path": "corpus"}, filter={"level_db": {"min": -20, "max": 20}}
    )
    return (folder / "out/report/index.html").as_uri()


def test_joins_from_recordings_show_and_find_their_recordings_words(tab, from_recordings):
    tab.goto(from_recordings)
    count = len(listed(tab))
    tab.get_by_label("Search").fill('text:"number 1"')
    assert 0 < len(listed(tab)) < count
    expect(tab.locator(".line.side-a").first).to_contain_text("cut fromsentence number")
    expect(tab.locator(".line mark").first).to_have_text("number 1")


def test_a_phone_shows_a_whole_threshold_plot_at_a_size_to_read(tab, from_recordings):
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(from_recordings)
    box = tab.locator(".plotted").bounding_box()
    assert box["x"] + box["width"] <= 390
    assert box["width"] > 0.9 * tab.locator(".plotted").evaluate("image => image.naturalWidth")
