"""A few samples written out as rows, to try one stage on without a build."""

from dataclasses import dataclass, field, replace

from seamline.fields import Field
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record
from seamline.pipeline.runner import apply
from seamline.pipeline.samples import EMBEDDINGS, REJECTION, SELECTED, Samples, Working, tabulate


@dataclass
class Sample:
    row: dict
    audio: dict = field(default_factory=dict)
    embeddings: str | None = None
    rejection: str | None = None
    selected: bool = False
    working: dict = field(default_factory=dict)

    @property
    def uid(self):
        return self.row["uid"]


def _type(values):
    kinds = {type(value) for value in values if value is not None}
    types = [({str}, "string"), ({bool}, "boolean"), ({int}, "integer")]
    return next((name for only, name in types if kinds == only), "number")


@dataclass
class Draft:
    sample_type: object
    sample_rate: int = 0
    found: list = field(default_factory=list)
    fields: dict = field(default_factory=dict)
    record: Record = field(default_factory=Record)

    @property
    def candidates(self):
        return [sample for sample in self.found if sample.rejection is None]

    def declare(self, columns):
        self.fields |= {column.name: column for column in columns}

    def samples(self):
        """The table. A column that was not declared takes its type from its values."""
        for name in dict.fromkeys(
            name for sample in self.found for name in sample.row if name not in self.fields
        ):
            self.declare([Field(name, _type(sample.row.get(name) for sample in self.found), "Made up.")])
        working = [
            {Working(member): audio for member, audio in sample.audio.items()}
            | {EMBEDDINGS: sample.embeddings, REJECTION: sample.rejection, SELECTED: sample.selected}
            | sample.working
            for sample in self.found
        ]
        rows = (
            sample.row | {column.name: value for column, value in hidden.items()}
            for sample, hidden in zip(self.found, working, strict=True)
        )
        self.record.provenance.sample_rate = self.sample_rate
        samples = Samples(Context(self.sample_type), self.record)
        return samples.plus(tabulate([*self.fields.values(), *working[0]], rows))

    def run(self, stage, settings=None, engine=None, **recipe):
        """Run a stage as a build does, and take over what it gave."""
        context = Context(self.sample_type, sections=recipe.get)
        samples = apply(stage(settings, context), replace(self.samples(), context=context), engine)
        self.record, self.fields = samples.record, samples.fields
        for mine, theirs, why in zip(self.found, samples, samples[REJECTION], strict=True):
            mine.row, mine.rejection = theirs.row, why
        return self
