"""How far people and models agree, where both rated the same samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Store
from seamline.fields import Row
from seamline.io import markup
from seamline.pipeline.checks import CustomCheck, DeepEvidence
from seamline.pipeline.findings import TOLERANCE, disagreements
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.release.ratings import JUDGE, consensus
from seamline.stats import alpha, kappa, spearman

MOST_PEOPLE_PAIRED = 10
_UNCOMPARED = ("why", "judge_raw")
Ratings = dict[str, list[Row]]  # by uid


def _compare(first: Ratings, second: Ratings, yes_or_no: bool) -> Row | None:
    pairs = [(consensus(first[uid]), consensus(second[uid])) for uid in sorted(first.keys() & second.keys())]
    if yes_or_no:
        pairs = [(str(a > 0.5), str(b > 0.5)) for a, b in pairs if 0.5 not in (a, b)]
    pairs = [(a, b) for a, b in pairs if a is not None and type(a) is type(b)]
    if not pairs:
        return None
    a, b = zip(*pairs, strict=True)
    if any(isinstance(answer, str) for answer in a):
        return {"n": len(pairs), "same": fmean(x == y for x, y in pairs), "kappa": kappa(a, b)}
    return {
        "n": len(pairs),
        "spearman": spearman(a, b),
        "mean_absolute_difference": fmean(abs(y - x) for x, y in pairs),
        "mean_difference": fmean(y - x for x, y in pairs),
    }


def _dimensions(ratings: Sequence[Row]) -> Iterator[tuple[str, dict[tuple[str, str], Ratings], bool]]:
    """Yield each dimension, its ratings by rater, and whether they are yes or no."""
    groups: dict[str, dict[tuple[str, str], Ratings]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    for rating in ratings:
        if rating["outcome"] == "ok" and rating["dimension"] not in _UNCOMPARED:
            name = rating["rater"] or "unnamed"
            if rating["source"] == "human":
                raters = [("people", "human"), ("person", name)]
            else:
                raters = [
                    (rating["source"], name if rating["origin"] == JUDGE else f"{name} ({rating['origin']})")
                ]
            for rater in raters:
                groups[rating["dimension"]][rater][rating["uid"]].append(rating)

    for dimension in sorted(groups, key=lambda name: (name != "score", name)):
        by_rater = groups[dimension]
        values = {
            rating["value"] for by_uid in by_rater.values() for given in by_uid.values() for rating in given
        }
        yield dimension, by_rater, dimension != "score" and values <= {0, 1}


def reliability(ratings: Sequence[Row]) -> list[Row]:
    """For each dimension that two people rated on one sample: Krippendorff's alpha over all the people."""
    rows = []
    for dimension, by_rater, _ in _dimensions(ratings):
        people, units = [rater for rater in sorted(by_rater) if rater[0] == "person"], defaultdict(list)
        for rater in people:
            for uid, given in by_rater[rater].items():
                if (answer := consensus(given)) is not None:
                    units[uid].append(answer)
        if shared := [units[uid] for uid in sorted(units) if len(units[uid]) > 1]:
            numeric = not any(isinstance(answer, str) for pair in shared for answer in pair)
            figure = alpha(shared, numeric=numeric)
            rows.append({"dimension": dimension, "raters": len(people), "n": len(shared), "alpha": figure})
    return rows


def agreement(ratings: Sequence[Row]) -> list[Row]:
    """For each dimension: the people's consensus against each model, and the busiest people in pairs."""
    rows = []
    for dimension, by_rater, yes_or_no in _dimensions(ratings):
        pairs = [(("people", "human"), rater) for rater in sorted(by_rater) if rater[0] == "model"]
        people = sorted((-len(by_rater[rater]), rater) for rater in by_rater if rater[0] == "person")
        pairs += combinations(sorted(rater for _, rater in people[:MOST_PEOPLE_PAIRED]), 2)
        for first, second in pairs:
            if figures := _compare(by_rater.get(first, {}), by_rater[second], yes_or_no):
                kind = "human and model" if second[0] == "model" else "two people"
                rows.append(
                    {"dimension": dimension, "kind": kind, "first": first[1], "second": second[1]} | figures
                )
    return rows


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def _finding(row: Row) -> str:
    if "kappa" in row:
        return f"the same in {row['same']:.0%}; Cohen's kappa {_figure(row['kappa'])}"
    return (
        f"Spearman {_figure(row['spearman'])}; "
        f"mean absolute difference {row['mean_absolute_difference']:.2f}; "
        f"second minus first {row['mean_difference']:+.2f}"
    )


_MOST_PAIRS_SHOWN = 15


class Agree(Step[Sequence[Row]]):
    """A step, so that a cached build does not pay for importing the statistics."""

    name, title = "agreement", "Comparing raters"

    def libraries(self) -> Sequence[str]:
        return ("numpy", "scikit-learn", "scipy")

    def run(self, store: Store, item: Sequence[Row]) -> Result:
        return figures_of(item)


def figures_of(ratings: Sequence[Row]) -> dict[str, list[Row]]:
    return {"agreement": agreement(ratings), "reliability": reliability(ratings)}


def _check(release: DeepEvidence) -> Iterator[str]:
    """Earlier releases pair all people, and have no alpha."""

    def subject(row: Row) -> str:
        return " and ".join(str(row[key]) for key in ("dimension", "first", "second") if key in row)

    for key, rows in figures_of(release.labels.to_pylist() if release.labels else []).items():
        stated = {subject(row): row for row in release.provenance.get(key, ())}
        for row in rows:
            for phrase in disagreements(stated.pop(subject(row), {}), row, "when recomputed", TOLERANCE):
                yield f"provenance.json: in the {key} on {subject(row)}, {phrase}"
        for name in (name for name, row in stated.items() if row.get("kind") != "two people"):
            yield f"provenance.json: no ratings give its {key} on {name}"


class Agreement(Stage[None]):
    """Give the card a section on agreement, where any sample has two kinds of rater or two people."""

    verified = CustomCheck(
        _check, "Any agreement between raters in provenance.json follows from the ratings."
    )

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, ratings = self.output(), samples.record.contents.labels
        if len({(rating["source"], rating["rater"], rating["origin"]) for rating in ratings}) > 1:
            describe_agreement(out, ratings, engine.map(Agree(), [ratings])[0])
        return out


def describe_agreement(out: Record, ratings: Sequence[Row], figures: dict[str, list[Row]]) -> None:
    rows, overall = figures["agreement"], figures["reliability"]
    with_model = [row for row in rows if row["kind"] == "human and model"]
    sources = {rating["source"] for rating in ratings if rating["outcome"] == "ok"}
    if not with_model and {"human", "model"} <= sources:
        out.card.caveats.append("People and models rated no sample in common, so their agreement is unknown.")
    if not rows and not overall:
        return
    out.provenance.facts |= {key: figure for key, figure in figures.items() if figure}
    people = sorted((row for row in rows if row not in with_model), key=lambda row: -row["n"])
    shown = [
        (
            markup.code(row["dimension"]),
            *map(markup.markdown, (row["first"], row["second"])),
            row["n"],
            _finding(row),
        )
        for row in with_model + people[:_MOST_PAIRS_SHOWN]
    ]
    paragraphs = [
        'Agreement on the n samples that both sides rated. "human" is the people\'s mean, or their commonest '
        "answer; a tie is left out. A figure is undefined where there are too few samples or no variation.",
        markup.table(("Dimension", "First", "Second", "n", "Agreement"), shown),
    ]
    if len(people) > _MOST_PAIRS_SHOWN:
        paragraphs.append(
            f"`provenance.json` has all pairs of the {MOST_PEOPLE_PAIRED} people who rated most."
        )
    if overall:
        cells = [
            (markup.code(entry["dimension"]), entry["raters"], entry["n"], _figure(entry["alpha"]))
            for entry in overall
        ]
        paragraphs = [
            "Agreement among all the people, on the n samples that two or more of them rated.",
            markup.table(("Dimension", "People", "n", "Krippendorff's alpha"), cells),
            *(paragraphs if rows else ()),
        ]
    out.card.sections["Agreement between raters"] = paragraphs
