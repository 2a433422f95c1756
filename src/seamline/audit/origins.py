"""What a dataset says of how its audio and its labels were made. This reads claims, and cannot test them."""

import re
from collections import Counter

from seamline.audit.findings import Finding, quoted, shorten
from seamline.io.tables.delimited import folded
from seamline.release.card.disclosures import MODEL_COLUMN
from seamline.sources.foreign.reading import Contents
from seamline.sources.foreign.survey import Survey

# What it takes to make a sample again: the names of a column that holds it, and how a card would state it.
_RECIPE = {
    "model": (
        rf"{MODEL_COLUMN}|model(id|name)?",
        r"\b(model|engine|generated|synthesi[sz]ed)\b.{0,40}[\s`\[(][\w-]+/[\w.-]+"
        r"|\b(generated|synthesi[sz]ed) (by|with|using) (the )?[`*\[]*(?!tts\b|ai\b)(?-i:[A-Z])\w+"
        r"|\bmodel\W*:\W*\w",
    ),
    "revision": (
        r"(tts|model)?(revision|commit)|(tts|model)(version|sha256|hash|files)|checkpoint",
        r"\b(revision|commit|checkpoint)\b\W{0,4}[0-9a-f]{7,64}\b|@[0-9a-f]{7,40}\b",
    ),
    "voice": (r"(tts)?(voice|speaker)(id|name)?|adapters?", r"\bvoices?\W*:\W*\w|\bvoice [`\"]\w"),
    "prompt": (r"(tts)?prompt|caption|instruction|text|sentence|txt|transcript(ion)?", r"\bprompt\W*:\W*\w"),
    "seed": (r"(tts|random|generation)?seed", r"\bseed\b\W{0,4}\d"),
}
_LABEL_COLUMN = (
    r"\w*(label|score|rating|emotion|sentiment)s?|class|cls|category|mos|intent|sarcasm|valence|arousal"
    r"|dominance|samespeaker|discontinuity"
)
_LABELLED = r"\b(rated|labell?ed|annotated|judged|scored|labels?|ratings?|annotations?)\b"
_LABELLER = (
    r"\b(annotators?|raters?|listeners?|humans?|experts?|crowd\w*|volunteers?|actors?|manually"
    r"|gemini|gpt|llm|classifier|model judge\w*|by a model|automatically)\b"
)


def _columns(contents: Contents, pattern: str) -> list[str]:
    """The columns of such a name, also with a side's suffix, that hold a value."""
    named = [
        name for name in contents.columns if re.fullmatch(f"(?:source)*(?:{pattern})[ab]?", folded(name))
    ]
    return [name for name in named if any(item.values.get(name) not in (None, "") for item in contents.items)]


def _tally(contents: Contents, column: str) -> str:
    counts = Counter(item.values[column] for item in contents.items if item.values.get(column) is not None)
    top = ", ".join(f"{shorten(value)[:60]} ({count})" for value, count in counts.most_common(2))
    return f"the column {column} holds {top}" + (f" and {len(counts) - 2} more" * (len(counts) > 2))


def check_synthesis(found: Survey, contents: Contents) -> Finding:
    card = found.card
    signs = [_tally(contents, column) for column in _columns(contents, MODEL_COLUMN)]
    signs += map(shorten, found.synthetic_signs()[:4])
    if not signs and not card.prose.strip():
        summary = "Nothing says how the audio was made."
        return Finding("synthesis", "caution", summary, ["there is no README.md with any prose"])
    if not signs:
        return Finding("synthesis", "ok", "Neither its card nor its columns call the audio synthetic.")

    evidence, missing = signs, []
    for fact, (column_names, statement) in _RECIPE.items():
        if columns := _columns(contents, column_names):
            evidence.append(f"{fact}: {_tally(contents, columns[0])}")
        elif stated := quoted(card.sentences(statement)):
            evidence.append(f"{fact}: {stated[0]}")
        else:
            missing.append(fact)
    if not missing:
        return Finding(
            "synthesis", "ok", "The audio is synthetic, and how it was made is recorded.", evidence
        )
    summary = f"The audio is synthetic, and no record was found of its {', '.join(missing)}."
    return Finding("synthesis", "quarantine" if "model" in missing else "caution", summary, evidence)


def check_labels(found: Survey, contents: Contents) -> Finding:
    labels = sorted({*_columns(contents, _LABEL_COLUMN), *contents.classes})
    if not labels:
        return Finding("labels", "ok", "No column looks like a label.")
    named = ", ".join(labels)
    sources = _columns(contents, r"labelsource|labelrater|(annotator|rater|judge)(s|id|model)?")
    evidence = [_tally(contents, column) for column in sources]
    if any(item.values.get("label_source") == "unknown" for item in contents.items):
        return Finding("labels", "caution", f"It calls the origin of some of {named} unknown.", evidence)
    replies = _columns(contents, r"(gemini|gpt|llm|judge)raw")
    evidence += [f"the column {column} holds a model's replies" for column in replies]
    creators = set(found.card.values("annotations_creators")) - {"no-annotation", "unknown", "other"}
    evidence += [f"README.md declares annotations_creators: {creator}" for creator in sorted(creators)]
    if not found.release:
        evidence += quoted([s for s in found.card.sentences(_LABELLED) if re.search(_LABELLER, s, re.I)])
    if evidence:
        return Finding("labels", "ok", f"It says who or what gave its labels ({named}).", evidence)
    summary = f"Nothing says who or what gave its labels ({named})."
    return Finding("labels", "caution", summary, [_tally(contents, column) for column in labels])
