"""YAML as people mean it: `007`, `no` and `1.10` stay text, and a repeated key is an error."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import yaml

from seamline.errors import InputError
from seamline.io.tables.text import read_text

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_VALUES = 200_000  # with every alias written out

_TAG = "tag:yaml.org,2002:"
_PLAIN = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]{0,18}",
    # Only spellings that lose nothing as a number. A setting that wants a number still takes `0.50`.
    "float": r"-?(0|[1-9][0-9]*)\.(0|[0-9]*[1-9])(e[-+][0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + name, re.compile(f"(?:{pattern})$")) for name, pattern in _PLAIN.items()]
    }

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._sizes: dict[int, tuple[int, int]] = {}  # node -> its values and its height

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._values
        self._depth += 1
        self._limit(self._depth, event)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):
            self._values += self._sizes.get(id(node), (MAX_VALUES + 1, 0))[0]
        else:
            self._values += 1
            self._sizes[id(node)] = (self._values - before, self._height(node))
        self._limit(self._depth + self._sizes.get(id(node), (0, 0))[1], event)
        return node

    def _height(self, node: Any) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1
        children = node.value
        if isinstance(node, yaml.MappingNode):
            children, seen = [child for pair in node.value for child in pair], set()
            for key, _ in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise yaml.MarkedYAMLError(problem="a key must be text", problem_mark=key.start_mark)
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return 1 + max((self._sizes[id(child)][1] for child in children), default=0)

    def _limit(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            problem = f"it exceeds the limit of {MAX_DEPTH} levels or {MAX_VALUES} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)

    def construct_scalar(self, node: Any) -> Any:
        value = super().construct_scalar(node)
        # JSON, which is also YAML, spells an emoji as two escapes.
        return value.encode("utf-16", "surrogatepass").decode("utf-16")


def read_yaml(path: Path) -> Any:
    text = read_text(path, MAX_BYTES)
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = f"{error.context}, {error.problem}" if error.context else str(error.problem)
        if "'\\t'" in problem:
            problem = "it holds a tab; use spaces"
        elif "\xa0" in text:
            problem += "; it holds no-break spaces, as pasted text does, so retype them"
        elif "escape" in problem or "hexadecimal" in problem:
            problem += "; put a Windows path in single quotes"
        raise InputError(f"{path}{line} is not valid YAML: {problem}.") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{path} is not valid YAML: {str(error).splitlines()[0]}.") from None


def add_key(path: Path, key: str, value: str) -> bytes:
    """The file with a top-level key that it lacks or leaves empty. All else stays as it was typed."""
    text, before = read_text(path, MAX_BYTES), read_yaml(path)
    root, entry = yaml.compose(text, _Loader), to_yaml({key: value}).decode().rstrip()
    assert isinstance(root, yaml.MappingNode)
    quoted = f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}"
    own = next((pair for pair in root.value if pair[0].value.lower() == key), None)
    if own:
        start, end = own[0].start_mark.index, own[1].end_mark.index
        entry = quoted if root.flow_style else entry
    elif root.flow_style:
        start = end = root.value[0][0].start_mark.index
        entry = f"{quoted}, "
    else:
        start = end = root.end_mark.index
        entry = "\n" * (text[start - 1] != "\n") + " " * root.value[0][0].start_mark.column + entry + "\n"
    text = text[:start] + entry + text[end:]
    expected = {name: old for name, old in before.items() if name.lower() != key} | {key: value}
    with suppress(yaml.YAMLError):
        if yaml.load(text, _Loader) == expected:
            return (text.replace("\n", "\r\n") if b"\r\n" in path.read_bytes() else text).encode()
    raise InputError(
        f"Add this line to {path}, which cannot be done for you: {to_yaml({key: value}).decode()}"
    )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> Any:
        # Only double quotes bring every unusual line break back as it was.
        return self.represent_scalar(_TAG + "str", data, None if data.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(value: Any) -> bytes:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6).encode()
