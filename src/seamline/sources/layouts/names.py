"""What other people call the columns that we know."""

from seamline.io.tables.delimited import folded, has_all

FILES = (
    *("file_name", "file", "path", "file_path", "audio", "audio_file", "audio_path", "audio_filepath"),
    *("wav", "wav_file", "wav_path", "wav_filename"),
)
IDS = ("id", "utterance_id", "utt_id", "utt", "key", "audio_id", "file_id", "clip", "clip_id", "name")
TEXTS = ("text", "sentence", "transcription", "transcript", "txt", "raw_text", "normalized_text", "utterance")
SPEAKERS = ("speaker", "speaker_id", "speaker_name", "client_id", "spk_id", "spk", "user_id")
_TIMES = (("start", "end"), ("start_time", "end_time"), ("begin", "end"), ("onset", "offset"))


def usual(names: tuple[str, ...], columns: list[str]) -> list[str]:
    """The columns that go by one of these names, the likeliest first."""
    return [column for name in names for column in columns if folded(column) == folded(name)]


def text_columns(columns: list[str]) -> list[str]:
    """The columns that hold the words of a sample, of a part, or of a part's whole recording."""
    names = (*TEXTS, "text_normalized", "text_original", "raw_transcription")
    sided = [name + side for name in names for side in ("", "A", "B")]
    return usual((*sided, *(f"source_{name}" for name in sided)), columns)


def usual_columns(header: list[str], segments: bool) -> dict[str, str]:
    """Our name -> the table's. Without `segments`, times may just say where a file was cut from."""
    columns = {
        ours: found[0]
        for ours, names in (("file_name", FILES), ("text", TEXTS), ("speaker", SPEAKERS))
        if not has_all([ours], header) and (found := usual(names, header))
    }
    times = next((usual(pair, header) for pair in _TIMES if has_all(pair, header)), None)
    if times and segments and not has_all(["start_s"], header):
        columns |= {"start_s": times[0], "end_s": times[1]}
    return columns
