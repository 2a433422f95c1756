from seamline.sample_types import CLIPS, TRANSITIONS


def test_audio_and_text_come_first_and_the_rest_keep_their_order():
    clips = ["uid", "split", "text", "rms_db", "speaker", "cues", "clap", "audio"]
    assert CLIPS.viewer_order(clips) == ["audio", "text", "speaker", "uid", "split", "rms_db", "cues", "clap"]
    pairs = ["uid", "task", "textA", "textB", "text", "partA", "partB", "concat"]
    assert TRANSITIONS.viewer_order(pairs) == [
        "concat",
        "partA",
        "partB",
        "textA",
        "textB",
        "uid",
        "task",
        "text",
    ]
