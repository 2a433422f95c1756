"""What a release tells its readers that its maker may have forgotten is in it."""

from dataclasses import dataclass

from seamline.io.markup import terminal
from seamline.release import names
from seamline.release.parsing.documents import json_lines
from seamline.release.reader import Release


@dataclass(frozen=True)
class Disclosure:
    public: bool
    columns: list[str]  # the source's own
    raters: list[str]

    @classmethod
    def of(cls, release: Release, public: bool) -> "Disclosure":
        return cls(public, list(release.provenance["passed_through"]), _raters(release))

    def lines(self, repo: str) -> list[str]:
        lines = [f"{repo} is public: anyone can read it." if self.public else f"{repo} is private."]
        if self.columns:
            lines.append(
                f"These columns of the source go out: {', '.join(self.columns)}. To keep one out, list it "
                "in `source.drop` and build again."
            )
        if self.raters:
            lines.append(
                f"These raters' names go out: {', '.join(self.raters)}. To keep one out, replace it in your "
                "label tables and build again."
            )
        return list(map(terminal, lines))


def _raters(release: Release) -> list[str]:
    """All but models. The tables under inputs/ also hold the ratings of samples that were not selected."""
    raters = set()
    if (release.folder / names.LABELS).is_file():
        kinds = release.table("labels").group_by(["source", "rater"]).aggregate([]).to_pylist()
        raters = {row["rater"] for row in kinds if row["source"] != "model"}
    for table in release.recipe.get("labels") or ():
        if table["by"] != "model":
            raters |= {row.get("rater") for row in json_lines(release.folder / table["path"])}
    return sorted(str(rater) for rater in raters if rater)
