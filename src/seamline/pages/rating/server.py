"""The server behind the rating page. It listens on loopback only, and sends no uid to the browser."""

import errno
import json
import re
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from seamline.errors import InputError, SeamlineError
from seamline.pages.rating.items import Study
from seamline.pages.rating.page import render
from seamline.pages.rating.sheet import MOST_TEXT, Sheet, rater_name
from seamline.stages.label.rubric import Answer

_MOST_BYTES = 1 << 18
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")


class RatingServer(ThreadingHTTPServer):
    request_queue_size = 128  # pages keep asking while the server is suspended

    def __init__(self, study: Study, sheet: Sheet, rater: str | None, port: int) -> None:
        self.study, self.sheet, self.rater = study, sheet, rater
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            taken = getattr(error, "errno", None) == errno.EADDRINUSE
            raise InputError(
                f"Port {port} {'is in use' if taken else 'cannot be used'}. Choose another."
            ) from None

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own also looks up the host's name, which can hang

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}/"


class _Handler(BaseHTTPRequestHandler):
    server: RatingServer
    timeout = 30

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._respond(self._get)

    def do_POST(self) -> None:
        self._respond(self._post)

    def _respond(self, route: Callable[[], None]) -> None:
        # Any site that the rater visits can send requests to loopback, or point its own name at it.
        host = self.headers.get("Host", "")
        if not _LOOPBACK.fullmatch(host) or self.headers.get("Origin") not in (None, f"http://{host}"):
            return self._json(403, {"error": "Only the rating page itself may use this server."})
        try:
            return route()
        except ConnectionError:  # a browser drops the audio that it no longer needs
            return None
        except (InputError, ValueError) as error:
            return self._json(400, {"error": str(error)})
        except (SeamlineError, OSError) as error:
            return self._json(500, {"error": str(error)})

    def _get(self) -> None:
        study, sheet, url = self.server.study, self.server.sheet, urlsplit(self.path)
        audio = re.fullmatch(r"/audio/(\w+)\.(\w+)\.wav", url.path)
        if url.path == "/":
            setup = {"rater": self.server.rater, "count": len(study.items), "identity": study.identity}
            self._send(200, "text/html; charset=utf-8", render(study.form() | setup))
        elif url.path == "/identity":
            self._json(200, study.identity)
        elif url.path == "/ratings":
            rater = sheet.known_as(rater_name(parse_qs(url.query).get("rater", [""])[0]))
            given = sheet.answers_of(rater)
            items = [{"code": item.code, "answers": given.get(item.uid, {})} for item in study.order(rater)]
            self._json(200, {"rater": rater, "items": items})
        elif audio and audio[1] in study.items and audio[2] in study.tracks:
            self._audio(study.wav(study.items[audio[1]], audio[2]))
        else:
            self._json(404, {"error": "There is no such page."})

    def _post(self) -> None:
        study, sheet = self.server.study, self.server.sheet
        length = int(self.headers.get("Content-Length", 0))
        if self.path != "/ratings":
            return self._json(404, {"error": "There is no such page."})
        if self.headers.get_content_type() != "application/json" or not 0 < length <= _MOST_BYTES:
            raise InputError("A rating is a small JSON object.")
        try:
            sent = json.loads(self.rfile.read(length))
            if sent.get("identity", study.identity) != study.identity:
                raise LookupError
            dimensions = {each.name: each for each in study.rubric.dimensions}
            item, rater = study.items[sent["code"]], rater_name(sent["rater"])
            # `answers` replace the whole rating. `changes` leave alone what another tab may have given.
            whole = "changes" not in sent
            given: dict[str, Answer | None] = dict.fromkeys(dimensions if whole else ())
            for name, value in sent["answers" if whole else "changes"].items():
                dimension = dimensions[name]
                given[name] = None if value is None and not whole else dimension.accept(value)
        except (LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(
                "This rating is not for this release, --rubric and --seed. Reload the page."
            ) from None
        if any(isinstance(each, str) and (len(each) > MOST_TEXT or "\0" in each) for each in given.values()):
            raise InputError(f"A comment is plain text of at most {MOST_TEXT} characters.")
        answers = sheet.change(sheet.known_as(rater), item, given)
        return self._json(200, {} if whole else {"answers": answers})

    def _audio(self, data: bytes) -> None:
        """Without ranges, a browser cannot seek."""
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        start, last = (int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)) if asked else (0, -1)
        if start > last:
            return self._send(200, "audio/wav", data, {"Accept-Ranges": "bytes"})
        span = {"Content-Range": f"bytes {start}-{last}/{len(data)}"}
        return self._send(206, "audio/wav", data[start : last + 1], span)

    def _json(self, status: int, value: object) -> None:
        self._send(status, "application/json", json.dumps(value).encode())

    def _send(self, status: int, kind: str, data: bytes, more: dict[str, str] | None = None) -> None:
        self.send_response(status)
        headers = {
            "Content-Type": kind,
            "Content-Length": str(len(data)),
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            "X-Frame-Options": "DENY",
            "Cross-Origin-Resource-Policy": "same-origin",
        }
        for name, value in (headers | (more or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
