"""What a user of the selected samples must be told: other licences, synthetic speech and upsampling."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.io.markup import code, markdown, plural
from seamline.io.tables.delimited import folded
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.release.card.figures import length
from seamline.release.card.groups import Groups
from seamline.release.licensing import conflict, is_known

# Column names, folded. A bare `generation` is as often a speaker's.
MODEL_COLUMN = (
    r"(tts|synth(esis)?|generator)(model|engine|system)?(id|name)?"
    r"|generation(model|engine|system)(id|name)?|vocoder"
)
_SYNTHETIC = re.compile(rf"(source)*({MODEL_COLUMN}|(is)?(synthetic|synthesi[sz]ed|tts|aigenerated))[ab]?")
_NATURAL = r"^(|-|0|no|false|none|null|n/?a|gt|human|real|natural|original|bona.?fide|ground.?truth)$"


class Disclose(Stage[None]):
    on = "selected"
    verified = ()  # it writes no column

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out = self.output()
        for said in (*_licenses(samples), *_upsampled(samples)):
            out.summary.notes.append(said)
            out.card.caveats.append(markdown(said))
        out.card.caveats += _synthetic(samples)
        return out


def _licenses(samples: Samples) -> Iterator[str]:
    release = samples.record.provenance.recipe["license"]
    for license, count in Groups(samples, "license").counts().items() if is_known(release) else ():
        if license != release and (reason := conflict(release, license, adapted=False)):
            yield (
                f"The licence of {plural(count, 'sample')} is {license}, and not the dataset's {release}: "
                f"{reason.replace('`', '')}."
            )


def _upsampled(samples: Samples) -> Iterator[str]:
    rate, parts = samples.sample_rate, samples.sample_type.parts
    rates = np.concatenate([samples.numbers(f"file_rate{side}") for side in parts])
    seconds = (
        np.concatenate([np.asarray(samples.detail(member, "frames")) for member in parts.values()]) / rate
    )
    if (low := rates < rate).any():
        origins = ", ".join(
            f"{length(seconds[rates == own].sum())} from {own:.0f} Hz" for own in np.unique(rates[low])[:8]
        )
        yield (
            f"{max(1, round(100 * seconds[low].sum() / seconds.sum()))} % of the audio was upsampled to "
            f"{rate} Hz, and has no sound above half of its own rate: {origins}."
        )


def _synthetic(samples: Samples) -> Iterator[str]:
    marked, columns = np.zeros(len(samples), bool), list[str]()
    for field in samples.having("source"):
        if field.type != "number" and _SYNTHETIC.fullmatch(folded(field.name)):
            cells = samples.arrow(field.name).cast(pa.string()).fill_null("")
            made = ~np.asarray(pc.match_substring_regex(cells, _NATURAL, ignore_case=True))
            marked, columns = marked | made, columns + [code(field.name)] * bool(made.any())
    if columns:
        share = "all samples" if marked.all() else f"{marked.sum():,} of the {len(samples):,} samples"
        yield f"**The speech is synthetic** in {share}, according to the source's {' and '.join(columns)}."
