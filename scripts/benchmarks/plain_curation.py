"""What a user would write to curate a recording: `plain_curation.py RECORDING WHISPER OUTPUT N`.

Silero cuts it, faster-whisper transcribes (WHISPER is a converted model), GE2E tells the voices apart and
DNSMOS scores every Nth clip. It prints the clips, and the CPU seconds that DNSMOS took.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

RATE = 16_000
DISTANCES = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35)  # between voices. Each clip gets a speaker for each


def main(recording: str, whisper: str, output: str, every: str) -> None:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    one_thread = onnxruntime.SessionOptions()  # idle threads spin, which would count against this script
    one_thread.intra_op_num_threads = one_thread.inter_op_num_threads = 1
    import torch
    from faster_whisper import WhisperModel
    from resemblyzer import VoiceEncoder, preprocess_wav
    from silero_vad import get_speech_timestamps, load_silero_vad
    from sklearn.cluster import AgglomerativeClustering

    torch.set_num_threads(1)
    wave = soundfile.read(recording, dtype="float32")[0]
    # With Silero's default of 100 ms, clips would be phrases, and each costs Whisper a whole window.
    found = get_speech_timestamps(
        torch.from_numpy(wave),
        load_silero_vad(onnx=True),
        max_speech_duration_s=20,
        min_silence_duration_ms=500,
    )
    clips = [wave[clip["start"] : clip["end"]] for clip in found]
    model, encoder = (
        WhisperModel(whisper, "cpu", compute_type="int8", cpu_threads=1),
        VoiceEncoder("cpu", False),
    )
    vectors = np.stack([encoder.embed_utterance(preprocess_wav(clip)) for clip in clips])
    clustering = partial(AgglomerativeClustering, None, metric="cosine", linkage="average")
    voices = np.transpose([clustering(distance_threshold=at).fit_predict(vectors) for at in DISTANCES])
    for number, (row, clip, speakers) in enumerate(zip(found, clips, voices.tolist(), strict=True)):
        segments, _ = model.transcribe(
            clip, language="en", beam_size=1, temperature=0, without_timestamps=True
        )
        row |= {"text": "".join(segment.text for segment in segments), "speakers": speakers}
        soundfile.write(Path(output, f"{number}.flac"), clip, RATE)

    loading = time.process_time()
    onnxruntime.InferenceSession = partial(onnxruntime.InferenceSession, sess_options=one_thread)
    from speechmos import dnsmos

    dnsmos.run(clips[0], RATE)  # loads the model
    start = time.process_time()
    for row, clip in list(zip(found, clips, strict=True))[:: int(every)]:
        row["dnsmos"] = float(dnsmos.run(clip, RATE)["ovrl_mos"])
    print(
        json.dumps({"clips": found, "loading_s": start - loading, "scoring_s": time.process_time() - start})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
