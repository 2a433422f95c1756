"""Call a user's function on one sample, and hold what it returns to its fields."""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from seamline.audio.join import join
from seamline.audio.pcm import to_float, to_int16
from seamline.engine.audio import load_audio
from seamline.engine.step import Result, Step
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.fields import Field
from seamline.pipeline.samples import Sample
from seamline.sample_types import SampleType
from seamline.settings import suggestion
from seamline.stages.custom.code import Code
from seamline.stages.custom.dependencies import Stamps, inputs_among, recording

READ = "_read"  # beside a result's fields: the data files that it may depend on
_called: set[Code] = set()


class SampleView(Mapping[str, Any]):
    """What the function is given: the columns so far, and the audio."""

    def __init__(self, sample: Sample, store: Store, step: "CallFunction") -> None:
        self._sample, self._store, self._step = sample, store, step

    def __getitem__(self, name: str) -> Any:
        if name not in self._sample.row:
            raise KeyError(f"the sample has no column {name} yet; {suggestion(str(name), list(self))}")
        return self._sample.row[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sample.row)

    def __len__(self) -> int:
        return len(self._sample.row)

    def audio(self, name: str | None = None) -> tuple[np.ndarray, int]:
        """Mono float32 samples and their rate. By default the whole take, as the release would hold it."""
        sample_type, stored = self._step.sample_type, self._sample.audio
        name = name or sample_type.whole
        if name not in sample_type.members:
            raise KeyError(f"the sample has no audio {name}; {suggestion(name, list(sample_type.members))}")
        if name in stored:
            with recording(None):
                return load_audio(self._store, stored[name].ref)
        (a, rate), (b, _) = map(self.audio, sample_type.parts.values())
        return to_float(to_int16(join([a, b], rate, **self._step.join).samples)), rate


@dataclass(frozen=True)
class CallFunction(Step[Sample]):
    name, title = "own-step", "Running your step"
    code: Code
    options: dict[str, Any]
    fields: Sequence[Field]
    sample_type: SampleType
    join: dict[str, Any]
    imports: dict[str, str]
    named: Stamps

    def settings(self) -> Any:
        schemas = [field.json_schema() for field in self.fields]
        return [self.code.pin(), self.options, schemas, self.join, self.imports]

    def inputs(self, item: Sample) -> Any:
        return [item.row, [audio.ref for audio in item.audio.values()]]

    def run(self, store: Store, item: Sample) -> Result:
        function = self.code.function()
        read = {} if self.code in _called else self.code.read_at_start
        with self.code.reporting_errors(f"failed on the sample {item.title}"), recording(read):
            returned = function(SampleView(item, store, self), **deepcopy(self.options))
        _called.add(self.code)
        if isinstance(returned, Mapping):
            row = {
                name: value.item() if isinstance(value, np.generic) else value
                for name, value in returned.items()
            }
            problems = [f"{name}: it is not among the step's fields" for name in row.keys() - self._names]
            problems += [f"{field.name}: {fault}" for field in self.fields if (fault := _fault(field, row))]
        else:
            problems = [f"it returned {returned!r:.60}, and not a dict of {', '.join(sorted(self._names))}"]
        if problems:
            raise InputError(
                f"The step {self.code.name} broke its fields on the sample {item.title}:", problems
            )
        whole = {
            field.name for field in self.fields if field.type == "integer"
        }  # which JSON Schema lets be 2.0
        return {
            name: value if value is None or name not in whole else int(value) for name, value in row.items()
        } | {READ: inputs_among(self.named | self.code.read_at_start | read)}

    @property
    def _names(self) -> set[str]:
        return {field.name for field in self.fields}


def _fault(field: Field, row: Mapping[str, Any]) -> str | None:
    from jsonschema import Draft202012Validator

    if field.name not in row:
        return "it is missing; return None where there is no value"
    value = row[field.name]
    if not isinstance(value, str | int | float | None):
        return f"{value!r:.60} is a {type(value).__name__}, and the field holds one {field.type}"
    if isinstance(value, float) and not math.isfinite(value):
        return f"{value} is not a finite number; return None where there is no value"
    if isinstance(value, str):
        if value.encode(errors="replace").decode() != value:
            return f"{value!a:.60} is not Unicode text"
    elif value and (isinstance(value, int) or field.type == "integer") and abs(value) > 2**53:
        return f"{value!r:.60} is too large to be kept exactly"
    error = next(Draft202012Validator(field.json_schema()).iter_errors(value), None)
    return f"{error.message:.200}" if error else None
