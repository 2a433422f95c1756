"""Decode a compressed file or a video with PyAV, on the container's clock."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from seamline.audio.tracks import Track, choose_track
from seamline.audio.window import Window
from seamline.errors import BadAudio

BLOCK_FRAMES = 1 << 17
MAX_GAPS_S = 7_200  # in all. A garbled timestamp would otherwise ask for years of silence

Channels = tuple[np.ndarray, int]  # a row for each channel, in the codec's own sample format, and the rate

_OPTIONS = {
    # Self-contained formats only: a playlist would have FFmpeg open other files and hosts.
    "format_whitelist": "aac,ac3,amr,ape,asf,avi,caf,dsf,dss,dts,dv,eac3,flac,flv,live_flv,loas,matroska,mlp,"
    "mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nut,ogg,oma,qcp,rm,shn,sox,tak,truehd,tta,voc,w64,wtv,wv",
    "protocol_whitelist": "none",
    # In a stream with no index, a track that starts late is found only by reading up to it.
    "analyzeduration": str(120 * 10**6),
    "probesize": str(100 * 2**20),
}
# A capture of these starts and ends wherever the recorder did, also inside a frame.
_BROADCASTS = ("mpegts", "mpeg", "wtv")
# Lossy codecs pad and trim a frame or two at each end.
_LOSSY_SLACK_S = 0.15
# In these FFmpeg skips a damaged stretch, and only the next frame's time shows it.
_GAP_IS_DAMAGE_S = {"flac": 0.001, "asf": 0.25}
# Timestamps are rounded, and a live recorder's jitter. A smaller difference from them is left alone.
_START_SLACK_S, _SLACK_S = 0.01, 0.05
_RESTART_S = 1  # a clock that goes back further has started again, as where captures were joined


@contextmanager
def _opened(file: Window) -> Iterator[Any]:
    import av

    # Before 19, which Python 3.11 cannot have, PyAV fails on a tag that is not UTF-8 unless told otherwise.
    tags: Any = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
    try:
        container = av.open(file, "r", container_options=_OPTIONS, **tags)  # type: ignore[call-overload]
    except av.FFmpegError:
        raise BadAudio("undecodable: not a whole file in an audio format that we read") from None
    with container:
        if not container.streams.audio:
            raise BadAudio("undecodable: it has no audio track")
        try:
            yield container
        except av.FFmpegError as error:
            raise BadAudio(f"corrupt or truncated: {error.strerror}") from None


def _track(stream: Any) -> Track:
    from av.stream import Disposition

    codec, tags = stream.codec_context, {key.lower(): value for key, value in stream.metadata.items()}
    aside = Disposition.comment | Disposition.visual_impaired | Disposition.descriptions
    title = " ".join(tags.get(key, "") for key in ("title", "name", "handler_name"))
    return Track(
        codec.sample_rate if codec else 0,
        codec.channels if codec else 0,
        None if tags.get("language") == "und" else tags.get("language"),
        bool(stream.disposition & Disposition.default),
        bool(stream.disposition & aside or re.search("(?i)commentary|descripti(on|ve)", title)),
        bool(codec and any(channel.name == "LFE" for channel in codec.layout.channels)),
    )


def tracks(file: Window) -> list[Track]:
    with _opened(file) as container:
        return [_track(stream) for stream in container.streams.audio]


def channel_blocks(file: Window, track: int | None, on_clock: bool) -> Iterator[Channels]:
    import av

    with _opened(file) as container:
        stream = container.streams.audio[choose_track(list(map(_track, container.streams.audio)), track)]
        # Frames are gathered inside FFmpeg: converting each small one costs as much as decoding it.
        pending, shape, clock, surplus = av.AudioFifo(), None, _Clock(stream, on_clock), 0
        for frame in _frames(stream):
            gap, rate = clock.gap_before(frame), frame.sample_rate
            now = (frame.format.name, frame.layout.name, rate)
            if shape and (now != shape or gap or pending.samples >= BLOCK_FRAMES):
                if pending.samples:
                    yield _channels(pending.read())
                pending = av.AudioFifo()
            for start in range(0, gap, BLOCK_FRAMES):
                yield np.zeros((frame.layout.nb_channels, min(BLOCK_FRAMES, gap - start)), np.float32), rate
            shape, frame.pts, surplus = now, None, surplus + max(0, -gap)
            pending.write(frame)
            if dropped := min(surplus, pending.samples):
                pending.read(dropped)
                surplus -= dropped
        if pending.samples:
            yield _channels(pending.read())
        if clock.position:
            _check_length(stream, clock.position, rate)


def _frames(stream: Any) -> Iterator[Any]:
    import av

    codec, container = stream.codec_context, stream.container
    if codec is None:
        raise BadAudio("undecodable: its audio track is in a codec that we do not read")
    # Without these, FFmpeg conceals a damaged frame and carries on.
    codec.options, codec.thread_count = {"err_detect": "crccheck+explode"}, 1
    if (container.format.name, codec.name) == ("caf", "alac"):
        codec.options |= {"flags2": "+skip_manual"}  # or it trims padding from a last packet that has none
    started, damage = False, None
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.FFmpegError as error:
            if container.format.name not in _BROADCASTS:
                raise
            damage = error if started else None
            continue
        if frames and damage:
            raise damage
        started = started or bool(frames)
        yield from frames


class _Clock:
    """Keeps a track's samples at the times that a player shows, where 0 is the first sound or picture."""

    def __init__(self, stream: Any, followed: bool) -> None:
        from av.stream import Disposition

        streams = stream.container.streams
        videos = [video for video in streams.video if not video.disposition & Disposition.attached_pic]
        self._other_starts = [
            max(0.0, float(other.start_time * other.time_base))  # below 0 is only a codec's priming
            for other in (*videos, *streams.audio)
            if other.index != stream.index and other.start_time is not None
        ]
        self._damage_s = None if videos else _GAP_IS_DAMAGE_S.get(stream.container.format.name)
        self._followed, self._origin, self._due, self._silence_s = followed, 0.0, 0.0, 0.0
        self.position = 0  # in samples, after the last frame

    def gap_before(self, frame: Any) -> int:
        """The samples of silence to put before a frame. Below 0, so many overlap what came before."""
        time, rate, gap = frame.time, frame.sample_rate, 0
        if self._damage_s:
            time = self._due if time is None else time
            if self.position and time and abs(time - self._due) > self._damage_s:  # 0 starts a further file
                raise BadAudio(f"corrupt: its frames jump from {self._due:.3f} s to {time:.3f} s")
            self._due = time + frame.samples / rate
        elif self._followed and time is not None:
            if not self.position:
                self._origin = min([time, *self._other_starts])
            late = time - self._origin - self.position / rate
            if late < -_RESTART_S:
                self._origin += late
            elif abs(late) > (_SLACK_S if self.position else _START_SLACK_S):
                gap, self._silence_s = round(late * rate), self._silence_s + max(0, late)
            if self._silence_s > MAX_GAPS_S:
                raise BadAudio(f"corrupt: its timestamps leave gaps of more than {MAX_GAPS_S} s in all")
        self.position += gap + frame.samples
        return gap


def _channels(frame: Any) -> Channels:
    raw = frame.to_ndarray()
    return raw if frame.format.is_planar else raw.reshape(frame.samples, -1).T, frame.sample_rate


def _check_length(stream: Any, frames: int, rate: int) -> None:
    """Hold a file to the length that it declares, where it really declares one."""
    container = stream.container.format.name
    declares = container in ("flac", "wv", "tta", "ape", "tak") or "mp4" in container
    if (declares or (container == "mp3" and stream.start_time)) and stream.duration:
        declared = float(stream.duration * stream.time_base)
        if declared - frames / rate > (0.5 / rate if container == "flac" else _LOSSY_SLACK_S):
            raise BadAudio(
                f"truncated or corrupt: it declares {declared:.3f} s and holds {frames / rate:.3f} s"
            )
