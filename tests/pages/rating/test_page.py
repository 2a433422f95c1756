import csv
import json
import shutil
import threading
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

import seamline
from fakes.judge_server import KEY, JudgeServer, deaf
from seamline.pages.rating.items import Study
from support import build, cli, write_csv

expect.set_options(timeout=60_000)
AUDIO = "['partA', 'partB', 'concat'].map(name => document.querySelector(`[data-column=${name}]`))"


@pytest.fixture
def context(browser):
    errors = []
    with browser.new_context(viewport={"width": 375, "height": 667}, has_touch=True) as made:
        made.set_default_timeout(60_000)
        made.add_init_script("addEventListener('play', event => (event.target.playbackRate = 3), true)")
        made.on("weberror", lambda error: errors.append(error.error))
        yield made
    assert not errors


def opened(context, url, name=None):
    page = context.new_page()
    page.goto(url)
    if name:
        page.get_by_role("textbox").fill(name)
        page.keyboard.press("Enter")
        expect(page.locator("#switch")).to_be_visible()
    return page


def saved(page):
    expect(page.locator("#saved")).to_contain_text("Saved")


def heard(page):
    expect(page.locator("#questions button").first).to_be_enabled()


def rate(page, *answers):
    """Type each once its sample has been heard."""
    for keys in answers:
        heard(page)
        page.keyboard.type(keys)


def position(page, number):
    expect(page.locator("#position")).to_have_text(f"Sample {number} of 4")
    expect(page.locator("#rating")).to_be_visible()


def downloaded(page, path):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download ratings").click()
    download.value.save_as(path)
    return path


def answers_in(path, *names):
    return [tuple(row[name] for name in names) for row in rows_of(path)]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_rate_close_reopen_and_publish_beside_a_judge(context, serve, study, four, tmp_path, monkeypatch):
    server, traffic = serve(), []
    context.on("request", lambda request: traffic.append(request.url + (request.post_data or "")))
    page = opened(context, server.url, "Zoë")
    page.wait_for_function(f"() => {AUDIO}.every(audio => audio.played.length)")  # each leads on to the next
    rate(page, '5ye/- smooth, "really"\n', "n\n")  # the second has no score, so it stays
    expect(page.locator(".missing")).to_have_count(1)
    saved(page)
    assert not any(secret in page.content() + "".join(traffic) for secret in ("u00", "task0", ".flac"))
    page.close()
    server.stop()

    server = serve()
    page = opened(context, server.url)
    page.get_by_role("textbox").fill("zoë")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="That was me").click()  # another port is another browser
    expect(page.locator("#position")).to_have_text("Sample 2 of 4")
    expect(page.locator("#questions [aria-pressed=true] span")).to_have_text("No")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("textarea")).to_have_value('- smooth, "really"')
    rate(page, "4\n", "2m\n", "1ns\n", "0\n")
    expect(page.locator("#finished")).to_be_visible()
    saved(page)
    page.get_by_role("button", name="Zoë").click()
    expect(page.locator("#welcome")).to_be_visible()
    page.get_by_role("textbox").fill("Bo")
    page.get_by_role("button", name="Start").click()
    page.get_by_role("button", name="It passes").click()
    saved(page)

    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    shutil.copytree(four.parent, tmp_path, dirs_exist_ok=True)
    with JudgeServer(deaf) as judge:
        build(tmp_path, labels=[{"path": "ratings.csv", "by": "human"}], judge=judge.settings())
    release, scores = seamline.open_release(tmp_path / "out"), {}
    for item, score in zip(study.order("Zoë"), [4, 2, 1, 0], strict=True):
        scores[item.uid] = (score + 3) / 2 if item == study.order("Bo")[0] else score
    assert {row["uid"]: (row["score"], row["judge_score"]) for row in release} == {
        u: (s, 4) for u, s in scores.items()
    }
    first = release[study.order("Zoë")[0].uid]
    assert (first["why"], first["same_speaker"], first["discontinuity"]) == (
        '- smooth, "really"',
        True,
        "none",
    )
    card = (tmp_path / "out/README.md").read_text()
    assert f"mean absolute difference {4 - sum(scores.values()) / 4:.2f}" in card


def test_an_export_is_rated_with_no_server_and_imported(context, four, study, tmp_path):
    assert cli("rate", four, "--export", tmp_path / "pack").code == 0
    url = (tmp_path / "pack/index.html").as_uri()
    page = opened(context, url, "Cy")
    rate(page, "3ym/=1+1\n")
    saved(page)
    page.close()
    page = opened(context, url)
    page.get_by_role("button", name="Carry on as Cy (1 of 4)").click()
    expect(page.locator("#position")).to_have_text("Sample 2 of 4")
    rate(page, "0ns\n")
    downloaded(page, tmp_path / "back.csv")

    words = [
        "--import",
        tmp_path / "back.csv",
        "--key",
        tmp_path / "pack-key.csv",
        "-o",
        tmp_path / "all.csv",
    ]
    assert cli("rate", four, *words, "--json").json["imported"] == 2
    found = [
        (row["uid"], row["score"], row["same_speaker"], row["why"]) for row in rows_of(tmp_path / "all.csv")
    ]
    first, second, *_ = (item.uid for item in study.order(""))
    assert found == [(first, "3", "true", "'=1+1"), (second, "0", "false", "")]


def test_a_packs_none_goes_from_the_page_to_a_build_in_another_folder(context, four, tmp_path, monkeypatch):
    project = shutil.copytree(four.parent, tmp_path / "project", ignore=shutil.ignore_patterns("out"))
    monkeypatch.chdir(tmp_path)
    asked = "{name: clicks, question: Clicks, choices: [none, '1', '2']}"
    Path("own.yaml").write_text(f"instructions: Count.\ndimensions: [{asked}]")
    seamline.rate(four, export="pack", rubric="own.yaml")
    page = opened(context, (tmp_path / "pack/index.html").as_uri(), "Ann")
    heard(page)
    page.get_by_role("button", name="None").click()
    (rated,) = [row for row in rows_of(downloaded(page, Path("named.csv"))) if row["clicks"]]
    write_csv(Path("unnamed.csv"), [{"item": rated["item"], "rater": "", "clicks": "none"}])
    words = ["--import", "named.csv", "--import", "unnamed.csv", "--key", "pack-key.csv", "--rater", "Bo"]

    unrelated = (project / "pairs.csv").read_bytes()
    assert cli("rate", four, *words, "-o", project / "pairs.csv").code == 2
    assert (project / "pairs.csv").read_bytes() == unrelated
    advice = cli("rate", four, *words, "-o", "all.csv").out.partition("add to the recipe: ")[2]
    assert answers_in(Path("all.csv"), "rater", "clicks") == [("Ann", "none"), ("Bo", "none")]
    build(project, **yaml.safe_load(advice))
    assert {row["human_clicks"] for row in seamline.open_release(project / "out")} == {None, "none"}


def test_a_users_rubric_is_shown_as_text_and_fits_a_phone(context, serve, four, tmp_path):
    markup = "</script><img src=x> {style}"
    (tmp_path / "own.yaml").write_text(f"""
instructions: "{markup}"
dimensions:
  - {{name: valence, question: "{markup}", scale: {{-3: grim, 3: glad}}}}
  - {{name: mood, question: Mood, choices: [angry, bored]}}
""")
    server = serve(Study(seamline.open_release(four), tmp_path / "own.yaml", 0), rater="Ann")
    page = opened(context, server.url)
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("legend").first).to_contain_text(markup)
    page.get_by_role("button", name="grim").click()
    page.get_by_role("button", name="Bored").click()
    saved(page)
    assert page.locator("img").count() == 0 and page.evaluate("document.documentElement.scrollWidth") <= 360
    assert [(row["valence"], row["mood"]) for row in rows_of(tmp_path / "ratings.csv")] == [("-3", "bored")]


def test_a_double_tap_on_next_answers_nothing(context, serve, tmp_path):
    def tap(selector):
        """As a finger does: with no wait for the page to be ready."""
        page.locator(selector).scroll_into_view_if_needed()
        box = page.locator(selector).bounding_box()
        page.touchscreen.tap(box["x"] + 20, box["y"] + 10)

    page = opened(context, serve().url, "Ann")
    heard(page)
    page.locator("#autoplay").uncheck()
    page.locator("button[value='5']").tap()
    tap("#next")
    position(page, 2)
    expect(page.locator(".settling")).to_have_count(0)  # however late the second tap comes
    tap("button[value='4']")
    page.keyboard.type("3y/no")
    expect(page.locator("#unheard.urgent")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    rate(page, "2")

    # A sample that was rated before is open at once, but not to a tap that follows the turn.
    page.evaluate("() => { window.setTimeout = () => {} }")
    page.keyboard.press("ArrowLeft")
    tap("button[value='4']")
    page.keyboard.press("n")
    saved(page)
    found = answers_in(tmp_path / "ratings.csv", "score", "same_speaker", "why")
    assert found == [("5", "false", ""), ("2", "", "")]


def test_two_tabs_merge_their_answers_and_an_optional_one_can_be_taken_back(context, serve, tmp_path):
    def row():
        return answers_in(tmp_path / "ratings.csv", "score", "same_speaker", "discontinuity", "why")

    url = serve(rater="Ann").url
    first, second = opened(context, url), opened(context, url)
    heard(second)
    rate(first, "5y/fine")
    saved(first)
    rate(second, "m")
    saved(second)
    assert row() == [("5", "true", "mild", "fine")]
    expect(second.locator("textarea")).to_have_value("fine")
    second.get_by_role("button", name="Yes").click()
    rate(second, "m5")
    saved(second)
    assert row() == [("5", "", "", "fine")]


def test_a_pack_downloads_every_tabs_ratings_and_a_cleared_one_goes(context, four, tmp_path):
    (tmp_path / "own.yaml").write_text(
        "{instructions: Go, dimensions: [{name: warmth, question: Q, scale: {-3: cold, 10: warm}}]}"
    )
    key = seamline.rate(four, export=tmp_path / "pack", rubric=tmp_path / "own.yaml")["key"]
    words = ["rate", four, "--import", tmp_path / "back.csv", "--key", key, "-o", tmp_path / "all.csv"]
    name = "مهر\u200cناز"
    first = opened(context, (tmp_path / "pack/index.html").as_uri(), f"\u200f{name} ")
    # All in one moment, since the second key of a number must follow within a time.
    press = """keys => [...keys].map(key => new KeyboardEvent("keydown", {key, bubbles: true}))
        .forEach(event => document.body.dispatchEvent(event))"""

    def give(page, keys):
        heard(page)
        page.evaluate(press, keys)
        page.keyboard.press("Enter")

    give(first, "10")
    second = opened(context, first.url, name)
    give(second, "-3")
    give(second, "12")  # there is no 12, so the 2 corrects the 1
    expect(first.locator("#count")).to_have_text("3 of 4 rated")
    downloaded(first, tmp_path / "back.csv")
    assert cli(*words).code == 0  # with no --rubric
    found = answers_in(tmp_path / "all.csv", "rater", "rubric", "warmth")
    assert found == [(name, "own", "10"), (name, "own", "-3"), (name, "own", "2")]

    first.get_by_role("button", name="Clear").click()
    downloaded(first, tmp_path / "back.csv")
    assert "warmth -3 -> cleared" in cli(*words).out
    assert answers_in(tmp_path / "all.csv", "warmth") == [("10",), ("2",)]


def test_what_a_browser_kept_from_format_1_is_carried_on(context, tmp_path):
    kept = Path(__file__).parent / "kept"
    seamline.rate(kept.parents[2] / "release/kept/format-1/transitions", export=tmp_path / "pack")
    page = opened(context, (tmp_path / "pack/index.html").as_uri())
    page.evaluate(
        "kept => Object.assign(localStorage, kept)", json.loads((kept / "browser-1.json").read_bytes())
    )
    page.get_by_role("textbox").fill("مهر\u200cناز")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="That was me").click()
    assert downloaded(page, tmp_path / "back.csv").read_bytes() == (kept / "sheet-1.csv").read_bytes()


def test_a_pack_that_cannot_store_says_so_and_still_downloads(context, four, tmp_path):
    seamline.rate(four, export=tmp_path / "pack")
    context.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw new Error() }})")
    page = opened(context, (tmp_path / "pack/index.html").as_uri(), "Ann")
    rate(page, "3")
    expect(page.locator("#error")).to_contain_text("Press Download ratings before you leave")
    assert answers_in(downloaded(page, tmp_path / "back.csv"), "score")[0] == ("3",)


def test_nobody_is_shown_anothers_answers_by_accident(context, serve, study):
    server = serve()
    server.sheet.save({("Ann", study.order("Ann")[0]): {"score": 5}})
    page = opened(context, server.url + "#Ann")  # as earlier versions wrote the address
    expect(page.locator("#welcome")).to_be_visible()
    assert "Ann" not in page.content() + page.url
    page.get_by_role("textbox").fill("ann")
    page.keyboard.press("Enter")
    expect(page.locator("#taken")).to_contain_text("Someone called Ann has rated 1 of 4")
    expect(page.locator("#rating")).to_be_hidden()
    page.get_by_role("textbox").fill("Bo")
    page.keyboard.press("Enter")
    position(page, 1)
    assert page.url == server.url
    page.reload()
    expect(page.locator("#switch")).to_have_text("Bo")
    expect(opened(context, server.url).locator("#carry-on")).to_have_text("Carry on as Bo (0 of 4)")


def test_a_stopped_server_and_a_changed_seed_are_named_and_the_page_recovers(context, serve, four, tmp_path):
    server = serve(rater="Ann")
    page, port = opened(context, server.url), server.server_address[1]
    error = page.locator("#error")
    heard(page)
    server.stop()
    page.keyboard.type("3\n")
    expect(page.locator("#saved")).to_have_text("Not saved")
    page.wait_for_function(f"() => {AUDIO}.every(audio => audio.error)")
    expect(error).to_contain_text(f"The server at 127.0.0.1:{port} does not answer")

    server = serve(Study(seamline.open_release(four), None, 7), port)
    expect(error).to_contain_text("now runs with --seed 7. Start it again with --seed 0")
    server.stop()
    serve(port=port)
    rate(page, "1")  # the sample has played by itself
    saved(page)
    expect(error).to_be_hidden()
    assert answers_in(tmp_path / "ratings.csv", "rater", "score") == [("Ann", "3"), ("Ann", "1")]


def test_a_suspended_server_is_named_and_the_header_holds_still(context, serve, tmp_path):
    server, running = serve(rater="Annabel Featherstonehaugh"), threading.Event()
    page = opened(context, server.url)
    heard(page)
    boxes = "() => [...document.querySelectorAll('header, header *')].map(e => e.offsetTop + e.offsetHeight)"
    before, respond = page.evaluate(boxes), server.finish_request
    server.finish_request = lambda *request: running.wait() and respond(*request)
    try:
        page.keyboard.type("34")
        assert page.evaluate(boxes) == before
        expect(page.locator("#error")).to_contain_text("does not answer")
        expect(page.locator("#saved")).to_have_text("Not saved")
        assert page.evaluate(boxes) == before
    finally:
        running.set()
    saved(page)
    expect(page.locator("#error")).to_be_hidden()
    assert page.evaluate(boxes) == before
    assert answers_in(tmp_path / "ratings.csv", "score") == [("4",)]


def test_a_finished_rater_may_close_the_page_or_review_every_sample(context, serve, study):
    server = serve(rater="Ann")
    server.sheet.save({("Ann", item): {"score": 1} for item in study.items.values()})
    page = opened(context, server.url)
    expect(page.locator("#farewell")).to_have_text("Every answer is saved. You can close this page.")
    saved(page)
    page.get_by_role("button", name="Review your ratings").click()
    for number in (1, 2, 3, 4):
        position(page, number)
        page.get_by_role("button", name="Next").click()
    expect(page.locator("#finished")).to_be_visible()


def test_a_track_chosen_during_autoplay_is_the_last_to_play(context, serve):
    page = opened(context, serve().url, "Ann")
    page.locator("#autoplay").uncheck()
    page.keyboard.press("ArrowRight")
    page.keyboard.type(" b")
    page.wait_for_function(f"() => {AUDIO}[1].ended")
    expect(page.locator("#play-all")).to_contain_text("Play all")
    assert page.evaluate(f"() => {AUDIO}.map(audio => audio.paused)") == [True, True, True]
    assert page.evaluate(f"() => {AUDIO}[2].played.length") == 0


def test_a_bad_cell_and_a_bad_sample_are_each_named_in_words(context, serve, tmp_path):
    server = serve(rater="Ann")
    (tmp_path / "ratings.csv").write_text("uid,rater,score\nu000,Bo,seven\n")
    page = opened(context, server.url)
    expect(page.locator("#error")).to_contain_text("ratings.csv line 2: score should be an integer")
    assert "{" not in page.locator("body").inner_text()
    (tmp_path / "ratings.csv").write_text("uid,rater,score\nu000,Bo,4\n")
    page.route("**/*.join.wav", lambda route: route.fulfill(body="not audio"))
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#error")).to_contain_text("The join cannot be played. Skip this sample")


def test_a_restart_with_another_rater_hands_the_tab_over(context, serve, tmp_path):
    server = serve(rater="Ann")
    page = opened(context, server.url)
    heard(page)
    server.stop()
    page.keyboard.type("3")  # still Ann's
    serve(port=server.server_address[1], rater="Bo")
    expect(page.locator("#switch")).to_have_text("Bo")
    rate(page, "1")
    saved(page)
    assert answers_in(tmp_path / "ratings.csv", "rater", "score") == [("Ann", "3"), ("Bo", "1")]

    page.locator("#switch").click()  # a name that was typed outlasts a reload
    page.get_by_role("textbox").fill("Cy")
    page.keyboard.press("Enter")
    position(page, 1)
    page.reload()
    expect(page.locator("#switch")).to_have_text("Cy")


def test_a_restart_with_another_file_is_named_and_saves_nothing_there(context, serve, tmp_path):
    server = serve(rater="Ann")
    page, port = opened(context, server.url), server.server_address[1]
    rate(page, "3")
    saved(page)
    server.stop()
    server = serve(port=port, rater="Ann", name="elsewhere.csv")
    page.keyboard.type("y")
    expect(page.locator("#error")).to_contain_text(
        f"{tmp_path / 'elsewhere.csv'}. Start it again with -o {tmp_path / 'ratings.csv'}"
    )
    expect(page.locator("#saved")).to_have_text("Not saved")
    server.stop()
    serve(port=port, rater="Ann")
    saved(page)
    assert answers_in(tmp_path / "ratings.csv", "score", "same_speaker") == [("3", "true")]
    assert not (tmp_path / "elsewhere.csv").exists()


def test_a_name_that_has_only_signed_in_is_asked_about_on_any_server(context, serve):
    opened(context, serve().url, "Ann")
    page = opened(context, serve().url)  # another port has a storage of its own, as another browser has
    page.get_by_role("textbox").fill("ann")
    page.keyboard.press("Enter")
    expect(page.locator("#taken")).to_contain_text("has signed in here. Was that you?")
    page.get_by_role("button", name="That was me").click()
    position(page, 1)


def test_a_double_click_chooses_and_taking_back_clears_no_score(context, four, tmp_path):
    seamline.rate(four, export=tmp_path / "pack")
    page = opened(context, (tmp_path / "pack/index.html").as_uri(), "Ann")
    heard(page)
    yes = page.get_by_role("button", name="Yes")
    for _ in range(2):  # whether it was chosen before or not
        yes.dblclick()
        expect(yes).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("y")
    expect(yes).to_have_attribute("aria-pressed", "false")
    assert "cleared" not in downloaded(page, tmp_path / "back.csv").read_text("utf-8")


def test_the_last_sample_can_be_skipped_and_skipped_ones_are_offered(context, four, tmp_path):
    seamline.rate(four, export=tmp_path / "pack")
    page = opened(context, (tmp_path / "pack/index.html").as_uri(), "Ann")
    for _ in range(4):
        page.get_by_role("button", name="Skip").click()
    expect(page.locator("#finished")).to_contain_text("You skipped 4 of 4")
    expect(page.locator("#farewell")).to_contain_text("Press Download ratings")
    page.get_by_role("button", name="Rate what you skipped").click()
    position(page, 1)


def test_a_join_is_scored_only_after_its_seam_was_heard(context, serve, tmp_path):
    page = opened(context, serve().url)
    page.locator("#autoplay").evaluate("box => (box.checked = false)")
    page.get_by_role("textbox").fill("Ann")
    page.keyboard.press("Enter")
    position(page, 1)
    for index, key in enumerate("ab"):
        page.keyboard.press(key)
        page.wait_for_function(f"() => {AUDIO}[{index}].ended")
    wave = page.get_by_role("slider")
    wave.click(position={"x": 0.7 * wave.bounding_box()["width"], "y": 10})  # past the seam
    page.wait_for_function(f"() => {AUDIO}[2].ended")
    page.keyboard.type("5")
    expect(page.locator("#unheard.urgent")).to_have_text("Hear the seam before you answer.")
    page.keyboard.press("x")
    rate(page, "y")
    saved(page)
    assert answers_in(tmp_path / "ratings.csv", "score", "same_speaker") == [("", "true")]


def test_a_clip_is_rated_once_it_has_played(context, serve, tmp_path):
    release = seamline.open_release(Path(__file__).parents[2] / "release/kept/format-1/clips")
    page = opened(context, serve(Study(release, None, 0), rater="Ann").url)
    expect(page.get_by_role("button", name="Play the clip")).to_be_visible()
    rate(page, "4")
    saved(page)
    assert answers_in(tmp_path / "ratings.csv", "score") == [("4",)]
