"""`diarize`: give a speaker to each clip that has none, with one id for one voice across files."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import Field
from seamline.io.canonical import fingerprint
from seamline.io.markup import plural
from seamline.models.device import Device
from seamline.models.location import ModelName, Revision
from seamline.pipeline.checks import Evidence, NotRepeated, rows_of
from seamline.pipeline.samples import Columns, Samples
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.settings import Need, Settings
from seamline.stages.diarize.clustering import Assessment, Likeness, assess, cluster
from seamline.stages.measure.speakers import SPEAKERS, SpeakerSensor
from seamline.stages.select.splitter import SPEAKER_CERTAIN, VOICE_GROUP, VOICE_ISOLATION
from seamline.versions.previous import Previous, choice_key, hashed_id

SPEAKER = Field(
    "speaker", "string", "Who speaks. `speaker_source` says whether it is a guess.", role="identity"
)
SPEAKER_SOURCE = Field(
    "speaker_source",
    "string",
    "Whether the source gave `speaker`, a model guessed it, or the maintainer corrected it.",
    choices=("given", "model", "corrected"),
    role="provenance",
)
CONFIDENCE = Field(
    "speaker_confidence",
    "number",
    "From 0 to 1, how strongly the clip's voice matches the guessed `speaker` rather than the "
    "nearest other speaker or an unknown one. Null if the speaker was not guessed.",
    minimum=0,
    maximum=1,
)
_ASSESSED = (CONFIDENCE, VOICE_GROUP, SPEAKER_CERTAIN, VOICE_ISOLATION)
_AGREEMENT = 0.8


def _known(typed: str) -> str:
    SPEAKERS[typed]
    return typed.lower()


class DiarizeSettings(Settings):
    kind: Annotated[str, pydantic.AfterValidator(_known)] = "ge2e"
    """The speaker model: `ge2e`, `ecapa` or `spectral`. If you set `model` or `revision`, the default is
    `ecapa`. The default `threshold` has been measured only for `ge2e`."""
    model: ModelName | None = None
    revision: Revision | None = None
    device: Device = "auto"
    speakers: Annotated[int, pydantic.Field(ge=1)] | None = None
    """The total number of speakers across all files, including those that the source names. It cannot be
    combined with `threshold`."""
    threshold: Annotated[float, pydantic.Field(gt=0, le=1)] | None = None
    """The cosine similarity of speaker embeddings above which groups of clips get the same speaker. By
    default 0.74 for `ge2e`, 0.4 for `ecapa` and 0.6 for `spectral`. Raise `threshold` if two people share an
    id. If you set `threshold`, you must set `kind` too."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _a_checkpoint_is_ecapas(cls, keys: Any) -> Any:
        """Of these models, only ECAPA has a choice of published checkpoints."""
        named = isinstance(keys, dict) and (keys.get("model") or keys.get("revision"))
        return {"kind": "ecapa"} | keys if named else keys

    @pydantic.model_validator(mode="after")
    def _fits(self) -> Self:
        if self.speakers and self.threshold:
            raise ValueError("`speakers` and `threshold` each decide the number of voices; give one")
        if self.threshold and "kind" not in self.model_fields_set:
            raise ValueError("each speaker model has its own scale for `threshold`; give `kind` too")
        try:
            self.sensor()
        except pydantic.ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return self

    def sensor(self) -> SpeakerSensor:
        keys = self.model_dump(exclude={"speakers", "threshold"}, exclude_defaults=True)
        return SPEAKERS[self.kind].model_validate(keys | {"kind": self.kind})

    def likeness(self) -> Likeness:
        default = self.sensor().likeness
        return replace(default, threshold=self.threshold or default.threshold)

    def needs(self) -> list[Need]:
        return self.sensor().needs()

    def prepare(self) -> None:
        self.sensor().prepare()


def masked(voice: str | None, uid: str) -> str | None:
    """An id of ours as the next version stores it, which only the clip's uid turns back. Its own inverse."""
    found = re.fullmatch(r"voice-([0-9a-f]{8})", voice or "")
    return found and f"voice-{int(found[1], 16) ^ int(hashed_id('voice', uid)[:8], 16):08x}"


def _votes(groups: Sequence[int], names: Sequence[str | None]) -> dict[int, Counter[str]]:
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for group, name in zip(groups, names, strict=True):
        if name:
            votes[group][name] += 1
    return votes


def _firsts(groups: Sequence[int], places: Sequence[Any]) -> dict[int, Any]:
    first: dict[int, Any] = {}
    for group, place in zip(groups, places, strict=True):
        first[group] = min(first.get(group, place), place)
    return first


def name_voices(
    groups: Sequence[int], given: Sequence[str | None], earlier: Sequence[str | None], places: Sequence[Any]
) -> dict[int, str]:
    """A voice takes the name that the source gives nearly all of its named clips.

    Otherwise it takes the id that most of its clips had in an earlier version, or else a hash of its first
    clip's place, which other voices coming and going do not move.
    """
    names = {group: f"voice-{fingerprint(place)[:8]}" for group, place in _firsts(groups, places).items()}
    names |= {group: counts.most_common(1)[0][0] for group, counts in _votes(groups, earlier).items()}
    for group, counts in _votes(groups, given).items():
        name, count = counts.most_common(1)[0]
        if count >= _AGREEMENT * counts.total():
            names[group] = name
    return names


def name_groups(found: Assessment, earlier: Sequence[str | None], places: Sequence[Any]) -> list[str]:
    """Each clip's `voice_group`: that of its kin in an earlier version, or else of its group, or a new one.

    So a returning person who gets a new speaker id joins their earlier split.
    """
    kin, groups = found.kin.tolist(), found.group.tolist()
    near, far, firsts = _votes(kin, earlier), _votes(groups, earlier), _firsts(groups, places)
    # Not named for a member, who may be withdrawn or filtered out.
    new = {group: f"group-{fingerprint('group', place)[:8]}" for group, place in firsts.items()}
    return [
        votes.most_common(1)[0][0] if (votes := near[own] or far[group]) else new[group]
        for own, group in zip(kin, groups, strict=True)
    ]


def _named_by_file(samples: Samples) -> bool:
    """With `source.speakers: voices`, a person has a name in each file. Only `voice_group` can link those."""
    rows = zip(samples["speaker"], samples.unrestricted()["voice"], strict=True)
    return any(voice and speaker.endswith(f"/{voice}") for speaker, voice in rows)


class Diarize(Stage[DiarizeSettings]):
    key, section, empty_means_default, fills = "diarize", DiarizeSettings, True, ("speaker",)
    purpose = "Assign a speaker to each clip that has none, by clustering voices."
    version = 2
    verified = NotRepeated("clustering needs the rejected candidates, whose audio is not in the release")

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return [SPEAKER, SPEAKER_SOURCE, *_ASSESSED]

    @classmethod
    def inherit(cls, release: Evidence, state: Previous) -> Previous:
        choices, assessed = {}, [field.name for field in _ASSESSED]
        ours = set(assessed).isdisjoint(release.provenance["passed_through"])
        for row in rows_of(release.candidates, ("uid", SPEAKER.name, SPEAKER_SOURCE.name, *assessed)):
            uid = row["uid"]
            if row.get(SPEAKER_SOURCE.name) == "model" and (voice := masked(row.get(SPEAKER.name), uid)):
                choices[choice_key("speaker", uid)] = voice
            if ours and row.get(VOICE_GROUP.name):
                choices[choice_key("assessed", uid)] = json.dumps([row.get(name) for name in assessed])
        return state.choosing(choices)

    def reads(self) -> Iterable[str]:
        return ("speaker", "file", "start", "file_sha256")

    def run(self, samples: Samples, engine: Engine) -> Output:
        settings, sensor = self.settings, self.settings.sensor()
        encoder, given = sensor.encoder(), [name or None for name in samples["speaker"]]
        resolved = settings.model_dump(include={"kind", "speakers", "threshold"}, exclude_none=True)
        out = self.output(resolved=resolved | (encoder.located.resolved() if encoder else {}))
        speakers = given
        assessed: Columns = {field: [None] * len(given) for field in _ASSESSED}
        if all(given):
            out.summary.notes.append("The source names every clip's speaker, so `diarize` guessed none.")
        if not all(given) or _named_by_file(samples):
            speakers, assessed = self._guess(out, samples, engine, given)
        out.columns = {
            replace(samples.fields.get(SPEAKER.name, SPEAKER), meaning=SPEAKER.meaning): speakers,
            SPEAKER_SOURCE: ["given" if name else "model" for name in given],
        }
        out.columns.update(assessed.items())
        return out

    def _guess(
        self, out: Output, samples: Samples, engine: Engine, given: list[str | None]
    ) -> tuple[list[Any], Columns]:
        settings, sensor = self.settings, self.settings.sensor()
        if (settings.speakers or 0) > len(samples):
            raise InputError(f"diarize.speakers is {settings.speakers}, and there are {len(samples)} clips.")
        likeness = settings.likeness()
        vectors = np.array([parts[0] for parts in sensor.vectors(samples, engine, self.context)])
        groups = cluster(vectors, samples.seconds(), likeness, settings.speakers).tolist()
        previous = samples.context.previous
        uids = [previous.earlier_uid(uid) if previous else uid for uid in samples["uid"]]
        earlier = [masked(previous.choice("speaker", uid), uid) if previous else None for uid in uids]
        # In a later version, a new recording may have the name, and so the place, of a withdrawn one.
        located = ("file", "start", "file_sha256") if previous else ("file", "start")
        places = list(zip(*(samples[name] for name in located), strict=True))
        names = name_voices(groups, given, earlier, places)
        kept = earlier if previous and not previous.refit else [None] * len(samples)
        speakers = [name or old or names[group] for name, old, group in zip(given, kept, groups, strict=True)]
        guessed = Counter(speaker for speaker, name in zip(speakers, given, strict=True) if not name)
        self._describe(out, guessed, likeness.threshold)

        found = assess(vectors, samples.seconds(), np.array(speakers), likeness)
        stored: list[list[Any]] = [
            json.loads(previous.choice("assessed", uid) or "[]") if previous and not previous.refit else []
            for uid in uids
        ]

        def where_guessed(values: np.ndarray) -> list[Any]:
            return [None if name else value for name, value in zip(given, values.tolist(), strict=True)]

        assessed: Columns = {
            CONFIDENCE: where_guessed(found.confidence.round(3)),
            VOICE_GROUP: name_groups(found, [values[1] if values else None for values in stored], places),
            SPEAKER_CERTAIN: where_guessed(found.certain),
            VOICE_ISOLATION: found.isolation.round(3).tolist(),
        }
        # These depend on the other clips. A clip keeps its own, or every new recording would change its row.
        for position, values in enumerate(stored):
            if values and (values[0] is None) == bool(given[position]):
                for field, value in zip(_ASSESSED, values, strict=False):  # older releases have fewer
                    assessed[field][position] = value
        return speakers, assessed

    def _describe(self, out: Output, guessed: Counter[str], threshold: float) -> None:
        settings, sensor = self.settings, self.settings.sensor()
        if encoder := sensor.encoder():
            out.provenance.models["diarization"] = encoder.pin()
        if not guessed:
            out.card.method.append(
                "**Speakers.** The source labels the voices of each file separately, so one person can have "
                "several names. Names that sound alike share a `voice_group`, and so a split by speaker."
            )
            return
        by = f"embeddings under {encoder.described()}" if encoder else "long-term spectra"
        until = (
            f"{settings.speakers} were left"
            if settings.speakers
            else f"no two were more alike than {threshold:g}"
        )
        out.provenance.facts["diarize"] = {"guessed": guessed.total(), "voices": len(guessed)}
        out.card.method.append(
            f"**Speakers.** {guessed.total()} clips had no speaker. Clips were merged into voices by the "
            f"mean cosine of their {by}, until {until}. They got {len(guessed)} ids."
        )
        out.card.caveats.append(
            "Where `speaker_source` is `model`, `speaker` is a guess. One person can have several ids, "
            "and like voices can share one. A split by speaker keeps each `voice_group` on one side, and "
            "holds out the most isolated groups, but cannot see that two unlike ids are one person."
            + ("" if encoder else " No speaker model was used: the ids follow the room as much as the voice.")
        )
        out.summary.notes.append(
            f"diarize found {plural(len(guessed), 'voice')} in {plural(guessed.total(), 'clip')}."
            + ("" if settings.speakers else " If you know how many there are, set `diarize.speakers`.")
        )
