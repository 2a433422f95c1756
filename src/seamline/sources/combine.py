"""Make one listing of those of several sources. Each source's name goes before its files and speakers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.fields import DTYPES, SOURCE, UID, Field
from seamline.io.markup import code
from seamline.io.tables.columns import from_values
from seamline.pipeline.context import Context
from seamline.pipeline.record import CardText, Record
from seamline.pipeline.samples import PLACEHOLDER, Column
from seamline.release.names import INPUTS
from seamline.sources.specs import NAME, PLACE, ROW, SHA256, TITLE, SourceListing
from seamline.versions.identity import short_hashes
from seamline.versions.previous import Previous

SPEAKERS = ("speaker", "speakerA", "speakerB")
_ROWS_EACH = 2**32  # each source numbers its table's rows from a multiple of this


def context_for(context: Context, name: str, position: int) -> Context:
    """The context narrowed to one source's withdrawn rows and earlier choices."""

    def own(rows: Iterable[int]) -> frozenset[int]:
        return frozenset(row % _ROWS_EACH for row in rows if row // _ROWS_EACH == position)

    previous, exclusions = context.previous, context.exclusions
    if exclusions:
        exclusions = replace(
            exclusions, omitted_rows=own(exclusions.omitted_rows), redacted_rows=own(exclusions.redacted_rows)
        )
    return replace(context, previous=previous and replace(previous, source=name), exclusions=exclusions)


def combined(listings: Mapping[str, SourceListing], names: Sequence[str], context: Context) -> SourceListing:
    """`names` are those of the recipe. A source of which all is withdrawn has no listing."""
    clashing = _clashing(listings, context.previous)
    parts = [
        _qualified(listing, name, names.index(name), name in clashing) for name, listing in listings.items()
    ]
    record = reduce(Record.plus, (part.record for part in parts))
    record.card = _card({name: listing.record.card for name, listing in listings.items()})
    record.summary.notes += [
        f"{name}: its name is part of its uids, which could otherwise be those of another source."
        for name in clashing
    ]
    fields = _union([part.fields for part in parts])
    extra_fields = _union([part.extra_fields for part in parts])
    merged = replace(parts[0], fields=[SOURCE, *fields], extra_fields=extra_fields)
    return replace(
        merged,
        record=record,
        bad={key: reason for part in parts for key, reason in part.bad.items()},
        places={key: place for part in parts for key, place in part.places.items()},
        unlisted=[name for part in parts for name in part.unlisted],
        as_stored=all(part.as_stored for part in parts),
        rate=merged.rate if all(part.rate == merged.rate for part in parts) else None,
        samples=_stacked(merged.columns(), [(part.samples, len(part.samples)) for part in parts]),
        extra=_stacked(extra_fields, [(part.extra, len(part.samples)) for part in parts]),
        spans=pa.concat_tables([part.spans for part in parts]).combine_chunks(),
    )


def _clashing(listings: Mapping[str, SourceListing], previous: Previous | None) -> list[str]:
    """The sources whose uids need their name. One that an earlier version had keeps the form of its uids."""
    clashing = [name for name in listings if previous and previous.choice("uid_prefix", name)]
    # Not the copies that a build finds, which the release's own recipe would know from the start.
    audio = previous.audio if previous else None
    released = audio["recording"].filter(pc.not_equal(audio["pcm"], 0)) if audio is not None else ()

    def is_new(name: str) -> bool:
        return not (
            len(released) and np.isin(short_hashes(listings[name].spans[SHA256.name]), released).any()
        )

    taken: list[_Uids] = []
    for name in sorted((name for name in listings if name not in clashing), key=is_new):
        own = _Uids.of(listings[name])
        if any(own.may_clash(other) or other.may_clash(own) for other in taken):
            clashing.append(name)
        else:
            taken.append(own)
    return clashing


class _Uids(NamedTuple):
    given: pa.Array
    files: pa.Array  # from whose names the others will be derived, once they are cut

    @classmethod
    def of(cls, listing: SourceListing) -> Self:
        uids, real = listing.samples[UID.name], np.asarray(listing.samples[PLACEHOLDER.name].is_null())
        given = np.asarray(pc.not_equal(uids.fill_null(""), ""))
        files = listing.spans[NAME.name].filter((~given).repeat(len(listing.sample_type.parts)))
        return cls(uids.filter(given & real).unique(), files.unique())

    def may_clash(self, other: Self) -> bool:
        # An earlier release gives uids that were derived, perhaps from the same names.
        derived = len(other.files) and pc.any(pc.match_substring_regex(self.given, "^[0-9a-f]{16}$")).as_py()
        return bool(derived) or any(pc.any(pc.is_in(*pair)).as_py() for pair in zip(self, other, strict=True))


def _prefixed(table: pa.Table, columns: Iterable[str], prefix: str, where: Any = True) -> pa.Table:
    for name in set(columns).intersection(table.column_names):
        values = table[name].cast(pa.string())
        marked = pc.and_(where, pc.not_equal(values, ""))
        values = pc.if_else(marked, pc.binary_join_element_wise(prefix, values, ""), values)
        table = table.set_column(table.column_names.index(name), name, values)
    return table


def _qualified(listing: SourceListing, name: str, position: int, clashes: bool) -> SourceListing:
    prefix, uid_prefix = f"{name}/", f"{name.replace('.', '_')}-"
    samples = _prefixed(listing.samples, [PLACE.name, *SPEAKERS], prefix)
    samples = _prefixed(samples, [UID.name], uid_prefix, clashes or samples[PLACEHOLDER.name].is_valid())
    spans = _prefixed(listing.spans, [NAME.name, TITLE.name], prefix)
    rows = pc.add(spans[ROW.name], position * _ROWS_EACH)
    # Generated speakers are a field of ours, and belong in one column with those that a table names.
    speakers = [field for field in listing.fields if field.name in SPEAKERS]
    extra = _prefixed(listing.extra, SPEAKERS, prefix)
    extra = pa.table(
        dict(zip(extra.column_names, extra.columns, strict=True))
        | {f.name: samples[f.name] for f in speakers}
    )
    return replace(
        listing,
        record=_record(listing.record, name, uid_prefix * clashes),
        fields=[field for field in listing.fields if field not in speakers],
        extra_fields=[
            replace(field, type="string") if field.name in SPEAKERS else field
            for field in (*listing.extra_fields, *speakers)
        ],
        bad={prefix + key: reason for key, reason in listing.bad.items()},
        places={prefix + key: prefix + place for key, place in listing.places.items()},
        unlisted=[prefix + file for file in listing.unlisted],
        samples=samples.append_column(SOURCE.name, pa.repeat(name, len(samples))),
        extra=extra,
        spans=spans.set_column(spans.column_names.index(ROW.name), ROW.name, rows),
    )


def _own_inputs(text: str, name: str) -> str:
    return text.replace(f"{INPUTS}/", f"{INPUTS}/{name}.")


def _record(record: Record, name: str, uid_prefix: str) -> Record:
    provenance, contents = record.provenance, record.contents

    def moved(section: dict[str, Any]) -> dict[str, Any]:
        own = [key for key, value in section.items() if isinstance(value, str) and value in contents.files]
        return section | {key: _own_inputs(section[key], name) for key in own}

    (entry,) = provenance.sources
    origin = {} if entry["name"] == entry["kind"] else {"origin": entry["name"]}
    entry = provenance.facts | moved(entry) | origin | {"name": name, "prefix": f"{name}/"}
    return Record(
        provenance=replace(
            provenance,
            recipe={"source": [{"name": name} | moved(provenance.recipe["source"])]},
            sources=[entry | ({"uid_prefix": uid_prefix} if uid_prefix else {})],
            models={f"{name}.{role}": pin for role, pin in provenance.models.items()},
            facts={},
        ),
        contents=replace(
            contents,
            files={_own_inputs(path, name): ref for path, ref in contents.files.items()},
            ratings=[rating | {"uid": uid_prefix + rating["uid"]} for rating in contents.ratings],
        ),
        summary=replace(record.summary, notes=[f"{name}: {note}" for note in record.summary.notes]),
    )


def _card(cards: Mapping[str, CardText]) -> CardText:
    """What is not true of every source says of which it is."""

    def attributed(texts: Mapping[str, list[str]]) -> Iterator[str]:
        owners = defaultdict(list)
        for name, own in texts.items():
            for text in own:
                owners[_own_inputs(text, name)].append(name)
        for text, names in owners.items():
            yield text if len(names) == len(cards) else f"In {', '.join(map(code, names))}: {text}"

    titles = dict.fromkeys(title for card in cards.values() for title in card.sections)
    return CardText(
        list(attributed({name: card.method for name, card in cards.items()})),
        list(attributed({name: card.caveats for name, card in cards.items()})),
        {
            title: list(attributed({name: card.sections.get(title, []) for name, card in cards.items()}))
            for title in titles
        },
    )


def _union(fields: Sequence[Sequence[Field]]) -> list[Field]:
    """Columns of one name, in any letter case, are one. Where their types differ, it takes the wider."""
    exact = {name for own in fields for name in _twice(field.name for field in own)}
    groups: dict[str, list[Field]] = defaultdict(list)
    for field in (field for own in fields for field in own):
        groups[field.name if field.name.casefold() in exact else field.name.casefold()].append(field)
    union = []
    for first, *others in groups.values():
        types = {field.type for field in (first, *others)}
        wider = first.type if len(types) == 1 else "number" if types == {"integer", "number"} else "string"
        union.append(replace(first, type=wider, nullable=first.nullable or len(others) + 1 < len(fields)))
    return union


def _twice(names: Iterable[str]) -> set[str]:
    """Names that only their letter case tells apart."""
    return {name for name, count in Counter(map(str.casefold, names)).items() if count > 1}


def _stacked(columns: Sequence[Column], tables: Sequence[tuple[pa.Table, int]]) -> pa.Table:
    """Each table comes with its number of rows, since it may have no column."""
    exact = _twice(column.name for column in columns)

    def part(table: pa.Table, rows: int, column: Column) -> Any:
        kind, folded = pa.type_for_alias(DTYPES[column.type]), column.name.casefold()
        spelled = {name.casefold(): name for name in table.column_names}
        name = column.name if folded in exact else spelled.get(folded)
        if name not in table.column_names:
            return pa.nulls(rows, kind)
        values = table[name].combine_chunks()
        if column.type == "string" and values.type != kind:
            return pa.array(from_values(values.to_pylist(), text=True)[1], kind)
        return values.cast(kind, safe=False)

    return pa.table(
        {column.name: pa.concat_arrays([part(*table, column) for table in tables]) for column in columns}
    )
