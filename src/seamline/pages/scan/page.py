"""The page of a scan: one file, with each recording's waveform and the seconds around each of its seams."""

import base64
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from seamline.audio.decode import Block, blocks, sample_rate
from seamline.audio.pcm import encode_flac, headroom_gain, peak, to_int16
from seamline.audio.spans import cut_out, frames_of
from seamline.errors import BadAudio, InputError
from seamline.pages.report.playable import MAX_BYTES, MAX_SAMPLES

REACH_S = 3
_FILE_BARS, _CLIP_BARS = 600, 200
_OWN, _REPORTS = files(__package__), files("seamline.pages.report") / "assets"


def render(results: Sequence[dict[str, Any]], threshold: float) -> str:
    rates = [sample_rate(Path(result["file"])) for result in results]
    carried = _carried(results, rates)
    recordings = [
        _recording(result, rate, [seam for file, seam in carried if file == index])
        for index, (result, rate) in enumerate(zip(results, rates, strict=True))
    ]
    scripts = (_REPORTS / "dom.js", _REPORTS / "player.js", _OWN / "page.js")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string((_OWN / "page.html.j2").read_text("utf-8")).render(
        style=(_REPORTS / "report.css").read_text("utf-8"),
        scripts=[each.read_text("utf-8") for each in scripts],
        recordings=recordings,
        seams=sum(len(result["seams"]) for result in results),
        carried=len(carried),
        threshold=threshold,
    )


def _carried(results: Sequence[dict[str, Any]], rates: Sequence[int]) -> list[tuple[int, int]]:
    """The likeliest seams, as many as the report's limits allow, by their file's place and their own."""
    places = [(file, seam) for file, result in enumerate(results) for seam in range(len(result["seams"]))]
    places.sort(key=lambda place: -results[place[0]]["seams"][place[1]]["p_edit"])
    # FLAC in base64 stays under the two bytes of each sample.
    sizes = np.cumsum([2 * REACH_S * rates[file] * 2 for file, _ in places])
    return places[: min(MAX_SAMPLES, int((sizes <= MAX_BYTES).sum()))]


def _recording(result: dict[str, Any], rate: int, carried: list[int]) -> dict[str, Any]:
    """Read the file once more, keeping only its peaks and the clips."""
    seams, seconds = [dict(seam) for seam in result["seams"]], result["duration_s"]
    times = [seams[index]["time_s"] for index in carried]
    spans = [frames_of(max(0, time - REACH_S), min(seconds, time + REACH_S), rate) for time in times]
    peaks = np.zeros(_FILE_BARS, np.float32)

    def outlined() -> Iterator[Block]:
        done = 0
        for samples, _ in blocks(Path(result["file"])):
            _raise_bars(peaks, samples, done, max(1, round(seconds * rate)))
            done += len(samples)
            yield samples, rate

    for place, clip in cut_out(outlined(), spans):
        if isinstance(clip, BadAudio):
            raise InputError(f"{result['file']} changed while it was scanned: {clip.message}")
        seams[carried[place]]["clip"] = _clip(*clip, min(times[place], REACH_S))
    return {"file": result["file"], "seconds": seconds, "outline": _outline(peaks), "seams": seams}


def _clip(samples: np.ndarray, rate: int, seam_s: float) -> dict[str, Any]:
    peaks = np.zeros(_CLIP_BARS, np.float32)
    _raise_bars(peaks, samples, 0, len(samples))
    flac = base64.b64encode(encode_flac(to_int16(samples * headroom_gain(peak(samples))), rate)).decode()
    return {"seconds": len(samples) / rate, "seam_s": seam_s, "outline": _outline(peaks), "flac": flac}


def _raise_bars(peaks: np.ndarray, samples: np.ndarray, start: int, frames: int) -> None:
    bars = np.minimum((start + np.arange(len(samples))) * len(peaks) // frames, len(peaks) - 1)
    np.maximum.at(peaks, bars, np.abs(samples))


def _outline(peaks: np.ndarray) -> str:
    return base64.b64encode((255 * peaks / max(peaks.max(), 1e-9)).astype(np.uint8).tobytes()).decode()
