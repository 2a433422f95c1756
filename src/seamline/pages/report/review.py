"""A page beside the release, for hearing what lies on both sides of each threshold.

It holds rejected audio, which is why it is no part of the release.
"""

import base64
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from seamline.audio import pcm
from seamline.engine.audio import load_audio
from seamline.engine.runner import Engine
from seamline.engine.store import write_atomically
from seamline.io.canonical import fingerprint
from seamline.pages.report.plots import draw
from seamline.pages.report.thresholds import tested, threshold_plot
from seamline.pipeline.samples import REJECTION, Samples, Working
from seamline.pipeline.stage import Output, Stage
from seamline.stages.clean import dedupe, filter
from seamline.stages.clean.normalize import UNNORMALIZED
from seamline.stages.clean.rules import shown

SUFFIX = ".review.html"
EACH_SIDE, LONGEST_S = 5, 20
_MARK = b"<!doctype html><!-- Seamline review page -->"
_ASSETS = files(__package__) / "assets"


class Pick(NamedTuple):
    place: int
    side: str | None  # None for every part
    label: str


def _sides(samples: Samples, test: filter.Test) -> Iterator[tuple[str, list[Pick], list[Pick]]]:
    """For each threshold, the values nearest to it that pass, and those that fail."""
    count, sides = len(samples), list(samples.sample_type.parts)
    values = [value for column in test.columns for value in samples[column]]
    fails = np.zeros(len(values), bool)
    fails[[place for place, _ in test.rule.faults(values)]] = True

    def pick(at: int) -> Pick:
        column = test.columns[at // count]
        own = sides[at // count] if len(test.columns) > 1 else column[-1] if column[-1] in sides else None
        return Pick(at % count, own, f"{column} = {'null' if values[at] is None else shown(values[at])}")

    def picks(order: np.ndarray, wanted: np.ndarray) -> list[Pick]:
        return [pick(int(at)) for at in order[wanted[order]][:EACH_SIDE]]

    numbers = np.array(values, dtype=np.float64) if test.rule.bounds else np.empty(0)
    for name, bound, beyond in (("minimum", test.rule.min, np.less), ("maximum", test.rule.max, np.greater)):
        if bound is not None:
            order = np.argsort(np.abs(numbers - bound), kind="stable")
            passing, failing = ~fails & ~np.isnan(numbers), beyond(numbers, bound)
            yield f"Nearest to the {name} of {shown(bound)}", picks(order, passing), picks(order, failing)
    if not test.rule.bounds:
        order = np.random.default_rng(int(fingerprint(test.name)[:8], 16)).permutation(len(values))
        yield "Drawn at random", picks(order, ~fails), picks(order, fails)


def _copies(samples: Samples) -> tuple[str, list[Pick], list[Pick]]:
    overlaps, originals, uids = samples.numbers(dedupe.OVERLAP), samples["duplicate_of"], samples["uid"]
    least = [int(at) for at in np.argsort(overlaps, kind="stable")[:EACH_SIDE] if originals[at]]
    kept = [Pick(uids.index(originals[at]), None, "the original") for at in least]
    return (
        "The copies that overlap least",
        kept,
        [Pick(at, None, f"{overlaps[at]:.0%} repeats") for at in least],
    )


class Review(Stage[None]):
    on = "found"
    verified = ()  # it adds nothing to the release

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, folder = self.output(), self.context.output
        path = folder.with_name(folder.name + SUFFIX)
        sections = list(self._sections(samples, engine))
        if path.is_dir() or (path.exists() and not path.read_bytes().startswith(_MARK)):
            out.summary.notes += [f"{path} is not a review page, so none was written there."] * bool(sections)
        elif sections:
            write_atomically(path, _MARK + _page(samples.record.provenance.recipe["name"], sections).encode())
            out.summary.values["review"] = str(path)
        else:
            path.unlink(missing_ok=True)  # an earlier build's, with audio that may since have been withdrawn
        return out

    def _sections(self, samples: Samples, engine: Engine) -> Iterator[dict[str, Any]]:
        for test in filter.applied(samples):
            seen = tested(samples)
            groups = [_group(seen, engine, *side) for side in _sides(seen, test)]
            plot = _address("image/svg+xml", draw(threshold_plot(samples, test)))
            yield {"title": test.title, "plot": plot, "groups": groups}
        if "dedupe" in samples.record.provenance.recipe and any(samples["duplicate_of"]):
            yield {
                "title": "Duplicates",
                "plot": None,
                "groups": [_group(samples, engine, *_copies(samples))],
            }


def _group(samples: Samples, engine: Engine, title: str, *columns: Sequence[Pick]) -> dict[str, Any]:
    entries = ([_entry(samples, engine, pick) for pick in picks] for picks in columns)
    return {"title": title, "rows": list(zip_longest(*entries))}


def _entry(samples: Samples, engine: Engine, pick: Pick) -> dict[str, Any]:
    one, players = samples.take([pick.place]), []
    for side, member in samples.sample_type.parts.items():
        if pick.side in (None, side):
            stored = one[UNNORMALIZED][0] or one[Working(member)][0]
            audio, rate = load_audio(engine.store, stored["ref"])
            flac = pcm.encode_flac(pcm.to_int16(audio[: LONGEST_S * rate]), rate)
            where = (
                f"{one[f'file{side}'][0]}, from {one[f'start{side}'][0] / one[f'file_rate{side}'][0]:.1f} s"
            )
            players.append(
                {"where": where, "text": one[f"text{side}"][0], "audio": _address("audio/flac", flac)}
            )
    return {"uid": one["uid"][0], "label": pick.label, "rejection": one[REJECTION][0], "players": players}


def _address(media: str, data: bytes) -> str:
    return f"data:{media};base64,{base64.b64encode(data).decode()}"


def _page(name: str, sections: list[dict[str, Any]]) -> str:
    import jinja2

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template, style = ((_ASSETS / name).read_text("utf-8") for name in ("review.html.j2", "report.css"))
    return environment.from_string(template).render(
        name=name, sections=sections, style=style, longest=LONGEST_S
    )
