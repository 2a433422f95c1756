import shutil
from pathlib import Path

import pytest

import seamline
from tampering import assert_named, edit_json, problems, rehash


@pytest.mark.parametrize("name", ["inputs/previous.json", "inputs/excluded.json"])
def test_a_newer_format_asks_for_an_upgrade_unless_the_file_was_changed(tmp_path, name):
    release = shutil.copytree(Path(__file__).with_name("kept") / "version-2", tmp_path / "release")
    edit_json(release / name, lambda document: document.update(format_version=99))
    assert_named(problems(release, deep=True), name, "SHA256SUMS")
    rehash(release)
    with pytest.raises(seamline.InputError, match=f"{Path(name).name} has format version 99: upgrade"):
        seamline.verify(release, deep=True)
