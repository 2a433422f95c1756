"""A list of ids and texts reads the same however it was saved, and no damage crashes a list's reader."""

import json
import random
import re

import pytest
import xlsxwriter

from corpora import cells_of, lay_out
from seamline.errors import InputError
from seamline.sources.listing import list_folder

ROUNDS = 60
TEXTS = {"take_1": "Grüße, he said: twice.", "take_2": "It cost 1,000; or so.", "take_3": '"Yes", I said.'}
AUDIO = {f"audio/{key}.wav": [] for key in TEXTS}


def lines(form, texts=TEXTS):
    return "".join(form.format(key, text, text.replace('"', '""')) + "\n" for key, text in texts.items())


TABS = lines("{}\t{}")
SAVED = {
    "tabs": TABS,
    "bars": lines("{}|{}"),
    "spaces": lines("{}   {}"),
    "colons": lines("{}: {}"),
    "dashes": lines("{} - {}"),
    "commas": lines("{},{}"),
    "commas and spaces": lines("{}, {}"),
    "quoted": lines('"{0}","{2}"'),
    "semicolons": lines('{0};"{2}";;'),
    "suffixes and capitals": lines("{}.WAV\t{}").replace("take", "TAKE"),
    "backslashes": lines("audio\\{}.wav\t{}"),
    "padded": lines(" {} \t {} \t\t") + "\t\t\n\n",
    "a title": "My recordings, May 2024\n\n" + TABS,
    "a header": "Name\tWhat was said\n" + TABS,
    "a usual header": "ID\tSentence\n" + TABS,
    "one line typed with a space": TABS.replace("\t", " ", 1),
    "the id last": lines("{1}\t{0}"),
    "windows": "\ufeff" + TABS.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("form", SAVED)
def test_however_a_list_is_saved(tmp_path, form, encoding):
    folder = lay_out(tmp_path, AUDIO)
    (folder / "lines.txt").write_bytes(SAVED[form].encode(encoding))
    assert [entry.row["text"] for entry in list_folder(folder).entries] == list(TEXTS.values())


def test_a_list_in_a_workbook(tmp_path):
    folder = lay_out(tmp_path, AUDIO)
    with xlsxwriter.Workbook(folder / "lines.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(TEXTS.items()):
            sheet.write_row(number, 0, row)
    assert [entry.row["text"] for entry in list_folder(folder).entries] == list(TEXTS.values())


@pytest.mark.parametrize("form", ["{},{}", "{}, {}"])
def test_a_comma_in_every_text_makes_no_column(tmp_path, form):
    texts = dict.fromkeys(TEXTS, "Take one, please")
    listing = list_folder(lay_out(tmp_path, AUDIO | {"lines.csv": lines(form, texts)}))
    assert set(cells_of(listing, "text")) == {("Take one, please",)}


def test_a_nul_in_a_files_name_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 4: the file's name holds a NUL"):
        list_folder(lay_out(tmp_path, AUDIO | {"lines.txt": TABS + "a\0.wav\tSome more words"}))


SEGMENT = {"sid": "s", "begin_time": 0, "end_time": 1.5, "text_tn": "HI <COMMA>", "subsets": ["{XL}"]}
SAMPLES = {
    "transcripts.txt": TABS,
    "all.list": lines("audio/{}.wav|ann|EN|{}"),
    "text.csv": SAVED["quoted"],
    "txt.done.data": lines('( {} "{}" )'),
    "texts.json": json.dumps(TEXTS),
    "train.tsv": "id\ttext\tchannel\n" + lines("{}\t{}\t0"),
    "ss-corpus-en.tsv": "client_id\taudio_file\ttranscription\tsplit\n" + lines("c\t{}.wav\t{}\tdev"),
    "all.stm": lines("{} A ann 0.5 1.5 <o,f0> {}"),
    "all.rttm": lines("SPEAKER {0} 1 0.5 1 <NA> <NA> ann <NA> <NA>\nLEXEME {0} 1 0.6 0.1 hi lex ann <NA>"),
    "audio/take_1.json": json.dumps(
        {"speaker": 1, "segments": [{"start": 0, "end": 1.5, "text": "Hi", "channel": 0}]}
    ),
    "GigaSpeech.json": json.dumps(
        {"audios": [{"aid": "a", "path": "audio/take_1.wav", "segments": [SEGMENT]}]}
    ),
}
PIECES = [
    *'\t\n|,;: "\\/()[]{}#\0',
    "",
    "",
    "null",
    "[]",
    "{}",
    "true",
    "-1",
    "nan",
    "1e999",
    "9" * 400,
    "<NA>",
    "\\ud800",
    "²",
    "take_2",
]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_list_is_read_or_refused(tmp_path, name):
    folder, chance, outcomes = lay_out(tmp_path, AUDIO), random.Random(name), set()
    for _ in range(ROUNDS):
        tokens = re.findall(r'"\w*"|[\w.]+|\W', SAMPLES[name])
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(tokens))
            tokens[at : at + chance.choice([0, 1, 1, 3])] = [chance.choice(PIECES)]
        (folder / name).write_text("".join(tokens), "utf-8")
        try:
            rows = [entry.row for entry in list_folder(folder).entries]
        except InputError as error:
            assert "skip-bad" not in str(error)
            outcomes.add("refused")
        else:
            json.dumps(rows, allow_nan=False, ensure_ascii=False).encode()
            outcomes.add("read")
    assert outcomes == {"read", "refused"}
