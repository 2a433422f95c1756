"""How to cite a release. It names only the authors and the year that the recipe gives."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import pydantic

from seamline.engine.runner import Engine
from seamline.io.markup import terminal
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.settings import Settings

_TEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_"}
    | {
        character: f"\\text{name}{{}}"
        for character, name in zip(
            "\\{}<>~^",
            ("backslash", "braceleft", "braceright", "less", "greater", "asciitilde", "asciicircum"),
            strict=True,
        )
    }
)
_Name = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class CitationSettings(Settings):
    authors: Annotated[
        tuple[_Name, ...],
        pydantic.BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    ] = ()
    """The authors' names, for the card's BibTeX entry."""
    year: Annotated[int, pydantic.Field(ge=1900, le=2999)] | None = None
    """The year of publication."""
    url: Annotated[str, pydantic.Field(pattern=r"^https?://[^\s{}<>\\]+$")] | None = None
    """The dataset's address."""
    doi: Annotated[str, pydantic.Field(pattern=r"^10\.[^\s{}<>\\]+$")] | None = None
    """The dataset's DOI."""


class Citation(Stage[CitationSettings]):
    key, section, on = "citation", CitationSettings, "found"
    purpose = "How to cite the dataset."
    verified = ()  # the maintainer's word

    def run(self, samples: Samples, engine: Engine) -> Output:
        return self.output(resolved=self.settings.model_dump(mode="json", exclude_defaults=True))


def _tex(text: str) -> str:
    return terminal(" ".join(text.split())).translate(_TEX)


def bibtex(recipe: Mapping[str, Any], version: int) -> str:
    given = recipe.get("citation", {})
    entries = {
        "title": f"{{{_tex(recipe['name'])}}}",
        "author": " and ".join(map(_tex, given.get("authors", ()))),
        "year": given.get("year"),
        **{name: terminal(given.get(name, "")) for name in ("url", "doi")},
        "note": f"Speech dataset, version {version}",
    }
    key = re.sub(r"[^a-z0-9]+", "-", recipe["name"].lower()).strip("-") or "dataset"
    lines = [f"  {name} = {{{value}}}," for name, value in entries.items() if value]
    return "\n".join([f"@misc{{{key},", *lines, "}"])
