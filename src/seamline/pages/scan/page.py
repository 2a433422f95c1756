"""The page of a scan, with each recording's waveform and the seconds around each of its seams."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from seamline.audio.decode import Block, blocks, sample_rate
from seamline.audio.pcm import encode_flac, headroom_gain, peak, to_int16
from seamline.audio.spans import cut_out, frames_of
from seamline.errors import BadAudio, InputError
from seamline.pages.common.bundle import bundle
from seamline.pages.scan.wording import BLIND_SPOTS, clock, place

REACH_S = 3
MAX_EMBEDDED_BYTES = 64_000_000  # a larger page is slow to open
_CLIP_BARS, _BARS_PER_S, _FEWEST_BARS, _MOST_BARS = 200, 20, 600, 50_000
_SCRIPTS = ("common/dom.js", "common/keys.js", "common/player.js", "timeline.js", "page.js")
_STYLES = ("common/base.css", "common/player.css", "page.css")


class _ClipStore:
    """Clips are embedded in the page until it is full. The rest go into a folder beside it."""

    def __init__(self, page: Path) -> None:
        self.folder = page.with_name(f"{page.stem}.audio")
        self.embedded_bytes = self.in_folder = 0
        for earlier in self.folder.glob("seam-[0-9]*.flac"):
            earlier.unlink()

    def url(self, flac: bytes) -> str:
        encoded = base64.b64encode(flac).decode()
        if self.embedded_bytes + len(encoded) <= MAX_EMBEDDED_BYTES:
            self.embedded_bytes += len(encoded)
            return f"data:audio/flac;base64,{encoded}"
        self.in_folder += 1
        name = f"seam-{self.in_folder}.flac"
        self.folder.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(flac)
        return quote(f"{self.folder.name}/{name}")


def write_page(path: Path, results: Sequence[dict[str, Any]], threshold: float) -> None:
    clips = _ClipStore(path)
    recordings = [_recording(result, clips) for result in results]
    page = bundle(
        str(__package__),
        _SCRIPTS,
        _STYLES,
        recordings,
        seams=sum(len(result["seams"]) for result in results),
        threshold=threshold,
        blind_spots=BLIND_SPOTS,
        clips=clips,
    )
    path.write_text(page, encoding="utf-8")


def _recording(result: dict[str, Any], clips: _ClipStore) -> dict[str, Any]:
    """Read the file once more, keeping only its peaks and the clips."""
    path, seconds = Path(result["file"]), result["duration_s"]
    rate, times = sample_rate(path), [seam["time_s"] for seam in result["seams"]]
    # Formatted here, so that the page rounds as the terminal does.
    seams = [seam | {"clock": place(seam), "figure": f"{seam['p_edit']:.2f}"} for seam in result["seams"]]
    spans = [frames_of(max(0, time - REACH_S), min(seconds, time + REACH_S), rate) for time in times]
    peaks = np.zeros(int(np.clip(_BARS_PER_S * seconds, _FEWEST_BARS, _MOST_BARS)), np.float32)

    def outlined() -> Iterator[Block]:
        done = 0
        for samples, _ in blocks(path):
            _raise_bars(peaks, samples, done, max(1, round(seconds * rate)))
            done += len(samples)
            yield samples, rate

    for index, clip in cut_out(outlined(), spans):
        if isinstance(clip, BadAudio):
            raise InputError(f"{result['file']} changed while it was scanned: {clip.message}")
        seams[index]["clip"] = _clip(*clip, min(times[index], REACH_S), clips)
    return {
        "file": result["file"],
        "seconds": seconds,
        "clock": clock(seconds),
        "outline": _outline(peaks),
        "seams": seams,
    }


def _clip(samples: np.ndarray, rate: int, seam_s: float, clips: _ClipStore) -> dict[str, Any]:
    peaks = np.zeros(_CLIP_BARS, np.float32)
    _raise_bars(peaks, samples, 0, len(samples))
    url = clips.url(encode_flac(to_int16(samples * headroom_gain(peak(samples))), rate))
    return {"seconds": len(samples) / rate, "seam": seam_s, "outline": _outline(peaks), "url": url}


def _raise_bars(peaks: np.ndarray, samples: np.ndarray, start: int, frames: int) -> None:
    bars = np.minimum((start + np.arange(len(samples))) * len(peaks) // frames, len(peaks) - 1)
    np.maximum.at(peaks, bars, np.abs(samples))


def _outline(peaks: np.ndarray) -> str:
    return base64.b64encode((255 * peaks / max(peaks.max(), 1e-9)).astype(np.uint8).tobytes()).decode()
