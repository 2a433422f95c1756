"""The server behind the rating page. It sends no uid to the browser."""

import re
from collections.abc import Mapping
from typing import Any

from seamline.errors import InputError
from seamline.pages.common.server import LocalServer, Response, html_response, json_response
from seamline.pages.rating.items import Study
from seamline.pages.rating.page import render
from seamline.pages.rating.sheet import MOST_TEXT, Sheet, rater_name


class RatingServer(LocalServer):
    def __init__(self, study: Study, sheet: Sheet, rater: str | None, port: int) -> None:
        self.study, self.sheet, self.rater = study, sheet, rater
        super().__init__(port, study.identity | {"file": str(sheet.path.resolve())})

    def status(self) -> dict[str, Any]:
        return super().status() | {"rater": self.rater}

    def get(self, path: str, query: Mapping[str, str]) -> Response | None:
        study, audio = self.study, re.fullmatch(r"/audio/(\w+)\.(\w+)\.wav", path)
        if path == "/":
            return html_response(render(study.form() | self.status() | {"count": len(study.items)}))
        if path == "/ratings":
            return json_response(self._ratings(rater_name(query.get("rater"))))
        if audio and audio[1] in study.items and audio[2] in study.tracks:
            return Response(study.wav(study.items[audio[1]], audio[2]), "audio/wav")
        return None

    def post(self, path: str, body: Mapping[str, Any]) -> Response | None:
        if path == "/sign-in":
            rater = rater_name(body.get("rater"))
            return json_response(self._ratings(rater) | {"taken": self.sheet.sign_in(rater)})
        return json_response(self._save(body)) if path == "/ratings" else None

    def _ratings(self, typed: str) -> dict[str, Any]:
        rater = self.sheet.known_as(typed)
        given = self.sheet.answers_of(rater)
        items = [
            {"code": item.code, "seam": item.seam_s, "answers": given.get(item.uid, {})}
            for item in self.study.order(rater)
        ]
        return {"rater": rater, "items": items}

    def _save(self, body: Mapping[str, Any]) -> dict[str, Any]:
        """`answers` replace the whole rating. `changes` leave alone what another tab may have given."""
        dimensions = {dimension.name: dimension for dimension in self.study.rubric.dimensions}
        try:
            item, rater = self.study.items[body["code"]], rater_name(body["rater"])
            sent = body["changes"] if "changes" in body else dict.fromkeys(dimensions) | body["answers"]
            asked = [(dimensions[name], value) for name, value in sent.items()]
        except (LookupError, TypeError, AttributeError):
            raise InputError(
                "This rating is not for this release, --rubric and --seed. Reload the page."
            ) from None
        changes = {
            dimension.name: None if value is None else dimension.accept(value) for dimension, value in asked
        }
        if any(
            isinstance(text, str) and (len(text) > MOST_TEXT or "\0" in text) for text in changes.values()
        ):
            raise InputError(f"A comment is plain text of at most {MOST_TEXT} characters.")
        return {"answers": self.sheet.change(self.sheet.known_as(rater), item, changes)}
