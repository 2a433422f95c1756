"""Keep whole chapters out of a dataset of clips."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from seamline.audio.spans import TRAINABLE_S
from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.io.markup import plural
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.sources.segment.stage import Segment
from seamline.stages.clean.filter import Filter

LONGEST_CLIP_S = 40  # corpora of utterances reach 35 s, as LibriSpeech does


class LongClips(Stage[Literal["refuse", "keep"] | None]):
    """Refuses recordings that were never cut, and remarks on clips that are only a little long."""

    key, section, always = "long_clips", Literal["refuse", "keep"], True
    purpose = "Whether an uncut recording of over 40 s stops the build (the default), or is kept."
    verified = ()  # it writes nothing

    def reads(self) -> Iterable[str]:
        return ("file", "text")

    def _allowed(self) -> bool:
        """A release may be older than the limit, and a filter on the length removes them anyway."""
        rule = (self.context.settings(Filter) or {}).get("duration_s")
        filtered = rule is not None and rule.max is not None and rule.max <= LONGEST_CLIP_S
        return self.settings == "keep" or self.context.is_rebuild or filtered

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, segment, seconds = (
            self.output(resolved=self.settings),
            self.context.settings(Segment),
            samples.seconds(),
        )
        limit = segment.max_s if segment else TRAINABLE_S
        if not len(long := np.flatnonzero(seconds > limit + 0.001)):
            return out
        remedy = (
            "Add `align: {}` to the recipe to cut them along their text. With "
            "`segment: {with_text: cut}` they are cut in pauses, and lose it"
            if any(samples.take(long)["text"])
            else "Add `segment: {}` to the recipe to cut them in pauses, or `align: {text: FILE}` to cut "
            "them along a text"
        )
        refused = long[seconds[long] > LONGEST_CLIP_S]
        if len(refused) and not self._allowed():
            raise InputError(
                f"These recordings are too long for one clip. {remedy}. "
                "`long_clips: keep` releases them whole:",
                sorted(
                    f"{name}: {length:.0f} s"
                    for name, length in zip(samples.take(refused)["file"], seconds[refused], strict=True)
                ),
            )
        longest = f"{samples.take([seconds.argmax()])['file'][0]}, {seconds.max():.0f} s"
        out.summary.notes.append(
            f"{plural(len(long), 'clip')} {'is' if len(long) == 1 else 'are'} longer than {limit:g} s "
            f"(the longest: {longest}). {remedy}."
        )
        return out
