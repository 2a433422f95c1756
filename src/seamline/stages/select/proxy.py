"""The proxy: a cheap guess at a join's quality, used only to spread the selection over the whole range."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from seamline.engine.runner import Engine
from seamline.fields import Field
from seamline.io.markup import code
from seamline.pipeline.checks import CustomCheck, DeepEvidence, Evidence
from seamline.pipeline.findings import is_numeric, listing, recomputed
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.release import names
from seamline.release.format import Select
from seamline.sample_types import SampleType
from seamline.stages.select.stage import SelectByProxy, numeric_column, ranked_candidates
from seamline.versions.previous import Previous

PROXY = Field(
    "proxy",
    "number",
    "A heuristic for how well the parts join: a weighted sum of standardized measurements. It guides "
    "selection, and is not a label.",
)
# Each place takes the first of its fields that the build has: a head's, else the model-free one.
_PLACES = [
    (("spk_sim",), 2.0),
    (("d_tempo", "d_syllable_rate"), -0.7),
    (("d_chunk", "d_run_length"), -0.7),
    (("d_dflu", "d_filler_rate"), -0.4),
    (("level_db",), -0.6),
]


def is_difference(name: str) -> bool:
    """A difference counts by its size, whichever its sign."""
    return name.startswith("d_") or name == "level_db"


Values = Sequence[float | None]
Moments = list[float] | None  # a mean and a deviation; None for a constant


def _term(name: str, values: Values) -> np.ndarray:
    array = np.array(values, dtype=np.float64)
    return np.abs(array) if is_difference(name) else array


def moments(name: str, values: Values) -> Moments:
    """A term's mean and population standard deviation. None if it is constant."""
    term = _term(name, values)
    known = term[~np.isnan(term)]
    varies = len(known) and np.ptp(known) > 1e-12 * max(1, np.abs(known).max())
    return [float(known.mean()), float(known.std())] if varies else None


def proxies(
    columns: Mapping[str, Values], weights: Mapping[str, float], previous: Previous | None = None
) -> tuple[list[float], dict[str, Moments]]:
    """The proxies and their moments, inherited if there are any. A null or constant term adds 0."""
    frozen = previous.frozen.get("proxy", {}) if previous else {}
    used = {
        name: frozen[name] if name in frozen else moments(name, columns[name]) for name in sorted(weights)
    }
    total = np.zeros(len(next(iter(columns.values()))))
    for name, pair in used.items():
        if pair:
            total += np.nan_to_num(weights[name] * (_term(name, columns[name]) - pair[0]) / pair[1])
    return list(total.tolist()), used


def formula(weights: Mapping[str, float]) -> str:
    terms = []
    for name, weight in weights.items():
        value = f"|{code(name)}|" if is_difference(name) else code(name)
        terms.append(f"{'−' if weight < 0 else '+'} {abs(weight):g} z({value})")
    return " ".join(terms).removeprefix("+ ")


def _check(release: DeepEvidence) -> Iterator[str]:
    weights = Select.model_validate(release.recipe["select"]).weights
    if not weights:
        yield f"{names.CANDIDATES}: its proxy cannot be recomputed: {names.RECIPE} gives no weights"
    elif absent := [name for name in (*weights, PROXY.name) if not is_numeric(release.candidates, name)]:
        yield (
            f"{names.CANDIDATES}: lacks the numeric columns {listing(absent)}, by which "
            f"{names.RECIPE} selects"
        )
    else:
        ranked = ranked_candidates(release, *weights, PROXY.name)
        with np.errstate(all="ignore"):
            expected, _ = proxies(
                {name: ranked[name].to_numpy() for name in weights}, weights, release.context.previous
            )
        yield from recomputed(PROXY.name, ranked["uid"].to_pylist(), ranked[PROXY.name].to_pylist(), expected)


class Proxy(Stage[None]):
    owned_keys = ("select.weights",)
    verified = CustomCheck(_check, "Computing the proxy again gives the same values.")

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return [PROXY]

    def reads(self) -> Iterable[str] | None:
        return self._weights

    @property
    def _weights(self) -> dict[str, float] | None:
        select = self.context.settings(SelectByProxy)
        return select.weights if select else None

    @classmethod
    def inherit(cls, release: Evidence, state: Previous) -> Previous:
        if state.refit or release.context.previous:  # a later version stores its moments
            return state
        weights = release.recipe["select"].get("weights") or {}
        ranked = ranked_candidates(release, *weights)
        return state.freezing(proxy={name: moments(name, ranked[name].to_pylist()) for name in weights})

    def run(self, samples: Samples, engine: Engine) -> Output:
        weights = self._weights or {
            next(name for name in place if name in samples.fields): weight for place, weight in _PLACES
        }
        for name in weights:
            numeric_column(samples, name, "select.weights")
        # A recipe may weigh in any column, even one that gives away what the results predict.
        honest = all(samples.fields[name].role == "sensor" for name in weights)
        previous = samples.context.previous
        values, used = proxies({name: samples[name] for name in weights}, weights, previous)
        out = self.output({replace(PROXY, role="sensor") if honest else PROXY: values})
        out.provenance.recipe["select"] = {"weights": dict(weights)}
        out.provenance.facts = {"frozen": {"proxy": used}} if previous else {}
        over = "the first version's" if previous and not previous.refit else "the"
        out.card.method.append(
            f"**Proxy.** `proxy` = {formula(weights)}, with z over {over} candidates. "
            "A null or constant term adds 0."
        )
        return out
