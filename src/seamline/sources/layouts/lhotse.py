"""lhotse's manifests: recordings with their supervisions, or cuts. lhotse itself would need torch."""

import posixpath
from collections.abc import Iterator

from seamline.fields import Row
from seamline.io.tables.reader import find_header, json_objects
from seamline.sources.layouts.corpus import READERS, Entry, Reader, with_ids
from seamline.sources.layouts.nemo import json_manifests
from seamline.sources.layouts.splits import subset_in

_ABOUT = ("text", "speaker", "language", "gender")
_OURS = ("file_name", "uid", "channel", "start_s", "end_s", *_ABOUT)


class _Unusable(Exception):
    """Why one item of a manifest cannot be read."""


@READERS.register("lhotse")
class Lhotse(Reader):
    title = "a corpus with lhotse manifests"
    rank = 20
    expects = "manifests of recordings and supervisions, or of cuts, as .jsonl or .jsonl.gz"

    def find(self) -> list[str]:
        keys = {name: set(find_header(self.tree.path(name), ["id"])) for name in json_manifests(self.tree)}
        found = [
            name
            for name, header in keys.items()
            if {"sources", "sampling_rate"} <= header or {"recording_id", "start", "duration"} <= header
        ]
        if found and self.tree.chosen and "sources" not in keys[found[0]]:
            folder, file = posixpath.split(found[0])
            partner = posixpath.join(folder, file.replace("supervisions", "recordings"))
            return [*found, partner] if partner != found[0] else found
        return found if any("sources" in keys[name] for name in found) else []

    def entries(self, names: list[str]) -> Iterator[Entry]:
        items = []
        for name in names:
            self.used.add(name)
            objects, unit = json_objects(self.tree.path(name))
            items += [(item, name, f"{name} {unit} {number}") for number, item in objects]
        # Two folders may use one id, so a supervision looks beside itself first.
        self._recordings: dict[tuple[str | None, str], tuple[Row, str]] = {
            (home, str(item.get("id"))): (item, name)
            for item, name, _ in items
            if "sources" in item
            for home in (None, posixpath.dirname(name), name.replace("recordings", "supervisions"))
        }
        unsupervised = all("sources" in item for item, _, _ in items)
        entries = []
        for item, name, place in items:
            try:
                for row in self._rows(item, name, unsupervised):
                    entries.append(Entry(row, name, place, subset_in(name)))
            except _Unusable as error:
                self.problems.append(f"{place}: {error}")
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                self.problems.append(f"{place} is not as lhotse writes it ({type(error).__name__}: {error})")
        return with_ids(entries)

    def _rows(self, item: Row, name: str, unsupervised: bool) -> Iterator[Row]:
        if "sources" in item:
            if unsupervised:
                yield self._row({"id": item["id"], "start": 0, "duration": item["duration"]}, 0, item, name)
        elif "type" not in item:
            keys = [(home, str(item["recording_id"])) for home in (name, posixpath.dirname(name), None)]
            if not (found := next(filter(None, map(self._recordings.get, keys)), None)):
                raise _Unusable(f"no manifest has the recording {item['recording_id']}")
            yield self._row(item, 0, *found)
        elif item["type"] not in ("MonoCut", "MultiCut", "Cut") or "recording" not in item:
            raise _Unusable(f"this {item['type']} is no stretch of one recording. Save its audio with lhotse")
        else:
            whole = {key: item[key] for key in ("id", "duration", "channel")} | {"start": 0}
            for supervision in item.get("supervisions") or [whole]:
                # The cut decides which channel is heard, whatever its supervisions were written for.
                heard = {} if item["type"] == "MultiCut" else {"channel": item["channel"]}
                yield self._row(supervision | heard, item["start"], item["recording"], name)

    def _row(self, supervision: Row, offset: float, recording: Row, manifest: str) -> Row:
        if changes := {step["name"] for step in recording.get("transforms") or ()} - {"Resample"}:
            raise _Unusable(
                f"lhotse would apply {', '.join(sorted(changes))} to it. Save its audio with lhotse"
            )
        channel = supervision.get("channel")
        wanted = set(channel if isinstance(channel, list) else [] if channel is None else [channel])
        sources = [source for source in recording["sources"] if wanted <= set(source["channels"])]
        if len(sources) != 1:
            raise _Unusable("its channels are not those of one file")
        if sources[0]["type"] != "file":
            raise _Unusable(f"its audio is a {sources[0]['type']}, not a file. Nothing is run or fetched")
        custom = supervision.get("custom") or {}
        row = {f"source_{key}" if key in _OURS else key: value for key, value in custom.items()}
        row |= {key: supervision[key] for key in _ABOUT if supervision.get(key) is not None}
        row |= {"file_name": self.tree.locate(sources[0]["source"], manifest), "uid": str(supervision["id"])}
        if wanted and wanted != set(sources[0]["channels"]):
            if len(wanted) > 1:
                raise _Unusable("it names several channels of its file, but not all. Name one")
            row["channel"] = sources[0]["channels"].index(wanted.pop())
        start, duration = round(offset + supervision["start"], 9), supervision["duration"]
        if start or abs(duration - recording["duration"]) * recording["sampling_rate"] > 1:
            row |= {"start_s": start, "end_s": start + duration}
        return row
