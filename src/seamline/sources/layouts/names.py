"""What other people call the columns that we know."""

from seamline.io.tables.delimited import folded

FILES = (
    *("file_name", "file", "path", "file_path", "audio", "audio_file", "audio_path", "audio_filepath"),
    *("wav", "wav_file", "wav_path", "wav_filename"),
)
TEXTS = ("text", "sentence", "transcription", "transcript", "txt", "normalized_text", "utterance")
SPEAKERS = ("speaker", "speaker_id", "speaker_name", "client_id", "spk_id", "spk")


def usual(names: tuple[str, ...], columns: list[str]) -> list[str]:
    """The columns that go by one of these names, the likeliest first."""
    return [column for name in names for column in columns if folded(column) == folded(name)]
