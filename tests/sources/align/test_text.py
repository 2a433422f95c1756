import textwrap
import zipfile

import pytest

from seamline.errors import InputError
from seamline.sources.align import book
from seamline.sources.align.book import read_book, reflow
from seamline.sources.align.readings import choose_readings, normalized
from seamline.sources.align.words import BREAK, Boundary, letters, split_words

WRAPPED = """THE TITLE

The first paragraph runs on for long enough to be wrapped by whoever
typed it, and ends on the second line of the page, as it should do.

        * * * * *

A verse has short lines
That their author ended.
"""
PLAIN = (
    f"{BREAK}\n\nThe first paragraph runs on for long enough to be wrapped by whoever typed it, and ends "
    f"on the second line of the page, as it should do.\n\n{BREAK}\n\n"
    "A verse has short lines\nThat their author ended."
)


def pieces(text, least=Boundary.SENTENCE):
    found, start = [], None
    for word in split_words(text):
        start = word.start if start is None else start
        if word.after >= least:
            found.append(text[start : word.end])
            start = None
    return found


def write_epub(path, documents, **more):
    items = "".join(f'<item id="i{n}" href="text/part%20{n}.xhtml"/>' for n in range(len(documents)))
    spine = "".join(f'<itemref idref="i{n}"/>' for n in reversed(range(len(documents))))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "META-INF/container.xml",
            '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
            '<rootfile full-path="OPS/book.opf"/></rootfiles></container>',
        )
        archive.writestr(
            "OPS/book.opf",
            f'<package xmlns="http://www.idpf.org/2007/opf"><manifest>{items}</manifest><spine>{spine}</spine></package>',
        )
        for number, body in enumerate(reversed(documents)):
            page = f"<html><head><title>A title.</title></head><body>{body}</body></html>"
            archive.writestr(f"OPS/text/part {number}.xhtml", page)
        for name, content in more.items():
            archive.writestr(f"META-INF/{name}.xml", content)
    return path


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", " \r")])
def test_wrapped_lines_are_joined_and_headings_go(tmp_path, encoding, ending):
    (tmp_path / "book.txt").write_bytes(WRAPPED.replace("\n", ending).encode(encoding))
    assert read_book(tmp_path / "book.txt") == PLAIN


FIRST = (
    "The mill beside the weir had leaked since the day it was built, and nobody who lived there had ever "
    "thought of mending it, least of all the miller."
)
SECOND = (
    "Then the geese came down the narrow lane, one behind another, and stood about the door until somebody "
    "let them in out of the rain."
)


@pytest.mark.parametrize(
    "heading",
    ["The Mill", "CHAPTER I.", "Chapter 12. The Mill.", "IV.", "THE MILL BY THE WEIR.", "# The Mill."],
)
@pytest.mark.parametrize(
    ("width", "line_end", "paragraph_end"),
    [(60, "\n", "\n\n"), (60, "\n\n", "\n\n"), (999, "\n", "\n\n"), (999, "\n", "\n")],
    ids=["wrapped", "double-spaced", "unwrapped", "no blank lines"],
)
def test_a_text_reads_the_same_however_it_was_saved(heading, width, line_end, paragraph_end):
    paragraphs = [line_end.join(textwrap.wrap(text, width)) for text in (heading, FIRST, SECOND)]
    assert reflow(paragraph_end.join(paragraphs)) == f"{BREAK}\n\n{FIRST}\n\n{SECOND}"


@pytest.mark.parametrize("line", ["“STOP.”", "1. Take two eggs.", "Henry VIII. was there.", "It was 1846."])
def test_a_short_sentence_is_no_heading(line):
    assert reflow(f"{FIRST}\n\n{line}") == f"{FIRST}\n\n{line}"


def test_no_line_of_double_spaced_verse_is_taken_for_a_heading():
    poem = "The mill stands by the water\n\nAnd turns all day,\n\nIts wheel is green with moss\n\nAnd wet."
    text = f"{FIRST}\n\nThe Mill\n\n{poem}\n\n{SECOND}\n\nThe Way Back to the Town\n\n{FIRST}"
    assert reflow(text) == f"{FIRST}\n\n{BREAK}\n\n{poem}\n\n{SECOND}\n\n{BREAK}\n\n{FIRST}"


def test_a_text_without_punctuation_has_no_headings():
    assert reflow("one short line\n\nand another") == "one short line\n\nand another"


def test_an_epub_is_read_in_the_order_of_its_spine_without_notes(tmp_path):
    first = (
        '<h1>Who is <i>he</i>?</h1><p>He was a mil<span epub:type="pagebreak" title="2"/>ler&#8217;s\n'
        '  <em>son</em>.<a epub:type="noteref" href="#n">1</a></p>'
        '<aside epub:type="footnote"><aside>Or</aside><p>not.</p></aside>'
    )
    second = (
        '<p>A line,<a href="#m">2</a><br/>and a <a href="#p">2</a><sup>nd</sup>. '
        '<sup><a href="#o">3</a></sup></p>'
    )
    path = write_epub(tmp_path / "book.epub", [first, second])
    assert read_book(path) == f"{BREAK}\n\nHe was a miller’s son.\n\nA line,\nand a 2nd."


def test_a_book_that_cannot_be_read_is_refused_with_the_cause(tmp_path, monkeypatch):
    lock = '<encryption><CipherReference URI="OPS/text/part%200.xhtml"/></encryption>'
    write_epub(tmp_path / "locked.epub", ["<p>Words.</p>"], encryption=lock)
    write_epub(tmp_path / "large.epub", ["<p>Words.</p>" * 1000])
    for name, content in {"broken.epub": b"PK", "book.pdf": b"%PDF", "empty.txt": b"\n* * *\n"}.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(book, "MAX_BYTES", 5000)
    causes = {
        "locked.epub": "encrypted",
        "large.epub": "larger than the limit",
        "broken.epub": "not a readable EPUB",
        "absent.epub": "Cannot read",
        "book.pdf": "neither plain text nor an EPUB",
        "empty.txt": "no sentences",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}|{cause}.*{name}"):
            read_book(tmp_path / name)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. J. R. Hale paid $3.50 at 9 a.m. on Monday.", "So did I.", "Why?"],
        ["‘Who is there?’ asked the king.", "‘It is I!’", "(Nobody came.)"],
        ["„Wer ist da?“ fragte er.", "»Ich.«", "Es war z.B. spät."],
        ["Il cria.", "« Qui est là ? »", "Personne ne répondit."],
        ["Nadie vino.", "¿Quién es?", "¡Yo!"],
        ["वह घर गया।", "फिर सो गया।"],
    ],
)
def test_sentences_keep_their_own_punctuation(sentences):
    assert pieces(" ".join(sentences)) == sentences


def test_dashes_note_marks_and_unspaced_scripts_part_words():
    assert pieces("So many--more than that.[12] Next, please.", Boundary.COMMA) == [
        "So many--",
        "more than that.",
        "Next,",
        "please.",
    ]
    assert pieces("他来了。「你好！」她说。") == ["他来了。", "「你好！」", "她说。"]


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("en", "1455", "fourteen fifty-five"),
        ("en", "1455", "one thousand four hundred and fifty-five"),
        ("en", "1455", "one thousand four hundred fifty-five"),
        ("en", "1905", "nineteen hundred and five"),
        ("en", "1,000,000", "a million"),
        ("en", "101", "one oh one"),
        ("en", "3.25", "three point two five"),
        ("en", "22nd", "twenty-second"),
        ("en", "3", "the third"),
        ("en", "1920s", "nineteen twenties"),
        ("en", "1914-18", "nineteen fourteen to eighteen"),
        ("en", "12:30", "twelve thirty"),
        ("en", "£5", "five pounds"),
        ("en", "$1", "one dollar"),
        ("en", "$3.50", "three dollars and fifty cents"),
        ("en", "40%", "forty percent"),
        ("en", "VIII", "the eighth"),
        ("en", "MIX", "MIX"),
        ("en", "St.", "Saint"),
        ("en", "St.", "Street"),
        ("en", "&", "and"),
        ("en", "exam- ple", "example"),
        ("en", "well- known", "well-known"),
        ("en", "9" * 40, " ".join(["nine"] * 40)),
        ("de", "1455", "vierzehnhundertfünfundfünfzig"),
        ("de", "3.", "dritten"),
        ("es", "200", "doscientas"),
        ("fr", "12 000", "douze mille"),
        ("ru", "2", "двумя"),
        ("xx", "12", "12"),
    ],
)
def test_the_audio_chooses_the_reading(language, written, spoken):
    text = f"Before it came {written} and _after_[1] it nothing."
    words = split_words(text)
    choose_readings(words, letters(f"an aside before it came {spoken} and after it nothing"), language)
    assert normalized(text, words) == f"Before it came {spoken} and after it nothing."
