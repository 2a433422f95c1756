import re

import pytest

import seamline
import support
from support import cli

pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=:DeprecationWarning")

REPO = "owner/name"


def test_the_tags_that_serve_withdrawn_audio_are_named_and_the_docs_procedure_removes_it(
    hub, tmp_path, monkeypatch
):
    old = support.small_release(tmp_path / "set", 4).rename(tmp_path / "old")
    audio = seamline.open_release(old).flac("u001", "partA")
    hub.commit(REPO, {})
    hub.repos[REPO].tags["empty"] = hub.head(REPO)
    first = seamline.publish(old, REPO, tag="v1", download=False).commit
    support.write_csv(tmp_path / "set/gone.csv", [{"uid": "u001"}])
    support.build(tmp_path / "set", previous=str(old), exclude="gone.csv")
    new = tmp_path / "set/out"

    run = cli("publish", new, REPO, "--tag", "v2", "--json", "--no-download")
    assert (run.json["still_served"], run.json["moved"]) == ({"v1": 1}, [])
    assert "still serve excluded samples: v1 (1)" in run.err and "empty is no readable release" in run.err
    assert any(audio in content for content in hub.objects.values())

    (procedure,) = re.findall(r"```python\n(.*?)```", (support.ROOT / "docs/publish.md").read_text(), re.S)
    monkeypatch.chdir(new)
    exec(procedure, {})

    assert not any(audio in content for content in hub.objects.values())
    assert list(hub.repos[REPO].commits) == [hub.head(REPO)]
    assert cli("verify", f"hf://datasets/{REPO}@{first}").code == 2
    again = seamline.publish(new, REPO, tag="v2")
    assert (again.added, again.still_served, again.digest) == ([], {}, run.json["digest"])
