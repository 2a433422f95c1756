import pytest

from seamline.errors import InputError
from seamline.seams.order import order_parts, order_wildcard
from support import cli, speech, write_audio


@pytest.mark.parametrize(
    ("listed", "joined"),
    [
        ("1 10 2 2a", "1 2 2a 10"),
        ("2b 2.1 2a 2 1.10 1.9", "1.9 1.10 2 2a 2b 2.1"),
        ("line1 Line_10 line2", "line1 line2 Line_10"),
        ("s1t10 s1t2 s10t1 s2t1", "s1t2 s1t10 s2t1 s10t1"),
        ("intro 1 10 2 end", "intro 1 2 10 end"),
        ("bo1 ann1 bo2 jingle ann2", "bo1 ann1 bo2 jingle ann2"),
    ],
)
def test_numbered_parts_go_in_natural_order_and_named_ones_stay(listed, joined):
    assert order_parts(listed.split()) == joined.split()


def test_an_unclear_order_is_refused():
    with pytest.raises(InputError, match="Part 10 is listed before part 2"):
        order_parts(["1", "10", "jingle", "2"])


@pytest.fixture
def files(tmp_path):
    def named(numbers):
        return [tmp_path / f"part{number}.wav" for number in numbers.split()]

    for seed, path in enumerate(named("1 2 2a 10")):
        write_audio(path, speech(0.3, seed))
    return named


@pytest.mark.parametrize("listed", ["1 10 2 2a", "10 1 2a 2"])  # in the C locale, and in an English one
def test_join_puts_a_wildcards_files_in_order(files, tmp_path, listed):
    def joined(numbers, *flags):
        run = cli("join", *files(numbers), "-o", tmp_path / "out.wav", *flags)
        return (tmp_path / "out.wav").read_bytes(), run.err

    take, said = joined(listed)
    assert "part1.wav, part2.wav, part2a.wav, part10.wav" in said
    assert (take, "") == joined("1 2 2a 10")
    assert take != joined(listed, "--keep-order")[0]


@pytest.mark.parametrize("listed", ["10 2", "1 10 2", "2a 10 2 1", "1 10 2 2 2a"])
def test_join_keeps_an_order_that_somebody_chose(files, listed):
    assert order_wildcard(files(listed)) == files(listed)
