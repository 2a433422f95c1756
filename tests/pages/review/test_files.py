"""The command, the recipe and the table, with no browser."""

import json
import signal
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

import planted
import seamline
from seamline.io.tables.yaml_file import add_key, read_yaml
from seamline.pages.review.trust import by_trust
from seamline.sample_types import CLIPS
from seamline.versions.corrections.table import read_corrections
from support import cli


def get(url, path):
    with urlopen(url + path) as reply:
        return reply.read()


def setup_of(url):
    return json.loads(get(url, "").split(b'application/json">')[1].split(b"</script>")[0])


def post(url, uid, **changes):
    setup = setup_of(url)
    body = {"uid": uid, "audio": setup["audio"][setup["columns"]["uid"].index(uid)], "changes": changes}
    request = Request(f"{url}corrections", json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request) as reply:
        return json.load(reply)


def test_a_killed_command_leaves_a_recipe_that_applies_the_edit(plain, tmp_path):
    plain.chmod(0o640)
    typed, command = plain.read_text(), [sys.executable, "-m", "seamline", "review", plain, "--workers", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert f" {plain.with_name('recipe-corrections.csv')}. " in process.stdout.readline()
            assert (
                url.startswith("http://127.0.0.1:") and plain.read_text() == typed
            )  # looking changes nothing
            post(url, "c03", text="As spoken.")
        finally:
            process.send_signal(signal.SIGKILL)
    assert plain.read_text().startswith(typed) and plain.stat().st_mode & 0o777 == 0o640
    seamline.build(plain, output=tmp_path / "out", workers=1)
    assert seamline.open_release(tmp_path / "out")["c03"]["text"] == "As spoken."


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        ("a: 1  # one\n# end", "a: 1  # one\n# end\nkey: 'b: c'\n"),
        ("a: 1\r\n", "a: 1\r\nkey: 'b: c'\r\n"),
        ("---\n  a: 1\n...\n", "---\n  a: 1\n  key: 'b: c'\n...\n"),
        ("a: |\n  text\n\n", "a: |\n  text\n\nkey: 'b: c'\n"),
        ("Key:  # later\na: 1\n", "key: 'b: c'  # later\na: 1\n"),
        ("a: 1\nkey: null\n", "a: 1\nkey: 'b: c'\n"),
        ('{"a": 1}', '{"key": "b: c", "a": 1}'),
    ],
)
def test_the_recipe_gains_its_key_and_keeps_all_that_was_typed(tmp_path, typed, wanted):
    (path := tmp_path / "recipe.yaml").write_bytes(typed.encode())
    path.write_bytes(add_key(path, "key", "b: c"))
    assert path.read_bytes() == wanted.encode() and read_yaml(path)["key"] == "b: c"


def test_a_typed_table_keeps_its_rows_and_columns_and_a_broken_one_is_not_replaced(plain, serve):
    table = plain.with_name("fixes.csv")
    table.write_text("UID;text;drop;note\nc01;Mine;;ask Bo\nc02;;x;\nc01;;yes;\n")
    plain.write_text(plain.read_text() + "corrections: fixes.csv\n")
    url = serve(plain).url
    assert json.loads(get(url, "corrections"))["rows"] == {
        "uid:c01": {"text": "Mine", "drop": True},
        "uid:c02": {"drop": True},
    }
    assert setup_of(url)["columns"]["text"][1] == "sentence number 1"
    post(url, "c01", text=None, drop=None)
    assert [(row.uid, row.text, row.drop, row.other["note"]) for row in read_corrections(table)] == [
        ("c01", None, None, "ask Bo"),
        ("c02", None, True, None),
    ]
    table.write_text(broken := "uid,drop\nc02,perhaps\n")
    with pytest.raises(HTTPError, match="400"):
        post(url, "c05", drop=True)
    assert table.read_text() == broken


def test_a_row_is_shown_and_changed_with_its_audio_after_that_got_another_uid(plain, serve):
    post(serve(plain, port=0).url, "c01", text="First")
    metadata = plain.parent / "raw/metadata.csv"
    metadata.write_text(metadata.read_text().replace("c01", "new"))
    server = serve(plain, port=0)
    assert json.loads(get(server.url, "corrections"))["rows"] == {"uid:new": {"text": "First"}}
    post(server.url, "new", text="Second")
    assert [(row.uid, row.text) for row in read_corrections(server.table.path)] == [("new", "Second")]


def test_words_come_back_as_typed_and_what_a_build_would_refuse_is_not_saved(plain, serve):
    server = serve(plain, port=0)
    for changes in ({"text": " "}, {"drop": "yes"}, {"textA": "a"}, {"drop": True, "keep": True}):
        assert post(server.url, "c01", **changes)["refused"]
    assert not server.table.path.exists()
    texts = ["NA", "null", "None", "-", "007", "1.50", "'tis", "=1", "-5 degrees", "a;b\tc", "yes", "#1"]
    for number, text in enumerate(texts):
        post(server.url, f"c{number:02d}", text=text, new_speaker=text)
    assert [(row.text, row.new_speaker) for row in read_corrections(server.table.path)] == [
        (t, t) for t in texts
    ]


def test_a_named_table_may_be_absent_and_one_that_would_go_unused_is_refused(plain, serve, built):
    typed = plain.read_text()
    plain.with_name("recipe-corrections.csv").write_text("uid,drop\nc01,yes\n")
    for recipe, more, cause in [
        (plain, "", "Add `corrections: recipe-corrections.csv`"),
        (plain, "corrections: fixes.xlsx", "as a .csv"),
        (plain, "corrections: nowhere/fixes.csv", "does not exist"),
        (built / "recipe.yaml", "", "part of a release"),
    ]:
        plain.write_text(typed + more)
        done = cli("review", recipe)
        assert done.code == 2 and cause in done.err
    plain.write_text(typed + "corrections: new.csv")
    assert read_corrections(serve(plain).table.path) == []
    assert seamline.build(plain, output=plain.with_name("out"), workers=1)["samples"] == 16


def test_clips_are_ranked_by_all_their_doubts_or_else_by_their_sound():
    names = ("text_confidence", "speaker_confidence", "overlap_s", "snr_db")
    rows = [
        (None, None, 0.0, 1.0),
        (0.98, 0.99, 0.01, 2.0),
        (0.7, 0.6, 0.0, None),
        (0.5, 1.0, 0.0, 9.0),
        (1.0, 1.0, 1.5, 5.0),
    ]
    keys, ranks, weakest = by_trust(
        planted.table(CLIPS, [dict(zip(names, row, strict=True)) for row in rows])
    )
    assert ranks.tolist() == [4, 3, 1, 2, 0]
    assert [keys[at].column for at in weakest if at >= 0] == [
        "speaker_confidence",
        "text_confidence",
        "overlap_s",
    ]
    assert by_trust(planted.table(CLIPS, [{"snr_db": row[3]} for row in rows]))[1].tolist() == [0, 1, 4, 3, 2]
