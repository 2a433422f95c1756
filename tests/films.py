"""Small videos with one or more audio tracks."""

from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.stream import Disposition

from seamline.audio.pcm import resample, to_int16
from support import RATE


@dataclass
class Sound:
    """A track. `pieces` maps a time on the clock to the samples that start there."""

    pieces: dict
    language: str | None = None
    flag: str | None = None


def write_film(path, *sounds, codec="flac", video="mpeg4", rate=RATE, start_s=0, container=None):
    """The picture starts at `start_s`, which a player shows as 0."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format=container) as file:
        picture = video and file.add_stream(video, 25, width=16, height=16)
        streams = [file.add_stream(codec, rate, layout="mono") for _ in sounds]
        for stream, sound in zip(streams, sounds, strict=True):
            stream.metadata.update({"language": sound.language} if sound.language else {})
            stream.disposition = Disposition[sound.flag].value if sound.flag else 0
        packets = []
        for stream, sound in zip(streams, sounds, strict=True):
            stream.codec_context.open()
            size = stream.codec_context.frame_size or 320
            for time, samples in sound.pieces.items():
                pcm = to_int16(resample(samples, RATE, rate))
                pcm = np.pad(pcm, (0, -len(pcm) % size))
                for at in range(0, len(pcm), size):
                    frame = av.AudioFrame.from_ndarray(pcm[None, at : at + size], "s16", "mono")
                    frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
                    frame.pts = round((start_s + time) * rate) + at
                    packets += stream.encode(frame)
            packets += stream.encode()
        if picture:
            seconds = max(
                time + len(piece) / RATE for sound in sounds for time, piece in sound.pieces.items()
            )
            frame = av.VideoFrame.from_ndarray(np.zeros((24, 16), np.uint8), "yuv420p")
            for number in range(0, int(25 * seconds), 5):
                frame.pts, frame.time_base = 25 * start_s + number, Fraction(1, 25)
                packets += picture.encode(frame)
            packets += picture.encode()
        file.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path
