"""JSON and YAML."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from seamline.errors import InputError, refuse_newer
from seamline.fields import Row
from seamline.io.tables.yaml_file import read_yaml
from seamline.release.format import MAX_TEXT_BYTES
from seamline.release.parsing import Damage

Model = TypeVar("Model", bound=pydantic.BaseModel)


def small_file(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise Damage(f"has an absurd size for its kind ({size:,} bytes), and was not parsed")
    return path.read_bytes()


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except pydantic.ValidationError as error:
        said = [(".".join(map(str, error["loc"])), error["msg"]) for error in error.errors()]
        faults = [f"{key}: {what}".removeprefix(": ").replace("Value error, ", "") for key, what in said]
        raise Damage(f"is not as the format defines it ({'; '.join(faults[:5])})") from None
    except (ValueError, RecursionError) as error:
        raise Damage(f"is not valid JSON ({error})") from None


def _unambiguous(pairs: list[tuple[str, Any]]) -> Row:
    if len(row := dict(pairs)) < len(pairs):
        raise ValueError("it gives a key twice")
    return row


_DECODER = json.JSONDecoder(object_pairs_hook=_unambiguous)


def json_object(data: bytes) -> Row:
    try:
        if not isinstance(value := _DECODER.decode(data.decode()), dict):
            raise ValueError("it is not an object")
    except (ValueError, RecursionError) as error:
        raise Damage(f"is not valid JSON ({error})") from None
    return value


def utf8(text: str) -> bytes:
    """Encode text as bytes, since Arrow rejects the lone surrogates that JSON and YAML allow."""
    return text.encode(errors="surrogatepass")


def json_lines(path: Path) -> Iterator[Row]:
    with path.open("rb") as file:
        yield from map(json_object, file)


def json_record(model: type[Model], path: Path) -> Model:
    with _well_formed():
        return model.model_validate_json(small_file(path))


def versioned_record(model: type[Model], path: Path) -> Model:
    """Parse a record, and refuse a `format_version` above the model's default."""
    version = json_object(small_file(path)).get("format_version")
    refuse_newer(path.name, version, model.model_fields["format_version"].default)
    return json_record(model, path)


def yaml_document(path: Path) -> Any:
    try:
        return read_yaml(path)
    except InputError as error:
        raise Damage(error.message.replace(str(path), "").strip(" .:")) from None


def record(model: type[Model], value: Any) -> Model:
    with _well_formed():
        return model.model_validate(value)
