"""The answer key of an export: which sample each code stands for, and which rubric the raters were given."""

import json
from dataclasses import dataclass
from pathlib import Path

from seamline.errors import InputError
from seamline.io.canonical import to_json
from seamline.io.tables.reader import read_table
from seamline.io.tables.writer import to_csv
from seamline.pages.rating.items import Item, Study
from seamline.pages.rating.sheet import check_version
from seamline.settings import validated
from seamline.stages.label.rubric import Rubric

FORMAT_VERSION = 2  # 1 had no rubric


@dataclass(frozen=True)
class Key:
    path: Path
    items: dict[str, Item]  # by the export's codes, which depend on its seed
    rubric: Rubric | None


def key_file(study: Study) -> bytes:
    items, whole = study.order(""), to_json(study.rubric.model_dump(mode="json")).decode()
    rows = [
        {
            "item": item.code,
            "uid": item.uid,
            study.hash_column: item.pcm_sha256,
            "format_version": FORMAT_VERSION,
        }
        for item in items
    ]
    rows[0]["rubric"] = whole
    return to_csv(list(rows[0]), rows)


def read_key(study: Study, path: Path) -> Key:
    columns = ["item", "uid", study.hash_column]
    table = read_table(path, required=columns, text=[*columns, "rubric"])
    check_version(table, FORMAT_VERSION)
    by_uid, items, problems = {item.uid: item for item in study.items.values()}, {}, []
    for index, row in enumerate(table.rows):
        item = by_uid.get(row["uid"])
        if item and item.pcm_sha256 == row[study.hash_column]:
            items[str(row["item"]).lower()] = item
        else:
            problems.append(f"{table.place(index)}: the release has no {row['uid']} with that audio")
    if problems:
        raise InputError(f"{path} is the key to an export of another release:", problems)
    if all(row.get("format_version") != FORMAT_VERSION for row in table.rows):
        return Key(path, items, None)
    try:
        rubric = json.loads(next((row["rubric"] for row in table.rows if row.get("rubric")), ""))
    except ValueError:
        raise InputError(
            f"The rubric in {path} is missing or cut. Export again with the same --rubric and --seed, "
            "which gives the same key."
        ) from None
    return Key(path, items, validated(Rubric, rubric, path))
