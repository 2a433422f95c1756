"""The stage that fills the label fields from the ratings."""

from collections import defaultdict
from collections.abc import Iterator

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import Field
from seamline.io.markup import plural
from seamline.pipeline.checks import CustomCheck, DeepEvidence
from seamline.pipeline.samples import Samples, tabulate
from seamline.pipeline.stage import Output, Stage
from seamline.release.ratings import (
    JUDGE,
    RATING_FIELDS,
    SCORE_FIELDS,
    SEAM_FIELDS,
    STANDARD_DIMENSIONS,
    label_column,
    sample_labels,
)
from seamline.sample_types import CLIPS, SampleType
from seamline.stages.label.judge.stage import Judge
from seamline.stages.label.rubric import load_rubric
from seamline.stages.label.tables import ImportLabels


def _check_origins(release: DeepEvidence) -> Iterator[str]:
    recipe = release.recipe
    # A dataset may bring any ratings along.
    if release.labels and all(source["kind"] != "dataset" for source in release.sources):
        named = {table["path"] for table in recipe.get("labels") or ()} | (
            {JUDGE} if recipe.get("judge") else set()
        )
        for origin in sorted(set(release.labels["origin"].unique().to_pylist()) - named):
            yield f"labels.parquet: holds ratings from {origin}, which recipe.yaml does not name"


class LabelFields(Stage[None]):
    """Fill the selected samples' label fields from the ratings, and drop the ratings of the others."""

    on = "selected"
    open_ended = True
    verified = CustomCheck(_check_origins, "Each rating comes from a table or a judge of the recipe.")

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return SCORE_FIELDS + ([] if sample_type == CLIPS else SEAM_FIELDS)

    def writes(self) -> list[Field]:
        """The standard fields, plus a column for each dimension of the label tables and the rubric."""
        named = [
            (table.by, name)
            for table in self.context.settings(ImportLabels) or ()
            for name in table.dimensions()
        ]
        if judge := self.context.settings(Judge):
            named += [
                ("model", dimension.name)
                for dimension in load_rubric(judge.rubric, self.sample_type).dimensions
            ]
        further = {label_column(source, name) for source, name in named if name not in STANDARD_DIMENSIONS}
        return [*self.fields(self.sample_type), *(Field(name, "string", "") for name in sorted(further))]

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, uids, ratings = self.output(), samples["uid"], samples.record.contents.ratings
        if left := {rating["uid"] for rating in ratings}.difference(uids):
            out.summary.notes.append(
                f"{plural(len(left), 'rated sample', 'were')} not selected, "
                "so those ratings are only in inputs/."
            )
        kept = (rating for rating in ratings if rating["uid"] not in left)
        out.contents.labels = sorted(
            kept, key=lambda rating: [str(rating[field.name]) for field in RATING_FIELDS]
        )

        further: dict[str, Field] = {}
        by_uid = defaultdict(list)
        for label in out.contents.labels:
            by_uid[label["uid"]].append(label)
            if label["outcome"] == "ok" and label["dimension"] not in STANDARD_DIMENSIONS:
                name = label_column(label["source"], label["dimension"])
                meaning = f"The rating of {label['dimension']} by {label['source']} raters."
                field = Field(name, "string" if label["value"] is None else "number", meaning, role="label")
                if further.setdefault(name, field) != field:
                    raise InputError(
                        f"The labels give {label['dimension']} both as numbers and as text. Use one."
                    )
        rows = (sample_labels(by_uid[uid]) if uid in by_uid else {} for uid in uids)
        out.columns = tabulate(
            [*self.fields(self.sample_type), *(further[name] for name in sorted(further))], rows
        )
        return out
