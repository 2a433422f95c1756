import numpy as np
import pytest
import soundfile
import soxr

from fakes.foreign import encoded
from seamline.audio.copies import find_copies, fingerprint
from seamline.audio.decode import decode
from support import RATE


def copies(*recordings):
    found = find_copies([fingerprint(*recording) for recording in recordings], lambda marks: marks)
    return {position: copy.of for position, copy in found.items()}


@pytest.fixture(scope="module")
def takes(data):
    paths = sorted((data / "speech/emodb/03").glob("*.flac"))
    assert len({path.name[:5] for path in paths}) < len(paths) / 2  # most sentences are read several times
    return [soundfile.read(path, dtype="float32") for path in paths]


def test_one_speakers_readings_of_one_sentence_are_not_copies(takes):
    assert copies(*takes) == {}


def test_altered_copies_name_their_original(takes):
    one, two, three, four = (samples for samples, _ in takes[:4])
    altered = [
        (one / 30, RATE),
        (soxr.resample(np.pad(two, 5000), RATE, 44_100), 44_100),
        (three[len(three) // 4 + 77 : -len(three) // 5], RATE),
        decode(encoded(0.7 * four[1234:], "MP3")),
        decode(encoded(0.7 * four, "OGG")),
    ]
    assert copies(*takes[:4], *altered) == {4: 0, 5: 1, 6: 2, 7: 3, 8: 3}


def test_a_copy_cut_elsewhere_is_found_and_a_small_overlap_is_not(takes):
    one, two, three = (samples for samples, _ in takes[:3])
    across = np.concatenate([one[len(one) // 3 :], two[: len(two) // 2]])
    mostly_new = np.concatenate([one[len(one) // 2 :], three])
    assert copies(*takes[:2], (across, RATE), (mostly_new, RATE)).keys() == {2}


def test_many_copies_all_name_the_first(takes):
    assert copies(*[takes[0]] * 30) == dict.fromkeys(range(1, 30), 0)


def test_silence_and_scraps_match_nothing():
    assert (
        copies() == copies(*[(np.zeros(length, np.float32), RATE) for length in (1, 900, RATE, RATE)]) == {}
    )
