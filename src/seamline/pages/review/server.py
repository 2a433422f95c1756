"""The server behind the review page."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from seamline.errors import InputError
from seamline.io.canonical import sha256
from seamline.pages.common.bundle import bundle
from seamline.pages.common.server import LocalServer, Response, html_response, json_response
from seamline.pages.review import listing
from seamline.pages.review.audio import Audio
from seamline.pages.review.table import LiveTable, revision_of
from seamline.pipeline.samples import REJECTION, Samples
from seamline.stages.clean.dedupe import DUPLICATE_OF

# In the order that the page runs them.
_SCRIPTS = (
    *(
        f"common/{name}.js"
        for name in ("dom", "problems", "connection", "save-queue", "keys", "player", "search")
    ),
    *("clips.js", "saving.js", "editing.js", "views.js", "funnel.js", "threshold.js"),
    *("card.js", "listening.js", "naming.js", "start.js"),
)
_STYLES = ("common/base.css", "common/player.css", "page.css")


class Outdated(NamedTuple):
    """How the recipe has changed since its samples were read."""

    message: str
    withdraws: bool  # so that any of the audio may no longer be offered


class ReviewServer(LocalServer):
    def __init__(
        self,
        samples: Samples,
        measured: Samples,
        table: LiveTable,
        audio: Audio,
        outdated: Callable[[], Outdated | None],
        port: int | None,
    ) -> None:
        self._samples, self.table, self._audio, self._outdated = samples, table, audio, outdated
        clips = listing.listing(samples, measured, table.settled)
        self._audio_ids, self._sides = clips["audio"], clips["sides"]
        self._listing, home = sha256(json.dumps(clips).encode())[:16], sha256(bytes(table.path))[:8]
        identity = {"file": str(table.path)}
        setup = clips | {
            "identity": identity,
            "listing": self._listing,
            "table": table.path.name,
            "store": home,
        }
        self._page = html_response(bundle(str(__package__), _SCRIPTS, _STYLES, setup))
        # On the same port each time, a tab that is still open finds its server again.
        try:
            super().__init__(20_000 + int(home, 16) % 10_000 if port is None else port, identity)
        except InputError:
            if port is not None:
                raise
            super().__init__(0, identity)

    def status(self) -> dict[str, Any]:
        outdated = self._outdated()
        return super().status() | {
            "listing": self._listing,
            "revision": revision_of(self.table.path),
            "outdated": outdated and outdated.message,
        }

    def get(self, path: str, query: Mapping[str, str]) -> Response | None:
        if path == "/":
            return self._page
        if path == "/corrections":
            return json_response(self.table.read())
        if path == "/column" and query.get("name") in self._samples.fields:
            if query.get("listing") != self._listing:
                raise InputError("The server has other clips now. Reload the page.")
            return json_response(listing.column(self._samples, query["name"]))
        if (position := self.table.settled.positions.get(query.get("uid", ""))) is None:
            return None
        if (outdated := self._outdated()) and outdated.withdraws:
            raise InputError(outdated.message)
        if path == "/clip":
            return json_response(self._clip(position, "measured" in query))
        if path == "/audio" and (side := query.get("side", "")) in self._sides:
            return Response(self._audio.wav(position, side, "measured" in query), "audio/wav")
        return None

    def _clip(self, position: int, measured: bool) -> dict[str, Any]:
        one = self._samples.take([position])
        original = one[DUPLICATE_OF.name][0] if "dedupe" in one.record.provenance.recipe else None
        measured = measured or bool(one[REJECTION][0] and not original)
        return {
            "parts": [self._audio.part(position, side, measured) for side in self._sides],
            "original": original
            and {"uid": original} | self._audio.original(position, self.table.settled.positions[original]),
        }

    def post(self, path: str, body: Mapping[str, Any]) -> Response | None:
        if path != "/corrections":
            return None
        kind = "uid" if "uid" in body else "speaker"
        name, changes = body.get(kind), body.get("changes")
        # A refusal is no error, or the page would try it for ever, ahead of all later edits.
        if not (_is_text(name) and isinstance(changes, dict) and self._can_take(kind, changes)):
            return json_response({"refused": "The table cannot hold this correction."})
        position = self.table.settled.positions.get(str(name))
        if kind == "uid" and (position is None or body.get("audio") != self._audio_ids[position]):
            return json_response({"refused": f"The clip {name} is gone, or is other audio now."})
        return json_response(self.table.change((kind, str(name)), changes))

    def _can_take(self, kind: str, changes: dict[str, Any]) -> bool:
        sided = (name + side for name in ("text", "new_speaker") for side in self._sides if kind == "uid")
        texts, flags = {"new_speaker", *sided}, ("drop", "keep") if kind == "uid" else ()
        return not (changes.get("drop") and changes.get("keep")) and all(
            (name in texts and (cell is None or _is_text(cell)))
            or (name in flags and (cell is None or isinstance(cell, bool)))
            for name, cell in changes.items()
        )


def _is_text(value: object) -> bool:
    """Whether a value is text that would survive being saved in the table."""
    return isinstance(value, str) and value == value.strip() != "" and "\0" not in value
