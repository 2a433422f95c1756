"""Google's Speech Commands: `word/SPEAKER_nohash_N.wav`, with lists of the validation and test files."""

import posixpath
import re
from collections.abc import Iterator

from seamline.io.tables.text import read_text
from seamline.sources.layouts.corpus import READERS, Entry, Reader

_CLIP = re.compile(r"(?:.*/)?([^/]+)/([^/]+)_nohash_\d+\.\w+")
_LISTS = {"validation_list.txt": "validation", "testing_list.txt": "test"}


@READERS.register("speechcommands")
class SpeechCommands(Reader):
    title = "a corpus in the layout of Speech Commands"
    expects = "a folder for each word, with files such as 0a7c2a8d_nohash_0.wav"
    rank = 55  # a table or a transcript says more than the folders do

    def find(self) -> list[str]:
        return list(filter(_CLIP.fullmatch, self.tree.audio))

    def entries(self, names: list[str]) -> Iterator[Entry]:
        subsets: dict[str, str] = {}
        for name in self.tree.others:
            if subset := _LISTS.get(posixpath.basename(name)):
                self.used.add(name)
                lines = read_text(self.tree.path(name)).replace("\\", "/").split()
                subsets |= {posixpath.join(posixpath.dirname(name), line): subset for line in lines}
        for name in names:
            match = _CLIP.fullmatch(name)
            assert match
            word = None if match[1].startswith("_") else match[1]  # the test set has `_unknown_`
            row = {"file_name": name, "speaker": match[2], "text": word}
            yield Entry(row, subset=subsets.get(name, "train") if self.used else None)
