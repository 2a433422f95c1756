"""The manual's reference, from the declarations of the recipe's keys, the commands and the columns."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

import typer

from seamline.builders.recipe import BUILDERS
from seamline.cli.app import JOBS

Schema = dict[str, Any]

OPENING = """# Reference

Every [recipe key](#recipe-keys), [command](#commands) and [column](#columns).
The [glossary](glossary.md) defines Seamline's terms. `make schemas` generates this page from the code.

## Recipe keys

Paths are relative to the recipe. Defaults are in parentheses. A processing step with no default runs only
if the recipe has its key. An empty section, such as `quality: {}`, runs the step with its default settings.
[`schemas/recipe.json`](../schemas/recipe.json) gives each key's type and range, for use in an editor."""
COMMON = {
    "model": "A model's id on the Hub, or a folder.",
    "revision": "The commit, branch or tag on the Hub. The release records the commit.",
    "device": "Where the model runs: `auto`, `cpu`, `cuda` or `cuda:N`.",
}


def _item(name: str, meaning: str, remark: str = "") -> str:
    return f"- `{name}`{f' ({remark})' if remark else ''}: {' '.join(meaning.split())}".replace("<", "&lt;")


def _list(items: Iterable[str]) -> str:
    return "\n".join(items)


def _branches(schema: Schema, suffix: str = "") -> Iterator[tuple[Schema, str]]:
    """The schemas that a value may have, each with what leads to it in a key's path."""
    yield schema, suffix
    for branch in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _branches(branch, suffix)
    for key, step in (("items", ""), ("additionalProperties", ".NAME")):
        if isinstance(schema.get(key), dict):
            yield from _branches(schema[key], suffix + step)


def _key(name: str, schema: Schema, required: bool, path: str) -> str:
    if not (meaning := schema.get("description") or COMMON.get(name)):
        raise ValueError(f"{path}.{name} has no description. Put a docstring under its declaration.")
    choices = [
        value for branch, suffix in _branches(schema) for value in branch.get("enum", ()) if not suffix
    ]
    if choices and not all(f"`{choice}`" in meaning for choice in choices):
        meaning += f" Values: {', '.join(f'`{choice}`' for choice in choices)}."
    default = schema.get("default")
    shown = default if isinstance(default, str) else json.dumps(default)
    return _item(name, meaning, "required" if required else "" if default in (None, [], "") else f"`{shown}`")


def _sections(recipe: Schema, schema: Schema, path: str, seen: dict[str, str]) -> Iterator[str]:
    properties = schema["properties"]
    kind = properties.get("kind", {}).get("const")
    if path:
        yield f"### `{path}`" + (f" with `kind: {kind}`" if kind else "")
    if first := seen.get(schema["title"]):
        yield f"This section has the same keys as `{first}`."
        return
    seen[schema["title"]] = path
    keys = {name: key for name, key in properties.items() if "const" not in key}
    rows = [_key(name, key, name in schema.get("required", ()), path) for name, key in keys.items()]
    yield _list(rows) or "This section has no keys."
    for name, key in keys.items():
        references = {branch["$ref"]: suffix for branch, suffix in _branches(key) if "$ref" in branch}
        for reference, suffix in references.items():
            if "properties" in (section := recipe["$defs"][reference.rpartition("/")[2]]):
                yield from _sections(recipe, section, f"{path}.{name}{suffix}".lstrip("."), seen)


def _command(name: str, command: Any) -> Iterator[str]:
    for own, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {own}", subcommand)
    if hasattr(command, "commands"):
        return
    rows, arguments = [], []
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            arguments.append(typed := parameter.metavar or parameter.name.upper())
        else:
            typed = ", ".join(parameter.opts) + (f" {parameter.metavar}" if parameter.metavar else "")
        default = "" if parameter.default in (None, False, []) else f" Default: `{parameter.default}`."
        if not parameter.hidden and typed != "--json":
            rows.append(_item(typed, (parameter.help or "") + default))
    yield f"### `seamline {' '.join([name, *arguments])}`"
    yield " ".join(command.help.partition("\n\n")[0].split())
    yield _list(rows)


def _columns() -> Iterator[str]:
    yield (
        "A release has its source's columns, and those of the steps that ran. Its dataset card and "
        "`schema.json` list them all,\nincluding columns from generated speech, heads and rubrics. In a "
        "transition, a column that describes one part\nends in `A` or `B`, and `d_NAME` is B's value minus "
        "A's. `w0` to `w5`, `e_A`, `e_B` and `e_boundary` are a transition's\n"
        "[nine embeddings](models.md#the-nine-embeddings). `tempo`, `chunk`, `dflu`, `genu` and `blend`\n"
        "come from the published [voice heads](heads.md), such as LAION's VoiceNet. The audio column "
        "`concat` holds a transition's joined audio.\n`spk_sim` is described below for the default "
        "`speaker` kind; with another kind, it is the cosine of the parts' speaker embeddings."
    )
    found: dict[tuple[str, str], tuple[str, set[str]]] = {}
    for name, builder in sorted(BUILDERS.items()):
        for component in builder.components:
            step = f" with `{component.key}`" if component.key and component.default is None else ""
            for field in component.fields(builder.sample_type) if step or not component.fills else ():
                if not (field.meaning.startswith("Part B: ") or field.name.startswith("d_")):
                    meaning = field.meaning.removeprefix("Part A: ")
                    column = field.name if meaning == field.meaning else field.name.removesuffix("A")
                    item = _item(column, meaning, field.unit or "")
                    found.setdefault((step, column), (item, set()))[1].add(name)
    groups = defaultdict(list)
    for (step, _), (item, builders) in found.items():
        groups[" and ".join(sorted(builders)).capitalize() + step].append(item)
    for title, items in sorted(groups.items()):
        yield from (f"### {title}", _list(items))


def reference(recipe: Schema) -> str:
    commands = (
        paragraph
        for job in JOBS.values()
        for name in job
        for paragraph in _command(name, typer.main.get_command(import_module(f"seamline.cli.{name}").app))
    )
    paragraphs = [OPENING, *_sections(recipe, recipe, "", {}), "## Commands"]
    paragraphs += [
        "With `--json`, a command prints only JSON on standard output, errors included.",
        *commands,
    ]
    return "\n\n".join([*paragraphs, "## Columns", *_columns()]) + "\n"
