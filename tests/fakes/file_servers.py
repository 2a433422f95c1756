"""A web server and an S3 server on 127.0.0.1, which can drop connections."""

import base64
import io
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

KEY, SECRET = "AKIADUMMYKEYID", "dummy-secret-of-the-tests"


@contextmanager
def _serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class _Handler(SimpleHTTPRequestHandler):
    """Python's own file server, with ranges (RFC 9110) and a password."""

    def log_message(self, *arguments):
        pass

    def send_header(self, name, value):
        if name != "Last-Modified" or self.server.dated:
            super().send_header(name, value)

    def send_head(self):
        server, path = self.server, Path(self.translate_path(self.path))
        server.requests.append((self.command, self.path, self.headers["Range"]))
        login = server.login and "Basic " + base64.b64encode(server.login.encode()).decode()
        if status := 401 if login and self.headers["Authorization"] != login else server.status:
            return self.send_error(status)
        if not (server.ranges and self.headers["Range"] and path.is_file()):
            return super().send_head()
        start, data = int(self.headers["Range"].removeprefix("bytes=").rstrip("-")), path.read_bytes()
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(data) - start))
        self.end_headers()
        return io.BytesIO(data[start:])

    def copyfile(self, source, output):
        data = source.read()
        if self.server.cuts:
            data = data[: self.server.cuts.pop(0)]
        output.write(data)
        self.server.after_sending()


@contextmanager
def web_server(folder):
    """`cuts` says after how many bytes each of the next replies breaks off."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder))
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.requests, server.cuts, server.after_sending = [], [], lambda: None
    server.ranges, server.dated, server.login, server.status = True, True, None, None
    server.downloads = lambda: [path for verb, path, _ in server.requests if verb == "GET" and "." in path]
    with _serving(server):
        yield server


@contextmanager
def s3_server(monkeypatch):
    """moto, with the bucket `corpora`, in pages of five keys. The environment points every client at it."""
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    settings = {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "MOTO_S3_DEFAULT_MAX_KEYS": "5",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)

    import botocore.session
    from moto.moto_server.werkzeug_app import create_backend_app
    from moto.s3.models import s3_backends
    from werkzeug.serving import WSGIRequestHandler, make_server

    moto = create_backend_app("s3")

    def app(request, start_response):
        server.requests.append((request["REQUEST_METHOD"], request["RAW_URI"], request.get("HTTP_RANGE")))
        body = b"".join(moto(request, start_response))
        breaks = request["REQUEST_METHOD"] == "GET" and server.drops and server.drops.pop(0)
        return [body[: len(body) // 2] if breaks else body]

    def upload(path, prefix, **options):
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file():
                key = f"{prefix}/{file.relative_to(path).as_posix()}" if path.is_dir() else prefix
                server.client.put_object(Bucket="corpora", Key=key, Body=file.read_bytes(), **options)
        server.requests.clear()
        return f"s3://corpora/{prefix}"

    quiet = type("Quiet", (WSGIRequestHandler,), {"log": lambda *arguments: None})
    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=quiet)
    endpoint = f"http://127.0.0.1:{server.port}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    server.requests, server.drops, server.upload = [], [], upload
    server.downloads = lambda: [path for verb, path, span in server.requests if verb == "GET" and span]
    server.client = botocore.session.Session().create_client("s3", endpoint_url=endpoint)
    with _serving(server):
        server.client.create_bucket(Bucket="corpora")
        try:
            yield server
        finally:
            s3_backends.reset()
