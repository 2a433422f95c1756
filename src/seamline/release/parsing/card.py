"""What a dataset's README says: its prose, and the YAML in which it declares a licence and its files."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

import yaml

from seamline.licenses import PUBLIC_DOMAIN, license_id

NAME = "README.md"
_FRONT = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.S | re.M)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def matches(name: str, pattern: str) -> bool:
    """A glob as the Hub reads it: `*` stays inside a folder, and `**` crosses folders."""

    def translate(match: re.Match[str]) -> str:
        piece = match[0]
        if len(piece) > 2 and piece.startswith("["):
            return "[" + re.sub(r"^!", "^", piece[1:-1]) + "]"
        return _WILDCARDS.get(piece) or re.escape(piece)

    pattern = pattern.replace("\\", "/").removeprefix("./")
    try:
        translated = re.sub(r"\*\*/|\*\*|\[!?[\w-]+\]|.", translate, pattern)
        return name == pattern or bool(re.fullmatch(translated, name))
    except re.error:
        return False


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _texts(value: Any) -> list[str]:
    return [str(item) for item in _as_list(value) if isinstance(item, str | int | float)]


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in _as_list(value) if isinstance(item, dict)]


def _config_name(entry: dict[str, Any]) -> str:
    return next(iter(_texts(entry.get("config_name"))), "default")


@dataclass(frozen=True)
class Card:
    """Whatever has the wrong shape reads as absent, and YAML that cannot be parsed is named in `fault`."""

    present: bool = False
    prose: str = ""
    front: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None

    @classmethod
    def parse(cls, data: bytes) -> Self:
        text = data.decode("utf-8-sig", errors="replace")
        if not (match := _FRONT.match(text)):
            return cls(True, text)
        try:
            front = yaml.safe_load(match[1])
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            where = f" near line {mark.line + 2}" if mark else ""
            return cls(True, text[match.end() :], fault=f"{NAME}: its YAML cannot be parsed{where}")
        return cls(True, text[match.end() :], front if isinstance(front, dict) else {})

    def values(self, key: str) -> list[str]:
        return _texts(self.front.get(key))

    @property
    def license(self) -> str:
        """The licence as a recipe spells it. `other` means several, or one that the Hub does not list."""
        declared = self.values("license")
        if declared == ["other"] and self.values("license_name") == [PUBLIC_DOMAIN]:
            return PUBLIC_DOMAIN
        try:
            return license_id(declared[0]) if len(declared) == 1 else "other" if declared else "unknown"
        except ValueError:
            return "other"

    @property
    def configs(self) -> dict[str, list[tuple[str | None, str]]]:
        """Each config's file patterns, with the split that it gives them."""
        configs: dict[str, list[tuple[str | None, str]]] = {}
        for config in _mappings(self.front.get("configs")):
            folder = "".join(path.strip("/") + "/" for path in _texts(config.get("data_dir")))
            files = config.get("data_files", "**")
            patterns: list[tuple[str | None, str]] = [(None, folder + glob) for glob in _texts(files)]
            for entry in _mappings(files):
                split = next(iter(_texts(entry.get("split"))), None)
                patterns += [(split, folder + glob) for glob in _texts(entry.get("path"))]
            configs[_config_name(config)] = patterns
        return configs

    @property
    def default_config(self) -> str | None:
        names = list(self.configs)
        marked = [
            _config_name(entry) for entry in _mappings(self.front.get("configs")) if entry.get("default")
        ]
        return next(iter(marked), "default" if "default" in names else names[0] if len(names) == 1 else None)

    def counts(self, config: str | None) -> dict[str, int]:
        """The number of samples that it declares for each split."""
        return {
            split["name"]: split["num_examples"]
            for info in _mappings(self.front.get("dataset_info"))
            if _config_name(info) == (config or "default")
            for split in _mappings(info.get("splits"))
            if isinstance(split.get("name"), str) and isinstance(split.get("num_examples"), int)
        }

    def sentences(self, pattern: str) -> list[str]:
        """The sentences of the prose that match, each on one line."""
        pieces = re.split(r"(?<=[.!?])\s+|\n\s*\n|\n(?=\s*[-*•|#])", self.prose)
        lines = (" ".join(piece.split()) for piece in pieces)
        return [line for line in lines if re.search(pattern, line, re.I)]
