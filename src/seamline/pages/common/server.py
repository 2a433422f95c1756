"""The server behind a local page. It listens on loopback only, and answers only its own page."""

import errno
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from seamline.errors import InputError, SeamlineError

_MAX_BODY_BYTES = 1 << 18
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True)
class Response:
    data: bytes
    media_type: str
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


def json_response(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value).encode(), "application/json", status)


def html_response(page: str) -> Response:
    return Response(page.encode(), "text/html; charset=utf-8")


class LocalServer(ThreadingHTTPServer):
    """Subclass it with `get` and `post`. They run in threads, and an `InputError` is shown by the page.

    `identity` says what is served and where edits are saved. A page sends it with each edit, so that nothing
    is saved to a server that was restarted for something else. assets/connection.js is the other end.
    """

    request_queue_size = 128  # pages keep asking while the server is suspended

    def __init__(self, port: int, identity: Mapping[str, str]) -> None:
        self.identity = dict(identity)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            taken = getattr(error, "errno", None) == errno.EADDRINUSE
            raise InputError(
                f"Port {port} {'is in use' if taken else 'cannot be used'}. Choose another."
            ) from None

    def get(self, path: str, query: Mapping[str, str]) -> Response | None:
        """None where there is no such path."""
        raise NotImplementedError

    def post(self, path: str, body: Mapping[str, Any]) -> Response | None:
        """None where there is no such path."""
        raise NotImplementedError

    def status(self) -> dict[str, Any]:
        """What an open page is told every few seconds."""
        return {"identity": self.identity}

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}/"

    def serve_until_interrupted(self, on_ready: Callable[[], object]) -> None:
        with self, suppress(KeyboardInterrupt):
            on_ready()
            self.serve_forever()

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own also looks up the host's name, which can hang


def _in_range(response: Response, header: str) -> Response:
    """Answer an HTTP Range header, which a browser needs to seek in audio."""
    asked, size = re.fullmatch(r"bytes=(\d+)-(\d*)", header), len(response.data)
    start, last = (int(asked[1]), min(int(asked[2] or size), size - 1)) if asked else (0, -1)
    if start > last:
        return Response(response.data, response.media_type, 200, {"Accept-Ranges": "bytes"})
    span = {"Content-Range": f"bytes {start}-{last}/{size}"}
    return Response(response.data[start : last + 1], response.media_type, 206, span)


class _Handler(BaseHTTPRequestHandler):
    server: LocalServer
    timeout = 30

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send(self._answer(self._get))

    def do_POST(self) -> None:
        self._send(self._answer(self._post))

    def _answer(self, route: Callable[[], Response | None]) -> Response:
        # Any site that the user visits can send requests to loopback, or point its own name at it.
        host = self.headers.get("Host", "")
        if not _LOOPBACK.fullmatch(host) or self.headers.get("Origin") not in (None, f"http://{host}"):
            return json_response({"error": "Only the page itself may use this server."}, 403)
        try:
            return route() or json_response({"error": "There is no such page."}, 404)
        except (InputError, ValueError, RecursionError) as error:
            return json_response({"error": str(error)}, 400)
        except (SeamlineError, OSError) as error:
            return json_response({"error": str(error)}, 500)

    def _get(self) -> Response | None:
        url = urlsplit(self.path)
        if url.path == "/status":
            return json_response(self.server.status())
        response = self.server.get(url.path, dict(parse_qsl(url.query)))
        if response and response.media_type.startswith("audio/"):
            return _in_range(response, self.headers.get("Range", ""))
        return response

    def _post(self) -> Response | None:
        length = int(self.headers.get("Content-Length", 0))
        is_json = self.headers.get_content_type() == "application/json" and 0 < length <= _MAX_BODY_BYTES
        body = json.loads(self.rfile.read(length)) if is_json else None
        if not isinstance(body, dict):
            raise InputError("The server takes only small JSON objects.")
        if body.pop("identity", self.server.identity) != self.server.identity:
            raise InputError("The server was restarted with other settings than this page has.")
        return self.server.post(self.path, body)

    def _send(self, response: Response) -> None:
        about = {"Content-Type": response.media_type, "Content-Length": str(len(response.data))}
        with suppress(ConnectionError):  # a browser drops the audio that it no longer needs
            self.send_response(response.status)
            for name, value in {**about, **_HEADERS, **response.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.data)
