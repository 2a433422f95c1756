"""Group clips that have the same words, and name each one's delivery."""

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import Field, Row
from seamline.io import markup
from seamline.pipeline.checks import CannotCheck, Evidence, Recompute
from seamline.pipeline.rowwise import map_rows
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.settings import suggestion
from seamline.stages.gates.intent import DELIVERY, TEXT_GROUP
from seamline.stages.transcribe.words import text_group, words


def _grouped(text: str | None) -> Row:
    return {TEXT_GROUP.name: text_group(text) if text and words(text) else None}


def _named(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)


def _unless_generated(samples: Samples, release: Evidence) -> Samples:
    if any(source["kind"] == "generate" for source in release.sources):
        raise CannotCheck("they were named by the plans")
    return samples


class Deliveries(Stage[str]):
    """`delivery` names a column of the source. Without it, one of that very name serves."""

    key, section, on, always = "delivery", str, "found", True
    purpose = "The column that names each clip's speaking style. By default, the column `delivery`."
    verified = Recompute(audio=False, given=_unless_generated)

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return [TEXT_GROUP, DELIVERY]

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        column, theirs = self.settings, {field.name.lower(): field.name for field in samples.having("source")}
        if TEXT_GROUP.name in samples.fields.keys() - theirs.values():
            if column:
                raise InputError(
                    "This source names its deliveries itself. Remove `delivery` from the recipe."
                )
            return self.output()
        wanted = (column or DELIVERY.name).strip().lower()
        found = theirs.get(wanted) or theirs.get(f"source_{wanted}")  # which made way for one of ours
        if column and not found:
            names = [name.removeprefix("source_") for name in theirs]
            advice = suggestion(column, names) if names else "it has no columns of its own"
            raise InputError(f"delivery: the source has no column {column!r} to take it from; {advice}")
        groups = map_rows(engine, _grouped, [TEXT_GROUP], samples.arrow("text"))
        named = list(map(_named, samples[found])) if found else [None] * len(samples)
        out = self.output(groups | {DELIVERY: named}, column or None)
        if found:
            out.card.method.append(
                f"**Deliveries.** `delivery` is the source's {markup.code(found)}. Clips with the same "
                "words, whatever their case and punctuation, share a `text_group`."
            )
        return out
